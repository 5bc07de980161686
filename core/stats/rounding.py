"""Finds the step of a metric that is rounded to evenly spaced levels, give or take a little jitter."""

import numpy as np

from driftnest.core.compiled import F64, kernel
from driftnest.core.stats.selection import smallest

GAPS = 4  # of about one size, so five levels


@kernel
def level_gap(values: F64) -> float:
    """The gap between levels, or 0 unless a quarter of the values repeat and the gaps are even."""
    order = smallest(values, len(values))  # leaves out NaN
    gaps, repeats = np.zeros(max(len(order), GAPS)), 0
    for rank in range(1, len(order)):
        gaps[rank] = values[order[rank - 1]] - values[order[rank]]  # negated, to find the largest
        repeats += gaps[rank] == 0
    widest = smallest(gaps, GAPS)
    gap = -gaps[widest[-1]]
    return float(gap) if 4 * repeats >= len(order) and gap > -0.7 * gaps[widest[1]] else 0.0
