"""Gets an app's alerts to one destination, at least once: deliver first, then commit the offset."""

import hashlib
import logging
import threading
import time
from collections.abc import Sequence
from http.client import HTTPException
from typing import Literal

from driftnest.core.settings import SECOND, Span
from driftnest.worker.alerts.consumer import EventConsumer, EventRecord
from driftnest.worker.alerts.destinations import Webhook
from driftnest.worker.alerts.state import AlertState, Notification
from driftnest.worker.alerts.terminal import json_line, sentence, show
from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.settings.watch import PAGING_TYPES, WatchSettings

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.5, 30
RESEND_SECONDS = 60  # Alertmanager keeps alerts only in memory.
REFUSED_RETRY_SECONDS = 60
RESEND_BATCH = 200
_BODY_REFUSED = (400, 413, 422)  # HTTP statuses that may be about one notification alone


class Stopped(Exception):
    """`watch` is ending, and the current notification was not delivered."""


class Relay:
    def __init__(
        self, destination: Webhook, settings: WatchSettings, max_age: Span, stopping: threading.Event
    ) -> None:
        self._destination, self._settings, self._max_age = destination, settings, max_age
        self._stopping = stopping
        self.types = settings.types(PAGING_TYPES)
        self._states: dict[TopicPartition, AlertState] = {}
        self._unsaved: set[TopicPartition] = set()
        self._resent_at = self._retried_at = 0.0
        self._refused: dict[str, tuple[Notification, float]] = {}  # by event id, with the time to give it up
        self._warned_of_old = False

    def group(self, app: str, ordinal: int) -> str:
        """Relays that differ must not share a group, or each would get only some of the partitions.

        `ordinal` counts the earlier destinations of the same kind.
        """
        if self._settings.group:
            return f"{self._settings.group}-{self._destination.kind}" + f"-{ordinal}" * bool(ordinal)
        purpose = repr((self._destination.url, self.types, sorted(self._settings.model)))
        purpose += self._settings.severity * (self._settings.severity != "low")
        return f"{app}.watch-{self._destination.kind}-{hashlib.sha256(purpose.encode()).hexdigest()[:10]}"

    def assign(self, metadata_by_tp: dict[TopicPartition, str | None]) -> None:
        max_age = self._max_age / SECOND
        self._states = {tp: AlertState(max_age, metadata) for tp, metadata in metadata_by_tp.items()}
        self._unsaved, self._resent_at = set(), 0.0

    def step(self, consumer: EventConsumer) -> None:
        for record in consumer.poll():
            if record.tp in self._states:
                self._take(consumer, record)
        for tp, state in self._states.items():
            if consumer.at_end(tp):
                self._announce(tp, state.catch_up())
            self._announce(tp, state.expire(time.time()))
        self._save(consumer)
        self._resend()
        self._retry_refused()

    def _take(self, consumer: EventConsumer, record: EventRecord) -> None:
        state, wanted = self._states[record.tp], self._settings.pages(record.event)
        if state.restore(record, wanted):
            return
        self._announce(record.tp, state.expire(time.time()))
        if wanted and state.is_old(record) and not self._warned_of_old:
            self._warned_of_old = True
            log.warning(
                "Events older than max-age (%s) raise no alert. Some were passed over.", self._max_age
            )
        notifications = state.take(record, wanted)
        self._announce(record.tp, notifications)
        self._unsaved.add(record.tp)
        if notifications:
            self._save(consumer)

    def _save(self, consumer: EventConsumer) -> None:
        while self._unsaved:
            tp = self._unsaved.pop()
            if offset_to_commit := self._states[tp].offset_to_commit():
                consumer.commit(tp, *offset_to_commit)

    def _resend(self) -> None:
        restored = self._states and not any(state.restoring for state in self._states.values())
        if self._destination.needs_resend and restored and time.time() - self._resent_at >= RESEND_SECONDS:
            firing = [notification for state in self._states.values() for notification in state.firing()]
            for start in range(0, len(firing), RESEND_BATCH):
                self._deliver(firing[start : start + RESEND_BATCH])
            self._resent_at = time.time()

    def _retry_refused(self) -> None:
        """One at a time, between other alerts."""
        if self._refused and time.time() - self._retried_at >= REFUSED_RETRY_SECONDS / len(self._refused):
            notification, deadline = self._refused.pop(next(iter(self._refused)))
            if time.time() < deadline:
                self._send(notification, deadline)
            else:
                self._log_lost(notification)

    def _announce(self, tp: TopicPartition, notifications: Sequence[Notification]) -> None:
        for notification in notifications:
            # An alert's start must not follow its end.
            self._refused.pop(notification.alert.event["event_id"], None)
            expires = notification.expires if notification.status == "firing" else None
            self._send(notification, expires or time.time() + self._max_age / SECOND)
            self._unsaved.add(tp)

    def _send(self, notification: Notification, deadline: float) -> None:
        """If the receiver refuses it, it is set aside and tried again until `deadline`."""
        outcome = self._deliver([notification])
        if outcome == "refused":
            self._refused[notification.alert.event["event_id"]] = notification, deadline
            self._retried_at = time.time()
        elif outcome == "expired":
            self._log_lost(notification)
        elif self._settings.json:
            show(json_line(self._destination.describe(notification)))
        else:
            line = sentence(notification.alert.event | {"summary": notification.summary})
            show(f"{notification.status:8}  {line}  (sent to the {self._destination.name})")

    def _log_lost(self, notification: Notification) -> None:
        log.error(
            "The %s never took this %s alert, which has now expired: %r",
            *(self._destination.name, notification.status, notification.alert.event["summary"]),
        )

    def _deliver(self, notifications: Sequence[Notification]) -> Literal["taken", "refused", "expired"]:
        """Waits out an outage. A start that expires meanwhile is given up: it would page for an old event."""
        pause, name = FIRST_RETRY_SECONDS, self._destination.name
        while not self._stopping.is_set():
            try:
                self._destination.send(notifications)
                return "taken"
            except (OSError, HTTPException) as error:
                if getattr(error, "code", None) in _BODY_REFUSED:
                    log.error(
                        "The %s refused an alert (%r): %r. It is tried again later, while others go ahead.",
                        *(name, str(error), notifications[0].summary),
                    )
                    return "refused"
                asked = getattr(error, "headers", {}).get("Retry-After", "")
                pause = min(max(pause, float(asked) if asked.isdecimal() else 0), LONGEST_RETRY_SECONDS)
                log.warning(
                    "The %s did not take an alert (%r). Trying again in %g s.", name, str(error), pause
                )
                self._stopping.wait(pause)
                if all(each.is_stale(time.time()) for each in notifications):
                    return "expired"
            pause *= 2
        raise Stopped
