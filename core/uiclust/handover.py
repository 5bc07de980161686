"""Puts a parallel model in the main one's place, so that ids carry over."""

import numpy as np

from driftnest.core.compiled import F32, I32, kernel
from driftnest.core.roster import LIVE, MEMORY, NO_CLUSTER, Roster
from driftnest.core.uiclust.distclust import DistClust
from driftnest.core.uiclust.kmeans import Groups, existing
from driftnest.core.uiclust.reach import NOBODY

CONTINUED, GONE, UNSEEN = -1, -2, -3
_FARTHEST_MOVE = 7.0  # in standard deviations; a cluster that turns up farther away is another one


@kernel
def overlaps(model: Groups, known: I32, slots: int) -> I32:
    """How many rows each new group shares with each slot."""
    shared = np.zeros((len(model.sizes), slots), np.int32)
    for row in range(len(known)):
        if model.labels[row] != NOBODY and known[row] != NOBODY:
            shared[model.labels[row], known[row]] += 1
    return shared


@kernel
def match(main: DistClust, roster: Roster, model: Groups, shared: I32) -> I32:
    """The slot that each group continues, or NO_CLUSTER. Pairs form where each is the other's best."""
    groups, live = existing(model.sizes), main.live()
    affinity = np.zeros((len(model.sizes), len(roster.ids)), np.float32)
    for group in groups:
        for slot in live:
            move = _move(roster.centres[slot], roster.spreads[slot], model, group)
            if 2 * shared[group, slot] > model.sizes[group] or move < _FARTHEST_MOVE:
                affinity[group, slot] = shared[group, slot] + 1 / (1 + move)
    heirs, paired = np.zeros(len(model.sizes), np.int32), True
    while paired:
        paired = False
        for group in groups:
            slot = rival = 0
            for other in live:
                slot = other if affinity[group, other] > affinity[group, slot] else slot
            for other in groups:
                rival += affinity[other, slot] > affinity[group, slot]
            if slot != NO_CLUSTER and rival == 0:
                heirs[group], paired = slot, True
                affinity[group] = affinity[:, slot] = 0
    return heirs


@kernel
def _move(old: F32, old_spread: F32, model: Groups, group: int) -> float:
    """The distance between two centres, in their standard deviations along the line that joins them."""
    new, new_spread, length, width = model.centres[group], model.spreads[group], 0.0, 0.0
    for feature in range(len(old)):
        square = model.weights[feature] * (old[feature] - new[feature]) ** 2
        if square > 0:
            length += square
            width += square * model.weights[feature] * (old_spread[feature] ** 2 + new_spread[feature] ** 2) / 2
    return length / np.sqrt(width + 1e-12)


@kernel
def has_room(main: DistClust, roster: Roster, model: Groups, heirs: I32) -> bool:
    """Whether the roster can take the model's new clusters now. If not, it can at the next point."""
    newcomers = gone = 0
    for group in existing(model.sizes):
        newcomers += heirs[group] == NO_CLUSTER
    for state in roster.states:
        gone += state > LIVE
    roster.make_room(newcomers)
    return 1 + main.count + min(gone, MEMORY) + newcomers <= len(roster.ids)


@kernel
def install(main: DistClust, roster: Roster, model: Groups, shared: I32, heirs: I32, periods: float) -> None:
    """Give every group a slot. The model's rows are this many periods' worth."""
    for feature in range(len(main.weights)):
        main.weights[feature] = model.weights[feature]
    for group in existing(model.sizes):
        centre, spread, size = model.centres[group], model.spreads[group], model.sizes[group] / periods
        if heirs[group] == NO_CLUSTER:
            parent = NO_CLUSTER
            for slot in main.live():
                parent = slot if 2 * shared[group, slot] > model.sizes[group] else parent
            heirs[group] = roster.admit(centre, spread, size, parent)
        else:
            roster.describe(heirs[group], centre, spread, size)
        main.take_on(heirs[group], model, group)


@kernel
def fates(main: DistClust, roster: Roster, shared: I32, heirs: I32, known: I32, periods: float) -> I32:
    """For each slot: CONTINUED, GONE, UNSEEN (too rare for the sample to tell), or the group that took it."""
    outcomes, present = np.zeros(len(roster.ids), np.int32), np.zeros(len(roster.ids), np.int32)
    for slot in known:
        present[max(slot, NO_CLUSTER)] += 1
    for slot in main.live():
        outcomes[slot] = UNSEEN
        for group in range(len(heirs)):
            if 2 * shared[group, slot] > max(present[slot], 2):
                outcomes[slot] = group
        if main.is_missed(roster, slot, periods) and 10 * present[slot] < periods * roster.sizes[slot]:
            outcomes[slot] = GONE
    for slot in heirs:
        outcomes[slot] = CONTINUED
    return outcomes
