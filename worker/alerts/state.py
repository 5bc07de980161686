"""Which of a partition's alerts are firing.

Nothing is stored but a consumer group's offset and its metadata. The offset stays at the oldest firing
alert, and the metadata says how far delivery had got. So a restart reads the firing alerts again
without sending them, and then goes on. For that to work, whether an event fires depends only on the
event and on the cutoff, the time up to which events are too old. That never goes back, and is in the
metadata too. A gap has no expiry, so for a gap it depends only on how old it was when it was written.
"""

import contextlib
import math
from dataclasses import dataclass
from typing import Any, Literal

import orjson

from driftnest.worker.alerts.consumer import EventRecord

TICK_SECONDS = 0.5  # Expiry looks at every firing alert, so it is not done for every event.
RESOLVING_TYPES = ("drift.temporary", "data.restored")
LASTING_TYPES = ("data.gap", "data.stuck")  # They fire until they are restored.


@dataclass(frozen=True)
class Notification:
    """An alert starts or ends. One that ends with no `ended_by` has expired."""

    status: Literal["firing", "resolved"]
    alert: EventRecord
    expires: float | None
    ended_by: dict[str, Any] | None = None

    def is_stale(self, now: float) -> bool:
        return self.status == "firing" and self.expires is not None and now >= self.expires

    @property
    def summary(self) -> str:
        if self.ended_by:
            return self.ended_by["summary"]
        expired = "This alert has expired: " * (self.status == "resolved")
        return expired + self.alert.event["summary"]


class AlertState:
    def __init__(self, max_age: float, metadata: str | None) -> None:
        self._max_age = max_age
        self._firing: dict[str, EventRecord] = {}  # by episode, in the order of their offsets
        self._withheld = set[str]()  # of those, old gaps whose end may be among the events yet to be read
        self._delivered = self._newest = 0.0  # the next offset, and the latest time of writing
        self._cutoff = -math.inf
        with contextlib.suppress(ValueError, TypeError):  # A reset of the group clears the metadata.
            self._delivered, self._newest, self._cutoff = map(float, orjson.loads(metadata or ""))
        self._next: int | None = None
        self.restoring = self._delivered > 0

    def offset_to_commit(self) -> tuple[int, str] | None:
        """The offset and metadata to commit, once all notifications so far are delivered."""
        if self.restoring or self._withheld or self._next is None:
            return None
        oldest = next(iter(self._firing.values())).offset if self._firing else self._next
        return oldest, orjson.dumps([self._next, self._newest, self._cutoff]).decode()

    def firing(self) -> list[Notification]:
        alerts = (alert for episode, alert in self._firing.items() if episode not in self._withheld)
        return [] if self.restoring else [self._notification("firing", alert) for alert in alerts]

    def catch_up(self) -> list[Notification]:
        """Once every event so far has been read: the old gaps that are still open."""
        withheld, self._withheld, self.restoring = self._withheld, set(), False
        alerts = (alert for episode, alert in self._firing.items() if episode in withheld) if withheld else ()
        return [self._notification("firing", alert) for alert in alerts]

    def restore(self, record: EventRecord, wanted: bool) -> bool:
        """Apply an event without notifying, if it was delivered before. A recreated topic's were not."""
        if not (self.restoring and record.offset < self._delivered and record.written <= self._newest):
            self.restoring = False
            return False
        self.take(record, wanted)
        self._withheld.clear()
        return True

    def take(self, record: EventRecord, wanted: bool) -> list[Notification]:
        self._next, self._newest = record.offset + 1, max(self._newest, record.written)
        event = record.event
        episode = event.get("episode", event["event_id"])
        names = [name for name in (episode, event.get("reverts")) if name in self._firing]
        ended = [(name, self._firing.pop(name)) for name in names]
        notifications = [
            self._notification("resolved", alert, event)
            for name, alert in ended
            if name not in self._withheld
        ]
        self._withheld.difference_update(names)
        if not wanted or self.is_old(record):
            return notifications
        if event["type"] in RESOLVING_TYPES:
            return notifications or [self._notification("resolved", record, event)]
        self._firing[episode] = record
        if record.happened <= self._cutoff:
            self._withheld.add(episode)
            return notifications
        return [*notifications, self._notification("firing", record)]

    def expire(self, now: float) -> list[Notification]:
        if self.restoring or now - self._max_age < self._cutoff + TICK_SECONDS:
            return []
        self._cutoff = now - self._max_age
        expired = [episode for episode, alert in self._firing.items() if self.is_old(alert)]
        return [self._notification("resolved", self._firing.pop(episode)) for episode in expired]

    def is_old(self, record: EventRecord) -> bool:
        if record.event["type"] in LASTING_TYPES:
            return record.written - record.happened >= self._max_age
        return record.happened <= self._cutoff

    def _notification(
        self, status: Any, alert: EventRecord, ended_by: dict[str, Any] | None = None
    ) -> Notification:
        expires = None if alert.event["type"] in LASTING_TYPES else alert.happened + self._max_age
        return Notification(status, alert, expires, ended_by)
