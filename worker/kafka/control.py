"""Writes commands to an app's control topic, and reads it."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException

from driftnest.core.errors import DriftnestError
from driftnest.schemas.commands import Command, Receipt, decode_control, encode_command
from driftnest.worker.kafka import clients
from driftnest.worker.kafka.check import check_connection
from driftnest.worker.kafka.topics import control_topic
from driftnest.worker.settings.kafka import KafkaSettings

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 30
POLL_SECONDS = 0.25
_READER = {"enable.partition.eof": True, "fetch.wait.max.ms": round(1000 * POLL_SECONDS)}


class Polled(NamedTuple):
    offset: int = -1
    entry: Command | Receipt | None = None
    at_end: bool = False  # whether the topic's end has just been reached


def send_command(kafka: KafkaSettings, app: str, command: Command, wait: float) -> str:
    """Returns a sentence on what became of it. A worker's refusal is an error."""
    check_connection(kafka)
    offset, deadline = _produce(kafka, app, command), time.monotonic() + wait
    for _, entry, _ in follow_control(kafka, app, offset):
        if isinstance(entry, dict) and entry["command"] == offset:
            if entry["type"] == "refused":
                raise DriftnestError(entry["error"])
            return f"Workers have it: {entry['topic']}[{entry['partition']}] from offset {entry['offset']}."
        if time.monotonic() > deadline:
            break
    return f"No worker has taken it yet. It waits in {control_topic(app)} for one that holds its partition."


def follow_control(kafka: KafkaSettings, app: str, start: int) -> Iterator[Polled]:
    """For ever, and several times a second even if there is nothing to read."""
    with closing(clients.consumer(kafka, _READER | {"group.id": app})) as consumer:
        consumer.assign([confluent_kafka.TopicPartition(control_topic(app), 0, start)])
        while True:
            if (message := consumer.poll(POLL_SECONDS)) is None:
                yield Polled()
            elif error := message.error():  # librdkafka tries again by itself after any but this one.
                yield Polled(at_end=error.code() == KafkaError._PARTITION_EOF)
            else:
                try:
                    yield Polled(message.offset() or 0, decode_control(message.value()))
                except DriftnestError as problem:
                    log.warning("%s@%d is passed over. %s", control_topic(app), message.offset(), problem)


def _produce(kafka: KafkaSettings, app: str, command: Command) -> int:
    topic, results = control_topic(app), list[Any]()
    try:
        properties = {"message.timeout.ms": 1000 * TIMEOUT_SECONDS, "allow.auto.create.topics": False}
        producer = clients.producer(kafka, properties)
        if error := producer.list_topics(topic, TIMEOUT_SECONDS).topics[topic].error:
            raise KafkaException(error)
        producer.produce(
            topic, encode_command(command), partition=0, on_delivery=lambda *each: results.extend(each)
        )
        producer.flush()
        if results[0]:
            raise KafkaException(results[0])
    except KafkaException as failure:
        raise DriftnestError(
            f"The command cannot be sent to {topic} ({failure.args[0].str()}). Check the app setting, that "
            "a worker has created that topic, and that this login may write to it."
        ) from None
    return results[1].offset()
