"""Gives each point of a batch to its model, and collects what the models have to tell."""

import itertools
from collections.abc import Sequence

import numpy as np

from driftnest.core.compiled import I64
from driftnest.core.interface.batch import FIRST_REFUSAL, NO_TIME, WRONG_LENGTH, Batch, Labels
from driftnest.core.interface.events import ModelEvent
from driftnest.core.model.model import Model, label, moment_of
from driftnest.core.preprocess import key_silence
from driftnest.core.preprocess.key_silence import UNKNOWN, KeySilenceMonitor
from driftnest.schemas.dead_letters import Rejection
from driftnest.schemas.records import MAX_KEY_BYTES
from driftnest.worker.pipeline.fleet import MAX_KEYS, PARTITION_MODEL, Fleet, Member, key_text

REFUSED = -2  # in place of a member's number
LOOK_AHEAD = 2048


class Routing:
    """One batch's way through a fleet. Points are labelled in order, in as few stretches as can be."""

    def __init__(self, fleet: Fleet, batch: Batch, needs_time: bool) -> None:
        self._fleet, self._batch = fleet, batch
        self.labels = Labels.room_for(len(batch))
        self.refusals: dict[int, Rejection] = {}
        self.news: list[tuple[int, Member, ModelEvent]] = []
        self.openings: list[bytes] = [b""]
        self.opening_of = np.zeros(len(batch), np.int64)
        self._numbers = np.full(len(batch), UNKNOWN)
        self._labelled = 0
        if needs_time:
            message = (
                "The point has no time, but the period is a span. Send times, or set a period in points."
            )
            for point in np.flatnonzero(batch.rows.times == NO_TIME).tolist():
                self._refuse(point, Rejection("bad_time", message))

    def to_one_model(self) -> None:
        waiting = self._numbers == UNKNOWN
        if waiting.any():
            number = self._fleet.numbers.get(PARTITION_MODEL)
            self._numbers[waiting] = self._fleet.admit(PARTITION_MODEL) if number is None else number
            self._label_until(len(self._batch))

    def by_key(self, keys: Sequence[bytes | None], monitor: KeySilenceMonitor) -> None:
        rows, count = self._batch.rows, len(self._batch)
        self._look_up(keys, 0, count)
        point = 0
        while (point := monitor.scan(self._numbers, rows.times, rows.offsets, point)) < count:
            if self._numbers[point] != UNKNOWN:
                self._report(point, monitor)
                point += 1
            elif keys[point] in self._fleet.numbers:
                self._look_up(keys, point, point + LOOK_AHEAD)
            else:
                self._admit(point, keys[point], monitor)
        self._label_until(count)

    def _look_up(self, keys: Sequence[bytes | None], start: int, stop: int) -> None:
        numbers = self._numbers[start:stop]
        found = map(self._fleet.numbers.get, keys[start:stop], itertools.repeat(UNKNOWN))  # type: ignore[arg-type]
        np.copyto(numbers, np.fromiter(found, np.int64, len(numbers)), where=numbers != REFUSED)

    def _admit(self, point: int, key: bytes | None, monitor: KeySilenceMonitor) -> None:
        if not key or len(key) > MAX_KEY_BYTES:
            fact = f"has a key of over {MAX_KEY_BYTES} bytes" if key else "has no key"
            message = f"The record {fact}, and each key gets a model. Key it, or name the key field."
            self._refuse(point, Rejection("bad_key", message))
        elif len(self._fleet.members) >= MAX_KEYS:
            message = (
                f"This partition already has {MAX_KEYS} keys, the limit. "
                "Check that the key names a station or device; set key-retention, or use more partitions."
            )
            self._refuse(point, Rejection("too_many_keys", message))
        else:
            self._numbers[point] = number = self._fleet.admit(key)
            if number >= monitor.layout.sizes["key"]:
                monitor.resize(key=2 * number)

    def _report(self, point: int, monitor: KeySilenceMonitor) -> None:
        """Tell of keys that this point showed to be silent, back or abandoned."""
        self._label_until(point + 1)
        fleet, at = self._fleet, moment_of(self._batch, point)
        changes = (key_silence.FELL_SILENT, key_silence.RESUMED, key_silence.ABANDONED)
        for number in np.flatnonzero(np.isin(monitor.states, changes, kind="table")).tolist():
            member, model = fleet.members[number], fleet.model(number)
            if monitor.states[number] == key_silence.ABANDONED:
                news = model.retire(at)
                fleet.drop(number)
                monitor.states[number] = key_silence.FREE
                self._numbers[self._numbers == number] = UNKNOWN
            else:
                news = model.log([monitor.report(number, key_text(member.key), at)])
            self.news += [(point, member, item) for item in news]

    def _label_until(self, stop: int) -> None:
        start, fleet, numbers = self._labelled, self._fleet, self._numbers
        self._labelled = stop
        accepted = np.flatnonzero(numbers[start:stop] >= 0) + start
        if not len(accepted):
            return
        chosen = numbers[accepted]
        addresses = np.zeros(len(numbers), np.int64)
        addresses[accepted] = fleet.addresses(chosen)
        self._note_openings(accepted, chosen)
        breaks = np.flatnonzero(np.diff(accepted) > 1)
        firsts, lasts = accepted[np.r_[0, breaks + 1]].tolist(), accepted[np.r_[breaks, -1]].tolist()
        for first, last in zip(firsts, lasts, strict=True):
            told = label(self._model_of, addresses, self._batch, self.labels, range(first, last + 1), True)
            for point, news in told:
                self.news += [(point, fleet.members[numbers[point]], item) for item in news]
        for point in accepted[self.labels.statuses[accepted] >= FIRST_REFUSAL].tolist():
            status = self.labels.statuses[point]
            message = self._model_of(point).refusal(status, len(self._batch.names_of(point)))
            self.refusals[point] = Rejection(
                "wrong_length" if status == WRONG_LENGTH else "too_many_features", message
            )

    def _note_openings(self, points: I64, numbers: I64) -> None:
        members = self._fleet.members
        present = np.flatnonzero(np.bincount(numbers))
        places = np.zeros(present[-1] + 1, np.int64)
        places[present] = np.arange(len(present)) + len(self.openings)
        self.opening_of[points] = places[numbers]
        self.openings += [members[number].opening for number in present.tolist()]

    def _model_of(self, point: int) -> Model:
        return self._fleet.model(int(self._numbers[point]))

    def _refuse(self, point: int, rejection: Rejection) -> None:
        self._numbers[point], self.labels.statuses[point] = REFUSED, FIRST_REFUSAL
        self.refusals[point] = rejection
