"""DistClust's rule: a point belongs to the nearest cluster whose radius reaches it.

The paper's radius is the distance to the farthest member, which one wild point can stretch without
limit. Here it is the members' mean distance plus some standard deviations of that distance.
"""

import numpy as np

from driftnest.core.cluster.uiclust.parameters import RadiusParameters
from driftnest.core.compiled import F32, I32, kernel
from driftnest.core.compiled.vectors import weighted_product
from driftnest.core.stats.partition import NO_GROUP


@kernel
def squared_radius(
    spread: F32, weights: F32, mean_to_rms: float, members: float, parameters: RadiusParameters
) -> float:
    """`mean_to_rms` is the members' mean distance over their root-mean-square distance."""
    mean_square = np.float64(0)
    for feature in range(len(spread)):
        mean_square += 0.0 if np.isnan(spread[feature]) else weights[feature] * spread[feature] ** 2
    in_rms = mean_to_rms + parameters.deviations * np.sqrt(max(1 - mean_to_rms * mean_to_rms, 0.0))
    widening = 1 + parameters.small_sample / max(members, 1.0)
    return float(max(mean_square * (in_rms * widening) ** 2, parameters.smallest**2))


@kernel
def share_present(rows: F32) -> float:
    """The share of values that are not missing."""
    missing = 0
    for row in range(len(rows)):
        for feature in range(rows.shape[1]):
            missing += np.isnan(rows[row, feature])
    return 1 - missing / rows.size


@kernel
def nearest_within_radius(
    row: F32, complete: bool, candidates: I32, centres: F32, spreads: F32, squared_radii: F32, weights: F32
) -> tuple[int, float]:
    """The row's cluster, or NO_GROUP, and its squared distance with missing values imputed."""
    best, nearest, best_imputed = NO_GROUP, np.inf, 0.0
    for cluster in candidates:
        imputed = distance = weighted_product(row, row, centres[cluster], weights)
        if not complete and distance < nearest:
            lacking, unknown, shared = _missing_terms(row, spreads[cluster], weights)
            imputed, distance = imputed + lacking if shared else np.inf, distance + unknown
        wins = (distance < nearest) & (imputed <= squared_radii[cluster])  # A branch would be mispredicted.
        best, nearest, best_imputed = (
            cluster if wins else best,
            distance if wins else nearest,
            imputed if wins else best_imputed,
        )
    return best, best_imputed


@kernel
def _missing_terms(row: F32, spread: F32, weights: F32) -> tuple[float, float, bool]:
    """What missing features add to a squared distance, and whether the row and the cluster share any.

    First, the cluster's variance in features that the row lacks, which counts against the radius. Then
    1 for each feature that the cluster has never seen, which counts in the choice between clusters.
    """
    lacking = unknown = shared = 0.0
    for feature in range(len(row)):
        given, known = not np.isnan(row[feature]), not np.isnan(spread[feature])
        lacking += weights[feature] * spread[feature] ** 2 if known & (not given) else 0.0
        unknown += given & (not known)
        shared += given & known
    return lacking, unknown, shared > 0
