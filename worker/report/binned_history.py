"""A model's history and its unfinished period, as one table in few enough bins to draw."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from driftnest.core.compiled import F64, I64
from driftnest.core.explain.history import BIN, CLUSTER, COUNT, FIRST_OFFSET, FIRST_TIME
from driftnest.core.model.chain import Chain

MOST_BINS = 300
OUTLIERS = -1  # in place of a cluster's id


@dataclass(frozen=True)
class BinnedHistory:
    """A row says how many points a cluster had in a bin. A cluster may have several rows in one bin."""

    bins: I64
    clusters: I64
    counts: I64
    means: F64  # by row and feature, scaled; NaN where the points lacked the feature
    first_offsets: I64  # by bin
    first_times: I64
    warm_up: int  # how many of the first outliers came before the engine could label

    @classmethod
    def of(cls, chain: Chain) -> Self:
        history = chain.history
        open_rows, open_means = _unfinished_period(chain)
        rows = np.concatenate([history.rows[: history.length], open_rows])
        means = np.concatenate([history.means[: history.length], open_means])
        bins = np.unique(rows[:, BIN], return_inverse=True)[1]
        bins //= bins.max(initial=0) // MOST_BINS + 1
        sizes = np.bincount(bins, rows[:, COUNT])
        if len(sizes) > 1 and sizes[-1] < sizes[-2] / 2:  # A thin last bin would only show noise.
            bins = np.minimum(bins, len(sizes) - 2)
        firsts = rows[np.unique(bins, return_index=True)[1]]
        warm_up = max(0, history.warm_up + chain.period_stats.unready - history.forgotten)
        starts = firsts[:, FIRST_OFFSET], firsts[:, FIRST_TIME]
        return cls(bins, rows[:, CLUSTER], rows[:, COUNT], means, *starts, warm_up)

    def totals(self) -> dict[int, int]:
        """Points by cluster."""
        ids, groups = np.unique(self.clusters, return_inverse=True)
        return dict(zip(ids.tolist(), np.bincount(groups, self.counts).astype(int).tolist(), strict=True))

    def unclustered(self) -> tuple[I64, I64]:
        """The warm-up points in each bin, and the outliers."""
        counts = np.bincount(self.bins, self.counts * (self.clusters == OUTLIERS)).astype(np.int64)
        warm_up = np.diff(np.minimum(np.cumsum(counts), self.warm_up), prepend=0)
        return warm_up, counts - warm_up

    def variation(self) -> F64:
        """How much each feature differs between clusters and over time."""
        everything = np.zeros(len(self.counts), np.int64)
        overall = weighted_means(everything, self.counts, self.means)
        return np.nan_to_num(weighted_means(everything, self.counts, (self.means - overall) ** 2)[0])

    def series(self, chosen: I64, features: I64) -> tuple[I64, I64, F64]:
        """The bins that the chosen rows fall in, and the count and the means in each."""
        bins, groups = np.unique(self.bins[chosen], return_inverse=True)
        counts = self.counts[chosen]
        means = weighted_means(groups, counts, self.means[np.ix_(chosen, features)])
        return bins, np.bincount(groups, counts).astype(np.int64), means[: len(bins)]


def weighted_means(groups: I64, weights: I64, values: F64) -> F64:
    """A row of column means for each group, and at least one row. NaN takes no part."""
    present = np.where(np.isnan(values), 0.0, weights[:, None])
    sums, totals = np.zeros((2, groups.max(initial=0) + 1, values.shape[1]))
    np.add.at(sums, groups, np.nan_to_num(values) * present)
    np.add.at(totals, groups, present)
    return _ratio(sums, totals)


def _unfinished_period(chain: Chain) -> tuple[I64, F64]:
    period_stats, event_time, history = chain.period_stats, chain.event_time, chain.history
    slots = np.flatnonzero(period_stats.counts)
    rows = np.zeros((len(slots), history.rows.shape[1]), np.int64)
    rows[:, BIN] = event_time.periods // history.stride
    rows[:, CLUSTER], rows[:, COUNT] = chain.registry.ids[slots], period_stats.counts[slots]
    rows[:, FIRST_OFFSET], rows[:, FIRST_TIME] = event_time.first_offset, event_time.first_time
    return rows, _ratio(
        period_stats.sums[slots], period_stats.counts[slots, None] - period_stats.absent[slots]
    )


def _ratio(sums: F64, counts: F64 | I64) -> F64:
    return np.divide(sums, counts, out=np.full(sums.shape, np.nan), where=counts > 0)
