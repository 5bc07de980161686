"""Records that wait for the next transaction, already packed in Kafka's batches."""

import itertools
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import orjson

from driftnest.core.compiled import I64
from driftnest.schemas.commands import Receipt
from driftnest.schemas.dead_letters import KEPT_KEY_BYTES, DeadLetter, Header
from driftnest.schemas.events import Message
from driftnest.worker.kafka.topics import TopicPartition, control_topic, output_topics
from driftnest.worker.pipeline import Outputs
from driftnest.worker.pipeline.model_store import Changes
from driftnest.worker.runtime.hooks.client import BulkBatch
from driftnest.worker.state.changelog import changelog_topic
from driftnest.worker.state.checkpoint import Checkpoint, checkpoint_key

BATCH_BYTES = 900_000  # under Kafka's default limit even if nothing compresses
_RECORD_OVERHEAD = 24
_TRUNCATED = [("driftnest.truncated", b"true")]


class Outbox:
    def __init__(self, app: str, compression: str) -> None:
        self._app, self._compression = app, compression
        self._topics, self._changelog = output_topics(app), changelog_topic(app)
        self._outputs: dict[TopicPartition, list[BulkBatch]] = defaultdict(list)
        self._state: dict[TopicPartition, list[Changes]] = defaultdict(list)
        self.checkpoints: dict[TopicPartition, Checkpoint] = {}
        self.size = 0

    def add_outputs(self, tp: TopicPartition, outputs: Outputs) -> None:
        self._add_assignments(TopicPartition(self._topics["assignments"], tp.partition), outputs)
        for message in outputs.messages:
            self.add_message(tp, message)
        for letter in outputs.dead_letters:
            self.add_dead_letter(tp, letter)

    def add_message(self, tp: TopicPartition, message: Message) -> None:
        target = TopicPartition(self._topics[message.stream], tp.partition)
        self._add(target, message.key, message.value, message.headers(self._app))

    def add_receipt(self, receipt: Receipt) -> None:
        self._add(TopicPartition(control_topic(self._app), 0), None, orjson.dumps(receipt), [])

    def add_dead_letter(self, tp: TopicPartition, letter: DeadLetter) -> None:
        self._add(TopicPartition(self._topics["dead-letters"], tp.partition), *letter.as_record(*tp))

    def add_records(
        self,
        target: TopicPartition,
        sizes: I64,
        keys: Sequence[bytes | None] | None,
        values: Sequence[bytes | None],
        headers: Sequence[Any] = (),
    ) -> None:
        """Many records as they are, with no Python call for each."""
        starts, first = np.concatenate([[0], np.cumsum(sizes)]), 0
        while first < len(values):
            batch = self._batch_for(target, sizes[first])
            stop = int(np.searchsorted(starts, starts[first] + BATCH_BYTES - batch.size(), "right")) - 1
            part = slice(first, max(stop, first + 1))
            own_keys = keys[part] if keys else itertools.repeat(None)
            batch.extend(_now(), own_keys, values[part], headers[part])
            first = part.stop
        self.size += int(starts[-1])

    def add_state(self, tp: TopicPartition, checkpoint: Checkpoint, entries: Changes) -> None:
        """`entries` are not read until they are sent, as a snapshot can be too large to hold."""
        self.checkpoints[tp] = checkpoint
        last = (checkpoint_key(tp.topic), checkpoint.encode().encode())
        self._state[TopicPartition(self._changelog, tp.partition)] += [entries, [last]]

    def batches(self) -> dict[TopicPartition, Iterable[BulkBatch]]:
        return {**self._outputs, **{target: _packed(each) for target, each in self._state.items()}}

    def _add_assignments(self, target: TopicPartition, outputs: Outputs) -> None:
        values, keys = outputs.assignments.split(), outputs.keys
        sizes = np.diff(outputs.assignments.bounds) + _RECORD_OVERHEAD
        if keys and any(keys):
            key_sizes = _lengths(keys)
            if key_sizes.max() > KEPT_KEY_BYTES:
                for key, value in zip(keys, values, strict=True):
                    self._add(target, key, value, [])
                return
            sizes += key_sizes
        self.add_records(target, sizes, keys, values)

    def _add(
        self, target: TopicPartition, key: bytes | None, value: bytes | None, headers: list[Any]
    ) -> None:
        if key and len(key) > KEPT_KEY_BYTES:
            key, headers = key[:KEPT_KEY_BYTES], headers + _TRUNCATED
        size = len(key or b"") + len(value or b"") + _RECORD_OVERHEAD + _size_of(headers)
        self._batch_for(target, size).extend(_now(), [key], [value], [headers])
        self.size += size

    def _batch_for(self, target: TopicPartition, size: int) -> BulkBatch:
        batches = self._outputs[target]
        if not batches or batches[-1].size() + size > BATCH_BYTES:
            batches.append(BulkBatch(self._compression))
        return batches[-1]


def sizes_of(keys: Sequence[bytes | None], values: Sequence[bytes | None], headers: Sequence[Any]) -> I64:
    """The most bytes that each record takes in a batch."""
    sizes = _lengths(keys) + _lengths(values) + _RECORD_OVERHEAD
    return sizes + np.fromiter(map(_size_of, headers), np.int64, len(sizes)) if any(headers) else sizes


def _lengths(column: Sequence[bytes | None]) -> I64:
    present: Sequence[Any] = [each or b"" for each in column] if None in column else column
    return np.fromiter(map(len, present), np.int64, len(column))


def _size_of(headers: Sequence[Header]) -> int:
    return sum(len(name.encode()) + len(text or b"") + _RECORD_OVERHEAD for name, text in headers)


def _packed(state: list[Changes]) -> Iterator[BulkBatch]:
    batch = BulkBatch("none")  # Snapshots are compressed already.
    for key, value in itertools.chain.from_iterable(state):
        if batch.size() + len(key) + len(value or b"") > BATCH_BYTES:
            yield batch
            batch = BulkBatch("none")
        batch.extend(_now(), [key], [value])
    yield batch


def _now() -> int:
    """Retention goes by a record's timestamp, so an output never carries its input's."""
    return time.time_ns() // 1_000_000
