"""Turns a point into signals: for each feature, one number of each of the `kinds`.

A signal is written as a sum and a count, both 0 where it is missing.
"""

import numpy as np

from driftnest.core.compiled import F32, F64, U8, State, array, kernel, link
from driftnest.core.drift.calendar import Calendar
from driftnest.core.drift.kinds import (
    BLOCK,
    CALENDAR,
    CYCLE,
    LEVEL,
    RAW,
    RELATION,
    SCALES,
    STEP,
    window_length,
)
from driftnest.core.drift.parameters import DriftParameters
from driftnest.core.drift.relations import Relations

LARGEST_RAW, LARGEST_LEVEL = 1e300, 1e30  # so that sums of the first are finite, and float32 holds the second
# The smallest changes that count, however steady a signal has been.
LEAST_LEVEL = 0.01  # of the feature's mean, or its resolution if that is finer
FEW_STEPS = 3  # of that resolution, in a window
LEAST_RELATION = 0.1  # of the feature's standard deviation
LEAST_CYCLE = 0.5  # of the cycle's strength


class Signals(State):
    values: F64 = array("feature", fill=np.nan)  # the point's, but for stuck sensors
    previous: F64 = array("feature", fill=np.nan)  # each feature's last value
    earlier: F64 = array("feature", fill=np.nan)  # and the one before that
    levels: F64 = array("feature", fill=np.nan)  # the point's
    previous_levels: F64 = array("feature", fill=np.nan)
    block_levels: F64 = array("feature")  # their mean over this block; NaN if one is missing or cut off
    resolutions: F64 = array("feature", fill=np.inf)  # the smallest step seen
    # A lone value is cut off at these. Until the reference sets them, each level is a median of three.
    lowest: F64 = array("feature", fill=np.inf)
    highest: F64 = array("feature", fill=-np.inf)
    relations: Relations
    calendar: Calendar
    parameters: DriftParameters = link()

    @kernel
    def extract(self, values: F64, stuck: U8, sums: F64, counts: F32) -> None:
        """Write one point's signals, by row and feature, but for relations."""
        for feature in range(len(values)):
            value = level = step = np.nan
            if not (stuck[feature] or np.isnan(values[feature])):
                value = min(max(values[feature], -LARGEST_RAW), LARGEST_RAW)
                level = min(max(self.despike(feature, value), -LARGEST_LEVEL), LARGEST_LEVEL)
                step = np.sqrt(abs(level - self.previous_levels[feature]))
                self.previous_levels[feature] = level
            self.values[feature], self.levels[feature] = value, level
            self.block_levels[feature] += level / BLOCK if level == value else np.nan
            put(sums, counts, RAW, feature, value)
            put(sums, counts, LEVEL, feature, level)
            put(sums, counts, STEP, feature, step)
            sums[RELATION, feature] = counts[RELATION, feature] = 0
        if len(sums) > CYCLE:
            for feature in range(len(values)):
                residual = self.levels[feature] - self.calendar.expected[feature]
                put(sums, counts, CALENDAR, feature, residual)
                put(sums, counts, CYCLE, feature, residual * self.calendar.shape[feature])

    @kernel
    def despike(self, feature: int, value: float) -> float:
        """A far value is cut off, unless the median of the last three is as far. The first two are NaN."""
        previous, earlier = self.previous[feature], self.earlier[feature]
        self.previous[feature], self.earlier[feature] = value, previous
        if 0 < abs(value - previous) < self.resolutions[feature]:
            self.resolutions[feature] = abs(value - previous)
        if self.lowest[feature] <= value <= self.highest[feature]:
            return value
        if np.isnan(earlier):
            return np.nan
        median = min(max(value, min(earlier, previous)), max(earlier, previous))
        return min(max(value, min(self.lowest[feature], median)), max(self.highest[feature], median))

    @kernel
    def end_block(self, sums: F64, counts: F32, learning: bool) -> None:
        """A block's last point carries the relations of all its points."""
        self.relations.residuals(self.block_levels, sums[RELATION], counts[RELATION], learning)
        self.block_levels[:] = 0

    @kernel
    def shortest(self, kind: int) -> float:
        """The fewest points in a window that is judged. Means of a few steps or residuals are too skewed."""
        if kind == CYCLE:
            return min(max(4 * self.calendar.points_per_day, BLOCK**2), window_length(SCALES - 1))
        return BLOCK**2 if kind in (STEP, RELATION) else 1

    @kernel
    def finest_step(self, feature: int) -> float:
        return self.resolutions[feature] if self.resolutions[feature] < np.inf else 0.0

    @kernel
    def least_change(self, kind: int, feature: int, length: float, usual_level: float) -> float:
        """In the mean of that many points. A few steps of a rounded feature or a flag do not count."""
        if kind == RELATION:
            return LEAST_RELATION * self.relations.deviations[feature]
        if kind == CYCLE:
            return LEAST_CYCLE
        least, step = (
            min(self.resolutions[feature], LEAST_LEVEL * abs(usual_level)),
            self.finest_step(feature),
        )
        if kind == STEP:  # A lone step goes there and back.
            return max(np.sqrt(least) / 4, 2 * FEW_STEPS * np.sqrt(step) / length)
        return max(least, FEW_STEPS * step / length)

    @kernel
    def gross_change(self, kind: int, feature: int) -> float:
        """Gains and cycles have a natural unit, and so a size that is beyond doubt in a long window."""
        if kind == RELATION and self.relations.floors[feature] > 0:
            return np.log(self.parameters.gross_gain)
        return self.parameters.gross_fading if kind == CYCLE else np.inf


@kernel
def put(sums: F64, counts: F32, row: int, feature: int, value: float) -> None:
    known = not np.isnan(value)
    sums[row, feature], counts[row, feature] = value if known else 0.0, known
