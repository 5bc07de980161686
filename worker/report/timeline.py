"""A model's event log as the page shows it: events, and the episodes that they open and end."""

from typing import Any

from driftnest.core.explain.event_log import EventLog, LogEntry
from driftnest.worker.logs import printable
from driftnest.worker.report.axis import MILLISECOND, Axis

MOST_EVENTS = 600
NAME_LETTERS, SENTENCE_LETTERS = 80, 500

_OUTCOMES = {
    "drift.sustained": "sustained",
    "drift.temporary": "temporary",
    "drift.suspected": "suspected",
    "data.gap": "gap",
    "data.stuck": "gap",
    "data.restored": "gap",
}


def timeline(event_log: EventLog, axis: Axis) -> dict[str, Any]:
    entries = event_log.entries[-MOST_EVENTS:]
    still_open = set(event_log.open.values())
    return {
        "sustained": event_log.count("drift.sustained"),
        "temporary": event_log.count("drift.temporary"),
        "gaps": event_log.count("data.gap") + event_log.count("data.stuck"),
        "events": [_event(entry, axis) for entry in entries],
        "eventsLeftOut": event_log.dropped.total() + len(event_log.entries) - len(entries),
        "episodes": [
            _episode(index, entry, axis, entry in still_open)
            for index, entry in enumerate(entries)
            if entry in still_open or entry.type in ("drift.sustained", "drift.temporary", "data.restored")
        ],
    }


def clipped(text: str, letters: int = NAME_LETTERS) -> str:
    """Users' text at a bounded length, with no control character to reorder the words round it."""
    shown = printable(text[: letters + 1])
    return shown if len(shown) <= letters else f"{shown[: letters - 1]}\N{HORIZONTAL ELLIPSIS}"


def _event(entry: LogEntry, axis: Axis) -> dict[str, Any]:
    return {
        "type": entry.type,
        "at": axis.position(entry.offset, entry.time),
        "offset": entry.offset,
        "time": None if entry.time is None else entry.time // MILLISECOND,
        "summary": clipped(entry.summary, SENTENCE_LETTERS),
        "cluster": entry.cluster,
        "related": entry.related,
    }


def _episode(index: int, entry: LogEntry, axis: Axis, is_open: bool) -> dict[str, Any]:
    assert entry.since_offset is not None
    return {
        "kind": _OUTCOMES[entry.type],
        "from": axis.position(entry.since_offset, entry.since_time),
        "to": axis.edges[-1] if is_open else axis.position(entry.offset, entry.time),
        "open": is_open,
        "feature": entry.feature and clipped(entry.feature),
        "event": index,
    }
