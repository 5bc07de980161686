"""A bounded sample of recent points, which models are trained on."""

import numpy as np

from driftnest.core.cluster.registry import rescale_rows
from driftnest.core.compiled import F32, I64, State, array, kernel, reserve

FEWEST_ROWS = 512
_ROWS_FOR_A_PERIOD = 4096
_ROWS_FOR_A_CLUSTER = 14
_MOST_VALUES = 2**21
_PERIODS_COVERED = 3
_EMPTY = -1


@kernel
def scramble(number: int) -> float:
    """A number in [0, 1) that looks random, and is always the same for `number` (SplitMix64)."""
    bits = np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(bits >> np.uint64(11)) / 2.0**53


class Sample(State):
    """A ring of rows. Long periods are thinned at random, so that it spans about three of them."""

    AXES = {"sampled": FEWEST_ROWS}

    seen: int = 0  # points offered so far; a point's position in the stream is its number
    rows: F32 = array("sampled", "feature", fill=np.nan)
    positions: I64 = array("sampled", fill=_EMPTY)
    cursor: int = 0

    @kernel
    def offer(self, row: F32, period: float) -> None:
        room, position = len(self.positions), self.seen
        self.seen += 1
        span = min(position, _PERIODS_COVERED * period)
        if span > room and scramble(position) * span > room:
            return
        target = self.rows[self.cursor]
        for feature in range(len(row)):
            target[feature] = row[feature]
        self.positions[self.cursor] = position
        self.cursor = self.cursor + 1 if self.cursor + 1 < room else 0

    @kernel
    def make_room(self, period: float, clusters: int) -> None:
        """Grow with the period and the number of clusters, as far as the width of a row allows."""
        wanted = max(min(int(period), _ROWS_FOR_A_PERIOD), _ROWS_FOR_A_CLUSTER * clusters)
        reserve(self, "sampled", max(min(wanted, _MOST_VALUES // self.rows.shape[1]), 2 * clusters))

    @kernel
    def count_since(self, start: int) -> int:
        count = 0
        for position in self.positions:
            count += position >= start
        return count

    @kernel
    def latest(self, count: int) -> F32:
        """A copy of the newest rows, in the order they came."""
        rows, row = np.zeros((count, self.rows.shape[1]), np.float32), self.cursor
        while count > 0:
            row = (row if row > 0 else len(self.positions)) - 1
            if self.positions[row] != _EMPTY:
                count -= 1
                for feature in range(rows.shape[1]):
                    rows[count, feature] = self.rows[row, feature]
        return rows

    @kernel
    def forget(self, start: int, stop: int) -> None:
        for row in range(len(self.positions)):
            if start <= self.positions[row] < stop:
                self.positions[row] = _EMPTY

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        rescale_rows(self.rows, factor, shift)
