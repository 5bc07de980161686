"""Turns the judge's findings into events that a person can act on."""

from collections.abc import Sequence

import numpy as np

from driftnest.core.batch import NO_TIME
from driftnest.core.drift.judge import Judge
from driftnest.core.engine import CALM, SUSPECTED, SUSTAINED, TEMPORARY
from driftnest.core.events import DriftEvent, DriftEventType, FeatureChange, Moment
from driftnest.core.prose import change, when
from driftnest.core.roster import Roster
from driftnest.core.scaling import Scaler

_TYPES: dict[int, DriftEventType] = {
    SUSPECTED: "drift.suspected",
    TEMPORARY: "drift.temporary",
    SUSTAINED: "drift.sustained",
}


def explain(
    judge: Judge, roster: Roster, scaler: Scaler, names: Sequence[str], at: Moment
) -> list[DriftEvent]:
    """The events the judge has left since the last call. Called whenever any part yields to Python."""
    verdict, judge.news = judge.news, CALM
    if verdict == CALM:
        return []
    before, after = scaler.to_user(judge.means), scaler.to_user(judge.latest)
    ranked = [index for index in np.argsort(-judge.scores)[:5] if judge.scores[index] > 0]
    features = tuple(FeatureChange(names[i], float(before[i]), float(after[i])) for i in ranked)
    since = Moment(judge.since_offset, None if judge.since_time == NO_TIME else judge.since_time)
    told = f"{names[ranked[0]]} went {change(before[ranked[0]], after[ranked[0]])}" if ranked else "No change"
    if verdict == SUSTAINED:
        judge.means[:], judge.learned = judge.latest, 1
    event = DriftEvent(
        type=_TYPES[verdict],
        at=at,
        summary=f"{told} since {when(since)}.",
        episode=judge.episode,
        since=since,
        causes=("feature_level",),
        features=features,
    )
    return [event]
