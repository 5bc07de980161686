"""One input partition: its pipeline, the replay that brings it up to date, and its checkpoints."""

import bisect
import logging
import operator
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from driftnest.core.errors import DriftnestError
from driftnest.schemas.records import Records
from driftnest.worker.pipeline import Outputs, Pipeline
from driftnest.worker.pipeline.fleet import Changes
from driftnest.worker.runtime.hooks.client import Fetched
from driftnest.worker.runtime.job import Job
from driftnest.worker.runtime.pacing import Pacing
from driftnest.worker.state.checkpoint import Checkpoint, Place, fingerprint
from driftnest.worker.state.snapshots import Head, Snapshots
from driftnest.worker.state.table import Draft, Shelf

log = logging.getLogger(__name__)

IDLE_SNAPSHOTS = 2  # A model that this many snapshots find unchanged leaves memory.
_OFFSET, _KEY, _VALUE, _HEADERS = map(operator.attrgetter, ("offset", "key", "value", "headers"))


@dataclass(frozen=True)
class Cut:
    """What one transaction says of a partition."""

    checkpoint: Checkpoint
    head: Head | None  # if it has a snapshot
    draft: Draft
    seconds: float


class _LazyHeaders(Sequence[Any]):
    """Each fetched record's headers. Plain JSON needs them only for dead letters."""

    def __init__(self, records: list[Any]) -> None:
        self._records = records

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, row: Any) -> Any:
        return self._records[row].headers

    def __iter__(self) -> Iterator[Any]:
        return map(_HEADERS, self._records)


def reset_advice(app: str, place: Place) -> str:
    return f"`driftnest reset --app {app} --topic {place.topic} --model {place.topic}/{place.partition}`"


class Partition:
    """It starts at `head`, replays in silence up to the checkpoint, and is live from there."""

    def __init__(self, job: Job, place: Place, shelf: Shelf, checkpoint: Checkpoint, head: Head) -> None:
        self.place, self.checkpoint = place, checkpoint
        self.position = head.offset
        self.live = False
        self.resume_at = checkpoint.offset  # later than that if records are to be passed over
        self.replayable = True
        self.recorded = True  # whether the group's offset and the changelog both hold the checkpoint
        self._job, self._shelf, self._head, self._digest = job, shelf, head, head.digest
        self._snapshots = Snapshots(place.topic, shelf.read)
        self._pacing = Pacing(job.worker.snapshot_interval)
        self._snapshot_owed = self._rewrite_owed = self._committing = False
        self._origin = checkpoint.origin
        if head.pipeline:
            self.pipeline = Pipeline.restore(head.pipeline, self._load, job.parse)
        else:
            self.pipeline = Pipeline(job.pipeline, *place, checkpoint.generation, job.parse, self._load)

    @property
    def settled(self) -> bool:
        """Whether memory is exactly what `checkpoint` describes."""
        busy = self._committing or self._snapshot_owed or not self.recorded
        return self.live and self.position == self.checkpoint.offset and not busy

    def take(self, fetched: Fetched) -> Outputs | None:
        """The outputs of the records that are new. A batch that starts anywhere else is ignored."""
        if fetched.start != self.position:
            return None
        records = fetched.records
        if not self.live:
            replayed = bisect.bisect_left(records, self.checkpoint.offset, key=_OFFSET)
            self._process(records[:replayed], min(fetched.end, self.checkpoint.offset))
            self.catch_up()
            if not self.live or self.position != self.checkpoint.offset:
                return None
            records = records[replayed:]
        outputs = self._process(records, fetched.end)
        # The registry may know such a schema by the time of a replay, so none may cross this record.
        if outputs and any(letter.reason == "unknown_schema" for letter in outputs.dead_letters):
            self._end_history()
        return outputs

    def catch_up(self) -> None:
        """Go live if the replay is over, and then pass over what is to be passed over."""
        if not self.live and self.position == self.checkpoint.offset:
            self._go_live()
        if self.live and self.resume_at > self.position:
            self.position = self.resume_at
            self._end_history()

    def rewrite(self) -> None:
        """Put every model in the next snapshot, as the changelog has lost them."""
        self._snapshot_owed = self._rewrite_owed = True

    def snapshot_due(self) -> bool:
        return self.position != self._head.offset and self._pacing.due()

    def cut(self, snapshot: bool, changelog_id: str, floor: int) -> Cut | None:
        """What to commit with the outputs so far. `floor` is at or before the changelog's end."""
        ahead = self.position != self._head.offset
        snapshot = self._snapshot_owed or (ahead and (snapshot or not self.replayable or not self._head.blob))
        if not self.live or (self.settled and not snapshot):
            return None
        began, draft, self._committing = time.monotonic(), Draft(self._shelf), True
        checkpoint = replace(
            self.checkpoint,
            offset=self.position,
            digest=self._digest,
            origin=self._origin,
            newest_generation=self.pipeline.newest_generation(),
        )
        if not snapshot:
            return Cut(checkpoint, None, draft, 0)
        head = self._snapshot(draft, floor)
        checkpoint = replace(
            checkpoint, snapshot=head.blob, changelog_id=changelog_id, recipe=self._job.recipe, forget=()
        )
        return Cut(checkpoint, head, draft, time.monotonic() - began)

    def committed(self, cut: Cut, changelog_position: int) -> None:
        if cut.head:
            began = time.monotonic()
            self._shelf.advance(cut.draft.held, cut.checkpoint.changelog_id, changelog_position)
            self._head = cut.head
            self.pipeline.release(IDLE_SNAPSHOTS)
            self._pacing.snapshotted(cut.seconds + time.monotonic() - began)
        self.checkpoint, self.recorded, self._committing = cut.checkpoint, True, False

    def _process(self, fetched: list[Any], end: int) -> Outputs | None:
        outputs = None
        if fetched:
            began = time.monotonic()
            offsets = np.fromiter(map(_OFFSET, fetched), np.int64, len(fetched))
            headers = _LazyHeaders(fetched)
            keys, values = list(map(_KEY, fetched)), list(map(_VALUE, fetched))
            outputs = self.pipeline.process(Records(offsets, keys, values, headers, self.place.topic))
            self._digest = self._digest.after(offsets, outputs.labels.clusters)
            self._pacing.worked(time.monotonic() - began)
        self.position = end
        return outputs

    def _go_live(self) -> None:
        checkpoint = self.checkpoint
        if self._digest != checkpoint.digest:
            raise DriftnestError(
                f"{self.place}: replaying offsets {self._head.offset} to {checkpoint.offset - 1} does not "
                "repeat what was committed, so its models cannot be rebuilt. Some of those records were "
                "compacted away, or are now read differently. Outputs so far stand. Undo any change to the "
                "Schema Registry or its settings, or go on with new models: "
                f"{reset_advice(self._job.app, self.place)}."
            )
        self.live = True
        self.pipeline.configure(self._job.pipeline)
        if checkpoint.snapshot and checkpoint.recipe != self._job.recipe:
            log.info("%s@%d: the new settings or release apply from here.", self.place, self.position)
            self._end_history()
        if checkpoint.forget:
            for member in self.pipeline.members():
                if fingerprint(member.key) in checkpoint.forget:
                    log.warning("%s@%d: the model %s starts afresh.", self.place, self.position, member.name)
                    self.pipeline.reset_model(member.key)
            self._end_history()

    def _end_history(self) -> None:
        """Something other than the input has shaped the state, so no replay may start before here."""
        self._snapshot_owed, self._origin = True, None

    def _snapshot(self, draft: Draft, floor: int) -> Head:
        if self._head.blob is None:  # An earlier generation may have left entries.
            for key in self._snapshots.among(self._shelf.keys()):
                draft.put(key, None)
        snapshot = self.pipeline.snapshot()
        changes = self._with_unchanged(snapshot.models) if self._rewrite_owed else snapshot.models
        self._snapshot_owed = self._rewrite_owed = False
        cut = Head(self.position, self._digest, snapshot.head)
        return self._snapshots.lay_out(self._head, cut, changes, floor, draft.put)

    def _with_unchanged(self, changes: Changes) -> Changes:
        unchanged = set(self._head.models)
        for key, data in changes:
            unchanged.discard(key)
            yield key, data
        yield from ((key, self._load(key)) for key in unchanged)

    def _load(self, key: bytes) -> bytes:
        return self._snapshots.model(self._head, key)
