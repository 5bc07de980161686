"""A bounded list of a model's events, for reports."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from driftnest.core.interface.events import ClusterEvent, Event, subject_of

# When the log is full, the oldest half of the first kind that fills a quarter of it goes.
_DISPENSABLE = ("cluster.moved", "cluster.", "data.", ("drift.suspected", "drift.temporary"), "")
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

    @property
    def subject(self) -> tuple[str, str | None]:
        """What a drift or data event is about."""
        return subject_of(self.type, self.feature, self.episode == self.offset)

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
        common = (event.type, *event.at, event.summary)
        if isinstance(event, ClusterEvent):
            related = event.related[0] if event.related else None
            self._append(LogEntry(*common, event.cluster.id, related, event.cluster.description))
        else:
            feature = event.feature
            if event.type.startswith("drift.") and event.features:
                feature = event.features[0].name
            self._append(LogEntry(*common, None, None, None, event.episode, *event.since, feature))
        while len(self.entries) - len(self.open) > self.capacity:
            self._thin()

    def count(self, event_type: str) -> int:
        """How many events of this type there have been, dropped ones too."""
        return self.dropped[event_type] + sum(entry.type == event_type for entry in self.entries)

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
