"""Rows divided into groups: what k-means, Ward's method and the valley test work on."""

from typing import NamedTuple

import numpy as np

from driftnest.core.compiled import F32, I32, kernel

NO_GROUP = -1


class Partition(NamedTuple):
    """A group whose size is 0 does not exist."""

    rows: F32
    labels: I32  # each row's group, or NO_GROUP
    sizes: I32
    centres: F32  # NaN where none of a group's rows has the feature


@kernel
def empty_partition(rows: F32, groups: int) -> Partition:
    """Room for this many groups, with no row in any."""
    labels = np.zeros(len(rows), np.int32)
    labels[:] = NO_GROUP
    return Partition(rows, labels, np.zeros(groups, np.int32), np.zeros((groups, rows.shape[1]), np.float32))


@kernel
def nonzero(sizes: I32) -> I32:
    """As `np.flatnonzero`, which is far slower to compile."""
    found, count = np.zeros(len(sizes), np.int32), 0
    for group in range(len(sizes)):
        found[count] = group
        count += sizes[group] > 0
    return found[:count]


@kernel
def argmax(values: I32 | F32) -> int:
    """As `np.argmax`, which is far slower to compile."""
    best = 0
    for index in range(len(values)):
        best = index if values[index] > values[best] else best
    return best


@kernel
def update_centres(partition: Partition) -> None:
    """Work out sizes and centres from the labels."""
    partition.sizes[:] = 0
    for group in partition.labels:
        if group != NO_GROUP:
            partition.sizes[group] += 1
    _group_means(partition, partition.centres, False)


@kernel
def group_variances(partition: Partition, variances: F32) -> None:
    """Fill in each group's variance of each feature, about its centre."""
    _group_means(partition, variances, True)


@kernel
def _group_means(partition: Partition, target: F32, of_squared_deviations: bool) -> None:
    rows, labels, _, centres = partition
    counts, sums = np.zeros(target.shape, np.float32), np.zeros(target.shape, np.float32)
    for row in range(len(rows)):
        group = labels[row]
        if group == NO_GROUP:
            continue
        for feature in range(rows.shape[1]):
            deviation = rows[row, feature] - centres[group, feature]
            value = deviation * deviation if of_squared_deviations else rows[row, feature]
            sums[group, feature] += np.float32(0) if np.isnan(value) else value
            counts[group, feature] += np.float32(0) if np.isnan(value) else np.float32(1)
    for group in range(len(target)):
        for feature in range(rows.shape[1]):
            target[group, feature] = sums[group, feature] / counts[group, feature]


@kernel
def rows_of(partition: Partition, group: int) -> F32:
    """A copy of one group's rows."""
    rows, count = np.zeros((partition.sizes[group], partition.rows.shape[1]), np.float32), 0
    for row in range(len(partition.rows)):
        if partition.labels[row] == group:
            for feature in range(rows.shape[1]):
                rows[count, feature] = partition.rows[row, feature]
            count += 1
    return rows


@kernel
def dissolve(partition: Partition, group: int) -> None:
    """Leave a group's rows with no group."""
    _relabel(partition, group, NO_GROUP)


@kernel
def join(partition: Partition, group: int, into: int) -> None:
    """Move one group's rows into another, whose centre becomes their weighted mean."""
    _, _, sizes, centres = partition
    share = sizes[group] / (sizes[group] + sizes[into])
    for feature in range(centres.shape[1]):
        kept, added = centres[into, feature], centres[group, feature]
        if not np.isnan(added):
            centres[into, feature] = added if np.isnan(kept) else kept + share * (added - kept)
    sizes[into] += sizes[group]
    _relabel(partition, group, into)


@kernel
def _relabel(partition: Partition, old: int, new: int) -> None:
    labels = partition.labels
    for row in range(len(labels)):
        labels[row] = new if labels[row] == old else labels[row]
    partition.sizes[old] = 0
