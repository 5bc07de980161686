"""Where groups of micro-clusters touch, measured on the sample and pooled along each whole border."""

from typing import NamedTuple

import numpy as np

from driftnest.core.cluster.mdsc.mixture import BACKGROUND, Mixture
from driftnest.core.cluster.mdsc.valleys import valley_evidence
from driftnest.core.compiled import F64, I64, kernel

# Columns of a group's sums. Each point adds its owner's `level`.
POINTS, LEVELS, MICROS = range(3)
# Columns of a border's sums. A point's overlap is the product of its shares in its two likeliest owners.
# The others are weighted by it: the lower of those owners' levels, and the evidence of a valley between them.
OVERLAP, OVERLAP_LEVELS, OVERLAP_VALLEYS = range(3)
FAINT = 1e-4  # an overlap that is no border
GENTLE = 0.7  # a difference of levels that is the slope of one skewed cluster
USUAL_POINTS, USUAL_MICROS, MANY_MICROS = 30, 8, 64  # the first two add nothing to a barrier


class Borders(NamedTuple):
    """A graph with a node for each group, and an edge for each pair of groups that share points."""

    groups: F64  # sums, by the micro-cluster that stands for the group
    ends: I64  # each edge's two groups
    sums: F64
    heights: F64  # each edge's barrier


@kernel
def measure_borders(mixture: Mixture) -> tuple[Borders, int]:
    """With each micro-cluster as a group. Also gives the number of edges."""
    components, sample, count = mixture.components, mixture.sample, 0
    groups, ends = np.zeros((mixture.used, 3)), np.zeros((sample.size, 2), np.int64)
    borders = Borders(groups, ends, np.zeros((sample.size, 3)), np.zeros(sample.size))
    for at in range(sample.size):
        if sample.owners[at] == BACKGROUND:
            continue
        row, complete = sample.point(at)
        best, rival = mixture.rank(row, complete)
        odds = (mixture.costs[best] / mixture.costs[rival]) ** components.exponent if rival != best else 0.0
        groups[best, POINTS] += 1
        if rival != best:
            overlap = 1e6 if mixture.is_detail(best, rival) else odds / (1 + odds) ** 2
            ends[count, 0], ends[count, 1] = best, rival
            borders.sums[count, OVERLAP] = overlap
            count += 1
    for k in range(mixture.used):
        if mixture.is_live(k):
            groups[k, MICROS], groups[k, LEVELS] = 1, groups[k, POINTS] * level(mixture, k)
            count = unite(mixture, borders, count, k, k)  # This sums its points' edges.
    starts, places = sample.by_owner(mixture.used)
    for edge in range(count):
        a, b, sums = ends[edge, 0], ends[edge, 1], borders.sums[edge]
        sums[OVERLAP_LEVELS] = sums[OVERLAP] * min(level(mixture, a), level(mixture, b))
        if sums[OVERLAP] > FAINT:
            members = np.concatenate((places[starts[a] : starts[a + 1]], places[starts[b] : starts[b + 1]]))
            sums[OVERLAP_VALLEYS] = sums[OVERLAP] * valley_evidence(mixture, a, b, members)
        borders.heights[edge] = barrier(mixture, groups[a], groups[b], sums)
    return borders, count


@kernel
def unite(mixture: Mixture, borders: Borders, count: int, group: int, other: int) -> int:
    """Add `other` to `group`, leaving it one edge for each neighbour. Gives the new number of edges."""
    groups, ends, sums, heights = borders
    for column in range(groups.shape[1] if other != group else 0):
        groups[group, column] += groups[other, column]
    edges, kept = np.full(len(groups), -1), 0  # the group's edge to each neighbour
    for edge in range(count):
        a, b = ends[edge, 0], ends[edge, 1]
        a, b = group if a == other else a, group if b == other else b
        a, b = (b, a) if b == group else (a, b)
        if a == group and edges[b] >= 0:
            for column in range(sums.shape[1]):
                sums[edges[b], column] += sums[edge, column]
        elif a != b:
            ends[kept, 0], ends[kept, 1], heights[kept] = a, b, heights[edge]
            for column in range(sums.shape[1]):
                sums[kept, column] = sums[edge, column]
            edges[b] = kept if a == group else edges[b]
            kept += 1
    for neighbour, edge in enumerate(edges):
        if edge >= 0:
            heights[edge] = barrier(mixture, groups[group], groups[neighbour], sums[edge])
    return kept


@kernel
def barrier(mixture: Mixture, a: F64, b: F64, border: F64) -> float:
    """The evidence that two groups are two clusters: a narrow border, whose density is below theirs."""
    parameters, points = mixture.parameters, a[POINTS] + b[POINTS]
    if border[OVERLAP] <= FAINT:
        return np.inf
    if min(a[POINTS], b[POINTS]) == 0:
        return -np.inf
    smaller = a[POINTS] * b[POINTS] / points
    narrowness = np.log((smaller + 0.5) / (border[OVERLAP] + 0.01))
    # Against the denser group, unless that is far the lighter: a core with a faint halo is one cluster.
    of_a, of_b = a[LEVELS] / a[POINTS], b[LEVELS] / b[POINTS]
    inside = min(of_a, of_b) + 2 * np.sqrt(smaller / points) * max(abs(of_a - of_b) - GENTLE, 0.0)
    step = inside - border[OVERLAP_LEVELS] / border[OVERLAP]
    # The more parts a mixture needs and the lighter they are, the likelier that two are pieces of one shape.
    prior = parameters.many * np.log(min(mixture.count, MANY_MICROS) / USUAL_MICROS)
    prior += parameters.pieces * np.log(2 * a[MICROS] * b[MICROS] / (a[MICROS] + b[MICROS]))
    prior -= parameters.mass * np.log(smaller / USUAL_POINTS)
    return float(narrowness + parameters.step * step + border[OVERLAP_VALLEYS] / border[OVERLAP] - prior)


@kernel
def level(mixture: Mixture, k: int) -> float:
    """The log of a micro-cluster's peak density, as if in a plane."""
    return mixture.components.log_peak(k) / max(mixture.components.width / 2, 1.0)
