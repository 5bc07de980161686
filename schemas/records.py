"""A partition's input: as bytes, and as decoded points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

from driftnest.core.compiled import I64
from driftnest.core.interface.batch import Batch
from driftnest.schemas.dead_letters import DeadLetter, Header

MAX_RECORD_BYTES = 4 * 2**20
MAX_NAME_LENGTH = 256
MAX_ID_LENGTH = 1024
MAX_KEY_BYTES = 1024  # of a key that names a model

Headers = Sequence[Header]


@dataclass(frozen=True)
class Records:
    """Consecutive records of one partition."""

    offsets: I64
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    headers: Sequence[Headers | None] | None = None
    topic: str | None = None  # names the subject of their schemas
    timestamps: Sequence[int | None] | None = None  # Kafka's, in milliseconds
    part: Literal["key", "value"] = "value"  # of the subject: what `values` are

    def take(self, rows: Sequence[int]) -> Self:
        """These records, which may repeat, without their headers."""
        columns: list[Any] = [self.keys, self.values, self.timestamps]
        keys, values, timestamps = (each and [*map(each.__getitem__, rows)] for each in columns)
        return type(self)(self.offsets[np.array(rows, np.int64)], keys, values, None, self.topic, timestamps)

    def span(self, start: int, stop: int) -> Self:
        columns: list[Any] = [self.keys, self.values, self.headers, self.timestamps]
        keys, values, headers, timestamps = (each and each[start:stop] for each in columns)
        return type(self)(self.offsets[start:stop], keys, values, headers, self.topic, timestamps)


@dataclass(frozen=True)
class Points:
    """The well-formed records of a batch, column by column, and the dead letters of the rest."""

    batch: Batch
    original: Callable[[int], bytes | None]  # a point's bytes, in case a model refuses it
    ids: Sequence[Any] | None = None  # text, numbers or None
    keys: Sequence[bytes | None] | None = None  # the records' keys, which outputs keep
    model_keys: Sequence[bytes | None] | None = None  # if a field holds the key; else `keys` serve
    rejected: list[DeadLetter] = field(default_factory=list)
    passed_over: int = 0  # records that are not meant to be points
    elements: I64 | None = None  # with `each`, every point's place in its record's list
    joined_from: Sequence[Sequence[int]] | None = None  # the offsets of every point's readings
    joined_partitions: Sequence[Sequence[int]] | None = None  # their partitions, if they were regrouped
    closed_at: Sequence[int] | None = None  # the offset of the record that closed each point
    enrichment: Sequence[bytes] | None = None  # with `enrich`, the fields that each assignment gains
