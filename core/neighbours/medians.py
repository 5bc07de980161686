"""Medians of arrays in which NaN is a missing value. They are many times quicker than NumPy's own."""

import numpy as np

from driftnest.core.compiled import F64, I64

MAD_TO_DEVIATION = 1.4826


def median(values: F64, axis: int = -1) -> F64:
    """NaN where there are no values. The axis is kept, with a length of 1."""
    ordered, count = _ordered(values, axis)
    return (_pick(ordered, (count - 1) // 2, axis) + _pick(ordered, count // 2, axis)) / 2


def median_of_others(values: F64) -> F64:
    """For each row, the median of all the other rows. NaN unless at least two of those have a value."""
    ordered, count = _ordered(values, 0)
    below, middle, above = (_pick(ordered, count // 2 + step, 0) for step in (-1, 0, 1))
    # Taking a value out moves the middle half a place, away from it.
    of_odd = np.where(
        values < middle, middle + above, np.where(values > middle, below + middle, below + above)
    )
    of_rest = np.where(count % 2 == 1, of_odd / 2, np.where(values < middle, middle, below))
    of_all = np.where(count % 2 == 1, middle, (below + middle) / 2)
    absent = np.isnan(values)
    return np.where(count + absent >= 3, np.where(absent, of_all, of_rest), np.nan)


def scatter(deviations: F64) -> F64:
    """The standard deviation along the last axis, from the median absolute deviation."""
    return MAD_TO_DEVIATION * median(abs(deviations))


def mean(values: F64, axis: int | tuple[int, ...] = -1) -> F64:
    """NaN where there are no values."""
    known = ~np.isnan(values)
    count = known.sum(axis)
    return np.where(known, values, 0).sum(axis) / np.where(count > 0, count, np.nan)


def _ordered(values: F64, axis: int) -> tuple[F64, I64]:
    return np.sort(values, axis), (~np.isnan(values)).sum(axis, keepdims=True)


def _pick(ordered: F64, places: I64, axis: int) -> F64:
    return np.take_along_axis(ordered, np.minimum(np.maximum(places, 0), ordered.shape[axis] - 1), axis)
