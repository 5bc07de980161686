"""Joins micro-clusters into groups, over the lowest barrier first, until every barrier left is high."""

import numpy as np

from driftnest.core.cluster.mdsc.borders import MICROS, POINTS, measure_borders, unite
from driftnest.core.cluster.mdsc.mixture import FIRST, Mixture
from driftnest.core.compiled import I64, State, array, kernel, link

MOST_PATIENCE = 4000  # points
HASTE = 4.0  # a merge of young clusters waits this many times less than a split
MOST_SAMPLES = 4.0  # lengths of the sample that count towards a cluster's age


class Grouping(State):
    """A doubtful change waits, so that clusters can brush past each other and a chance valley splits none."""

    mixture: Mixture = link()
    founded: I64 = array("slot")  # when each cluster appeared
    touching: I64 = array("slot")  # for how long no barrier has parted it from another
    parting: I64 = array("slot")  # for how long a barrier has cut through it

    @kernel
    def found(self, slot: int) -> None:
        self.founded[slot], self.touching[slot], self.parting[slot] = self.mixture.now, 0, 0

    @kernel
    def patience(self, slot: int, haste: float) -> float:
        age = self.mixture.now - self.founded[slot]
        return float(min(self.mixture.parameters.patience * age / haste, MOST_PATIENCE))

    @kernel
    def bond(self, slot: int) -> float:
        """What is taken off the barriers inside a cluster.

        Until a barrier has outlasted its patience, it grows with each sample that found the cluster whole.
        """
        mixture, waiting = self.mixture, self.parting[slot] < self.patience(slot, 1.0)
        samples = min((mixture.now - self.founded[slot]) / mixture.sample.size, MOST_SAMPLES)
        return float(mixture.parameters.loyalty * (2 + samples if waiting else 1))

    @kernel
    def group(self, elapsed: int) -> I64:
        """For each micro-cluster, the one that stands for its group. It was last run `elapsed` points ago."""
        mixture, parameters, slots = self.mixture, self.mixture.parameters, self.mixture.slots
        borders, count = measure_borders(mixture)
        points, roots, sizes = borders.groups[:, POINTS], np.arange(mixture.used), np.zeros(len(self.founded))
        touches, parts, bonds = np.zeros(len(sizes), np.int64), np.zeros(len(sizes), np.int64), sizes.copy()
        for k in range(FIRST, mixture.used):
            sizes[slots[k]] += points[k]
        for slot in range(len(sizes)):
            bonds[slot] = self.bond(slot)
        while True:
            lowest, least = -1, parameters.barrier
            for edge in range(count):
                ours, theirs = slots[borders.ends[edge, 0]], slots[borders.ends[edge, 1]]
                height = borders.heights[edge] - (bonds[ours] if ours == theirs else 0)
                if height < least:
                    lowest, least = edge, height
            if lowest < 0:
                break
            a, b = borders.ends[lowest, 0], borders.ends[lowest, 1]
            a, b = (a, b) if points[a] >= points[b] else (b, a)
            ours, theirs = slots[a], slots[b]
            if ours == theirs:
                parts[ours] |= borders.heights[lowest] > parameters.barrier + parameters.loyalty
            elif mixture.is_silent(a) or mixture.is_silent(b):  # A cluster that has paused has not merged.
                borders.heights[lowest] = np.inf
                continue
            elif 2 * points[a] > sizes[ours] and 2 * points[b] > sizes[theirs]:
                touches[ours] = touches[theirs] = 1
                waited = min(self.touching[ours], self.touching[theirs])
                if waited < min(self.patience(ours, HASTE), self.patience(theirs, HASTE)):
                    borders.heights[lowest] = np.inf
                    continue
            count = unite(mixture, borders, count, a, b)
            for k in range(FIRST, mixture.used):
                roots[k] = a if roots[k] == b else roots[k]
        for slot in range(len(sizes)):
            self.touching[slot] = (self.touching[slot] + elapsed) * touches[slot]
            self.parting[slot] = (self.parting[slot] + elapsed) * parts[slot]
        for k in range(FIRST, mixture.used):
            mixture.peers[k] = borders.groups[roots[k], MICROS]
        return roots
