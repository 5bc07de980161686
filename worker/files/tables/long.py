"""A long table, which has one reading in each row, joined into points as a topic's readings are."""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np

from driftnest.core.interface.batch import NO_TIME
from driftnest.schemas.discovery import Readings
from driftnest.worker.files.chunks import Chunk, listed, objects, repeated
from driftnest.worker.files.merging import runs_backwards
from driftnest.worker.files.names import listing
from driftnest.worker.files.tables.header import Header
from driftnest.worker.files.tables.table import Table
from driftnest.worker.pipeline.joining import Joiner, Moment

SLICE_READINGS = 2**15


class LongTable:
    """Its readings are held in memory and sorted by time, as they often come a series at a time."""

    def __init__(self, rows: Table, renames: Mapping[str, str]) -> None:
        self.source, self.schema, self.fields, self._rows = rows.source, rows.schema, rows.fields, rows
        rows.newest_first = runs_backwards(next(rows.chunks(timed=True)))
        self._readings = Chunk.join([chunk.without_good_bytes() for chunk in rows.chunks(timed=True)])
        measures = [*dict.fromkeys(filter(None, listed(self._readings[self._readings.good()].ids) or ()))]
        self.header = Header(
            [*measures, *set(rows.header.names).difference(measures)], renames, self.source.name
        )
        named, left_out = (
            {*map(self.header.find, each)} for each in (rows.fields.features, rows.fields.exclude)
        )
        is_wanted = Readings(rows.fields).is_wanted
        self.features = [
            at
            for at in range(len(measures))
            if at not in left_out and (at in named or is_wanted(self.header.names[at]))
        ]
        self._places = {measures[at]: place for place, at in enumerate(self.features)}
        used = ~self._readings.good() | np.fromiter(
            map(self._places.__contains__, listed(self._readings.ids) or ()), bool
        )
        self._readings, self.passed_over = self._readings[used], rows.passed_over + int((~used).sum())

    def describe(self) -> list[str]:
        measure, value = (
            listing([self._rows.header.names[at] for at in each])
            for each in (self.schema.measure, self._rows.features)
        )
        return [
            f"Each row is a reading, named by {measure} and held in {value}. They are joined by time.",
            *self._rows.describe(),
        ]

    def chunks(self, timed: bool) -> Iterator[Chunk]:
        good, joiner = self._readings.good(), Joiner(self._rows.fields.join_wait)
        assert self._readings.times is not None
        order = np.flatnonzero(good)[np.argsort(self._readings.times[good], kind="stable")]
        for start in range(0, len(order), SLICE_READINGS):
            part = self._readings[rows := order[start : start + SLICE_READINGS]]
            assert part.times is not None and part.values is not None and part.ids is not None
            keys, nothing = listed(part.keys) or [None] * len(part), itertools.repeat(0)
            readings = zip(
                keys,
                part.times.tolist(),
                part.ids,
                part.values[:, 0].tolist(),
                rows.tolist(),
                nothing,
                keys,
                strict=False,
            )
            yield from self._as_chunks(joiner.add(readings))
        yield from self._as_chunks(joiner.finish())
        if len(bad := self._readings[~good]):
            yield Chunk(
                bad.raw,
                bad.keys,
                np.full(len(bad), NO_TIME),
                np.zeros((len(bad), len(self.features))),
                None,
                bad.problems,
            )

    def _as_chunks(self, points: list[Moment]) -> Iterator[Chunk]:
        values = np.full((len(points), len(self.features)), np.nan)
        rows = np.repeat(np.arange(len(points)), [len(point.values) for point in points])
        places = [self._places[name] for point in points for name in point.values]
        values[rows, places] = [value for point in points for value in point.values.values()]
        keys = objects(point.key for point in points) if self.schema.key else None
        if points:
            yield Chunk(repeated(None, len(points)), keys, np.array([point.time for point in points]), values)
