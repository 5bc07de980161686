"""DistClust's rule: a point belongs to the nearest cluster whose radius reaches it.

The paper's radius is the distance to the farthest member, which one wild point can stretch without
limit. Here it is the members' mean distance plus four standard deviations of that distance.
"""

import numpy as np

from driftnest.core.compiled import F32, I32, kernel
from driftnest.core.compiled.vectors import weighted_product

NOBODY = -1
_DEVIATIONS = 4.0
_SMALLEST_RADIUS = 0.02


@kernel
def squared_radius(variance: float, roundness: float, members: float) -> float:
    """`variance` is the mean squared distance, and `roundness` the mean distance over its root."""
    stretch = roundness + _DEVIATIONS * np.sqrt(max(1 - roundness * roundness, 0.0))
    doubt = 1 + 5 / max(members, 1.0)  # A few members understate how far the next may fall.
    return max(variance * (stretch * doubt) ** 2, _SMALLEST_RADIUS**2)


@kernel
def share_present(rows: F32) -> float:
    gaps = 0
    for row in range(len(rows)):
        for feature in range(rows.shape[1]):
            gaps += np.isnan(rows[row, feature])
    return 1 - gaps / rows.size


@kernel
def variance_of(spread: F32, weights: F32) -> float:
    """The mean squared distance of a cluster's members."""
    total = 0.0
    for feature in range(len(spread)):
        total += 0.0 if np.isnan(spread[feature]) else weights[feature] * spread[feature] ** 2
    return total


@kernel
def nearest_in_reach(
    row: F32, complete: bool, candidates: I32, centres: F32, spreads: F32, limits: F32, weights: F32
) -> tuple[int, float]:
    """The row's cluster and squared distance, or NOBODY. `limits` are squared radii."""
    best, nearest, reached = NOBODY, np.inf, 0.0
    for cluster in candidates:
        whole = distance = weighted_product(row, row, centres[cluster], weights)
        if not complete and distance < nearest:
            unseen, unknown, shared = _gaps(row, spreads[cluster], weights)
            whole, distance = whole + unseen if shared else np.inf, distance + unknown
        wins = (distance < nearest) & (whole <= limits[cluster])  # Branches here would be mispredicted.
        best, nearest, reached = (
            cluster if wins else best,
            distance if wins else nearest,
            whole if wins else reached,
        )
    return best, reached


@kernel
def _gaps(row: F32, spread: F32, weights: F32) -> tuple[float, float, bool]:
    """What missing features add to a squared distance, and whether the row and cluster share any.

    One that the row lacks counts towards the radius, as much as it does for a member. One that the
    cluster has never seen counts against choosing it, or a cluster would gain by knowing less.
    """
    unseen = unknown = shared = 0.0
    for feature in range(len(row)):
        given, known = not np.isnan(row[feature]), not np.isnan(spread[feature])
        unseen += weights[feature] * spread[feature] ** 2 if known & (not given) else 0.0
        unknown += given & (not known)
        shared += given & known
    return unseen, unknown, shared > 0
