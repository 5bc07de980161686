"""A long table, which has one reading in each row, joined into points as a topic's readings are."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from driftnest.worker.files.chunks import Chunk, listed, objects, repeated
from driftnest.worker.files.names import listing
from driftnest.worker.files.tables.header import Header
from driftnest.worker.files.tables.table import Table
from driftnest.worker.pipeline.joining import Joiner, Moment

SLICE_READINGS = 2**15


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
        joiner, self.repeats = Joiner(self.fields.join_wait), 0
        for start in range(0, len(self._readings), SLICE_READINGS):
            part: Any = self._readings[start : start + SLICE_READINGS]
            keys, rows = listed(part.keys) or [None] * len(part), range(start, start + len(part))
            columns = keys, part.times.tolist(), part.ids, part.values[:, 0].tolist(), rows, rows, keys
            yield from self._as_chunks(joiner.add(zip(*columns, strict=True)))
        yield from self._as_chunks(joiner.finish())
        if count := len(self._bad):
            yield replace(self._bad, values=np.full((count, len(self.features)), np.nan), ids=None)

    def _as_chunks(self, points: list[Moment]) -> Iterator[Chunk]:
        values = np.full((len(points), len(self.features)), np.nan)
        rows = np.repeat(np.arange(len(points)), [len(point.values) for point in points])
        places = [self._places[name] for point in points for name in point.values]
        values[rows, places] = [value for point in points for value in point.values.values()]
        self.repeats += sum(len(point.offsets) for point in points) - len(places)
        keys = objects(point.key for point in points) if self._rows.schema.key else None
        if points:
            words = repeated(self._words, len(points)) if self._words else None
            yield Chunk(
                repeated(None, len(points)), keys, np.array([point.time for point in points]), values, words
            )
