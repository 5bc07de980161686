"""Linear regression of each feature on the others of its block, on a log scale where that is possible.

With P the inverse of the covariance matrix, feature j's residual is (P (y - mean))[j] / P[j, j].
"""

import numpy as np

from driftnest.core.compiled import F32, F64, State, array, kernel, link
from driftnest.core.drift.kinds import BLOCK
from driftnest.core.drift.parameters import DriftParameters

MOST_PARTNERS = 64  # features are related in blocks of this many, so that the cost is linear
POINTS_PER_PARTNER, FEWEST_POINTS = 3, 32  # before the first fit
SAMPLE = 1024  # points in the covariance
RIDGE = 0.01
FARTHEST = 1e30  # standard deviations, which float32 holds
LOG_FLOOR = 0.05  # added before the logarithm, as a part of the feature's mean, so that 0 is allowed
LEANING = 0.3  # the total standardised weight of missing partners at which a residual is not given


class Relations(State):
    AXES = {"partner": 0}

    points: int = 0  # learned
    next_fit: int = 0
    blocks: int = 0  # in `means`
    least_memory: float = 0.0  # points: `means` follow the seasons, and not the day or the week
    any_related: bool = False
    floors: F64 = array("feature", fill=np.nan)  # 0 if it is not on a log scale, NaN if it is left out
    means: F64 = array("feature")  # recent ones, which follow the seasons
    deviations: F64 = array("feature")  # standard ones, at the last fit
    rounding: F64 = array("feature")  # the variance that it adds, so that a coarse feature predicts little
    covariance: F64 = array("feature", "partner")
    weights: F32 = array("feature", "partner")  # of a standardised feature in each partner's residual
    totals: F32 = array("partner")  # room for a block's standardised residuals,
    leanings: F32 = array("partner")  # and for the weight in each of the missing levels, its own among them
    reaches: F32 = array("feature")  # the standardised residual of a block that is a spike; 0 if unrelated
    past: F32 = array(2, "feature")  # the standardised residuals of the last two blocks
    gaps: F64 = array("feature")  # of the current point or block from `means`
    parameters: DriftParameters = link()

    @kernel
    def centre(self, levels: F64) -> int:
        """Fill `gaps`, with 0 for missing levels, and count those."""
        missing = 0
        for feature in range(len(levels)):
            floor, level = self.floors[feature], levels[feature]
            known = floor >= 0 and not np.isnan(level)
            level = np.log(max(level, 0.0) + floor) if floor > 0 else level
            self.gaps[feature] = level - self.means[feature] if known else 0.0
            missing += floor >= 0 and not known
        return missing

    @kernel
    def choose_scales(self, levels: F64, usual: F64, variances: F64, resolutions: F64) -> bool:
        """Start again, and give True, if a feature is new or turns out to be signed.

        A constant or a flag is left out: it varies by no more than half its resolution.
        """
        changed = False
        for feature in range(len(levels)):
            floor, level, mean = self.floors[feature], levels[feature], usual[feature]
            varies = variances[feature] > resolutions[feature] ** 2 / 3
            if floor > 0 > level or (np.isnan(floor) and varies and not np.isnan(level + mean)):
                floor = self.floors[feature] = LOG_FLOOR * max(mean, 0.0) if level >= 0 else 0.0
                self.means[feature], changed = np.log(mean + floor) if floor > 0 else mean, True
            self.rounding[feature] = (resolutions[feature] / (mean + floor if floor > 0 else 1.0)) ** 2 / 12
        if changed:
            self.points, self.any_related = 0, False
            self.next_fit = max(POINTS_PER_PARTNER * len(self.totals), FEWEST_POINTS)
        return changed

    @kernel
    def learn(self, levels: F64) -> None:
        self.centre(levels)
        self.points += 1
        gaps, rate = self.gaps, 1 / min(self.points, SAMPLE)
        for feature in range(len(gaps)):
            row, first = self.covariance[feature], feature - feature % MOST_PARTNERS
            partners, scaled = gaps[first : first + MOST_PARTNERS], rate * gaps[feature]
            for partner in range(len(partners)):
                row[partner] = (1 - rate) * row[partner] + scaled * partners[partner]
        if self.points >= self.next_fit:
            self.next_fit, self.any_related = self.points + min(self.points, SAMPLE) // 4, False
            for first in range(0, len(gaps), MOST_PARTNERS):
                self.fit(first, min(MOST_PARTNERS, len(gaps) - first))

    @kernel
    def fit(self, first: int, size: int) -> None:
        deviations, matrix = self.deviations[first : first + size], np.empty((size, size))
        for row in range(size):
            variance = self.covariance[first + row, row]
            deviations[row] = np.sqrt(variance + self.rounding[first + row]) if variance > 0 else 0.0
        for row in range(size):
            for column in range(size):
                scale = deviations[row] * deviations[column]
                matrix[row, column] = self.covariance[first + row, column] / scale if scale > 0 else 0.0
            matrix[row, row] = 1 + RIDGE * size / min(self.points, SAMPLE)
        invert(matrix)
        for row in range(size):
            related = matrix[row, row] > self.parameters.least_inflation
            self.reaches[first + row] = related * self.parameters.spike / np.sqrt(BLOCK * matrix[row, row])
            self.any_related |= related
            for column in range(size):
                self.weights[first + column, row] = matrix[row, column] / matrix[row, row]

    @kernel
    def residuals(self, levels: F64, sums: F64, counts: F32, learning: bool) -> None:
        """Of the mean levels of BLOCK points, as sums over those points. `sums` and `counts` come as 0."""
        missing, gaps, deviations, leanings = self.centre(levels), self.gaps, self.deviations, self.leanings
        if learning:
            self.blocks += 1
            rate = max(1 / self.blocks, BLOCK / max(self.parameters.relation_memory, self.least_memory))
            for feature in range(len(gaps)):
                self.means[feature] += rate * gaps[feature]
        if not self.any_related:
            return
        for first in range(0, len(gaps), MOST_PARTNERS):
            features, totals = range(first, min(first + MOST_PARTNERS, len(gaps))), self.totals
            totals[:] = leanings[:] = 0
            for feature in features:
                weights = self.weights[feature]
                if gaps[feature] != 0 and deviations[feature] > 0:
                    factor = np.float32(min(max(gaps[feature] / deviations[feature], -FARTHEST), FARTHEST))
                    for partner in range(len(totals)):
                        totals[partner] += weights[partner] * factor
                elif missing > 0 and np.isnan(levels[feature]):
                    for partner in range(len(totals)):
                        leanings[partner] += abs(weights[partner])
            for feature in features:
                if self.reaches[feature] > 0 and leanings[feature - first] < LEANING:
                    sums[feature] = (
                        BLOCK * deviations[feature] * self.despike(feature, totals[feature - first])
                    )
                    counts[feature] = BLOCK

    @kernel
    def despike(self, feature: int, residual: float) -> float:
        """Cut a residual off where it is far from the median of the last three."""
        a, b, reach = self.past[0, feature], self.past[1, feature], self.reaches[feature]
        self.past[0, feature], self.past[1, feature] = residual, a
        median = min(max(residual, min(a, b)), max(a, b))
        return float(min(max(residual, median - reach), median + reach))


@kernel
def invert(matrix: F64) -> None:
    """In place, by Gauss-Jordan elimination. A positive definite matrix needs no pivoting."""
    for pivot in range(len(matrix)):
        source, scale = matrix[pivot], 1 / matrix[pivot, pivot]
        source[pivot] = 1.0
        for column in range(len(matrix)):
            source[column] *= scale
        for row in range(len(matrix)):
            if row != pivot:
                target, factor = matrix[row], matrix[row, pivot]
                target[pivot] = 0.0
                for column in range(len(matrix)):
                    target[column] -= factor * source[column]
