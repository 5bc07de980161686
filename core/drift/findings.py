"""Works out from an episode's tallies what changed, in the user's units."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from driftnest.core.compiled import F64
from driftnest.core.drift.cusums import GAINED, WIDER
from driftnest.core.drift.episodes import HEIGHT, LATEST, WHOLE, Episodes
from driftnest.core.drift.groups import Groups
from driftnest.core.drift.kinds import ALL_KINDS, BLOCK, CALENDAR, CYCLE, LEVEL, RAW, RELATION, SCALES, STEP
from driftnest.core.drift.precedents import SHIFT, UNEXPLAINED, WIDENING
from driftnest.core.drift.signals import LEAST_CYCLE

GROUP_MEAN, GROUP_SPREAD, GROUP_SHARE = range(ALL_KINDS, ALL_KINDS + 3)  # what a claim can be about, too
MOST_FEATURES = 8
CAUSES = (
    "outliers",
    "feature_level",
    "feature_spread",
    "feature_relation",
    "feature_cycle",
    "feature_cycle",
    "cluster_move",
    "cluster_spread",
    "cluster_share",
)  # by what a claim is about
GROUP_CAUSES = ("cluster_move", "cluster_move", "cluster_spread", "cluster_share", "cluster_share")  # by test
# Where several kinds of signal show a change, the one that is plainest to a reader is told.
PLAINNESS = np.array([2.0, 2.0, 0.5, 1.0, 0.8, 0.8])
SHOWING = 0.2  # the part of its limit at which a signal that fired is still worth telling
BEYOND_CHANCE = 4.0  # standard errors of a mean of independent points
SLIGHT = 0.5  # standard deviations


class Claim(NamedTuple):
    """For RELATION and CALENDAR, `before` is what was predicted. For CYCLE both are its strength."""

    about: int  # a kind of signal, or one of the GROUP constants
    feature: int
    before: float
    after: float
    size: float  # about as many standard deviations as would be as striking
    group: int = 0


@dataclass(frozen=True)
class Findings:
    claims: list[Claim]  # the main one first
    features: list[int]  # the most changed first
    before: F64  # each feature's mean
    after: F64
    spreads: F64
    causes: list[str]
    change: F64  # as `Precedents` takes it
    fitful: bool  # whether it comes and goes, so that only its height shows it
    lingering: Claim | None  # a feature that has changed and, in the last period, is not back


class Tally:
    """An episode's means beside those of its reference."""

    def __init__(self, episodes: Episodes, episode: int, at_height: bool) -> None:
        references, signals, part = episodes.references, episodes.signals, HEIGHT if at_height else WHOLE
        counts, self.sides = episodes.counts[episode, part], np.sign(episodes.fired[episode])
        self.means, self.usual = episodes.sums[episode, part] / counts, references.centres(episode)
        self.usual[:STEP] = np.where(np.isnan(self.usual[:STEP]), signals.means, self.usual[:STEP])
        self.gaps, self.floors = self.means - self.usual, signals.relations.floors
        self.spreads = np.maximum(np.sqrt(references.variances[episode, 0, RAW]), signals.least_levels())
        self.moves = np.nan_to_num(self.gaps[RAW] / self.spreads)
        self.z_scores = abs(self.moves) * np.sqrt(counts[RAW])
        self.latest_counts = episodes.counts[episode, LATEST:, LEVEL].sum(axis=0)
        self.latest = episodes.latest_means(episode)[LEVEL]
        # Each signal that fired, against its limits for windows about as long as the tally.
        scales = BLOCK ** np.arange(SCALES) <= BLOCK * max(counts.max(), BLOCK)
        limits = np.where(self.sides > 0, references.above[episode], references.below[episode])[scales].min(
            axis=0
        )
        limits[RAW] = np.minimum(limits[RAW], limits[LEVEL])
        if len(counts) == ALL_KINDS:  # Hours that are off in both directions cancel, but for the cycle.
            calendar, changes = signals.calendar, np.nan_to_num(self.gaps[CYCLE])
            off = (
                (self.sides[CALENDAR] != 0)
                & (abs(changes) > LEAST_CYCLE)
                & (counts[CYCLE] >= 2 * calendar.points_per_day)
            )
            self.sides[CYCLE, off], limits[CYCLE, off] = (
                np.sign(changes[off]),
                (limits[CALENDAR] / np.sqrt(calendar.swing))[off],
            )
        self.strengths = np.clip(np.nan_to_num(self.sides * self.gaps / limits), 0, 1e100)

    def ranks(self) -> F64:
        """By kind and feature. A relation breaks on both sides, and the blame is on the side that moved."""
        ranks = self.strengths * PLAINNESS[: len(self.gaps), None]
        before, after = self.usual[RAW] + self.floors, self.means[RAW] + self.floors
        moved = np.where(self.floors > 0, np.log(after / before), after - before)
        ranks[RELATION] *= np.clip(np.nan_to_num(moved / self.gaps[RELATION]), 0.25, 1)
        return ranks

    def claim(self, kind: int, feature: int) -> Claim:
        gap, mean, spread = self.gaps[kind, feature], self.means[RAW, feature], self.spreads[feature]
        if kind == STEP:
            before, after = self.usual[STEP, feature] ** 2, self.means[STEP, feature] ** 2
            return Claim(STEP, feature, before, after, _size_of_ratio(before, after))
        if kind == CYCLE:
            return Claim(CYCLE, feature, 1.0, 1 + gap, 2.5 * abs(gap))
        if kind == RELATION and (floor := self.floors[feature]) > 0:
            predicted = max((mean + floor) * np.exp(-gap) - floor, 0.0)
            return Claim(
                kind,
                feature,
                predicted,
                mean,
                max(_size_of_ratio(1, np.exp(gap)), abs(mean - predicted) / spread),
            )
        if kind in (RELATION, CALENDAR):
            return Claim(kind, feature, mean - gap, mean, abs(gap) / spread)
        return Claim(LEVEL, feature, self.usual[RAW, feature], mean, abs(self.moves[feature]))

    def lingering(self, features: list[int]) -> Claim | None:
        sizes = abs(self.latest - self.usual[LEVEL]) / self.spreads
        far = sizes > np.maximum(SLIGHT, BEYOND_CHANCE / np.sqrt(self.latest_counts))
        found = (
            Claim(LEVEL, each, self.usual[LEVEL, each], self.latest[each], sizes[each])
            for each in features
            if far[each]
        )
        return next(found, None)


@np.errstate(all="ignore")
def find(episodes: Episodes, episode: int, passed: bool, groups: Groups) -> Findings:
    """For an episode that has `passed`, what had changed at its height."""
    tally, by_groups = Tally(episodes, episode, passed), episode == 0 and groups.cusums.lead.score > 0
    fitful = not (passed or by_groups) and bool(tally.sides.any()) and tally.strengths.max() < SHOWING
    tally = Tally(episodes, episode, True) if fitful else tally
    ranks = tally.ranks()
    showing = tally.strengths > min(SHOWING, tally.strengths.max() / 2)
    if by_groups:
        claims = _group_claims(groups, tally)
    elif showing.any():
        claims = _signal_claims(tally, *map(int, np.unravel_index(ranks.argmax(), ranks.shape)))
    else:
        claims = [tally.claim(LEVEL, int(tally.z_scores.argmax()))]
    # One change breaks every relation that it is part of, and upsets every group.
    showing[RELATION] &= [
        any(claim[:2] == (RELATION, each) for claim in claims) for each in range(len(tally.moves))
    ]
    causes = [CAUSES[claim.about] for claim in claims]
    causes += [cause for cause, features in zip(CAUSES, showing, strict=False) if features.any()]
    if by_groups and not showing[:STEP].any():
        causes += [cause for test, cause in enumerate(GROUP_CAUSES) if groups.cusums.lead.passed >> test & 1]
    clear = (tally.z_scores > BEYOND_CHANCE) & (by_groups or not showing.any())
    order = np.where(showing, ranks, 0).max(axis=0) + clear * abs(tally.moves)
    others = [each for each in np.argsort(-order, kind="stable").tolist() if order[each] > 0]
    features = [
        each for each in dict.fromkeys([claims[0].feature, *others]) if np.isfinite(tally.gaps[RAW, each])
    ]
    return Findings(
        claims=claims,
        features=features[:MOST_FEATURES],
        before=tally.usual[RAW],
        after=tally.means[RAW],
        spreads=tally.spreads,
        causes=list(dict.fromkeys(causes)),
        change=_change(claims, tally, clear | showing[:STEP].any(axis=0), groups),
        fitful=fitful,
        lingering=tally.lingering(features) if passed else None,
    )


def _signal_claims(tally: Tally, kind: int, feature: int) -> list[Claim]:
    """A level that has moved the same way as a residual is told first."""
    claim = tally.claim(kind, feature)
    if kind in (RELATION, CALENDAR) and tally.moves[feature] * np.sign(claim.after - claim.before) > SLIGHT:
        return [tally.claim(LEVEL, feature), claim]
    return [claim]


def _group_claims(groups: Groups, tally: Tally) -> list[Claim]:
    """Points that are new to the stream are off in any feature of the group that they happen to be nearest
    to, so the means of the whole stream name the feature where they can."""
    lead, plainest = groups.cusums.lead, int(tally.z_scores.argmax())
    whole = [tally.claim(LEVEL, plainest)] if tally.z_scores[plainest] > BEYOND_CHANCE else []
    group, feature, mean = lead.group, lead.feature, lead.total / lead.points
    if lead.test >= GAINED:
        away = (
            (groups.means[group] - groups.shares @ np.nan_to_num(groups.means)) / groups.gains / tally.spreads
        )
        share, feature = groups.shares[group], int(np.nan_to_num(abs(away)).argmax())
        return [*whole, Claim(GROUP_SHARE, feature, share, mean, 10 * abs(mean - share), group)]
    if whole and (
        plainest != feature or lead.groups > 1 or lead.test == WIDER or abs(tally.moves[feature]) > 2 * SLIGHT
    ):
        return whole
    gain, spread = groups.gains[feature], np.sqrt(groups.variances[group, feature])
    if lead.test >= WIDER:
        before, after = spread / gain, np.sqrt(mean) / gain
        return [Claim(GROUP_SPREAD, feature, before, after, _size_of_ratio(before, after), group)]
    before = groups.origins[feature] + groups.means[group, feature] / gain
    return [Claim(GROUP_MEAN, feature, before, before + mean / gain, abs(mean) / spread, group)]


def _change(claims: list[Claim], tally: Tally, shifted: F64, groups: Groups) -> F64:
    change = np.zeros((3, len(shifted)))
    change[SHIFT] = np.where(shifted, tally.gaps[RAW], 0)
    for about, feature, before, after, _, group in claims:
        if about in (STEP, GROUP_SPREAD):
            change[WIDENING, feature] = np.clip(np.log(after / before), -5, 5)
        elif about == RELATION:
            change[UNEXPLAINED, feature] = tally.gaps[RELATION, feature] / (
                1 if tally.floors[feature] > 0 else tally.spreads[feature]
            )
        else:
            change[SHIFT, feature] = (
                (after - before) * groups.shares[group] if about == GROUP_MEAN else tally.gaps[RAW, feature]
            )
    return np.nan_to_num(change)


def _size_of_ratio(before: float, after: float) -> float:
    """A doubling or halving is about as striking as a shift of three standard deviations."""
    return 3 * abs(np.log2(np.float64(after) / before))
