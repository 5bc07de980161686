"""One input partition: its pipeline, the replay that brings it up to date, and its checkpoints."""

import bisect
import logging
import math
import operator
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from driftnest.core.errors import DriftnestError
from driftnest.schemas.records import Records
from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.pipeline import Outputs, Pipeline
from driftnest.worker.pipeline.model_store import Changes
from driftnest.worker.runtime.config import WorkerConfig
from driftnest.worker.runtime.hooks.client import Fetched
from driftnest.worker.runtime.snapshot_schedule import SnapshotSchedule
from driftnest.worker.state.checkpoint import Checkpoint, fingerprint
from driftnest.worker.state.snapshots import SnapshotHead, Snapshots
from driftnest.worker.state.table import PartitionStore, StagedWrites

log = logging.getLogger(__name__)

IDLE_SNAPSHOTS = 2  # A model that this many snapshots find unchanged leaves memory.
_OFFSET, _KEY, _VALUE = map(operator.attrgetter, ("offset", "key", "value"))


@dataclass(frozen=True)
class PendingCommit:
    """One partition's checkpoint and snapshot in a transaction that has not yet committed."""

    checkpoint: Checkpoint
    head: SnapshotHead | None  # if it has a snapshot
    writes: StagedWrites
    seconds: float


class _LazyColumn(Sequence[Any]):
    """An attribute of each fetched record that few settings need, such as its headers."""

    def __init__(self, records: list[Any], name: str) -> None:
        self._records, self._read = records, operator.attrgetter(name)

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, row: Any) -> Any:
        return self._read(self._records[row])

    def __iter__(self) -> Iterator[Any]:
        return map(self._read, self._records)


def reset_advice(app: str, tp: TopicPartition) -> str:
    return f"`driftnest reset --app {app} --topic {tp.topic} --model {tp.topic}/{tp.partition}`"


class PartitionTask:
    """Starts at `head`, replays up to the checkpoint with no output, and is live from there."""

    def __init__(
        self,
        config: WorkerConfig,
        tp: TopicPartition,
        store: PartitionStore,
        checkpoint: Checkpoint,
        head: SnapshotHead,
    ) -> None:
        self.tp, self.checkpoint = tp, checkpoint
        self.position = head.offset
        self.live = False
        self.resume_at = checkpoint.offset  # later than that if records are to be skipped
        self.replayable = True
        self.recorded = True  # whether the group's offset and the changelog both hold the checkpoint
        self._config, self._store, self._head, self._digest = config, store, head, head.digest
        self._snapshots = Snapshots(tp.topic, store.read)
        self._schedule = SnapshotSchedule(config.worker.snapshot_interval)
        self._snapshot_required = self._rewrite_required = self._committing = False
        self._origin = checkpoint.origin
        if head.pipeline:
            self.pipeline = Pipeline.restore(head.pipeline, self._load, config.parse)
        else:
            self.pipeline = Pipeline(config.pipeline, *tp, checkpoint.generation, config.parse, self._load)

    @property
    def is_committed(self) -> bool:
        """Whether memory is exactly what `checkpoint` describes."""
        busy = self._committing or self._snapshot_required or not self.recorded
        return self.live and self.position == self.checkpoint.offset and not busy

    def process(self, fetched: Fetched, deadline: float = math.inf) -> Outputs | None:
        """The outputs of the records that are new. A batch that starts anywhere else is ignored.

        It stops soon after `deadline`, on the monotonic clock, and the rest must be fetched again.
        """
        if fetched.start != self.position:
            return None
        records = fetched.records
        if not self.live:
            replayed = bisect.bisect_left(records, self.checkpoint.offset, key=_OFFSET)
            self._run_pipeline(records[:replayed], min(fetched.end, self.checkpoint.offset), deadline)
            self.catch_up()
            if not self.live or self.position != self.checkpoint.offset:
                return None
            records = records[replayed:]
        outputs = self._run_pipeline(records, fetched.end, deadline)
        # The registry may know such a schema by the time of a replay, so no replay may include this record.
        if outputs and any(letter.reason == "unknown_schema" for letter in outputs.dead_letters):
            self._require_snapshot()
        return outputs

    def catch_up(self) -> None:
        """Go live if the replay is over, and then skip to `resume_at`."""
        if not self.live and self.position == self.checkpoint.offset:
            self._go_live()
        if self.live and self.resume_at > self.position:
            self.position = self.resume_at
            self._require_snapshot()

    def rewrite(self) -> None:
        """Put every model in the next snapshot, as the changelog has lost them."""
        self._snapshot_required = self._rewrite_required = True

    def snapshot_due(self) -> bool:
        return self.position != self._head.offset and self._schedule.due()

    def prepare_commit(self, snapshot: bool, changelog_id: str, min_offset: int) -> PendingCommit | None:
        """What to commit with the outputs so far. `min_offset` is at or before the changelog's end."""
        ahead = self.position != self._head.offset
        snapshot = self._snapshot_required or (
            ahead and (snapshot or not self.replayable or not self._head.blob)
        )
        if not self.live or (self.is_committed and not snapshot):
            return None
        began, writes, self._committing = time.monotonic(), StagedWrites(self._store), True
        checkpoint = replace(
            self.checkpoint,
            offset=self.position,
            digest=self._digest,
            origin=self._origin,
            newest_generation=self.pipeline.newest_generation(),
        )
        if not snapshot:
            return PendingCommit(checkpoint, None, writes, 0)
        head = self._snapshot(writes, min_offset)
        checkpoint = replace(
            checkpoint,
            snapshot=head.blob,
            changelog_id=changelog_id,
            recipe=self._config.fingerprint,
            forget=(),
        )
        return PendingCommit(checkpoint, head, writes, time.monotonic() - began)

    def committed(self, pending: PendingCommit, changelog_position: int) -> None:
        if pending.head:
            began = time.monotonic()
            self._store.advance(pending.writes.buffered, pending.checkpoint.changelog_id, changelog_position)
            self._head = pending.head
            self.pipeline.release(IDLE_SNAPSHOTS)
            self._schedule.snapshotted(pending.seconds + time.monotonic() - began)
        self.checkpoint, self.recorded, self._committing = pending.checkpoint, True, False

    def _run_pipeline(self, fetched: list[Any], end: int, deadline: float) -> Outputs | None:
        outputs = None
        if fetched:
            began = time.monotonic()
            offsets = np.fromiter(map(_OFFSET, fetched), np.int64, len(fetched))
            headers, timestamps = _LazyColumn(fetched, "headers"), _LazyColumn(fetched, "timestamp")
            keys, values = list(map(_KEY, fetched)), list(map(_VALUE, fetched))
            records = Records(offsets, keys, values, headers, self.tp.topic, timestamps)
            outputs = self.pipeline.process(records, lambda: time.monotonic() > deadline)
            if outputs.stopped_at is not None:
                offsets, end = offsets[offsets < outputs.stopped_at], outputs.stopped_at
            self._digest = self._digest.after(offsets, outputs.labels.clusters)
            self._schedule.worked(time.monotonic() - began)
        self.position = end
        return outputs

    def _go_live(self) -> None:
        checkpoint = self.checkpoint
        if self._digest != checkpoint.digest:
            raise DriftnestError(
                f"{self.tp}: replaying offsets {self._head.offset} to {checkpoint.offset - 1} does not "
                "repeat what was committed, so its models cannot be rebuilt. Some of those records were "
                "compacted away, or are now read differently. Outputs so far stand. Undo any change to the "
                "Schema Registry or its settings, or go on with new models: "
                f"{reset_advice(self._config.app, self.tp)}."
            )
        self.live = True
        self.pipeline.configure(self._config.pipeline)
        if checkpoint.snapshot and checkpoint.recipe != self._config.fingerprint:
            log.info("%s@%d: the new settings or release apply from here.", self.tp, self.position)
            self._require_snapshot()
        if checkpoint.forget:
            for entry in self.pipeline.entries():
                if fingerprint(entry.key) in checkpoint.forget:
                    log.warning("%s@%d: the model %s starts afresh.", self.tp, self.position, entry.name)
                    self.pipeline.reset_model(entry.key)
            self._require_snapshot()

    def _require_snapshot(self) -> None:
        """The state has changed in a way that a replay could not repeat, so the next commit must store it."""
        self._snapshot_required, self._origin = True, None

    def _snapshot(self, writes: StagedWrites, min_offset: int) -> SnapshotHead:
        if self._head.blob is None:  # An earlier generation may have left entries.
            for key in self._snapshots.own_keys(self._store.keys()):
                writes.put(key, None)
        snapshot = self.pipeline.snapshot()
        changes = self._with_unchanged(snapshot.models) if self._rewrite_required else snapshot.models
        self._snapshot_required = self._rewrite_required = False
        new = SnapshotHead(self.position, self._digest, snapshot.head)
        return self._snapshots.write(self._head, new, changes, min_offset, writes.put)

    def _with_unchanged(self, changes: Changes) -> Changes:
        unchanged = set(self._head.models)
        for key, data in changes:
            unchanged.discard(key)
            yield key, data
        yield from ((key, self._load(key)) for key in unchanged)

    def _load(self, key: bytes) -> bytes:
        return self._snapshots.model(self._head, key)
