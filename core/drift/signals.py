"""Turns a point into signals: for each feature, one number of each of the `kinds`.

A signal is written as a sum and a count, both 0 where it is missing.
"""

import numpy as np

from driftnest.core.compiled import F32, F64, State, array, kernel, link
from driftnest.core.drift.calendar import NO_HOUR, Calendar
from driftnest.core.drift.kinds import ALL_KINDS, CALENDAR, CYCLE, LEVEL, RAW, RELATION, STEP
from driftnest.core.drift.parameters import DriftParameters
from driftnest.core.drift.relations import Relations, cut_off

LARGEST_RAW, LARGEST_LEVEL = 1e300, 1e100  # so that sums of the first, and squares of the second, are finite
START = 16  # a feature's first values are replaced by medians of three: its spread is not known yet
YOUTH, STRIDE = 256, 7
# The smallest changes that count, however steady a signal has been.
LEAST_LEVEL = 0.01  # of the feature's mean, or its resolution if that is finer
LEAST_STEP = 0.25  # of the square root of that
LEAST_RELATION = 0.1  # of the feature's standard deviation
FEW_STEPS = 3  # in a window, of the feature's resolution
LEAST_CYCLE = 0.5  # of the cycle's strength


class Signals(State):
    first_step: bool = False  # whether a feature that was constant has just moved
    counts: F64 = array("feature")  # values in `means`
    means: F64 = array("feature")  # of the level
    variances: F64 = array("feature")
    reaches: F64 = array("feature")  # how far a lone value may lie from the mean and the value before
    resolutions: F64 = array("feature", fill=np.inf)  # the smallest step seen
    previous: F64 = array("feature", fill=np.nan)
    earlier: F64 = array("feature", fill=np.nan)  # the value before `previous`, for the medians
    previous_levels: F64 = array("feature", fill=np.nan)
    relations: Relations
    calendar: Calendar
    parameters: DriftParameters = link()

    @kernel
    def extract(self, values: F64, hour: int, sums: F64, counts: F32) -> None:
        """Write one point's signals, by kind and feature. Relations are left to the end of a block."""
        for feature in range(len(values)):
            value = level = step = np.nan
            if not np.isnan(values[feature]):
                value = min(max(values[feature], -LARGEST_RAW), LARGEST_RAW)
                level = self.despike(feature, min(max(value, -LARGEST_LEVEL), LARGEST_LEVEL))
                step = np.sqrt(abs(level - self.previous_levels[feature]))
                self.previous_levels[feature] = level
            put(sums, counts, RAW, feature, value)
            put(sums, counts, LEVEL, feature, level)
            put(sums, counts, STEP, feature, step)
            sums[RELATION, feature], counts[RELATION, feature] = 0.0, 0
        if len(sums) == ALL_KINDS:
            self.extract_cycles(hour, sums, counts)

    @kernel
    def despike(self, feature: int, value: float) -> float:
        previous, self.previous[feature] = self.previous[feature], value
        if 0 < abs(value - previous) < self.resolutions[feature]:
            self.first_step |= np.isinf(self.resolutions[feature])
            self.resolutions[feature] = abs(value - previous)
        if self.counts[feature] >= START:
            return cut_off(value, self.means[feature], previous, self.reaches[feature])
        earlier, self.earlier[feature] = self.earlier[feature], previous
        return (
            np.nan if np.isnan(earlier) else min(max(value, min(earlier, previous)), max(earlier, previous))
        )

    @kernel
    def extract_cycles(self, hour: int, sums: F64, counts: F32) -> None:
        calendar = self.calendar
        for feature in range(sums.shape[1]):
            known = hour != NO_HOUR and counts[LEVEL, feature] > 0
            expected = calendar.expected(hour, feature) if known else np.nan
            residual, swing = sums[LEVEL, feature] - expected, calendar.swing[feature]
            put(sums, counts, CALENDAR, feature, residual)
            along = residual * (expected - calendar.middle[feature]) / swing if swing > 0 else np.nan
            put(sums, counts, CYCLE, feature, along if not abs(along) > LARGEST_LEVEL else np.nan)

    @kernel
    def learn(self, levels: F64, present: F32, age: int, memory: float) -> None:
        """Once a feature is no longer new, one point in STRIDE is enough."""
        for feature in range(len(levels)):
            if present[feature] > 0 and (age % STRIDE == 0 or self.counts[feature] < YOUTH):
                self.counts[feature] = min(self.counts[feature] + 1, memory / STRIDE)
                rate, gap = 1 / self.counts[feature], levels[feature] - self.means[feature]
                self.means[feature] += rate * gap
                self.variances[feature] = (1 - rate) * (self.variances[feature] + rate * gap * gap)
                reach = self.parameters.spike * np.sqrt(self.variances[feature])
                self.reaches[feature] = max(reach, self.finest_step(feature))

    @kernel
    def finest_step(self, feature: int) -> float:
        return self.resolutions[feature] if np.isfinite(self.resolutions[feature]) else 0.0

    @kernel
    def least_change(self, kind: int, feature: int, length: int) -> float:
        """In the mean of that many points. A few steps of a rounded feature or a flag do not count."""
        if kind == RELATION:
            return LEAST_RELATION * self.relations.deviations[feature]
        if kind == CYCLE:
            return LEAST_CYCLE
        least, step = (
            min(self.resolutions[feature], LEAST_LEVEL * abs(self.means[feature])),
            self.finest_step(feature),
        )
        if kind == STEP:
            return max(LEAST_STEP * np.sqrt(least), 2 * FEW_STEPS * np.sqrt(step) / length)
        return max(least, FEW_STEPS * step / length)

    def least_levels(self) -> F64:
        return np.maximum(np.minimum(self.resolutions, LEAST_LEVEL * abs(self.means)), 1e-300)

    def follow_closely(self) -> None:
        """In an episode, what counts as a lone spike must keep up with the stream."""
        np.minimum(self.counts, YOUTH // 2, out=self.counts)

    def resume(self, means: F64, variances: F64) -> None:
        """Go back to a reference's moments, where it has any."""
        known = ~np.isnan(means)
        self.means[known], self.variances[known] = means[known], variances[known]


@kernel
def put(sums: F64, counts: F32, kind: int, feature: int, value: float) -> None:
    known = not np.isnan(value)
    sums[kind, feature], counts[kind, feature] = value if known else 0.0, known
