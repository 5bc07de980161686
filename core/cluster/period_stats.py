"""What the current period has seen, by cluster and feature, in scaled units."""

import numpy as np

from driftnest.core.cluster.registry import NO_CLUSTER
from driftnest.core.compiled import F32, F64, I32, I64, array, kernel
from driftnest.core.interface.stage import NOT_READY, Stage
from driftnest.core.interface.stored import StoredFields


class PeriodStats(Stage):
    """Rows are registry slots. Row 0 holds the points that got no cluster."""

    points: int = 0  # on-time points with at least one usable value
    unready: int = 0  # of those, points that came before the engine could label
    counts: I64 = array("slot")
    absent: I32 = array("slot", "feature")
    sums: F64 = array("slot", "feature")
    squares: F64 = array("slot", "feature")

    @kernel
    def learn(self) -> None:
        point, row, slot = self.point, self.point.row, max(self.point.slot, NO_CLUSTER)
        if not point.scaled:
            return
        self.unready += point.slot == NOT_READY
        self.points += 1
        self.counts[slot] += 1
        sums, squares = self.sums[slot], self.squares[slot]
        for feature in range(len(row)):
            value = 0.0 if np.isnan(row[feature]) else np.float64(row[feature])
            sums[feature] += value
            squares[feature] += value * value
        if not point.complete:
            for feature in range(len(row)):
                self.absent[slot, feature] += np.isnan(row[feature])

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        for slot in range(len(self.counts)):
            for feature in range(len(factor)):
                a, b = np.float64(factor[feature]), np.float64(shift[feature])
                count, total = self.counts[slot] - self.absent[slot, feature], self.sums[slot, feature]
                self.squares[slot, feature] = a * a * self.squares[slot, feature] + b * (
                    2 * a * total + b * count
                )
                self.sums[slot, feature] = a * total + b * count

    @kernel
    def open_period(self) -> None:
        self.points = self.unready = 0
        for slot in range(len(self.counts)):
            if self.counts[slot] > 0:
                self.counts[slot] = 0
                self.absent[slot] = 0
                self.sums[slot] = 0
                self.squares[slot] = 0

    def restart_stream(self) -> None:
        self.points = self.unready = 0
        self.counts[:] = self.absent[:] = self.sums[:] = self.squares[:] = 0

    def add_features(self, first: int) -> None:
        """The period's earlier points lacked them."""
        self.absent[:, first:] = self.counts[:, None]

    def migrate(self, stored: StoredFields) -> None:
        stored.fill(self, "ledger.")
