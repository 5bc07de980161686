"""A real Kafka for the whole test session, and small helpers to write to it and read from it."""

import os
import time
import uuid

import psutil
import pytest
from confluent_kafka import OFFSET_BEGINNING, KafkaError, TopicPartition
from confluent_kafka.admin import NewTopic

from driftnest.worker.kafka import clients
from driftnest.worker.kafka.broker import Broker, KafkaUnavailable
from driftnest.worker.kafka.broker.distribution import java_command
from driftnest.worker.settings.kafka import KafkaSettings

IMAGE = "confluentinc/cp-kafka:7.9.0"
CONTAINER_SETTINGS = {
    "KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR": "1",
    "KAFKA_TRANSACTION_STATE_LOG_MIN_ISR": "1",
    "KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS": "1",
    "KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS": "1000",
}
PATIENCE_SECONDS = 90


@pytest.fixture(scope="session")
def kafka(request, tmp_path_factory):
    """The bootstrap address: of Testcontainers' Kafka where a Docker engine answers, else of our own."""
    if docker_answers():
        from testcontainers.community.kafka import KafkaContainer

        with KafkaContainer(IMAGE).with_kraft().with_envs(**CONTAINER_SETTINGS) as container:
            yield container.get_bootstrap_server()
    else:
        request.getfixturevalue("local_kafka")
        broker = Broker(tmp_path_factory.mktemp("kafka"))
        broker.start()
        yield broker.address
        broker.kill()


@pytest.fixture(scope="session")
def local_kafka():
    """For tests that start a `Broker` of their own."""
    try:
        java_command()
    except KafkaUnavailable as error:
        missing(str(error))


def missing(what):
    """A real part is not on this machine: that fails in CI, and skips elsewhere."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(what)


def docker_answers():
    import docker

    try:
        return docker.from_env(timeout=3).ping()
    except (docker.errors.DockerException, OSError):
        return False


def settings_for(kafka):
    """Helpers take an address, or KafkaSettings for a secured listener."""
    return KafkaSettings(brokers=(kafka,)) if isinstance(kafka, str) else kafka


def unique(prefix="test"):
    """A name for a topic or an app that no other test has."""
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


def wait_until(condition, timeout=PATIENCE_SECONDS):
    """The first true result of `condition`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"{condition} was not true within {timeout} s"
        time.sleep(0.1)
    return result


def has_ended(process):
    """Of a psutil process."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def create_topic(kafka, name=None, partitions=1, config=None):
    name, admin = name or unique(), clients.admin(settings_for(kafka))
    admin.create_topics([NewTopic(name, partitions, config=config or {})])[name].result()
    wait_until(lambda: _partitions(admin, name))
    return name


def produce(kafka, topic, values, keys=None, partition=0, headers=None):
    """`keys` and `headers` have one item for each value. With partition -1, keys choose."""
    producer, failures = clients.producer(settings_for(kafka)), []
    for at, value in enumerate(values):
        key, extra = keys and keys[at], headers and headers[at]
        producer.produce(
            topic, value, key, partition, lambda error, _: error and failures.append(error), headers=extra
        )
        if at % 50_000 == 49_999:
            producer.flush()
    assert (producer.flush(PATIENCE_SECONDS), failures) == (0, [])


def read(kafka, topic, at_least=0, timeout=PATIENCE_SECONDS):
    """Every committed record, as confluent-kafka messages by partition and offset. Waits for `at_least`."""
    properties = {"enable.partition.eof": True, "fetch.wait.max.ms": 50}
    consumer = clients.consumer(settings_for(kafka), properties)
    try:
        behind = set(wait_until(lambda: _partitions(consumer, topic), timeout))
        consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in behind])
        records, deadline = [], time.monotonic() + timeout
        while behind or len(records) < at_least:
            assert time.monotonic() < deadline, f"{topic} had {len(records)} of {at_least} records"
            for message in consumer.consume(10_000, 0.05):
                if message.error() is None:
                    records.append(message)
                    behind.add(message.partition())
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    behind.discard(message.partition())
        return sorted(records, key=lambda message: (message.partition(), message.offset()))
    finally:
        consumer.close()


def _partitions(client, topic):
    return client.list_topics(topic, timeout=PATIENCE_SECONDS).topics[topic].partitions
