"""Component 2, DistClust: the main model, which labels points and follows calm periods.

Its centres and spreads are the registry's. The paper moves a centre with every point (its eq. 1).
Here the same mean is taken at the period's end, once the period is known not to have drifted.
"""

import numpy as np

from driftnest.core.cluster.period_stats import PeriodStats
from driftnest.core.cluster.registry import LIVE, NO_CLUSTER, ClusterRegistry
from driftnest.core.cluster.uiclust.reach import (
    NOBODY,
    nearest_in_reach,
    share_present,
    squared_radius,
    variance_of,
)
from driftnest.core.compiled import F32, I32, State, array, kernel
from driftnest.core.compiled.vectors import weighted_product

_SHORTEST_MEMORY = 64.0  # points that a centre rests on, however rare its cluster
_LONGEST_MEMORY = 50  # periods
_HASTE = 0.7  # the most of a step that a centre takes in one period
_TREND_RATE = 0.25
_MISSED_POINTS = 14.0  # A cluster that should have had this many, and had none, is gone.


class DistClust(State):
    count: int = 0
    weights: F32 = array("feature", fill=1)  # of the features in distances
    ceilings: F32 = array("feature", fill=1)  # the weights that training chose
    slots: I32 = array("slot")  # the first `count` are the live ones
    limits: F32 = array("slot")  # squared radii (λ)
    members: F32 = array("slot")  # points behind each centre (ψ)
    roundness: F32 = array("slot")
    trained_limits: F32 = array("slot")  # `limits` at the last training
    trends: F32 = array("slot", "feature")  # running means of the steps from a centre to a period's points
    unrest: F32 = array("slot")  # and of those steps' squared lengths
    idle_periods: I32 = array("slot")
    distances: F32 = array("slot", 2)  # this period's sums of members' distances, and of their squares

    @kernel
    def live(self) -> I32:
        return self.slots[: self.count]

    @kernel
    def locate(self, registry: ClusterRegistry, row: F32, complete: bool) -> tuple[int, float]:
        return nearest_in_reach(
            row, complete, self.live(), registry.centres, registry.spreads, self.limits, self.weights
        )

    @kernel
    def label(self, registry: ClusterRegistry, row: F32, complete: bool, learning: bool) -> tuple[int, float]:
        """The row's slot and its outlier score."""
        slot, squared = self.locate(registry, row, complete)
        if slot == NOBODY:
            radii = 1e8
            for other in self.live():
                squared = weighted_product(row, row, registry.centres[other], self.weights)
                radii = min(radii, squared / self.limits[other])
            return NO_CLUSTER, 1 - 1 / (1 + np.sqrt(max(radii, 1.001)))
        if learning:
            self.distances[slot, 0] += np.sqrt(squared)
            self.distances[slot, 1] += squared
        return slot, 1 - 1 / (1 + np.sqrt(squared / self.limits[slot]))

    @kernel
    def label_all(self, registry: ClusterRegistry, rows: F32) -> I32:
        """Each row's slot, or NOBODY."""
        slots, complete = np.zeros(len(rows), np.int32), share_present(rows) == 1
        for row in range(len(rows)):
            slots[row] = self.locate(registry, rows[row], complete)[0]
        return slots

    @kernel
    def follow(self, registry: ClusterRegistry, stats: PeriodStats, horizon: float) -> None:
        """Move each cluster towards its points of this period. Its shape remembers `horizon` periods."""
        for slot in self.live():
            count, size = stats.counts[slot], registry.sizes[slot]
            periods = self.idle_periods[slot] + 1  # since its last point
            self.idle_periods[slot] = 0 if count > 0 else periods
            if count == 0:
                continue
            members = min(self.members[slot], max(_LONGEST_MEMORY * size, _SHORTEST_MEMORY))
            shaped = min(members, max((horizon - 1) * size, _SHORTEST_MEMORY))
            haste = _HASTE * self.persistence(registry.centres[slot], stats, slot) ** 2
            _blend(registry, stats, slot, min(members, max(size, count) * (1 / max(haste, 1e-6) - 1)), shaped)
            self.members[slot] = members + count
            memory = max(min(horizon, 4.0), _SHORTEST_MEMORY / max(size, count / periods), periods)
            registry.sizes[slot] += (count - size * periods) / memory
            if self.distances[slot, 1] > 0 and count > 1:
                roundness = self.distances[slot, 0] / np.sqrt(self.distances[slot, 1] * count)
                self.roundness[slot] += (roundness - self.roundness[slot]) * count / (shaped + count)

    @kernel
    def persistence(self, centre: F32, stats: PeriodStats, slot: int) -> float:
        """Near 1 if recent periods all lay on one side of the centre, near 0 if they fell round it.

        This is Trigg's tracking signal. It lets a centre keep up with creep, yet ignore weather.
        """
        trend, steady, moved = self.trends[slot], 0.0, 0.0
        for feature in range(len(centre)):
            step = stats.sums[slot, feature] / (stats.counts[slot] - stats.absent[slot, feature])
            step = 0.0 if np.isnan(step - centre[feature]) else step - centre[feature]
            trend[feature] += _TREND_RATE * (step - trend[feature])
            steady += self.weights[feature] * trend[feature] ** 2
            moved += self.weights[feature] * step * step
        self.unrest[slot] += _TREND_RATE * (moved - self.unrest[slot])
        return min(steady / max(self.unrest[slot], 1e-12), 1.0)

    @kernel
    def expire(self, registry: ClusterRegistry, horizon: float) -> None:
        """Retire clusters that have been idle for `horizon` periods, but never the last."""
        left = self.count
        for slot in self.live():
            idle = float(self.idle_periods[slot])
            if idle >= horizon and self.is_missed(registry, slot, idle) and left > 1:
                registry.retire(slot)
                left -= 1
        self.refresh(registry)

    @kernel
    def is_missed(self, registry: ClusterRegistry, slot: int, periods: float) -> bool:
        """Whether this many periods without a point are more than chance."""
        return periods * registry.sizes[slot] >= _MISSED_POINTS

    @kernel
    def start(self, slot: int, members: float, roundness: float) -> None:
        self.members[slot], self.roundness[slot] = members, roundness
        self.idle_periods[slot] = self.unrest[slot] = self.trends[slot] = 0

    @kernel
    def rescale(self, registry: ClusterRegistry, factor: F32) -> None:
        for slot in self.live():
            for feature in range(len(factor)):
                self.trends[slot, feature] *= factor[feature]
        self.refresh(registry)

    @kernel
    def refresh(self, registry: ClusterRegistry) -> None:
        """List the live clusters and work out their radii, after any change to the registry."""
        self.count = 0
        for slot in range(len(self.slots)):
            if registry.states[slot] == LIVE:
                self.slots[self.count] = slot
                self.count += 1
        self.temper(registry)
        for slot in self.live():
            variance = variance_of(registry.spreads[slot], self.weights)
            self.limits[slot] = squared_radius(variance, self.roundness[slot], float(self.members[slot]))

    @kernel
    def temper(self, registry: ClusterRegistry) -> None:
        """Keep each weight no higher than makes the clusters as wide in its feature as in their widest."""
        pooled, widest = self.weights, 0.0
        pooled[:] = 0
        for slot in self.live():
            for feature in range(len(pooled)):
                spread = registry.spreads[slot, feature]
                pooled[feature] += 0 if np.isnan(spread) else registry.sizes[slot] * spread * spread
        for variance in pooled:
            widest = max(widest, variance)
        for feature in range(len(pooled)):
            ceiling = self.ceilings[feature]
            self.weights[feature] = (
                widest / pooled[feature] if widest < ceiling * pooled[feature] else ceiling
            )


@kernel
def _blend(registry: ClusterRegistry, stats: PeriodStats, slot: int, placed: float, shaped: float) -> None:
    """Pool a cluster with its points of this period. Its centre and spread count for so many points."""
    centre, spread = registry.centres[slot], registry.spreads[slot]
    for feature in range(len(centre)):
        count = stats.counts[slot] - stats.absent[slot, feature]
        if count == 0:
            continue
        mean = stats.sums[slot, feature] / count
        variance = max(stats.squares[slot, feature] / count - mean * mean, 0.0)
        if not np.isnan(centre[feature]):
            step, old = mean - centre[feature], spread[feature] ** 2
            rate = count / (placed + count)
            variance += (1 - rate) * step * step
            centre[feature] += rate * step
            spread[feature] = np.sqrt(old + (variance - old) * count / (shaped + count))
        elif count > 3:  # Fewer values of a new feature say too little of its spread.
            centre[feature], spread[feature] = mean, np.sqrt(variance * (1 + 4 / count))
