"""Dissolves groups that k-means leaves behind, but that are no clusters."""

import numpy as np

from driftnest.core.cluster.uiclust.kmeans import Groups, existing, largest, relabel
from driftnest.core.cluster.uiclust.reach import NOBODY, nearest_in_reach
from driftnest.core.compiled import F32, kernel
from driftnest.core.compiled.vectors import squared_distance, weighted_product

SMALLEST_CLUSTER = 4
_MOST_NOISE = 0.15  # of the rows
_THINNER = 4.0  # times the radius
_WILD_DISTANCE, _MOST_WILD = 1000.0, 0.03
_MUCH_UNSEEN, _MOSTLY, _LARGEST_PHANTOM = 0.35, 0.8, 0.25


@kernel
def drop_crumbs(groups: Groups, smallest: int, spare: int) -> None:
    """Groups of fewer than `smallest` rows go, smallest first, while more than `spare` exist."""
    count = len(existing(groups.sizes))
    for size in range(1, smallest):
        for group in range(len(groups.sizes)):
            if groups.sizes[group] == size and count > spare:
                relabel(groups, group, NOBODY)
                count -= 1


@kernel
def drop_wild(groups: Groups) -> None:
    """Wild values all lie at the end of the scale, so a few of them look like a tight cluster."""
    sizes, centres, main = groups.sizes, groups.centres, largest(groups.sizes)
    far, rows = np.zeros(len(sizes), np.int32), 0
    for group in existing(sizes):
        far[group] = squared_distance(centres[group], centres[main]) > _WILD_DISTANCE**2
        rows += sizes[group] * far[group]
    if rows < _MOST_WILD * len(groups.rows):
        for group in existing(far):
            relabel(groups, group, NOBODY)


@kernel
def drop_background(model: Groups) -> None:
    """Scattered noise forms a small, thin group whose radius takes in a larger and far denser one."""
    sizes, centres, limits, groups = model.sizes, model.centres, model.limits, existing(model.sizes)
    for group in groups:
        for other in groups:
            if 0 < sizes[group] < min(sizes[other], _MOST_NOISE * len(model.rows)):
                distance = weighted_product(centres[other], centres[other], centres[group], model.weights)
                if max(distance, _THINNER**2 * limits[other]) < limits[group]:
                    relabel(model, group, NOBODY)


@kernel
def drop_phantoms(model: Groups) -> bool:
    """Rows with gaps can agree on a place where no point is: one's x with another's y.

    Such a group's rows lack much of its centre, and others would take most of them. True if any did.
    """
    rows, labels, sizes, centres, spreads, _, limits, weights = model
    unseen, takers, dropped = _shares_unseen(model), np.zeros(len(rows), np.int32), False
    while unseen[largest(unseen)] > _MUCH_UNSEEN:
        group = largest(unseen)
        size, taken = sizes[group], 0
        sizes[group] = unseen[group] = 0
        others = existing(sizes)
        for row in range(len(rows)):
            if labels[row] == group:
                takers[row] = nearest_in_reach(rows[row], False, others, centres, spreads, limits, weights)[0]
                taken += takers[row] != NOBODY
        if taken < _MOSTLY * size or size > _LARGEST_PHANTOM * len(rows):
            sizes[group] = size
            continue
        dropped = True
        for row in range(len(rows)):
            if labels[row] == group:
                labels[row] = takers[row]
                if takers[row] != NOBODY:
                    sizes[takers[row]] += 1
    return dropped


@kernel
def _shares_unseen(model: Groups) -> F32:
    """For each group, the share of its centre's features that its rows lack."""
    rows, labels, centres = model.rows, model.labels, model.centres
    lacking, known = np.zeros(len(centres), np.float32), np.zeros(len(centres), np.float32)
    for row in range(len(rows)):
        for feature in range(rows.shape[1]):
            if labels[row] != NOBODY and not np.isnan(centres[labels[row], feature]):
                known[labels[row]] += 1
                lacking[labels[row]] += np.isnan(rows[row, feature])
    for group in range(len(centres)):
        lacking[group] /= max(known[group], 1)
    return lacking
