"""A bounded record of a model's past, for reports: each cluster's count and means, over time."""

import numpy as np

from driftnest.core.batch import NO_TIME
from driftnest.core.clock import Clock
from driftnest.core.compiled import F32, I64, State, array, kernel, reserve
from driftnest.core.ledger import Ledger
from driftnest.core.roster import Roster, rescale_rows

BIN, CLUSTER, COUNT, FIRST_OFFSET, FIRST_TIME = range(5)
LEAST_BINS = 4  # there is room for these, however many clusters there are


class History(State):
    """One row for each cluster in each bin of `stride` periods. Outliers are cluster -1.

    When rows run out, neighbouring bins join and the stride doubles. A stream that keeps making new
    clusters would never fit that way, so there the oldest bins go.
    """

    AXES = {"past": 8}

    most_rows: int = 2048
    stride: int = 1
    length: int = 0
    forgotten: int = 0  # points in the bins that went
    rows: I64 = array("past", 5, fill=NO_TIME)
    means: F32 = array("past", "feature", fill=np.nan)  # scaled

    def rows_wanted(self, slots: int) -> int:
        """The length of "past" that closing a period needs, now that the roster has this many slots."""
        return 1 << (self.length + slots - 1).bit_length()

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
        slots = len(ledger.counts)
        while self.length + slots > max(self.most_rows, LEAST_BINS * slots):
            if self.length > 2 * self.count_clusters(roster.next_id):
                self.repack(0, 2)
            else:
                self.forget_oldest()
        if self.length + slots > len(self.rows):
            reserve(self, "past", self.length + slots)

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
    def count_clusters(self, next_id: int) -> int:
        seen, count = np.zeros(next_id + 1, np.uint8), 0
        for row in range(self.length):
            count += seen[self.rows[row, CLUSTER] + 1] == 0
            seen[self.rows[row, CLUSTER] + 1] = 1
        return count

    @kernel
    def forget_oldest(self) -> None:
        """Drop whole bins, a quarter of the rows or just over."""
        rows, first = self.rows, 0
        while first < self.length and rows[first, BIN] <= rows[self.length // 4, BIN]:
            self.forgotten += rows[first, COUNT]
            first += 1
        self.repack(first, 1)

    @kernel
    def repack(self, first: int, factor: int) -> None:
        """Keep the rows from `first` on, in bins `factor` times as long."""
        length, self.length = self.length, 0
        self.stride *= factor
        for source in range(first, length):
            self.rows[source, BIN] //= factor
            self.settle(source)

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        rescale_rows(self.means[: self.length], factor, shift)
