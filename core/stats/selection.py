"""Order statistics of a few values. numba's own sorting takes seconds to compile."""

import numpy as np

from driftnest.core.compiled import F64, I64, kernel


@kernel
def smallest(values: F64, count: int) -> I64:
    """The places of the `count` smallest finite values, or of all if there are fewer, in rising order."""
    places, found, limit = np.empty(count, np.int64), 0, np.inf
    for place in range(len(values)):
        if values[place] < limit:
            found = min(found + 1, count)
            rank = found - 1
            while rank > 0 and values[places[rank - 1]] > values[place]:
                places[rank] = places[rank - 1]
                rank -= 1
            places[rank] = place
            limit = values[places[-1]] if found == count else np.inf
    return places[:found]


@kernel
def kth_smallest(values: F64, k: int) -> float:
    """Counted from 1. Infinite if there are not that many finite values."""
    places = smallest(values, k)
    return float(values[places[-1]]) if len(places) == k else np.inf
