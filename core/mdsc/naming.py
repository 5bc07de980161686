"""Gives groups of micro-clusters their roster slots, so that ids outlast splits and merges."""

import numpy as np

from driftnest.core.compiled import F32, I64, kernel
from driftnest.core.mdsc.micro import NONE, MicroClusters
from driftnest.core.mdsc.motion import Motion
from driftnest.core.roster import LIVE, NO_CLUSTER, Roster

STRAY = 20.0
PROOF = 24.0


@kernel
def outline(micros: MicroClusters, groups: I64, chosen: int, period: float) -> tuple[F32, F32, float]:
    """A group's centre, spread and points in a period."""
    width = len(micros.floors)
    centre, spread, sums = np.empty(width, np.float32), np.empty(width, np.float32), np.zeros((3, width))
    weight = 0.0
    for micro in range(1, len(groups)):
        if groups[micro] == chosen and micros.weights[micro] > 0:
            weight += micros.weights[micro]
            for feature in range(width):
                share = np.float64(micros.weights[micro]) * (micros.seen[micro, feature] > 0)
                position = np.float64(micros.centres[micro, feature])
                sums[0, feature] += share
                sums[1, feature] += share * position
                sums[2, feature] += share * (position * position + micros.variances[micro, feature])
    for feature in range(width):
        mean = sums[1, feature] / sums[0, feature]
        centre[feature], spread[feature] = (
            mean,
            np.sqrt(abs(sums[2, feature] / sums[0, feature] - mean * mean)),
        )
    return centre, spread, period * weight / max(micros.total, weight)


@kernel
def name_groups(micros: MicroClusters, groups: I64, roster: Roster, period: float, motion: Motion) -> None:
    """Each id stays with the group that holds most of its weight. Other groups get new ones."""
    slots, count = micros.slots, len(groups)
    held, weights, proven = np.zeros(count), np.zeros(count), np.zeros(count)
    heirs, kept = np.empty(len(roster.ids), np.int64), np.empty(count, np.int64)
    for slot in range(len(heirs)):
        heirs[slot] = NONE
    for micro in range(count):
        kept[micro] = NO_CLUSTER
        if micro == 0 or micros.weights[micro] == 0:
            continue
        weights[groups[micro]] += micros.weights[micro]
        proven[groups[micro]] += (micros.proven[micro] or micros.ages[micro] > PROOF) * (micros.apart[micro] / STRAY + (micros.slots[micro] == NO_CLUSTER))
        for other in range(1, count):
            if groups[other] == groups[micro] and slots[other] == slots[micro]:
                held[micro] += micros.weights[other]
        if heirs[slots[micro]] == NONE or held[micro] > held[heirs[slots[micro]]]:
            heirs[slots[micro]] = micro
    for slot in range(1, len(heirs)):
        if heirs[slot] != NONE:
            rival = kept[groups[heirs[slot]]]
            if rival == NO_CLUSTER or held[heirs[slot]] > held[heirs[rival]]:
                kept[groups[heirs[slot]]] = slot
    for slot in range(1, len(heirs)):
        if heirs[slot] == NONE:
            motion.halt(slot)
        if roster.states[slot] == LIVE and heirs[slot] == NONE:
            roster.retire(slot)
        elif heirs[slot] != NONE and kept[groups[heirs[slot]]] != slot:
            roster.merge(slot, kept[groups[heirs[slot]]])
    for micro in range(1, count):
        if micros.weights[micro] == 0:
            continue
        top = groups[micro]
        if kept[top] == NO_CLUSTER and proven[top] >= 1:
            centre, spread, size = outline(micros, groups, top, period)
            parent = slots[micro] if roster.states[slots[micro]] == LIVE else NO_CLUSTER
            kept[top] = roster.admit(centre, spread, size, np.int64(parent))
            if kept[top] != NO_CLUSTER:
                motion.inherit(kept[top], np.int64(parent))
        if kept[top] != NO_CLUSTER:
            micros.apart[micro] = 0
        if kept[top] != NO_CLUSTER or roster.states[slots[micro]] != LIVE:
            slots[micro] = kept[top]


@kernel
def describe_clusters(micros: MicroClusters, roster: Roster, period: float) -> None:
    groups = np.empty(micros.used, np.int64)
    for micro in range(micros.used):
        groups[micro] = micros.slots[micro]
    for slot in range(1, len(roster.ids)):
        if roster.states[slot] == LIVE:
            centre, spread, size = outline(micros, groups, slot, period)
            if size > 0:
                roster.describe(slot, centre, spread, size)
