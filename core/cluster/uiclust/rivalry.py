"""Tests of a newly trained model, before it may replace the main one."""

import numpy as np

from driftnest.core.cluster.registry import NO_CLUSTER, ClusterRegistry
from driftnest.core.cluster.uiclust.distclust import DistClust
from driftnest.core.cluster.uiclust.handover import Handover
from driftnest.core.cluster.uiclust.kmeans import Groups, existing
from driftnest.core.cluster.uiclust.reach import NOBODY
from driftnest.core.compiled import I32, kernel
from driftnest.core.compiled.vectors import weighted_product

_BETTER_FIT = 0.7  # of the main model's squared error


@kernel
def count_outliers(labels: I32) -> int:
    count = 0
    for label in labels:
        count += label == NOBODY
    return count


@kernel
def has_drifted(model: Groups, last_rows: int) -> bool:
    """Whether the model has a cluster that its newest rows plainly lack."""
    counts, total = np.zeros(len(model.sizes), np.int32), len(model.labels)
    for row in range(max(total - last_rows, 0), total):
        if model.labels[row] != NOBODY:
            counts[model.labels[row]] += 1
    drifted = False
    for group in range(len(counts)):
        drifted |= last_rows < total and model.sizes[group] * last_rows / total > 8 + 10 * counts[group]
    return drifted


@kernel
def is_better(main: DistClust, registry: ClusterRegistry, handover: Handover, fixed_count: bool) -> bool:
    """Whether the model reaches more rows than the main one, or shows other clusters."""
    model, known, groups = handover.model, handover.known, existing(handover.model.sizes)
    if main.count == 0 or count_outliers(known) - count_outliers(model.labels) > 5 + len(known) / 100:
        return True
    if fixed_count:
        ours = theirs = 0.0
        for index in range(len(known)):
            row, group = model.rows[index], model.labels[index]
            if known[index] != NOBODY and group != NOBODY:
                ours += weighted_product(row, row, registry.centres[known[index]], model.weights)
                theirs += weighted_product(row, row, model.centres[group], model.weights)
        return theirs < _BETTER_FIT * ours or len(groups) > main.count
    differs = False
    for group in groups:
        differs |= handover.heirs[group] == NO_CLUSTER
    for slot in main.live():
        differs |= handover.fates[slot] >= 0
    return differs
