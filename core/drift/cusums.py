"""CUSUM tests (Page 1954) of each group's share, and of each feature's mean and spread in it.

A test adds up the log likelihood ratio of its change against none, and starts again whenever that sum
falls to 0. As with windows, its limit is a margin beyond the most that it has reached before.
"""

import numpy as np

from driftnest.core.compiled import F32, F64, State, array, kernel, link
from driftnest.core.drift.parameters import DriftParameters
from driftnest.core.drift.references import MOST_WIDENING, References

UP, DOWN, WIDER, GAINED, LOST = range(5)  # tests
EVIDENCE, POINTS, TOTAL = range(3)  # of a run: the points since its test last stood at 0
NOW, LAST, PAST = range(3)  # epochs
WIDENING, ODDS = 2.5, 3.5  # the factors of a spread, and of a share's odds, that tests look for
EPOCH = 256  # points
MOSTLY = 0.7  # of a mean squared gap, that makes it a move
LEAST_SHARE = 0.005


class Lead(State):
    """The test with the most evidence, as it stood when last noted."""

    score: float = 0.0  # its evidence, in limits
    test: int = 0
    group: int = 0
    feature: int = 0
    points: float = 0.0  # in its run: of the group, or for a share, of the stream
    total: float = 0.0  # their sum of gaps from the mean, of squared gaps, or of hits
    passed: int = 0  # a bit for each test that is beyond its limit in some group
    groups: int = 0  # in how many the lead test is, for this feature


class Cusums(State):
    AXES = {"group": 0}

    runs: F32 = array("group", "feature", GAINED, 3)
    share_runs: F32 = array("group", 2, 3)
    share_weights: F32 = array("group", 2, 2)  # the evidence of any point, and what one in the group adds
    peaks: F32 = array("feature", 3)  # the most evidence, by epoch
    share_peaks: F32 = array(1, 3)
    limits: F32 = array("feature", fill=np.inf)
    share_limit: float = np.inf
    # What one point's standard score z adds: shift (±z - shift / 2), and slope z² - offset.
    shift: float = 0.0
    slope: float = 0.0
    offset: float = 0.0
    lead: Lead
    references: References = link()
    parameters: DriftParameters = link()

    @kernel
    def add_members(self, group: int, feature: int, moments: F32) -> bool:
        """Given their number, and sums of scores, squared scores, gaps and squared gaps. True if beyond."""
        count, runs = np.float64(moments[0]), self.runs[group, feature]
        moved, still = self.shift * moments[1], count * self.shift * self.shift / 2
        most = max(
            extend(runs[UP], moved - still, count, moments[3]),
            extend(runs[DOWN], -moved - still, count, moments[3]),
            extend(runs[WIDER], self.slope * moments[2] - self.offset * count, count, moments[4]),
        )
        self.peaks[feature, NOW] = max(self.peaks[feature, NOW], most)
        return most > self.limits[feature]

    @kernel
    def add_hits(self, group: int, hits: float, points: float) -> bool:
        runs, weights, most = self.share_runs[group], self.share_weights[group], 0.0
        for side in range(2):
            most = max(
                most, extend(runs[side], points * weights[side, 0] + hits * weights[side, 1], points, hits)
            )
        self.share_peaks[0, NOW] = max(self.share_peaks[0, NOW], most)
        return most > self.share_limit

    @kernel
    def aim(self, shares: F64) -> None:
        """Set the changes that are looked for."""
        sensitivity = self.references.sensitivity
        widening, odds = 1 + (WIDENING - 1) / sensitivity, 1 + (ODDS - 1) / sensitivity
        self.shift = self.parameters.group_shift / sensitivity
        self.slope, self.offset = (1 - 1 / (widening * widening)) / 2, np.log(widening)
        for group in range(len(shares)):
            share, weights = max(shares[group], LEAST_SHARE), self.share_weights[group]
            weights[0, 0], weights[0, 1] = -np.log1p((odds - 1) * share), np.log(odds)
            weights[1, 0], weights[1, 1] = -np.log1p((1 / odds - 1) * share), -np.log(odds)

    @kernel
    def end_epoch(self) -> None:
        fading = 1 - EPOCH / self.references.memory
        for peaks in (self.peaks, self.share_peaks):
            for index in range(len(peaks)):
                peaks[index, PAST] = max(peaks[index, PAST] * fading, peaks[index, LAST])
                peaks[index, LAST], peaks[index, NOW] = peaks[index, NOW], 0

    @kernel
    def set_limits(self) -> None:
        """From peaks that are an epoch old. Evidence grows as a distance squared, and so does its margin."""
        margin = self.references.sensitive(self.parameters.margin) ** 2
        needed = self.parameters.group_evidence
        self.share_limit = max(needed, margin * self.share_peaks[0, PAST])
        for feature in range(len(self.limits)):
            self.limits[feature] = max(needed + np.log(len(self.limits)), margin * self.peaks[feature, PAST])

    @kernel
    def strongest(self, noting: bool) -> float:
        """The most evidence that any test has, in limits. If `noting`, one beyond 1 becomes `lead`."""
        best, passed, at = 0.0, 0, (0, 0, 0)
        for group in range(len(self.runs)):
            for test in range(LOST + 1):
                for feature in range(len(self.limits) if test < GAINED else 1):
                    score = self.score(group, test, feature)
                    passed |= int(score > 1) << test
                    if score > best:
                        best, at = score, (group, test, feature)
        if noting and passed:
            self.note(best, passed, *at)
        return best

    @kernel
    def note(self, score: float, passed: int, group: int, test: int, feature: int) -> None:
        for move in (UP, DOWN):  # A move also looks like a widening, which may gather evidence faster.
            moved, run = self.run(group, move, feature), self.run(group, test, feature)
            if (
                test == WIDER
                and (moved[TOTAL] / moved[POINTS]) ** 2 > MOSTLY * run[TOTAL] / run[POINTS]
                and self.score(group, move, feature) > score / 2
            ):
                test = move
        lead, run = self.lead, self.run(group, test, feature)
        lead.score, lead.passed, lead.group, lead.test, lead.feature = score, passed, group, test, feature
        lead.points, lead.total, lead.groups = run[POINTS], run[TOTAL], 0
        for other in range(len(self.runs)):
            lead.groups += int(self.score(other, test, feature) > 1)

    @kernel
    def run(self, group: int, test: int, feature: int) -> F32:
        return self.runs[group, feature, test] if test < GAINED else self.share_runs[group, test - GAINED]

    @kernel
    def score(self, group: int, test: int, feature: int) -> float:
        limit = np.float64(self.limits[feature]) if test < GAINED else self.share_limit
        return np.float64(self.run(group, test, feature)[EVIDENCE]) / limit

    def end_episode(self) -> None:
        """Clear the tests. Those that fired need more evidence from now on: what recurs is normal."""
        widening = MOST_WIDENING**self.parameters.habituation / self.parameters.margin**2
        for peaks, limits in ((self.peaks, self.limits), (self.share_peaks, self.share_limit)):
            peaks[:, PAST] = np.where(peaks[:, NOW] > limits, limits * widening, peaks[:, PAST])
            peaks[:, :PAST] = 0
        self.runs[:] = self.share_runs[:] = self.lead.score = 0

    def disarm(self) -> None:
        self.runs[:] = self.share_runs[:] = 0
        self.limits[:] = self.share_limit = np.inf


@kernel
def extend(run: F32, evidence: float, points: float, total: float) -> float:
    """Add to a run, and give its evidence."""
    evidence += np.float64(run[EVIDENCE])
    running = 1.0 if evidence > 0 else 0.0
    run[EVIDENCE] = running * evidence
    run[POINTS], run[TOTAL] = (
        running * (np.float64(run[POINTS]) + points),
        running * (np.float64(run[TOTAL]) + total),
    )
    return evidence
