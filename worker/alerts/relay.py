"""Gets an app's alerts to one destination, at least once: deliver first, then save the place."""

import hashlib
import logging
import threading
import time
from collections.abc import Sequence
from http.client import HTTPException

from driftnest.core.settings import SECOND, Span
from driftnest.worker.alerts.board import Board, Notice
from driftnest.worker.alerts.destinations import Webhook
from driftnest.worker.alerts.feed import Feed, Sighting
from driftnest.worker.alerts.terminal import json_line, sentence, show
from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.settings.watch import PAGING_TYPES, WatchSettings

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.5, 30
RESEND_SECONDS = 60  # Alertmanager keeps alerts only in memory.
RESEND_BATCH = 200
_BODY_REFUSED = (400, 413, 422)  # HTTP statuses that may be about one notice alone


class Stopped(Exception):
    """`watch` is ending, and the notice in hand was not delivered."""


class Relay:
    def __init__(
        self, destination: Webhook, settings: WatchSettings, max_age: Span, stopping: threading.Event
    ) -> None:
        self._destination, self._settings, self._max_age = destination, settings, max_age
        self._stopping = stopping
        self.types = settings.types(PAGING_TYPES)
        self._boards: dict[TopicPartition, Board] = {}
        self._unsaved: set[TopicPartition] = set()
        self._resent_at = 0.0
        self._said_old = False

    def group(self, app: str, ordinal: int) -> str:
        """Relays that differ must not share a group, or each would get only some of the partitions.

        `ordinal` counts the earlier destinations of the same kind.
        """
        if self._settings.group:
            return f"{self._settings.group}-{self._destination.kind}" + f"-{ordinal}" * bool(ordinal)
        purpose = repr((self._destination.url, self.types, sorted(self._settings.model)))
        return f"{app}.watch-{self._destination.kind}-{hashlib.sha256(purpose.encode()).hexdigest()[:10]}"

    def assign(self, notes: dict[TopicPartition, str | None]) -> None:
        max_age = self._max_age / SECOND
        self._boards = {tp: Board(self.types, max_age, note) for tp, note in notes.items()}
        self._unsaved, self._resent_at = set(), 0.0

    def step(self, feed: Feed) -> None:
        for sighting in feed.poll():
            if sighting.tp in self._boards:
                self._take(feed, sighting)
        for tp, board in self._boards.items():
            board.restoring &= not feed.at_end(tp)
            self._expire(tp)
        self._save(feed)
        self._resend()

    def _take(self, feed: Feed, sighting: Sighting) -> None:
        board, wanted = self._boards[sighting.tp], self._settings.wants_model(sighting.event["model"])
        if board.restore(sighting, wanted):
            return
        self._expire(sighting.tp)
        if wanted and sighting.event["type"] in self.types and board.is_old(sighting) and not self._said_old:
            self._said_old = True
            log.warning(
                "Events older than max-age (%s) raise no alert. Some were passed over.", self._max_age
            )
        notices = board.take(sighting, wanted)
        self._announce(notices)
        self._unsaved.add(sighting.tp)
        if notices:
            self._save(feed)

    def _expire(self, tp: TopicPartition) -> None:
        if notices := self._boards[tp].expire(time.time()):
            self._announce(notices)
            self._unsaved.add(tp)

    def _save(self, feed: Feed) -> None:
        while self._unsaved:
            tp = self._unsaved.pop()
            if place := self._boards[tp].place():
                feed.commit(tp, *place)

    def _resend(self) -> None:
        restored = self._boards and not any(board.restoring for board in self._boards.values())
        if self._destination.forgets and restored and time.time() - self._resent_at >= RESEND_SECONDS:
            firing = [notice for board in self._boards.values() for notice in board.firing()]
            for start in range(0, len(firing), RESEND_BATCH):
                self._deliver(firing[start : start + RESEND_BATCH])
            self._resent_at = time.time()

    def _announce(self, notices: Sequence[Notice]) -> None:
        for notice in notices:
            if not self._deliver([notice]):
                log.error(
                    "The %s never took this %s alert, which has now expired: %r",
                    *(self._destination.name, notice.status, notice.alert.event["summary"]),
                )
            elif self._settings.json:
                show(json_line(self._destination.describe(notice)))
            else:
                told = sentence(notice.alert.event | {"summary": notice.summary})
                show(f"{notice.status:8}  {told}  (sent to the {self._destination.name})")

    def _deliver(self, notices: Sequence[Notice]) -> bool:
        """False if they were given up."""
        pause = FIRST_RETRY_SECONDS
        while not self._stopping.is_set():
            try:
                self._destination.send(notices)
                return True
            except (OSError, HTTPException) as error:
                asked = getattr(error, "headers", {}).get("Retry-After", "")
                pause = min(max(pause, float(asked) if asked.isdecimal() else 0), LONGEST_RETRY_SECONDS)
                log.warning(
                    "The %s did not take an alert (%r). Trying again in %g s.",
                    *(self._destination.name, str(error), pause),
                )
                self._stopping.wait(pause)
                if all(_is_past_sending(notice, error) for notice in notices):
                    return False
            pause *= 2
        raise Stopped


def _is_past_sending(notice: Notice, failure: Exception) -> bool:
    """Once an alert has expired, its start would page for an old event.

    Its end is still owed after any outage. But one that is refused must not hold up the rest for ever.
    """
    refused = getattr(failure, "code", None) in _BODY_REFUSED
    return time.time() >= notice.expires and (notice.status == "firing" or refused)
