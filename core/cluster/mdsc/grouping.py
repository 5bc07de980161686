"""Joins micro-clusters into groups: the connected parts of the graph of neighbours that no barrier parts."""

import numpy as np
from numpy.typing import NDArray

from driftnest.core.cluster.mdsc.barriers import APART, barrier, level, rough_separation
from driftnest.core.cluster.mdsc.guesses import NEST
from driftnest.core.cluster.mdsc.mixture import FIRST, LARGEST_SAMPLE, MOST_MOVING, NONE, Mixture
from driftnest.core.compiled import I64, kernel
from driftnest.core.stats.selection import smallest

NEIGHBOURS = 6
MOST_PATIENCE = 4000  # points


@kernel
def neighbours(mixture: Mixture, k: int, count: int) -> I64:
    """Nearest first."""
    separations = np.full(mixture.used, np.inf)
    for other in range(FIRST, mixture.used):
        if other != k and mixture.is_live(other):
            separations[other] = rough_separation(mixture.components, k, other)
    return smallest(separations, count)


@kernel
def host_of(mixture: Mixture, k: int) -> int:
    """The micro-cluster whose cluster a newborn one joins, or NONE."""
    sample = mixture.sample
    for other in neighbours(mixture, k, 1):
        height = barrier(mixture, k, other, sample.latest(k, sample.size), sample.latest(other, sample.size))
        if height < mixture.parameters.barrier:
            return int(other)
    return NONE


@kernel
def group(mixture: Mixture, founded: I64, elapsed: int) -> I64:
    """For each micro-cluster, the one that stands for its group. `founded` holds each slot's birth.

    Densest first, each joins its denser neighbours. One that is far fainter than two groups joins only
    the nearer, and does not bridge them: the paper's rule for border nests.
    """
    components, used = mixture.components, mixture.used
    starts, places = mixture.sample.by_owner(used)
    near, depths = np.full((used, NEIGHBOURS), NONE), np.full(used, np.inf)
    for k in range(FIRST, used):
        if mixture.is_live(k):
            depths[k] = -level(components, k)
            for rank, other in enumerate(neighbours(mixture, k, NEIGHBOURS)):
                near[k, rank] = other
    parents, disputes, heights = np.arange(used), np.zeros(used, np.bool_), np.empty(used)
    weights, group_depths = components.weights.copy(), depths.copy()
    for a in smallest(depths, mixture.count):
        for b in range(used):
            heights[b] = np.inf
            if depths[b] <= depths[a] and (is_among(b, near[a]) or is_among(a, near[b])):
                heights[b] = barrier(
                    mixture, a, b, places[starts[a] : starts[a + 1]], places[starts[b] : starts[b + 1]]
                )
        for b in smallest(heights, NEIGHBOURS):
            ours, theirs = root(parents, a), root(parents, b)
            bridges = depths[a] > max(group_depths[ours], group_depths[theirs]) + mixture.parameters.border
            if ours != theirs and not bridges and may_join(mixture, a, b, heights[b], founded, disputes):
                weights[theirs] += weights[ours]
                group_depths[theirs] += (
                    (group_depths[ours] - group_depths[theirs]) * weights[ours] / weights[theirs]
                )
                parents[ours] = theirs
    sizes = np.zeros(used, np.int64)
    for k in range(FIRST, used):
        mixture.disputed[k] = mixture.disputed[k] + elapsed if disputes[k] else 0
        parents[k] = root(parents, k)
        sizes[parents[k]] += 1
    for k in range(FIRST, used):
        mixture.peers[k] = sizes[parents[k]]
    return parents


@kernel
def may_join(
    mixture: Mixture, a: int, b: int, height: float, founded: I64, disputes: NDArray[np.bool_]
) -> bool:
    """Unless the barrier is clear, a change must last for a share of the younger cluster's age.

    So clusters can brush past each other, and a chance valley is gone before it splits one.
    """
    parameters, slots = mixture.parameters, mixture.slots
    together, joined = slots[a] == slots[b], height < parameters.barrier
    well_known = min(mixture.components.weights[a], mixture.components.weights[b]) >= 4 * NEST
    if together == joined or height > parameters.barrier + (1.0 if well_known else APART / 2):
        return joined
    if together and mixture.peers[a] > MOST_MOVING and mixture.now < 2 * LARGEST_SAMPLE:
        return joined  # A shape is still being resolved, and its parts change too often to wait.
    disputes[a] = disputes[b] = True
    age = mixture.now - max(founded[slots[a]], founded[slots[b]])
    waited = min(mixture.disputed[a], mixture.disputed[b]) >= min(parameters.patience * age, MOST_PATIENCE)
    return bool(joined if waited else together)


@kernel
def is_among(k: int, others: I64) -> bool:
    found = False
    for other in others:
        found = found or other == k
    return found


@kernel
def root(parents: I64, k: int) -> int:
    while parents[k] != k:
        parents[k] = parents[parents[k]]
        k = parents[k]
    return k
