"""Divides a sample into groups: far too many by k-means, then joined until they stand apart."""

import numpy as np

from driftnest.core.compiled import F32, F64, kernel
from driftnest.core.compiled.vectors import flat, squared_distance
from driftnest.core.stats.kmeans import kmeans_plus_plus, lloyd_step
from driftnest.core.stats.partition import Partition, group_variances, join, nonzero

SEEDS, MOST_GROUPS = 24, 16
APART = 4.5  # standard deviations between two groups. The halves of a Gaussian are 2.7 apart.
FEW = 3  # members. So small a group must stand twice as far apart.
LINGERING = 0.3  # the lag-one autocorrelation from which a feature is left out
OFTEN = 0.75  # the share of the rows that must have a feature
WILD = 10.0  # standard deviations of the whole stream at which sampled values are cut off
LEAST_SPREAD = 0.02  # within groups, as a part of the whole stream's


@kernel
def divide(rows: F32, gains: F64, sizes: F64, means: F32, spreads: F32) -> int:
    """Find groups in a standardised sample, and count them: 0 unless there are several.

    `gains` are changed so that each feature has a variance of 1 within groups, or set to NaN if it lingers.
    The groups' moments are in those new units. Their spreads are drawn towards 1, as if by FEW more members.
    """
    values = flat(rows)
    for index, value in enumerate(values):
        values[index] = WILD if value > WILD else -WILD if value < -WILD else value
    whiten(kmeans_plus_plus(rows, 1), gains)
    partition = kmeans_plus_plus(rows, SEEDS)
    for _ in range(2):
        lloyd_step(partition)
    join_until_apart(partition)
    whiten(partition, gains)
    lloyd_step(partition)
    variances, groups = np.zeros(partition.centres.shape, np.float32), nonzero(partition.sizes)
    group_variances(partition, variances)
    for place, group in enumerate(groups):
        size = sizes[place] = partition.sizes[group]
        for feature in range(len(gains)):
            mean, squares = partition.centres[group, feature], size * variances[group, feature]
            means[place, feature] = 0 if np.isnan(mean) else mean
            spreads[place, feature] = 1 if np.isnan(mean) else np.sqrt((squares + FEW) / (size - 1 + FEW))
    return len(groups) if len(groups) > 1 else 0


@kernel
def join_until_apart(partition: Partition) -> None:
    rows, _, sizes, centres = partition
    distances, into = np.zeros((len(sizes), len(rows))), -1
    while True:
        for group in range(len(sizes)):
            for row in range(len(rows) if into < 0 or group == into else 0):
                distances[group, row] = squared_distance(rows[row], centres[group])
        group, into = least_apart(partition, distances)
        if group == into:
            return
        join(partition, group, into)


@kernel
def least_apart(partition: Partition, distances: F64) -> tuple[int, int]:
    """The two groups to join next, or one twice if all stand apart and are few enough.

    A row's place on the line between two centres is the difference of its squared distances from them.
    Its own centre is taken without it, or else noise in many features would part any two groups.
    """
    sizes, groups = partition.sizes, nonzero(partition.sizes)
    sums, squares = np.zeros((len(sizes), len(sizes))), np.zeros((len(sizes), len(sizes)))
    for row, own in enumerate(partition.labels):
        left_out = distances[own, row] * (sizes[own] / max(sizes[own] - 1, 1)) ** 2
        for group in groups:
            sums[own, group] += distances[group, row] - left_out
            squares[own, group] += (distances[group, row] - left_out) ** 2
    pair, least = (groups[0], groups[0]), np.inf if len(groups) > MOST_GROUPS else APART
    for index, a in enumerate(groups):
        for b in groups[:index]:
            mean_a, mean_b = sums[a, b] / sizes[a], sums[b, a] / sizes[b]
            scatter = squares[a, b] - sums[a, b] * mean_a + squares[b, a] - sums[b, a] * mean_b
            spread = np.sqrt(max(scatter, 1e-30) / max(sizes[a] + sizes[b] - 2 * FEW, 0.5))
            apart = (mean_a + mean_b) / spread / (1 + FEW / min(sizes[a], sizes[b]))
            if apart < least:
                pair, least = (a, b), apart
    return pair


@kernel
def whiten(partition: Partition, gains: F64) -> None:
    """Give each feature's gaps from the centres a variance of 1, or blank it if it lingers or is rare."""
    rows, labels, _, centres = partition
    for feature in range(len(gains)):
        count = squares = products = previous = np.float64(0)
        for row, group in enumerate(labels):
            gap = rows[row, feature] - centres[group, feature]
            if not np.isnan(gap):
                count, squares, products = count + 1, squares + gap * gap, products + gap * previous
                previous = gap
        lingers, rare = abs(products) > LINGERING * squares, count < OFTEN * len(rows)
        gain = np.nan if lingers or rare else 1 / np.sqrt(squares / count + LEAST_SPREAD**2)
        gains[feature] *= gain
        for table in (rows, centres):
            for row in range(len(table)):
                table[row, feature] *= gain
