"""A sample of points laid out feature by feature, so that loops over its points are vectorised.

`sample[VALUES, feature]` holds offsets from the sample's mean, with 0 for a missing value, and
`sample[KNOWN, feature]` holds 1 where there is a value.
"""

import numpy as np

from driftnest.core.compiled import F32, kernel
from driftnest.core.vectors import weighted_product

VALUES, KNOWN = range(2)


@kernel
def filled(length: int, value: float) -> F32:
    row = np.empty(length, np.float32)
    for index in range(length):
        row[index] = value
    return row


@kernel
def measure(sample: F32, centre: F32, precisions: F32, with_volume: bool, costs: F32) -> None:
    """Each point's squared distance from a centre in radii or, `with_volume`, its cost under that bell."""
    for point in range(len(costs)):
        costs[point] = 0
    for feature in range(len(centre)):
        values, known = sample[VALUES, feature], sample[KNOWN, feature]
        middle, precision = centre[feature], precisions[feature]
        volume = -np.log(precision) if with_volume else np.float32(0)
        for point in range(len(costs)):
            gap = values[point] - middle
            costs[point] += known[point] * (precision * gap * gap + volume)


@kernel
def copy_point(sample: F32, point: int, target: F32) -> None:
    for feature in range(len(target)):
        target[feature] = sample[VALUES, feature, point]
