"""Component 2, DistClust: the main model, which labels points and follows calm periods.

Its centres and spreads are the registry's. The paper moves a centre with every point (its eq. 1).
Here the same mean is taken at the period's end, once the period is known not to have drifted.
"""

import numpy as np

from driftnest.core.cluster.period_stats import PeriodStats
from driftnest.core.cluster.registry import LIVE, NO_CLUSTER, ClusterRegistry
from driftnest.core.cluster.uiclust.assignment import nearest_within_radius, share_present, squared_radius
from driftnest.core.cluster.uiclust.parameters import RadiusParameters, TrackingParameters
from driftnest.core.compiled import F32, I32, State, array, kernel, link
from driftnest.core.compiled.vectors import weighted_product
from driftnest.core.stats.partition import NO_GROUP


class DistClust(State):
    count: int = 0
    weights: F32 = array("feature", fill=1)  # of the features in squared distances
    trained_weights: F32 = array("feature", fill=1)  # as training chose them; `weights` are no higher
    slots: I32 = array("slot")  # the first `count` are the live ones
    squared_radii: F32 = array("slot")  # λ²
    members: F32 = array("slot")  # points behind each centre (ψ)
    mean_to_rms: F32 = array("slot")  # the members' mean distance over their root-mean-square distance
    trained_squared_radii: F32 = array("slot")  # at the last training
    mean_steps: F32 = array("slot", "feature")  # running means of the step from a centre to a period's mean
    mean_squared_steps: F32 = array("slot")  # and of that step's squared length
    idle_periods: I32 = array("slot")
    distance_sums: F32 = array("slot", 2)  # this period's, of members' distances and of their squares
    radius: RadiusParameters
    parameters: TrackingParameters
    registry: ClusterRegistry = link()
    stats: PeriodStats = link()

    @kernel
    def live(self) -> I32:
        return self.slots[: self.count]

    @kernel
    def locate(self, row: F32, complete: bool) -> tuple[int, float]:
        centres, spreads, radii = self.registry.centres, self.registry.spreads, self.squared_radii
        return nearest_within_radius(row, complete, self.live(), centres, spreads, radii, self.weights)

    @kernel
    def label(self, row: F32, complete: bool, learning: bool) -> tuple[int, float]:
        """The row's slot and its outlier score, which is r / (1 + r) at r radii from the centre."""
        slot, squared = self.locate(row, complete)
        if slot == NO_GROUP:
            least = 1e8
            for other in self.live():
                squared = weighted_product(row, row, self.registry.centres[other], self.weights)
                least = min(least, squared / self.squared_radii[other])
            return NO_CLUSTER, 1 - 1 / (1 + np.sqrt(max(least, 1.001)))
        if learning:
            self.distance_sums[slot, 0] += np.sqrt(squared)
            self.distance_sums[slot, 1] += squared
        return slot, 1 - 1 / (1 + np.sqrt(squared / self.squared_radii[slot]))

    @kernel
    def label_all(self, rows: F32) -> I32:
        """Each row's slot, or NO_GROUP."""
        slots, complete = np.zeros(len(rows), np.int32), share_present(rows) == 1
        for row in range(len(rows)):
            slots[row] = self.locate(rows[row], complete)[0]
        return slots

    @kernel
    def follow(self, horizon: float) -> None:
        """Move each cluster towards its points of this period. Its spread remembers `horizon` periods."""
        sizes, parameters, shortest = self.registry.sizes, self.parameters, self.parameters.shortest_memory
        for slot in self.live():
            count, size = self.stats.counts[slot], sizes[slot]
            periods = self.idle_periods[slot] + 1  # since its last point
            self.idle_periods[slot] = 0 if count > 0 else periods
            if count == 0:
                continue
            members = min(self.members[slot], max(parameters.longest_memory * size, shortest))
            spread_weight = min(members, max((horizon - 1) * size, shortest))
            least_rate = parameters.fastest_rate * self.tracking_signal(slot) ** 2
            centre_weight = min(members, max(size, count) * (1 / max(least_rate, 1e-6) - 1))
            self.pool(slot, centre_weight, spread_weight)
            self.members[slot] = members + count
            memory = max(min(horizon, parameters.size_memory), shortest / max(size, count / periods), periods)
            sizes[slot] += (count - size * periods) / memory
            sums = self.distance_sums[slot]
            if sums[1] > 0 and count > 1:
                change = sums[0] / np.sqrt(sums[1] * count) - self.mean_to_rms[slot]
                self.mean_to_rms[slot] += change * count / (spread_weight + count)

    @kernel
    def tracking_signal(self, slot: int) -> float:
        """Trigg's signal, squared: near 1 if recent periods lay on one side of the centre, or else near 0.

        It lets a centre keep up with creep, yet ignore noise from period to period.
        """
        stats, centre, mean_step = self.stats, self.registry.centres[slot], self.mean_steps[slot]
        rate, squared_mean, squared_step = self.parameters.trend_rate, 0.0, 0.0
        for feature in range(len(centre)):
            mean = stats.sums[slot, feature] / (stats.counts[slot] - stats.absent[slot, feature])
            step = 0.0 if np.isnan(mean - centre[feature]) else mean - centre[feature]
            mean_step[feature] += rate * (step - mean_step[feature])
            squared_mean += self.weights[feature] * mean_step[feature] ** 2
            squared_step += self.weights[feature] * step * step
        self.mean_squared_steps[slot] += rate * (squared_step - self.mean_squared_steps[slot])
        return min(squared_mean / max(self.mean_squared_steps[slot], 1e-12), 1.0)

    @kernel
    def pool(self, slot: int, centre_weight: float, spread_weight: float) -> None:
        """Pool a cluster with its points of this period. Its centre and spread count as so many points."""
        stats, centre, spread = self.stats, self.registry.centres[slot], self.registry.spreads[slot]
        fewest = self.parameters.new_feature_values
        for feature in range(len(centre)):
            count = stats.counts[slot] - stats.absent[slot, feature]
            if count == 0 or self.trained_weights[feature] == 0:
                continue
            mean = stats.sums[slot, feature] / count
            variance = max(stats.squares[slot, feature] / count - mean * mean, 0.0)
            if not np.isnan(centre[feature]):
                step, old = mean - centre[feature], spread[feature] ** 2
                rate = count / (centre_weight + count)
                variance += (1 - rate) * step * step
                centre[feature] += rate * step
                spread[feature] = np.sqrt(old + (variance - old) * count / (spread_weight + count))
            elif count >= fewest:  # A few values understate a variance.
                centre[feature], spread[feature] = mean, np.sqrt(variance * (1 + fewest / count))

    @kernel
    def expire(self, horizon: float) -> None:
        """Retire clusters that have been idle for `horizon` periods, but never the last."""
        left = self.count
        for slot in self.live():
            idle = float(self.idle_periods[slot])
            if idle >= horizon and self.is_missed(slot, idle) and left > 1:
                self.registry.retire(slot)
                left -= 1
        self.refresh()

    @kernel
    def is_missed(self, slot: int, periods: float) -> bool:
        """Whether this many periods without a point are more than chance."""
        return periods * self.registry.sizes[slot] >= self.parameters.missed_points

    @kernel
    def start(self, slot: int, members: float, mean_to_rms: float) -> None:
        self.members[slot], self.mean_to_rms[slot] = members, mean_to_rms
        self.idle_periods[slot] = self.mean_squared_steps[slot] = self.mean_steps[slot] = 0

    @kernel
    def use_weights(self, weights: F32) -> None:
        """A feature of weight 0 trends, so no cluster has a centre or a spread in it."""
        registry = self.registry
        for feature in range(len(weights)):
            self.trained_weights[feature] = weights[feature]
            for slot in range(len(self.slots)):
                if weights[feature] == 0 and registry.states[slot] == LIVE:
                    registry.centres[slot, feature] = registry.spreads[slot, feature] = np.nan
                    registry.reported[slot, feature], self.mean_steps[slot, feature] = np.nan, 0
        self.refresh()

    @kernel
    def rescale(self, factor: F32) -> None:
        for slot in self.live():
            for feature in range(len(factor)):
                self.mean_steps[slot, feature] *= factor[feature]
        self.refresh()

    @kernel
    def refresh(self) -> None:
        """List the live clusters and work out their radii, after any change to the registry."""
        self.count = 0
        for slot in range(len(self.slots)):
            if self.registry.states[slot] == LIVE:
                self.slots[self.count] = slot
                self.count += 1
        self.limit_weights()
        for slot in self.live():
            spread, members = self.registry.spreads[slot], float(self.members[slot])
            self.squared_radii[slot] = squared_radius(
                spread, self.weights, self.mean_to_rms[slot], members, self.radius
            )

    @kernel
    def limit_weights(self) -> None:
        """Lower a weight if it would make its feature's pooled variance exceed the largest unweighted one."""
        registry, pooled, largest = self.registry, self.weights, 0.0
        pooled[:] = 0
        for slot in self.live():
            for feature in range(len(pooled)):
                spread = registry.spreads[slot, feature]
                pooled[feature] += 0 if np.isnan(spread) else registry.sizes[slot] * spread * spread
        for variance in pooled:
            largest = max(largest, variance)
        for feature in range(len(pooled)):
            trained = self.trained_weights[feature]
            exceeds = largest < trained * pooled[feature]
            self.weights[feature] = largest / pooled[feature] if exceeds else trained
