"""The topic that is recorded or replayed to."""

import time
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import NewTopic

from driftnest.core.errors import DriftnestError
from driftnest.worker.kafka import clients
from driftnest.worker.settings.kafka import KafkaSettings

PATIENCE_SECONDS = 30


def partition_count(client: Any, topic: str) -> int:
    """0 if there is no such topic."""
    found = client.list_topics(topic, timeout=PATIENCE_SECONDS).topics[topic]
    if found.error and found.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART and not found.error.retriable():
        raise DriftnestError(
            f"Topic {topic!r} cannot be used ({found.error.str()}). Check its name, and your rights to it."
        )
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
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (present := partition_count(admin, topic)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return present
