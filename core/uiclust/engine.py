"""A point joins the nearest cluster in reach, or founds one."""

import numpy as np

from driftnest.core.compiled import F32, array, kernel
from driftnest.core.engine import Engine
from driftnest.core.roster import LIVE, NO_CLUSTER, squared_distance


class UiClust(Engine):
    unit: F32 = array("feature", fill=0.5)
    counts: F32 = array("slot")

    @kernel
    def predict(self, row: F32, complete: bool) -> int:
        roster, best, nearest = self.roster, NO_CLUSTER, 1e9
        for slot in range(1, len(roster.ids)):
            if roster.states[slot] == LIVE:
                distance = squared_distance(row, roster.centres[slot]) / len(row)
                if distance < nearest:
                    best, nearest = slot, distance
        self.score = nearest / (nearest + 1)
        return best if nearest < 1 else NO_CLUSTER

    @kernel
    def learn(self, row: F32, complete: bool) -> int:
        slot = self.predict(row, complete)
        if slot == NO_CLUSTER:
            self.roster.admit(row, self.unit, 1.0, NO_CLUSTER)
            return slot
        self.counts[slot] += 1
        centre = self.roster.centres[slot]
        for feature in range(len(row)):
            if np.isnan(centre[feature]):
                centre[feature] = row[feature]
            elif not np.isnan(row[feature]):
                centre[feature] += (row[feature] - centre[feature]) / 32
        return slot

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        pass

    @kernel
    def close_period(self, verdict: int) -> None:
        for slot in range(1, len(self.counts)):
            if self.roster.states[slot] == LIVE:
                self.roster.sizes[slot] = self.counts[slot]
                if self.counts[slot] == 0:
                    self.roster.retire(slot)
            self.counts[slot] = 0
