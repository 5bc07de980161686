"""A bounded list of a model's events, for reports."""

from collections.abc import Iterable
from typing import NamedTuple

from driftnest.core.events import ClusterEvent, Event

# When the diary is full, the oldest half of the first kind that fills a quarter of it goes.
_DISPENSABLE = ("cluster.moved", "cluster.", "data.", "")


class Entry(NamedTuple):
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
    feature: str | None = None


class Diary:
    def __init__(self, capacity: int, entries: Iterable[Entry] = (), dropped: int = 0) -> None:
        self.capacity, self.entries, self.dropped = capacity, list(entries), dropped

    def add(self, event: Event) -> None:
        common = (event.type, *event.at, event.summary)
        if isinstance(event, ClusterEvent):
            related = event.related[0] if event.related else None
            self.entries.append(Entry(*common, event.cluster.id, related, event.cluster.description))
        else:
            self.entries.append(Entry(*common, None, None, None, event.episode, *event.since, event.feature))
        if len(self.entries) > self.capacity:
            self._thin()

    def _thin(self) -> None:
        for prefix in _DISPENSABLE:
            matching = [index for index, entry in enumerate(self.entries) if entry.type.startswith(prefix)]
            if 4 * len(matching) >= self.capacity:
                break
        doomed = set(matching[: len(matching) // 2])
        self.entries = [entry for index, entry in enumerate(self.entries) if index not in doomed]
        self.dropped += len(doomed)
