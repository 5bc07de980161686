"""The topic that is recorded or replayed to."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import NewTopic

from driftnest.core.errors import DriftnestError
from driftnest.worker.kafka import clients
from driftnest.worker.settings.kafka import KafkaSettings

TIMEOUT_SECONDS = 30

_NOT_THERE_YET = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.LEADER_NOT_AVAILABLE)


@contextlib.contextmanager
def explained(topic: str) -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        raise DriftnestError(
            f"Topic {topic!r} cannot be used ({error.args[0].str()}). "
            "Check its name, the brokers, and your rights to it."
        ) from None


def partition_count(client: Any, topic: str) -> int:
    """0 if there is no such topic."""
    with explained(topic):
        found = client.list_topics(topic, timeout=TIMEOUT_SECONDS).topics[topic]
        if found.error and found.error.code() not in _NOT_THERE_YET:
            raise KafkaException(found.error)
    return len(found.partitions)


def ensure_topic(kafka: KafkaSettings, topic: str, partitions: int) -> int:
    """Create the topic if need be, and say how many partitions it has."""
    admin = clients.admin(kafka)
    if present := partition_count(admin, topic):
        return present
    try:
        admin.create_topics([NewTopic(topic, partitions)])[topic].result()
    except KafkaException as error:
        if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise DriftnestError(
                f"Topic {topic!r} does not exist and cannot be created ({error.args[0].str()}). "
                "Check the name, or have it created."
            ) from None
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (present := partition_count(admin, topic)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return present
