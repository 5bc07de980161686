"""Makes the app's own topics match its input, or says why they cannot."""

import logging
import time
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import NewPartitions, NewTopic

from driftnest.core.errors import DriftnestError
from driftnest.worker.kafka.topics import TopicPartition, output_topics
from driftnest.worker.runtime.admin import TIMEOUT_SECONDS, KafkaAdmin, TopicInfo
from driftnest.worker.runtime.faults import KAFKA_FAILURES, describe, raise_if_fatal
from driftnest.worker.state.changelog import changelog_topic
from driftnest.worker.state.checkpoint import NO_TOPIC_ID

log = logging.getLogger(__name__)

# An event about 4,096 features can take 2 MB.
_EVENTS = {"max.message.bytes": str(8 * 2**20)}
_COMPACT = {"cleanup.policy": "compact"}
# Compaction leaves the newest segment alone, and keeps each transaction's marker as long as a tombstone.
_CHANGELOG = _COMPACT | {"segment.bytes": str(64 * 2**20), "delete.retention.ms": str(3_600_000)}
_RACED = (KafkaError.TOPIC_ALREADY_EXISTS, KafkaError.INVALID_PARTITIONS)
_TRANSIENT = (KafkaError.NOT_CONTROLLER, KafkaError.REQUEST_TIMED_OUT)
_POLL_SECONDS, _RETRY_SECONDS = 0.1, 0.5
STARTUP_SECONDS = 30


@dataclass(frozen=True)
class AppTopics:
    inputs: dict[str, TopicInfo]
    own: dict[str, TopicInfo]
    compacted: frozenset[str]

    @property
    def tps(self) -> list[TopicPartition]:
        return [
            TopicPartition(name, each)
            for name, topic in self.inputs.items()
            for each in range(topic.partitions)
        ]

    def are_unchanged(self, admin: KafkaAdmin) -> bool:
        """Whether no topic has been deleted, created again or given more partitions."""
        return admin.topics(self.inputs | self.own) == self.inputs | self.own


def own_topics(app: str) -> dict[str, dict[str, str]]:
    """Each topic's name and the configuration that it is created with."""
    configs = {"clusters": _EVENTS, "drift": _EVENTS, "catalog": _EVENTS | _COMPACT}
    outputs = {name: configs.get(stream, {}) for stream, name in output_topics(app).items()}
    return outputs | {changelog_topic(app): _CHANGELOG}


def prepare_topics(admin: KafkaAdmin, names: Sequence[str], wait: float) -> AppTopics:
    wanted = own_topics(admin.app)
    for name in wanted.keys() & names:
        raise DriftnestError(
            f"{name} is one of this app's own topics, so it cannot be input. Use another app."
        )
    inputs = find_inputs(admin, names, wait)
    partitions = inputs[names[0]].partitions
    existing = admin.topics(wanted)
    _create(admin, {name: wanted[name] for name in wanted if name not in existing}, partitions)
    _add_partitions(
        admin,
        {name: topic for name, topic in existing.items() if topic.partitions < partitions},
        partitions,
    )
    own = _await_topics(admin, list(wanted), partitions, TIMEOUT_SECONDS)
    if len(own) < len(wanted):
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "the app's new topics have not appeared"))
    policies = admin.cleanup_policies([*names, admin.changelog])
    if policies[admin.changelog] != "compact":
        raise DriftnestError(
            f"{admin.changelog} has cleanup.policy={policies[admin.changelog]}, so Kafka would delete "
            "the stored models as they age. Set its cleanup.policy to compact."
        )
    return AppTopics(inputs, own, frozenset(name for name in names if "compact" in policies[name]))


def prepare_topics_with_retries(admin: KafkaAdmin, names: Sequence[str], wait: float) -> AppTopics:
    """For the start. A broker that has not yet heard of a new topic answers that there is none."""
    deadline = time.monotonic() + STARTUP_SECONDS
    while True:
        try:
            return prepare_topics(admin, names, wait)
        except KAFKA_FAILURES as failure:
            raise_if_fatal(failure, admin.app)
            if time.monotonic() > deadline:
                raise DriftnestError(
                    f"Kafka did not answer about the app's topics ({describe(failure)}). Check the cluster."
                ) from None
        time.sleep(_RETRY_SECONDS)
        admin.reconnect()


def find_inputs(admin: KafkaAdmin, names: Sequence[str], wait: float = 0) -> dict[str, TopicInfo]:
    inputs = admin.topics(names)
    if len(inputs) < len(names) and wait:
        log.warning("Waiting up to %g s for %s to be created.", wait, ", ".join(set(names) - inputs.keys()))
        inputs = _await_topics(admin, names, 1, wait)
    for name in set(names) - inputs.keys():
        raise DriftnestError(f"There is no topic called {name}. Check the topic setting, or create it.")
    if any(topic.id == NO_TOPIC_ID for topic in inputs.values()):
        raise DriftnestError(
            "These brokers give no topic ids, so an input topic that was created again would lose records "
            "unnoticed. Use Kafka 2.8 or later, with an inter.broker.protocol.version of at least that."
        )
    if len({topic.partitions for topic in inputs.values()}) > 1:
        counts = ", ".join(f"{name} has {topic.partitions}" for name, topic in inputs.items())
        raise DriftnestError(
            f"The input topics differ in their number of partitions: {counts}. Outputs keep their input's "
            "partition, so give the topics equal numbers, or run an app for each."
        )
    return inputs


def _await_topics(
    admin: KafkaAdmin, names: Sequence[str], partitions: int, wait: float
) -> dict[str, TopicInfo]:
    deadline = time.monotonic() + wait
    while True:
        found = {name: topic for name, topic in admin.topics(names).items() if topic.partitions >= partitions}
        if len(found) == len(names) or time.monotonic() > deadline:
            return found
        time.sleep(_POLL_SECONDS)


def _create(admin: KafkaAdmin, configs: dict[str, dict[str, str]], partitions: int) -> None:
    if not configs:
        return
    topics = [NewTopic(name, partitions, config=config) for name, config in configs.items()]
    for name, future in admin.client.create_topics(topics, request_timeout=TIMEOUT_SECONDS).items():
        if refusal := _denial(admin, future):
            needed = "; ".join(
                " ".join([each, *(f"{key}={value}" for key, value in config.items())])
                for each, config in configs.items()
            )
            raise DriftnestError(
                f"The topic {name} does not exist, and cannot be created ({refusal}). "
                f"Allow this login to create topics, or create these with {partitions} partitions: {needed}."
            )
    log.info("Created %s, with %d partitions each.", ", ".join(configs), partitions)


def _add_partitions(admin: KafkaAdmin, too_small: dict[str, TopicInfo], partitions: int) -> None:
    if not too_small:
        return
    request = [NewPartitions(name, partitions) for name in too_small]
    for name, future in admin.client.create_partitions(request, request_timeout=TIMEOUT_SECONDS).items():
        present = too_small[name].partitions
        mismatch = f"{name} has {present} partitions, which does not match the input's {partitions}"
        if refusal := _denial(admin, future):
            raise DriftnestError(
                f"{mismatch}, and none can be added ({refusal}). "
                f"Raise {', '.join(too_small)} to {partitions} partitions, or allow this login to alter them."
            )
        log.warning("%s. The missing ones have been added.", mismatch)


def _denial(admin: KafkaAdmin, future: Future[None]) -> str | None:
    """Why Kafka denied a change. None if it was made, by this worker or by another one first."""
    try:
        admin.result_of(future)
    except KafkaException as failure:
        error = failure.args[0]
        if error.code() < 0 or error.code() in _TRANSIENT:  # Below 0, no broker has answered.
            raise
        if error.code() not in _RACED:
            return error.str()
    return None
