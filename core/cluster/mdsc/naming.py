"""Gives groups of micro-clusters their registry slots, so that ids outlast splits and merges."""

import numpy as np

from driftnest.core.cluster.mdsc.colony import Colony
from driftnest.core.cluster.mdsc.micro import BUFFER, MicroClusters
from driftnest.core.cluster.mdsc.rows import filled
from driftnest.core.cluster.registry import LIVE, NO_CLUSTER, ClusterRegistry
from driftnest.core.compiled import F32, I32, I64, kernel

PROOF = 24.0  # points that vouch for a micro-cluster that has not been searched for nests
PROMINENCE = 2.4  # the log of how much denser than any background it must be, too
ADJOINING = 42.0  # the gap within which a newborn is beside a cluster
BREAKAWAY = 12.0  # points that a piece of a cluster must take apart from it to become its own
SETTLING = 500.0  # in a crowd, whose trails flicker, the square of its members over this is added
MOST_SETTLED = 20000.0


@kernel
def adopt_neighbours(colony: Colony) -> None:
    """A newborn beside a cluster starts as part of it, and needs a barrier to become its own."""
    micros, trails = colony.micros, colony.trails
    for micro in range(1, micros.used):
        if micros.slots[micro] == NO_CLUSTER and is_vouched_for(micros, micro):
            narrowest = ADJOINING
            for trail in range(trails.degrees[micro]):
                slot, gap = micros.slots[trails.neighbour(micro, trail)], trails.gap(micro, trail)
                if slot != NO_CLUSTER and gap < narrowest:
                    micros.slots[micro], narrowest = slot, gap


@kernel
def is_vouched_for(micros: MicroClusters, micro: int) -> bool:
    if micros.weights[micro] == 0 or not (micros.proven[micro] or micros.ages[micro] > PROOF):
        return False
    return micros.weights[BUFFER] == 0 or micros.denser_by(micro, BUFFER) > PROMINENCE


@kernel
def name_groups(colony: Colony, groups: I64, registry: ClusterRegistry, period: float) -> None:
    """Each id stays with the group that holds most of its weight. Other groups earn new ones."""
    micros = colony.micros
    kept, slots = pass_on_ids(colony, groups, registry), micros.slots
    proofs = proofs_of(colony, groups, registry)
    for micro in range(1, micros.used):
        if micros.weights[micro] == 0:
            continue
        head, parent = (
            groups[micro],
            micros.slot_of(micro) if registry.states[slots[micro]] == LIVE else NO_CLUSTER,
        )
        if kept[head] == NO_CLUSTER and proofs[head] >= 1:
            centre, spread, size = outline(micros, groups, head, period)
            kept[head] = registry.admit(centre, spread, size, parent)
            colony.motion.inherit(kept[head], parent * (kept[head] != NO_CLUSTER))
        if kept[head] == NO_CLUSTER:
            slots[micro] = parent
        else:
            slots[micro], micros.apart[micro] = kept[head], 0


@kernel
def pass_on_ids(colony: Colony, groups: I64, registry: ClusterRegistry) -> I64:
    """The slot that each group keeps. The others have merged into it, or have no micro-cluster left."""
    heirs, held = heirs_of(colony.micros, groups, len(registry.ids))
    kept = np.zeros(len(groups), np.int64)
    for slot in range(1, len(heirs)):
        if held[slot] > held[kept[heirs[slot]]]:
            kept[heirs[slot]] = slot
    for slot in range(1, len(heirs)):
        if registry.states[slot] == LIVE and kept[heirs[slot]] != slot:
            colony.motion.halt(slot)
            if heirs[slot] == BUFFER:
                registry.retire(slot)
            else:
                registry.merge(slot, kept[heirs[slot]])
    return kept


@kernel
def heirs_of(micros: MicroClusters, groups: I64, slot_count: int) -> tuple[I64, F32]:
    """For each slot, the group that holds most of its weight (BUFFER if none does), and that weight."""
    heirs, held, slots = np.zeros(slot_count, np.int64), filled(slot_count, 0.0), micros.slots
    for micro in range(1, len(groups)):
        slot, weight = slots[micro], np.float32(0)
        if slot != NO_CLUSTER and micros.weights[micro] > 0 and heirs[slot] != groups[micro]:
            for other in range(micro, len(groups)):
                weight += micros.weights[other] * ((groups[other] == groups[micro]) & (slots[other] == slot))
            if weight > held[slot]:
                heirs[slot], held[slot] = groups[micro], weight
    return heirs, held


@kernel
def proofs_of(colony: Colony, groups: I64, registry: ClusterRegistry) -> F32:
    """For each group, how much it has shown of what an id of its own takes."""
    micros, trails, crowds = colony.micros, colony.trails, filled(len(registry.ids), 0.0)
    proofs, touching = filled(len(groups), 0.0), filled(len(groups), 0.0)
    for micro in range(1, len(groups)):
        crowds[micros.slots[micro]] = max(crowds[micros.slots[micro]], micros.crowds[micro])
        for trail in range(trails.degrees[micro]):
            if (
                groups[trails.neighbour(micro, trail)] != groups[micro]
                and trails.gap(micro, trail) < ADJOINING
            ):
                touching[groups[micro]] = 1
    for micro in range(1, len(groups)):
        slot = micros.slots[micro]
        if is_vouched_for(micros, micro):
            flicker = max(crowds[slot], 1 - micros.trust) * touching[groups[micro]]
            needed = BREAKAWAY + flicker * min((registry.members[slot] / SETTLING) ** 2, MOST_SETTLED)
            proofs[groups[micro]] += 1 if slot == NO_CLUSTER else micros.apart[micro] / needed
    return proofs


@kernel
def outline(micros: MicroClusters, groups: I32 | I64, chosen: int, period: float) -> tuple[F32, F32, float]:
    """A group's centre, spread and points in a period."""
    width, weight = len(micros.floors), 0.0
    shares, sums, squares = np.zeros(width), np.zeros(width), np.zeros(width)
    for micro in range(1, micros.used):
        if groups[micro] == chosen and micros.weights[micro] > 0:
            weight += micros.weights[micro]
            for feature in range(width):
                share = np.float64(micros.weights[micro]) * (micros.seen[micro, feature] > 0.1)
                position = np.float64(micros.centres[micro, feature])
                shares[feature] += share
                sums[feature] += share * position
                squares[feature] += share * (position * position + micros.variances[micro, feature])
    centre, spread = filled(width, 0.0), filled(width, 0.0)
    for feature in range(width):
        mean = sums[feature] / shares[feature]
        centre[feature], spread[feature] = (
            mean,
            np.sqrt(abs(squares[feature] / shares[feature] - mean * mean)),
        )
    return centre, spread, period * weight / max(micros.total, weight)


@kernel
def describe_clusters(micros: MicroClusters, registry: ClusterRegistry, period: float) -> None:
    for slot in range(1, len(registry.ids)):
        if registry.states[slot] == LIVE:
            centre, spread, size = outline(micros, micros.slots, slot, period)
            if size > 0:
                registry.describe(slot, centre, spread, size)
