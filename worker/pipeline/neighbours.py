"""`compare-keys` in a pipeline: passes each labelled batch to the comparison, and keeps what it tells.

The models are not touched, so they are the same as without it. Their own logs hold suspicions that were
never told, which is why the drift that was told has logs here.
"""

import copy
import logging
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from driftnest.core.explain.event_log import EventLog, LogEntry
from driftnest.core.interface.batch import FIRST_REFUSAL, Batch
from driftnest.core.interface.events import DriftEvent, ModelEvent
from driftnest.core.model.model import Model
from driftnest.core.model.snapshot import pack, unpacking
from driftnest.core.neighbours import KeyComparison, Member, Series
from driftnest.core.neighbours.slots import SlotTable
from driftnest.core.settings import ModelSettings
from driftnest.worker.pipeline.model_store import ModelEntry, ModelStore
from driftnest.worker.pipeline.routing import BatchRouter

log = logging.getLogger(__name__)

KEPT_EVENTS = 200  # of each key, and of the group
WARN_AT = 1000  # points that could not be compared

Raised = tuple[int, ModelEntry, ModelEvent]


class Neighbours:
    def __init__(self, settings: ModelSettings, models: ModelStore) -> None:
        self.comparison, self._models = KeyComparison(settings), models
        self.group_log = EventLog(KEPT_EVENTS)
        self._logs: dict[Member, EventLog] = {}
        self._warned = False

    def follow(self, batch: Batch, router: BatchRouter, count: int) -> list[Raised]:
        """The events of the first `count` points, with the drift to be told in place of the models' own."""
        labels = router.labels
        compared = (labels.statuses < FIRST_REFUSAL) & (labels.late == 0) & ~router.muted
        members = [_member(entry) if entry else None for entry in router.owners]
        kept, raised = list[Raised](), list[tuple[int, Member, DriftEvent | None]]()
        for point, entry, event in router.events:
            if isinstance(event, DriftEvent) and event.subject[0] == "drift":
                raised.append((point, _member(entry), event))
            else:
                kept.append((point, entry, event))
        raised += [(point, _member(entry), None) for point, entry in router.dropped]
        raised.sort(key=lambda each: each[0])
        measured = replace(batch, rows=batch.rows._replace(values=labels.measurements))
        told = self.comparison.follow(measured, members, (router.prefix_of * compared)[:count], raised)
        kept += [(point, self._record(member, event), event) for point, member, event in told]
        for _, entry in router.dropped:
            self._logs.pop(_member(entry), None)
        if self.comparison.table.left_out >= WARN_AT and not self._warned:
            self._warned = True
            log.warning("%s: %s", self._models.partition_entry().name, self.remarks()[-1])
        return sorted(kept, key=lambda each: each[0])

    def finish(self) -> list[tuple[ModelEntry, DriftEvent]]:
        return [(self._record(member, event), event) for member, event in self.comparison.finish()]

    def forget(self, entry: ModelEntry) -> None:
        self.comparison.forget(_member(entry))
        self._logs.pop(_member(entry), None)

    def series(self, entry: ModelEntry) -> Series | None:
        return self.comparison.series(_member(entry))

    def as_told(self, entry: ModelEntry, model: Model) -> Model:
        """A copy to read, whose log has the drift that was told in place of what its detector raised."""
        own, model = model.event_log, copy.copy(model)
        told = self._logs.get(_member(entry)) or EventLog(0)
        others = [each for each in own.entries if each.episode is None or each.subject[0] != "drift"]
        dropped = {kind: count for kind, count in own.dropped.items() if not kind.startswith("drift.")}
        entries = sorted(others + told.entries, key=lambda each: each.offset)
        model.event_log = EventLog(own.capacity + told.capacity, entries, dropped | told.dropped)
        return model

    def remarks(self) -> list[str]:
        """What could not be compared, and what to do."""
        table, remarks = self.comparison.table, []
        if table.keys_lately < 3:
            remarks.append("Keys are compared only while at least three of them report.")
        if table.left_out:
            remarks.append(
                f"{table.left_out:,} points were not compared, as they had no time or were too far from most "
                "keys' time. Give the points times, and send all keys' points in order of time."
            )
        return remarks

    def to_bytes(self) -> bytes:
        logs = [
            (member, each.entries, each.dropped)
            for member, each in [(None, self.group_log), *self._logs.items()]
        ]
        return pack({"comparison": self.comparison.as_metadata(), "logs": logs}, self.comparison.table)

    def restore(self, data: bytes) -> None:
        with unpacking(data) as (metadata, table):
            self.comparison.restore(metadata["comparison"], table.restore(SlotTable))
            (_, *of_group), *of_members = metadata["logs"]
            self.group_log = _restored_log(*of_group)
            self._logs = {Member(*member): _restored_log(*rest) for member, *rest in of_members}

    def _record(self, member: Member | None, event: DriftEvent) -> ModelEntry:
        """Log an event, and give the entry of its model, which may have been dropped since."""
        models = self._models
        if member is None:
            self.group_log.add(event)
            return models.partition_entry()
        entry = models.entries.get(index := models.indexes.get(member.key, -1))
        if entry is None or entry.generation != member.generation:
            return models.former_entry(*member)
        self._logs.setdefault(member, EventLog(KEPT_EVENTS)).add(event)
        models.overviews.follow_events(index, models.told(index))
        return entry


def _member(entry: ModelEntry) -> Member:
    return Member(entry.key, entry.generation)


def _restored_log(entries: Iterable[Any], dropped: dict[str, int]) -> EventLog:
    return EventLog(KEPT_EVENTS, (LogEntry(*entry) for entry in entries), dropped)
