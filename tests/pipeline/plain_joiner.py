"""The rules of `OpenMoments` in plain Python, a reading at a time, to test it against."""

import bisect
import heapq
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from driftnest.core.interface.batch import MAX_FEATURES, NO_TIME
from driftnest.core.settings import SECOND
from driftnest.schemas.times import DAY

MOST_WAITING = 200_000  # readings, in one partition
LEAST_WAIT, WAIT_STEPS = 10 * SECOND, 1.5  # the default wait is the longer
KEPT_GAPS = 12

# The key to join by, the time, the measure and its value; then the record's offset, element and own key.
Reading = tuple[bytes | None, int, str, float, int, int, bytes | None]


class Moment(NamedTuple):
    """The readings of one key and time. The first three fields are of the earliest record."""

    offset: int
    element: int
    record_key: bytes | None
    key: bytes | None
    time: int
    values: dict[str, float]
    offsets: list[int]  # of each reading


@dataclass(slots=True)
class _Series:
    """One key's open moments, and what tells its step."""

    times: list[int] = field(default_factory=list)  # in order
    moments: dict[int, Moment] = field(default_factory=dict)
    latest: dict[str, int] = field(default_factory=dict)  # each measure's last time
    gaps: list[int] = field(default_factory=list)
    step: int = DAY  # until a measure has come twice


class PlainJoiner:
    def __init__(self, wait: int | None = None) -> None:
        self.wait = wait
        self.waiting = 0  # readings
        self.closed_at: list[int] = []  # for each point of the latest call, the offset that closed it
        self._series: dict[bytes | None, _Series] = {}
        self._clock = NO_TIME  # the latest time that two moments in a row have reached
        self._newest: Moment | None = None  # It gets its deadline once the next has set the clock.
        self._deadlines: list[tuple[int, int, Moment]] = []  # a heap, in which closed moments may linger
        self._serial = 0  # orders equal deadlines

    def add(self, readings: Iterable[Reading]) -> list[Moment]:
        """The points that these readings close. A measure that comes twice for one time keeps the last."""
        closed: list[Moment] = []
        closed_at = self.closed_at = []
        all_series = self._series
        for key, time, measure, value, offset, element, record_key in readings:
            series = all_series.get(key) or all_series.setdefault(key, _Series())
            self.waiting += 1
            if moment := series.moments.get(time):
                moment.values[measure], series.latest[measure] = value, time
                (offsets := moment.offsets).append(offset)
                if len(offsets) >= MAX_FEATURES:
                    self._close(moment, closed)
            else:
                fields = offset, element, record_key, key, time, {measure: value}, [offset]
                self._open(series, Moment(*fields), measure, closed)
            while self.waiting > MOST_WAITING and self._deadlines:
                self._close(heapq.heappop(self._deadlines)[2], closed)
            closed_at += [offset] * (len(closed) - len(closed_at))
        return closed

    def finish(self) -> list[Moment]:
        """Close every point, as at the end of a file."""
        closed: list[Moment] = []
        for series in [*self._series.values()]:
            while series.times:
                closed.append(self._close_from(series, 0))
        self._series.clear()
        self.closed_at = [max(point.offset for point in closed)] * len(closed) if closed else []
        return sorted(closed, key=lambda point: (point.time, point.offset, point.element))

    def _open(self, series: _Series, moment: Moment, measure: str, closed: list[Moment]) -> None:
        time, times, before = moment.time, series.times, self._newest
        gap = abs(time - series.latest.get(measure, time))
        if gap:
            series.gaps = gaps = [*series.gaps[1 - KEPT_GAPS :], gap]
            series.step = sorted(gaps)[(len(gaps) - 1) // 4]
        if len(series.latest) > MAX_FEATURES:
            series.latest.clear()
        series.latest[measure], series.moments[time], self._newest = time, moment, moment
        bisect.insort(times, time)
        wait = self._wait_of(series)
        while time - times[0] > wait:
            closed.append(self._close_from(series, 0))
        if before is None:
            return
        deadlines = self._deadlines
        if before.time > self._clock < time:
            self._clock = min(before.time, time)
        if own := self._holder(before):
            self._serial += 1
            heapq.heappush(deadlines, (self._clock + self._wait_of(own) + 2 * own.step, self._serial, before))
        while deadlines and deadlines[0][0] < self._clock:
            self._close(heapq.heappop(deadlines)[2], closed)

    def _wait_of(self, series: _Series) -> int:
        return self.wait or max(LEAST_WAIT, int(WAIT_STEPS * series.step))

    def _holder(self, moment: Moment) -> _Series | None:
        """The moment's series, if it is still open."""
        series = self._series.get(moment.key)
        return series if series and series.moments.get(moment.time) is moment else None

    def _reach(self, series: _Series) -> int:
        """How far apart the readings of one point may be."""
        return min((series.step - 1) // 2, self._wait_of(series))

    def _close(self, moment: Moment, closed: list[Moment]) -> None:
        """Close the point that this moment is part of, unless it is closed already."""
        while series := self._holder(moment):
            closed.append(
                self._close_from(series, bisect.bisect_left(series.times, moment.time - self._reach(series)))
            )
            if not series.times:
                del self._series[moment.key]

    def _close_from(self, series: _Series, start: int) -> Moment:
        """The moment at this place in `times`, with those that follow it closely."""
        times, moments, stop = series.times, series.moments, start + 1
        point = first = moments.pop(times[start])
        last = first.time + self._reach(series)
        while stop < len(times) and times[stop] <= last:
            other = moments[times[stop]]
            fits = len(first.offsets) + len(other.offsets) <= MAX_FEATURES
            if not fits or not first.values.keys().isdisjoint(other.values):
                break
            first.values.update(other.values)
            first.offsets.extend(other.offsets)
            point, stop = min(point, moments.pop(other.time)), stop + 1
        del times[start:stop]
        self.waiting -= len(first.offsets)
        return first if point is first else Moment._make(point[:4] + first[4:])
