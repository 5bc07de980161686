"""Numbers that describe a period, each with its reference and its normal variation.

A signal comes with the variance that sampling alone would give it. Its `inflation` is how many
times that it has really varied from one calm period to the next: near 1 for independent points,
in the tens for weather. The last few periods are kept, so that a small change can add up.
"""

import numpy as np

from driftnest.core.compiled import F32, U8, State, array, kernel

# How a signal's noise behaves: symmetric; in proportion to its size; like a count.
LEVEL, AMOUNT, SHARE = range(3)
# Symmetric too, but not in proportion to how much of a period changed. A GAIN is a logarithm.
CURVED, GAIN = range(3, 5)
MUTED = 5  # learned from, but never drift

KEPT = 4  # periods, in rows. Row 0 is the latest, and a set of rows is a bit mask.
LONGEST_WINDOW = 3

Single = np.float32
ONE = Single(1)
MEMORY, YOUTH = Single(40), Single(16)  # periods over which normal variation is learned
SLOWEST, FASTEST = (
    Single(1 / 16),
    Single(1 / 2),
)  # how fast a level follows a steady signal, and a wandering one
CLIP = Single(3)  # a period teaches no more than one this many standard deviations out
TRIFLING = Single(0.01)


class Signals(State):
    AXES = {"signal": 0}

    kinds: U8 = array("signal")
    least: F32 = array("signal")  # the smallest change that matters
    values: F32 = array(KEPT, "signal")
    weights: F32 = array(KEPT, "signal")  # 1 / sampling variance, or 0 where there is no value
    # Row r is the reference as it stood before the period in row r.
    levels: F32 = array(LONGEST_WINDOW, "signal")
    inflations: F32 = array(LONGEST_WINDOW, "signal")
    doubts: F32 = array(LONGEST_WINDOW, "signal")  # the sampling variance of the level
    lessons: F32 = array("signal")  # periods learned from

    @kernel
    def advance(self, count: int) -> None:
        """Make row 0 free for a new period."""
        for row in range(KEPT - 1, 0, -1):
            copy(self.values[row - 1], self.values[row], count)
            copy(self.weights[row - 1], self.weights[row], count)
        self.weights[0] = 0

    @kernel
    def put(self, signal: int, kind: int, value: float, variance: float, least: float) -> None:
        self.kinds[signal], self.least[signal] = kind, least
        self.values[0, signal], self.weights[0, signal] = value, 1 / max(variance, 1e-20)

    @kernel
    def forget(self, start: int, stop: int) -> None:
        for signal in range(start, stop):
            self.lessons[signal] = 0
            for row in range(KEPT):
                self.weights[row, signal] = 0
            for row in range(LONGEST_WINDOW):
                self.levels[row, signal] = self.inflations[row, signal] = self.doubts[row, signal] = 0

    @kernel
    def loosen(self, start: int, stop: int) -> None:
        """These signals are measured a little differently from now on, so their levels are in doubt."""
        for signal in range(start, stop):
            if self.weights[0, signal] > 0:
                doubt = max(2 / self.weights[0, signal], 0.04**2 * (self.kinds[signal] == SHARE))
                for row in range(LONGEST_WINDOW):
                    self.doubts[row, signal] = max(self.doubts[row, signal], doubt)

    @kernel
    def rescale(self, signal: int, factor: float, shift: float) -> None:
        for row in range(KEPT):
            self.values[row, signal] = self.values[row, signal] * factor + shift
            self.weights[row, signal] = min(self.weights[row, signal] / (factor * factor), 1e20)
        for row in range(LONGEST_WINDOW):
            self.levels[row, signal] = self.levels[row, signal] * factor + shift
            self.doubts[row, signal] *= factor * factor

    @kernel
    def remember(self, count: int) -> None:
        """Keep the reference as it stands, in case the period about to be learned starts an episode."""
        for row in range(LONGEST_WINDOW - 1, 0, -1):
            self.copy_reference(row - 1, row, count)

    @kernel
    def rewind(self, periods: int, count: int) -> None:
        """Take the last few periods out of the reference again."""
        self.copy_reference(periods, 0, count)
        for signal in range(count):
            for row in range(1, periods + 1):
                self.lessons[signal] -= self.weights[row, signal] > 0 and self.lessons[signal] > 0

    @kernel
    def copy_reference(self, source: int, target: int, count: int) -> None:
        copy(self.levels[source], self.levels[target], count)
        copy(self.inflations[source], self.inflations[target], count)
        copy(self.doubts[source], self.doubts[target], count)

    @kernel
    def learn(self, row: int, count: int, trusted: bool) -> None:
        """Take a period into the reference. One that is not trusted moves only wandering levels."""
        values, weights, least = self.values[row], self.weights[row], self.least
        levels, inflations, doubts, lessons = self.levels[0], self.inflations[0], self.doubts[0], self.lessons
        # No branches, and float32 throughout, so that this runs on many signals at once.
        for signal in range(count):
            weight, seen, inflation, doubt = (
                weights[signal],
                lessons[signal],
                inflations[signal],
                doubts[signal],
            )
            noise, step = ONE / weight, values[signal] - levels[signal]
            expected, present, known = noise + doubt, weight > 0, (weight > 0) & (seen > 0)
            limit = larger(np.sqrt(CLIP * CLIP * expected * larger(inflation, ONE)), least[signal])
            step = larger(-limit, smaller(step, limit)) if (seen > 2) | (not trusted) else step
            surprise = step * step / expected
            # An upset in the first periods could not be clipped, so it must wear off quickly.
            revised = inflation * FASTEST if (seen < YOUTH) & (surprise < inflation * TRIFLING) else inflation
            revised += (surprise - revised) / (seen if trusted else larger(seen, YOUTH))
            rate = FASTEST - FASTEST / proven(revised, seen)
            rate = larger(rate, steady_rate(weight, doubt, least[signal])) if trusted else rate
            rate *= smaller(
                Single(64) * doubt * weight, ONE
            )  # A period far noisier than the rest says little.
            first = values[signal] if present else levels[signal]
            levels[signal] = levels[signal] + rate * step if known else first
            inflations[signal] = revised if known else inflation
            first = noise if present else doubt
            doubts[signal] = (ONE - rate) * (ONE - rate) * doubt + rate * rate * noise if known else first
            lessons[signal] = smaller(seen + ONE, MEMORY) if present else seen

    @kernel
    def restart(self, count: int) -> None:
        """Make the last two periods the reference, and keep what is known of normal variation."""
        for signal in range(count):
            row = 1 if self.weights[1, signal] > 0 else 0
            if self.weights[row, signal] > 0:
                self.levels[0, signal] = self.values[row, signal]
                self.doubts[0, signal] = 1 / self.weights[row, signal]
        self.remember(count)
        self.learn(0, count, True)

    @kernel
    def mean(self, signal: int, rows: int) -> tuple[float, float, int]:
        """A signal's mean over some rows, that mean's sampling variance, and how many had a value."""
        total = weight = 0.0
        present = 0
        for row in range(KEPT):
            if rows >> row & 1 and self.weights[row, signal] > 0:
                total += np.float64(self.weights[row, signal]) * self.values[row, signal]
                weight += self.weights[row, signal]
                present += 1
        return total / weight, 1 / weight, present


@kernel
def steady_rate(weight: Single, doubt: Single, least: Single) -> Single:
    """How fast the level of a signal that does not wander follows it.

    Where noise is far below any change that matters, a short memory costs nothing, and creep does not
    pile up. A young level is a plain mean.
    """
    brisk = smaller(larger(least * least * weight / Single(40), SLOWEST), FASTEST)
    trust = doubt * weight
    return larger(trust / (ONE + trust), brisk)


@kernel
def proven(inflation: Single, lessons: Single) -> Single:
    """The part of a measured inflation that is unlikely to be chance."""
    return larger(inflation - Single(2) / np.sqrt(lessons), ONE)


@kernel
def larger(a: Single, b: Single) -> Single:
    return a if a > b else b


@kernel
def smaller(a: Single, b: Single) -> Single:
    return a if a < b else b


@kernel
def copy(source: F32, target: F32, count: int) -> None:
    for index in range(count):
        target[index] = source[index]
