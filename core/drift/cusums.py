"""CUSUM tests (Page 1954) of each group's share, and of each feature's mean and spread in it.

A test adds up the log likelihood ratio of its change against none, and starts again whenever that sum
falls to 0. As with windows, its limit is a margin beyond the most that it has reached before.
"""

import numpy as np

from driftnest.core.compiled import F32, F64, State, array, kernel, link
from driftnest.core.drift.parameters import DriftParameters
from driftnest.core.drift.reference import Reference
from driftnest.core.stats.moments import ONE, ZERO

SHARE = 0  # the first column; feature f has column f + 1
# A cell holds the evidence of four tests. Then comes its run: the points since it last had next to none.
UP, DOWN, WIDER, NARROWER, POINTS, TOTAL, SQUARES = range(7)
NOW, LATELY, NORMAL = range(3)  # epochs
WIDENING, ODDS = 2.5, 3.5  # the factors of a spread, and of a share's odds, that the tests look for
EPOCH = 256  # points
LEAST_SHARE = 0.005
CORE, FARTHEST = np.float32(3), 3.5**2  # the least and the most that a squared score is cut off at


class Cusums(State):
    AXES = {"group": 0, "column": 1}

    cells: F32 = array("group", 7, "column")
    peaks: F32 = array(3, "column")  # the most evidence, by epoch
    limits: F32 = array("column", fill=np.inf)
    running: F32 = array("column")  # room for a group: 1 where its run goes on, else 0
    share_weights: F32 = array("group", 2, 2)  # for UP and DOWN: the evidence of any point, and of a member
    clips: F32 = array("group", "feature", fill=FARTHEST**0.5)  # the scores at which members are cut off
    shift: float = 0.0
    widening: float = 1.0  # of the variance
    log_widening: float = 0.0  # of the standard deviation
    # The cell with the most evidence, as it stood when that last grew beyond its limit.
    lead: F64 = array(7)
    lead_group: int = -1
    lead_column: int = 0
    lead_is_alone: bool = True  # whether no other group is beyond the limit in that column
    reviewed: float = 0.0  # the most evidence at the last review, in limits
    reference: Reference = link()
    parameters: DriftParameters = link()

    @kernel
    def add_member(self, group: int, gaps: F32, scores: F32, spreads: F32, narrowest: float) -> bool:
        """True if a test is beyond its limit. A spread under `narrowest` is not tested for narrowing."""
        cells, peaks, limits, running, beyond = (
            self.cells[group],
            self.peaks[NOW],
            self.limits,
            self.running,
            0,
        )
        shift, still = np.float32(self.shift), np.float32(self.shift**2 / 2)
        wider, narrower = np.float32((1 - 1 / self.widening) / 2), np.float32((1 - self.widening) / 2)
        log_widening, least = np.float32(self.log_widening), np.float32(narrowest)
        for feature in range(len(scores)):
            column, score = feature + 1, scores[feature]
            square, credit = score * score, log_widening if spreads[feature] > least else ZERO
            extend(cells, UP, column, shift * score - still)
            extend(cells, DOWN, column, -shift * score - still)
            extend(cells, WIDER, column, wider * square - log_widening)
            extend(cells, NARROWER, column, narrower * square + credit)
        for feature in range(len(scores)):  # Three short loops compile to vector instructions.
            column = feature + 1
            most, peak = most_evidence(cells, column), peaks[column]
            peaks[column], running[column] = most if most > peak else peak, ONE if most > ONE else ZERO
            beyond += most > limits[column]
        for feature in range(len(gaps)):
            points, total = (ZERO, ZERO) if np.isnan(gaps[feature]) else (ONE, gaps[feature])
            extend_run(cells, feature + 1, running[feature + 1], points, total)
        return beyond > 0

    @kernel
    def add_hits(self, group: int, hits: float, points: float) -> bool:
        """Given how many of the latest points were its members."""
        cells, weights = self.cells[group], self.share_weights[group]
        for test in (UP, DOWN):
            extend(cells, test, SHARE, np.float32(points * weights[test, 0] + hits * weights[test, 1]))
        most = most_evidence(cells, SHARE)
        extend_run(cells, SHARE, np.float32(most > 1), np.float32(points), np.float32(hits))
        self.peaks[NOW, SHARE] = max(self.peaks[NOW, SHARE], most)
        return most > self.limits[SHARE]

    @kernel
    def aim(self, shares: F64, tails: F32) -> None:
        """Set the changes that are looked for. A far point is no more evidence than it is rare."""
        sensitivity = self.reference.sensitivity
        widening, odds = 1 + (WIDENING - 1) / sensitivity, 1 + (ODDS - 1) / sensitivity
        self.shift = self.parameters.group_shift / sensitivity
        self.widening, self.log_widening = widening * widening, np.log(widening)
        for group in range(len(shares)):
            for feature, tail in enumerate(tails[group]):
                evidence = np.log(self.parameters.common_tail / np.float64(tail))
                square = 2 * (evidence + self.log_widening) / (1 - 1 / self.widening)
                self.clips[group, feature] = np.sqrt(min(max(square, CORE), FARTHEST))
            share, weights = max(shares[group], LEAST_SHARE), self.share_weights[group]
            weights[UP, 0], weights[UP, 1] = -np.log1p((odds - 1) * share), np.log(odds)
            weights[DOWN, 0], weights[DOWN, 1] = -np.log1p((1 / odds - 1) * share), -np.log(odds)

    @kernel
    def end_epoch(self) -> None:
        """Set the limits from peaks that are an epoch old. Evidence grows as a distance squared."""
        parameters, peaks, fading = self.parameters, self.peaks, 1 - EPOCH / self.reference.memory
        margin = (1 + (parameters.margin - 1) / np.sqrt(self.reference.sensitivity)) ** 2
        for column in range(len(self.limits)):
            peaks[NORMAL, column] = max(peaks[NORMAL, column] * fading, peaks[LATELY, column])
            peaks[LATELY, column], peaks[NOW, column] = peaks[NOW, column], 0
            needed = parameters.group_evidence + (np.log(len(self.limits) - 1) if column != SHARE else 0.0)
            self.limits[column] = max(needed, margin * peaks[NORMAL, column])

    @kernel
    def review(self) -> bool:
        """Whether the most evidence is beyond its limit and has grown. If so, its cell becomes the lead."""
        most, lead = 0.0, (0, 0)
        for group in range(len(self.cells)):
            for column in range(len(self.limits)):
                if self.score(group, column) > most:
                    most, lead = self.score(group, column), (group, column)
        grown, self.reviewed = most > max(self.reviewed, 1.0), most
        if grown:
            self.lead_group, self.lead_column, self.lead_is_alone = lead[0], lead[1], True
            for index in range(len(self.lead)):
                self.lead[index] = self.cells[lead[0], index, lead[1]]
            for group in range(len(self.cells)):
                self.lead_is_alone &= group == lead[0] or self.score(group, lead[1]) <= 1
        return grown

    @kernel
    def score(self, group: int, column: int) -> float:
        return np.float64(most_evidence(self.cells[group], column)) / self.limits[column]

    def end_episode(self, learning: bool) -> None:
        """Clear the tests. If `learning`, those that fired need more evidence from now on."""
        peaks, limits = self.peaks, self.limits
        if learning and self.lead_group >= 0:
            np.copyto(peaks[NORMAL], limits * self.parameters.habituation, where=peaks[NOW] > limits)
        peaks[:NORMAL] = self.cells[:] = self.reviewed = 0
        self.lead_group = -1


@kernel
def extend(cells: F32, test: int, column: int, evidence: np.float32) -> None:
    total = cells[test, column] + (ZERO if np.isnan(evidence) else evidence)
    cells[test, column] = total if total > ZERO else ZERO


@kernel
def most_evidence(cells: F32, column: int) -> np.float32:
    shift = max(cells[UP, column], cells[DOWN, column])
    return max(shift, max(cells[WIDER, column], cells[NARROWER, column]))


@kernel
def extend_run(cells: F32, column: int, running: np.float32, points: np.float32, total: np.float32) -> None:
    cells[POINTS, column] = running * (cells[POINTS, column] + points)
    cells[TOTAL, column] = running * (cells[TOTAL, column] + total)
    cells[SQUARES, column] = running * (cells[SQUARES, column] + total * total)
