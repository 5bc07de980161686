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
from driftnest.core.stats.moments import ONE, ZERO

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
    def extract(self, readings: F64, stuck: U8, sums: F64, counts: F32) -> None:
        """Write one point's signals, by row and feature, but for relations.

        Here and below, loops are short and have no branches, so that they compile to vector instructions.
        """
        values, levels, previous, block = self.values, self.levels, self.previous_levels, self.block_levels
        for feature in range(len(values)):
            value = clip(readings[feature], -LARGEST_RAW, LARGEST_RAW)
            values[feature] = np.nan if stuck[feature] else value
        self.despike()
        steps = sums[STEP]
        for feature in range(len(values)):
            level, before = levels[feature], previous[feature]
            steps[feature] = np.sqrt(abs(level - before))
            previous[feature] = before if np.isnan(level) else level
            block[feature] += level / BLOCK if level == values[feature] else np.nan
        put(values, sums[RAW], counts[RAW])
        put(levels, sums[LEVEL], counts[LEVEL])
        put(steps, steps, counts[STEP])
        sums[RELATION], counts[RELATION] = 0.0, 0.0
        if len(sums) > CYCLE:
            for feature in range(len(values)):
                sums[CALENDAR, feature] = residual = levels[feature] - self.calendar.expected[feature]
                sums[CYCLE, feature] = residual * self.calendar.shape[feature]
            for kind in (CALENDAR, CYCLE):
                put(sums[kind], sums[kind], counts[kind])

    @kernel
    def despike(self) -> None:
        """A far value is cut off. The bounds follow a far median of the last three. The first two are NaN."""
        values, levels, previous, earlier = self.values, self.levels, self.previous, self.earlier
        lowest, highest = self.lowest, self.highest
        for feature in range(len(values)):
            value, a, b = values[feature], previous[feature], earlier[feature]
            median = clip(value, min(a, b), max(a, b))
            low, high = lowest[feature], highest[feature]
            reach = (high - low) / 2 if high > low else 0.0
            low, high = median - reach if median < low else low, median + reach if median > high else high
            level = clip(value, low, high)
            levels[feature] = np.nan if np.isnan(b) else clip(level, -LARGEST_LEVEL, LARGEST_LEVEL)
        for feature in range(len(values)):
            value, last = values[feature], previous[feature]
            step, finest = abs(value - last), self.resolutions[feature]
            self.resolutions[feature] = step if 0 < step < finest else finest
            if not np.isnan(value):
                previous[feature], earlier[feature] = value, last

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
    def gross_change(self, kind: int, feature: int, usual: float) -> tuple[float, float]:
        """Steps, gains and cycles have a natural unit, and so a size that is beyond doubt in a long window.

        Gives that size, and the standard deviations that it must also be. Steps come in bursts.
        """
        if kind == STEP:
            return usual * (1 - 1 / np.sqrt(self.parameters.gross_gain)), 5.0
        if kind == RELATION and self.relations.floors[feature] > 0:
            return np.log(self.parameters.gross_gain), 3.0
        return self.parameters.gross_fading if kind == CYCLE else np.inf, 3.0


@kernel
def put(values: F64, sums: F64, counts: F32) -> None:
    for feature in range(len(values)):
        value = values[feature]
        sums[feature], counts[feature] = (0.0, ZERO) if np.isnan(value) else (value, ONE)


@kernel
def clip(value: float, lowest: float, highest: float) -> float:
    """NaN stays NaN."""
    value = lowest if value < lowest else value
    return highest if value > highest else value
