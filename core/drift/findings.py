"""Works out what changed: by the cells if they saw it best, or else by whole features."""

import numpy as np

from driftnest.core.compiled import F64
from driftnest.core.drift.cell_findings import CellChanges
from driftnest.core.drift.features import PER_FEATURE, RELATION, SPREAD, Features
from driftnest.core.drift.judge import Judge
from driftnest.core.drift.precedents import SHIFT, UNEXPLAINED, WIDENING
from driftnest.core.drift.readings import Findings, Lead, Readings
from driftnest.core.drift.relations import GROUP, MEAN
from driftnest.core.drift.signals import GAIN, MUTED
from driftnest.core.drift.survey import Survey
from driftnest.core.preprocess.scaling import Scaler

RESCALED = 0.4  # the logarithm of a change in a whole feature's spread that is plain to see


def find(judge: Judge, scaler: Scaler) -> Findings:
    survey, evidence, readings = judge.survey, judge.evidence, Readings.of(judge)
    features = readings.part(slice(evidence.first_cell)).blocks(survey.width)
    cells, findings = readings.part(slice(evidence.first_cell, None)), _by_features(survey, features, scaler)
    if not cells.clear.any():
        return findings
    covered = not evidence.restless and survey.cells.gain[findings.lead.feature] > 0
    if not covered and cells.scores.max() <= features.scores.max():
        return findings
    changes = CellChanges(survey, cells.blocks(survey.cells.count + 1), scaler)
    return changes.refine(findings, features, covered)


def _by_features(survey: Survey, readings: Readings, scaler: Scaler) -> Findings:
    features, width = survey.features, survey.width
    gain, origin = scaler.gain[:width], scaler.origin[:width]
    gain = np.where(gain > 0, gain, 1)
    means, spreads, relations = (readings.part((..., kind)) for kind in (MEAN, SPREAD, RELATION))
    before, after = means.before / gain + origin, means.after / gain + origin
    usual = np.sqrt(features.usual_variance[:width] + 1e-8) / gain
    moved = _moves(features, before, after, usual)
    blamed = relations.scores * _blame(features, moved, relations.change)
    ranks = (
        np.maximum(readings.scores[:, :RELATION].max(axis=1), blamed)
        + np.tanh(abs(after - before) / usual) / 1e3
    )
    kinds = survey.signals.kinds[RELATION : PER_FEATURE * width : PER_FEATURE]
    first, change = int(ranks.argmax()), np.zeros((3, width))
    change[WIDENING] = spreads.change * (abs(spreads.change) > RESCALED) * (kinds == MUTED)
    lead = Lead(first, before[first], after[first])
    if spreads.clear[first] and not (means.clear[first] or relations.clear[first]):
        lead = Lead(first, np.exp(spreads.before[first]), np.exp(spreads.after[first]), of_spread=True)
        change[WIDENING] = spreads.change * spreads.clear
    elif kinds[first] == GAIN:
        change[UNEXPLAINED, first] = factor = relations.change[first]
        if relations.clear[first] and (factor - moved[first]) * np.sign(factor) > 0.4:
            lead = lead._replace(gain=np.exp(min(factor, 30)))
    else:
        change[SHIFT] = (after - before) * (means.clear | ((kinds != MUTED) & (ranks == ranks[first])))
    named = {"feature_level": means, "feature_spread": spreads, "feature_relation": relations}
    causes = tuple(cause for cause, signals in named.items() if signals.clear.any())
    return Findings(before, after, usual, ranks, change, causes, lead)


def _moves(features: Features, before: F64, after: F64, usual: F64) -> F64:
    """How far each feature's mean moved, in the terms of its relation."""
    floor = 1e-3 * np.maximum(abs(before), abs(after)) + 1e-300
    by_ratio = np.log(np.maximum(after, floor) / np.maximum(before, floor))
    return np.where(features.signed[: len(before)], (after - before) / usual, by_ratio)


def _blame(features: Features, moved: F64, unexplained: F64) -> F64:
    """From 1/4 to 1. A relation breaks on both sides, and the blame is on the side that moved."""
    each = np.arange(len(moved))
    variance = features.relations.moments[each, MEAN, each % GROUP] + 1e-6
    log_odds = unexplained * (moved - unexplained / 2) / variance
    return 0.625 + 0.375 * np.tanh(log_odds / 2)
