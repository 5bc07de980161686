"""A partition's snapshot as entries of the table.

    <topic>/head/<piece>          the offset, the pipeline's head, and each model's checksum
    <topic>/model/<piece>/<key>   one model

A checkpoint names the head and the head names the models, each by checksum, so no two snapshots mix.
"""

import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import msgpack
from aiokafka.codec import zstd_decode, zstd_encode

from driftnest.core.errors import SnapshotError
from driftnest.worker.pipeline.model_store import Changes
from driftnest.worker.state.checkpoint import BlobRef, Digest

PIECE_BYTES = 512 * 1024  # Kafka's default limit is 1 MB a record.
_ZSTD_LEVEL = -1  # zstd's level. Most of a model is floats, which no level shrinks.

Entries = dict[bytes, bytes | None]  # None deletes
Reader = Callable[[bytes], bytes | None]
Writer = Callable[[bytes, bytes | None], None]


@dataclass(frozen=True)
class SnapshotHead:
    """The part of a snapshot that lists its models, with the pipeline's own state."""

    offset: int
    digest: Digest = Digest()  # noqa: RUF009
    pipeline: bytes = b""
    models: dict[bytes, BlobRef] = field(default_factory=dict)
    blob: BlobRef | None = None  # where the head itself is stored


class Snapshots:
    """Reads and writes the snapshots of one topic, in one partition of the table."""

    def __init__(self, topic: str, read: Reader) -> None:
        self._prefix, self._read = f"{topic}/".encode(), read

    def head(self, blob: BlobRef) -> SnapshotHead:
        offset, digest, pipeline, models = msgpack.unpackb(zstd_decode(self._joined(None, blob)))
        return SnapshotHead(
            offset, Digest(*digest), pipeline, {key: BlobRef(*each) for key, each in models.items()}, blob
        )

    def model(self, head: SnapshotHead, key: bytes) -> bytes:
        return zstd_decode(self._joined(key, head.models[key]))

    def verify(self, head: SnapshotHead) -> None:
        for key, blob in head.models.items():
            self._joined(key, blob)

    def write(
        self, previous: SnapshotHead, new: SnapshotHead, changes: Changes, min_offset: int, put: Writer
    ) -> SnapshotHead:
        """Turn the table from `previous` into `new`, one model at a time. Gives `new` with its models."""
        models = dict(previous.models)
        for key, data in changes:
            if blob := self._replace(key, models.pop(key, None), data, min_offset, put):
                models[key] = blob
        oldest = min((blob.min_offset for blob in models.values()), default=min_offset)
        packed = msgpack.packb([new.offset, new.digest, new.pipeline, models])
        return replace(new, models=models, blob=self._replace(None, previous.blob, packed, oldest, put))

    def is_head(self, key: bytes) -> bool:
        return key.startswith(self._prefix + b"head/")

    def own_keys(self, keys: Iterable[bytes]) -> list[bytes]:
        """Those of the table's keys that belong to this topic's snapshots."""
        return [key for key in keys if self.is_head(key) or key.startswith(self._prefix + b"model/")]

    def _keys(self, model: bytes | None, blob: BlobRef | None) -> list[bytes]:
        return [self._key(model, piece) for piece in range(blob.pieces if blob else 0)]

    def _key(self, model: bytes | None, piece: int) -> bytes:
        return self._prefix + (b"head/%d" % piece if model is None else b"model/%d/%b" % (piece, model))

    def _replace(
        self, model: bytes | None, old: BlobRef | None, data: bytes | None, min_offset: int, put: Writer
    ) -> BlobRef | None:
        packed = b"" if data is None else zstd_encode(data, level=_ZSTD_LEVEL)
        starts = range(0, len(packed), PIECE_BYTES)
        for piece, start in enumerate(starts):
            put(self._key(model, piece), packed[start : start + PIECE_BYTES])
        for key in self._keys(model, old)[len(starts) :]:
            put(key, None)
        return BlobRef(len(starts), zlib.crc32(packed), min_offset) if packed else None

    def _joined(self, model: bytes | None, blob: BlobRef) -> bytes:
        packed = b"".join(self._read(key) or b"" for key in self._keys(model, blob))
        if not packed or zlib.crc32(packed) != blob.checksum:
            raise SnapshotError(f"the entry {self._key(model, 0)!r} is missing or damaged")
        return packed
