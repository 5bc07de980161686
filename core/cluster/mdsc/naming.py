"""Gives groups of micro-clusters their ids, and tells the registry what their recent points are like."""

import numpy as np

from driftnest.core.cluster.mdsc.grouping import Grouping
from driftnest.core.cluster.mdsc.guesses import NEST
from driftnest.core.cluster.mdsc.mixture import FIRST, Mixture
from driftnest.core.cluster.registry import LIVE, NO_CLUSTER, ClusterRegistry
from driftnest.core.compiled import F32, F64, I64, State, array, kernel, link
from driftnest.core.preprocess.event_time import EventTimeTracker
from driftnest.core.stats.moments import ONE, ZERO, rescale_position


class Naming(State):
    mixture: Mixture = link()
    registry: ClusterRegistry = link()
    event_time: EventTimeTracker = link()
    grouping: Grouping = link()
    lowest: F32 = array("feature", fill=np.nan)  # of all points so far
    highest: F32 = array("feature", fill=np.nan)

    @kernel
    def widen_range(self, row: F32) -> None:
        lowest, highest = self.lowest, self.highest
        for feature in range(len(row)):
            value, low, high = row[feature], lowest[feature], highest[feature]
            lowest[feature] = value if value < low or low != low else low
            highest[feature] = value if value > high or high != high else high

    @kernel
    def clip(self, row: F32) -> None:
        """A trend can carry the sample's points a little past the end of a feature's range."""
        for feature in range(len(row)):
            if row[feature] == row[feature]:
                row[feature] = min(max(row[feature], self.lowest[feature]), self.highest[feature])

    @kernel
    def summarise(self, groups: I64, count: int) -> tuple[F32, F32, F64]:
        """The mean, standard deviation and number of each group's points. `groups` gives each owner's."""
        sample, width = self.mixture.sample, len(self.lowest)
        moments, points = np.zeros((count, 3, width), np.float32), np.zeros(count)
        for at in range(sample.size):
            group, row = groups[sample.owners[at]], self.mixture.skew.let_out(sample.rows[at])
            points[group] += 1
            seen, means, squares = moments[group, 0], moments[group, 1], moments[group, 2]
            for feature in range(width):  # Welford's update, with no branch so that it is vectorised
                known = row[feature] == row[feature]
                gap = row[feature] - means[feature] if known else ZERO
                seen[feature] += ONE if known else ZERO
                step = gap / max(seen[feature], ONE)
                means[feature] += step
                squares[feature] += gap * (gap - step)
        centres, spreads = np.empty((count, width), np.float32), np.empty((count, width), np.float32)
        for group in range(count):
            seen, means, squares = moments[group, 0], moments[group, 1], moments[group, 2]
            for feature in range(width):
                centres[group, feature] = means[feature] if seen[feature] > 0 else np.nan
                spreads[group, feature] = np.sqrt(squares[feature] / seen[feature])
            self.clip(centres[group])
        return centres, spreads, points

    @kernel
    def size_of(self, points: float) -> float:
        return points / self.mixture.sample.size * self.event_time.period_length

    @kernel
    def describe(self) -> None:
        mixture, registry = self.mixture, self.registry
        slots = np.zeros(mixture.used, np.int64)
        for k in range(FIRST, mixture.used):
            slots[k] = mixture.slots[k]
        centres, spreads, points = self.summarise(slots, len(registry.ids))
        for slot in range(1, len(points)):
            if registry.states[slot] == LIVE:
                self.redescribe(slot, centres[slot], spreads[slot], points[slot])

    @kernel
    def redescribe(self, slot: int, centre: F32, spread: F32, points: float) -> None:
        """A cluster that is fading from the sample keeps the centre and spread that it had."""
        registry, usual = self.registry, self.mixture.sample.size / self.mixture.count
        registry.sizes[slot] = self.size_of(points)
        if points < min(4.0 * NEST, registry.members[slot] / 4, usual / 8):
            return
        for feature in range(len(centre)):
            if centre[feature] == centre[feature]:
                registry.centres[slot, feature] = centre[feature]
                registry.spreads[slot, feature] = spread[feature]

    @kernel
    def admit(self, centre: F32, spread: F32, points: float, parent: int) -> int:
        slot = self.registry.admit(centre, spread, self.size_of(points), parent)
        if slot != NO_CLUSTER:
            self.grouping.found(slot)
        return slot

    @kernel
    def name_newborn(self, k: int) -> None:
        groups = np.zeros(self.mixture.used, np.int64)
        groups[k] = 1
        centres, spreads, points = self.summarise(groups, 2)
        self.mixture.slots[k] = self.admit(centres[1], spreads[1], points[1], NO_CLUSTER)

    @kernel
    def name(self, groups: I64) -> None:
        """Each id stays with the group that holds most of its weight. The other groups have split off."""
        mixture, registry = self.mixture, self.registry
        centres, spreads, points = self.summarise(groups, mixture.used)
        names, parents = np.zeros(mixture.used, np.int64), np.zeros(mixture.used, np.int64)
        heirs, kept = np.zeros(len(registry.ids), np.int64), np.zeros(len(registry.ids), np.bool_)
        claims = self.claims(groups)
        for _ in range(mixture.count):
            k = int(np.argmax(claims))
            claims[k], slot, group = 0, mixture.slots[k], groups[k]
            if slot != NO_CLUSTER and names[group] == NO_CLUSTER and not kept[slot]:
                names[group], kept[slot] = slot, True
                self.redescribe(slot, centres[group], spreads[group], points[group])
            parents[group], heirs[slot] = parents[group] or slot, heirs[slot] or group
        for group in range(FIRST, mixture.used):
            if groups[group] == group and mixture.is_live(group) and names[group] == NO_CLUSTER:
                if points[group] >= NEST:
                    names[group] = self.admit(centres[group], spreads[group], points[group], parents[group])
                    if names[group] == NO_CLUSTER:
                        registry.make_room(mixture.count)
                names[group] = names[group] or parents[group]
                kept[names[group]] = True
        for slot in range(1, len(kept)):
            if registry.states[slot] == LIVE and not kept[slot]:
                if heirs[slot] > 0:
                    registry.merge(slot, names[heirs[slot]])
                else:
                    registry.retire(slot)
        for k in range(FIRST, mixture.used):
            mixture.slots[k] = names[groups[k]]

    @kernel
    def claims(self, groups: I64) -> F64:
        """For each micro-cluster, the weight of those that share its group and its id."""
        mixture, claims = self.mixture, np.zeros(self.mixture.used)
        for k in range(FIRST, mixture.used):
            for other in range(FIRST, mixture.used if mixture.is_live(k) else 0):
                if groups[other] == groups[k] and mixture.slots[other] == mixture.slots[k]:
                    claims[k] += mixture.components.weights[other]
        return claims

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        rescale_position(self.lowest, factor, shift)
        rescale_position(self.highest, factor, shift)
