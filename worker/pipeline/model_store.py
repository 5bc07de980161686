"""A partition's models by key: which exist, which are in memory and which have changed."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from driftnest.core.compiled import I64
from driftnest.core.model.model import Model
from driftnest.core.model.snapshot import dump_model, load_model
from driftnest.schemas.assignments import line_prefix
from driftnest.schemas.settings import PipelineSettings
from driftnest.worker.pipeline.memory import BUDGET, ScratchFile
from driftnest.worker.pipeline.overviews import OverviewTable

PARTITION_MODEL = b""  # the key of the one model under `model-per partition`
MAX_KEYS = 100_000
FULL_HISTORIES = 32  # keys after these keep only a brief history for reports

BLANK, IN_MEMORY, IN_SCRATCH, IN_SNAPSHOT = range(4)  # where a model is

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
    place: int
    model: Model | None = None  # while it is in memory
    cluster_names: Mapping[int, str] = field(default_factory=dict)  # by id, as an operator gave them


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
        # Gives a new key's model, if that is not a blank one.
        self.seed: Callable[[bytes], Model | None] = lambda _key: None
        self.addresses = np.zeros(1, np.int64)  # of each model's state; 0 where `model` must be called first
        self.held_bytes = 0
        self.overviews = OverviewTable()
        self.as_told: Callable[[ModelEntry, Model], Model] | None = None  # if others see another event log
        self._sizes = np.zeros(1, np.int64)  # of the models in memory
        self._in_use = -1  # the model that `model` gave last, which may have grown since
        self._random = np.random.default_rng(0)
        self._changed = np.zeros(1, bool)
        self._idle_for = np.zeros(1, np.int64)  # in snapshots

    def add(self, key: bytes) -> int:
        index = self._free.pop() if self._free else len(self.entries)
        self._register(index, key, self._next_generations.pop(key, self.generation), BLANK)
        self._changed[index] = True
        self._dropped.discard(key)
        return index

    def drop(self, index: int) -> None:
        self._unload(index, BLANK)
        entry = self.entries.pop(index)
        del self.indexes[entry.key]
        self._free.append(index)
        self.overviews.drop(index)
        self._changed[index] = False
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
        self.addresses[:] = 0

    def peek(self, index: int) -> Model:
        """The model, for reading only. One that is not in memory is loaded but not kept."""
        entry = self.entries[index]
        if entry.place == BLANK:
            return self.seed(entry.key) or Model(self._model_settings, brief=index >= FULL_HISTORIES)
        return entry.model or load_model(self._stored(index))

    def told(self, index: int) -> Model:
        """As `peek`, with the events that were sent out in its log."""
        model = self.peek(index)
        return self.as_told(self.entries[index], model) if self.as_told else model

    def model(self, index: int) -> Model:
        """The model, loaded and marked as changed. The next call may move it out of memory."""
        if index != self._in_use:
            self._note_events()
        entry, previous, self._in_use = self.entries[index], self._in_use, index
        model = entry.model = self.peek(index)
        entry.place = IN_MEMORY
        if self._weigh(previous) | self._weigh(index):
            BUDGET.enforce(self)
        if model.settings is not self._model_settings:
            if model.settings != self._model_settings:
                model.configure(self._model_settings)
            model.settings = self._model_settings
            if deselected := self._settings.deselected(model.names):
                model.drop_features(deselected)
        self.addresses[index], self._changed[index] = 0, True
        self.overviews.mark_fed(index)
        return model

    def mark_changed(self, indexes: I64) -> None:
        self._changed[indexes] = True
        self.overviews.mark_fed(indexes)

    def update_overviews(self, out_of_time: Callable[[], bool] = bool, unread: bool = False) -> None:
        """Only if `unread` does it load models: those of a snapshot that had no overviews."""
        self._note_events()
        for index in self.overviews.due(unread):
            self.overviews.update(index, self.told(index))
            if out_of_time():
                return

    def evict(self, size: int) -> None:
        """The choice is random. By least recent use, keys that take turns would never be in memory."""
        held = self._random.permutation(np.flatnonzero(self._sizes))
        held = held[held != self._in_use]
        for index in held[: np.searchsorted(np.cumsum(self._sizes[held]), size) + 1].tolist():
            self._scratch.write(index, self._stored(index))
            self._unload(index, IN_SCRATCH)

    def take_changes(self) -> Changes:
        """What has changed since the last call. Each model is dumped only as it is taken."""
        dropped, changed = [(key, None) for key in self._dropped], np.flatnonzero(self._changed).tolist()
        self._idle_for = np.where(self._changed, 0, self._idle_for + 1)
        self._changed[:] = False
        self._dropped.clear()
        return chain(dropped, ((self.entries[each].key, self._stored(each)) for each in changed))

    def release(self, snapshots: int) -> None:
        """Unload the models that this many snapshots in a row found unchanged."""
        for index in np.flatnonzero((self._idle_for >= snapshots) & ~self._changed).tolist():
            if index in self.entries:
                self._unload(index, IN_SNAPSHOT)

    def as_metadata(self) -> dict[str, Any]:
        self.update_overviews()
        return {
            "overviews": self.overviews.as_metadata(),
            "generation": self.generation,
            "members": [(index, entry.key, entry.generation) for index, entry in self.entries.items()],
            "free": self._free,
            "comebacks": list(self._next_generations.items()),
            "cluster_names": [
                (index, list(entry.cluster_names.items()))
                for index, entry in self.entries.items()
                if entry.cluster_names
            ],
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
            self._register(index, key, generation, IN_SNAPSHOT)
        if "overviews" in metadata:
            self.overviews.restore(metadata["overviews"])
        for index, names in metadata.get("cluster_names", ()):
            self.entries[index].cluster_names = dict(names)

    def partition_entry(self) -> ModelEntry:
        """Names the events that are about all keys together. It has no model."""
        return ModelEntry(PARTITION_MODEL, self.generation, self._name_prefix, b"", BLANK)

    def former_entry(self, key: bytes, generation: int) -> ModelEntry:
        """Names the events about a key's model that has been dropped."""
        return ModelEntry(key, generation, f"{self._name_prefix}/{key_text(key)}", b"", BLANK)

    @functools.cached_property
    def _scratch(self) -> ScratchFile:
        return ScratchFile()

    def _stored(self, index: int) -> bytes:
        entry = self.entries[index]
        if entry.place == IN_SCRATCH:
            return self._scratch.read(index)
        return self._load(entry.key) if entry.place == IN_SNAPSHOT else dump_model(self.peek(index))

    def _weigh(self, index: int) -> bool:
        """Bring a model's size up to date, and say whether it has grown."""
        if (entry := self.entries.get(index)) is None:
            return False
        growth = (entry.model.size() if entry.model else 0) - self._sizes.item(index)
        if growth:
            self._sizes[index] += growth
            self.held_bytes += growth
        return growth > 0

    def _note_events(self) -> None:
        """Only the model that `model` gave last can have raised events that its overview lacks."""
        if (entry := self.entries.get(self._in_use)) and entry.model:
            self.overviews.follow_events(self._in_use, self.told(self._in_use))

    def _unload(self, index: int, place: int) -> None:
        entry = self.entries[index]
        if entry.model:
            self.overviews.update(index, self.told(index))
        entry.model, entry.place, self.addresses[index] = None, place, 0
        self._weigh(index)

    def _register(self, index: int, key: bytes, generation: int, place: int) -> None:
        if not 0 <= index < MAX_KEYS:
            raise ValueError(f"there can be no model {index}")
        name = f"{self._name_prefix}/{key_text(key)}" if self._settings.per_key else self._name_prefix
        self.indexes[key] = index
        self.overviews.add(index, name, place == BLANK)
        self.entries[index] = ModelEntry(key, generation, name, line_prefix(name, generation), place)
        if index >= len(self._changed):
            columns = self.addresses, self._sizes, self._changed, self._idle_for
            self.addresses, self._sizes, self._changed, self._idle_for = (
                np.pad(each, (0, index + 1)) for each in columns
            )


def key_text(key: bytes) -> str:
    return key.decode(errors="backslashreplace")
