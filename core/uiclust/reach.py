"""DistClust's rule: a point belongs to the nearest cluster whose radius reaches it.

The paper's radius is the distance to the farthest member, which one wild point can stretch without
limit. Here it is the members' mean distance plus four standard deviations of that distance.
"""

import numpy as np

from driftnest.core.compiled import F32, I32, kernel
from driftnest.core.vectors import squared_distance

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
def unseen_distance(row: F32, spread: F32) -> float:
    """The squared distance that a member usually has in the features this row lacks."""
    total = 0.0
    for feature in range(len(row)):
        if np.isnan(row[feature]) and not np.isnan(spread[feature]):
            total += spread[feature] ** 2
    return total


@kernel
def nearest_in_reach(
    row: F32, complete: bool, candidates: I32, centres: F32, spreads: F32, limits: F32
) -> tuple[int, float]:
    """The row's cluster and squared distance, or NOBODY. `limits` are squared radii."""
    best, nearest, reached = NOBODY, np.inf, 0.0
    for cluster in candidates:
        distance = squared_distance(row, centres[cluster])
        if distance < nearest and distance <= limits[cluster]:
            whole = distance if complete else distance + unseen_distance(row, spreads[cluster])
            if whole <= limits[cluster]:
                best, nearest, reached = cluster, distance, whole
    return best, reached
