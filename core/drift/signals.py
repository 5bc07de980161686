"""Numbers that describe a period, each with its reference and its normal variation.

A signal comes with the variance that sampling alone would give it. Its `inflation` is how many
times that it has really varied from one calm period to the next: near 1 for independent points,
in the tens for weather. The last few periods are kept, so that a small change can add up.
"""

import math

import numpy as np

from driftnest.core.compiled import F32, U8, State, array, kernel

# How a signal's noise behaves: symmetric; in proportion to its size; like a count.
LEVEL, AMOUNT, SHARE = range(3)
# Symmetric too, but not in proportion to how much of a period changed. A GAIN is a logarithm.
CURVED, GAIN = range(3, 5)
MUTED = 5  # learned from, but never drift

KEPT = 4  # periods, in rows. Row 0 is the latest, and a set of rows is a bit mask.
LONGEST_WINDOW = 3
MEMORY = 40  # periods over which normal variation is learned
YOUTH = 16
SLOWEST, FASTEST = 1 / 16, 1 / 2  # how fast a reference follows a steady signal, and a wandering one
CLIP = 3.0  # a period teaches no more than one this many standard deviations out


class Signals(State):
    AXES = {"signal": 8}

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
    def copy_reference(self, source: int, target: int, count: int) -> None:
        copy(self.levels[source], self.levels[target], count)
        copy(self.inflations[source], self.inflations[target], count)
        copy(self.doubts[source], self.doubts[target], count)

    @kernel
    def learn(self, row: int, count: int, trusted: bool) -> None:
        """Take a period into the reference. One that is not trusted moves only wandering levels."""
        values, weights = self.values[row], self.weights[row]
        levels, inflations, doubt, lessons = self.levels[0], self.inflations[0], self.doubts[0], self.lessons
        for signal in range(count):
            if weights[signal] == 0:
                continue
            noise, seen = 1 / weights[signal], lessons[signal]
            if seen == 0:
                levels[signal], doubt[signal], lessons[signal] = values[signal], noise, 1
                continue
            expected, step = noise + doubt[signal], values[signal] - levels[signal]
            if seen > 2 or not trusted:
                limit = CLIP * CLIP * expected * max(inflations[signal], 1)
                if step * step > limit:
                    step = math.copysign(min(abs(step), max(math.sqrt(limit), self.least[signal])), step)
            if seen < YOUTH and 100 * step * step < inflations[signal] * expected:
                inflations[signal] /= 2  # An early upset could not be clipped, so it must wear off quickly.
            inflations[signal] += (step * step / expected - inflations[signal]) / seen
            lessons[signal] = min(seen + 1, MEMORY)
            rate = FASTEST * (1 - 1 / proven(inflations[signal], seen))
            if trusted:
                # Where noise is far below any change that matters, a short memory costs nothing, and creep
                # does not pile up. A period far noisier than the rest counts for less.
                brisk = min(max(self.least[signal] ** 2 / (40 * noise), SLOWEST), FASTEST)
                rate = max(rate, doubt[signal] / expected, brisk * min(1, 64 * doubt[signal] / noise))
            levels[signal] += rate * step
            doubt[signal] = (1 - rate) ** 2 * doubt[signal] + rate * rate * noise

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
def proven(inflation: float, lessons: float) -> float:
    """The part of a measured inflation that is unlikely to be chance."""
    return max(1.0, inflation - 2 / math.sqrt(lessons))


@kernel
def copy(source: F32, target: F32, count: int) -> None:
    for index in range(count):
        target[index] = source[index]
