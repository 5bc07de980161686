"""Starts models afresh, by rewriting the checkpoints that the app's workers will find."""

import re
from dataclasses import replace

from driftnest.core.errors import DriftnestError, SnapshotError
from driftnest.worker.kafka import clients
from driftnest.worker.kafka.check import check_connection
from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.pipeline.model_store import key_text
from driftnest.worker.runtime.admin import TIMEOUT_SECONDS, KafkaAdmin, Progress
from driftnest.worker.runtime.faults import KAFKA_FAILURES, describe
from driftnest.worker.runtime.topics import find_inputs
from driftnest.worker.runtime.transactions import transactional_id
from driftnest.worker.settings.kafka import KafkaSettings
from driftnest.worker.settings.worker import ResetSettings
from driftnest.worker.state.changelog import read_changelog
from driftnest.worker.state.checkpoint import Checkpoint, fingerprint
from driftnest.worker.state.snapshots import Entries, Snapshots

MAX_PENDING_RESETS = 100  # keys of one partition that can wait for a worker, in an offset's metadata


def reset(kafka: KafkaSettings, app: str, settings: ResetSettings) -> list[str]:
    """Returns sentences that say what was done."""
    check_connection(kafka)
    try:
        return _reset(KafkaAdmin(kafka, app), settings)
    except KAFKA_FAILURES as failure:
        raise DriftnestError(
            f"Kafka did not take the reset ({describe(failure)}). Check that the app's workers are "
            "stopped and that this login has their permissions, and run it again."
        ) from None


def _reset(admin: KafkaAdmin, settings: ResetSettings) -> list[str]:
    inputs = find_inputs(admin, settings.topics)
    every = [TopicPartition(name, each) for name, topic in inputs.items() for each in range(topic.partitions)]
    tps, key = _chosen(settings.model, every)
    progress = _progress_when_stopped(admin, every)
    if key is not None:
        return [_reset_key(admin, tps[0], progress[tps[0]], key, settings.from_)]
    checkpoints = {}
    for tp, offset_range in admin.offset_ranges(tps).items():
        offset, previous = progress[tp]
        if previous and not previous.is_of(inputs[tp.topic].id):
            offset = offset_range.start
        elif offset is None:
            offset = previous.offset if previous else offset_range.start
        start = {"start": offset_range.start, "now": offset_range.stop, "committed": offset}[settings.from_]
        start = min(max(start, offset_range.start), offset_range.stop)
        checkpoints[tp] = Checkpoint.fresh(start, inputs[tp.topic].id, previous)
    admin.overwrite(checkpoints)
    return [
        f"{tp} starts afresh at offset {each.offset}, as generation {each.generation}."
        for tp, each in sorted(checkpoints.items())
    ]


def _chosen(model: str | None, tps: list[TopicPartition]) -> tuple[list[TopicPartition], str | None]:
    if model is None:
        return tps, None
    match = re.fullmatch(r"([^/]+)/(\d{1,9})(?:/(.*))?", model, re.DOTALL)
    if not match or (tp := TopicPartition(match[1], int(match[2]))) not in tps:
        raise DriftnestError(
            f"{model!r} is not a model of these topics. Write it as outputs do: "
            f"{tps[0].topic}/0, or {tps[0].topic}/0/KEY."
        )
    return [tp], match[3]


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


def _reset_key(admin: KafkaAdmin, tp: TopicPartition, progress: Progress, name: str, start: str) -> str:
    model, checkpoint = f"{tp.topic}/{tp.partition}/{name}", progress.checkpoint
    if start == "start":
        raise DriftnestError(
            "One key's model cannot go back to the start, as its partition is read as a whole. "
            f"Leave out --from, or reset all of {tp.topic}/{tp.partition}."
        )
    key = next((key for key in _stored_keys(admin, tp, checkpoint) if key_text(key) == name), None)
    if checkpoint is None or key is None:
        raise DriftnestError(f"The last snapshot has no model {model!r}. Check its name in the outputs.")
    if progress.offset not in (None, checkpoint.offset) or len(checkpoint.forget) >= MAX_PENDING_RESETS:
        raise DriftnestError(f"{tp} has earlier changes waiting. Run a worker once, then reset {model!r}.")
    admin.overwrite({tp: replace(checkpoint, forget=(*checkpoint.forget, fingerprint(key)))})
    return f"{model!r} starts afresh with its first point from offset {checkpoint.offset}."


def _stored_keys(admin: KafkaAdmin, tp: TopicPartition, checkpoint: Checkpoint | None) -> list[bytes]:
    if checkpoint is None or checkpoint.snapshot is None:
        return []
    offset_range = range(checkpoint.snapshot.min_offset, admin.changelog_ranges([tp])[tp.partition].stop)
    pieces: Entries = {}
    snapshots = Snapshots(tp.topic, pieces.get)
    for _, entries, _ in read_changelog(admin.kafka, admin.app, {tp.partition: offset_range}):
        pieces.update({key: value for key, value in entries.items() if snapshots.is_head(key)})
    try:
        return list(snapshots.head(checkpoint.snapshot).models)
    except SnapshotError:
        return []
