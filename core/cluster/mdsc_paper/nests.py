"""Finds clusters in the buffer (section 3.2): its micro-clusters, the ants, form nests, and nests join."""

from typing import NamedTuple

import numpy as np

from driftnest.core.cluster.mdsc_paper.micro import (
    MicroClusters,
    distance,
    empty_micro_clusters,
    merge,
    merged_radius,
    radius,
)
from driftnest.core.compiled import F32, F64, I64, kernel

NONE = -1


class Discovery(NamedTuple):
    """New clusters, numbered from 0."""

    nest_of: I64  # by ant
    nests: MicroClusters  # empty where one has merged into another
    cluster_of: I64  # by nest, or NONE if its ants stay in the buffer
    seed_variances: F32  # by cluster; their `radius` is its ε


@kernel
def find_nests(ants: MicroClusters, initial_epsilon: float) -> I64:
    """Algorithm 1: each ant's nest. It joins the most similar if that is within ε-init (printed as ≥)."""
    count = len(ants.counts)
    nest_of, sizes, sums, nests = np.zeros(count, np.int64), np.zeros(count), np.zeros(count), 0
    for ant in range(count):
        sums[:nests] = 0
        for other in range(ant):
            sums[nest_of[other]] += distance(ants, ant, other)
        best, least = nests, np.inf
        for nest in range(nests):
            similarity = sums[nest] / sizes[nest]  # eq. 7: a mean distance, so lower is more similar
            if similarity <= initial_epsilon and similarity < least:
                best, least = nest, similarity
        nest_of[ant] = best
        sizes[best] += 1
        nests = max(nests, best + 1)
    return nest_of


@kernel
def pheromone(ants: MicroClusters, nest_of: I64, nest: int) -> F64:
    """Eq. 8: the mean distance between this nest's ants and each nest's. It is one column of the matrix."""
    sums, pairs = np.zeros(len(nest_of)), np.zeros(len(nest_of))
    for ant in range(len(nest_of)):
        if nest_of[ant] == nest:
            for other in range(len(nest_of)):
                sums[nest_of[other]] += distance(ants, ant, other)
                pairs[nest_of[other]] += 1
    for other in range(len(sums)):
        sums[other] /= pairs[other]
    return sums


@kernel
def find_clusters(ants: MicroClusters, initial_epsilon: float, alpha: float, min_size: float) -> Discovery:
    """Algorithm 3: seed a cluster at the densest nest left, grow it, and keep it if it is large enough."""
    count, width = ants.centres.shape
    nest_of, nests = find_nests(ants, initial_epsilon), empty_micro_clusters(count, width)
    for ant in range(count):
        merge(nests, nest_of[ant], ants, ant)
    cluster_of, taken = np.zeros(count, np.int64), np.zeros(count, np.int64)
    cluster_of[:] = NONE
    seed_variances, clusters = np.zeros((count, width), np.float32), 0
    while True:
        seed = _densest(nests, taken)
        if seed == NONE:
            break
        threshold = nests.counts[seed] * alpha  # eq. 11
        taken[seed] = 1
        closest = _closest(pheromone(ants, nest_of, seed), nests, taken)
        if closest != NONE:  # Algorithm 2
            merge(nests, seed, nests, closest)
            nests.counts[closest] = 0
            cluster_of[closest] = clusters
        epsilon = radius(nests.variances[seed])
        members, size = _grow(nests, taken, seed, epsilon, threshold), 0.0
        for nest in members:
            size += nests.counts[nest]
            cluster_of[nest] = clusters
        if size < min_size:
            for nest in range(count):
                cluster_of[nest] = NONE if cluster_of[nest] == clusters else cluster_of[nest]
            continue
        for feature in range(width):
            seed_variances[clusters, feature] = nests.variances[seed, feature]
        _merge_within(nests, members, epsilon)
        clusters += 1
    return Discovery(nest_of, nests, cluster_of, seed_variances[:clusters])


@kernel
def _densest(nests: MicroClusters, taken: I64) -> int:
    """Eq. 10."""
    best, most = NONE, 0.0
    for nest in range(len(taken)):
        if not taken[nest] and nests.counts[nest] > most:
            best, most = nest, nests.counts[nest]
    return best


@kernel
def _closest(trails: F64, nests: MicroClusters, taken: I64) -> int:
    """Eq. 12, with min for its max, since a trail is a distance."""
    best, least = NONE, np.inf
    for nest in range(len(taken)):
        if not taken[nest] and nests.counts[nest] > 0 and trails[nest] < least:
            best, least = nest, trails[nest]
    return best


@kernel
def _grow(nests: MicroClusters, taken: I64, seed: int, epsilon: float, threshold: float) -> I64:
    """Take each nest that is density reachable (eq. 5) from the seed, through nests that are not border."""
    members, visited, count = np.zeros(len(taken), np.int64), 0, 1
    members[0] = seed
    while visited < count:
        member, visited = members[visited], visited + 1
        if nests.counts[member] <= threshold:
            continue
        for nest in range(len(taken)):
            if not taken[nest] and nests.counts[nest] > 0 and distance(nests, member, nest) <= epsilon:
                taken[nest], members[count] = 1, nest
                count += 1
    return members[:count]


@kernel
def _merge_within(nests: MicroClusters, members: I64, epsilon: float) -> None:
    """Algorithm 3, line 17: each nest merges into the first earlier one with which it stays within ε."""
    for position in range(1, len(members)):
        nest = members[position]
        for other in members[:position]:
            if nests.counts[other] > 0 and merged_radius(nests, other, nest) <= epsilon:
                merge(nests, other, nests, nest)
                nests.counts[nest] = 0
                break
