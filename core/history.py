"""A bounded record of a model's past, for reports: each cluster's count and means, over time."""

import numpy as np

from driftnest.core.batch import NO_TIME
from driftnest.core.clock import Clock
from driftnest.core.compiled import F32, I64, State, array, kernel, reserve
from driftnest.core.ledger import Ledger
from driftnest.core.roster import Roster, rescale_rows

BIN, CLUSTER, COUNT, FIRST_OFFSET, FIRST_TIME = range(5)


class History(State):
    """One row for each cluster in each bin of `stride` periods. Outliers are cluster -1.

    When rows run out, neighbouring bins join and the stride doubles.
    """

    AXES = {"past": 8}

    most_rows: int = 2048
    stride: int = 1
    length: int = 0
    rows: I64 = array("past", 5, fill=NO_TIME)
    means: F32 = array("past", "feature", fill=np.nan)  # scaled

    @kernel
    def close_period(self, ledger: Ledger, roster: Roster, clock: Clock) -> None:
        for slot in range(len(ledger.counts)):
            count = ledger.counts[slot]
            if count > 0 and self.length < len(self.rows):
                row, means = self.rows[self.length], self.means[self.length]
                row[BIN], row[CLUSTER], row[COUNT] = clock.periods // self.stride, roster.ids[slot], count
                row[FIRST_OFFSET], row[FIRST_TIME] = clock.first_offset, clock.first_time
                for feature in range(len(means)):
                    means[feature] = ledger.sums[slot, feature] / (count - ledger.absent[slot, feature])
                self.settle(self.length)
        reserve(self, "past", min(self.length + len(ledger.counts), self.most_rows))
        if self.length + min(len(ledger.counts), self.most_rows // 2) > self.most_rows:
            self.coarsen()

    @kernel
    def settle(self, source: int) -> None:
        """Fold a row into its cluster's row in the same bin, or keep it as the next row."""
        rows, means = self.rows, self.means
        target = self.length - 1
        while target >= 0 and rows[target, BIN] == rows[source, BIN]:
            if rows[target, CLUSTER] == rows[source, CLUSTER]:
                rows[target, COUNT] += rows[source, COUNT]
                share = rows[source, COUNT] / rows[target, COUNT]
                for feature in range(means.shape[1]):
                    old, new = means[target, feature], means[source, feature]
                    if not np.isnan(new):
                        means[target, feature] = new if np.isnan(old) else old + share * (new - old)
                return
            target -= 1
        for column in range(rows.shape[1]):
            rows[self.length, column] = rows[source, column]
        for feature in range(means.shape[1]):
            means[self.length, feature] = means[source, feature]
        self.length += 1

    @kernel
    def coarsen(self) -> None:
        length = self.length
        # A stream that keeps making new clusters would never fit, so its oldest rows go.
        first = length // 4 if self.rows[length - 1, BIN] - self.rows[0, BIN] < 16 else 0
        factor = 1 if first else 2
        self.stride *= factor
        self.length = 0
        for source in range(first, length):
            self.rows[source, BIN] //= factor
            self.settle(source)

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        rescale_rows(self.means[: self.length], factor, shift)
