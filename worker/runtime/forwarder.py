"""Sends all the partitions of an input topic to its repartition topic, merged in order of time.

Without the merge, a backlog would arrive as a long run of each partition in turn, and most of it be late.
"""

import itertools
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from driftnest.core.compiled import I64
from driftnest.core.interface.batch import NO_TIME
from driftnest.schemas.dead_letters import DeadLetter
from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.pipeline.regrouping import NOWHERE, Partitioner
from driftnest.worker.runtime.envelopes import wrapped_keys
from driftnest.worker.runtime.fetched_records import records_of
from driftnest.worker.runtime.hooks.client import Fetched
from driftnest.worker.runtime.outbox import Outbox, sizes_of
from driftnest.worker.state.checkpoint import Checkpoint

QUEUE_BYTES = 2**21  # A partition is not fetched while this much of it waits for the others.
BLOCK = 256  # records, whose median time shows which of the ones before are wild
SETTLE_SECONDS = 0.5

EndOf = Callable[[TopicPartition], int | None]
"""A partition's last stable offset, if it is known."""


class _Queued(NamedTuple):
    """Records of one partition, column by column."""

    offsets: I64
    times: I64
    targets: I64
    sizes: I64
    keys: NDArray[np.object_]
    values: NDArray[np.object_]  # or the dead letter of a record that goes nowhere
    headers: NDArray[np.object_]

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def take(self, which: Any) -> Self:
        return type(self)(*(column[which] for column in self))


_NONE = _Queued._make([np.zeros(0, np.int64)] * 4 + [np.zeros(0, object)] * 3)


class _Queue:
    """What has been fetched of one partition and not yet sent, and what is known of the rest."""

    def __init__(self) -> None:
        self.parts = [_NONE]
        self.latest = NO_TIME  # the rank of the last record that was fetched
        self._ends: deque[tuple[float, int]] = deque()  # when each recent end of the partition was seen
        self._settled = 0

    def settled(self, end: int | None, now: float) -> int:
        """The offset before which records have been in the partition for SETTLE_SECONDS."""
        if end is not None and end > (self._ends[-1][1] if self._ends else self._settled):
            self._ends.append((now, end))
        while self._ends and self._ends[0][0] + SETTLE_SECONDS <= now:
            self._settled = self._ends.popleft()[1]
        return self._settled


class Forwarder:
    """It keeps nothing between transactions but offsets: records that still wait are fetched again."""

    def __init__(
        self, target: str, partitioner: Partitioner, checkpoints: Mapping[TopicPartition, Checkpoint]
    ) -> None:
        self.target, self._partitioner = target, partitioner
        self._checkpoints = dict(sorted(checkpoints.items()))
        self._committed: dict[TopicPartition, Checkpoint] = {}
        self.positions = {tp: each.offset for tp, each in self._checkpoints.items()}
        self._queues = {tp: _Queue() for tp in self._checkpoints}
        self._has_event_times = False

    def wanted(self) -> dict[TopicPartition, int]:
        """The next offset of each partition that has room."""
        sizes = {tp: sum(part.sizes.sum() for part in queue.parts) for tp, queue in self._queues.items()}
        return {tp: position for tp, position in self.positions.items() if sizes[tp] < QUEUE_BYTES}

    def take(self, tp: TopicPartition, fetched: Fetched) -> None:
        """A batch that starts anywhere but at the partition's position is ignored."""
        if fetched.start != self.positions[tp]:
            return
        if fetched.records:
            self._queues[tp].parts.append(self._queued(tp, fetched.records))
        self.positions[tp] = fetched.end

    def send(self, outbox: Outbox, end_of: EndOf, now: float) -> list[DeadLetter]:
        """Put in the outbox every record that no other should precede. Returns the dead letters."""
        waiting = {tp: _Queued.join(queue.parts) for tp, queue in self._queues.items()}
        ranked = {tp: each._replace(times=ranks_of(each.times)) for tp, each in waiting.items()}
        horizon, due, letters = self._horizon(ranked, end_of, now), [], []
        for tp, each in waiting.items():
            count = 0 if horizon is None else int(np.searchsorted(ranked[tp].times, horizon, "right"))
            due.append(ranked[tp].take(slice(count)))
            rest = each.take(slice(count, None)) if count < len(each.offsets) else _NONE
            self._queues[tp].parts = [rest]
            offset = int(rest.offsets[0]) if len(rest.offsets) else self.positions[tp]
            self._checkpoints[tp] = replace(self._checkpoints[tp], offset=offset)
            for letter in due[-1].values[due[-1].targets == NOWHERE]:
                outbox.add_dead_letter(tp, letter)
                letters.append(letter)
        for partition, each in _by_target(_Queued.join(due)):
            columns = each.keys.tolist(), each.values.tolist(), each.headers.tolist()
            outbox.add_records(TopicPartition(self.target, partition), each.sizes, *columns)
        return letters

    def uncommitted(self) -> dict[TopicPartition, Checkpoint]:
        """The checkpoints to commit with what has been sent."""
        return {tp: each for tp, each in self._checkpoints.items() if each != self._committed.get(tp)}

    def committed(self, checkpoints: Mapping[TopicPartition, Checkpoint]) -> None:
        self._committed.update(checkpoints)

    def _horizon(self, ranked: Mapping[TopicPartition, _Queued], end_of: EndOf, now: float) -> int | None:
        """The last rank that may be sent, if any may.

        A partition that is known to have more holds the others back. One that is not does so only until
        their records have settled, as a producer writes to one partition a little before the next.
        """
        limits, ready, blocked = [], [], False
        for tp, queue in self._queues.items():
            end, ranks = end_of(tp), ranked[tp].times
            queue.latest = int(ranks[-1]) if len(ranks) else queue.latest
            if end is None or self.positions[tp] < end:
                limits.append(queue.latest)
                blocked |= not len(ranks)
            if settled := np.searchsorted(ranked[tp].offsets, queue.settled(end, now)):
                ready.append(int(ranks[settled - 1]))
        ready.append(min(queue.latest for queue in self._queues.values()))
        return None if blocked else min([max(ready), *limits])

    def _queued(self, tp: TopicPartition, fetched: list[Any]) -> _Queued:
        records = records_of(fetched, tp.topic)
        targets, times, letters = self._partitioner.routes(records)
        self._has_event_times |= bool((times != NO_TIME).any())
        if not self._has_event_times:
            times = np.array([1000 * (each or 0) for each in records.timestamps or ()], np.int64)
        keys, headers = wrapped_keys(records, tp.partition), list(records.headers or ())
        columns = [np.fromiter(each, object, len(keys)) for each in (keys, records.values, headers)]
        for row, letter in zip(np.flatnonzero(targets == NOWHERE), letters, strict=True):
            columns[1][row] = letter
        return _Queued(records.offsets, times, targets, sizes_of(keys, records.values, headers), *columns)


def ranks_of(times: I64) -> I64:
    """Where each record of a partition stands in the merge: at the latest time so far.

    A time that is past most of the next block's is passed over, or one wild stamp would hold back the rest.
    """
    timed = np.flatnonzero(times != NO_TIME)
    known = times[timed]
    if (known[1:] < known[:-1]).any():
        later = (known[start : start + BLOCK] for start in range(BLOCK, len(known), BLOCK))
        limits = np.repeat([np.median(block) for block in later], BLOCK)
        times = times.copy()
        times[timed[: len(limits)][known[: len(limits)] > limits]] = NO_TIME
    return np.maximum.accumulate(times)


def _by_target(records: _Queued) -> Iterator[tuple[int, _Queued]]:
    order = np.lexsort((records.times, records.targets))
    targets, starts = np.unique(records.targets[order], return_index=True)
    for target, span in zip(targets.tolist(), itertools.pairwise([*starts, len(order)]), strict=True):
        if target != NOWHERE:
            yield target, records.take(order[slice(*span)])
