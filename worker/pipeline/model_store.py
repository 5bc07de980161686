"""A partition's models by key: which exist, which are in memory and which have changed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from driftnest.core.compiled import I64
from driftnest.core.model.model import Model
from driftnest.core.model.snapshot import dump_model, load_model
from driftnest.schemas.assignments import line_prefix
from driftnest.schemas.settings import PipelineSettings

PARTITION_MODEL = b""  # the key of the one model under `model-per partition`
MAX_KEYS = 100_000
FULL_HISTORIES = 32  # keys after these keep only a brief history for reports

Loader = Callable[[bytes], bytes]
"""Gives the bytes that the latest snapshot holds for a key."""

Changes = Iterable[tuple[bytes, bytes | None]]
"""Keys, each with its new bytes, or with None if it is gone."""


@dataclass(slots=True)
class ModelEntry:
    key: bytes
    generation: int
    name: str
    line_prefix: bytes
    model: Model | None = None  # None while it is only on disk


class ModelStore:
    """Each entry has a small index, so that a batch can look up its models in arrays."""

    def __init__(self, name_prefix: str, settings: PipelineSettings, generation: int, load: Loader) -> None:
        self._name_prefix, self._load = name_prefix, load
        self._settings, self._model_settings = settings, settings.for_model()
        self.generation = generation  # of a key that has had no model before
        self._newest = generation
        self.indexes: dict[bytes, int] = {}
        self.entries: dict[int, ModelEntry] = {}
        self._free: list[int] = []
        self._next_generations: dict[bytes, int] = {}  # the next generation of keys whose model was dropped
        self._dropped: set[bytes] = set()
        self._addresses = np.zeros(1, np.int64)  # 0 unless the model is in memory and configured
        self._changed = np.zeros(1, bool)
        self._idle_for = np.zeros(1, np.int64)  # in snapshots

    def add(self, key: bytes) -> int:
        index = self._free.pop() if self._free else len(self.entries)
        entry = self._register(index, key, self._next_generations.pop(key, self.generation))
        entry.model = Model(self._model_settings, brief=index >= FULL_HISTORIES)
        self._changed[index] = True
        self._dropped.discard(key)
        return index

    def drop(self, index: int) -> None:
        entry = self.entries.pop(index)
        del self.indexes[entry.key]
        self._free.append(index)
        self._addresses[index], self._changed[index] = 0, False
        self._dropped.add(entry.key)
        self._next_generations[entry.key] = entry.generation + 1
        self._newest = max(self._newest, entry.generation + 1)
        if len(self._next_generations) > MAX_KEYS:
            self.generation = max(
                self.generation, self._next_generations.pop(next(iter(self._next_generations)))
            )

    def newest_generation(self) -> int:
        return self._newest

    def configure(self, settings: PipelineSettings) -> None:
        self._settings, self._model_settings = settings, settings.for_model()
        self._addresses[:] = 0

    def peek(self, index: int) -> Model:
        """The model, for reading only. One that is not in memory is loaded but not kept."""
        entry = self.entries[index]
        return entry.model or load_model(self._load(entry.key))

    def model(self, index: int) -> Model:
        """The model, loaded and marked as changed."""
        model = self.entries[index].model = self.peek(index)
        if model.settings is not self._model_settings:
            if model.settings != self._model_settings:
                model.configure(self._model_settings)
            model.settings = self._model_settings
            if deselected := self._settings.deselected(model.names):
                model.drop_features(deselected)
        self._addresses[index], self._changed[index] = 0, True
        return model

    def addresses(self, indexes: I64) -> I64:
        """Load these models, mark them as changed, and return the addresses of their state."""
        for index in set(indexes[self._addresses[indexes] == 0].tolist()):
            self._addresses[index] = self.model(index).chain.address
        self._changed[indexes] = True
        return self._addresses[indexes]

    def take_changes(self) -> Changes:
        """What has changed since the last call. Each model is dumped only as it is taken."""
        dropped, changed = [(key, None) for key in self._dropped], np.flatnonzero(self._changed).tolist()
        self._idle_for = np.where(self._changed, 0, self._idle_for + 1)
        self._changed[:] = False
        self._dropped.clear()
        return chain(dropped, ((self.entries[each].key, dump_model(self.peek(each))) for each in changed))

    def release(self, snapshots: int) -> None:
        """Unload the models that this many snapshots in a row found unchanged."""
        for index in np.flatnonzero((self._idle_for >= snapshots) & ~self._changed).tolist():
            if entry := self.entries.get(index):
                entry.model, self._addresses[index] = None, 0

    def as_metadata(self) -> dict[str, Any]:
        return {
            "generation": self.generation,
            "members": [(index, entry.key, entry.generation) for index, entry in self.entries.items()],
            "free": self._free,
            "comebacks": list(self._next_generations.items()),
        }

    def restore(self, metadata: dict[str, Any]) -> None:
        self.generation, self._free, self._next_generations = (
            metadata["generation"],
            metadata["free"],
            dict(metadata["comebacks"]),
        )
        self._newest = max(
            [self.generation, *self._next_generations.values(), *(each[2] for each in metadata["members"])]
        )
        for index, key, generation in metadata["members"]:
            self._register(index, key, generation)

    def _register(self, index: int, key: bytes, generation: int) -> ModelEntry:
        if not 0 <= index < MAX_KEYS:
            raise ValueError(f"there can be no model {index}")
        name = f"{self._name_prefix}/{key_text(key)}" if self._settings.per_key else self._name_prefix
        self.indexes[key] = index
        self.entries[index] = ModelEntry(key, generation, name, line_prefix(name, generation))
        if index >= len(self._changed):
            self._addresses, self._changed, self._idle_for = (
                np.pad(each, (0, index + 1)) for each in (self._addresses, self._changed, self._idle_for)
            )
        return self.entries[index]


def key_text(key: bytes) -> str:
    return key.decode(errors="backslashreplace")
