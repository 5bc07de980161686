"""Consecutive records of a file, column by column, whatever its format."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from driftnest.core.compiled import F64, I64
from driftnest.schemas.records import Records
from driftnest.worker.files.source import Source
from driftnest.worker.kafka.topics import TopicPartition

Objects = NDArray[np.object_]

TOPIC = "points"  # in `run`, the topic of records that name none


@dataclass(frozen=True)
class Chunk:
    """Each column has one item for each record, or is None if no record has any."""

    raw: Objects  # a record's value, or a row's bytes
    keys: Objects | None = None
    times: I64 | None = None  # a table's rows always have these; other records when asked to
    # Rows of a table:
    values: F64 | None = None
    words: Objects | None = None  # the text of its categories' codes, which many rows share
    ids: Objects | None = None
    problems: Objects | None = None  # a Rejection, or None for a good row
    # Records of a recording:
    topics: Objects | None = None
    partitions: I64 | None = None
    headers: Objects | None = None
    timestamps: Objects | None = None  # Kafka's, in milliseconds

    def __len__(self) -> int:
        return len(self.raw)

    def __getitem__(self, which: Any) -> Self:
        return type(self)(**{name: each[which] for name, each in vars(self).items() if each is not None})

    def good(self) -> NDArray[np.bool_]:
        """Which rows can be points."""
        return np.ones(len(self), bool) if self.problems is None else ~self.problems.astype(bool)

    def all_words(self) -> dict[float, str]:
        shared = {id(words): words for words in listed(self.words) or () if words}
        return {code: word for words in shared.values() for code, word in words.items()}

    def rows_by_partition(self) -> dict[TopicPartition, I64]:
        if self.topics is None or self.partitions is None:
            return {TopicPartition(TOPIC, 0): np.arange(len(self))}
        changes = (self.partitions[1:] != self.partitions[:-1]) | (self.topics[1:] != self.topics[:-1])
        starts = np.flatnonzero(np.r_[True, changes])
        tps = map(TopicPartition, self.topics[starts].tolist(), self.partitions[starts].tolist())
        rows: dict[TopicPartition, list[int]] = defaultdict(list)
        for tp, run in zip(tps, itertools.pairwise([*starts.tolist(), len(self)]), strict=True):
            rows[tp] += range(*run)
        return {tp: np.array(each) for tp, each in rows.items()}

    def records(self, offsets: I64) -> Records:
        keys = listed(self.keys) or [None] * len(self)
        topic = self.topics[0] if self.topics is not None and len(self) else None
        return Records(offsets, keys, self.raw.tolist(), listed(self.headers), topic, listed(self.timestamps))

    @classmethod
    def join(cls, chunks: Sequence[Self]) -> Self:
        columns: dict[str, Any] = {}
        for name in vars(chunks[0]):
            parts = [getattr(chunk, name) for chunk in chunks]
            if any(part is not None for part in parts):
                filled = zip(parts, chunks, strict=True)
                columns[name] = np.concatenate(
                    [np.full(len(chunk), None) if part is None else part for part, chunk in filled]
                )
        return cls(**columns)


class Reader(Protocol):
    """One file in one format."""

    source: Source

    def chunks(self, timed: bool) -> Iterator[Chunk]:
        """All of its records, and if `timed`, with the times and keys that they hold."""

    def describe(self) -> list[str]:
        """Sentences that say how it is read."""


def objects(items: Iterable[Any]) -> Objects:
    return np.fromiter(items, object)


def repeated(item: Any, count: int) -> Objects:
    return objects(itertools.repeat(item, count))


def listed(column: Objects | None) -> list[Any] | None:
    return None if column is None else column.tolist()
