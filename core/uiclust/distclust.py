"""Component 2, DistClust: the main model, which labels points and follows calm periods.

Its centres and spreads are the roster's. The paper moves a centre with every point (its eq. 1).
Here the same mean is taken at the period's end, once the period is known not to have drifted.
"""

import numpy as np

from driftnest.core.compiled import F32, I32, State, array, kernel
from driftnest.core.ledger import Ledger
from driftnest.core.roster import LIVE, NO_CLUSTER, Roster
from driftnest.core.uiclust.kmeans import Groups
from driftnest.core.uiclust.reach import NOBODY, nearest_in_reach, squared_radius, variance_of
from driftnest.core.uiclust.training import is_complete
from driftnest.core.vectors import weighted_product

_SHORTEST_MEMORY = 64.0  # points that a centre rests on, however rare its cluster
_MISSED_POINTS = 10.0  # A cluster that should have had this many, and had none, is gone.


class DistClust(State):
    count: int = 0
    weights: F32 = array("feature", fill=1)
    slots: I32 = array("slot")  # the first `count` are the live ones
    limits: F32 = array("slot")  # squared radii (λ)
    members: F32 = array("slot")  # points behind each centre (ψ)
    roundness: F32 = array("slot")
    reviewed_limits: F32 = array("slot")  # `limits` at the last training
    idle_periods: I32 = array("slot")
    distances: F32 = array("slot", 2)  # this period's sums of members' distances, and of their squares

    @kernel
    def live(self) -> I32:
        return self.slots[: self.count]

    @kernel
    def locate(self, roster: Roster, row: F32, complete: bool) -> tuple[int, float]:
        return nearest_in_reach(row, complete, self.live(), roster.centres, roster.spreads, self.limits, self.weights)

    @kernel
    def label(self, roster: Roster, row: F32, complete: bool, learning: bool) -> tuple[int, float]:
        """The row's slot and its outlier score."""
        slot, squared = self.locate(roster, row, complete)
        if slot == NOBODY:
            radii = 1e8
            for other in self.live():
                squared = weighted_product(row, row, roster.centres[other], self.weights)
                radii = min(radii, squared / self.limits[other])
            return NO_CLUSTER, 1 - 1 / (1 + np.sqrt(max(radii, 1.001)))
        if learning:
            self.distances[slot, 0] += np.sqrt(squared)
            self.distances[slot, 1] += squared
        return slot, 1 - 1 / (1 + np.sqrt(squared / self.limits[slot]))

    @kernel
    def label_all(self, roster: Roster, rows: F32) -> I32:
        """Each row's slot, or NOBODY."""
        slots, complete = np.zeros(len(rows), np.int32), is_complete(rows)
        for row in range(len(rows)):
            slots[row] = self.locate(roster, rows[row], complete)[0]
        return slots

    @kernel
    def follow(self, roster: Roster, ledger: Ledger, horizon: float) -> None:
        """Move each cluster towards its points of this period. It remembers `horizon` periods."""
        for slot in self.live():
            count = ledger.counts[slot]
            self.idle_periods[slot] = 0 if count > 0 else self.idle_periods[slot] + 1
            if count == 0:
                continue
            weight = min(self.members[slot], max((horizon - 1) * count, _SHORTEST_MEMORY))
            self.members[slot] = weight + count
            roster.sizes[slot] += (count - roster.sizes[slot]) / min(horizon, 4.0)
            _blend(roster.centres[slot], roster.spreads[slot], ledger, slot, weight)
            if self.distances[slot, 1] > 0 and count > 1:
                roundness = self.distances[slot, 0] / np.sqrt(self.distances[slot, 1] * count)
                self.roundness[slot] += (roundness - self.roundness[slot]) * count / (weight + count)

    @kernel
    def is_missed(self, roster: Roster, slot: int, periods: float) -> bool:
        """Whether this many periods without a point are more than chance."""
        return periods * roster.sizes[slot] >= _MISSED_POINTS

    @kernel
    def take_on(self, slot: int, model: Groups, group: int) -> None:
        self.members[slot], self.roundness[slot] = model.sizes[group], model.roundness[group]
        self.idle_periods[slot] = 0

    @kernel
    def refresh(self, roster: Roster) -> None:
        """List the live clusters and work out their radii, after any change to the roster."""
        self.count = 0
        for slot in range(len(self.slots)):
            if roster.states[slot] == LIVE:
                self.slots[self.count] = slot
                self.count += 1
                variance = variance_of(roster.spreads[slot], self.weights)
                self.limits[slot] = squared_radius(variance, self.roundness[slot], float(self.members[slot]))


@kernel
def _blend(centre: F32, spread: F32, ledger: Ledger, slot: int, weight: float) -> None:
    """Pool a cluster of `weight` points with its points in the ledger."""
    for feature in range(len(centre)):
        count = ledger.counts[slot] - ledger.absent[slot, feature]
        if count == 0:
            continue
        mean = ledger.sums[slot, feature] / count
        variance = max(ledger.squares[slot, feature] / count - mean * mean, 0.0)
        if not np.isnan(centre[feature]):
            rate, step = count / (weight + count), mean - centre[feature]
            variance = rate * variance + (1 - rate) * (spread[feature] ** 2 + rate * step * step)
            centre[feature], spread[feature] = centre[feature] + rate * step, np.sqrt(variance)
        elif count > 3:  # Fewer values of a new feature say too little of its spread.
            centre[feature], spread[feature] = mean, np.sqrt(variance * (1 + 4 / count))
