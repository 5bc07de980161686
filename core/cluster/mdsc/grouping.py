"""Joins micro-clusters into groups, densest first, along trails that cross no barrier.

A valley is measured against the peaks of the two groups, not against the trail's own ends. So a
faint micro-cluster joins the group that it is most tied to, and never bridges two: the border rule.
"""

import numpy as np

from driftnest.core.cluster.mdsc.barriers import is_step, is_valley, pheromone
from driftnest.core.cluster.mdsc.micro import MicroClusters
from driftnest.core.cluster.mdsc.rows import counting, descending, filled, root
from driftnest.core.cluster.mdsc.trails import DEGREE, Trails
from driftnest.core.compiled import F64, I64, kernel

HEIGHT, ONE_END, OTHER_END, HERE, VALLEY, THERE, GAP = range(7)  # the columns of a table of passes
PATCH = 34.0  # the gap within which micro-clusters count as one patch
FEW = 6.5  # a patch of this many is no crowd
FULL_CROWD = 6.8  # and one of this many more is a full one
LOYALTY = 1.4  # trails within a cluster are tried as if they were this much higher
SLACK = 1.6  # heights are rough: a peak must be this much higher than a trail's end to count
CLIMB = 0.89
SEALING = 14.0  # a valley measured by this much pheromone closes a group's lower trails too
TIE = 3.0  # clusters merge once joined for this many points for each member of the smaller
CROWD_HASTE = 0.66  # sooner in a crowd, where parts of one shape are often apart at first
ONE_BLOB = 7.5  # the gap between the halves of a single Gaussian, or less
ONE_BLOB_HASTE = 5.0
LONGEST_TIE = 6000.0


@kernel
def group(micros: MicroClusters, trails: Trails, members: I64, elapsed: int) -> I64:
    """For each micro-cluster, the densest one of its group. `members` counts each slot's points so far."""
    measure_crowds(micros, trails)
    groups, sealed, tied = counting(micros.used), filled(micros.used, 0.0), filled(micros.used, -1.0)
    heights = heights_of(micros, trails)
    passes = passes_of(micros, trails, heights)
    for index in descending(passes[:, HEIGHT]):
        a, b = int(passes[index, ONE_END]), int(passes[index, OTHER_END])
        low, high = root(groups, a), root(groups, b)
        end, climb = lower_side(passes[index], heights[low] / heights[a], heights[high] / heights[b])
        low, high = (low, high) if heights[low] < heights[high] else (high, low)
        together = micros.slots[a] == micros.slots[b]
        if low == high or (together and sealed[low]):
            continue
        one_blob = passes[index, GAP] < ONE_BLOB and micros.crowds[a] == 0
        if not one_blob and is_valley(micros, a, b, passes[index, VALLEY], end, climb):
            sealed[low] += together and end > SEALING
            continue
        if not together:
            tied[a] = tied[b] = ONE_BLOB_HASTE if one_blob else 1
        if together or may_merge(micros, a, b, members):
            groups[low] = high
    for micro in range(micros.used):
        groups[micro] = root(groups, micro)
        micros.ties[micro] = max(micros.ties[micro] + elapsed * tied[micro], 0.0)
    return groups


@kernel
def lower_side(row: F64, rise: float, other_rise: float) -> tuple[float, float]:
    """The pheromone at the end whose group has the lower peak, and how much higher that peak is."""
    climb, other_climb = max(rise / SLACK, 1.0) ** CLIMB, max(other_rise / SLACK, 1.0) ** CLIMB
    return (row[HERE], climb) if row[HERE] * climb < row[THERE] * other_climb else (row[THERE], other_climb)


@kernel
def may_merge(micros: MicroClusters, a: int, b: int, members: I64) -> bool:
    """Clusters of long standing must stay joined for long, so that they can brush past each other."""
    if micros.slots[a] * micros.slots[b] == 0:
        return True
    standing = min(members[micros.slots[a]], members[micros.slots[b]])
    wait = min(TIE * standing * (1 - CROWD_HASTE * micros.crowds[a]) / micros.trust, LONGEST_TIE)
    return bool(min(micros.ties[a], micros.ties[b]) >= wait)


@kernel
def measure_crowds(micros: MicroClusters, trails: Trails) -> None:
    patches, sizes = counting(micros.used), filled(micros.used, 0.0)
    for micro in range(micros.used):
        for trail in range(trails.degrees[micro]):
            if trails.gap(micro, trail) < PATCH:
                patches[root(patches, micro)] = root(patches, trails.neighbour(micro, trail))
    for micro in range(micros.used):
        sizes[root(patches, micro)] += 1
    for micro in range(micros.used):
        micros.crowds[micro] = min(max(sizes[root(patches, micro)] - FEW, 0.0) / FULL_CROWD, 1.0)


@kernel
def heights_of(micros: MicroClusters, trails: Trails) -> F64:
    """The density at each centre, taking the points to lie on a curve, or in wide data on a solid."""
    own, heights = np.empty(micros.used), np.empty(micros.used)
    for micro in range(micros.used):
        variance = 0.0
        for feature in range(len(micros.floors) if trails.degrees[micro] else 0):
            variance += 1 / micros.precisions[micro, feature]
        radius = np.sqrt(variance)
        own[micro] = micros.weights[micro] / (radius if len(micros.floors) < 4 else radius * variance)
    for micro in range(micros.used):
        heights[micro] = own[micro]
        for trail in range(trails.degrees[micro]):
            other = trails.neighbour(micro, trail)
            heights[micro] += own[other] * np.exp(-micros.distance(other, micros.centres[micro]) / 2)
    return heights


@kernel
def passes_of(micros: MicroClusters, trails: Trails, heights: F64) -> F64:
    """A row for each trail that crosses no step in density."""
    passes, count = np.empty((micros.used * DEGREE // 2, GAP + 1)), 0
    for a in range(1, micros.used):
        for trail in range(trails.degrees[a]):
            b = trails.neighbour(a, trail)
            if b < a or is_step(micros, a, b):
                continue
            together = micros.slots[a] == micros.slots[b]
            here, valley, there = pheromone(trails, a, trail, together)
            height = min(valley * np.sqrt(heights[a] * heights[b] / (here * there)), heights[a], heights[b])
            row, count = passes[count], count + 1
            row[HEIGHT], row[ONE_END], row[OTHER_END] = height * (LOYALTY if together else 1), a, b
            row[HERE], row[VALLEY], row[THERE], row[GAP] = here, valley, there, trails.gap(a, trail)
    return passes[:count]
