"""Tests of a newly trained model, before it may replace the main one."""

import numpy as np

from driftnest.core.cluster.registry import NO_CLUSTER
from driftnest.core.cluster.uiclust.distclust import DistClust
from driftnest.core.cluster.uiclust.parameters import SwapParameters
from driftnest.core.cluster.uiclust.swap import Matching
from driftnest.core.compiled import I32, kernel
from driftnest.core.compiled.vectors import weighted_product
from driftnest.core.stats.partition import NO_GROUP, Partition, nonzero


@kernel
def count_outliers(labels: I32) -> int:
    count = 0
    for label in labels:
        count += label == NO_GROUP
    return count


@kernel
def has_drifted(groups: Partition, last_rows: int, parameters: SwapParameters) -> bool:
    """Whether some group has far fewer of the newest rows than its size predicts."""
    _, labels, sizes, _ = groups
    counts, total = np.zeros(len(sizes), np.int32), len(labels)
    for row in range(max(total - last_rows, 0), total):
        if labels[row] != NO_GROUP:
            counts[labels[row]] += 1
    drifted = False
    for group in range(len(counts)):
        expected = sizes[group] * last_rows / total
        drifted |= expected > parameters.absent_rows + parameters.absent_ratio * counts[group]
    return drifted and last_rows < total


@kernel
def is_better(main: DistClust, matching: Matching, k_is_given: bool, parameters: SwapParameters) -> bool:
    """Whether the new model has fewer outliers, leaves out other features, or has other clusters.

    With a given k, the last is replaced by a test of its squared error.
    """
    model, main_labels = matching.model, matching.main_labels
    rows, labels, sizes, centres = model.groups
    gained = count_outliers(main_labels) - count_outliers(labels) - parameters.fewer_outliers
    if main.count == 0 or gained / len(rows) > parameters.fewer_outliers_share:
        return True
    for feature in range(len(model.weights)):
        if (model.weights[feature] == 0) != (main.trained_weights[feature] == 0):
            return True
    groups = nonzero(sizes)
    if k_is_given:
        old_error = new_error = 0.0
        for index in range(len(rows)):
            row, slot, group = rows[index], main_labels[index], labels[index]
            if slot != NO_GROUP and group != NO_GROUP:
                old_error += weighted_product(row, row, main.registry.centres[slot], model.weights)
                new_error += weighted_product(row, row, centres[group], model.weights)
        return new_error < parameters.better_fit * old_error or len(groups) > main.count
    differs = False
    for group in groups:
        differs |= matching.slots[group] == NO_CLUSTER
    for slot in main.live():
        differs |= matching.outcomes[slot] >= 0
    return differs
