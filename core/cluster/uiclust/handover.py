"""Puts a newly trained model in the main one's place, so that ids carry over."""

from typing import NamedTuple

import numpy as np

from driftnest.core.cluster.registry import LIVE, MEMORY, NO_CLUSTER, ClusterRegistry
from driftnest.core.cluster.uiclust.distclust import DistClust
from driftnest.core.cluster.uiclust.kmeans import Groups, existing
from driftnest.core.cluster.uiclust.reach import NOBODY
from driftnest.core.compiled import F32, I32, kernel

CONTINUED, GONE, UNSEEN = -1, -2, -3
_FARTHEST_MOVE = 7.0  # in standard deviations; a cluster that turns up farther away is another one
_TIGHTEST = 0.01  # A cluster of duplicates counts as having this standard deviation.
_SPARED = 8  # bounds the clusters that live on although a training did not see them
_UNCHANGED = 0.85  # of the rows of a group and a slot together are in both


class Handover(NamedTuple):
    model: Groups
    known: I32  # each row's slot in the main model, or NOBODY
    scale: float  # from a count of rows to points in a period
    present: I32  # rows in each slot
    shared: I32  # rows in each group and slot
    heirs: I32  # the slot that each group continues, or NO_CLUSTER
    fates: I32  # by slot: CONTINUED, GONE, UNSEEN (too rare to tell), or the group that took its rows


@kernel
def plan(main: DistClust, registry: ClusterRegistry, model: Groups, known: I32, period: float) -> Handover:
    groups, slots, scale = len(model.sizes), len(registry.ids), period / len(known)
    present, shared = np.zeros(slots, np.int32), np.zeros((groups, slots), np.int32)
    for row in range(len(known)):
        if known[row] != NOBODY:
            present[known[row]] += 1
            if model.labels[row] != NOBODY:
                shared[model.labels[row], known[row]] += 1
    heirs, fates = _match(main, registry, model, shared), np.zeros(slots, np.int32)
    for slot in main.live():
        fates[slot] = UNSEEN
        for group in range(groups):
            if 2 * shared[group, slot] > max(present[slot], 2):
                fates[slot] = group
        if main.is_missed(registry, slot, 1 / scale) and 10 * present[slot] * scale < registry.sizes[slot]:
            fates[slot] = GONE
    for slot in heirs:
        fates[slot] = CONTINUED
    return Handover(model, known, scale, present, shared, heirs, fates)


@kernel
def _match(main: DistClust, registry: ClusterRegistry, model: Groups, shared: I32) -> I32:
    """Pair groups with slots, by shared rows and then by nearness, where each is the other's best."""
    groups, live, affinity = existing(model.sizes), main.live(), np.zeros(shared.shape, np.float32)
    for group in groups:
        for slot in live:
            move = _move(registry.centres[slot], registry.spreads[slot], model, group)
            if move < _FARTHEST_MOVE:
                affinity[group, slot] = shared[group, slot] + 1 / (1 + move)
    heirs, paired = np.zeros(len(model.sizes), np.int32), True
    while paired:
        paired = False
        for group in groups:
            slot = rivals = 0
            for other in live:
                slot = other if affinity[group, other] > affinity[group, slot] else slot
            for other in groups:
                rivals += affinity[other, slot] > affinity[group, slot]
            if slot != NO_CLUSTER and rivals == 0:
                heirs[group], paired = slot, True
                affinity[group] = affinity[:, slot] = 0
    return heirs


@kernel
def _move(centre: F32, spread: F32, model: Groups, group: int) -> float:
    """The distance from a centre to a group's, in their standard deviations along the way."""
    length = width = 0.0
    for feature in range(len(centre)):
        weight = model.weights[feature]
        square = weight * (centre[feature] - model.centres[group, feature]) ** 2
        if square > 0:
            length += square
            width += square * weight * (spread[feature] ** 2 + model.spreads[group, feature] ** 2) / 2
    return length / np.sqrt(width + _TIGHTEST**2 * length + 1e-30)


@kernel
def has_room(main: DistClust, registry: ClusterRegistry, handover: Handover) -> bool:
    """Whether the registry can take the new clusters now. If not, it asks to grow."""
    newcomers = gone = 0
    for group in existing(handover.model.sizes):
        newcomers += handover.heirs[group] == NO_CLUSTER
    for state in registry.states:
        gone += state > LIVE
    registry.make_room(newcomers)
    return 1 + main.count + min(gone, MEMORY) + newcomers <= len(registry.ids)


@kernel
def hand_over(
    main: DistClust, registry: ClusterRegistry, handover: Handover, drifted: bool, fixed_count: bool
) -> None:
    """Give every group a slot, then merge or expire the clusters that none continues.

    Without a drift, a cluster that keeps its rows keeps its centre, which rests on far more points,
    and an absent one lives out its horizon.
    """
    model, _, scale, present, shared, heirs, fates = handover
    for group in existing(model.sizes):
        slot, rows, centre, spread = (
            heirs[group],
            model.sizes[group],
            model.centres[group],
            model.spreads[group],
        )
        if slot == NO_CLUSTER:
            parent = NO_CLUSTER
            for other in main.live():
                if 2 * shared[group, other] > rows and fates[other] == CONTINUED:
                    parent = other
            heirs[group] = registry.admit(centre, spread, rows * scale, parent)
        elif drifted or shared[group, slot] < _UNCHANGED * (rows + present[slot] - shared[group, slot]):
            _fill_gaps(centre, spread, registry.centres[slot], registry.spreads[slot])
            registry.describe(slot, centre, spread, rows * scale)
        else:
            main.roundness[slot] = model.roundness[group]
            continue
        main.start(heirs[group], float(rows), model.roundness[group])
    crowded = fixed_count or main.count > 2 * len(existing(model.sizes)) + _SPARED
    for slot in main.live():
        if fates[slot] >= 0:
            registry.merge(slot, heirs[fates[slot]])
        elif fates[slot] != CONTINUED and (crowded or (drifted and fates[slot] == GONE)):
            registry.retire(slot)
    for feature in range(len(main.weights)):
        main.ceilings[feature] = model.weights[feature]
    main.refresh(registry)
    registry.review()


@kernel
def _fill_gaps(centre: F32, spread: F32, old_centre: F32, old_spread: F32) -> None:
    """A feature that has not reported lately keeps what was known of it."""
    for feature in range(len(centre)):
        if np.isnan(centre[feature]):
            centre[feature], spread[feature] = old_centre[feature], old_spread[feature]
