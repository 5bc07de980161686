"""A bounded record of a model's past, for reports: each cluster's count and means, over time."""

from collections.abc import Sequence

import numpy as np

from driftnest.core.cluster.period_stats import PeriodStats
from driftnest.core.cluster.registry import ClusterRegistry, rescale_rows
from driftnest.core.compiled import F32, I64, array, kernel, link, reserve
from driftnest.core.interface.batch import NO_TIME
from driftnest.core.interface.events import ModelEvent, Moment
from driftnest.core.interface.stage import CALM, Stage
from driftnest.core.preprocess.event_time import EventTimeTracker
from driftnest.core.settings import ModelSettings

BIN, CLUSTER, COUNT, FIRST_OFFSET, FIRST_TIME = range(5)
LEAST_BINS = 4  # there is room for these, however many clusters there are
_FULL, _BRIEF = (2048, 2**18), (64, 2**12)  # the most rows, and the most values in them


class History(Stage):
    """One row for each cluster in each bin of `stride` periods. Outliers are cluster -1.

    When rows run out, neighbouring bins join and the stride doubles. A stream that keeps making new
    clusters would never fit that way, so there the oldest bins go.
    """

    AXES = {"past": 8}

    brief: bool = False  # for a model that is one of many
    most_rows: int = 2048
    stride: int = 1
    length: int = 0
    forgotten: int = 0  # points in the bins that went
    warm_up: int = 0  # points among the outliers that came before the engine could label
    rows: I64 = array("past", 5, fill=NO_TIME)
    means: F32 = array("past", "feature", fill=np.nan)  # scaled
    event_time: EventTimeTracker = link()
    registry: ClusterRegistry = link()
    stats: PeriodStats = link()

    def configure(self, settings: ModelSettings, names: Sequence[str]) -> None:
        rows, values = _BRIEF if self.brief else _FULL
        rows = max(rows, len(self.rows))  # A stored model may have more.
        self.most_rows = max(_BRIEF[0], min(rows, 1 << (values // len(names)).bit_length() - 1))

    def restart_stream(self) -> None:
        self.stride, self.length, self.forgotten, self.warm_up = 1, 0, 0, 0

    def take_events(self, names: Sequence[str], at: Moment) -> Sequence[ModelEvent]:
        """None, but the registry may have grown, and ending a period needs a row for each of its slots."""
        self.grow()
        sizes = self.layout.sizes
        if self.length + sizes["slot"] > sizes["past"]:
            self.resize(past=1 << (self.length + sizes["slot"] - 1).bit_length())
        return ()

    @kernel
    def judge_period(self) -> int:
        """Record the period, before the engine gives any of its slots to other clusters."""
        stats, registry, event_time = self.stats, self.registry, self.event_time
        self.warm_up += stats.unready
        for slot in range(len(stats.counts)):
            count = stats.counts[slot]
            if count > 0 and self.length < len(self.rows):
                row, means = self.rows[self.length], self.means[self.length]
                row[BIN], row[CLUSTER], row[COUNT] = (
                    event_time.periods // self.stride,
                    registry.ids[slot],
                    count,
                )
                row[FIRST_OFFSET], row[FIRST_TIME] = event_time.first_offset, event_time.first_time
                for feature in range(len(means)):
                    means[feature] = stats.sums[slot, feature] / (count - stats.absent[slot, feature])
                self.fold(self.length)
        slots = len(stats.counts)
        while self.length + slots > max(self.most_rows, LEAST_BINS * slots):
            if self.length > 2 * self.count_clusters(registry.next_id):
                self.repack(0, 2)
            else:
                self.forget_oldest()
        if self.length + slots > len(self.rows):
            reserve(self, "past", self.length + slots)
        return CALM

    @kernel
    def fold(self, source: int) -> None:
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
            self.fold(source)

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        rescale_rows(self.means[: self.length], factor, shift)
