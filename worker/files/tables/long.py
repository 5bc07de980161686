"""A long table, which has one reading in each row, joined into points as a topic's readings are."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from driftnest.core.compiled import I64
from driftnest.worker.files.chunks import Chunk, listed, repeated
from driftnest.worker.files.names import listing
from driftnest.worker.files.tables.header import Header
from driftnest.worker.files.tables.table import Table
from driftnest.worker.pipeline.joining import Joiner

SLICE_CELLS = 2**16


class LongTable:
    """Its readings are held in memory and sorted by time, as they often come a series at a time."""

    def __init__(self, rows: Table, renames: Mapping[str, str]) -> None:
        self.source, self.fields, self._rows, self.repeats = rows.source, rows.fields, rows, 0
        readings = Chunk.join([chunk.without_good_bytes() for chunk in rows.chunks(timed=True)])
        self._bad, readings = readings[~readings.good()], readings[readings.good()]
        self._words = readings.all_words()
        assert readings.ids is not None and readings.times is not None
        measures = [*dict.fromkeys(filter(None, readings.ids))]
        columns = [name for name in rows.header.names if name not in measures]
        self.header = header = Header(measures + columns, renames, self.source.name)
        wanted = header.matching(self.fields.features or ["*"]) - {*map(header.find, self.fields.exclude)}
        self.features = [at for at in range(len(measures)) if at in wanted]
        self._places = {measures[at]: place for place, at in enumerate(self.features)}
        self.units = {at: rows.measure_units.get(measures[at], "") for at in self.features}
        used = np.flatnonzero([*map(self._places.__contains__, readings.ids)])
        self.passed_over = rows.passed_over + len(readings) - len(used)
        self._readings = readings[used[np.argsort(readings.times[used], kind="stable")]]

    def describe(self) -> list[str]:
        named = f"named by {listing(self.fields.measure)} and held in {self.fields.value}"
        return [f"Each row is a reading, {named}. They are joined by time.", *self._rows.describe()]

    def chunks(self, timed: bool) -> Iterator[Chunk]:
        readings: Any = self._readings
        places, self.repeats = np.fromiter(map(self._places.__getitem__, readings.ids), np.int64), 0
        firsts = self._first_readings(places)
        order, leaders = np.argsort(firsts, kind="stable"), np.flatnonzero(firsts == np.arange(len(firsts)))
        sorted_firsts, step = firsts[order], max(1, SLICE_CELLS // max(1, len(self.features)))
        for start in range(0, len(leaders), step):
            points = leaders[start : start + step]
            rows = order[slice(*np.searchsorted(sorted_firsts, [points[0], points[-1] + 1]))]
            cells = np.searchsorted(points, firsts[rows]) * len(self.features) + places[rows]
            cells, last = np.unique(cells[::-1], return_index=True)  # The last of a repeat counts.
            values = np.full((len(points), len(self.features)), np.nan)
            values.flat[cells] = readings.values[rows[::-1][last], 0]
            self.repeats += len(rows) - len(cells)
            words = repeated(self._words, len(points)) if self._words else None
            yield replace(readings[points], values=values, words=words, ids=None, problems=None)
        if count := len(self._bad):
            yield replace(self._bad, values=np.full((count, len(self.features)), np.nan), ids=None)

    def _first_readings(self, places: I64) -> I64:
        """For each reading, the first of its point. A moment is one key and time."""
        times: Any = self._readings.times
        keys = listed(self._readings.keys) or [None] * len(times)
        series = np.fromiter(map({key: at for at, key in enumerate({*keys})}.__getitem__, keys), np.int64)
        order = np.argsort(series, kind="stable")
        begins = np.r_[True, (np.diff(series[order]) != 0) | (np.diff(times[order]) != 0)][: len(order)]
        moments, firsts = np.cumsum(begins) - 1, np.empty_like(order)
        firsts[order] = order[begins][moments]
        # Each moment is a point, unless one is followed in its series by a moment with none of its measures.
        by_measure = moments[np.argsort(places[order], kind="stable")]
        recurs = (np.diff(by_measure) == 1) & (np.diff(np.sort(places)) == 0)
        followed = np.flatnonzero(np.diff(series[order][begins]) == 0)
        if not np.isin(followed, by_measure[:-1][recurs]).all():
            joiner, rows = Joiner(self.fields.join_wait), range(len(times))
            found: Any = zip(keys, times.tolist(), places.tolist(), rows, rows, rows, keys, strict=True)
            for point in joiner.add(found) + joiner.finish():
                firsts[point.offsets] = point.offset
        return firsts
