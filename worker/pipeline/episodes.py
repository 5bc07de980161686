"""A model's episodes of drift and of faulty data, read from its event log, and which of them is worst."""

import math
from typing import NamedTuple, get_args

from driftnest.core.explain.event_log import EventLog, LogEntry
from driftnest.core.interface.events import Severity
from driftnest.core.model.model import Model

SEVERITIES: tuple[Severity, ...] = get_args(Severity)
KINDS = ("temporary", "gap", "suspected", "sustained")  # the least pressing first

_ENDED = {"drift.temporary": "temporary", "data.restored": "gap", "drift.sustained": "sustained"}


class Episode(NamedTuple):
    kind: str
    entry: LogEntry  # the one that ended it, or that opened it if it is open
    is_open: bool
    stands: bool  # whether it is open, or a lasting change that has not been undone
    size: float = 0  # the largest change of a named feature's mean, in that feature's typical spreads

    def rank(self) -> float:
        """Higher is worse: by severity, then by kind, then by size."""
        level = SEVERITIES.index(self.entry.severity) * len(KINDS) + KINDS.index(self.kind)
        return 1 + level + self.size / (1 + self.size)


def episodes_of(model: Model) -> list[Episode]:
    return [each._replace(size=_size(model, each.entry)) for each in episodes_in(model.event_log)]


def episodes_in(log: EventLog) -> list[Episode]:
    """In the order of their entries, with no sizes."""
    episodes, undone = [], {entry.reverts for entry in log.entries}
    for entry in log.entries:
        if entry.type in _ENDED:
            lasts = entry.type == "drift.sustained" and entry.reverts is None and entry.episode not in undone
            episodes.append(Episode(_ENDED[entry.type], entry, False, lasts))
        elif entry.episode is not None and log.open.get(entry.key) is entry:
            episodes.append(
                Episode("suspected" if entry.type == "drift.suspected" else "gap", entry, True, True)
            )
    return episodes


def _size(model: Model, entry: LogEntry) -> float:
    sizes = (
        abs(after - before) * model.chain.scaler.gain.item(model.names.index(name))
        for name, before, after in entry.changes
        if name in model.names and before is not None and after is not None
    )
    return max(filter(math.isfinite, sizes), default=0.0)
