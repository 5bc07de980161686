"""Starts models afresh, by rewriting the checkpoints that the app's workers will find."""

import re
from dataclasses import replace

from confluent_kafka import KafkaException

from driftnest.core.errors import DriftnestError, SnapshotError
from driftnest.worker.kafka import clients
from driftnest.worker.kafka.check import check_connection
from driftnest.worker.kafka.topics import TopicPartition, input_of, repartition_topic
from driftnest.worker.pipeline.model_store import key_text
from driftnest.worker.runtime.admin import TIMEOUT_SECONDS, KafkaAdmin, Progress
from driftnest.worker.runtime.faults import KAFKA_FAILURES, describe
from driftnest.worker.runtime.topics import find_inputs, partitions_of
from driftnest.worker.runtime.transactions import transactional_id
from driftnest.worker.settings.kafka import KafkaSettings
from driftnest.worker.settings.worker import ResetSettings
from driftnest.worker.state.checkpoint import Checkpoint, fingerprint

MAX_PENDING_RESETS = 100  # keys of one partition that can wait for a worker, in an offset's metadata


def reset(kafka: KafkaSettings, app: str, settings: ResetSettings) -> list[str]:
    """Returns sentences that say what was done."""
    check_connection(kafka)
    try:
        return _Reset(KafkaAdmin(kafka, app), settings).run()
    except KAFKA_FAILURES as failure:
        raise DriftnestError(
            f"Kafka did not take the reset ({describe(failure)}). Check that the app's workers are "
            "stopped and that this login has their permissions, and run it again."
        ) from None


class _Reset:
    def __init__(self, admin: KafkaAdmin, settings: ResetSettings) -> None:
        self._admin, self._settings = admin, settings
        self._inputs = find_inputs(admin, settings.topics)
        self._repartitions = admin.topics(repartition_topic(admin.app, name) for name in self._inputs)
        self._topics = self._inputs | self._repartitions
        self._chosen = _chosen(settings.model, partitions_of(self._inputs))
        self._progress = _progress_when_stopped(admin, partitions_of(self._topics))

    def run(self) -> list[str]:
        if self._chosen is None:
            return [line for topic in self._inputs for line in self._reset_topic(topic)]
        named, key = self._chosen
        regrouped = {input_of(self._admin.app, tp): tp for tp in self._regrouped(named.topic)}
        if regrouped and named not in regrouped:
            raise DriftnestError(f"{named} has no models, as its topic is regrouped. Check the model's name.")
        if self._settings.from_ == "start" and (regrouped or key is not None):
            whole = f"{named.topic}" if regrouped else f"{named.topic}/{named.partition}"
            raise DriftnestError(
                f"{self._settings.model} cannot go back to the start, as {whole} is read as a whole. "
                "Leave out --from, or reset all of that."
            )
        tp = regrouped.get(named, named)
        return self._start_afresh([tp]) if key is None else [self._reset_key(tp, key)]

    def _regrouped(self, topic: str) -> list[TopicPartition]:
        """The partitions of an input's repartition topic that are in use."""
        name = repartition_topic(self._admin.app, topic)
        stored = ((tp, each.checkpoint) for tp, each in self._progress.items() if tp.topic == name)
        return [tp for tp, checkpoint in stored if checkpoint and checkpoint.is_of(self._topics[name].id)]

    def _reset_topic(self, topic: str) -> list[str]:
        """The repartition topic is deleted, unless that would skip records."""
        admin, name = self._admin, repartition_topic(self._admin.app, topic)
        tps, regrouped = partitions_of({topic: self._inputs[topic]}), self._regrouped(topic)
        if self._settings.from_ == "committed" and any(map(self._has_unread_records, regrouped)):
            stays = (
                f"{name} has records to be labelled, so it stays. To end it, run a worker and reset again."
            )
            return [*self._start_afresh(regrouped), stays]
        # Regrouped models are named after the input's partitions, so no generation of theirs may recur.
        earlier = admin.changelog_checkpoints([TopicPartition(name, tp.partition) for tp in tps])
        stored = [*earlier.values(), *(self._progress[tp].checkpoint for tp in regrouped)]
        floor = max((each.newest_generation + 1 for each in stored if each), default=0)
        if name in self._repartitions:
            _delete(admin, name)
        return self._start_afresh(tps, floor) + [f"{name} is deleted."] * (name in self._repartitions)

    def _has_unread_records(self, tp: TopicPartition) -> bool:
        checkpoint = self._progress[tp].checkpoint
        return checkpoint is not None and self._admin.has_records(tp, checkpoint.offset)

    def _start_afresh(self, tps: list[TopicPartition], least_generation: int = 0) -> list[str]:
        checkpoints = {}
        for tp, held in self._admin.offset_ranges(tps).items():
            topic, (offset, previous) = self._topics[tp.topic], self._progress[tp]
            if previous and not previous.is_of(topic.id):
                offset = held.start
            elif offset is None:
                offset = previous.offset if previous else held.start
            start = {"start": held.start, "now": held.stop, "committed": offset}[self._settings.from_]
            fresh = Checkpoint.fresh(
                min(max(start, held.start), held.stop), topic.id, previous, topic.partitions
            )
            generation = max(fresh.generation, least_generation)
            checkpoints[tp] = replace(fresh, generation=generation, newest_generation=generation)
        self._admin.overwrite(checkpoints)
        return [
            f"{tp} starts afresh at offset {each.offset}, as generation {each.generation}."
            for tp, each in sorted(checkpoints.items())
        ]

    def _reset_key(self, tp: TopicPartition, name: str) -> str:
        model, (offset, checkpoint) = self._settings.model, self._progress[tp]
        key = next((key for key in self._stored_keys(tp, checkpoint) if key_text(key) == name), None)
        if checkpoint is None or key is None:
            raise DriftnestError(f"The last snapshot has no model {model!r}. Check its name in the outputs.")
        if offset not in (None, checkpoint.offset) or len(checkpoint.forget) >= MAX_PENDING_RESETS:
            raise DriftnestError(
                f"{tp} has earlier changes waiting. Run a worker once, then reset {model!r}."
            )
        self._admin.overwrite({tp: replace(checkpoint, forget=(*checkpoint.forget, fingerprint(key)))})
        return f"{model!r} starts afresh with its first point from {tp}@{checkpoint.offset}."

    def _stored_keys(self, tp: TopicPartition, checkpoint: Checkpoint | None) -> list[bytes]:
        if checkpoint is None or checkpoint.snapshot is None:
            return []
        try:
            return list(self._admin.stored_head(input_of(self._admin.app, tp), checkpoint.snapshot).models)
        except SnapshotError:
            return []


def _chosen(model: str | None, tps: list[TopicPartition]) -> tuple[TopicPartition, str | None] | None:
    if model is None:
        return None
    match = re.fullmatch(r"([^/]+)/(\d{1,9})(?:/(.*))?", model, re.DOTALL)
    if not match or (tp := TopicPartition(match[1], int(match[2]))) not in tps:
        raise DriftnestError(
            f"{model!r} is not a model of these topics. Write it as outputs do: "
            f"{tps[0].topic}/0, or {tps[0].topic}/0/KEY."
        )
    return tp, match[3]


def _progress_when_stopped(admin: KafkaAdmin, tps: list[TopicPartition]) -> dict[TopicPartition, Progress]:
    if members := admin.members():
        raise DriftnestError(
            f"The app {admin.app} still has {members} running worker(s). Stop them first. "
            "One that was killed, or has an instance-id, counts until its session-timeout has passed."
        )
    for tp in tps:  # Abort whatever a killed worker left open.
        properties = {"transactional.id": transactional_id(admin.app, tp)}
        clients.producer(admin.kafka, properties).init_transactions(TIMEOUT_SECONDS)
    progress = admin.progress(tps)
    if not any(each.checkpoint for each in progress.values()):
        raise DriftnestError(
            f"The app {admin.app} has no state for these topics, so there is nothing to reset. "
            "Check the app and topic settings."
        )
    return progress


def _delete(admin: KafkaAdmin, name: str) -> None:
    try:
        admin.result_of(admin.client.delete_topics([name], request_timeout=TIMEOUT_SECONDS)[name])
    except KafkaException as failure:
        raise DriftnestError(
            f"{name} cannot be deleted ({describe(failure)}), so its input was not reset. "
            "Allow this login to delete it, or delete it yourself, and reset again."
        ) from None
