"""Where groups of micro-clusters touch, measured on the sample and pooled along each whole border."""

from typing import NamedTuple

import numpy as np

from driftnest.core.cluster.mdsc.batch import sort_by_key
from driftnest.core.cluster.mdsc.mixture import BACKGROUND, FIRST, Mixture
from driftnest.core.cluster.mdsc.refitting import rank_sample
from driftnest.core.cluster.mdsc.valleys import valley_evidence
from driftnest.core.compiled import F64, I64, kernel

# Columns of a group's sums. Each point adds its owner's `level`.
POINTS, LEVELS, MICROS = range(3)
# Columns of a border's sums. A point's overlap is the product of its shares in its two likeliest owners.
# The others are weighted by it: the lower of those owners' levels, and the evidence of a valley between them.
OVERLAP, OVERLAP_LEVELS, OVERLAP_VALLEYS = range(3)
FAINT, HUGE = 1e-4, 1e6  # an overlap that is no border, and one that no valley can part
GENTLE = 0.7  # a difference of levels that is the slope of one skewed cluster
USUAL_MICROS = 8  # these add nothing to a barrier


class Borders(NamedTuple):
    """A graph with a node for each group, and an edge for each pair of groups that share points."""

    groups: F64  # sums, by the micro-cluster that stands for the group
    ends: I64  # each edge's two groups
    sums: F64
    heights: F64  # each edge's barrier


@kernel
def measure_borders(mixture: Mixture) -> tuple[Borders, int]:
    """With each micro-cluster as a group. Also gives the number of edges."""
    sample, ranking, count = mixture.sample, rank_sample(mixture), 0
    groups, ends = np.zeros((mixture.used, 3)), np.zeros((sample.size, 2), np.int64)
    borders = Borders(groups, ends, np.zeros((sample.size, 3)), np.zeros(sample.size))
    owners, lower = np.empty(sample.size, np.int64), np.full(sample.size, BACKGROUND)
    for at in range(sample.size):
        owners[at] = sample.owners[at]
        if owners[at] != BACKGROUND:
            groups[ranking.best[at], POINTS] += 1
            lower[at] = min(ranking.best[at], ranking.rival[at]) if mixture.count > 1 else BACKGROUND
    starts, places = sort_by_key(lower, mixture.used)
    edges = np.full(mixture.used, -1)  # the latest edge to each micro-cluster
    for k in range(FIRST, mixture.used):
        if mixture.is_live(k):
            groups[k, MICROS], groups[k, LEVELS] = 1, groups[k, POINTS] * level(mixture, k)
        first = count
        for at in places[starts[k] : starts[k + 1]]:
            other = max(ranking.best[at], ranking.rival[at])
            if edges[other] < first:
                ends[count, 0], ends[count, 1], edges[other], count = k, other, count, count + 1
            odds = np.float64(ranking.least[at] / ranking.second[at]) ** mixture.components.exponent
            borders.sums[edges[other], OVERLAP] += odds / (1 + odds) ** 2
    starts, places = sort_by_key(owners, mixture.used)
    for edge in range(count):
        a, b, sums = ends[edge, 0], ends[edge, 1], borders.sums[edge]
        if mixture.is_detail(a, b):
            sums[OVERLAP], sums[OVERLAP_VALLEYS] = HUGE, -HUGE * HUGE
        elif sums[OVERLAP] > FAINT:
            members = np.concatenate((places[starts[a] : starts[a + 1]], places[starts[b] : starts[b + 1]]))
            sums[OVERLAP_VALLEYS] = sums[OVERLAP] * valley_evidence(mixture, a, b, members)
        else:
            sums[OVERLAP] = 0
        sums[OVERLAP_LEVELS] = sums[OVERLAP] * min(level(mixture, a), level(mixture, b))
        borders.heights[edge] = barrier(mixture, groups[a], groups[b], sums)
    return borders, count


@kernel
def unite(mixture: Mixture, borders: Borders, count: int, group: int, other: int) -> int:
    """Add `other` to `group`, leaving it one edge for each neighbour. Gives the new number of edges."""
    groups, ends, sums, heights = borders
    for column in range(groups.shape[1]):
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
    """The evidence that two groups are two clusters: a valley, on a border that is thinner than they are."""
    parameters, points = mixture.parameters, a[POINTS] + b[POINTS]
    if border[OVERLAP] == 0:
        return np.inf
    if min(a[POINTS], b[POINTS]) == 0:
        return -np.inf
    smaller = a[POINTS] * b[POINTS] / points
    # Against the denser group, unless that is far the lighter: a core with a faint halo is one cluster.
    of_a, of_b = a[LEVELS] / a[POINTS], b[LEVELS] / b[POINTS]
    inside = min(of_a, of_b) + 2 * np.sqrt(smaller / points) * max(abs(of_a - of_b) - GENTLE, 0.0)
    step = inside - border[OVERLAP_LEVELS] / border[OVERLAP]
    # The more parts a mixture needs and the more lopsided two are, the likelier that they are of one shape.
    prior = parameters.few * (1 / mixture.count - 1 / USUAL_MICROS)
    prior += parameters.balance * np.log(2 * smaller / max(a[POINTS], b[POINTS]))
    return float(border[OVERLAP_VALLEYS] / border[OVERLAP] + parameters.step * step + prior)


@kernel
def level(mixture: Mixture, k: int) -> float:
    """The log of a micro-cluster's peak density, as if in a plane."""
    return mixture.components.log_peak(k) / max(mixture.components.width / 2, 1.0)
