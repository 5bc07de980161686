"""Brings the records of one model to one pipeline, from whichever partitions of a topic they are in."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from driftnest.core.compiled import I64
from driftnest.core.interface.batch import NO_TIME
from driftnest.schemas.dead_letters import DeadLetter
from driftnest.schemas.documents import Parser, parse_json
from driftnest.schemas.keys import KeyDecoder
from driftnest.schemas.points import PointDecoder
from driftnest.schemas.records import MAX_KEY_BYTES, Records
from driftnest.schemas.settings import PipelineSettings
from driftnest.worker.pipeline.pipeline import Outputs, Pipeline

NOWHERE = -1  # in place of a partition
# The first would not fit the repartition topic. The second could be readable, with a key, once it is there.
_NOT_FORWARDED = ("too_large", "unknown_schema")


class Routes(NamedTuple):
    targets: I64  # each record's partition, or NOWHERE
    times: I64  # its event time, or NO_TIME
    dead_letters: list[DeadLetter]  # of those that go nowhere


def partition_of(key: bytes, partitions: int) -> int:
    """Where Kafka's Java client would put it."""
    from aiokafka.partitioner import murmur2  # here, as most runs need no Kafka client

    return (murmur2(key) & 0x7FFFFFFF) % partitions


class Partitioner:
    """`pinned` gives the partition of keys whose models were built before their topic was regrouped."""

    def __init__(
        self,
        settings: PipelineSettings,
        topic: str,
        partitions: int,
        parse: Parser = parse_json,
        pinned: Mapping[bytes, int] | None = None,
    ) -> None:
        self._partitions, self._pinned = partitions, pinned or {}
        self._decoder = PointDecoder(settings, parse)
        self._keys = None if parse is parse_json else KeyDecoder(parse, topic)
        self._target_of = functools.lru_cache(maxsize=2**17)(self._find_target)

    def routes(self, records: Records) -> Routes:
        """A record that has no key goes to partition 0, to be rejected or passed over there."""
        points = self._decoder.decode(records, with_features=False)
        rows = np.searchsorted(records.offsets, points.batch.rows.offsets)
        targets, times = np.zeros(len(records.offsets), np.int64), np.full(len(records.offsets), NO_TIME)
        times[rows] = points.batch.rows.times
        if self._partitions > 1:
            targets[rows] = self._targets(points.model_keys or points.keys or [])
        letters = []
        for letter in points.rejected:
            if letter.reason in _NOT_FORWARDED:
                targets[row := int(np.searchsorted(records.offsets, letter.offset))] = NOWHERE
                letters.append(replace(letter, headers=(records.headers and records.headers[row]) or ()))
        return Routes(targets, times, letters)

    def _targets(self, keys: Sequence[bytes | None]) -> I64:
        found = {key: self._target_of(key) if key and len(key) <= MAX_KEY_BYTES else 0 for key in set(keys)}
        return np.fromiter(map(found.__getitem__, keys), np.int64, len(keys))

    def _find_target(self, key: bytes) -> int:
        if self._keys and key not in self._pinned:
            key = self._keys.decode([key])[0] or key
        return self._pinned[key] if key in self._pinned else partition_of(key, self._partitions)


def process_regrouped(
    pipeline: Pipeline,
    records: Records,
    partitions: I64,
    offsets: I64,
    out_of_time: Callable[[], bool] | None = None,
) -> Outputs:
    """`Pipeline.process`, for records that came from these partitions and offsets of the input."""
    origins, joiner = pipeline.origins, pipeline.intake.joiner
    first = origins.next_place
    outputs = pipeline.process(replace(records, offsets=origins.note(partitions, offsets)), out_of_time)
    origins.next_place = first + len(offsets) if outputs.stopped_at is None else outputs.stopped_at
    origins.keep_only(joiner.waiting, joiner.waiting_offsets)
    if outputs.stopped_at is None:
        return outputs
    return replace(outputs, stopped_at=int(records.offsets[outputs.stopped_at - first]))
