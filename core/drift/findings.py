"""Works out from an episode's tallies what changed, in the user's units."""

import math
from collections.abc import Container
from typing import NamedTuple

import numpy as np

from driftnest.core.compiled import F64
from driftnest.core.drift.cusums import POINTS, SHARE, SQUARES, TOTAL
from driftnest.core.drift.episodes import HEIGHT, LATEST, WHOLE, Episodes
from driftnest.core.drift.groups import Groups
from driftnest.core.drift.kinds import ALL_KINDS, CALENDAR, CYCLE, LEVEL, RAW, RELATION, STEP
from driftnest.core.drift.precedents import SHIFT, UNEXPLAINED, WIDENING

GROUP_MEAN, GROUP_SPREAD, GROUP_SHARE = range(ALL_KINDS, ALL_KINDS + 3)  # what a claim can be about, too
CAUSES = (
    *("feature_level", "feature_spread", "feature_relation", "feature_cycle", "feature_cycle"),
    *("cluster_move", "cluster_spread", "cluster_share"),
)  # by what a claim is about
MOST_FEATURES = 8
# Where several kinds of signal show a change, the one that is plainest to a reader is told.
PLAINNESS = np.array([[1.0], [0.5], [1.0], [0.8], [8.0]])
SHOWING = 0.4  # the part of its mark at which a signal is still worth telling
BEYOND_CHANCE = 4.0  # standard errors of a mean of independent points
MOST = 0.9  # of the points
SLIGHT = 0.5  # standard deviations


class Claim(NamedTuple):
    """For RELATION and CALENDAR, `before` is what was predicted. For CYCLE both are its strength.

    Where only some of the points were predicted, the claim is `partial`: only `after - before` holds.
    """

    about: int  # a kind of signal, or one of the GROUP constants
    feature: int
    before: float
    after: float
    size: float  # about as many standard deviations as would be as striking
    group: int = 0
    partial: bool = False


class Findings:
    """For an episode that has `passed`, what had changed at its height.

    An `encoded` feature, such as an angle's sine, is not in the user's units, so a move of it is told first.
    """

    @np.errstate(all="ignore")
    def __init__(
        self, episodes: Episodes, episode: int, passed: bool, groups: Groups, encoded: Container[int]
    ) -> None:
        self._sums, self._counts = episodes.sums[episode], episodes.counts[episode]
        self._usual, self._marks = episodes.usual[episode], episodes.marks[episode]
        self.spreads = episodes.spreads[episode]
        self._reference, self._groups = episodes.reference, groups
        self._floors = self._reference.signals.relations.floors
        by_groups = episode == 0 and groups.cusums.lead_group >= 0
        strongest = self._measure(HEIGHT if passed else WHOLE)
        self.fitful = not (passed or by_groups) and strongest < SHOWING and bool(self._marks.any())
        if self.fitful:  # It comes and goes, so that only its height shows it.
            strongest = self._measure(HEIGHT)
        ranks = np.where(self._strengths > min(SHOWING, strongest / 2), self._ranks(), 0)
        kind, feature = divmod(int(ranks.argmax()), ranks.shape[1])
        # The main claim is the first.
        self.claims = self._group_claims() if by_groups else self._signal_claims(kind, feature)
        about, first = self.claims[0][:2]
        if first in encoded and about not in (CYCLE, GROUP_SHARE) and self._z_scores[first] > BEYOND_CHANCE:
            self.claims = [self._claim(LEVEL, first)]
        ranks[RELATION] = 0  # One change breaks every relation that it is part of.
        self.features = self._most_changed(ranks.max(axis=0), by_groups or strongest == 0)
        kinds = [claim.about for claim in self.claims] + np.flatnonzero(ranks.any(axis=1)).tolist()
        spiky = about == LEVEL and abs(self._spikes[first]) > abs(self._gaps[LEVEL, first]) / 2
        self.causes = ["outliers"] * bool(spiky) + [CAUSES[each] for each in kinds]
        self.lingering = self._lingering() if passed else None

    def _measure(self, tally: int) -> float:
        """Compare a tally with what was usual, and give the strength of its strongest signal."""
        self._means = means = self._sums[tally] / self._counts[tally]
        self._partial = self._counts[tally] < MOST * self._counts[tally, RAW]
        self.before, self.after = self._usual[RAW], means[RAW]  # each feature's mean
        self._spikes, means[LEVEL] = means[RAW] - means[LEVEL], means[RAW]
        self._gaps = means[:RAW] - self._usual[:RAW]
        self._moves = self._gaps[LEVEL] / self.spreads
        self._z_scores = np.fmax(abs(self._moves) * np.sqrt(self._counts[tally, RAW]), 0)
        self._strengths = np.where(self._marks != 0, np.fmax(self._gaps / self._marks, 0), 0)
        return float(self._strengths.max())

    def _ranks(self) -> F64:
        """By kind and feature. A relation breaks on both sides, and the blame is on the side that moved."""
        ranks, floors = self._strengths * PLAINNESS[: len(self._gaps)], self._floors
        if ranks[RELATION].any():
            ratios = (self.after + floors) / (self.before + floors)
            moved = np.where(floors > 0, np.log(ratios), self._gaps[LEVEL])
            ranks[RELATION] *= np.fmin(np.fmax(moved / self._gaps[RELATION], 0.25), 1)
        return ranks

    def _most_changed(self, ranks: F64, by_means: bool) -> list[int]:
        if by_means:
            ranks = ranks + np.where(self._z_scores > BEYOND_CHANCE, abs(self._moves), 0)
        others = (-ranks).argsort(kind="stable")[: min(np.count_nonzero(ranks), MOST_FEATURES)].tolist()
        listed = dict.fromkeys([self.claims[0].feature, *others])
        return [each for each in listed if math.isfinite(self._moves[each])][:MOST_FEATURES]

    def _claim(self, kind: int, feature: int) -> Claim:
        gap, mean, spread = self._gaps[kind, feature], self.after[feature], self.spreads[feature]
        if kind == LEVEL:
            return Claim(LEVEL, feature, self.before[feature], mean, abs(gap) / spread)
        if kind == STEP:
            before, after = self._usual[STEP, feature] ** 2, self._means[STEP, feature] ** 2
            return Claim(STEP, feature, before, after, _size_of_ratio(after / before))
        if kind == CYCLE:
            return Claim(CYCLE, feature, 1.0, 1 + gap, 2.5 * abs(gap))
        if kind == CALENDAR:
            partial, gap = (
                bool(self._partial[kind, feature]),
                self._means[kind, feature] + self._spikes[feature],
            )
            return Claim(kind, feature, mean - gap, mean, abs(gap) / spread, partial=partial)
        if (floor := self._floors[feature]) > 0:
            predicted = max((mean + floor) * np.exp(-gap) - floor, 0.0)
            size = max(_size_of_ratio(np.exp(gap)), abs(mean - predicted) / spread)
            return Claim(kind, feature, predicted, mean, size)
        return Claim(kind, feature, mean - gap, mean, abs(gap) / spread)

    def _signal_claims(self, kind: int, feature: int) -> list[Claim]:
        """A level that has moved the same way as a residual is told first."""
        claim = self._claim(kind, feature) if self._strengths[kind, feature] > 0 else None
        # A prediction beyond all that a feature has been means that the other features have moved.
        if claim is None or (kind == RELATION and not self._reference.covers(feature, claim.before)):
            return [self._claim(LEVEL, int(self._z_scores.argmax()))]
        same_way = self._moves[feature] * np.sign(claim.after - claim.before) > SLIGHT
        if kind in (RELATION, CALENDAR) and same_way:
            return [self._claim(LEVEL, feature), claim]
        return [claim]

    def _group_claims(self) -> list[Claim]:
        """Points that are new to the stream are off in any feature of the group that happens to be
        nearest, so the means of the whole stream name the feature where they can."""
        groups, cusums, plainest = self._groups, self._groups.cusums, int(self._z_scores.argmax())
        whole = [self._claim(LEVEL, plainest)] if self._z_scores[plainest] > BEYOND_CHANCE else []
        group, feature = cusums.lead_group, cusums.lead_column - 1
        mean, square = cusums.lead[[TOTAL, SQUARES]] / cusums.lead[POINTS]
        if cusums.lead_column == SHARE:
            away = (groups.means[group] - groups.shares @ groups.means) / groups.gains / self.spreads
            share, feature = groups.shares[group], int(np.fmax(abs(away), 0).argmax())
            return [*whole, Claim(GROUP_SHARE, feature, share, mean, 10 * abs(mean - share), group)]
        gain, spread = groups.gains[feature], groups.spreads[group, feature]
        # It has moved if that explains most of the rise in its mean squared gap, and that has not fallen.
        moved = 2 * mean * mean > square - spread * spread > -spread * spread / 2
        only_here = plainest == feature and cusums.lead_is_alone and abs(self._moves[feature]) < 2 * SLIGHT
        if whole and not (moved and only_here):
            return whole
        if not moved:
            before, after = spread / gain, np.sqrt(square) / gain
            return [Claim(GROUP_SPREAD, feature, before, after, _size_of_ratio(after / before), group)]
        before = groups.origins[feature] + groups.means[group, feature] / gain
        return [Claim(GROUP_MEAN, feature, before, before + mean / gain, abs(mean) / spread, group)]

    def _lingering(self) -> int | None:
        """A changed feature that, in the last half period, is back at neither its mean nor its cycle."""
        counts = self._counts[LATEST, LEVEL]
        self.latest = self._sums[LATEST, LEVEL] / counts
        allowed = self.spreads * np.maximum(SLIGHT, BEYOND_CHANCE / np.sqrt(counts))
        far = abs(self.latest - self.before) > allowed
        if len(self._gaps) > CALENDAR:
            far &= ~(abs(self._sums[LATEST, CALENDAR] / self._counts[LATEST, CALENDAR]) <= allowed)
        return next((feature for feature in self.features if far[feature]), None)

    @np.errstate(all="ignore")
    def change(self) -> F64:
        """As `Precedents` takes it."""
        change, shifted = np.zeros((3, len(self.spreads))), self._strengths[LEVEL] > 0
        shifted[self.features] |= self._z_scores[self.features] > BEYOND_CHANCE
        change[SHIFT] = np.where(shifted, self._gaps[LEVEL], 0)
        for about, feature, before, after, _, group, _ in self.claims:
            if about in (STEP, GROUP_SPREAD):
                change[WIDENING, feature] = np.clip(np.log(after / before), -5, 5)
            elif about == RELATION:
                unit = 1 if self._floors[feature] > 0 else self.spreads[feature]
                change[UNEXPLAINED, feature] = self._gaps[RELATION, feature] / unit
            elif about == GROUP_MEAN:
                change[SHIFT, feature] = (after - before) * self._groups.shares[group]
            else:
                change[SHIFT, feature] = self._gaps[LEVEL, feature]
        return change


def _size_of_ratio(ratio: float) -> float:
    """A doubling or halving is about as striking as a shift of three standard deviations."""
    return 3 * abs(np.log2(ratio))
