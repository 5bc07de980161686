"""How two groups differ, seen along the line between their centres."""

from typing import NamedTuple

import numpy as np

from driftnest.core.compiled import F32, kernel
from driftnest.core.uiclust.kmeans import Groups
from driftnest.core.vectors import squared_distance

_EVEN_SEPARATION = 1.73  # of two halves of a uniform spread; those of a normal one have 1.33
_WINDOW = 1 / 3
_FARTHEST = 3.5  # so that one stray row does not make a cloud look skewed
_PRIOR_ROWS = 2


class Contrast(NamedTuple):
    """`gap` and `valley` are in standard errors beyond what cutting one even cloud would give."""

    gap: float  # the distance between the groups, against their spreads
    valley: float  # how much emptier the midpoint is than either centre
    skew: float  # of both together


@kernel
def contrast(groups: Groups, a: int, b: int, complete: bool) -> Contrast:
    rows, labels, sizes, centres = groups.rows, groups.labels, groups.sizes, groups.centres
    length = squared_distance(centres[a], centres[b])
    sums = np.zeros((2, 7))  # for each side: weight, three moments, rows at its centre and midway, weight²
    for row in range(len(rows)):
        if labels[row] != a and labels[row] != b:
            continue
        side, own, other = (0, a, b) if labels[row] == a else (1, b, a)
        seen = length if complete else _length_in(rows[row], centres[a], centres[b])
        if seen < 1e-12:
            continue
        # Each row is left out of its own centre. Otherwise any two groups look apart in many features.
        near = squared_distance(rows[row], centres[own]) * (sizes[own] / max(sizes[own] - 1, 1)) ** 2
        place = (squared_distance(rows[row], centres[other]) - near) / seen * (2 * side - 1)
        place = min(max(place, -_FARTHEST), _FARTHEST)
        weight = (seen / length) ** 2
        sums[side, 0] += weight
        sums[side, 1] += weight * place
        sums[side, 2] += weight * place * place
        sums[side, 3] += weight * place * place * place
        sums[side, 4] += weight * (abs(abs(place) - 1) < _WINDOW)
        sums[side, 5] += weight * (abs(place) < _WINDOW)
        sums[side, 6] += weight * weight
    if min(sums[0, 0], sums[1, 0]) == 0:
        return Contrast(-np.inf, 0.0, 0.0)
    count_a, count_b = sums[0, 0] ** 2 / sums[0, 6], sums[1, 0] ** 2 / sums[1, 6]
    mean_a, mean_b = sums[0, 1] / sums[0, 0], sums[1, 1] / sums[1, 0]
    scatter_a = count_a * max(sums[0, 2] / sums[0, 0] - mean_a * mean_a, 1e-12)
    scatter_b = count_b * max(sums[1, 2] / sums[1, 0] - mean_b * mean_b, 1e-12)
    # A few rows may lie close together by chance, so each side's spread leans on that of both.
    prior = _PRIOR_ROWS * (scatter_a + scatter_b) / max(count_a + count_b - 2, 0.1)
    width = np.sqrt((scatter_a + prior) / (count_a - 1 + _PRIOR_ROWS))
    width += np.sqrt((scatter_b + prior) / (count_b - 1 + _PRIOR_ROWS))
    peak, middle = min(sums[0, 4], sums[1, 4]), sums[0, 5] + sums[1, 5]
    total = sums[0, 0] + sums[1, 0]
    mean, square = (sums[0, 1] + sums[1, 1]) / total, (sums[0, 2] + sums[1, 2]) / total
    third = (sums[0, 3] + sums[1, 3]) / total - 3 * mean * square + 2 * mean**3
    return Contrast(
        ((mean_b - mean_a) / width - _EVEN_SEPARATION) * np.sqrt(min(count_a, count_b)),
        (peak - middle) / np.sqrt(peak + middle + 1),
        abs(third) / max(square - mean * mean, 1e-12) ** 1.5,
    )


@kernel
def _length_in(row: F32, a: F32, b: F32) -> float:
    """The squared distance between two centres, in the features that the row has."""
    total = np.float32(0)
    for feature in range(len(row)):
        square = (a[feature] - b[feature]) ** 2 + np.float32(0) * row[feature]
        total += square if square > 0 else np.float32(0)
    return float(total)
