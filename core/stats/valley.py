"""The valley test: whether two groups are apart, seen along the line between their centres."""

from typing import NamedTuple

import numpy as np

from driftnest.core.compiled import F32, F64, Parameters, kernel
from driftnest.core.compiled.vectors import squared_distance
from driftnest.core.stats.partition import Partition

# Separation is the distance between two means over the sum of the two standard deviations.
# The halves of a normal cloud have 1.33, and those of a uniform one have this.
UNIFORM_SEPARATION = 1.73
_WEIGHT, _SUM, _SQUARES, _CUBES, _SQUARED_WEIGHT, _AT_CENTRE, _MIDWAY = range(7)


class ValleyParameters(Parameters):
    """On the line, the two centres are at -1 and 1."""

    least_separation: float = 0.9  # below this, the groups overlap too much to be tested
    window: float = 1 / 3  # half the width of the intervals in which rows are counted
    farthest: float = 3.5  # positions are clipped here, so that one stray row cannot skew a cloud
    prior_rows: int = 2  # the weight of the pooled variance in each group's own


class ValleyTest(NamedTuple):
    """`gap` and `valley` grow with the evidence, and are about 0 or less for a cut through an even cloud."""

    gap: float  # separation beyond a uniform cloud's, times the root of the smaller group's size
    valley: float  # how much emptier the midpoint is than either centre, in standard errors
    skew: float  # the absolute skewness of both groups together


@kernel
def valley_test(
    partition: Partition, a: int, b: int, complete: bool, parameters: ValleyParameters
) -> ValleyTest:
    """`complete` says that no row has a missing value."""
    sums, prior_rows = _project(partition, a, b, complete, parameters), parameters.prior_rows
    first, second = sums[0], sums[1]
    if min(first[_WEIGHT], second[_WEIGHT]) == 0:
        return ValleyTest(-np.inf, -np.inf, 0.0)
    (count_a, mean_a, scatter_a), (count_b, mean_b, scatter_b) = _summary(first), _summary(second)
    # A few rows may lie close together by chance, so each variance is shrunk towards the pooled one.
    prior = prior_rows * (scatter_a + scatter_b) / max(count_a + count_b - 2, 0.1)
    width = np.sqrt((scatter_a + prior) / (count_a - 1 + prior_rows))
    width += np.sqrt((scatter_b + prior) / (count_b - 1 + prior_rows))
    separation = (mean_b - mean_a) / width
    if separation < parameters.least_separation:
        return ValleyTest(-np.inf, -np.inf, 0.0)
    peak, middle = min(first[_AT_CENTRE], second[_AT_CENTRE]), first[_MIDWAY] + second[_MIDWAY]
    total = first[_WEIGHT] + second[_WEIGHT]
    mean, square = (first[_SUM] + second[_SUM]) / total, (first[_SQUARES] + second[_SQUARES]) / total
    third = (first[_CUBES] + second[_CUBES]) / total - 3 * mean * square + 2 * mean**3
    return ValleyTest(
        (separation - UNIFORM_SEPARATION) * np.sqrt(min(count_a, count_b)),
        (peak - middle) / np.sqrt(peak + middle + 1),
        abs(third) / max(square - mean * mean, 1e-12) ** 1.5,
    )


@kernel
def _summary(sums: F64) -> tuple[float, float, float]:
    """The effective number of rows (Kish's), their mean position, and their sum of squares about it."""
    count, mean = sums[_WEIGHT] ** 2 / sums[_SQUARED_WEIGHT], sums[_SUM] / sums[_WEIGHT]
    return count, mean, count * max(sums[_SQUARES] / sums[_WEIGHT] - mean * mean, 1e-12)


@kernel
def _project(partition: Partition, a: int, b: int, complete: bool, parameters: ValleyParameters) -> F64:
    """Weighted sums of each group's positions on the line.

    A row's weight is the squared share of the centres' squared distance that lies in features it has.
    """
    rows, labels, sizes, centres = partition
    length, sums = squared_distance(centres[a], centres[b]), np.zeros((2, _MIDWAY + 1))
    window, farthest = parameters.window, parameters.farthest
    for row in range(len(rows)):
        if labels[row] != a and labels[row] != b:
            continue
        side, own, other = (0, a, b) if labels[row] == a else (1, b, a)
        seen = length if complete else _squared_distance_in(rows[row], centres[a], centres[b])
        if seen < 1e-12:
            continue
        # Each row is left out of its own centre. Otherwise any two groups look apart in many features.
        near = squared_distance(rows[row], centres[own]) * (sizes[own] / max(sizes[own] - 1, 1)) ** 2
        outward = min(max((squared_distance(rows[row], centres[other]) - near) / seen, -farthest), farthest)
        position, weight = outward * (2 * side - 1), (seen / length) ** 2
        sums[side, _WEIGHT] += weight
        sums[side, _SUM] += weight * position
        sums[side, _SQUARES] += weight * position * position
        sums[side, _CUBES] += weight * position * position * position
        sums[side, _SQUARED_WEIGHT] += weight * weight
        sums[side, _AT_CENTRE] += weight * (abs(outward - 1) < window)
        sums[side, _MIDWAY] += weight * (abs(outward) < window)
    return sums


@kernel
def _squared_distance_in(row: F32, a: F32, b: F32) -> float:
    """Between two centres, in the features that the row has."""
    total = np.float64(0)
    for feature in range(len(row)):
        square = (a[feature] - b[feature]) ** 2
        total += square if (square > 0) & ~np.isnan(row[feature]) else 0.0
    return float(total)
