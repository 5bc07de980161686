"""Turns the judge's findings into events that a person can act on."""

from collections.abc import Sequence

from driftnest.core.drift.judge import Judge
from driftnest.core.events import DriftEvent, Moment
from driftnest.core.roster import Roster
from driftnest.core.scaling import Scaler


def explain(
    judge: Judge, roster: Roster, scaler: Scaler, names: Sequence[str], at: Moment
) -> list[DriftEvent]:
    """The events the judge has left since the last call. Called whenever any part yields to Python."""
    return []
