"""A trained model: groups of rows, each with a spread and a radius."""

from typing import NamedTuple

import numpy as np

from driftnest.core.cluster.uiclust.assignment import nearest_within_radius, squared_radius
from driftnest.core.cluster.uiclust.parameters import RadiusParameters, TrainingParameters
from driftnest.core.compiled import F32, I32, kernel
from driftnest.core.compiled.vectors import weighted_product
from driftnest.core.stats.partition import NO_GROUP, Partition, group_variances, nonzero, update_centres


class Clustering(NamedTuple):
    groups: Partition
    spreads: F32  # standard deviations
    mean_to_rms: F32  # the members' mean distance over their root-mean-square distance
    squared_radii: F32
    weights: F32  # of the features in squared distances


@kernel
def clustering_of(groups: Partition, weights: F32) -> Clustering:
    """Its spreads and radii are unset until `refine`."""
    count, spreads = len(groups.sizes), np.zeros(groups.centres.shape, np.float32)
    return Clustering(groups, spreads, np.zeros(count, np.float32), np.zeros(count, np.float32), weights)


@kernel
def assign(model: Clustering, row: F32, complete: bool, candidates: I32) -> int:
    """The nearest of these groups whose radius reaches the row, or NO_GROUP."""
    groups, spreads, _, squared_radii, weights = model
    return nearest_within_radius(row, complete, candidates, groups.centres, spreads, squared_radii, weights)[
        0
    ]


@kernel
def refine(model: Clustering, complete: bool, steps: int, parameters: TrainingParameters) -> None:
    """Lloyd's algorithm, in which a row outside every radius moves no centre."""
    rows, labels, sizes, _ = model.groups
    _measure(model, parameters.radius)
    for _step in range(steps):
        candidates, moves = nonzero(sizes), 0
        for row in range(len(rows)):
            group = assign(model, rows[row], complete, candidates)
            moves += group != labels[row]
            labels[row] = group
        if moves > 0:
            _measure(model, parameters.radius)
        if moves / len(rows) <= parameters.tolerance:
            return


@kernel
def _measure(model: Clustering, parameters: RadiusParameters) -> None:
    """Work out each group's centre, spread and radius from the labels."""
    groups, spreads, mean_to_rms, squared_radii, weights = model
    rows, labels, sizes, centres = groups
    update_centres(groups)
    group_variances(groups, spreads)
    sums, squares = np.zeros(len(sizes), np.float32), np.zeros(len(sizes), np.float32)  # of distances
    for row in range(len(rows)):
        if labels[row] != NO_GROUP:
            square = weighted_product(rows[row], rows[row], centres[labels[row]], weights)
            sums[labels[row]] += np.sqrt(square)
            squares[labels[row]] += square
    for group in nonzero(sizes):
        for feature in range(rows.shape[1]):
            spreads[group, feature] = np.sqrt(spreads[group, feature])
        mean_to_rms[group] = sums[group] / max(np.sqrt(squares[group] * sizes[group]), 1e-12)
        members = float(sizes[group])
        squared_radii[group] = squared_radius(
            spreads[group], weights, mean_to_rms[group], members, parameters
        )
