"""Chooses the number of clusters: groups stay apart where a gap or a valley lies between them.

A cloud with neither is one cluster, unless it is skewed. Then its dense end and its tail are regimes.
What the main model already tells apart needs less evidence, so that a marginal case does not flap.
"""

import numpy as np

from driftnest.core.cluster.uiclust.contrast import contrast
from driftnest.core.cluster.uiclust.kmeans import Groups, bisect, existing, join, largest, members
from driftnest.core.cluster.uiclust.pruning import SMALLEST_CLUSTER, drop_crumbs
from driftnest.core.cluster.uiclust.reach import NOBODY
from driftnest.core.compiled import I32, kernel
from driftnest.core.compiled.vectors import squared_distance

_NEIGHBOURS = 3
# Evidence to part two groups, and to keep two known clusters apart.
_GAP, _KNOWN_GAP = 2.8, 0.0
_VALLEY, _KNOWN_VALLEY = 3.0, 0.5
_SKEW, _KNOWN_SKEW = 0.7, 0.3
_DOMINANT_SHARE = 0.6
_SMALLEST_REGIME = 0.04


@kernel
def choose(groups: Groups, known: I32, regimes: bool, complete: bool) -> None:
    """Turn pieces into clusters. `known` is each row's cluster in the main model, or NOBODY.

    With `regimes`, the rows are taken to be a skewed cloud, whatever these few show.
    """
    drop_crumbs(groups, 2, 1)
    _join_alike(groups, known, regimes, complete)
    drop_crumbs(groups, SMALLEST_CLUSTER, 1)
    for group in range(len(groups.sizes)):
        while groups.sizes[group] >= 8 * SMALLEST_CLUSTER and _split(groups, group, regimes, complete):
            pass


@kernel
def has_regimes(model: Groups, complete: bool) -> bool:
    """Whether nothing but a cut lies between the largest cluster and its nearest neighbour."""
    main = largest(model.sizes)
    neighbour = _next_neighbour(model, existing(model.sizes), main, -1.0)[0]
    if neighbour == NOBODY:
        return False
    gap, valley, skew = contrast(model, main, neighbour, complete)
    return gap <= _GAP and valley <= _VALLEY and _is_skewed(skew, model.sizes[main], True)


@kernel
def _is_skewed(skew: float, rows: int, known: bool) -> bool:
    error = np.sqrt(6 / rows)
    return skew > (max(_KNOWN_SKEW, 2 * error) if known else max(_SKEW, 4 * error))


@kernel
def _next_neighbour(groups: Groups, candidates: I32, group: int, beyond: float) -> tuple[int, float]:
    """The nearest other group past a squared distance, and its own."""
    sizes, centres, neighbour, nearest = groups.sizes, groups.centres, NOBODY, np.inf
    for other in candidates:
        if sizes[other] > 0 and other != group:
            distance = squared_distance(centres[group], centres[other])
            if beyond < distance < nearest:
                neighbour, nearest = other, distance
    return neighbour, nearest


@kernel
def _join_alike(groups: Groups, known: I32, regimes: bool, complete: bool) -> None:
    """Smallest first, each group joins the nearest neighbour that it cannot be told from."""
    sizes, candidates = groups.sizes, existing(groups.sizes)
    origins, finished = np.zeros(len(sizes), np.int32), np.zeros(len(sizes), np.int32)
    for group in candidates:
        origins[group] = _majority(groups.labels, group, known)
    while True:
        group = NOBODY
        for other in candidates:
            if sizes[other] > 0 and not finished[other] and (group == NOBODY or sizes[other] < sizes[group]):
                group = other
        if group == NOBODY:
            return
        finished[group], beyond = 1, -1.0
        for _neighbour in range(_NEIGHBOURS):
            partner, beyond = _next_neighbour(groups, candidates, group, beyond)
            if partner == NOBODY:
                break
            were_apart = origins[group] != origins[partner] and min(origins[group], origins[partner]) >= 0
            if not _stay_apart(groups, group, partner, were_apart, regimes, complete):
                join(groups, group, partner)
                origins[partner], finished[partner] = _majority(groups.labels, partner, known), 0
                break


@kernel
def _stay_apart(groups: Groups, a: int, b: int, were_apart: bool, regimes: bool, complete: bool) -> bool:
    gap, valley, skew = contrast(groups, a, b, complete)
    if were_apart:
        large = min(groups.sizes[a], groups.sizes[b]) > _SMALLEST_REGIME * len(groups.rows)
        skewed = regimes or _is_skewed(skew, groups.sizes[a] + groups.sizes[b], True)
        return gap > _KNOWN_GAP or valley > _KNOWN_VALLEY or (large and skewed)
    return gap > _GAP or valley > _VALLEY


@kernel
def _majority(labels: I32, group: int, values: I32) -> int:
    """The value that most of a group's rows have (Boyer and Moore's vote)."""
    leader, lead = NOBODY, 0
    for row in range(len(labels)):
        if labels[row] == group:
            leader = values[row] if lead == 0 else leader
            lead += 1 if values[row] == leader else -1
    return leader


@kernel
def _split(groups: Groups, group: int, regimes: bool, complete: bool) -> bool:
    """Try two-means on a group. Its halves stay if there is a valley, or if they are regimes."""
    labels, sizes, total = groups.labels, groups.sizes, len(groups.rows)
    vacant, size = NOBODY, sizes[group]
    for other in range(len(sizes)):
        vacant = other if sizes[other] == 0 and vacant < group else vacant  # A later one gets its turn.
    halves = bisect(members(groups, group))
    smaller = min(halves.sizes[0], halves.sizes[1])
    if vacant == NOBODY or smaller < SMALLEST_CLUSTER:
        return False
    gap, valley, skew = contrast(halves, 0, 1, complete)
    dominant = size > _DOMINANT_SHARE * total and smaller > _SMALLEST_REGIME * total
    skewed = regimes or _is_skewed(skew, size, False)
    if not (gap > _GAP or valley > _VALLEY or (dominant and skewed)):
        return False
    member = 0
    for row in range(total):
        if labels[row] == group:
            labels[row] = vacant if halves.labels[member] else group
            member += 1
    sizes[group], sizes[vacant] = halves.sizes[0], halves.sizes[1]
    return True
