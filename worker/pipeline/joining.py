"""Joins readings into points. Keys and measures get rows in `OpenMoments`, which applies the rules."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import orjson
from numpy.typing import NDArray

from driftnest.core.compiled import F64, I64
from driftnest.core.interface.batch import Batch, Rows, code_of
from driftnest.core.interface.categories import Words
from driftnest.core.model.snapshot import pack, unpacking
from driftnest.schemas.columns import ranges
from driftnest.schemas.records import Points
from driftnest.schemas.times import format_time
from driftnest.worker.pipeline.moments import NONE, OpenMoments

MOST_WAITING = 200_000  # readings, in one partition
_SPARE = 100  # sensors and words that may be kept after they are done with

T = TypeVar("T")
Sensor = tuple[bytes | None, str]  # a key and a measure


class Readings(NamedTuple):
    """Columns, in the order of offsets and then of elements."""

    sensors: Iterable[Sensor]
    times: I64
    values: F64
    offsets: I64
    elements: I64
    record_keys: Any  # an array of objects
    words: Words


class _RowsOf(dict[T, int]):
    """Gives each item a row of a table, until the row is released."""

    def __init__(self, by_row: Sequence[Any] = (), free: Sequence[int] = ()) -> None:
        self.by_row, self.free = list(by_row), list(free)
        super().__init__((by_row[row], row) for row in {*range(len(by_row))}.difference(free))

    def __missing__(self, item: T) -> int:
        self[item] = row = self.free.pop() if self.free else len(self)
        self.by_row[row : row + 1] = [item]
        return row

    def keep_only(self, needed: NDArray[np.bool_]) -> None:
        for row in [row for row in self.values() if not needed[row]]:
            del self[self.by_row[row]]
            self.free.append(row)


class Joiner:
    def __init__(self, wait: int | None = None) -> None:
        self.wait, self._open = wait, OpenMoments()
        self._keys, self._sensors = _RowsOf[bytes | None](), _RowsOf[Sensor]()
        self._record_keys = np.zeros(0, object)  # by reading
        self._words: dict[float, str] = {}  # of the categories that wait
        self._kept = 0  # sensors and words, after the last `_release`

    @property
    def waiting(self) -> int:
        """How many readings."""
        return int(self._open.waiting)

    def waiting_offsets(self) -> I64:
        return self._open.offsets[self._open.sensors != NONE]

    def add(self, readings: Readings) -> Points:
        """The points that these readings close. A measure that comes twice for one time keeps the last."""
        if len(self._sensors) + len(self._words) > 2 * self._kept + _SPARE:
            self._release()
        table, sensors = self._open, self._rows_of(readings.sensors)
        self._make_room("reading", self.waiting + len(sensors))
        if len(self._record_keys) < len(table.sensors):
            self._record_keys = np.resize(self._record_keys, len(table.sensors))
        rows = np.flatnonzero(table.sensors == NONE)[: len(sensors)]
        table.sensors[rows], table.times[rows], table.values[rows] = sensors, readings.times, readings.values
        table.offsets[rows], table.elements[rows] = readings.offsets, readings.elements
        self._record_keys[rows] = readings.record_keys
        self._words.update(readings.words)
        return self._take(self._close(rows, ending=False))

    def finish(self) -> Points:
        """Close every point, as at the end of a file. They come in order of time."""
        table, rows = self._open, self._close(np.zeros(0, np.int64), ending=True)
        firsts, sizes = _runs(table.points[rows])
        times, leaders = np.minimum.reduceat(table.times[rows], firsts), rows[firsts]
        order = np.lexsort((table.elements[leaders], table.offsets[leaders], times))
        table.closed_at[rows] = table.offsets[leaders].max(initial=0)
        return self._take(rows[ranges(firsts[order], sizes[order])])

    def to_bytes(self) -> bytes:
        rows = [(each.by_row, each.free) for each in (self._keys, self._sensors)]
        return pack([*rows, self._record_keys.tolist(), [*self._words.items()]], self._open)

    def restore(self, data: bytes) -> None:
        with unpacking(data) as ((keys, (sensors, free), record_keys, words), table):
            self._keys, self._sensors = _RowsOf(*keys), _RowsOf([*map(tuple, sensors)], free)
            self._record_keys, self._words = np.array(record_keys, object), dict(words)
            self._open = table.restore(OpenMoments)

    def _rows_of(self, sensors: Iterable[Sensor]) -> I64:
        rows = np.fromiter(map(self._sensors.__getitem__, sensors), np.int64)
        self._make_room("sensor", len(self._sensors))
        new = rows[self._open.keys[rows] == NONE]
        self._open.keys[new] = [self._keys[self._sensors.by_row[row][0]] for row in new.tolist()]
        self._make_room("key", len(self._keys))
        return rows

    def _make_room(self, axis: str, size: int) -> None:
        if size > self._open.layout.sizes[axis]:
            self._open.resize(**{axis: size + size // 4})

    def _close(self, rows: I64, ending: bool) -> I64:
        """The rows of the readings that close, point by point, and each point's in the order they came."""
        table = self._open
        table.wait, table.most_waiting = self.wait or 0, MOST_WAITING
        table.add(rows, ending)
        closed = np.flatnonzero(table.points != NONE)
        return closed[np.lexsort((table.elements[closed], table.offsets[closed], table.points[closed]))]

    def _take(self, rows: I64) -> Points:
        """The points of these readings, whose rows are then free."""
        table = self._open
        firsts, sizes = _runs(table.points[rows])
        leaders, widths = rows[firsts], np.maximum.reduceat(table.places[rows], firsts) + 1
        starts = np.r_[0, np.cumsum(widths)]
        cells = np.empty(starts[-1], np.int64)  # the row behind each value
        cells[np.repeat(starts[:-1], sizes) + table.places[rows]] = rows
        sensors, which = np.unique(table.sensors[cells], return_inverse=True)
        names = np.array([self._sensors.by_row[each][1] for each in sensors.tolist()], object)
        numbers = Rows(
            values=table.values[cells],
            starts=starts,
            codes=np.fromiter(map(code_of, names), np.int64)[which],
            code_starts=starts[:-1],
            positional=np.zeros(len(firsts), np.uint8),
            times=np.minimum.reduceat(table.times[rows], firsts),
            offsets=table.offsets[leaders],
            sources=np.zeros(len(firsts), np.int64),
        )
        batch = Batch(numbers, tuple(names[which].tolist()), self._words)
        points = Points(
            batch,
            lambda at: _as_record(batch, at),
            keys=self._record_keys[leaders].tolist(),
            model_keys=[*map(self._keys.by_row.__getitem__, table.keys[table.sensors[leaders]].tolist())],
            elements=table.elements[leaders],
            joined_from=_distinct_in_runs(table.offsets[rows], firsts),
            closed_at=table.closed_at[leaders].tolist(),
        )
        table.sensors[rows] = table.points[rows] = NONE
        return points

    def _release(self) -> None:
        """Forget the keys, sensors and words that are no longer needed."""
        table = self._open
        waiting, needed = table.sensors != NONE, table.last_eras == table.eras[table.keys]
        needed[table.sensors[waiting]] = True
        table.keys[~needed] = table.last_eras[~needed] = NONE
        self._sensors.keep_only(needed)
        self._keys.keep_only(table.earliest != NONE)
        codes = np.intersect1d([*self._words], table.values[waiting]).tolist() if self._words else []
        self._words = {code: self._words[code] for code in codes}
        self._kept = len(self._sensors) + len(self._words)


def _runs(numbers: I64) -> tuple[I64, I64]:
    """Where each run of equal numbers starts, and its length."""
    firsts = np.flatnonzero(np.diff(numbers, prepend=NONE))
    return firsts, np.diff(firsts, append=len(numbers))


def _distinct_in_runs(offsets: I64, firsts: I64) -> list[list[int]]:
    """A record may give a point several readings."""
    is_new = np.diff(offsets, prepend=NONE) != 0
    is_new[firsts] = True
    bounds, distinct = [*(np.cumsum(is_new) - 1)[firsts].tolist(), None], offsets[is_new].tolist()
    return [distinct[start:stop] for start, stop in itertools.pairwise(bounds)]


def _as_record(batch: Batch, at: int) -> bytes:
    values = batch.rows.values[slice(*batch.rows.starts[at : at + 2])].tolist()
    features = dict(zip(batch.names_of(at), map(batch.words.get, values, values), strict=True))
    return orjson.dumps({"time": format_time(batch.rows.times.item(at)), "features": features})
