"""Gives each point of a batch to its model, and collects the events that the models raise."""

import itertools
import operator
from collections.abc import Sequence

import numpy as np

from driftnest.core.compiled import I64
from driftnest.core.interface.batch import (
    FIRST_REFUSAL,
    NO_DATA,
    NO_TIME,
    OUTLIER,
    WARMING_UP,
    WRONG_LENGTH,
    Batch,
    Labels,
)
from driftnest.core.interface.events import DriftEvent, ModelEvent
from driftnest.core.model.model import label, moment_of
from driftnest.core.preprocess import key_silence
from driftnest.core.preprocess.key_silence import OVER_LIMIT, REJECTED, UNKNOWN, KeySilenceMonitor
from driftnest.schemas.assignments import with_notes
from driftnest.schemas.dead_letters import Rejection
from driftnest.schemas.records import MAX_KEY_BYTES
from driftnest.worker.pipeline.model_store import MAX_KEYS, PARTITION_MODEL, ModelEntry, ModelStore, key_text
from driftnest.worker.pipeline.mutes import Mutes

LOOK_AHEAD = 2048


class BatchRouter:
    """Routes one batch. Points are labelled in order, in as few calls to the kernel as possible."""

    def __init__(
        self,
        models: ModelStore,
        batch: Batch,
        keys: Sequence[bytes | None] | None,
        mutes: Mutes,
        needs_time: bool,
        measuring: bool,
    ) -> None:
        self._models, self._batch, self._keys, self._mutes = models, batch, keys, mutes
        self._monitor: KeySilenceMonitor | None = None  # if each key has a model
        self.muted = mutes.cover(keys, batch.rows.times)
        self.labels = Labels.room_for(len(batch), len(batch.rows.values) * measuring)
        self.rejections: dict[int, Rejection] = {}
        self.events: list[tuple[int, ModelEntry, ModelEvent]] = []
        self.line_prefixes: list[bytes] = [b""]
        self.owners: list[ModelEntry | None] = [None]  # of each prefix
        self.dropped: list[tuple[int, ModelEntry]] = []  # models, each after some point
        self.prefix_of = np.zeros(len(batch), np.int64)
        self.unusual_names: list[str] = []  # of `labels.unusual_features`, in order
        self.indexes = np.full(len(batch), UNKNOWN)  # of each point's model
        self._labelled = 0
        if needs_time:
            message = (
                "The point has no time, but the period is a span. Send times, or set a period in points."
            )
            for point in np.flatnonzero(batch.rows.times == NO_TIME).tolist():
                self._reject(point, Rejection("bad_time", message))

    def to_one_model(self, stop: int) -> None:
        """Label the points up to `stop`."""
        indexes = self.indexes[self._labelled : stop]
        if (waiting := indexes == UNKNOWN).any():
            index = self._models.indexes.get(PARTITION_MODEL)
            indexes[waiting] = self._models.add(PARTITION_MODEL) if index is None else index
        self._label_until(stop)

    def by_key(self, monitor: KeySilenceMonitor, stop: int) -> None:
        """Label the points up to `stop`."""
        rows, point, self._monitor = self._batch.rows, self._labelled, monitor
        keys = self._keys = self._keys or [None] * len(self._batch)
        self._look_up(keys, point, stop)
        while (point := monitor.scan(self.indexes[:stop], rows.times, rows.offsets, point)) < stop:
            if self.indexes[point] != UNKNOWN:
                self._report(point, monitor)
                point += 1
            elif keys[point] in self._models.indexes:
                self._look_up(keys, point, point + LOOK_AHEAD)
            else:
                self._add_key(point, keys[point], monitor)
        self._label_until(stop)

    def _look_up(self, keys: Sequence[bytes | None], start: int, stop: int) -> None:
        indexes = self.indexes[start:stop]
        found = map(self._models.indexes.get, keys[start:stop], itertools.repeat(UNKNOWN))  # type: ignore[arg-type]
        np.copyto(indexes, np.fromiter(found, np.int64, len(indexes)), where=indexes >= UNKNOWN)

    def _add_key(self, point: int, key: bytes | None, monitor: KeySilenceMonitor) -> None:
        if not key or len(key) > MAX_KEY_BYTES:
            fact = f"has a key of over {MAX_KEY_BYTES} bytes" if key else "has no key"
            message = f"The record {fact}, and each key gets a model. Key it, or name the key field."
            self._reject(point, Rejection("bad_key", message))
        elif len(self._models.entries) >= MAX_KEYS:
            self._reject(point, Rejection("too_many_keys", _too_many_keys(monitor)))
            if monitor.retention:  # Time must pass even if every record has a new key, or none is dropped.
                self.indexes[point] = OVER_LIMIT
        else:
            self.indexes[point] = index = self._models.add(key)
            if index >= monitor.layout.sizes["key"]:
                monitor.resize(key=2 * index)

    def _report(self, point: int, monitor: KeySilenceMonitor) -> None:
        """Raise the events of keys that fell silent, resumed or passed their retention at this point."""
        if monitor.paused_from != NO_TIME:
            self._label_until(point)
            monitor.note_pause(len(self._models.entries))
        self._label_until(point + 1)
        models, at = self._models, moment_of(self._batch, point)
        changes = (key_silence.FELL_SILENT, key_silence.RESUMED, key_silence.ABANDONED)
        for index in np.flatnonzero(np.isin(monitor.states, changes, kind="table")).tolist():
            entry, fell_silent = models.entries[index], monitor.states[index] == key_silence.FELL_SILENT
            if fell_silent and self._mutes.muted_time(entry.key, *monitor.silence_of(index)):
                monitor.excuse(index)
                continue
            model = models.model(index)
            if monitor.states[index] == key_silence.ABANDONED:
                events = model.retire(at)
                models.drop(index)
                self.dropped.append((point, entry))
                monitor.states[index] = key_silence.FREE
                self.indexes[self.indexes == index] = UNKNOWN
            else:
                events = model.report_silence(monitor.report(index, key_text(entry.key), at))
            self.events += [(point, entry, event) for event in events]

    def _label_until(self, stop: int) -> None:
        start, models, indexes = self._labelled, self._models, self.indexes
        self._labelled = stop
        accepted = np.flatnonzero(indexes[start:stop] >= 0) + start
        if not len(accepted):
            return
        chosen = indexes[accepted]
        models.mark_changed(chosen)
        # Models are independent, so each takes all its points while its state is at hand.
        points = accepted[np.argsort(chosen, kind="stable")] if len(models.entries) > 1 else accepted
        raised: list[tuple[int, list[ModelEvent]]] = []
        for run in (
            np.split(points, np.flatnonzero(np.diff(self.muted[points])) + 1) if self._mutes else [points]
        ):
            learning = not self.muted[run[0]]
            raised += label(models.model, models.addresses, indexes, self._batch, self.labels, run, learning)
        if self._mutes:  # A model that has had only muted points has no features, and so misses none.
            blank = (self.labels.statuses[accepted] == NO_DATA) & (self.labels.missing[accepted] == 0)
            self.labels.statuses[accepted[blank & self.muted[accepted]]] = WARMING_UP
        for point, events in sorted(raised, key=operator.itemgetter(0)):
            self._raise(point, models.entries[indexes[point]], events)
        self._collect_prefixes(accepted, chosen)
        self._name_unusual_features(accepted[self.labels.statuses[accepted] == OUTLIER])
        for point in accepted[self.labels.statuses[accepted] >= FIRST_REFUSAL].tolist():
            status = self.labels.statuses[point]
            message = models.peek(indexes[point]).refusal(status, len(self._batch.names_of(point)))
            self.rejections[point] = Rejection(
                "wrong_length" if status == WRONG_LENGTH else "too_many_features", message
            )

    def _raise(self, point: int, entry: ModelEntry, events: list[ModelEvent]) -> None:
        outage = [each for each in events if isinstance(each, DriftEvent) and each.causes == ("outage",)]
        teller = self._teller_of(outage[0], entry) if outage else entry
        for event in events:
            if own := teller if event in outage else entry:
                self.events.append((point, own, event))

    def _teller_of(self, outage: DriftEvent, entry: ModelEntry) -> ModelEntry | None:
        """An outage that all keys share is told once, as the partition's. One that is mostly muted is not."""
        start, end = outage.since.time, outage.at.time
        assert start is not None and end is not None
        if 2 * self._mutes.muted_time(entry.key, start, end) > end - start:
            return None
        if self._monitor is None or (pause := self._monitor.pause_behind(start, end)) is None:
            return entry
        told, pause[2] = pause[2], True
        return None if told else self._models.partition_entry()

    def _name_unusual_features(self, outliers: I64) -> None:
        features = self.labels.unusual_features[outliers]
        indexes = self.indexes[outliers[features.nonzero()[0]]].tolist()
        names = {index: self._models.peek(index).names for index in set(indexes)}
        pairs = zip(indexes, features[features > 0].tolist(), strict=True)
        self.unusual_names += [names[index][number - 1] for index, number in pairs]

    def _collect_prefixes(self, points: I64, indexes: I64) -> None:
        entries = self._models.entries
        present = np.flatnonzero(np.bincount(indexes))
        positions = np.zeros(present[-1] + 1, np.int64)
        positions[present] = np.arange(len(present)) + len(self.line_prefixes)
        self.prefix_of[points] = positions[indexes]
        self.line_prefixes += [entries[index].line_prefix for index in present.tolist()]
        self.owners += map(entries.__getitem__, present.tolist())
        named = [index for index in present.tolist() if entries[index].cluster_names]
        if named or self._mutes:
            self._add_notes(points[np.isin(indexes, named) | self.muted[points]])

    def _add_notes(self, points: I64) -> None:
        """Give these points prefixes that hold their cluster's name, and whether they are muted."""
        columns = [each[points].tolist() for each in (self.indexes, self.labels.clusters, self.muted)]
        kinds = list(zip(*columns, strict=True))
        positions = {kind: at for at, kind in enumerate(dict.fromkeys(kinds), len(self.line_prefixes))}
        self.prefix_of[points] = list(map(positions.__getitem__, kinds))
        for index, cluster, muted in positions:
            entry = self._models.entries[index]
            self.line_prefixes.append(with_notes(entry.line_prefix, entry.cluster_names.get(cluster), muted))
            self.owners.append(entry)

    def _reject(self, point: int, rejection: Rejection) -> None:
        self.indexes[point], self.labels.statuses[point] = REJECTED, FIRST_REFUSAL
        self.rejections[point] = rejection


def _too_many_keys(monitor: KeySilenceMonitor) -> str:
    if not monitor.retention:
        remedy = "set key-retention"
    elif monitor.retention_clock.newest == NO_TIME:
        remedy = "give the points times, which key-retention needs"
    else:
        remedy = "shorten key-retention"
    return (
        f"This partition already has {MAX_KEYS} keys, the limit. "
        f"Check that the key names a station or device; {remedy}, or use more partitions."
    )
