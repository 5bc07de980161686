"""Reads from the judge's signals what changed, in the user's units."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftnest.core.compiled import F64, I64
from driftnest.core.drift.census import GAUSSIAN_LENGTH, MEANS, POINTS, RADIUS
from driftnest.core.drift.evidence import RESTLESS
from driftnest.core.drift.features import PER_FEATURE, RELATION, SPREAD, Features
from driftnest.core.drift.judge import Judge
from driftnest.core.drift.relations import GROUP, MEAN
from driftnest.core.drift.signals import KEPT, MUTED
from driftnest.core.scaling import Scaler

CLEAR = 1.0  # the score at which a signal is worth telling of
MOST_FEATURES = 8

Mask = NDArray[np.bool_]


class Readings(NamedTuple):
    """Some signals, before the episode and in it. A signal with no value in it is unchanged."""

    before: F64
    after: F64
    scores: F64

    def part(self, index: Any) -> "Readings":
        return Readings(*(array[index] for array in self))

    def blocks(self, count: int) -> "Readings":
        return Readings(*(array.reshape(count, -1) for array in self))

    @property
    def change(self) -> F64:
        return self.after - self.before

    @property
    def clear(self) -> Mask:
        return self.scores >= CLEAR


class Lead(NamedTuple):
    """The one change that tells the story best."""

    feature: int
    before: float
    after: float
    of_spread: bool = False
    cluster: int | None = None  # if it is a change within one cluster


@dataclass
class Findings:
    before: F64  # each feature's mean
    after: F64
    ranks: F64  # how much each feature changed, against its normal variation
    change: F64  # with chance left out, as `Precedents` takes it
    weights: F64
    causes: list[str]
    lead: Lead
    moved: tuple[int, ...] = ()  # cluster ids
    strays: float = 0.0  # the share of points far from every cell, if it rose

    def most_changed(self) -> list[int]:
        order = np.argsort(-self.ranks, kind="stable")[:MOST_FEATURES].tolist()
        return [order[0], *(each for each in order[1:] if self.ranks[each] > self.ranks[order[0]] / 5)]


def find(judge: Judge, scaler: Scaler) -> Findings:
    """What the periods in `judge.shown` changed: by the cells if they saw it, or else by whole features."""
    survey, evidence = judge.survey, judge.evidence
    signals = _readings(judge)
    features = signals.part(slice(evidence.first_cell)).blocks(survey.width)
    findings = _by_features(judge, features, scaler)
    cells = signals.part(slice(evidence.first_cell, None))
    if cells.clear.any() and evidence.cell_floor < RESTLESS:
        _refine(findings, judge, features, cells.blocks(survey.cells.count + 1), scaler)
    return findings


def _readings(judge: Judge) -> Readings:
    signals, count = judge.survey.signals, judge.evidence.count
    rows = [row for row in range(KEPT) if judge.shown >> row & 1]
    weights, before = signals.weights[rows, :count].astype(float), signals.levels[0, :count].astype(float)
    total = weights.sum(axis=0)
    after = np.divide(
        (weights * signals.values[rows, :count]).sum(axis=0), total, before.copy(), where=total > 0
    )
    scores = judge.evidence.scores[:count].astype(float)
    # The stronger the main change, the less a faint one beside it deserves a mention.
    return Readings(before, after, scores / np.clip(scores.max() * 0.7, 0.3, 1.05))


def _by_features(judge: Judge, features: Readings, scaler: Scaler) -> Findings:
    survey, width = judge.survey, len(features.before)
    gain, origin = np.nan_to_num(scaler.gain[:width], nan=1), scaler.origin[:width]
    means, spreads, relations = (features.part((..., kind)) for kind in (MEAN, SPREAD, RELATION))
    before, after = means.before / gain + origin, means.after / gain + origin
    spread = np.sqrt(survey.features.usual_variance[:width] + 1e-8) / gain
    related = survey.signals.kinds[RELATION : PER_FEATURE * width : PER_FEATURE] != MUTED
    scores = features.scores.copy()
    scores[:, RELATION] *= _blame(survey.features, before, after, spread, relations.change)
    ranks = scores.max(axis=1) + 1e-3 * np.tanh(abs(after - before) / spread)
    first = int(ranks.argmax())
    widening = GAUSSIAN_LENGTH * (np.exp(spreads.after) - np.exp(spreads.before))
    only_spread = spreads.clear & ~means.clear & ~relations.clear
    change = np.array(
        [
            (after - before) * (means.clear & ~related),
            widening * only_spread,
            relations.change * (related & ~only_spread & (ranks == ranks[first])),
        ]
    )
    lead = Lead(first, before[first], after[first])
    if only_spread[first]:
        lead = Lead(first, np.exp(spreads.before[first]), np.exp(spreads.after[first]), True)
    named = {"feature_level": means, "feature_spread": spreads, "feature_relation": relations}
    causes = [cause for cause, readings in named.items() if readings.clear.any()]
    weights = np.array([1 / spread, 1 / spread, np.ones(width)])
    return Findings(before, after, ranks, change, weights, causes, lead)


def _blame(features: Features, before: F64, after: F64, spread: F64, unexplained: F64) -> F64:
    """From 1/4 to 1. When a relation breaks on both sides, the blame is on the one that moved."""
    each = np.arange(len(before))
    with np.errstate(all="ignore"):
        moved = np.where(features.signed[each], (after - before) / spread, np.log(after / before))
    usual = features.relations.moments[each, MEAN, each % GROUP] + 1e-6
    log_odds = unexplained * (np.nan_to_num(moved, nan=-10, posinf=10, neginf=-10) - unexplained / 2) / usual
    return 0.625 + 0.375 * np.tanh(log_odds / 2)


def _refine(findings: Findings, judge: Judge, features: Readings, blocks: Readings, scaler: Scaler) -> None:
    """Rank features by what the cells' clear changes add up to. Chance in all the rest is left out."""
    survey, width = judge.survey, len(findings.ranks)
    gain = survey.cells.gain[:width] * np.nan_to_num(scaler.gain[:width])
    unit = np.divide(1, gain, np.zeros(width), where=gain > 0)
    shares, strays = blocks.part((slice(1, None), POINTS)), blocks.part((0, POINTS))
    means, moves = _within_cells(blocks, MEANS, width)
    lengths, widenings = _within_cells(blocks, MEANS + width, width)
    widenings *= moves == 0
    strayed = bool(strays.clear and strays.change > 0)
    beyond = survey.beyond[:width] * strayed
    resharing = _resharing(shares, moves.any(axis=1)) @ means.before
    shift = (resharing + shares.after @ moves + beyond) * unit
    within = (shares.after @ abs(moves) + abs(beyond)) * unit
    widening = shares.after @ widenings * unit
    # Points that left one cell for another say where they went, but not how they differ from their hosts.
    stayed = not (shares.clear & (shares.after < 0.4 * shares.before)).any()
    whole = features.part((..., MEAN)).clear
    shift = np.where(whole, findings.after - findings.before, shift)
    ranks = (abs(shift) + stayed * (within + 2 * abs(widening))) * findings.weights[0]
    findings.ranks = ranks + 1e-4 * findings.ranks
    findings.change = np.array([shift, stayed * widening, np.zeros(width)])
    first = int(findings.ranks.argmax())
    owners = survey.owners[: len(moves)]
    findings.lead = Lead(first, findings.before[first], findings.after[first])
    if stayed and 2 * abs(widening[first]) > within[first]:
        findings.lead = _lead_in(
            widenings, lengths, shares, owners, first, unit[first] / GAUSSIAN_LENGTH, None
        )
    elif stayed and not strayed and within[first] > abs(resharing[first]) * unit[first]:
        zero = scaler.origin[first] - survey.cells.offset[first] * unit[first]
        findings.lead = _lead_in(moves, means, shares, owners, first, unit[first], zero)
    findings.moved = tuple(sorted(set(owners[moves.any(axis=1) & stayed].tolist()) - {-1}))
    findings.strays = float(strays.after) * strayed
    widened = widenings.any() or (blocks.part((..., RADIUS)).clear.any() and not moves.any())
    found = {"cluster_share": shares.clear.any(), "cluster_move": moves.any(), "cluster_spread": widened}
    findings.causes += [cause for cause, seen in (found | {"outliers": strayed}).items() if seen]


def _within_cells(blocks: Readings, start: int, width: int) -> tuple[Readings, F64]:
    """One signal for each cell and feature, and its change where that is clear there or in all cells."""
    columns = slice(start, start + width)
    cells, common = blocks.part((slice(1, None), columns)), blocks.part((0, columns))
    return cells, cells.change * (cells.clear | (common.clear & ~cells.clear.any(axis=0)))


def _resharing(shares: Readings, involved: Any) -> F64:
    """Each cell's change of share. Cells that are not involved divide what is left as they did before."""
    involved = ((shares.scores > 0.5) | involved) & shares.clear.any()
    left = (1 - shares.after[involved].sum()) / max(shares.before[~involved].sum(), 1e-9)
    change = np.where(involved, shares.after, shares.before * left) - shares.before
    return change - change.sum() * shares.before


def _lead_in(
    changes: F64,
    cells: Readings,
    shares: Readings,
    owners: I64,
    feature: int,
    unit: float,
    zero: float | None,
) -> Lead:
    """A change in one cluster, or else in all. With no `zero` it is a change of spread."""
    changed = set(owners[changes[:, feature] != 0].tolist())
    cluster = changed.pop() if len(changed) == 1 and len(set(owners.tolist())) > 1 else -1
    chosen = owners == cluster if cluster >= 0 else slice(None)
    before = np.average(cells.before[chosen, feature], weights=shares.before[chosen] + 1e-9) * unit + (
        zero or 0
    )
    after = np.average(cells.after[chosen, feature], weights=shares.after[chosen] + 1e-9) * unit + (zero or 0)
    return Lead(feature, before, after, zero is None, cluster if cluster >= 0 else None)
