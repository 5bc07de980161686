"""Stored state as versioned, checksummed bytes.

    "DNSNAP"  version: u16  CRC-32 of the rest: u32  then sections, each a u32 length and its bytes

A state takes two sections: a description of its fields (deflated), then its buffer. Fields are
matched by name when read, so one that a later version adds starts at its default. Descriptions and
other plain values are MessagePack.
"""

import dataclasses
import functools
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import msgpack
import numpy as np

from driftnest.core.compiled import State
from driftnest.core.compiled.layout import Layout
from driftnest.core.compiled.transfer import Place
from driftnest.core.diary import Diary, Entry
from driftnest.core.errors import DriftnestError, SnapshotError
from driftnest.core.frame import FRAMES
from driftnest.core.model import Model
from driftnest.core.settings import ModelSettings, Period

FORMAT_VERSION = 1
# Rises whenever the same state and input would give other output.
ALGORITHM_VERSION = 1

S = TypeVar("S", bound=State)
_MAGIC = b"DNSNAP"
_HEAD = struct.Struct("<6sHI")
_LENGTH = struct.Struct("<I")


def pack(facts: Any, state: State) -> bytes:
    """Plain values and a state, as one snapshot."""
    pieces: list[Any] = []
    for section in (msgpack.packb(facts), _description(state.layout), state.buffer.data):
        pieces += [_LENGTH.pack(len(section)), section]
    checksum = functools.reduce(lambda value, piece: zlib.crc32(piece, value), pieces, 0)
    return b"".join([_HEAD.pack(_MAGIC, FORMAT_VERSION, checksum), *pieces])


@contextmanager
def unpacking(data: bytes) -> Iterator[tuple[Any, "StoredState"]]:
    """The two things given to `pack`. Any sign of damage inside the block is a SnapshotError."""
    if len(data) < _HEAD.size or not data.startswith(_MAGIC):
        raise SnapshotError("These bytes are not a driftnest snapshot. Check where they came from.")
    _, version, checksum = _HEAD.unpack_from(data)
    if version > FORMAT_VERSION:
        raise SnapshotError(
            f"The snapshot has format {version}, and this driftnest reads up to {FORMAT_VERSION}. "
            "A later release wrote it: upgrade to open it."
        )
    try:
        rest, sections = memoryview(data)[_HEAD.size :], []
        if version < 1 or zlib.crc32(rest) != checksum:
            raise ValueError("its checksum is wrong")
        while rest:
            end = _LENGTH.size + _LENGTH.unpack_from(rest)[0]
            sections.append(rest[_LENGTH.size : end])
            rest = rest[end:]
        facts, description, buffer = sections
        yield msgpack.unpackb(facts), StoredState(bytes(description), buffer)
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        struct.error,
        zlib.error,
        DriftnestError,
    ) as error:
        raise SnapshotError(
            f"The snapshot is damaged ({error}). It was cut short or changed: use another copy."
        ) from error


@dataclasses.dataclass(frozen=True)
class StoredState:
    description: bytes
    buffer: memoryview

    def restore(self, kind: type[S]) -> S:
        sizes, places = _read_description(self.description)
        stored = np.frombuffer(self.buffer, np.uint8)
        if max(sizes.values()) > len(stored):
            raise ValueError("an axis is longer than the state")
        layout = kind.layout_for(sizes)
        if _description(layout) != self.description or layout.length != len(stored):
            return kind.over(layout, layout.migrated_from(places, stored))
        buffer = stored.copy()
        layout.stamp(buffer)
        return kind.over(layout, buffer)


def dump_model(model: Model) -> bytes:
    facts = {
        "settings": settings_as_facts(model.settings),
        "brief": model.brief,
        "names": model.names,
        "diary": model.diary.entries,
        "dropped": model.diary.dropped,
    }
    return pack(facts, model.frame)


def load_model(data: bytes) -> Model:
    with unpacking(data) as (facts, state):
        model = Model(settings_from_facts(facts["settings"]), facts["brief"])
        model.names = facts["names"]
        model.diary = Diary(
            model.diary.capacity, (Entry(*entry) for entry in facts["diary"]), facts["dropped"]
        )
        model.frame = state.restore(FRAMES[model.settings.engine])
        if len(model.names) != len(model.frame.codes):
            raise ValueError("its names do not match its features")
        return model


def settings_as_facts(settings: ModelSettings) -> dict[str, Any]:
    return vars(settings) | {"period": str(settings.period)}


def settings_from_facts(facts: dict[str, Any]) -> ModelSettings:
    parsed: dict[str, Any] = facts | {"period": Period.parse(facts["period"])}
    return ModelSettings(**parsed)


@functools.lru_cache(maxsize=256)
def _description(layout: Layout) -> bytes:
    places = {path: dataclasses.astuple(place) for path, place in layout.places.items()}
    return zlib.compress(msgpack.packb([layout.sizes, places]))


@functools.lru_cache(maxsize=256)
def _read_description(description: bytes) -> tuple[dict[str, int], dict[str, Place]]:
    sizes, places = msgpack.unpackb(zlib.decompress(description), use_list=False)
    if any(np.dtype(dtype).kind not in "iuf" for _, dtype, _ in places.values()):
        raise ValueError("a field is not numeric")
    return sizes, {path: Place(*place) for path, place in places.items()}
