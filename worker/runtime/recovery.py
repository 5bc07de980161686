"""Loads each assigned partition's checkpoint and snapshot. It blocks, so it has a thread of its own."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

import faust
from confluent_kafka import KafkaError, KafkaException

from driftnest.core.errors import DriftnestError, SnapshotError
from driftnest.core.model.snapshot import ALGORITHM_VERSION
from driftnest.worker.kafka.topics import TopicPartition, input_of, repartition_topic
from driftnest.worker.pipeline.regrouping import Partitioner
from driftnest.worker.runtime.admin import KafkaAdmin, TopicInfo
from driftnest.worker.runtime.config import WorkerConfig
from driftnest.worker.runtime.forwarder import Forwarder
from driftnest.worker.runtime.handover import pinned_keys
from driftnest.worker.runtime.partition_task import PartitionTask, reset_advice
from driftnest.worker.runtime.topics import AppTopics, scattered_models_error
from driftnest.worker.state.changelog import read_changelog
from driftnest.worker.state.checkpoint import Checkpoint
from driftnest.worker.state.snapshots import SnapshotHead, Snapshots
from driftnest.worker.state.table import DiskError, PartitionStore, unwritable_error

log = logging.getLogger(__name__)

Checkpoints = Mapping[TopicPartition, Checkpoint]


class Recovery:
    """Earlier owners' transactions must have been fenced before this begins."""

    def __init__(
        self,
        config: WorkerConfig,
        admin: KafkaAdmin,
        table: faust.Table,
        app_topics: AppTopics,
        tps: Sequence[TopicPartition],
    ) -> None:
        self._config, self._admin, self.app_topics, self._tps = config, admin, app_topics, tps
        self._topics = app_topics.inputs | app_topics.repartitions
        self.changelog_id = app_topics.own[admin.changelog].id
        self._progress = admin.progress(tps)
        self._inputs, self.changelog_ranges = admin.offset_ranges(tps), admin.changelog_ranges(tps)
        self._stores = {number: PartitionStore(table, number) for number in self.changelog_ranges}
        # Partitions of a repartition topic that no handover has begun.
        self.unused = [tp for tp in tps if tp.topic in app_topics.repartitions and not self._is_in_use(tp)]
        self._checkpoints = {tp: self._checkpoint(tp) for tp in tps if tp not in self.unused}
        self._regrouped = {tp.topic for tp in tps if self._repartition_of(tp.topic)}

    def to_hand_over(self) -> list[PartitionTask]:
        """The partitions of one input that has a repartition topic but is not yet forwarded, if any."""
        for topic in sorted(self._regrouped):
            own = {tp: each for tp, each in self._checkpoints.items() if tp.topic == topic}
            if not own[TopicPartition(topic, 0)].repartition_id:
                return list(self._open_all(own, {}).values())
        return []

    def partitions(
        self, reusable: Mapping[TopicPartition, PartitionTask]
    ) -> dict[TopicPartition, PartitionTask]:
        """Those in `reusable` are kept if their checkpoint is still the committed one."""
        own = {tp: each for tp, each in self._checkpoints.items() if tp.topic not in self._regrouped}
        return self._open_all(own, reusable)

    def forwarders(self) -> list[Forwarder]:
        return list(map(self._forwarder, sorted(self._regrouped)))

    def _forwarder(self, topic: str) -> Forwarder:
        config, first = self._config, self._checkpoints[TopicPartition(topic, 0)]
        if first.partitions > 1 and first.recipe != config.grouping:
            raise scattered_models_error(config.app)
        pinned = pinned_keys(self._admin, topic, first)
        checkpoints = {
            tp: replace(each, offset=self._resume_at(tp, each), repartition_id=first.repartition_id)
            for tp, each in self._checkpoints.items()
            if tp.topic == topic
        }
        partitioner = Partitioner(config.pipeline, topic, first.partitions, config.parse, pinned)
        return Forwarder(repartition_topic(config.app, topic), partitioner, checkpoints)

    def _repartition_of(self, topic: str) -> TopicInfo | None:
        return self.app_topics.repartitions.get(repartition_topic(self._config.app, topic))

    def _is_in_use(self, tp: TopicPartition) -> bool:
        checkpoint = self._progress[tp].checkpoint
        return checkpoint is not None and checkpoint.is_of(self._topics[tp.topic].id)

    def _open_all(
        self, checkpoints: Checkpoints, reusable: Mapping[TopicPartition, PartitionTask]
    ) -> dict[TopicPartition, PartitionTask]:
        reused = {tp: each for tp, each in reusable.items() if each.checkpoint == checkpoints.get(tp)}
        others = {tp: each for tp, each in checkpoints.items() if tp not in reused}
        heads = self._heads(others, checkpoints)
        partitions = reused | {tp: self._open(tp, each, heads.get(tp)) for tp, each in others.items()}
        for tp, partition in partitions.items():
            partition.resume_at = self._resume_at(tp, partition.checkpoint)
            partition.recorded = tp in reused
            partition.replayable = tp.topic not in self.app_topics.compacted
            if partition.checkpoint.snapshot and partition.checkpoint.changelog_id != self.changelog_id:
                log.warning("%s: the changelog was created again, so every model is written anew.", tp)
                partition.rewrite()
        return partitions

    def _checkpoint(self, tp: TopicPartition) -> Checkpoint:
        (offset, checkpoint), available = self._progress[tp], self._inputs[tp]
        input_id, partitions = self._topics[tp.topic]
        if checkpoint is None:
            start = min(max(offset or 0, available.start), available.stop)
            log.info("%s@%d: this app has no state for it, so generation 0 begins.", tp, start)
            return Checkpoint.fresh(start, input_id, partitions=partitions)
        if checkpoint.repartition_id:
            self._check_forwarding(tp, checkpoint, offset)
        if offset is not None and offset < checkpoint.offset:
            fresh = Checkpoint.fresh(max(offset, available.start), input_id, checkpoint, partitions)
            log.warning(
                "%s@%d: the group's offset was moved back from %d. The models have seen these records, "
                "so they start afresh as generation %d.",
                *(tp, fresh.offset, checkpoint.offset, fresh.generation),
            )
            return fresh
        if not checkpoint.is_of(input_id) or max(offset or 0, checkpoint.offset) > available.stop:
            topic = input_of(self._config.app, tp).topic
            raise DriftnestError(
                f"{tp} is not the log that this app read up to offset {offset or checkpoint.offset}: it "
                f"was created again or cut short, and ends at {available.stop}. Outputs so far stand. Read "
                f"it afresh: `driftnest reset --app {self._config.app} --topic {topic} --from start`."
            )
        if offset is None:
            log.warning(
                "%s@%d: the group's offset expired or was deleted. It goes on from the changelog's copy.",
                *(tp, checkpoint.offset),
            )
        return replace(checkpoint, input_id=input_id, partitions=checkpoint.partitions or partitions)

    def _check_forwarding(self, tp: TopicPartition, checkpoint: Checkpoint, offset: int | None) -> None:
        name, found = repartition_topic(self._config.app, tp.topic), self._repartition_of(tp.topic)
        if not self._config.pipeline.spans_partitions:
            problem = "model-per partition cannot use it. Set that back, or start afresh:"
        elif found is None or found.id != checkpoint.repartition_id:
            problem = "that topic was deleted, with any records that waited there. Start afresh:"
        elif offset is not None and offset < checkpoint.offset:
            problem = (
                f"the group's offset was moved back from {checkpoint.offset}. Undo that, or start afresh:"
            )
        else:
            return
        raise DriftnestError(
            f"{tp} is regrouped through {name}, and {problem} "
            f"`driftnest reset --app {self._config.app} --topic {tp.topic}`."
        )

    def _resume_at(self, tp: TopicPartition, checkpoint: Checkpoint) -> int:
        moved_to = max(self._progress[tp].offset or 0, checkpoint.offset)
        first = self._inputs[tp].start
        if first > moved_to:
            log.error(
                "%s: offsets %d to %d left the topic before they were read, and have no outputs. The models "
                "go on from %d. Raise the topic's retention, or add workers.",
                *(tp, moved_to, first - 1, first),
            )
        elif moved_to > checkpoint.offset:
            log.warning(
                "%s: the group's offset was moved on, so offsets %d to %d get no outputs. The models stay.",
                *(tp, checkpoint.offset, moved_to - 1),
            )
        return max(first, moved_to)

    def _heads(self, wanted: Checkpoints, every: Checkpoints) -> dict[TopicPartition, SnapshotHead]:
        """The snapshots that are intact. Where the disk's copy is not, it is rebuilt from the changelog."""
        heads, problems = self._load(wanted)
        for tp, problem in problems.items():
            log.warning("%s: the copy on disk is of no use (%s), so the changelog is read.", tp, problem)
            self._stores[tp.partition].wipe()
        wiped = {tp.partition for tp in problems}  # Other topics had their snapshots there too.
        rebuilt, problems = self._load({tp: every[tp] for tp in every if tp.partition in wiped})
        heads = {tp: head for tp, head in heads.items() if tp.partition not in wiped} | rebuilt
        for problem in problems.values():
            if isinstance(problem, DiskError):
                raise unwritable_error(self._config.data_dir, problem)
        if problems and self._admin.progress(self._tps) != self._progress:
            raise KafkaException(KafkaError(KafkaError._OUTDATED, "another worker has taken over"))
        return heads

    def _load(
        self, checkpoints: Checkpoints
    ) -> tuple[dict[TopicPartition, SnapshotHead], dict[TopicPartition, Exception]]:
        failures = self._restore_from_changelog(checkpoints)
        heads: dict[TopicPartition, SnapshotHead] = {}
        problems: dict[TopicPartition, Exception] = {}
        for tp, checkpoint in checkpoints.items():
            snapshots = Snapshots(input_of(self._config.app, tp).topic, self._stores[tp.partition].read)
            try:
                if tp.partition in failures:
                    raise failures[tp.partition]
                head = (
                    snapshots.head(checkpoint.snapshot)
                    if checkpoint.snapshot
                    else SnapshotHead(checkpoint.offset)
                )
                snapshots.verify(head)
                heads[tp] = head
            except (DiskError, SnapshotError) as problem:
                problems[tp] = problem
        return heads, problems

    def _restore_from_changelog(self, checkpoints: Checkpoints) -> dict[int, DiskError]:
        """Bring the disk up to date with as much of the changelog as these checkpoints need."""
        min_offsets: dict[int, int] = {}
        for tp, each in checkpoints.items():
            min_offset = (
                each.snapshot.min_offset if each.snapshot and each.changelog_id == self.changelog_id else 0
            )
            min_offsets[tp.partition] = min(min_offset, min_offsets.get(tp.partition, min_offset))
        offset_ranges, failures = {}, {}
        for number, min_offset in min_offsets.items():
            available = self.changelog_ranges[number]
            try:
                position = self._stores[number].position(self.changelog_id)
                offset_ranges[number] = range(max(available.start, min_offset, position), available.stop)
            except DiskError as failure:
                failures[number] = failure
        for number, entries, position in read_changelog(self._config.kafka, self._config.app, offset_ranges):
            try:
                if number not in failures:
                    self._stores[number].advance(entries, self.changelog_id, position)
            except DiskError as failure:
                failures[number] = failure
        return failures

    def _open(self, tp: TopicPartition, checkpoint: Checkpoint, head: SnapshotHead | None) -> PartitionTask:
        start = head or self._origin(tp, checkpoint)
        partition = PartitionTask(self._config, tp, self._stores[tp.partition], checkpoint, start)
        self._config.pipeline.check_can_follow(partition.pipeline.settings)
        if head is None:
            partition.rewrite()
        if start.offset < checkpoint.offset:
            self._check_replay(
                tp, range(start.offset, checkpoint.offset), partition.pipeline.algorithm_version
            )
        return partition

    def _origin(self, tp: TopicPartition, checkpoint: Checkpoint) -> SnapshotHead:
        """With no snapshot, the models can only be rebuilt by replaying all of their input."""
        origin = checkpoint.origin
        if origin is None or origin < self._inputs[tp].start or checkpoint.recipe != self._config.fingerprint:
            raise DriftnestError(
                f"{tp}: its models are neither in {self._admin.changelog}, which was created again or "
                "emptied, nor on this disk, and the input and settings that built them are not all at hand. "
                f"Outputs up to offset {checkpoint.offset} stand. Go on with new models: "
                f"{reset_advice(self._config.app, tp)}."
            )
        log.warning("%s: the changelog has lost its models. They are rebuilt from offset %d.", tp, origin)
        return SnapshotHead(origin)

    def _check_replay(self, tp: TopicPartition, replay: range, algorithm_version: int) -> None:
        needs = f"{tp}: its models need offsets {replay.start} to {replay.stop - 1} replayed, but"
        afresh = f"go on with new models: {reset_advice(self._config.app, tp)}"
        if (first := self._inputs[tp].start) > replay.start:
            raise DriftnestError(
                f"{needs} the topic now begins at {first}. The last worker stopped without a snapshot, and "
                f"those records have expired since. Outputs so far stand. You can {afresh}."
            )
        if algorithm_version != ALGORITHM_VERSION:
            raise DriftnestError(
                f"{needs} they were labelled by version {algorithm_version} of the algorithm and this is "
                f"{ALGORITHM_VERSION}. Start the earlier release and stop it with SIGTERM, or {afresh}."
            )
