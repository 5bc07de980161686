"""How two groups differ, seen along the line between their centres."""

from typing import NamedTuple

import numpy as np

from driftnest.core.cluster.uiclust.kmeans import Groups
from driftnest.core.compiled import F32, F64, kernel
from driftnest.core.compiled.vectors import squared_distance

# Separation is the distance between two groups over the sum of their standard deviations. The halves
# of a uniform cloud have 1.73 and those of a normal one 1.33, so well below that there is no real cut.
_EVEN_SEPARATION, _NO_SEPARATION = 1.73, 0.9
_WINDOW = 1 / 3  # round a centre or the midpoint; the centres are at -1 and 1
_FARTHEST = 3.5  # so that one stray row does not make a cloud look skewed
_PRIOR_ROWS = 2
_WEIGHT, _SUM, _SQUARES, _CUBES, _SQUARED_WEIGHT, _AT_CENTRE, _MIDWAY = range(7)


class Contrast(NamedTuple):
    """`gap` and `valley` grow with the evidence, and are about 0 or less for a cut through an even cloud."""

    gap: float  # separation beyond a uniform cloud's, times the root of the smaller group's size
    valley: float  # how much emptier the midpoint is than either centre, in standard errors
    skew: float  # of both groups together


@kernel
def contrast(groups: Groups, a: int, b: int, complete: bool) -> Contrast:
    sums = _project(groups, a, b, complete)
    first, second = sums[0], sums[1]
    if min(first[_WEIGHT], second[_WEIGHT]) == 0:
        return Contrast(-np.inf, -np.inf, 0.0)
    (count_a, mean_a, scatter_a), (count_b, mean_b, scatter_b) = _summary(first), _summary(second)
    # A few rows may lie close together by chance, so each side's spread leans on that of both.
    prior = _PRIOR_ROWS * (scatter_a + scatter_b) / max(count_a + count_b - 2, 0.1)
    width = np.sqrt((scatter_a + prior) / (count_a - 1 + _PRIOR_ROWS))
    width += np.sqrt((scatter_b + prior) / (count_b - 1 + _PRIOR_ROWS))
    separation = (mean_b - mean_a) / width
    if separation < _NO_SEPARATION:
        return Contrast(-np.inf, -np.inf, 0.0)
    peak, middle = min(first[_AT_CENTRE], second[_AT_CENTRE]), first[_MIDWAY] + second[_MIDWAY]
    total = first[_WEIGHT] + second[_WEIGHT]
    mean, square = (first[_SUM] + second[_SUM]) / total, (first[_SQUARES] + second[_SQUARES]) / total
    third = (first[_CUBES] + second[_CUBES]) / total - 3 * mean * square + 2 * mean**3
    return Contrast(
        (separation - _EVEN_SEPARATION) * np.sqrt(min(count_a, count_b)),
        (peak - middle) / np.sqrt(peak + middle + 1),
        abs(third) / max(square - mean * mean, 1e-12) ** 1.5,
    )


@kernel
def _summary(sums: F64) -> tuple[float, float, float]:
    """How many whole rows the weights are worth, their mean place, and their sum of squares about it."""
    count, mean = sums[_WEIGHT] ** 2 / sums[_SQUARED_WEIGHT], sums[_SUM] / sums[_WEIGHT]
    return count, mean, count * max(sums[_SQUARES] / sums[_WEIGHT] - mean * mean, 1e-12)


@kernel
def _project(groups: Groups, a: int, b: int, complete: bool) -> F64:
    """Sums of each group's places on the line. A row counts by how much of the line its features see."""
    rows, labels, sizes, centres = groups.rows, groups.labels, groups.sizes, groups.centres
    length, sums = squared_distance(centres[a], centres[b]), np.zeros((2, _MIDWAY + 1))
    for row in range(len(rows)):
        if labels[row] != a and labels[row] != b:
            continue
        side, own, other = (0, a, b) if labels[row] == a else (1, b, a)
        seen = length if complete else _length_in(rows[row], centres[a], centres[b])
        if seen < 1e-12:
            continue
        # Each row is left out of its own centre. Otherwise any two groups look apart in many features.
        near = squared_distance(rows[row], centres[own]) * (sizes[own] / max(sizes[own] - 1, 1)) ** 2
        outward = min(max((squared_distance(rows[row], centres[other]) - near) / seen, -_FARTHEST), _FARTHEST)
        place, weight = outward * (2 * side - 1), (seen / length) ** 2
        sums[side, _WEIGHT] += weight
        sums[side, _SUM] += weight * place
        sums[side, _SQUARES] += weight * place * place
        sums[side, _CUBES] += weight * place * place * place
        sums[side, _SQUARED_WEIGHT] += weight * weight
        sums[side, _AT_CENTRE] += weight * (abs(outward - 1) < _WINDOW)
        sums[side, _MIDWAY] += weight * (abs(outward) < _WINDOW)
    return sums


@kernel
def _length_in(row: F32, a: F32, b: F32) -> float:
    """The squared distance between two centres, in the features that the row has."""
    total = 0.0
    for feature in range(len(row)):
        square = (a[feature] - b[feature]) ** 2
        total += square if (square > 0) & ~np.isnan(row[feature]) else 0.0
    return total
