"""Dissolves groups that k-means leaves behind, but that are not clusters."""

import numpy as np

from driftnest.core.cluster.uiclust.clustering import Clustering, assign
from driftnest.core.cluster.uiclust.parameters import TrainingParameters
from driftnest.core.compiled import F32, kernel
from driftnest.core.compiled.vectors import squared_distance, weighted_product
from driftnest.core.stats.partition import NO_GROUP, Partition, argmax, dissolve, nonzero


@kernel
def drop_small(groups: Partition, smallest: int, keep: int) -> None:
    """Groups of fewer than `smallest` rows go, smallest first, while more than `keep` exist."""
    count = len(nonzero(groups.sizes))
    for size in range(1, smallest):
        for group in range(len(groups.sizes)):
            if groups.sizes[group] == size and count > keep:
                dissolve(groups, group)
                count -= 1


@kernel
def drop_wild(groups: Partition, parameters: TrainingParameters) -> None:
    """Drop far groups if their rows are few. The scaler clips wild values, so they look like a cluster."""
    sizes, centres, largest = groups.sizes, groups.centres, argmax(groups.sizes)
    far, rows = np.zeros(len(sizes), np.int32), 0
    for group in nonzero(sizes):
        far[group] = squared_distance(centres[group], centres[largest]) > parameters.wild_distance**2
        rows += sizes[group] * far[group]
    if rows < parameters.most_wild * len(groups.rows):
        for group in nonzero(far):
            dissolve(groups, group)


@kernel
def drop_background(model: Clustering, parameters: TrainingParameters) -> None:
    """Drop scattered noise: a small, wide group whose radius takes in a larger and far narrower one."""
    rows, _, sizes, centres = model.groups
    squared_radii, groups = model.squared_radii, nonzero(sizes)
    for group in groups:
        for other in groups:
            if 0 < sizes[group] < min(sizes[other], parameters.most_background * len(rows)):
                distance = weighted_product(centres[other], centres[other], centres[group], model.weights)
                if (
                    max(distance, parameters.background_width**2 * squared_radii[other])
                    < squared_radii[group]
                ):
                    dissolve(model.groups, group)


@kernel
def drop_artefacts(model: Clustering, parameters: TrainingParameters) -> bool:
    """Drop groups that missing values have made, such as from one cluster's x and another's y.

    Their rows lack many of their centre's features, and other groups reach most of them. True if any went.
    """
    rows, labels, sizes, _ = model.groups
    missing, new_labels, dropped = _shares_missing(model.groups), np.zeros(len(rows), np.int32), False
    while missing[argmax(missing)] > parameters.artefact_missing:
        group = argmax(missing)
        size, taken = sizes[group], 0
        sizes[group] = missing[group] = 0
        others = nonzero(sizes)
        for row in range(len(rows)):
            if labels[row] == group:
                new_labels[row] = assign(model, rows[row], False, others)
                taken += new_labels[row] != NO_GROUP
        if taken < parameters.artefact_taken * size or size > parameters.largest_artefact * len(rows):
            sizes[group] = size
            continue
        dropped = True
        for row in range(len(rows)):
            if labels[row] == group:
                labels[row] = new_labels[row]
                if new_labels[row] != NO_GROUP:
                    sizes[new_labels[row]] += 1
    return dropped


@kernel
def _shares_missing(groups: Partition) -> F32:
    """For each group, the share of its centre's features that its rows lack."""
    rows, labels, _, centres = groups
    missing, known = np.zeros(len(centres), np.float32), np.zeros(len(centres), np.float32)
    for row in range(len(rows)):
        for feature in range(rows.shape[1]):
            if labels[row] != NO_GROUP and not np.isnan(centres[labels[row], feature]):
                known[labels[row]] += 1
                missing[labels[row]] += np.isnan(rows[row, feature])
    for group in range(len(centres)):
        missing[group] /= max(known[group], 1)
    return missing
