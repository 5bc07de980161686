"""Divides a sample into groups: far too many by k-means, then joined until they stand apart."""

import math

import numpy as np

from driftnest.core.compiled import F32, F64, I64, kernel
from driftnest.core.compiled.vectors import squared_distance

SEEDS, MOST_GROUPS = 24, 16
APART = 4.5  # standard deviations between two groups. The halves of a Gaussian are 2.7 apart.
FEW = 3  # members. So small a group must stand twice as far apart.
LINGERING = 0.3  # the lag-one autocorrelation from which a feature is left out
WILD = 6.0  # standard deviations of the whole stream at which sampled values are cut off
LEAST_SPREAD = 0.02  # within groups, as a part of the whole stream's
GOLDEN = (math.sqrt(5) - 1) / 2


@kernel
def divide(points: F32, gains: F64, sizes: F32, means: F32, variances: F32) -> int:
    """Find groups in a standardised sample, and count them: 0 unless there are several.

    `gains` are changed so that each feature has a variance of 1 within groups, or set to NaN if it lingers.
    The groups' moments are in those new units.
    """
    groups, centres = np.zeros(len(points), np.int64), np.zeros((SEEDS, points.shape[1]), np.float32)
    for point in range(len(points)):
        for feature in range(points.shape[1]):
            value = points[point, feature]
            points[point, feature] = WILD if value > WILD else -WILD if value < -WILD else value
    average(points, groups, centres)
    drop_lingering(points, groups, centres, gains)
    for _ in range(2):
        count = partition(points, centres, groups)
        if count < 2:
            break
        if not drop_lingering(points, groups, centres, gains):
            whiten(points, groups, centres, gains)
            assign(points, centres, count, groups)
            describe(points, groups, sizes, means, variances)
            return count
    return 0


@kernel
def partition(points: F32, centres: F32, groups: I64) -> int:
    """Fill each point's group and the first `centres`, and count them."""
    count = seed(points, centres)
    for _ in range(2):
        assign(points, centres, count, groups)
        sizes = average(points, groups, centres)
    distances = np.zeros((SEEDS, len(points)))
    for group in range(count):
        measure(points, centres[group], distances[group])
    while True:
        into, other = least_apart(distances, groups, sizes)
        if into == other:
            break
        share = sizes[other] / (sizes[into] + sizes[other])
        for feature in range(points.shape[1]):
            centres[into, feature] += share * (centres[other, feature] - centres[into, feature])
        sizes[into], sizes[other] = sizes[into] + sizes[other], 0
        relabel(groups, other, into)
        measure(points, centres[into], distances[into])
    kept = 0
    for group in range(count):
        if sizes[group] > 0:
            relabel(groups, group, kept)
            kept += 1
    average(points, groups, centres)
    return kept


@kernel
def least_apart(distances: F64, groups: I64, sizes: F64) -> tuple[int, int]:
    """The two groups to join next, or one twice if all stand apart and are few enough.

    A point's place on the line between two centres is the difference of its squared distances from them.
    Its own centre is taken without it, or else noise in many features would part any two groups.
    """
    sums, squares, alive = np.zeros((SEEDS, SEEDS)), np.zeros((SEEDS, SEEDS)), 0
    for point, own in enumerate(groups):
        left_out = distances[own, point] * (sizes[own] / max(sizes[own] - 1, 1.0)) ** 2
        for group in range(SEEDS):
            sums[own, group] += distances[group, point] - left_out
            squares[own, group] += (distances[group, point] - left_out) ** 2
    for group in range(SEEDS):
        alive += sizes[group] > 0
    into, other, least = 0, 0, np.inf if alive > MOST_GROUPS else APART
    for a in range(SEEDS):
        for b in range(a if sizes[a] > 0 else 0):
            if sizes[b] > 0:
                scatter = (
                    squares[a, b] - sums[a, b] ** 2 / sizes[a] + squares[b, a] - sums[b, a] ** 2 / sizes[b]
                )
                gap, smaller = sums[a, b] / sizes[a] + sums[b, a] / sizes[b], min(sizes[a], sizes[b])
                spread = np.sqrt(max(scatter, 1e-30) / max(sizes[a] + sizes[b] - 2 * FEW, 0.5))
                apart = gap / spread / (1 + FEW / smaller)
                if apart < least:
                    into, other, least = b, a, apart
    return into, other


@kernel
def seed(points: F32, centres: F32) -> int:
    """k-means++, with the golden ratio's multiples in place of random numbers."""
    distances, chosen = np.full(len(points), np.inf), 0
    for count in range(SEEDS):
        for feature in range(points.shape[1]):
            value = points[chosen, feature]
            centres[count, feature] = 0 if np.isnan(value) else value
        total = 0.0
        for point in range(len(points)):
            distances[point] = min(distances[point], squared_distance(points[point], centres[count]))
            total += distances[point]
        if total == 0:
            return count + 1
        chosen, left = 0, total * ((count + 1) * GOLDEN % 1)
        while chosen < len(points) - 1 and left >= distances[chosen]:
            left -= distances[chosen]
            chosen += 1
    return SEEDS


@kernel
def nearest(point: F32, centres: F32, count: int) -> tuple[int, float]:
    best, shortest = 0, np.inf
    for index in range(count):
        distance = squared_distance(point, centres[index])
        best = index if distance < shortest else best
        shortest = distance if distance < shortest else shortest
    return best, shortest


@kernel
def assign(points: F32, centres: F32, count: int, groups: I64) -> None:
    for point in range(len(points)):
        groups[point] = nearest(points[point], centres, count)[0]


@kernel
def measure(points: F32, centre: F32, distances: F64) -> None:
    for point in range(len(points)):
        distances[point] = squared_distance(points[point], centre)


@kernel
def average(points: F32, groups: I64, centres: F32) -> F64:
    """Set each group's centre, and give its size."""
    seen, sizes = np.zeros((SEEDS, points.shape[1])), np.zeros(SEEDS)
    for point, group in enumerate(groups):
        sizes[group] += 1
        for feature in range(points.shape[1]):
            if not np.isnan(points[point, feature]):
                seen[group, feature] += 1
                centres[group, feature] += (points[point, feature] - centres[group, feature]) / seen[
                    group, feature
                ]
    return sizes


@kernel
def relabel(groups: I64, old: int, new: int) -> None:
    for point in range(len(groups)):
        if groups[point] == old:
            groups[point] = new


@kernel
def residual_moments(points: F32, groups: I64, centres: F32, feature: int) -> tuple[float, float]:
    """The variance and the lag-one autocovariance of a feature's gaps from the centres, or NaN."""
    count = squares = products = previous = np.float64(0)
    for point, group in enumerate(groups):
        gap = points[point, feature] - centres[group, feature]
        if not np.isnan(gap):
            count, squares, products, previous = (
                count + 1,
                squares + gap * gap,
                products + gap * previous,
                gap,
            )
    return squares / count, products / count


@kernel
def drop_lingering(points: F32, groups: I64, centres: F32, gains: F64) -> bool:
    """Blank the features in which a point depends on the one before. True if there are any."""
    dropped = False
    for feature in range(points.shape[1]):
        variance, covariance = residual_moments(points, groups, centres, feature)
        if abs(covariance) > LINGERING * variance:
            gains[feature], dropped = np.nan, True
            for point in range(len(points)):
                points[point, feature] = np.nan
    return dropped


@kernel
def whiten(points: F32, groups: I64, centres: F32, gains: F64) -> None:
    for feature in range(points.shape[1]):
        gain = 1 / np.sqrt(residual_moments(points, groups, centres, feature)[0] + LEAST_SPREAD**2)
        gains[feature] *= gain
        for point in range(len(points)):
            points[point, feature] *= gain
        for group in range(SEEDS):
            centres[group, feature] *= gain


@kernel
def describe(points: F32, groups: I64, sizes: F32, means: F32, variances: F32) -> None:
    """A group's variances are drawn towards the pooled ones, as if by FEW more points."""
    counts = average(points, groups, means)
    for group in range(len(sizes)):
        sizes[group] = counts[group]
        for feature in range(points.shape[1]):
            squares, count = float(FEW), FEW - 1
            for point in range(len(points)):
                gap = points[point, feature] - means[group, feature]
                if groups[point] == group and not np.isnan(gap):
                    squares, count = squares + gap * gap, count + 1
            variances[group, feature] = squares / count
