"""Finds where each assigned partition stands, and loads it. It blocks, so it has a thread of its own."""

import logging
from collections.abc import Mapping, Sequence

import faust
from confluent_kafka import KafkaError, KafkaException

from driftnest.core.errors import DriftnestError, SnapshotError
from driftnest.core.model.snapshot import ALGORITHM_VERSION
from driftnest.worker.runtime.cluster import Cluster, Progress
from driftnest.worker.runtime.job import Job
from driftnest.worker.runtime.partition import Partition, reset_advice
from driftnest.worker.runtime.topics import Layout
from driftnest.worker.state.changelog import read_changelog
from driftnest.worker.state.checkpoint import Checkpoint, Place
from driftnest.worker.state.snapshots import Head, Snapshots
from driftnest.worker.state.table import DiskError, Shelf, unwritable

log = logging.getLogger(__name__)

Checkpoints = Mapping[Place, Checkpoint]


class Recovery:
    """Earlier owners' transactions must have been fenced before this begins."""

    def __init__(
        self, job: Job, cluster: Cluster, table: faust.Table, layout: Layout, places: Sequence[Place]
    ) -> None:
        self._job, self._cluster, self._layout, self._places = job, cluster, layout, places
        self._shelves = {place.partition: Shelf(table, place.partition) for place in places}
        self.changelog_id = layout.own[cluster.changelog].id
        self._progress = cluster.progress(places)
        self._inputs, self.changelog_spans = cluster.spans(places), cluster.changelog_spans(places)

    def partitions(self, kept: Mapping[Place, Partition]) -> dict[Place, Partition]:
        """Those in `kept` are used again if nobody has moved them on since."""
        checkpoints = {place: self._checkpoint(place, self._progress[place]) for place in self._places}
        reused = {place: each for place, each in kept.items() if each.checkpoint == checkpoints.get(place)}
        others = {place: each for place, each in checkpoints.items() if place not in reused}
        heads = self._heads(others, checkpoints)
        partitions = reused | {
            place: self._open(place, each, heads.get(place)) for place, each in others.items()
        }
        for place, partition in partitions.items():
            partition.resume_at = self._resume_at(place, partition.checkpoint)
            partition.recorded = place in reused
            partition.replayable = place.topic not in self._layout.compacted
            if partition.checkpoint.snapshot and partition.checkpoint.changelog_id != self.changelog_id:
                log.warning("%s: the changelog was created again, so every model is written anew.", place)
                partition.rewrite()
        return partitions

    def _checkpoint(self, place: Place, progress: Progress) -> Checkpoint:
        (offset, checkpoint), span = progress, self._inputs[place]
        input_id = self._layout.inputs[place.topic].id
        if checkpoint is None:
            start = min(max(offset or 0, span.start), span.stop)
            log.info("%s@%d: this app has no state for it, so generation 0 begins.", place, start)
            return Checkpoint.fresh(start, input_id)
        if offset is not None and offset < checkpoint.offset:
            fresh = Checkpoint.fresh(max(offset, span.start), input_id, checkpoint)
            log.warning(
                "%s@%d: the group's offset was moved back from %d. The models have seen these records, "
                "so they start afresh as generation %d.",
                *(place, fresh.offset, checkpoint.offset, fresh.generation),
            )
            return fresh
        if checkpoint.input_id != input_id or max(offset or 0, checkpoint.offset) > span.stop:
            raise DriftnestError(
                f"{place} is not the log that this app read up to offset {offset or checkpoint.offset}: it "
                f"was created again or cut short, and ends at {span.stop}. Outputs so far stand. Read it "
                f"afresh: `driftnest reset --app {self._job.app} --topic {place.topic} --from start`."
            )
        if offset is None:
            log.warning(
                "%s@%d: the group's offset expired or was deleted. It goes on from the changelog's copy.",
                *(place, checkpoint.offset),
            )
        return checkpoint

    def _resume_at(self, place: Place, checkpoint: Checkpoint) -> int:
        moved_to = max(self._progress[place].offset or 0, checkpoint.offset)
        first = self._inputs[place].start
        if first > moved_to:
            log.error(
                "%s: offsets %d to %d left the topic before they were read, and have no outputs. The models "
                "go on from %d. Raise the topic's retention, or add workers.",
                *(place, moved_to, first - 1, first),
            )
        elif moved_to > checkpoint.offset:
            log.warning(
                "%s: the group's offset was moved on, so offsets %d to %d get no outputs. The models stay.",
                *(place, checkpoint.offset, moved_to - 1),
            )
        return max(first, moved_to)

    def _heads(self, wanted: Checkpoints, every: Checkpoints) -> dict[Place, Head]:
        """The snapshots that are intact. Where the disk's copy is not, it is rebuilt from the changelog."""
        heads, problems = self._load(wanted)
        for place, problem in problems.items():
            log.warning("%s: the copy on disk is of no use (%s), so the changelog is read.", place, problem)
            self._shelves[place.partition].wipe()
        wiped = {place.partition for place in problems}  # Other topics had their snapshots there too.
        rebuilt, problems = self._load({place: every[place] for place in every if place.partition in wiped})
        heads = {place: head for place, head in heads.items() if place.partition not in wiped} | rebuilt
        for problem in problems.values():
            if isinstance(problem, DiskError):
                raise unwritable(self._job.data_dir, problem)
        if problems and self._cluster.progress(self._places) != self._progress:
            raise KafkaException(KafkaError(KafkaError._OUTDATED, "another worker has taken over"))
        return heads

    def _load(self, checkpoints: Checkpoints) -> tuple[dict[Place, Head], dict[Place, Exception]]:
        failures = self._read_news(checkpoints)
        heads: dict[Place, Head] = {}
        problems: dict[Place, Exception] = {}
        for place, checkpoint in checkpoints.items():
            snapshots = Snapshots(place.topic, self._shelves[place.partition].read)
            try:
                if place.partition in failures:
                    raise failures[place.partition]
                head = snapshots.head(checkpoint.snapshot) if checkpoint.snapshot else Head(checkpoint.offset)
                snapshots.verify(head)
                heads[place] = head
            except (DiskError, SnapshotError) as problem:
                problems[place] = problem
        return heads, problems

    def _read_news(self, checkpoints: Checkpoints) -> dict[int, DiskError]:
        """Bring the disk up to date with as much of the changelog as these checkpoints need."""
        floors: dict[int, int] = {}
        for place, each in checkpoints.items():
            floor = each.snapshot.floor if each.snapshot and each.changelog_id == self.changelog_id else 0
            floors[place.partition] = min(floor, floors.get(place.partition, floor))
        spans, failures = {}, {}
        for number, floor in floors.items():
            span = self.changelog_spans[number]
            try:
                position = self._shelves[number].position(self.changelog_id)
                spans[number] = range(max(span.start, floor, position), span.stop)
            except DiskError as failure:
                failures[number] = failure
        for number, entries, position in read_changelog(self._job.kafka, self._job.app, spans):
            try:
                if number not in failures:
                    self._shelves[number].advance(entries, self.changelog_id, position)
            except DiskError as failure:
                failures[number] = failure
        return failures

    def _open(self, place: Place, checkpoint: Checkpoint, head: Head | None) -> Partition:
        start = head or self._origin(place, checkpoint)
        partition = Partition(self._job, place, self._shelves[place.partition], checkpoint, start)
        self._job.pipeline.check_can_follow(partition.pipeline.settings)
        if head is None:
            partition.rewrite()
        if start.offset < checkpoint.offset:
            self._check_replay(
                place, range(start.offset, checkpoint.offset), partition.pipeline.algorithm_version
            )
        return partition

    def _origin(self, place: Place, checkpoint: Checkpoint) -> Head:
        """With no snapshot, the only way to the same models is through all of their input."""
        origin = checkpoint.origin
        if origin is None or origin < self._inputs[place].start or checkpoint.recipe != self._job.recipe:
            raise DriftnestError(
                f"{place}: its models are neither in {self._cluster.changelog}, which was created again or "
                "emptied, nor on this disk, and the input and settings that built them are not all at hand. "
                f"Outputs up to offset {checkpoint.offset} stand. Go on with new models: "
                f"{reset_advice(self._job.app, place)}."
            )
        log.warning("%s: the changelog has lost its models. They are rebuilt from offset %d.", place, origin)
        return Head(origin)

    def _check_replay(self, place: Place, replay: range, algorithm_version: int) -> None:
        needs = f"{place}: its models need offsets {replay.start} to {replay.stop - 1} replayed, but"
        afresh = f"go on with new models: {reset_advice(self._job.app, place)}"
        if (first := self._inputs[place].start) > replay.start:
            raise DriftnestError(
                f"{needs} the topic now begins at {first}. The last worker stopped without a snapshot, and "
                f"those records have expired since. Outputs so far stand. You can {afresh}."
            )
        if algorithm_version != ALGORITHM_VERSION:
            raise DriftnestError(
                f"{needs} they were labelled by version {algorithm_version} of the algorithm and this is "
                f"{ALGORITHM_VERSION}. Start the earlier release and stop it with SIGTERM, or {afresh}."
            )
