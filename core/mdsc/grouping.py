"""Joins micro-clusters into clusters, along trails that show no valley and no step in density."""

import numpy as np

from driftnest.core.compiled import I64, kernel
from driftnest.core.mdsc.micro import NONE, MicroClusters
from driftnest.core.mdsc.trails import Trails
from driftnest.core.roster import NO_CLUSTER

DEEP = 0.7  # a valley below this share of an end's pheromone parts a cluster
SHALLOW = 0.85  # one above this share joins two
CUT_CERTAINTY = 3.0
JOIN_CERTAINTY = 1.5
APART = 25.0
UNLIKE = 1.3  # the log of a ratio of variances that parts a cluster
ALIKE = 0.8
CONTRAST = 0.8
INSIDE = 6.0
BORDER = 0.6


@kernel
def is_passable(valley: float, end: float, together: bool, freshness: float) -> bool:
    """Whether a trail runs on from one end with no valley. It takes evidence to change the answer."""
    noise = np.sqrt(0.67 * (valley + end + 1) / freshness)
    if together:
        return bool(valley > DEEP * end or end - valley < CUT_CERTAINTY * noise)
    return bool(valley > SHALLOW * end and valley - DEEP * end > JOIN_CERTAINTY * noise)


@kernel
def is_denser(micros: MicroClusters, dense: int, sparse: int, together: bool) -> bool:
    """Whether one micro-cluster is a far denser patch within, or at the edge of, another."""
    bar = UNLIKE if together else ALIKE
    peaks = micros.volumes[sparse] + micros.priors[sparse] - micros.volumes[dense] - micros.priors[dense]
    return bool(micros.width_ratio(sparse, dense) > bar and peaks / 2 > CONTRAST * bar)


@kernel
def root(groups: I64, micro: int) -> int:
    while groups[micro] != micro:
        groups[micro] = groups[groups[micro]]
        micro = groups[micro]
    return micro


@kernel
def group(micros: MicroClusters, trails: Trails) -> I64:
    """For each micro-cluster, one member of its group, the same for all of them."""
    groups, uphill = np.empty(micros.used, np.int64), np.empty(micros.used, np.int64)
    strengths = np.empty(micros.used, np.float64)
    for micro in range(micros.used):
        groups[micro], uphill[micro], strengths[micro] = micro, NONE, -1.0
    slopes = np.empty((micros.used, 2), np.float64)
    for a in range(1, micros.used):
        for trail in range(trails.degrees[a]):
            b = np.int64(trails.neighbours[a, trail])
            together = micros.slots[a] == micros.slots[b] or NO_CLUSTER in (micros.slots[a], micros.slots[b])
            here, valley, there = trails.profile(a, trail)
            freshness = float(min(micros.freshness[a], micros.freshness[b]))
            if is_denser(micros, a, b, together) or is_denser(micros, b, a, together):
                continue
            if micros.separation(a, b) > APART and not is_passable(
                valley, min(here, there), False, freshness
            ):
                continue
            if here > there or not is_passable(valley, here, together, freshness):
                continue
            if is_passable(valley / BORDER * DEEP, there, together, freshness):
                groups[root(groups, a)] = root(groups, b)
            elif (valley + 1) * (1 + together) > strengths[a]:
                uphill[a], strengths[a] = b, (valley + 1) * (1 + together)
    # The border rule: a group at the foot of slopes joins only the one that it is most tied to.
    steepest = np.empty(micros.used, np.int64)
    for micro in range(micros.used):
        steepest[micro] = micro
    for micro in range(micros.used):
        top = root(groups, micro)
        if uphill[micro] != NONE and root(groups, uphill[micro]) != top:
            if steepest[top] == top or strengths[micro] > strengths[steepest[top]]:
                steepest[top] = micro
        else:
            uphill[micro], strengths[micro] = NONE, -1.0
    for micro in range(micros.used):
        if uphill[steepest[micro]] != NONE and (steepest[micro] != micro or groups[micro] == micro):
            groups[root(groups, steepest[micro])] = root(groups, uphill[steepest[micro]])
    for micro in range(micros.used):
        groups[micro] = root(groups, micro)
    return groups
