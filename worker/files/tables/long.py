"""A long table, which has one reading in each row, joined into points as a topic's readings are."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from driftnest.core.compiled import F64, I32, I64
from driftnest.schemas.columns import Numbering
from driftnest.schemas.records import Points
from driftnest.worker.files.chunks import Chunk, listed, objects, repeated
from driftnest.worker.files.names import listing
from driftnest.worker.files.tables.header import Header
from driftnest.worker.files.tables.table import Table
from driftnest.worker.pipeline.joining import Joiner, Readings

SLICE_CELLS = 2**16


class _Readings(NamedTuple):
    """Keys and measures are numbered, which keeps a reading to 24 bytes."""

    keys: I32
    measures: I32
    times: I64
    values: F64


class LongTable:
    """Its readings are held in memory and sorted by time, as they often come a series at a time."""

    def __init__(self, rows: Table, renames: Mapping[str, str]) -> None:
        self.source, self.fields, self._rows, self.repeats = rows.source, rows.fields, rows, 0
        self._keys, self._measures = Numbering[bytes | None](), Numbering[str]()
        self._words, self._bad = dict[float, str](), list[Chunk]()
        parts = [self._take(chunk) for chunk in rows.chunks(timed=True)]
        readings = _Readings._make(map(np.concatenate, zip(*parts, strict=True)))
        del parts
        measures = [*filter(None, self._measures)]
        columns = [name for name in rows.header.names if name not in measures]
        self.header = header = Header(measures + columns, renames, self.source.name)
        wanted = header.matching(self.fields.features or ["*"]) - {*map(header.find, self.fields.exclude)}
        self.features = [at for at in range(len(measures)) if at in wanted]
        self.units = {at: rows.measure_units.get(measures[at], "") for at in self.features}
        self._places = np.full(len(self._measures), -1)  # of each measure among the features
        self._places[[self._measures[measures[at]] for at in self.features]] = range(len(self.features))
        used = np.flatnonzero(self._places[readings.measures] >= 0)
        self.passed_over = rows.passed_over + len(readings.times) - len(used)
        used = used[np.argsort(readings.times[used], kind="stable")]
        self._readings = _Readings._make(column[used] for column in readings)

    def describe(self) -> list[str]:
        named = f"named by {listing(self.fields.measure)} and held in {self.fields.value}"
        return [f"Each row is a reading, {named}. They are joined by time.", *self._rows.describe()]

    def chunks(self, timed: bool) -> Iterator[Chunk]:
        readings, keys, self.repeats = self._readings, objects(self._keys), 0
        firsts = _first_readings(readings, self.fields.join_wait)
        order, leaders = np.argsort(firsts, kind="stable"), np.flatnonzero(firsts == np.arange(len(firsts)))
        firsts, step = firsts[order], max(1, SLICE_CELLS // max(1, len(self.features)))
        for start in range(0, len(leaders), step):
            points = leaders[start : start + step]
            span = slice(*np.searchsorted(firsts, [points[0], points[-1] + 1]))
            rows = order[span]
            places = self._places[readings.measures[rows]]
            cells = np.searchsorted(points, firsts[span]) * len(self.features) + places
            cells, last = np.unique(cells[::-1], return_index=True)  # The last of a repeat counts.
            values = np.full((len(points), len(self.features)), np.nan)
            values.flat[cells] = readings.values[rows[::-1][last]]
            self.repeats += len(rows) - len(cells)
            own_keys = keys[readings.keys[points]] if self._rows.schema.key else None
            words = repeated(self._words, len(points)) if self._words else None
            yield Chunk(repeated(None, len(points)), own_keys, readings.times[points], values, words)
        if self._bad:
            bad = Chunk.join(self._bad)
            yield replace(bad, values=np.full((len(bad), len(self.features)), np.nan), ids=None)

    def _take(self, chunk: Chunk) -> _Readings:
        """Its good rows. The others are set aside."""
        if chunk.problems is not None:
            self._bad.append(chunk[~chunk.good()])
            chunk = chunk[chunk.good()]
        assert chunk.ids is not None and chunk.times is not None and chunk.values is not None
        self._words |= chunk.all_words()
        keys = self._keys.of(listed(chunk.keys) or [None] * len(chunk)).astype(np.int32)
        measures = self._measures.of(chunk.ids.tolist()).astype(np.int32)
        return _Readings(keys, measures, chunk.times, chunk.values[:, :1].ravel())


def _first_readings(readings: _Readings, wait: int | None) -> I64:
    """For each reading, the first of its point. A moment is one key and time."""
    keys, measures, times, _ = readings
    order = np.argsort(keys, kind="stable")
    begins = np.r_[True, (np.diff(keys[order]) != 0) | (np.diff(times[order]) != 0)][: len(order)]
    moments, firsts = np.cumsum(begins) - 1, np.empty_like(order)
    firsts[order] = order[begins][moments]
    # Each moment is a point, unless one is followed in its series by a moment with none of its measures.
    moments = moments[np.argsort(measures[order], kind="stable")]
    recurs = (np.diff(moments) == 1) & (np.diff(np.sort(measures)) == 0)
    followed = np.flatnonzero(np.diff(keys[order[begins]]) == 0)
    if not np.isin(followed, moments[:-1][recurs]).all():
        for points in _joined(readings, Joiner(wait)):
            members = points.joined_from or []
            firsts[[*itertools.chain(*members)]] = points.batch.rows.offsets.repeat([*map(len, members)])
    return firsts


def _joined(readings: _Readings, joiner: Joiner) -> Iterator[Points]:
    """With rows for offsets."""
    for rows in np.array_split(np.arange(len(readings.times)), 1 + len(readings.times) // SLICE_CELLS):
        sensors: Any = zip(readings.keys[rows].tolist(), readings.measures[rows].tolist(), strict=True)
        times, values = readings.times[rows], readings.values[rows]
        yield joiner.add(Readings(sensors, times, values, rows, rows, repeated(None, len(rows)), {}))
    yield joiner.finish()
