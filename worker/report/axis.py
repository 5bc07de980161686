"""Where things go along a report's horizontal axis: by time if times run forward, else by offset."""

import bisect

import numpy as np

from driftnest.core.compiled import F64, I64
from driftnest.core.interface.batch import NO_TIME

MILLISECOND = 1000
LEAST_IN_ORDER = 0.75  # the share of the edges' times that must run forward
OUTLIER_SPANS = 10  # a first or last time is ignored if it lies this many times the rest's span away


class Axis:
    """`edges` are those of the bins, in milliseconds since 1970 if `timed`, else as offsets."""

    def __init__(self, offsets: I64, times: I64) -> None:
        self._offsets, self.first_offset = offsets, offsets.item(0)
        valid = _without_outlying_ends(_longest_increasing(times), times)
        self.timed = len(valid) >= max(2, LEAST_IN_ORDER * len(times))
        self.edges = (
            _interpolated(offsets, times / MILLISECOND, valid) if self.timed else offsets.astype(float)
        )

    def position(self, offset: int, time: int | None) -> float:
        return self.positions(np.array([offset]), np.array([NO_TIME if time is None else time])).item()

    def positions(self, offsets: I64, times: I64) -> F64:
        """A point's own time counts only within the bin that its offset is in."""
        after = np.searchsorted(self._offsets, offsets, "right").clip(1, len(self.edges) - 1)
        by_time = np.clip(times / MILLISECOND, self.edges[after - 1], self.edges[after])
        by_offset = np.interp(offsets, self._offsets, self.edges)
        return np.where(self.timed & (times != NO_TIME), by_time, by_offset)


def _longest_increasing(times: I64) -> list[int]:
    """Indexes of a longest strictly rising subsequence, by patience sorting."""
    chains: list[list[int]] = [[]]
    for index in np.flatnonzero(times != NO_TIME).tolist():
        length = bisect.bisect_left(chains, times[index], lo=1, key=lambda chain: times[chain[-1]])
        chains[length : length + 1] = [[*chains[length - 1], index]]
    return chains[-1]


def _without_outlying_ends(rising: list[int], times: I64) -> list[int]:
    if len(rising) < 5:
        return rising
    first, second, *_, last_but_one, last = times[rising].tolist()
    far = OUTLIER_SPANS * (last_but_one - second)
    return rising[second - first > far : len(rising) - (last - last_but_one > far)]


def _interpolated(offsets: I64, times: F64, valid: list[int]) -> F64:
    """The valid times, with the others interpolated or extrapolated from their offsets."""
    first, last = valid[0], valid[-1]
    pace = (times[last] - times[first]) / max(offsets[last] - offsets[first], 1)
    beyond = offsets - np.clip(offsets, offsets[first], offsets[last])
    return np.interp(offsets, offsets[valid], times[valid]) + pace * beyond
