"""Component 1: k-means on a sample, with missing values and without the pull of wild points.

It starts from many more pieces than there are clusters and joins them, which finds small and
numerous clusters that k random seeds miss.
"""

from typing import NamedTuple

import numpy as np

from driftnest.core.cluster.uiclust.reach import NOBODY, nearest_in_reach, squared_radius, variance_of
from driftnest.core.cluster.uiclust.sample import scramble
from driftnest.core.compiled import F32, I32, kernel
from driftnest.core.compiled.vectors import squared_distance, weighted_product

_MOST_ROUNDS = 8


class Groups(NamedTuple):
    """Rows, and a grouping of them. A group whose size is 0 does not exist."""

    rows: F32
    labels: I32  # each row's group, or NOBODY
    sizes: I32
    centres: F32
    spreads: F32
    roundness: F32
    limits: F32  # squared radii
    weights: F32  # of the features in distances, once the groups are measured


@kernel
def no_groups(rows: F32, room: int) -> Groups:
    labels, shape = np.zeros(len(rows), np.int32), (room, rows.shape[1])
    labels[:] = NOBODY
    centres, spreads = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    roundness, limits = np.zeros(room, np.float32), np.zeros(room, np.float32)
    weights = np.zeros(rows.shape[1], np.float32)
    return Groups(rows, labels, np.zeros(room, np.int32), centres, spreads, roundness, limits, weights)


@kernel
def existing(sizes: I32) -> I32:
    found, count = np.zeros(len(sizes), np.int32), 0
    for group in range(len(sizes)):
        found[count] = group
        count += sizes[group] > 0
    return found[:count]


@kernel
def largest(sizes: I32 | F32) -> int:
    best = 0
    for group in range(len(sizes)):
        best = group if sizes[group] > sizes[best] else best
    return best


@kernel
def average(groups: Groups, target: F32, of_gaps: bool) -> None:
    """Each group's mean of each feature, or of its squared gap from the centre. NaN if never seen."""
    rows, labels, centres = groups.rows, groups.labels, groups.centres
    counts, sums = np.zeros(target.shape, np.float32), np.zeros(target.shape, np.float32)
    for row in range(len(rows)):
        group = labels[row]
        if group == NOBODY:
            continue
        for feature in range(rows.shape[1]):
            gap = rows[row, feature] - centres[group, feature]
            value = gap * gap if of_gaps else rows[row, feature]
            sums[group, feature] += np.float32(0) if np.isnan(value) else value
            counts[group, feature] += np.float32(0) if np.isnan(value) else np.float32(1)
    for group in range(len(target)):
        for feature in range(rows.shape[1]):
            target[group, feature] = sums[group, feature] / counts[group, feature]


@kernel
def recentre(groups: Groups) -> None:
    groups.sizes[:] = 0
    for group in groups.labels:
        if group != NOBODY:
            groups.sizes[group] += 1
    average(groups, groups.centres, False)


@kernel
def measure(groups: Groups) -> None:
    """Give each group its centre, spread and radius."""
    recentre(groups)
    rows, labels, sizes, centres, spreads, roundness, limits, weights = groups
    average(groups, spreads, True)
    roundness[:] = limits[:] = 0
    for row in range(len(rows)):
        if labels[row] != NOBODY:
            distance = weighted_product(rows[row], rows[row], centres[labels[row]], weights)
            roundness[labels[row]] += np.sqrt(distance)
            limits[labels[row]] += distance
    for group in existing(sizes):
        for feature in range(rows.shape[1]):
            spreads[group, feature] = np.sqrt(spreads[group, feature])
        roundness[group] /= max(np.sqrt(limits[group] * sizes[group]), 1e-12)
        variance = variance_of(spreads[group], weights)
        limits[group] = squared_radius(variance, roundness[group], float(sizes[group]))


@kernel
def settle(groups: Groups, complete: bool, rounds: int) -> None:
    """Lloyd's rounds, in which a row that no group reaches moves no centre."""
    rows, labels, sizes, centres, spreads, _, limits, weights = groups
    measure(groups)
    for _round in range(rounds):
        candidates, moves = existing(sizes), 0
        for row in range(len(rows)):
            group = nearest_in_reach(rows[row], complete, candidates, centres, spreads, limits, weights)[0]
            moves += group != labels[row]
            labels[row] = group
        if moves > 0:
            measure(groups)
        if 100 * moves <= len(rows):
            return


@kernel
def shatter(groups: Groups, complete: bool) -> None:
    """Cut the rows into as many pieces as there is room for, round k-means++ seeds."""
    rows, labels, centres = groups.rows, groups.labels, groups.centres
    labels[:] = 0
    recentre(groups)  # The mean only guides the choice of the first seed.
    distances, total = np.zeros(len(rows), np.float32), 0.0
    for row in range(len(rows)):
        distances[row] = squared_distance(rows[row], centres[0])
        total += distances[row]
    for piece in range(1, len(centres)):
        if total == 0:
            break
        seed = _weighted_choice(distances, total * scramble(piece))
        for feature in range(rows.shape[1]):
            value = rows[seed, feature]
            centres[piece, feature] = centres[labels[seed], feature] if np.isnan(value) else value
        total, centre = 0.0, centres[piece]
        for row in range(len(rows)):
            distance = squared_distance(rows[row], centre)
            closer = distance < distances[row] or piece == 1
            distances[row] = distance if closer else distances[row]
            labels[row] = piece if closer else labels[row]
            total += distances[row]
    recentre(groups)
    for _round in range(0 if complete else 3):  # Seeds with gaps were partly guessed.
        regroup(groups)


@kernel
def _weighted_choice(weights: F32, target: float) -> int:
    for index in range(len(weights)):
        target -= weights[index]
        if target < 0:
            return index
    return 0


@kernel
def regroup(groups: Groups) -> int:
    """One plain round of Lloyd's, and how many rows it moved. A centre's gaps are read as the origin."""
    rows, labels, centres, candidates = groups.rows, groups.labels, groups.centres, existing(groups.sizes)
    for group in candidates:
        for feature in range(rows.shape[1]):
            centres[group, feature] = 0 if np.isnan(centres[group, feature]) else centres[group, feature]
    moves = 0
    for row in range(len(rows)):
        best, nearest = NOBODY, np.inf
        for group in candidates:
            distance = squared_distance(rows[row], centres[group])
            if distance < nearest:
                best, nearest = group, distance
        moves += best != labels[row]
        labels[row] = best
    recentre(groups)
    return moves


@kernel
def members(groups: Groups, group: int) -> F32:
    rows, count = np.zeros((groups.sizes[group], groups.rows.shape[1]), np.float32), 0
    for row in range(len(groups.rows)):
        if groups.labels[row] == group:
            for feature in range(rows.shape[1]):
                rows[count, feature] = groups.rows[row, feature]
            count += 1
    return rows


@kernel
def bisect(rows: F32) -> Groups:
    """Two-means, started from a cut through the mean that faces the farthest row."""
    halves = no_groups(rows, 2)
    halves.labels[:] = 0
    recentre(halves)
    centres, far, farthest = halves.centres, 0, 0.0
    for row in range(len(rows)):
        distance = squared_distance(rows[row], centres[0])
        if distance > farthest:
            far, farthest = row, distance
    for feature in range(rows.shape[1]):
        step = 0.0 if np.isnan(rows[far, feature]) else (rows[far, feature] - centres[0, feature]) / 8
        centres[0, feature], centres[1, feature] = centres[0, feature] - step, centres[0, feature] + step
    halves.sizes[1] = 1
    for _round in range(_MOST_ROUNDS):
        if 50 * regroup(halves) < len(rows):
            break
    return halves


@kernel
def relabel(groups: Groups, old: int, new: int) -> None:
    labels = groups.labels
    for row in range(len(labels)):
        labels[row] = new if labels[row] == old else labels[row]
    groups.sizes[old] = 0


@kernel
def join(groups: Groups, group: int, into: int) -> None:
    centres, share = groups.centres, groups.sizes[group] / (groups.sizes[group] + groups.sizes[into])
    for feature in range(centres.shape[1]):
        ours, theirs = centres[into, feature], centres[group, feature]
        if not np.isnan(theirs):
            centres[into, feature] = theirs if np.isnan(ours) else ours + share * (theirs - ours)
    groups.sizes[into] += groups.sizes[group]
    relabel(groups, group, into)


@kernel
def join_down_to(groups: Groups, wanted: int) -> None:
    """Ward's method: join the pair that adds least to the squared error, until `wanted` are left."""
    sizes, centres, candidates = groups.sizes, groups.centres, existing(groups.sizes)
    partners, costs = np.zeros(len(sizes), np.int32), np.zeros(len(sizes), np.float32)
    last = into = NOBODY
    for _join in range(len(candidates) - wanted):
        cheapest = NOBODY
        for group in candidates:
            if sizes[group] == 0:
                continue
            if last == NOBODY or group == into or partners[group] == last or partners[group] == into:
                costs[group] = np.inf
                for other in candidates:
                    weight = sizes[group] * sizes[other] / (sizes[group] + sizes[other])
                    if other != group and weight > 0:
                        cost = weight * squared_distance(centres[group], centres[other])
                        if cost < costs[group]:
                            partners[group], costs[group] = other, cost
            if cheapest == NOBODY or costs[group] < costs[cheapest]:
                cheapest = group
        last, into = cheapest, partners[cheapest]
        join(groups, last, into)
