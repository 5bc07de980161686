"""Signals for each cell: its share of the points, and each feature's mean and spread within it.

They come in blocks, one for each cell after a first for all cells together. The first block's share
is that of the strays: points far from every cell.
"""

import math

import numpy as np

from driftnest.core.compiled import F32, I32, I64, State, array, kernel
from driftnest.core.drift.cells import Cells
from driftnest.core.drift.partition import nearest
from driftnest.core.drift.signals import AMOUNT, LEVEL, SHARE, Signals, larger, smaller

POINTS, RADIUS, MEANS = range(3)  # places in a block. The means are followed by the spreads.
GAPS, LENGTHS, SQUARES, ABSENT = range(4)  # sums over a cell's points, of each feature's gap from the site
REACH = 5.0  # radii. A longer gap is cut to this, and makes the point a stray.
LEAST_MOVE, LEAST_COMMON_MOVE, LEAST_WIDENING = 0.5, 0.35, 0.25  # radii, radii and a ratio
GAUSSIAN_LENGTH = math.sqrt(2 / math.pi)
SLACK, FOLLOW = 4.0, 0.7  # standard errors before a site moves, and how much of the way it goes
MEMORY = 16


@kernel
def block_size(width: int) -> int:
    return MEANS + 2 * width


class Census(State):
    points: int = 0
    strays: int = 0
    place: F32 = array("feature")  # the current point
    counts: I64 = array("cell")
    sums: F32 = array("cell", 4, "feature")
    beyond: F32 = array("feature")  # the sum of what was cut from gaps
    # The variances of a gap and of its length in calm periods, and the points they were learned from.
    usual: F32 = array("cell", 2, "feature")
    learned: F32 = array("cell")
    # A running majority vote on which of the engine's slots a cell's points go to.
    candidates: I32 = array("cell")
    leads: I32 = array("cell")

    @kernel
    def start(self, cells: Cells) -> None:
        """Begin with cells that have just been drawn."""
        self.clear()
        for cell in range(cells.count):
            self.learned[cell] = 4
            self.usual[cell, GAPS] = cells.radii[cell] ** 2
            self.usual[cell, LENGTHS] = cells.radii[cell] ** 2 * (1 - GAUSSIAN_LENGTH**2)

    @kernel
    def clear(self) -> None:
        self.points = self.strays = 0
        self.counts[:] = 0
        self.sums[:] = 0
        self.beyond[:] = 0
        self.leads[:] = 0

    @kernel
    def add(self, cells: Cells, row: F32, complete: bool, slot: int) -> None:
        if not complete and cells.loss(row) >= cells.tolerance:
            return
        place, gain, offset = self.place, cells.gain, cells.offset
        for feature in range(len(row)):
            place[feature] = row[feature] * gain[feature] + offset[feature]
        cell, distance = nearest(place, cells.sites, cells.count)
        self.points += 1
        self.counts[cell] += 1
        lead, candidate = self.leads[cell], self.candidates[cell]
        candidate = slot if lead == 0 else candidate
        self.candidates[cell], self.leads[cell] = candidate, lead + 2 * (candidate == slot) - 1
        site, sums, radius = cells.sites[cell], self.sums[cell], cells.radii[cell]
        gaps, lengths, squares = sums[GAPS], sums[LENGTHS], sums[SQUARES]
        reach, cuts = np.float32(REACH) * radius, np.int32(0)
        for feature in range(len(row)):
            gap = place[feature] - site[feature]
            gap = gap if gap == gap else np.float32(0)
            cuts += np.int32(abs(gap) > reach)
            gap = larger(smaller(gap, reach), -reach)
            gaps[feature] += gap
            lengths[feature] += abs(gap)
            squares[feature] += gap * gap
        self.strays += (cuts > 0) | (distance > (radius * (math.sqrt(len(row)) + 3.5)) ** 2)
        if cuts > 0 or not complete:
            for feature in range(len(row)):
                gap = place[feature] - site[feature]
                sums[ABSENT, feature] += np.isnan(gap)
                if abs(gap) > reach:
                    self.beyond[feature] += gap - math.copysign(reach, gap)

    @kernel
    def moments(self, cell: int, feature: int) -> tuple[float, float, float, float, float]:
        """How many gaps there are, their mean and variance, and the same of their lengths."""
        sums = self.sums[cell]
        count = self.counts[cell] - sums[ABSENT, feature]
        each = 1 / count
        gap, length = sums[GAPS, feature] * each, sums[LENGTHS, feature] * each
        square = sums[SQUARES, feature] * each
        return count, gap, square - gap * gap, length, square - length * length

    @kernel
    def report(self, cells: Cells, signals: Signals, first: int, width: int) -> None:
        """Put the period's signals, from `first` on."""
        size = block_size(width)
        self.put_share(signals, first, self.strays)
        for cell in range(cells.count):
            self.put_share(signals, first + (cell + 1) * size, self.counts[cell])
            self.put_cell(cells, signals, cell, first + (cell + 1) * size, width)
        for feature in range(width):
            self.put_common(cells, signals, feature, first, width)

    @kernel
    def put_share(self, signals: Signals, block: int, count: int) -> None:
        share, signal = count / self.points, block + POINTS
        usual = signals.levels[0, signal] if signals.lessons[signal] > 0 else share
        rarest = max(0.5 / (self.points * (signals.lessons[signal] + 1)), 1e-3)
        variance = max(usual * (1 - usual), rarest)
        signals.put(signal, SHARE, max(share, rarest), variance / self.points, max(0.3 * variance, 0.005))

    @kernel
    def put_cell(self, cells: Cells, signals: Signals, cell: int, block: int, width: int) -> None:
        usual, radius = self.usual[cell], cells.radii[cell]
        floor = 0.02 * radius * radius
        values = lengths = noise = 0.0
        for feature in range(width):
            count, gap, gap_variance, length, length_variance = self.moments(cell, feature)
            if count < 2 or cells.gain[feature] == 0:
                continue
            mean, variance = cells.sites[cell, feature] + gap, max(usual[GAPS, feature], floor)
            least = LEAST_MOVE * math.sqrt(variance)
            signals.put(block + MEANS + feature, LEVEL, mean, max(variance, gap_variance) / count, least)
            signal = block + MEANS + width + feature
            before = signals.levels[0, signal] if signals.lessons[signal] > 0 else length
            variance = max(usual[LENGTHS, feature], floor, before * before / 2)
            if before < 0.3 * radius or variance > 1.5 * before * before:  # mostly one value, rarely another
                variance = max(variance, length_variance)
            least = LEAST_WIDENING * max(before, 0.3 * radius)
            signals.put(signal, AMOUNT, max(length, 0.1 * radius), variance / count, least)
            values, lengths, noise = values + count, lengths + count * length, noise + count * variance
        if values > 0:
            mean = max(lengths / values, 0.1 * radius)
            signals.put(block + RADIUS, AMOUNT, mean, noise / values**2, LEAST_WIDENING * 0.7 * radius)

    @kernel
    def put_common(self, cells: Cells, signals: Signals, feature: int, first: int, width: int) -> None:
        """A feature's mean and spread in all cells, each against its own reference."""
        for kind in range(2):
            place = MEANS + kind * width + feature
            weights = changes = least = 0.0
            for cell in range(cells.count):
                signal = first + (cell + 1) * block_size(width) + place
                weight = signals.weights[0, signal] if signals.lessons[signal] > 0 else 0
                weights += weight
                changes += weight * (signals.values[0, signal] - signals.levels[0, signal])
                least += weight * signals.least[signal]
            if weights > 0:
                value = signals.levels[0, first + place] + changes / weights
                least *= LEAST_COMMON_MOVE / LEAST_MOVE / weights
                signals.put(first + place, LEVEL, value, 1 / weights, least)

    @kernel
    def learn(self, cells: Cells, signals: Signals, first: int, width: int) -> None:
        """Take the period as normal, and let each cell follow its points if they have clearly left it."""
        size, borders_moved = block_size(width), False
        for cell in range(cells.count):
            points, usual = self.counts[cell], self.usual[cell]
            if points < 2:
                continue
            self.learned[cell] = min(self.learned[cell] + points, MEMORY * points)
            rate = points / self.learned[cell]
            for feature in range(width):
                count, gap, gap_variance, _, length_variance = self.moments(cell, feature)
                if count < 2:
                    continue
                unbiased = count / (count - 1)
                usual[GAPS, feature] += rate * (gap_variance * unbiased - usual[GAPS, feature])
                usual[LENGTHS, feature] += rate * (length_variance * unbiased - usual[LENGTHS, feature])
                variance = max(usual[GAPS, feature], gap_variance, 0.02)
                if count >= 4 and gap * gap > (0.05 + SLACK * SLACK / count) * variance:
                    cells.sites[cell, feature] += FOLLOW * gap
                    spread = first + (cell + 1) * size + MEANS + width + feature
                    signals.loosen(spread, spread + 1)
                    borders_moved |= not cells.alone[cell]
        if borders_moved:
            signals.loosen(first, first + (cells.count + 1) * size)
