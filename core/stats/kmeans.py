"""k-means++ seeding, Lloyd's algorithm and two-means."""

import numpy as np

from driftnest.core.compiled import F32, kernel
from driftnest.core.compiled.vectors import squared_distance
from driftnest.core.stats.partition import NO_GROUP, Partition, empty_partition, nonzero, update_centres
from driftnest.core.stats.splitmix import uniform


@kernel
def kmeans_plus_plus(rows: F32, k: int) -> Partition:
    """Groups 1 to k, each the rows nearest to one seed. Group 0 is left empty, unless all rows are equal.

    A seed is drawn with a chance in proportion to its squared distance from the nearest seed so far,
    and the first from the mean. A seed's missing values are those of the centre that it was nearest to.
    """
    partition = empty_partition(rows, k + 1)
    _, labels, _, centres = partition
    labels[:] = 0
    update_centres(partition)
    distances, total = np.zeros(len(rows), np.float32), np.float64(0)
    for row in range(len(rows)):
        distances[row] = squared_distance(rows[row], centres[0])
        total += distances[row]
    for group in range(1, k + 1):
        if total == 0:
            break
        seed = _weighted_choice(distances, total * uniform(group))
        for feature in range(rows.shape[1]):
            value = rows[seed, feature]
            centres[group, feature] = centres[labels[seed], feature] if np.isnan(value) else value
        total, centre = np.float64(0), centres[group]
        for row in range(len(rows)):
            distance = squared_distance(rows[row], centre)
            closer = distance < distances[row] or group == 1
            distances[row] = distance if closer else distances[row]
            labels[row] = group if closer else labels[row]
            total += distances[row]
    update_centres(partition)
    return partition


@kernel
def _weighted_choice(weights: F32, target: float) -> int:
    """The first index at which the running sum of the weights passes `target`."""
    for index in range(len(weights)):
        target -= weights[index]
        if target < 0:
            return index
    return 0


@kernel
def lloyd_step(partition: Partition) -> int:
    """Give each row its nearest centre, then update the centres. Returns how many rows moved.

    A feature that a centre lacks is read as 0, or that centre would seem nearer than the others.
    """
    rows, labels, sizes, centres = partition
    groups = nonzero(sizes)
    for group in groups:
        for feature in range(rows.shape[1]):
            centres[group, feature] = 0 if np.isnan(centres[group, feature]) else centres[group, feature]
    moves = 0
    for row in range(len(rows)):
        best, nearest = NO_GROUP, np.inf
        for group in groups:
            distance = squared_distance(rows[row], centres[group])
            if distance < nearest:
                best, nearest = group, distance
        moves += best != labels[row]
        labels[row] = best
    update_centres(partition)
    return moves


@kernel
def two_means(rows: F32, most_steps: int, tolerance: float) -> Partition:
    """Starts from a cut through the mean that faces the farthest row.

    It stops once a step moves less than `tolerance` of the rows.
    """
    halves = empty_partition(rows, 2)
    halves.labels[:] = 0
    update_centres(halves)
    centres, far, farthest = halves.centres, 0, 0.0
    for row in range(len(rows)):
        distance = squared_distance(rows[row], centres[0])
        if distance > farthest:
            far, farthest = row, distance
    for feature in range(rows.shape[1]):  # Any two centres that mirror each other give the same cut.
        step = 0.0 if np.isnan(rows[far, feature]) else (rows[far, feature] - centres[0, feature]) / 8
        centres[0, feature], centres[1, feature] = centres[0, feature] - step, centres[0, feature] + step
    halves.sizes[1] = 1
    for _step in range(most_steps):
        if lloyd_step(halves) / len(rows) < tolerance:
            break
    return halves
