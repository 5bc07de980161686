"""A partition's models by key: which exist, which are in memory and which have changed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from driftnest.core.compiled import I64
from driftnest.core.model.model import Model
from driftnest.core.model.snapshot import dump_model, load_model
from driftnest.core.settings import ModelSettings
from driftnest.schemas.assignments import opening

PARTITION_MODEL = b""  # the key of the one model under `model-per partition`
MAX_KEYS = 100_000
FULL_PASTS = 32  # keys after these keep only a brief history for reports

Loader = Callable[[bytes], bytes]
"""Gives the bytes that the latest snapshot holds for a key."""

Changes = Iterable[tuple[bytes, bytes | None]]
"""Keys, each with its new bytes, or with None if it is gone."""


@dataclass(slots=True)
class Member:
    key: bytes
    generation: int
    name: str
    opening: bytes
    model: Model | None = None  # None while it is only in the store


class Fleet:
    """Members have small numbers, so that a batch can address them by array."""

    def __init__(
        self, prefix: str, per_key: bool, settings: ModelSettings, generation: int, load: Loader
    ) -> None:
        self._prefix, self._per_key, self._settings, self._load = prefix, per_key, settings, load
        self.generation = generation  # of a key that has had no model before
        self._newest = generation
        self.numbers: dict[bytes, int] = {}
        self.members: dict[int, Member] = {}
        self._free: list[int] = []
        self._comebacks: dict[bytes, int] = {}  # the next generation of keys whose model was dropped
        self._dropped: set[bytes] = set()
        self._addresses = np.zeros(1, np.int64)  # 0 unless the model is in memory and has today's settings
        self._changed = np.zeros(1, bool)
        self._idle_for = np.zeros(1, np.int64)  # in snapshots

    def admit(self, key: bytes) -> int:
        number = self._free.pop() if self._free else len(self.members)
        member = self._enrol(number, key, self._comebacks.pop(key, self.generation))
        member.model = Model(self._settings, brief=number >= FULL_PASTS)
        self._changed[number] = True
        self._dropped.discard(key)
        return number

    def drop(self, number: int) -> None:
        member = self.members.pop(number)
        del self.numbers[member.key]
        self._free.append(number)
        self._addresses[number], self._changed[number] = 0, False
        self._dropped.add(member.key)
        self._comebacks[member.key] = member.generation + 1
        self._newest = max(self._newest, member.generation + 1)
        if len(self._comebacks) > MAX_KEYS:
            self.generation = max(self.generation, self._comebacks.pop(next(iter(self._comebacks))))

    def newest_generation(self) -> int:
        return self._newest

    def configure(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._addresses[:] = 0

    def peek(self, number: int) -> Model:
        """The model, to read. One that is not in memory stays out of it."""
        member = self.members[number]
        return member.model or load_model(self._load(member.key))

    def model(self, number: int) -> Model:
        """The model, to change."""
        model = self.members[number].model = self.peek(number)
        if model.settings is not self._settings:
            if model.settings != self._settings:
                model.configure(self._settings)
            model.settings = self._settings
        self._addresses[number], self._changed[number] = 0, True
        return model

    def addresses(self, numbers: I64) -> I64:
        """Where the frames of these members are, now that points are to change them."""
        for number in set(numbers[self._addresses[numbers] == 0].tolist()):
            self._addresses[number] = self.model(number).chain.address
        self._changed[numbers] = True
        return self._addresses[numbers]

    def take_changes(self) -> Changes:
        """What has changed since the last call. Each model is dumped only as it is taken."""
        dropped, changed = [(key, None) for key in self._dropped], np.flatnonzero(self._changed).tolist()
        self._idle_for = np.where(self._changed, 0, self._idle_for + 1)
        self._changed[:] = False
        self._dropped.clear()
        return chain(dropped, ((self.members[each].key, dump_model(self.peek(each))) for each in changed))

    def release(self, snapshots: int) -> None:
        """Let go of models that this many snapshots in a row found unchanged."""
        for number in np.flatnonzero((self._idle_for >= snapshots) & ~self._changed).tolist():
            if member := self.members.get(number):
                member.model, self._addresses[number] = None, 0

    def as_facts(self) -> dict[str, Any]:
        return {
            "generation": self.generation,
            "members": [(number, member.key, member.generation) for number, member in self.members.items()],
            "free": self._free,
            "comebacks": list(self._comebacks.items()),
        }

    def take_facts(self, facts: dict[str, Any]) -> None:
        self.generation, self._free, self._comebacks = (
            facts["generation"],
            facts["free"],
            dict(facts["comebacks"]),
        )
        self._newest = max(
            [self.generation, *self._comebacks.values(), *(each[2] for each in facts["members"])]
        )
        for number, key, generation in facts["members"]:
            self._enrol(number, key, generation)

    def _enrol(self, number: int, key: bytes, generation: int) -> Member:
        if not 0 <= number < MAX_KEYS:
            raise ValueError(f"there can be no member {number}")
        name = f"{self._prefix}/{key_text(key)}" if self._per_key else self._prefix
        self.numbers[key] = number
        self.members[number] = Member(key, generation, name, opening(name, generation))
        if number >= len(self._changed):
            self._addresses, self._changed, self._idle_for = (
                np.pad(each, (0, number + 1)) for each in (self._addresses, self._changed, self._idle_for)
            )
        return self.members[number]


def key_text(key: bytes) -> str:
    return key.decode(errors="backslashreplace")
