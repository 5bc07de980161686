"""Chooses the number of clusters: groups stay apart where a gap or a valley lies between them.

A cloud with neither is one cluster, unless it is skewed. Then it is cut into regimes: its dense end
and its tail. Groups that the main model already tells apart need less evidence, so that k is steady.
"""

import numpy as np

from driftnest.core.cluster.uiclust.parameters import TrainingParameters
from driftnest.core.cluster.uiclust.pruning import drop_small
from driftnest.core.compiled import I32, kernel
from driftnest.core.compiled.vectors import squared_distance
from driftnest.core.stats.kmeans import two_means
from driftnest.core.stats.partition import NO_GROUP, Partition, argmax, join, nonzero, rows_of
from driftnest.core.stats.valley import ValleyTest, valley_test


@kernel
def choose_k(
    groups: Partition, main_labels: I32, assume_skew: bool, complete: bool, parameters: TrainingParameters
) -> None:
    """Join pieces into clusters, then try to split each. `main_labels` are the main model's, by row."""
    drop_small(groups, 2, 1)
    _join_neighbours(groups, main_labels, assume_skew, complete, parameters)
    drop_small(groups, parameters.smallest_cluster, 1)
    for group in range(len(groups.sizes)):
        while groups.sizes[group] >= parameters.rows_to_split:
            if not _split(groups, group, assume_skew, complete, parameters):
                break


@kernel
def compare_largest(groups: Partition, complete: bool, parameters: TrainingParameters) -> tuple[bool, bool]:
    """Whether the largest cluster and its nearest neighbour are apart, and whether they are regimes."""
    largest = argmax(groups.sizes)
    neighbour = _next_neighbour(groups, nonzero(groups.sizes), largest, -1.0)[0]
    if neighbour == NO_GROUP:
        return False, False
    test = valley_test(groups, largest, neighbour, complete, parameters.valley_test)
    apart = _is_apart(test, parameters)
    return apart, not apart and _is_skewed(test, groups.sizes[largest], True, parameters)


@kernel
def _is_apart(test: ValleyTest, parameters: TrainingParameters) -> bool:
    return test.gap > parameters.gap or test.valley > parameters.valley


@kernel
def _is_skewed(test: ValleyTest, rows: int, known: bool, parameters: TrainingParameters) -> bool:
    error = np.sqrt(6 / rows)  # the standard error of a normal sample's skewness
    if known:
        return bool(test.skew > max(parameters.known_skew, parameters.known_skew_errors * error))
    return bool(test.skew > max(parameters.skew, parameters.skew_errors * error))


@kernel
def _next_neighbour(groups: Partition, candidates: I32, group: int, beyond: float) -> tuple[int, float]:
    """The nearest other group past a squared distance, and its own."""
    sizes, centres, neighbour, nearest = groups.sizes, groups.centres, NO_GROUP, np.inf
    for other in candidates:
        if sizes[other] > 0 and other != group:
            distance = squared_distance(centres[group], centres[other])
            if beyond < distance < nearest:
                neighbour, nearest = other, distance
    return neighbour, nearest


@kernel
def _join_neighbours(
    groups: Partition, main_labels: I32, assume_skew: bool, complete: bool, parameters: TrainingParameters
) -> None:
    """Smallest first, each group joins the nearest neighbour that it cannot be told from."""
    sizes, candidates = groups.sizes, nonzero(groups.sizes)
    slots, finished = np.zeros(len(sizes), np.int32), np.zeros(len(sizes), np.int32)
    for group in candidates:
        slots[group] = _majority(groups.labels, group, main_labels)
    while True:
        group = NO_GROUP
        for other in candidates:
            if (
                sizes[other] > 0
                and not finished[other]
                and (group == NO_GROUP or sizes[other] < sizes[group])
            ):
                group = other
        if group == NO_GROUP:
            return
        finished[group], beyond = 1, -1.0
        for _neighbour in range(parameters.neighbours):
            partner, beyond = _next_neighbour(groups, candidates, group, beyond)
            if partner == NO_GROUP:
                break
            known = slots[group] != slots[partner] and min(slots[group], slots[partner]) != NO_GROUP
            if not _stay_apart(groups, group, partner, known, assume_skew, complete, parameters):
                join(groups, group, partner)
                slots[partner], finished[partner] = _majority(groups.labels, partner, main_labels), 0
                break


@kernel
def _stay_apart(
    groups: Partition,
    a: int,
    b: int,
    known: bool,
    assume_skew: bool,
    complete: bool,
    parameters: TrainingParameters,
) -> bool:
    """`known` says that the main model has the two groups in different clusters."""
    test = valley_test(groups, a, b, complete, parameters.valley_test)
    if not known:
        return _is_apart(test, parameters)
    large = min(groups.sizes[a], groups.sizes[b]) > parameters.smallest_regime * len(groups.rows)
    skewed = assume_skew or _is_skewed(test, groups.sizes[a] + groups.sizes[b], True, parameters)
    return test.gap > parameters.known_gap or test.valley > parameters.known_valley or (large and skewed)


@kernel
def _majority(labels: I32, group: int, values: I32) -> int:
    """The value that most of a group's rows have (Boyer and Moore's vote)."""
    leader, lead = NO_GROUP, 0
    for row in range(len(labels)):
        if labels[row] == group:
            leader = values[row] if lead == 0 else leader
            lead += 1 if values[row] == leader else -1
    return leader


@kernel
def _split(
    groups: Partition, group: int, assume_skew: bool, complete: bool, parameters: TrainingParameters
) -> bool:
    """Try two-means on a group. Its halves stay if there is a gap or a valley, or if they are regimes."""
    labels, sizes, total = groups.labels, groups.sizes, len(groups.rows)
    vacant, size = NO_GROUP, sizes[group]
    for other in range(len(sizes)):  # Prefer a number after this group's, so that the new half is tried too.
        vacant = other if sizes[other] == 0 and vacant < group else vacant
    halves = two_means(rows_of(groups, group), parameters.split_steps, parameters.split_tolerance)
    smaller = min(halves.sizes[0], halves.sizes[1])
    if vacant == NO_GROUP or smaller < parameters.smallest_cluster:
        return False
    test = valley_test(halves, 0, 1, complete, parameters.valley_test)
    dominant = size > parameters.dominant_share * total and smaller > parameters.smallest_regime * total
    skewed = assume_skew or _is_skewed(test, size, False, parameters)
    if not (_is_apart(test, parameters) or (dominant and skewed)):
        return False
    member = 0
    for row in range(total):
        if labels[row] == group:
            labels[row] = vacant if halves.labels[member] else group
            member += 1
    sizes[group], sizes[vacant] = halves.sizes[0], halves.sizes[1]
    return True
