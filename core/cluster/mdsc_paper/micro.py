"""Micro-clusters (section 3.1), kept as N, a mean and a variance in place of N, LS and SS.

The two forms are equivalent, but SS/N - (LS/N)² cancels to nothing on values far from zero.
"""

from typing import NamedTuple

import numpy as np

from driftnest.core.compiled import F32, F64, kernel
from driftnest.core.compiled.vectors import squared_distance


class MicroClusters(NamedTuple):
    """One row each. A row whose count is 0 is empty."""

    counts: F64  # N
    centres: F32  # eq. 1; NaN for a feature that none of the points had
    variances: F32  # the square of eq. 2, by feature


@kernel
def empty_micro_clusters(rows: int, features: int) -> MicroClusters:
    shape = (rows, features)
    return MicroClusters(np.zeros(rows), np.zeros(shape, np.float32), np.zeros(shape, np.float32))


@kernel
def distance(micros: MicroClusters, a: int, b: int) -> float:
    """Between two centres, over the features that both have."""
    return float(np.sqrt(squared_distance(micros.centres[a], micros.centres[b])))


@kernel
def radius(variances: F32) -> float:
    """Eq. 2 gives a vector. Its length is the points' root-mean-square distance from their centre."""
    total = 0.0
    for variance in variances:
        total += variance
    return float(np.sqrt(total))


@kernel
def merged_radius(micros: MicroClusters, a: int, b: int) -> float:
    """The radius that two micro-clusters would have as one."""
    total = 0.0
    for feature in range(micros.centres.shape[1]):
        total += _pooled(micros, a, micros, b, feature)[1]
    return float(np.sqrt(total))


@kernel
def merge(target: MicroClusters, into: int, source: MicroClusters, row: int) -> None:
    """Eq. 4, and eq. 3 if the source is one point. The source is left as it is."""
    for feature in range(target.centres.shape[1]):
        mean, variance = _pooled(target, into, source, row, feature)
        target.centres[into, feature], target.variances[into, feature] = mean, variance
    target.counts[into] += source.counts[row]


@kernel
def _pooled(first: MicroClusters, a: int, second: MicroClusters, b: int, feature: int) -> tuple[float, float]:
    """One feature's mean and variance over two micro-clusters, or over the one that has it."""
    mean_a, variance_a = np.float64(first.centres[a, feature]), np.float64(first.variances[a, feature])
    mean_b, variance_b = np.float64(second.centres[b, feature]), np.float64(second.variances[b, feature])
    if first.counts[a] == 0 or np.isnan(mean_a):
        return mean_b, variance_b
    if np.isnan(mean_b):
        return mean_a, variance_a
    share, gap = second.counts[b] / (first.counts[a] + second.counts[b]), mean_b - mean_a
    return mean_a + share * gap, (1 - share) * (variance_a + share * gap * gap) + share * variance_b
