"""A partition's snapshot as entries of the table.

    <topic>/head/<piece>          the offset, the pipeline's head, and each model's checksum
    <topic>/model/<piece>/<key>   one model

A checkpoint names the head and the head names the models, each by checksum, so what loads is one cut.
"""

import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import msgpack
from aiokafka.codec import zstd_decode, zstd_encode

from driftnest.core.errors import SnapshotError
from driftnest.worker.pipeline.fleet import Changes
from driftnest.worker.state.checkpoint import Blob, Digest

PIECE_BYTES = 512 * 1024  # Kafka's default limit is 1 MB a record.
_QUICK = -1  # zstd's level. Most of a model is floats, which no level shrinks.

Entries = dict[bytes, bytes | None]  # None deletes
Reader = Callable[[bytes], bytes | None]
Writer = Callable[[bytes, bytes | None], None]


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

    def lay_out(self, previous: Head, cut: Head, changes: Changes, floor: int, put: Writer) -> Head:
        """Turn the table from `previous` into `cut`, one model at a time. Gives `cut` with its models."""
        models = dict(previous.models)
        for key, data in changes:
            if blob := self._replace(key, models.pop(key, None), data, floor, put):
                models[key] = blob
        oldest = min((blob.floor for blob in models.values()), default=floor)
        packed = msgpack.packb([cut.offset, cut.digest, cut.pipeline, models])
        return replace(cut, models=models, blob=self._replace(None, previous.blob, packed, oldest, put))

    def is_head(self, key: bytes) -> bool:
        return key.startswith(self._prefix + b"head/")

    def among(self, keys: Iterable[bytes]) -> list[bytes]:
        """Those of the table's keys that belong to this topic's snapshots."""
        return [key for key in keys if self.is_head(key) or key.startswith(self._prefix + b"model/")]

    def _keys(self, model: bytes | None, blob: Blob | None) -> list[bytes]:
        return [self._key(model, piece) for piece in range(blob.pieces if blob else 0)]

    def _key(self, model: bytes | None, piece: int) -> bytes:
        return self._prefix + (b"head/%d" % piece if model is None else b"model/%d/%b" % (piece, model))

    def _replace(
        self, model: bytes | None, old: Blob | None, data: bytes | None, floor: int, put: Writer
    ) -> Blob | None:
        packed = b"" if data is None else zstd_encode(data, level=_QUICK)
        starts = range(0, len(packed), PIECE_BYTES)
        for piece, start in enumerate(starts):
            put(self._key(model, piece), packed[start : start + PIECE_BYTES])
        for key in self._keys(model, old)[len(starts) :]:
            put(key, None)
        return Blob(len(starts), zlib.crc32(packed), floor) if packed else None

    def _joined(self, model: bytes | None, blob: Blob) -> bytes:
        packed = b"".join(self._read(key) or b"" for key in self._keys(model, blob))
        if not packed or zlib.crc32(packed) != blob.checksum:
            raise SnapshotError(f"the entry {self._key(model, 0)!r} is missing or damaged")
        return packed
