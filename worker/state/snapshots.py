"""A partition's snapshot as entries of the table.

    <topic>/head/<piece>          the offset, the pipeline's head, and each model's checksum
    <topic>/model/<piece>/<key>   one model

A checkpoint names the head and the head names the models, each by checksum, so what loads is one cut.
"""

import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import msgpack
from aiokafka.codec import zstd_decode, zstd_encode

from driftnest.core.errors import SnapshotError
from driftnest.worker.pipeline import Snapshot
from driftnest.worker.state.checkpoint import Blob, Digest

PIECE_BYTES = 512 * 1024  # Kafka's default limit is 1 MB a record.

Entries = dict[bytes, bytes | None]  # None deletes
Reader = Callable[[bytes], bytes | None]


@dataclass(frozen=True)
class Head:
    offset: int
    digest: Digest = Digest()  # noqa: RUF009
    pipeline: bytes = b""
    models: dict[bytes, Blob] = field(default_factory=dict)
    blob: Blob | None = None  # where the head itself is stored


class Snapshots:
    """Reads and lays out the snapshots of one topic, in one partition of the table."""

    def __init__(self, topic: str, read: Reader) -> None:
        self._prefix, self._read = f"{topic}/".encode(), read

    def head(self, blob: Blob) -> Head:
        offset, digest, pipeline, models = msgpack.unpackb(zstd_decode(self._joined(None, blob)))
        return Head(
            offset, Digest(*digest), pipeline, {key: Blob(*each) for key, each in models.items()}, blob
        )

    def model(self, head: Head, key: bytes) -> bytes:
        return zstd_decode(self._joined(key, head.models[key]))

    def verify(self, head: Head) -> None:
        for key, blob in head.models.items():
            self._joined(key, blob)

    def lay_out(
        self, previous: Head, snapshot: Snapshot, offset: int, digest: Digest, floor: int
    ) -> tuple[Head, Entries]:
        """The next head, and the entries that turn the table from `previous` into it."""
        entries: Entries = {}
        models = dict(previous.models)
        while snapshot.models:  # Each one's memory is freed as it is compressed.
            key, data = snapshot.models.popitem()
            entries.update(dict.fromkeys(self._keys(key, models.pop(key, None))))
            if data is not None:
                models[key] = self._split(key, data, floor, entries)
        entries.update(dict.fromkeys(self._keys(None, previous.blob)))
        oldest = min((blob.floor for blob in models.values()), default=floor)
        blob = self._split(None, msgpack.packb([offset, digest, snapshot.head, models]), oldest, entries)
        return Head(offset, digest, snapshot.head, models, blob), entries

    def is_head(self, key: bytes) -> bool:
        return key.startswith(self._prefix + b"head/")

    def among(self, keys: Iterable[bytes]) -> list[bytes]:
        """Those of the table's keys that belong to this topic's snapshots."""
        return [key for key in keys if self.is_head(key) or key.startswith(self._prefix + b"model/")]

    def _keys(self, model: bytes | None, blob: Blob | None) -> list[bytes]:
        return [self._key(model, piece) for piece in range(blob.pieces if blob else 0)]

    def _key(self, model: bytes | None, piece: int) -> bytes:
        return self._prefix + (b"head/%d" % piece if model is None else b"model/%d/%b" % (piece, model))

    def _split(self, model: bytes | None, data: bytes, floor: int, entries: Entries) -> Blob:
        packed = zstd_encode(data, level=1)
        starts = range(0, len(packed), PIECE_BYTES)
        for piece, start in enumerate(starts):
            entries[self._key(model, piece)] = packed[start : start + PIECE_BYTES]
        return Blob(len(starts), zlib.crc32(packed), floor)

    def _joined(self, model: bytes | None, blob: Blob) -> bytes:
        packed = b"".join(self._read(key) or b"" for key in self._keys(model, blob))
        if not packed or zlib.crc32(packed) != blob.checksum:
            raise SnapshotError(f"the entry {self._key(model, 0)!r} is missing or damaged")
        return packed
