"""Sorts a batch by schema, and gives each part to the reader for that schema."""

import functools
import itertools
import time
from collections import defaultdict
from typing import Any

from driftnest.schemas.dead_letters import Rejection
from driftnest.schemas.documents import parse_json, parse_one
from driftnest.schemas.records import MAX_RECORD_BYTES, Headers, Records
from driftnest.worker.kafka.registry import RegistryUnavailable
from driftnest.worker.kafka.registry.avro import avro_reader
from driftnest.worker.kafka.registry.client import FRAME_BYTES, Registry, describe
from driftnest.worker.kafka.registry.protobuf import protobuf_reader
from driftnest.worker.kafka.registry.readers import Reader
from driftnest.worker.settings.kafka import RegistrySettings

SCHEMA_HEADER = "__value_schema_id"
KEPT_READERS = 1000
_PLAIN = b""  # in place of a frame

Lookup = tuple[bytes, str | None, int]  # a frame, a subject, and the offset of a batch's first such record


class RegistryParser:
    """A record's frame is a magic byte and a schema's id or GUID. One with no frame is plain JSON."""

    def __init__(self, settings: RegistrySettings, timeout: float) -> None:
        self._registry, self._timeout = Registry(settings), timeout
        # A failure is not cached, so an id that is registered later works from then on.
        self._cached_reader = functools.lru_cache(KEPT_READERS)(self._new_reader)
        self._found: dict[Lookup, Reader] = {}  # for batches that will be tried again

    def __call__(self, records: Records) -> list[Any]:
        values, frames = _framed(records)
        subject = records.topic and f"{records.topic}-{records.part}"
        if not any(frames):
            return parse_json(records)
        if frames.count(frames[0]) == len(frames):
            return self._reader(frames[0], subject)(values)
        rows: dict[bytes, list[int]] = defaultdict(list)
        for at, frame in enumerate(frames):
            rows[frame].append(at)
        readers = self._readers(
            [(frame, subject, int(records.offsets[group[0]])) for frame, group in rows.items()]
        )
        documents: list[Any] = [None] * len(frames)
        for reader, group in zip(readers, rows.values(), strict=True):
            for at, document in zip(group, reader([values[at] for at in group]), strict=True):
                documents[at] = document
        return documents

    def _readers(self, lookups: list[Lookup]) -> list[Reader]:
        """Binary records that only look framed each name an id of their own, and each id costs a request."""
        deadline = time.monotonic() + self._timeout
        for lookup in lookups:
            if lookup not in self._found:
                self._found[lookup] = self._reader(*lookup[:2])
                if time.monotonic() > deadline:
                    raise RegistryUnavailable(
                        f"Schema Registry is being asked for the {len(lookups):,} schema ids of one batch. "
                        "If you have fewer, check that all producers use Confluent's serializers."
                    )
        return list(map(self._found.pop, lookups))

    def _reader(self, frame: bytes, subject: str | None) -> Reader:
        if frame == _PLAIN:
            return lambda values: list(map(parse_one, values))
        try:
            return self._cached_reader(frame, subject)
        except Rejection as rejection:
            reason, message = rejection.reason, rejection.message
            return lambda values: [Rejection(reason, message) for _ in values]

    def _new_reader(self, frame: bytes, subject: str | None) -> Reader:
        schema = self._registry.schema(frame, subject)
        try:
            if schema.schema_type == "JSON":
                return lambda values: [parse_one(value[len(frame) :]) for value in values]
            make = protobuf_reader if schema.schema_type == "PROTOBUF" else avro_reader
            return make(self._registry, schema, len(frame))
        except RegistryUnavailable:
            raise
        except Exception as error:  # The schema libraries raise all kinds.
            raise RegistryUnavailable(
                f"Schema Registry gave {describe(frame)}, but it cannot be used ({error!r:.300}). "
                "Mend it in the registry, or move the group's offset past its records."
            ) from None


def _framed(records: Records) -> tuple[list[Any], list[bytes]]:
    """The values, each with its frame in front even if that came in a header, and the frames."""
    values, length = list(records.values), FRAME_BYTES[0]
    frames = [
        value[:length] if value and value[0] == 0 and len(value) <= MAX_RECORD_BYTES else _PLAIN
        for value in values
    ]
    for at, headers in itertools.compress(enumerate(records.headers or ()), records.headers or ()):
        header, value = _schema_header(headers), values[at]
        if header and value is not None and len(value) <= MAX_RECORD_BYTES:
            values[at], frames[at] = header + value, header[: FRAME_BYTES.get(header[0], 1)]
    return values, frames


def _schema_header(headers: Headers | None) -> bytes | None:
    return dict(headers or ()).get(SCHEMA_HEADER)
