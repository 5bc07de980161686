"""A model's event log as the page shows it: events, and the episodes that they open and end."""

from collections.abc import Sequence
from typing import Any

from driftnest.core.explain.event_log import EventLog, LogEntry
from driftnest.schemas.events import Names, with_names
from driftnest.worker.pipeline.episodes import Episode
from driftnest.worker.report.axis import MILLISECOND, Axis
from driftnest.worker.report.readout import Readout
from driftnest.worker.report.text import SENTENCE_LETTERS, clipped

MOST_EVENTS = 600


def timeline(
    event_log: EventLog, episodes: list[Episode], axis: Axis, readout: Readout, cluster_names: Names
) -> dict[str, Any]:
    entries = event_log.entries[-MOST_EVENTS:]
    places = {id(entry): index for index, entry in enumerate(entries)}
    factors = dict(zip(readout.labels(), readout.factors.tolist(), strict=False))
    return {
        "sustained": event_log.count("drift.sustained"),
        "temporary": event_log.count("drift.temporary"),
        "gaps": event_log.count("data.gap") + event_log.count("data.stuck"),
        "events": [_event(entry, axis, cluster_names) for entry in entries],
        "eventsLeftOut": event_log.total() - len(entries),
        "episodes": [
            _episode(episode, axis, factors) | {"event": places[id(episode.entry)]}
            for episode in episodes
            if id(episode.entry) in places
        ],
    }


def _event(entry: LogEntry, axis: Axis, cluster_names: Names) -> dict[str, Any]:
    return {
        "type": entry.type,
        "at": axis.position(entry.offset, entry.time),
        "offset": entry.offset,
        "time": None if entry.time is None else entry.time // MILLISECOND,
        "summary": clipped(with_names(entry.summary, cluster_names), SENTENCE_LETTERS),
        "cluster": entry.cluster,
        "related": entry.related,
        "episode": None if entry.episode is None else _id_of(entry),
    }


def _episode(episode: Episode, axis: Axis, factors: dict[str, float]) -> dict[str, Any]:
    entry = episode.entry
    assert entry.since_offset is not None
    return {
        "id": _id_of(entry),
        "kind": episode.kind,
        "severity": entry.severity,
        "rank": episode.rank(),
        "from": axis.position(entry.since_offset, entry.since_time),
        "to": axis.edges[-1] if episode.is_open else axis.position(entry.offset, entry.time),
        "open": episode.is_open,
        "stands": episode.stands,
        "feature": entry.feature and clipped(entry.feature),
        "changes": _changes(entry.changes, factors),
        "neighbours": _changes(entry.neighbours, factors),
    }


def _id_of(entry: LogEntry) -> str:
    """The same from an episode's suspicion to its verdict."""
    return f"{entry.episode} {clipped(entry.subject[1] or entry.subject[0])}"


def _changes(changes: Sequence[Sequence[Any]], factors: dict[str, float]) -> list[dict[str, Any]]:
    return [
        {"name": clipped(name), "before": before * factors[name], "after": after * factors[name]}
        for name, before, after in changes
        if name in factors and before is not None and after is not None
    ]
