"""Event time: which points are late, and where periods end."""

from driftnest.core.batch import NO_TIME
from driftnest.core.compiled import F64, I64, State, array, kernel, reserve
from driftnest.core.settings import MIN_PERIOD, SECOND

LEAST_LATENESS = 60 * SECOND
MOST_SOURCES = 32_768
PROBES = 8
# Points in a row that must agree before a period follows a leap in time, forwards or back.
LEAP_FORWARD, LEAP_BACK = 3, 32
LEAP_STEPS = 4

KEY, NEWEST, PREVIOUS, BEFORE_LEAP, AFTER_LEAP, TRUST, TOUCHED = range(7)


@kernel
def typical_step(usual: float, step: float) -> float:
    """A running mean of steps in time, which one leap barely moves."""
    if usual == 0:
        return step
    if step * LEAP_STEPS < usual:
        return usual + (step - usual) / 8
    return usual + (min(step, LEAP_STEPS * usual) - usual) / 16


class Clock(State):
    """Each source's newest time, in a hash table that drops the least recently seen when full."""

    AXES = {"source": 2}

    period_points: int = 0
    period_span: int = 0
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

    @kernel
    def is_late(self, source: int, time: int) -> bool:
        """Whether `time` is over a period behind the source's newest. Moves that clock on if not."""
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
        if entry[NEWEST] != NO_TIME and entry[NEWEST] - time > allowed:
            # The newest time was wrong if the stream resumes in a stretch that it lately leapt over,
            # or if more points have been behind it than on time.
            before, after = entry[BEFORE_LEAP], entry[AFTER_LEAP]
            resumed = before != NO_TIME and before <= time < after and entry[NEWEST] - after < after - before
            if not resumed and entry[TRUST] > 0:
                entry[TRUST] -= 1
                return True
            entry[NEWEST], entry[PREVIOUS], entry[BEFORE_LEAP] = time, time, NO_TIME
        entry[TRUST] += 1
        # A time counts as the newest once the next point confirms it, so one wild stamp does nothing.
        confirmed = min(time, entry[PREVIOUS])
        entry[PREVIOUS] = time
        if entry[NEWEST] == NO_TIME:
            entry[NEWEST] = confirmed
        elif confirmed >= entry[NEWEST]:
            step = confirmed - entry[NEWEST]
            if step > allowed and (self.steps[index] > 0 or self.period_span > 0):
                entry[BEFORE_LEAP], entry[AFTER_LEAP] = entry[NEWEST], confirmed
            if step > 0:
                self.steps[index] = typical_step(self.steps[index], float(step))
            entry[NEWEST] = confirmed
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
    def ends_before(self, time: int) -> bool:
        """Whether a span's period is over once an on-time point at `time` arrives.

        A silence of any length ends one period, and a period too thin to judge runs on.
        """
        span = self.period_span
        if span == 0 or time == NO_TIME:
            return False
        if self.period_end != NO_TIME:
            ahead = time - self.period_end
            self.leaps = self.leaps + 1 if ahead >= span or ahead < -3 * span else 0
            if not (0 <= ahead < span or self.leaps >= (LEAP_FORWARD if ahead > 0 else LEAP_BACK)):
                return False
        self.period_end, self.leaps = (time // span + 1) * span, 0
        return self.points >= MIN_PERIOD

    @kernel
    def count(self, time: int, offset: int) -> bool:
        """Add an on-time point to the period. True if that fills it."""
        if self.points == 0:
            self.first_offset, self.first_time = offset, time
        self.points += 1
        self.last_offset, self.last_time = offset, time
        return 0 < self.period_points <= self.points

    @kernel
    def next_period(self) -> None:
        self.points = 0
        self.periods += 1
