"""Puts a newly trained model in the main one's place, so that ids carry over."""

from typing import NamedTuple

import numpy as np

from driftnest.core.cluster.registry import LIVE, MEMORY, NO_CLUSTER
from driftnest.core.cluster.uiclust.clustering import Clustering
from driftnest.core.cluster.uiclust.distclust import DistClust
from driftnest.core.cluster.uiclust.parameters import SwapParameters
from driftnest.core.compiled import F32, I32, kernel
from driftnest.core.stats.partition import NO_GROUP, nonzero

MATCHED, GONE, TOO_RARE_TO_TELL = -1, -2, -3


class Matching(NamedTuple):
    """How the new model's groups correspond to the main model's slots."""

    model: Clustering
    main_labels: I32  # each row's slot, or NO_GROUP
    points_per_row: float  # turns a count of rows into points in a period
    slot_rows: I32  # rows in each slot
    contingency: I32  # rows in each group and slot
    slots: I32  # by group: the slot whose id it takes, or NO_CLUSTER
    outcomes: I32  # by slot: MATCHED, GONE, TOO_RARE_TO_TELL, or the group that it merges into


@kernel
def match(
    main: DistClust, model: Clustering, main_labels: I32, period: float, parameters: SwapParameters
) -> Matching:
    """`period` is the number of points in one."""
    registry, labels, points_per_row = main.registry, model.groups.labels, period / len(main_labels)
    groups, room = len(model.groups.sizes), len(registry.ids)
    slot_rows, contingency = np.zeros(room, np.int32), np.zeros((groups, room), np.int32)
    for row in range(len(labels)):
        if main_labels[row] != NO_GROUP:
            slot_rows[main_labels[row]] += 1
            if labels[row] != NO_GROUP:
                contingency[labels[row], main_labels[row]] += 1
    slots, outcomes = _pair(main, model, contingency, parameters), np.zeros(room, np.int32)
    for slot in main.live():
        outcomes[slot] = TOO_RARE_TO_TELL
        for group in range(groups):
            if 2 * contingency[group, slot] > max(slot_rows[slot], 2):
                outcomes[slot] = group
        scarce = parameters.gone_ratio * slot_rows[slot] * points_per_row < registry.sizes[slot]
        if scarce and main.is_missed(slot, 1 / points_per_row):
            outcomes[slot] = GONE
    for slot in slots:
        outcomes[slot] = MATCHED
    return Matching(model, main_labels, points_per_row, slot_rows, contingency, slots, outcomes)


@kernel
def _pair(main: DistClust, model: Clustering, contingency: I32, parameters: SwapParameters) -> I32:
    """Pair groups with slots, by shared rows and then by nearness, where each is the other's best."""
    registry, groups, live = main.registry, nonzero(model.groups.sizes), main.live()
    affinity = np.zeros(contingency.shape, np.float32)
    for group in groups:
        for slot in live:
            move = _move(registry.centres[slot], registry.spreads[slot], model, group, parameters)
            if move < parameters.farthest_move:
                affinity[group, slot] = contingency[group, slot] + 1 / (1 + move)
    slots, paired = np.zeros(len(affinity), np.int32), True
    while paired:
        paired = False
        for group in groups:
            slot = better_groups = 0
            for other in live:
                slot = other if affinity[group, other] > affinity[group, slot] else slot
            for other in groups:
                better_groups += affinity[other, slot] > affinity[group, slot]
            if slot != NO_CLUSTER and better_groups == 0:
                slots[group], paired = slot, True
                affinity[group] = affinity[:, slot] = 0
    return slots


@kernel
def _move(centre: F32, spread: F32, model: Clustering, group: int, parameters: SwapParameters) -> float:
    """The distance from a centre to a group's, in their pooled standard deviation in that direction."""
    length = width = 0.0
    for feature in range(len(centre)):
        weight = model.weights[feature]
        square = weight * (centre[feature] - model.groups.centres[group, feature]) ** 2
        if square > 0:
            length += square
            width += square * weight * (spread[feature] ** 2 + model.spreads[group, feature] ** 2) / 2
    return length / np.sqrt(width + parameters.smallest_deviation**2 * length + 1e-30)


@kernel
def has_room(main: DistClust, matching: Matching) -> bool:
    """Whether the registry can take the new clusters now. If not, it asks to grow."""
    registry, newcomers, gone = main.registry, 0, 0
    for group in nonzero(matching.model.groups.sizes):
        newcomers += matching.slots[group] == NO_CLUSTER
    for state in registry.states:
        gone += state > LIVE
    registry.make_room(newcomers)
    return 1 + main.count + min(gone, MEMORY) + newcomers <= len(registry.ids)


@kernel
def swap(
    main: DistClust, matching: Matching, drifted: bool, k_is_given: bool, parameters: SwapParameters
) -> None:
    """Give every group a slot, then merge or expire the clusters that no group matches.

    Without a drift, a cluster that keeps its rows keeps its centre, which rests on far more points,
    and an absent one lives out its horizon.
    """
    model, _, points_per_row, slot_rows, contingency, slots, outcomes = matching
    registry, groups = main.registry, nonzero(model.groups.sizes)
    for group in groups:
        slot, rows = slots[group], model.groups.sizes[group]
        centre, spread = model.groups.centres[group], model.spreads[group]
        shared = contingency[group, slot]
        if slot == NO_CLUSTER:
            parent = NO_CLUSTER
            for other in main.live():
                if 2 * contingency[group, other] > rows and outcomes[other] == MATCHED:
                    parent = other
            slots[group] = registry.admit(centre, spread, rows * points_per_row, parent)
        elif drifted or shared < parameters.unchanged * (rows + slot_rows[slot] - shared):
            _fill_missing(centre, spread, registry.centres[slot], registry.spreads[slot])
            registry.describe(slot, centre, spread, rows * points_per_row)
        else:
            main.mean_to_rms[slot] = model.mean_to_rms[group]
            continue
        main.start(slots[group], float(rows), model.mean_to_rms[group])
    crowded = k_is_given or main.count > parameters.most_per_group * len(groups) + parameters.spare_clusters
    for slot in main.live():
        if outcomes[slot] >= 0:
            registry.merge(slot, slots[outcomes[slot]])
        elif outcomes[slot] != MATCHED and (crowded or (drifted and outcomes[slot] == GONE)):
            registry.retire(slot)
    main.use_weights(model.weights)
    registry.review()


@kernel
def _fill_missing(centre: F32, spread: F32, old_centre: F32, old_spread: F32) -> None:
    """A feature that has not reported lately keeps what was known of it."""
    for feature in range(len(centre)):
        if np.isnan(centre[feature]):
            centre[feature], spread[feature] = old_centre[feature], old_spread[feature]
