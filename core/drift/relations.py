"""Linear regression of each feature on the others of its block, on a log scale where that is possible.

With P the inverse of the covariance matrix, feature j's residual is (P (y - mean))[j] / P[j, j].
"""

import numpy as np

from driftnest.core.compiled import F32, F64, U8, State, array, kernel, link
from driftnest.core.drift.kinds import BLOCK
from driftnest.core.drift.parameters import DriftParameters

MOST_PARTNERS = 64  # features are related in blocks of this many, so that the cost is linear
POINTS_PER_PARTNER, FEWEST_POINTS = 3, 32  # before the first fit
SAMPLE = 1024  # points are thinned so that about this many count
MEMORY = 8000  # points of the stream. No whole multiple of SAMPLE, so as not to lock on to a cycle.
REFIT = 64  # learned points between fits
RIDGE = 0.01
LOG_FLOOR = 0.05  # added before the logarithm, as a part of the feature's mean, so that 0 is allowed
PATIENCE = 256  # incomplete points in a row, after which it starts again without what they lack
LEANING = 0.3  # the total standardised weight of missing partners at which a residual is not given


class Relations(State):
    AXES = {"partner": 0}

    age: int = 0  # points offered
    turn: float = 0.0
    points: int = 0  # learned
    next_fit: int = 0  # 0 to start again
    incomplete: int = 0
    floors: F64 = array("feature", fill=np.nan)  # 0 for a feature that is not on a log scale
    means: F64 = array("feature")
    deviations: F64 = array("feature")  # standard ones, at the last fit
    covariance: F64 = array("feature", "partner")
    weights: F32 = array("partner", "feature")  # of each standardised partner in a feature's residual
    reaches: F64 = array("feature")  # how far the residual of a lone block may go
    latest: F64 = array("feature")  # the last block's residual, standardised
    baselines: F64 = array("feature")  # the residual's recent mean, which follows the seasons
    related: U8 = array("feature")
    gaps: F64 = array("feature")  # of the current point from `means`
    parameters: DriftParameters = link()

    @kernel
    def centre(self, sums: F64, counts: F32, length: int) -> int:
        """Put the means of a point or block into `gaps`, with 0 for missing ones, and count those."""
        missing = 0
        for feature in range(len(sums)):
            floor = self.floors[feature]
            if counts[feature] == length and floor >= 0:
                value = sums[feature] / length
                self.gaps[feature] = (np.log(max(value, 0.0) + floor) if floor > 0 else value) - self.means[
                    feature
                ]
            else:
                self.gaps[feature] = 0.0
                missing += floor >= 0
        return missing

    @kernel
    def learn(self, levels: F64, present: F32, usual: F64) -> bool:
        """True if it had to start again, as it also does if a feature is new or turns out to be signed."""
        self.age = min(self.age + 1, MEMORY)
        self.turn += min(SAMPLE / self.age, 1.0)
        if self.turn < 1 and self.next_fit > 0:
            return False
        self.turn %= 1
        restart = self.next_fit == 0 or self.incomplete >= PATIENCE
        if restart:
            self.floors[:] = np.nan
        for feature in range(len(levels)):
            floor, level = self.floors[feature], levels[feature]
            if present[feature] > 0 and (np.isnan(floor) or (floor > 0 > level)):
                floor = LOG_FLOOR * max(usual[feature], 0.0) if level >= 0 else 0.0
                self.floors[feature], restart = floor, True
                self.means[feature] = np.log(level + floor) if floor > 0 else level
        if restart:
            self.points = self.age = 0
            self.next_fit = max(POINTS_PER_PARTNER * len(self.weights), FEWEST_POINTS)
            self.related[:] = 0
            self.baselines[:] = 0
        self.incomplete = self.incomplete + 1 if self.centre(levels, present, 1) > 0 else 0
        if self.incomplete == 0:
            self.update()
        return restart

    @kernel
    def update(self) -> None:
        self.points += 1
        gaps, rate = self.gaps, 1 / min(self.points, SAMPLE)
        for feature in range(len(gaps)):
            row, first = self.covariance[feature], feature - feature % MOST_PARTNERS
            partners, scaled = gaps[first : first + MOST_PARTNERS], rate * gaps[feature]
            self.means[feature] += scaled
            for partner in range(len(partners)):
                row[partner] = (1 - rate) * (row[partner] + scaled * partners[partner])
        if self.points >= self.next_fit:
            self.next_fit = self.points + min(self.points // 4, REFIT)
            for first in range(0, len(gaps), MOST_PARTNERS):
                self.fit(first, min(MOST_PARTNERS, len(gaps) - first))

    @kernel
    def fit(self, first: int, size: int) -> None:
        deviations, matrix = self.deviations[first : first + size], np.empty((size, size))
        for row in range(size):
            deviations[row] = np.sqrt(self.covariance[first + row, row])
        for row in range(size):
            for column in range(size):
                scale = deviations[row] * deviations[column]
                matrix[row, column] = self.covariance[first + row, column] / scale if scale > 0 else 0.0
            matrix[row, row] = 1 + RIDGE * size / min(self.points, SAMPLE)
        invert(matrix)
        for row in range(size):
            self.related[first + row] = matrix[row, row] > self.parameters.least_inflation
            self.reaches[first + row] = self.parameters.spike / np.sqrt(BLOCK * matrix[row, row])
            for column in range(size):
                self.weights[column, first + row] = matrix[row, column] / matrix[row, row]

    @kernel
    def residuals(self, sums: F64, counts: F32, out_sums: F64, out_counts: F32, learning: bool) -> None:
        """Of a block of points, given as sums. They count as that many points."""
        width, any_related = len(sums), 0
        for feature in range(width):
            any_related |= self.related[feature]
        if not any_related:
            return
        missing, gaps, deviations = self.centre(sums, counts, BLOCK), self.gaps, self.deviations
        for feature in range(width):
            first = feature - feature % MOST_PARTNERS
            weights, out = self.weights[feature - first, first : first + MOST_PARTNERS], out_sums[first:]
            standard = gaps[feature] / deviations[feature] if deviations[feature] > 0 else 0.0
            for other in range(len(weights)):
                out[other] += weights[other] * standard
        for feature in range(width):
            known = self.related[feature] and (missing == 0 or self.leaning(feature, counts) < LEANING)
            residual, out_sums[feature] = out_sums[feature], 0.0
            if known:
                residual -= self.baselines[feature] / deviations[feature]
                kept = cut_off(residual, 0.0, self.latest[feature], self.reaches[feature])
                out_sums[feature], out_counts[feature] = BLOCK * kept * deviations[feature], BLOCK
                self.latest[feature] = residual
                self.baselines[feature] += (
                    learning * BLOCK / self.parameters.relation_memory * kept * deviations[feature]
                )

    @kernel
    def leaning(self, feature: int, counts: F32) -> float:
        """The weight in a feature's residual of the values that are missing, its own among them."""
        first, total = feature - feature % MOST_PARTNERS, 0.0
        for partner in range(min(MOST_PARTNERS, len(counts) - first)):
            total += abs(self.weights[partner, feature]) * (counts[first + partner] < BLOCK)
        return total


@kernel
def cut_off(value: float, usual: float, previous: float, reach: float) -> float:
    """A far value is cut off unless the one before was as far, so only a lone spike is lost."""
    reach += abs(previous - usual) if abs(previous - usual) > reach else 0.0
    return min(max(value, usual - reach), usual + reach)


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
