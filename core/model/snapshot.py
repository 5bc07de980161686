"""Stored state as versioned, checksummed bytes.

    "DNSNAP"  version: u16  CRC-32 of the rest: u32  then sections, each a u32 length and its bytes

The sections are plain values, a description of the state's fields (deflated), then its buffer. The
first two are MessagePack. Fields are matched by name when read: one that is not stored starts at its
default, and one that nothing claims is refused. State of an earlier format goes through `Stage.migrate`.
"""

import dataclasses
import functools
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import msgpack
import numpy as np

from driftnest.core.compiled import State
from driftnest.core.compiled.layout import BufferLayout, FieldLocation
from driftnest.core.errors import DriftnestError, SnapshotError
from driftnest.core.explain.event_log import EventLog, LogEntry
from driftnest.core.interface.feature_names import FeatureNames
from driftnest.core.interface.stored import StoredFields
from driftnest.core.model.chain import Chain, chain_class
from driftnest.core.model.model import Model
from driftnest.core.settings import ModelSettings, Period

FORMAT_VERSION = 2
# Rises whenever the same state and input would give other output.
ALGORITHM_VERSION = 2

S = TypeVar("S", bound=State)
_MAGIC = b"DNSNAP"
_HEAD = struct.Struct("<6sHI")
_LENGTH = struct.Struct("<I")


def pack(metadata: Any, state: State) -> bytes:
    """Plain values and a state, as one snapshot."""
    pieces: list[Any] = []
    for section in (msgpack.packb(metadata), _description(state.layout), state.buffer.data):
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
        metadata, description, buffer = sections
        yield msgpack.unpackb(metadata), StoredState(version, bytes(description), buffer)
    except SnapshotError:
        raise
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
    version: int
    description: bytes
    buffer: memoryview

    def restore(self, kind: type[S], migrate: Callable[[S, StoredFields], None] | None = None) -> S:
        """`migrate` fills a blank state from an earlier format. Without it, fields go by name."""
        sizes = _read_sizes(self.description)
        stored = np.frombuffer(self.buffer, np.uint8)
        if max(sizes.values()) > len(stored):
            raise ValueError("an axis is longer than the state")
        layout = kind.layout_for(sizes)
        current = self.version == FORMAT_VERSION
        if current and _description(layout) == self.description and layout.length == len(stored):
            return kind.over(layout, layout.copy_of(stored))
        state, locations = kind.over(layout, layout.blank()), _read_locations(self.description)
        fields = StoredFields(self.version, {path: each.view(stored) for path, each in locations.items()})
        if migrate and not current:
            migrate(state, fields)
        else:
            fields.fill(state)
        fields.check_all_claimed()
        return state


def dump_model(model: Model) -> bytes:
    metadata = {
        "settings": settings_as_metadata(model.settings),
        "brief": model.brief,
        "names": model.names,
        "encodings": [*model.names.encodings.items()],
        "tuned": model.tuned,
        "diary": model.event_log.entries,
        "dropped": model.event_log.dropped,
    }
    return pack(metadata, model.chain)


def load_model(data: bytes) -> Model:
    with unpacking(data) as (metadata, state):
        model = Model(settings_from_metadata(metadata["settings"]), metadata["brief"])
        model.names = FeatureNames(metadata["names"], metadata.get("encodings", ()))
        model.event_log = EventLog(
            model.event_log.capacity, (LogEntry(*entry) for entry in metadata["diary"]), metadata["dropped"]
        )
        model.chain = state.restore(chain_class(model.settings.engine), Chain.migrate)
        model.tune(metadata.get("tuned", {}))
        if len(model.names) != len(model.chain.features.codes):
            raise ValueError("its names do not match its features")
        return model


def settings_as_metadata(settings: ModelSettings) -> dict[str, Any]:
    return vars(settings) | {"period": str(settings.period)}


def settings_from_metadata(metadata: dict[str, Any]) -> ModelSettings:
    parsed: dict[str, Any] = metadata | {"period": Period.parse(metadata["period"])}
    return ModelSettings(**parsed)


@functools.lru_cache(maxsize=1024)
def _description(layout: BufferLayout) -> bytes:
    return zlib.compress(msgpack.packb([layout.sizes, layout.locations()]), 1)


@functools.lru_cache(maxsize=1024)
def _read_sizes(description: bytes) -> dict[str, int]:
    sizes: dict[str, int] = msgpack.unpackb(zlib.decompress(description))[0]
    return sizes


def _read_locations(description: bytes) -> dict[str, FieldLocation]:
    _, locations = msgpack.unpackb(zlib.decompress(description), use_list=False)
    if any(np.dtype(dtype).kind not in "iuf" for _, dtype, _ in locations.values()):
        raise ValueError("a field is not numeric")
    return {path: FieldLocation(*location) for path, location in locations.items()}
