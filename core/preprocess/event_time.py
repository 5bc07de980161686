"""Event time: which points are late, and where periods end."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np

from driftnest.core.compiled import F64, I64, Parameters, array, kernel, reserve
from driftnest.core.interface.batch import NO_TIME
from driftnest.core.interface.stage import Stage
from driftnest.core.interface.stored import StoredFields
from driftnest.core.interface.wording import MICROSECOND
from driftnest.core.preprocess.lagging import LaggingClocks
from driftnest.core.preprocess.leaps import follow, resumes
from driftnest.core.settings import MIN_PERIOD, SECOND, ModelSettings

HOUR = 3600 * SECOND
LEAST_LATENESS = 60 * SECOND
MOST_SOURCES = 32_768
PROBES = 8  # rows of the hash table that a source may be in

KEY, NEWEST, PREVIOUS, BEFORE_LEAP, AFTER_LEAP, TRUST, TOUCHED = range(7)


class TimeParameters(Parameters):
    leap_steps: int = 4  # a step this many times the usual one is a leap
    step_memory: int = 16  # steps that the usual step is a mean of
    short_step_memory: int = 8  # the same, for a step that is far shorter than usual
    # Points in a row that must agree before periods follow a leap in time.
    points_to_leap_forward: int = 3
    points_to_leap_back: int = 32
    periods_to_leap_back: int = 3  # a time this far behind the period's end is a leap
    period_memory: int = 4  # periods that the number of points in a span is a mean of


@kernel
def typical_step(usual: float, step: float, parameters: TimeParameters) -> float:
    """A running mean of steps in time, which one leap barely moves."""
    if usual == 0:
        return step
    if step * parameters.leap_steps < usual:
        return usual + (step - usual) / parameters.short_step_memory
    return usual + (min(step, parameters.leap_steps * usual) - usual) / parameters.step_memory


class EventTimeTracker(Stage):
    """Keeps each source's newest time, in a hash table that drops the least recently seen when full."""

    AXES = {"source": 2}

    period_points: int = 0  # the setting, or 0 if it is a span
    period_span: int = 0
    period_length: float = 250.0  # points in a period; a running mean if the period is a span
    utc_offset: int = 0  # of the time zone's standard time
    points: int = 0  # on-time points in this period
    periods: int = 0  # periods that have ended
    first_offset: int = 0  # of this period
    first_time: int = NO_TIME
    last_offset: int = -1  # of the latest on-time point
    last_time: int = NO_TIME
    period_end: int = NO_TIME
    leaps: int = 0
    seen: int = 0
    buckets: int = 2
    known: int = 0
    sources: I64 = array("source", 7)
    steps: F64 = array("source")
    lag: int = 0  # of the current point's clock
    lagging: LaggingClocks
    parameters: TimeParameters

    def configure(self, settings: ModelSettings, names: Sequence[str]) -> None:
        if self.period_span != settings.period.span:
            self.period_end = NO_TIME
        self.period_points, self.period_span = settings.period.points, settings.period.span
        self.period_length = settings.period.points or self.period_length
        winter = datetime(2025, 1, 1, tzinfo=settings.zone())
        self.utc_offset = ((winter.utcoffset() or timedelta()) - (winter.dst() or timedelta())) // MICROSECOND

    def restart_stream(self) -> None:
        """The open period runs on, from the next point."""
        self.sources[:] = self.lagging.clocks[:] = self.known = 0
        self.last_offset, self.last_time, self.leaps = -1, NO_TIME, self.parameters.points_to_leap_back

    @kernel
    def is_late(self, source: int, time: int) -> bool:
        """Whether `time` is over a period behind the source's newest, and on no steady clock of its own."""
        self.lag = 0
        if time == NO_TIME:
            return False
        self.seen += 1
        index = self.find(source)
        entry = self.sources[index]
        if entry[TOUCHED] == 0 or entry[KEY] != source:
            self.known += entry[TOUCHED] == 0
            reserve(self, "source", min(2 * self.known, MOST_SOURCES))
            entry[:] = NO_TIME
            entry[KEY], entry[TRUST], self.steps[index] = source, 0, 0.0
        entry[TOUCHED] = self.seen
        allowed = max(self.period_span + self.period_points * self.steps[index], LEAST_LATENESS)
        newest, before, after = entry[NEWEST], entry[BEFORE_LEAP], entry[AFTER_LEAP]
        if newest != NO_TIME and newest - time > allowed:
            self.lag = self.lagging.lag_of(source, time, newest, allowed)
            if self.lag > 0:
                return False
            if not resumes(time, newest, before, after):
                if entry[TRUST] > 0:
                    entry[TRUST] -= 1
                    return True
                # More points have been behind the newest time than on time, so it was wrong.
                newest, before, after, entry[PREVIOUS] = time, NO_TIME, NO_TIME, time
        entry[TRUST] += 1
        longest = allowed if self.steps[index] > 0 or self.period_span > 0 else np.inf
        entry[NEWEST], entry[BEFORE_LEAP], entry[AFTER_LEAP] = follow(
            time, entry[PREVIOUS], newest, before, after, longest
        )
        entry[PREVIOUS] = time
        if newest != NO_TIME and entry[NEWEST] > newest:
            self.steps[index] = typical_step(
                self.steps[index], float(entry[NEWEST] - newest), self.parameters
            )
        return False

    @kernel
    def find(self, source: int) -> int:
        """The source's row, or else a free one, or else the stalest nearby."""
        if self.buckets != len(self.steps):
            self.rehash()
        return self.probe(source)

    @kernel
    def probe(self, source: int) -> int:
        sources, mask = self.sources, self.buckets - 1
        stalest = source & mask
        for distance in range(PROBES):
            index = (source + distance) & mask
            if sources[index, KEY] == source or sources[index, TOUCHED] == 0:
                return index
            if sources[index, TOUCHED] < sources[stalest, TOUCHED]:
                stalest = index
        return stalest

    @kernel
    def rehash(self) -> None:
        sources, steps = self.sources.copy(), self.steps.copy()
        self.sources[:] = 0
        self.buckets = len(steps)
        for old in range(len(steps)):
            if sources[old, TOUCHED] > 0:
                new = self.probe(sources[old, KEY])
                self.steps[new] = steps[old]
                for column in range(sources.shape[1]):
                    self.sources[new, column] = sources[old, column]

    @kernel
    def period_ends_before(self, time: int) -> bool:
        """Whether a span's period is over once an on-time point at `time` arrives.

        A silence of any length ends one period, and a period too thin to judge runs on.
        """
        span, parameters = self.period_span, self.parameters
        if span == 0 or time == NO_TIME:
            return False
        time += self.lag
        if self.period_end != NO_TIME:
            ahead = time - self.period_end
            has_leapt = ahead >= span or ahead < -parameters.periods_to_leap_back * span
            self.leaps = self.leaps + 1 if has_leapt else 0
            needed = parameters.points_to_leap_forward if ahead > 0 else parameters.points_to_leap_back
            if not (0 <= ahead < span or self.leaps >= needed):
                return False
        self.period_end, self.leaps = (time // span + 1) * span, 0
        return self.points >= MIN_PERIOD

    @kernel
    def prepare(self) -> None:
        point = self.point
        if self.points == 0 or self.last_offset < 0:
            self.first_offset, self.first_time = point.offset, point.time
        self.points += 1
        self.last_offset, self.last_time = point.offset, point.time

    @kernel
    def hour_of_day(self) -> int:
        """Of the current point, or -1 if it has no time."""
        return -1 if self.point.time == NO_TIME else (self.point.time + self.utc_offset) // HOUR % 24

    @kernel
    def period_is_full(self) -> bool:
        return 0 < self.period_points <= self.points

    @kernel
    def measure_period(self) -> None:
        """Count the period that has just ended into `period_length`."""
        if self.period_span > 0:
            memory = min(self.periods + 1, self.parameters.period_memory)
            self.period_length += (self.points - self.period_length) / memory

    @kernel
    def open_period(self) -> None:
        self.points = 0
        self.periods += 1

    def migrate(self, stored: StoredFields) -> None:
        stored.fill(self, "clock.", period_length="engine.period", utc_offset="utc_offset")
