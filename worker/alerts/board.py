"""Which of a partition's alerts are firing.

Nothing is stored but a consumer group's offset and its note. The offset stays at the oldest firing
alert, and the note says how far delivery had got. So a restart reads the firing alerts again in
silence, and then goes on. For that to work, whether an event fires depends only on the event and
on the horizon, the time up to which events are too old. That never goes back, and is in the note too.
"""

import contextlib
import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

import orjson

from driftnest.worker.alerts.feed import Sighting

TICK_SECONDS = 0.5  # Expiry looks at every firing alert, so it is not done for every event.
GOOD_NEWS = ("drift.temporary", "data.restored")


@dataclass(frozen=True)
class Notice:
    """An alert starts or ends. One that ends with no `ended_by` has expired."""

    status: Literal["firing", "resolved"]
    alert: Sighting
    expires: float
    ended_by: dict[str, Any] | None = None

    @property
    def summary(self) -> str:
        if self.ended_by:
            return self.ended_by["summary"]
        lapsed = "This alert has expired: " * (self.status == "resolved")
        return lapsed + self.alert.event["summary"]


class Board:
    def __init__(self, types: Collection[str], max_age: float, note: str | None) -> None:
        self._types, self._max_age = types, max_age
        self._firing: dict[str, Sighting] = {}  # by episode, in the order of their offsets
        self._delivered = self._newest = 0.0  # the next offset, and the latest time of writing
        self._horizon = -math.inf
        with contextlib.suppress(ValueError, TypeError):  # A reset of the group leaves no note of ours.
            self._delivered, self._newest, self._horizon = map(float, orjson.loads(note or ""))
        self._next: int | None = None
        self.restoring = self._delivered > 0

    def place(self) -> tuple[int, str] | None:
        """The offset and note to commit, once all notices so far are delivered."""
        if self.restoring or self._next is None:
            return None
        oldest = next(iter(self._firing.values())).offset if self._firing else self._next
        return oldest, orjson.dumps([self._next, self._newest, self._horizon]).decode()

    def firing(self) -> list[Notice]:
        return [] if self.restoring else [self._notice("firing", alert) for alert in self._firing.values()]

    def restore(self, sighting: Sighting, wanted: bool) -> bool:
        """Take an event in silence if it was delivered before. A recreated topic's events were not."""
        if not (self.restoring and sighting.offset < self._delivered and sighting.written <= self._newest):
            self.restoring = False
            return False
        self.take(sighting, wanted)
        return True

    def take(self, sighting: Sighting, wanted: bool) -> list[Notice]:
        self._next, self._newest = sighting.offset + 1, max(self._newest, sighting.written)
        event = sighting.event
        episode = event.get("episode", event["event_id"])
        ended = [self._firing.pop(name) for name in (episode, event.get("reverts")) if name in self._firing]
        notices = [self._notice("resolved", alert, event) for alert in ended]
        if not wanted or event["type"] not in self._types or self.is_old(sighting):
            return notices
        if event["type"] in GOOD_NEWS:
            return notices or [self._notice("resolved", sighting, event)]
        self._firing[episode] = sighting
        return [*notices, self._notice("firing", sighting)]

    def expire(self, now: float) -> list[Notice]:
        if self.restoring or now - self._max_age < self._horizon + TICK_SECONDS:
            return []
        self._horizon = now - self._max_age
        lapsed = [episode for episode, alert in self._firing.items() if self.is_old(alert)]
        return [self._notice("resolved", self._firing.pop(episode)) for episode in lapsed]

    def is_old(self, sighting: Sighting) -> bool:
        return sighting.happened <= self._horizon

    def _notice(self, status: Any, alert: Sighting, ended_by: dict[str, Any] | None = None) -> Notice:
        return Notice(status, alert, alert.happened + self._max_age, ended_by)
