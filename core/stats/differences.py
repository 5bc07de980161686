"""How each feature changes from one row to the next."""

from typing import NamedTuple

import numpy as np

from driftnest.core.compiled import F32, F64, kernel


class Differences(NamedTuple):
    """By feature."""

    rises: F64
    falls: F64
    mean_size: F64  # of the differences, including those of 0


@kernel
def successive_differences(rows: F32, limits: F32) -> Differences:
    """Of each feature's values in order, skipping missing ones. A difference over its limit is left out."""
    width = rows.shape[1]
    rises, falls, sizes, counts = np.zeros(width), np.zeros(width), np.zeros(width), np.zeros(width)
    previous = np.zeros(width, np.float32)
    previous[:] = np.nan
    for row in range(len(rows)):
        for feature in range(width):
            value = rows[row, feature]
            difference = value - previous[feature]
            counted = abs(difference) <= limits[feature]
            rises[feature] += counted & (difference > 0)
            falls[feature] += counted & (difference < 0)
            sizes[feature] += abs(difference) if counted else np.float32(0)
            counts[feature] += counted
            previous[feature] = previous[feature] if np.isnan(value) else value
    for feature in range(width):
        sizes[feature] /= max(counts[feature], 1.0)
    return Differences(rises, falls, sizes)
