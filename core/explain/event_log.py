"""A bounded list of a model's events, for reports."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from driftnest.core.interface.events import ClusterEvent, DriftEvent, Event, Severity, subject_of

# When the log is full, the oldest half of the first kind that fills a quarter of it goes.
_DISPENSABLE = ("cluster.moved", "cluster.", "data.", ("drift.suspected", "drift.temporary"), "")
MOST_CHANGES = 6  # features that an entry keeps
_OPENERS = ("drift.suspected", "data.gap", "data.stuck")
_CLOSERS = ("drift.temporary", "drift.sustained", "data.restored")


class LogEntry(NamedTuple):
    type: str
    offset: int
    time: int | None
    summary: str
    cluster: int | None = None  # cluster events
    related: int | None = None
    description: str | None = None
    episode: int | None = None  # drift and data events
    since_offset: int | None = None
    since_time: int | None = None
    feature: str | None = None  # the one that stopped, resumed or changed most
    severity: Severity = "low"
    causes: Sequence[str] = ()
    changes: Sequence[Sequence[Any]] = ()  # each feature's name, and its mean before and after
    neighbours: Sequence[Sequence[Any]] = ()  # the same, of the other keys
    reverts: int | None = None

    @property
    def subject(self) -> tuple[str, str | None]:
        """What a drift or data event is about."""
        return subject_of(self.type, self.feature, self.episode is not None and self.episode >= self.offset)

    @property
    def key(self) -> tuple[str, str | None, int | None]:
        """What an episode's entries share. Drift episodes may overlap."""
        return (*self.subject, self.episode)


class EventLog:
    """The entry that opened an episode stays until the episode ends, and takes none of the capacity."""

    def __init__(
        self, capacity: int, entries: Iterable[LogEntry] = (), dropped: Mapping[str, int] | None = None
    ) -> None:
        self.capacity = capacity
        self.dropped = Counter(dropped or {})  # by type
        self.entries: list[LogEntry] = []
        self.open: dict[tuple[str, str | None, int | None], LogEntry] = {}
        for entry in entries:
            self._append(entry)

    def add(self, event: Event) -> None:
        self._append(_cluster_entry(event) if isinstance(event, ClusterEvent) else _drift_entry(event))
        while len(self.entries) - len(self.open) > self.capacity:
            self._thin()

    def count(self, event_type: str) -> int:
        """How many events of this type there have been, dropped ones too."""
        return self.dropped[event_type] + sum(entry.type == event_type for entry in self.entries)

    def total(self) -> int:
        return self.dropped.total() + len(self.entries)

    def _append(self, entry: LogEntry) -> None:
        self.entries.append(entry)
        if entry.type in _OPENERS:
            self.open.setdefault(entry.key, entry)
        elif entry.type in _CLOSERS:
            self.open.pop(entry.key, None)

    def _thin(self) -> None:
        """An episode's opener goes before its end does, so the entries left never read as open."""
        ended = [
            (index, entry)
            for index, entry in enumerate(self.entries)
            if self.open.get(entry.key) is not entry
        ]
        for prefix in _DISPENSABLE:
            matching = [index for index, entry in ended if entry.type.startswith(prefix)]
            if 4 * len(matching) >= self.capacity:
                break
        doomed = set(matching[: len(matching) // 2])
        self.dropped.update(self.entries[index].type for index in sorted(doomed))
        self.entries = [entry for index, entry in enumerate(self.entries) if index not in doomed]


def _cluster_entry(event: ClusterEvent) -> LogEntry:
    cluster, related = event.cluster, event.related[0] if event.related else None
    return LogEntry(event.type, *event.at, event.summary, cluster.id, related, cluster.description)


def _drift_entry(event: DriftEvent) -> LogEntry:
    names_features = event.type.startswith("drift.") and event.features
    return LogEntry(
        event.type,
        *event.at,
        event.summary,
        episode=event.episode,
        since_offset=event.since.offset,
        since_time=event.since.time,
        feature=event.features[0].name if names_features else event.feature,
        severity=event.severity,
        causes=event.causes,
        changes=event.features[:MOST_CHANGES],
        neighbours=event.neighbours[:MOST_CHANGES],
        reverts=event.reverts,
    )
