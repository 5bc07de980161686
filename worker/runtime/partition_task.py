"""One partition: its pipeline, the replay that brings it up to date, and its checkpoints."""

import bisect
import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from driftnest.core.errors import DriftnestError
from driftnest.schemas.commands import Command, Name, Receipt
from driftnest.worker.kafka.topics import TopicPartition, input_of
from driftnest.worker.pipeline import Outputs, Pipeline
from driftnest.worker.pipeline.model_store import Changes
from driftnest.worker.pipeline.naming import is_for, name_cluster
from driftnest.worker.pipeline.regrouping import process_regrouped
from driftnest.worker.runtime.config import WorkerConfig
from driftnest.worker.runtime.envelopes import unwrap
from driftnest.worker.runtime.fetched_records import OFFSET, records_of
from driftnest.worker.runtime.hooks.client import Fetched
from driftnest.worker.runtime.outbox import Outbox
from driftnest.worker.runtime.snapshot_schedule import SnapshotSchedule
from driftnest.worker.state.checkpoint import Checkpoint, fingerprint
from driftnest.worker.state.snapshots import SnapshotHead, Snapshots
from driftnest.worker.state.table import PartitionStore, StagedWrites

log = logging.getLogger(__name__)

IDLE_SNAPSHOTS = 2  # A model that this many snapshots find unchanged leaves memory.


@dataclass(frozen=True)
class PendingCommit:
    """One partition's checkpoint and snapshot in a transaction that has not yet committed."""

    checkpoint: Checkpoint
    head: SnapshotHead | None  # if it has a snapshot
    writes: StagedWrites
    seconds: float


def reset_advice(app: str, tp: TopicPartition) -> str:
    topic, partition = input_of(app, tp)
    return f"`driftnest reset --app {app} --topic {topic} --model {topic}/{partition}`"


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
        self.source = input_of(config.app, tp)  # what its models are named after
        self.position = head.offset
        self.replay_only = False  # whether it takes no record after its checkpoint
        self.live = False
        self.resume_at = checkpoint.offset  # later than that if records are to be skipped
        self.keys_came_or_went = False  # since the last commit began, in a partition of the input itself
        self.replayable = True
        self.recorded = True  # whether the group's offset and the changelog both hold the checkpoint
        self._config, self._store, self._head, self._digest = config, store, head, head.digest
        self._snapshots = Snapshots(self.source.topic, store.read)
        self._schedule = SnapshotSchedule(config.worker.snapshot_interval)
        self._snapshot_required = self._rewrite_required = self._committing = False
        self._origin = checkpoint.origin
        self._control_id, self._next_command = checkpoint.control_id, checkpoint.next_command
        if head.pipeline:
            self.pipeline = Pipeline.restore(head.pipeline, self._load, config.parse)
        else:
            self.pipeline = Pipeline(
                config.pipeline, *self.source, checkpoint.generation, config.parse, self._load
            )

    @property
    def is_done(self) -> bool:
        return self.live and self.replay_only

    @property
    def snapshot_offset(self) -> int:
        """No recovery needs the records before this one."""
        return self._head.offset

    @property
    def is_committed(self) -> bool:
        """Whether memory is exactly what `checkpoint` describes."""
        busy = self._committing or self._snapshot_required or not self.recorded
        taken = self._control_id, self._next_command
        obeyed = taken != (self.checkpoint.control_id, self.checkpoint.next_command)
        return self.live and self.position == self.checkpoint.offset and not busy and not obeyed

    def process(
        self, fetched: Fetched, deadline: float = math.inf, on_live: Callable[[], None] = lambda: None
    ) -> Outputs | None:
        """The outputs of the records that are new. A batch that starts anywhere else is ignored.

        It stops soon after `deadline`, on the monotonic clock, and the rest must be fetched again.
        `on_live` is called when the replay is over, before any new record.
        """
        if fetched.start != self.position or self.is_done:
            return None
        records = fetched.records
        if not self.live:
            replayed = bisect.bisect_left(records, self.checkpoint.offset, key=OFFSET)
            self._run_pipeline(records[:replayed], min(fetched.end, self.checkpoint.offset), deadline)
            self.catch_up()
            if self.live:
                on_live()
            if not self.live or self.replay_only or self.position != self.checkpoint.offset:
                return None
            records = records[replayed:]
        models = self.pipeline.model_count
        outputs = self._run_pipeline(records, fetched.end, deadline)
        if outputs and self.tp == self.source and self.pipeline.settings.per_key:
            gaps = any(message.body.get("type") == "data.gap" for message in outputs.messages)
            self.keys_came_or_went |= gaps or models != self.pipeline.model_count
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

    def obey(self, control_id: str, commands: Sequence[tuple[int, Command]], outbox: Outbox) -> None:
        """Take the commands that are new, from the next record on, and journal each in a receipt.

        The same transaction has a snapshot, so no replay ever passes the offset of a command.
        """
        first = self._next_command if control_id == self._control_id else 0
        for offset, command in commands[bisect.bisect_left(commands, first, key=lambda each: each[0]) :]:
            self._control_id, self._next_command = control_id, offset + 1
            if isinstance(command, Name) and not is_for(self.pipeline, command):
                continue
            topic, partition = self.tp
            receipt = Receipt(
                type="applied", command=offset, topic=topic, partition=partition, offset=self.position
            )
            try:
                if isinstance(command, Name):
                    outbox.add_message(self.source, name_cluster(self.pipeline, command))
                else:
                    self.pipeline.mutes.add(command)
                self._require_snapshot()
            except DriftnestError as refusal:
                receipt["type"], receipt["error"] = "refused", str(refusal)
            outbox.add_receipt(receipt)

    def move_to(self, tp: TopicPartition, topic_id: str, offset: int) -> None:
        """Go on from this offset of a repartition topic. Call it once the task is live."""
        self.pipeline.origins.next_place = self.position if self.checkpoint.snapshot else 0
        self.tp, self.position, self.recorded = tp, offset, False
        self.checkpoint = replace(self.checkpoint, offset=offset, input_id=topic_id)
        if self.checkpoint.snapshot:
            self._require_snapshot()
        else:
            self._head, self._origin, self._snapshot_required = SnapshotHead(offset), offset, False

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
        began, self._committing = time.monotonic(), True
        writes = StagedWrites(self._store, self._config.watchdog.note_progress)
        checkpoint = replace(
            self.checkpoint,
            offset=self.position,
            digest=self._digest,
            origin=self._origin,
            newest_generation=self.pipeline.newest_generation(),
            control_id=self._control_id,
            next_command=self._next_command,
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
            records = records_of(fetched, self.source.topic)
            offsets, out_of_time = records.offsets, lambda: time.monotonic() > deadline
            if self.tp == self.source:
                outputs = self.pipeline.process(records, out_of_time)
            else:
                outputs = process_regrouped(self.pipeline, *unwrap(records), out_of_time)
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
