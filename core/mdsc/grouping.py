"""Joins micro-clusters into clusters, along trails that show no valley and no step in density."""

import numpy as np

from driftnest.core.compiled import F64, I64, kernel
from driftnest.core.mdsc.bells import distance
from driftnest.core.mdsc.micro import NONE, MicroClusters
from driftnest.core.mdsc.trails import DEGREE, Trails
from driftnest.core.roster import NO_CLUSTER

DEEP = 0.88  # a valley below this share of an end's pheromone parts a cluster
SHALLOW = 0.094
PATCH = 33.0
KNOWING = 9.0
CROWD_CERTAINTY = 1.1
SEALING = 27.0
KIN_FREE = 5.0
DEEPER = 0.28
SLACK = 1.6
KIN = 12.0
DELETED = 0.0  # one above this share joins two
CUT_CERTAINTY = 1.2
JOIN_CERTAINTY = 0.58
APART = 11.0
CLOSE = 16.0
BELIEF = 5.7
TIE = 1.4
TIE_CAP = 5900.0
COINCIDENT = 1.5
PRIOR = 4.3
LOYALTY = 0.42
CLIMB = 0.68
UNLIKE = 0.69  # the log of a ratio of variances that parts a cluster
ALIKE = 0.65
NESTED = 1.9
SHAPE_BAR = 1.2
SUBSTANTIAL = 0.015
DIMS = 1.1
HIGH_DIMS = 3.1
FEW = 3.2
CONTRAST = 0.52
INSIDE = 1.6
BORDER = 0.6


@kernel
def is_passable(valley: float, end: float, climb: float, crowd: float, together: bool, freshness: float, few: float) -> bool:
    """Whether a trail runs on from one end with no valley. It takes evidence to change the answer."""
    deep, peak = DEEP - DEEPER * crowd, end * climb
    noise = np.sqrt(0.67 * (valley + peak * climb + 1) / freshness)
    if together:
        return bool(valley > deep * peak or peak - valley < (CUT_CERTAINTY + CROWD_CERTAINTY * crowd * few) * noise)
    return bool(end > KNOWING and (valley > (deep + SHALLOW) * peak or peak - valley < JOIN_CERTAINTY * noise))


@kernel
def is_denser(micros: MicroClusters, dense: int, sparse: int, together: bool) -> bool:
    """Whether one micro-cluster is a far denser patch within, or at the edge of, another."""
    beside = distance(micros.centres[sparse], micros.centres[dense], micros.precisions[dense]) > INSIDE + micros.freedoms[dense]
    bar = (UNLIKE if beside else NESTED) * (1 if together else ALIKE)
    peaks = micros.volumes[sparse] + micros.priors[sparse] - micros.volumes[dense] - micros.priors[dense]
    if micros.freedoms[dense] < 3:
        bar += SHAPE_BAR * micros.crowds[dense]
    if min(micros.weights[sparse], micros.weights[dense]) < SUBSTANTIAL * micros.total * (1 if together else 0.5):
        return False
    return bool(micros.width_ratio(sparse, dense) > bar and peaks / 2 > CONTRAST * bar)


@kernel
def root(groups: I64, micro: int) -> int:
    while groups[micro] != micro:
        groups[micro] = groups[groups[micro]]
        micro = groups[micro]
    return micro


@kernel
def measure_crowds(micros: MicroClusters, trails: Trails) -> None:
    patches, sizes = np.empty(micros.used, np.int64), np.zeros(micros.used)
    for micro in range(micros.used):
        patches[micro] = micro
    for micro in range(micros.used):
        for trail in range(trails.degrees[micro]):
            if trails.gap(micro, trail) < PATCH:
                patches[root(patches, micro)] = root(patches, np.int64(trails.neighbours[micro, trail]))
    for micro in range(micros.used):
        sizes[root(patches, micro)] += 1
    for micro in range(micros.used):
        micros.crowds[micro] = min(max(sizes[root(patches, micro)] - KIN_FREE, 0.0) / KIN, 1.0)


@kernel
def heights_of(micros: MicroClusters, trails: Trails) -> F64:
    """The density at each centre, as it would be in two dimensions."""
    own, heights = np.empty(micros.used), np.empty(micros.used)
    for micro in range(micros.used):
        variance = 0.0
        for precision in micros.precisions[micro]:
            variance += 1 / precision
        own[micro] = micros.weights[micro] * variance ** (-(DIMS if len(micros.floors) < 4 else HIGH_DIMS) / 2)
    for micro in range(micros.used):
        heights[micro] = own[micro]
        for trail in range(trails.degrees[micro]):
            other = np.int64(trails.neighbours[micro, trail])
            far = distance(micros.centres[micro], micros.centres[other], micros.precisions[other])
            heights[micro] += own[other] * np.exp(-far / 2)
    return heights


@kernel
def passes_of(micros: MicroClusters, trails: Trails, heights: F64) -> F64:
    """Each open trail as (height of its valley, one end, other end, pheromone: end, valley, other end)."""
    passes, count = np.empty((micros.used * DEGREE // 2, 6)), 0
    for a in range(1, micros.used):
        for trail in range(trails.degrees[a]):
            b = np.int64(trails.neighbours[a, trail])
            together = are_together(micros, a, b)
            if b < a or is_denser(micros, a, b, together) or is_denser(micros, b, a, together):
                continue
            here, valley, there = trails.profile(a, trail)
            expected = min(max(1 - (trails.gap(a, trail) - CLOSE) / APART, 0.0), 1.0)
            prior = PRIOR + BELIEF * (1 - expected)
            here, valley, there = here + prior, valley + prior * expected * (1 if together else 0.5), there + prior
            height = valley / np.sqrt(here * there) * np.sqrt(heights[a] * heights[b])
            height = min(height, heights[a], heights[b]) * (1 + LOYALTY * together)
            passes[count, 0], passes[count, 1], passes[count, 2] = height, a, b
            passes[count, 3], passes[count, 4], passes[count, 5] = here, valley, there
            count += 1
    return passes[:count]


@kernel
def descending(keys: F64) -> I64:
    """The order of the keys from the highest down, by Shell sort."""
    order, gap = np.empty(len(keys), np.int64), len(keys)
    for place in range(len(keys)):
        order[place] = place
    while gap > 1:
        gap = gap // 3 + 1 if gap > 2 else 1
        for start in range(gap, len(keys)):
            moving, place = order[start], start
            while place >= gap and keys[order[place - gap]] < keys[moving]:
                order[place], place = order[place - gap], place - gap
            order[place] = moving
    return order


@kernel
def are_together(micros: MicroClusters, a: int, b: int) -> bool:
    return bool(micros.slots[a] == micros.slots[b])


@kernel
def group(micros: MicroClusters, trails: Trails, members: I64, elapsed: int) -> I64:
    """For each micro-cluster, the densest member of its group."""
    groups, sealed = np.empty(micros.used, np.int64), np.zeros(micros.used)
    for micro in range(micros.used):
        groups[micro] = micro
    measure_crowds(micros, trails)
    heights, tied = heights_of(micros, trails), np.zeros(micros.used)
    passes = passes_of(micros, trails, heights)
    for index in descending(passes[:, 0]):
        a, b = int(passes[index, 1]), int(passes[index, 2])
        here, valley, there = passes[index, 3], passes[index, 4], passes[index, 5]
        low, high = root(groups, a), root(groups, b)
        if low == high:
            continue
        climb, other_climb = max(heights[low] / heights[a] / SLACK, 1.0) ** CLIMB, max(heights[high] / heights[b] / SLACK, 1.0) ** CLIMB
        if here * climb > there * other_climb:
            here, climb = there, other_climb
        if heights[low] > heights[high]:
            low, high = high, low
        together = are_together(micros, a, b)
        if together and sealed[low]:
            continue
        crowd = float(max(micros.crowds[a], micros.crowds[b]))
        if is_passable(valley, here, climb, crowd, together, micros.freshness, min(FEW / micros.freedoms[a], 1.0)):
            if not together and min(micros.slots[a], micros.slots[b]) != NO_CLUSTER:
                tied[a] = tied[b] = 1
                wait = min(TIE * min(members[micros.slots[a]], members[micros.slots[b]]), TIE_CAP)
                if min(micros.ties[a], micros.ties[b]) < wait and micros.separation(a, b) > COINCIDENT:
                    continue
            groups[low] = high
        elif together and here > SEALING:
            sealed[low] = 1
    for micro in range(micros.used):
        groups[micro] = root(groups, micro)
        micros.ties[micro] = max(micros.ties[micro] + (elapsed if tied[micro] else -elapsed), 0.0)
    return groups
