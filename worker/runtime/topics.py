"""Makes the app's own topics match its input, or says why they cannot."""

import functools
import logging
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import NewPartitions, NewTopic

from driftnest.core.errors import DriftnestError
from driftnest.schemas.settings import PipelineSettings
from driftnest.worker.kafka.topics import TopicPartition, control_topic, output_topics, repartition_topic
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
# Workers delete what they are done with, so nothing need expire.
REPARTITION = _EVENTS | {"cleanup.policy": "delete", "retention.ms": "-1", "segment.bytes": str(64 * 2**20)}
CONTROL = {"cleanup.policy": "delete", "retention.ms": "-1"}
_RACED = (KafkaError.TOPIC_ALREADY_EXISTS, KafkaError.INVALID_PARTITIONS)
_TRANSIENT = (KafkaError.NOT_CONTROLLER, KafkaError.REQUEST_TIMED_OUT)
_POLL_SECONDS, _RETRY_SECONDS = 0.1, 0.5
STARTUP_SECONDS = 30


@dataclass(frozen=True)
class AppTopics:
    inputs: dict[str, TopicInfo]
    own: dict[str, TopicInfo]
    compacted: frozenset[str]
    repartitions: dict[str, TopicInfo]  # those that exist, by name. An input that has one is regrouped.
    control_id: str  # none if there is no control topic
    optional: frozenset[str]  # topics that are taken up if they appear

    @property
    def tps(self) -> list[TopicPartition]:
        """Those that workers read."""
        return partitions_of(self.inputs | self.repartitions)

    def any_in_use(self, admin: KafkaAdmin, tps: Sequence[TopicPartition]) -> bool:
        """Whether a handover has given a checkpoint to any of these partitions of repartition topics."""
        stored = ((tp, each.checkpoint) for tp, each in admin.last_committed(tps).items())
        return any(each and each.is_of(self.repartitions[tp.topic].id) for tp, each in stored)

    def are_unchanged(self, admin: KafkaAdmin) -> bool:
        """Whether no topic has been created, deleted or given more partitions."""
        known = self.inputs | self.own | self.repartitions
        return admin.topics(known.keys() | self.optional) == known


def partitions_of(topics: Mapping[str, TopicInfo]) -> list[TopicPartition]:
    return [TopicPartition(name, each) for name, topic in topics.items() for each in range(topic.partitions)]


def own_topics(app: str) -> dict[str, dict[str, str]]:
    """Each topic's name and the configuration that it is created with."""
    configs = {"clusters": _EVENTS, "drift": _EVENTS, "catalog": _EVENTS | _COMPACT}
    outputs = {name: configs.get(stream, {}) for stream, name in output_topics(app).items()}
    return outputs | {changelog_topic(app): _CHANGELOG}


def prepare_topics(
    admin: KafkaAdmin, names: Sequence[str], wait: float, settings: PipelineSettings | None = None
) -> AppTopics:
    wanted, internal = own_topics(admin.app), (control_topic(admin.app), repartition_topic(admin.app, ""))
    for name in (each for each in names if each in wanted or each.startswith(internal)):
        raise DriftnestError(
            f"{name} is one of this app's own topics, so it cannot be input. Use another app."
        )
    inputs = find_inputs(admin, names, wait)
    partitions = inputs[names[0]].partitions
    existing = admin.topics(wanted)
    repartitions = {}
    if settings and settings.spans_partitions:
        # This comes first, as the changelog's size can be the only sign that the input has grown.
        stored_in = existing[admin.changelog].partitions if admin.changelog in existing else partitions
        repartitions = _prepare_repartitions(admin, inputs, stored_in, settings)
    _create(admin, {name: wanted[name] for name in wanted if name not in existing}, partitions)
    _add_partitions(
        admin,
        {name: topic for name, topic in existing.items() if topic.partitions < partitions},
        partitions,
    )
    own = _await_own_topics(admin, list(wanted), partitions)
    policies = admin.cleanup_policies([*names, admin.changelog])
    if policies[admin.changelog] != "compact":
        raise DriftnestError(
            f"{admin.changelog} has cleanup.policy={policies[admin.changelog]}, so Kafka would delete "
            "the stored models as they age. Set its cleanup.policy to compact."
        )
    compacted = frozenset(name for name in names if "compact" in policies[name])
    control = _prepare_control(admin)
    control_id = "".join(topic.id for topic in control.values())
    awaited = [control_topic(admin.app)]
    if settings and settings.spans_partitions:
        awaited += [repartition_topic(admin.app, name) for name in names]
    return AppTopics(inputs, own | control, compacted, repartitions, control_id, frozenset(awaited))


def prepare_topics_with_retries(
    admin: KafkaAdmin, names: Sequence[str], wait: float, settings: PipelineSettings | None = None
) -> AppTopics:
    """For the start. A broker that has not yet heard of a new topic answers that there is none."""
    deadline = time.monotonic() + STARTUP_SECONDS
    while True:
        try:
            return prepare_topics(admin, names, wait, settings)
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
        admin.awaited = ", ".join(sorted(set(names) - inputs.keys()))
        log.warning("Waiting up to %g s for %s to be created.", wait, admin.awaited)
        try:
            inputs = _await_topics(admin, names, 1, wait)
        finally:
            admin.awaited = ""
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


def _prepare_repartitions(
    admin: KafkaAdmin, inputs: dict[str, TopicInfo], changelog_partitions: int, settings: PipelineSettings
) -> dict[str, TopicInfo]:
    """An input is regrouped if the settings ask for it, or once it has grown and so its keys have moved.

    A repartition topic never grows, for the same reason.
    """
    names = [repartition_topic(admin.app, name) for name in inputs]
    existing, partitions = admin.topics(names), next(iter(inputs.values())).partitions
    if len(existing) == len(names) or partitions == 1:
        return existing
    stored = {tp: each.checkpoint for tp, each in admin.last_committed(partitions_of(inputs)).items()}
    began_with = [each.partitions or changelog_partitions for each in stored.values() if each]
    has_grown = min(began_with, default=changelog_partitions) < partitions
    if not (settings.regroups or has_grown):
        return existing
    if settings.in_one_partition and any(
        each and each.snapshot and tp.partition for tp, each in stored.items()
    ):
        raise scattered_models_error(admin.app)
    missing = {name: REPARTITION for name in names if name not in existing}
    _create(admin, missing, 1 if settings.in_one_partition else partitions)
    return _await_own_topics(admin, names, 1)


def scattered_models_error(app: str) -> DriftnestError:
    return DriftnestError(
        f"The app {app} has models in partitions that the new settings would send no records to. "
        "Set them back, or start afresh with `driftnest reset` or under another app name."
    )


def _prepare_control(admin: KafkaAdmin) -> dict[str, TopicInfo]:
    """An app can do without it, so that one which may not create topics need not be given another."""
    name = control_topic(admin.app)
    if found := admin.topics([name]):
        return found
    try:
        _create(admin, {name: CONTROL}, 1)
    except DriftnestError as refusal:
        _warn_once(f"{refusal} Until then, `driftnest name` and `driftnest mute` cannot be used.")
        return {}
    return _await_own_topics(admin, [name], 1)


@functools.cache
def _warn_once(text: str) -> None:
    log.warning("%s", text)


def _await_own_topics(admin: KafkaAdmin, names: Sequence[str], partitions: int) -> dict[str, TopicInfo]:
    found = _await_topics(admin, names, partitions, TIMEOUT_SECONDS)
    if len(found) < len(names):
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "the app's new topics have not appeared"))
    return found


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
