"""A bounded sample of recent points, which models are trained on."""

import numpy as np

from driftnest.core.cluster.registry import rescale_rows
from driftnest.core.cluster.uiclust.parameters import ScheduleParameters
from driftnest.core.compiled import F32, I64, State, array, kernel, link, reserve
from driftnest.core.stats.splitmix import uniform

FEWEST_ROWS = 512
_MOST_VALUES = 2**21
_EMPTY = -1


class Sample(State):
    """A ring of rows. Long periods are thinned at random, so that it spans a few of them."""

    AXES = {"sampled": FEWEST_ROWS}

    seen: int = 0  # points offered so far; a point's position in the stream is its number
    rows: F32 = array("sampled", "feature", fill=np.nan)
    positions: I64 = array("sampled", fill=_EMPTY)
    cursor: int = 0
    parameters: ScheduleParameters = link()

    @kernel
    def offer(self, row: F32, period: float) -> None:
        room, position = len(self.positions), self.seen
        self.seen += 1
        span = min(position, self.parameters.periods_sampled * period)
        if span > room and uniform(position) * span > room:
            return
        target = self.rows[self.cursor]
        for feature in range(len(row)):
            target[feature] = row[feature]
        self.positions[self.cursor] = position
        self.cursor = self.cursor + 1 if self.cursor + 1 < room else 0

    @kernel
    def make_room(self, period: float, clusters: int) -> None:
        """Grow with the period and the number of clusters, as far as the width of a row allows."""
        for_period = min(int(period), self.parameters.most_period_rows)
        wanted = max(for_period, self.parameters.sampled_per_cluster * clusters)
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
