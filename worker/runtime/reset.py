"""Starts models afresh, by rewriting the checkpoints that the app's workers will find."""

import re
from dataclasses import replace

from driftnest.core.errors import DriftnestError, SnapshotError
from driftnest.worker.kafka import clients
from driftnest.worker.kafka.check import check_connection
from driftnest.worker.pipeline.fleet import key_text
from driftnest.worker.runtime.cluster import PATIENCE_SECONDS, Cluster, Progress
from driftnest.worker.runtime.faults import KAFKA_FAILURES, describe
from driftnest.worker.runtime.topics import find_inputs
from driftnest.worker.runtime.transactions import transactional_id
from driftnest.worker.settings.kafka import KafkaSettings
from driftnest.worker.settings.worker import ResetSettings
from driftnest.worker.state.changelog import read_changelog
from driftnest.worker.state.checkpoint import Checkpoint, Place, fingerprint
from driftnest.worker.state.snapshots import Entries, Snapshots

MOST_FORGOTTEN = 100  # keys of one partition that can wait for a worker, in an offset's metadata


def reset(kafka: KafkaSettings, app: str, settings: ResetSettings) -> list[str]:
    """What was done, in sentences."""
    check_connection(kafka)
    try:
        return _reset(Cluster(kafka, app), settings)
    except KAFKA_FAILURES as failure:
        raise DriftnestError(
            f"Kafka did not take the reset ({describe(failure)}). Check that the app's workers are "
            "stopped and that this login has their permissions, and run it again."
        ) from None


def _reset(cluster: Cluster, settings: ResetSettings) -> list[str]:
    inputs = find_inputs(cluster, settings.topics)
    every = [Place(name, each) for name, topic in inputs.items() for each in range(topic.partitions)]
    places, key = _chosen(settings.model, every)
    progress = _progress_at_rest(cluster, every)
    if key is not None:
        return [_forget(cluster, places[0], progress[places[0]], key, settings.from_)]
    checkpoints = {}
    for place, span in cluster.spans(places).items():
        offset, previous = progress[place]
        if previous and previous.input_id != inputs[place.topic].id:
            offset = span.start
        elif offset is None:
            offset = previous.offset if previous else span.start
        start = {"start": span.start, "now": span.stop, "committed": offset}[settings.from_]
        start = min(max(start, span.start), span.stop)
        checkpoints[place] = Checkpoint.fresh(start, inputs[place.topic].id, previous)
    cluster.overwrite(checkpoints)
    return [
        f"{place} starts afresh at offset {each.offset}, as generation {each.generation}."
        for place, each in sorted(checkpoints.items())
    ]


def _chosen(model: str | None, places: list[Place]) -> tuple[list[Place], str | None]:
    if model is None:
        return places, None
    match = re.fullmatch(r"([^/]+)/(\d{1,9})(?:/(.*))?", model, re.DOTALL)
    if not match or (place := Place(match[1], int(match[2]))) not in places:
        raise DriftnestError(
            f"{model!r} is not a model of these topics. Write it as outputs do: "
            f"{places[0].topic}/0, or {places[0].topic}/0/KEY."
        )
    return [place], match[3]


def _progress_at_rest(cluster: Cluster, places: list[Place]) -> dict[Place, Progress]:
    if members := cluster.members():
        raise DriftnestError(
            f"The app {cluster.app} still has {members} running worker(s). Stop them first. "
            "One that was killed, or has an instance-id, counts until its session-timeout has passed."
        )
    for place in places:  # Abort whatever a killed worker left open.
        properties = {"transactional.id": transactional_id(cluster.app, place)}
        clients.producer(cluster.kafka, properties).init_transactions(PATIENCE_SECONDS)
    progress = cluster.progress(places)
    if not any(each.checkpoint for each in progress.values()):
        raise DriftnestError(
            f"The app {cluster.app} has no state for these topics, so there is nothing to reset. "
            "Check the app and topic settings."
        )
    return progress


def _forget(cluster: Cluster, place: Place, progress: Progress, name: str, start: str) -> str:
    model, checkpoint = f"{place.topic}/{place.partition}/{name}", progress.checkpoint
    if start == "start":
        raise DriftnestError(
            "One key's model cannot go back to the start, as its partition is read as a whole. "
            f"Leave out --from, or reset all of {place.topic}/{place.partition}."
        )
    key = next((key for key in _stored_keys(cluster, place, checkpoint) if key_text(key) == name), None)
    if checkpoint is None or key is None:
        raise DriftnestError(f"The last snapshot has no model {model!r}. Check its name in the outputs.")
    if progress.offset not in (None, checkpoint.offset) or len(checkpoint.forget) >= MOST_FORGOTTEN:
        raise DriftnestError(f"{place} has earlier changes waiting. Run a worker once, then reset {model!r}.")
    cluster.overwrite({place: replace(checkpoint, forget=(*checkpoint.forget, fingerprint(key)))})
    return f"{model!r} starts afresh with its first point from offset {checkpoint.offset}."


def _stored_keys(cluster: Cluster, place: Place, checkpoint: Checkpoint | None) -> list[bytes]:
    if checkpoint is None or checkpoint.snapshot is None:
        return []
    span = range(checkpoint.snapshot.floor, cluster.changelog_spans([place])[place.partition].stop)
    pieces: Entries = {}
    snapshots = Snapshots(place.topic, pieces.get)
    for _, entries, _ in read_changelog(cluster.kafka, cluster.app, {place.partition: span}):
        pieces.update({key: value for key, value in entries.items() if snapshots.is_head(key)})
    try:
        return list(snapshots.head(checkpoint.snapshot).models)
    except SnapshotError:
        return []
