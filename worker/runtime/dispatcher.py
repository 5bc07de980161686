"""Routes fetched batches to partition tasks, and buffers their output until commit."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable

from driftnest.worker.kafka.registry import RegistryUnavailable
from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.runtime.config import WorkerConfig
from driftnest.worker.runtime.hooks.client import Fetched
from driftnest.worker.runtime.outbox import Outbox
from driftnest.worker.runtime.partition_task import PartitionTask
from driftnest.worker.web import Metrics
from driftnest.worker.web.metrics import Meter

log = logging.getLogger(__name__)

OUTBOX_BYTES = 2**24  # Fetching pauses while this much waits for a transaction.
WORK_SECONDS = 2  # It also pauses after this much work, so that costly records cannot hold a commit off.
SLICE_RECORDS = 4000  # More at a time no longer fit the processor's cache.
REGISTRY_RETRY_SECONDS = 2


class BatchDispatcher:
    def __init__(self, config: WorkerConfig, metrics: Metrics) -> None:
        self._config, self._metrics = config, metrics
        self.partitions: dict[TopicPartition, PartitionTask] = {}  # empty during recovery
        self.meters: dict[TopicPartition, Meter] = {}
        self.outbox = self._new_outbox()
        self.registry_problem: str | None = None
        self.has_work = asyncio.Event()  # for the next transaction
        self.stalled = False  # whether the agents took none of the last fetch's batches
        self._has_room, self._batch_dispatched = asyncio.Event(), asyncio.Event()
        self._dispatched = 0
        self._recovering_since = self._retry_at = 0.0
        self._worked = 0.0  # seconds, since the last transaction began
        self._served_at: dict[TopicPartition, float] = {}

    @property
    def must_commit(self) -> bool:
        """Whether fetching waits for the next transaction to begin."""
        return self.outbox.size >= OUTBOX_BYTES or self._worked >= WORK_SECONDS

    @property
    def has_uncommitted(self) -> bool:
        return any(each.live and not each.is_committed for each in self.partitions.values())

    def assign(self, tps: list[TopicPartition]) -> None:
        for tp in self.meters.keys() - set(tps):
            self._metrics.release(*tp)
        self.meters = {tp: self.meters.get(tp) or self._metrics.hold(*tp) for tp in tps}

    def open(self, partitions: dict[TopicPartition, PartitionTask], recovering_since: float) -> None:
        self.outbox, self._recovering_since = self._new_outbox(), recovering_since
        for partition in partitions.values():
            was_live = partition.live
            partition.catch_up()
            if not was_live:
                self._report_recovery(partition)
        self.partitions, self._served_at, self._worked = partitions, dict.fromkeys(partitions, 0.0), 0.0
        self._has_room.set()

    def close(self) -> dict[TopicPartition, PartitionTask]:
        """Stop taking batches."""
        partitions, self.partitions, self.stalled = self.partitions, {}, False
        return partitions

    def swap_outbox(self) -> Outbox:
        full, self.outbox = self.outbox, self._new_outbox()
        self._worked = 0.0
        self._has_room.set()
        return full

    async def positions(self) -> dict[TopicPartition, int]:
        await wait_for(self._has_room, self._can_fetch, 0.5)
        self._dispatched = 0
        longest_waiting_first = sorted(self.partitions, key=self._served_at.__getitem__)
        return {tp: self.partitions[tp].position for tp in longest_waiting_first} if self._can_fetch() else {}

    async def delivered(self, batches: int) -> None:
        if batches:
            await wait_for(
                self._batch_dispatched, lambda: self._dispatched >= batches or not self.partitions, 1
            )
            self.stalled = self._dispatched == 0 and bool(self.partitions)
            self.has_work.set()

    def dispatch(self, tp: TopicPartition, fetched: Fetched) -> None:
        """Records that are left out here are fetched again."""
        self._dispatched += 1
        self._batch_dispatched.set()
        for part in fetched.slices(SLICE_RECORDS):
            if tp in self.partitions and self._worked < WORK_SECONDS and time.monotonic() >= self._retry_at:
                self._process(self.partitions[tp], part)

    def _process(self, partition: PartitionTask, fetched: Fetched) -> None:
        was_live, began = partition.live, time.monotonic()
        try:
            outputs = partition.process(fetched, deadline=began + WORK_SECONDS - self._worked)
            self._report_registry(None)
        except RegistryUnavailable as error:
            outputs, self._retry_at = None, time.monotonic() + REGISTRY_RETRY_SECONDS
            self._report_registry(str(error))
        self._worked += time.monotonic() - began
        self._served_at[partition.tp] = began
        if not was_live:
            self._report_recovery(partition)
        if outputs:
            self.outbox.add_outputs(partition.tp, outputs)
            self.meters[partition.tp].count(outputs)

    def _can_fetch(self) -> bool:
        return bool(self.partitions) and not self.must_commit and time.monotonic() >= self._retry_at

    def _report_recovery(self, partition: PartitionTask) -> None:
        if partition.live:
            seconds = time.monotonic() - self._recovering_since
            self.meters[partition.tp].recovered(seconds)
            log.info("%s@%d: recovered in %.2f s.", partition.tp, partition.checkpoint.offset, seconds)

    def _report_registry(self, problem: str | None) -> None:
        if problem and not self.registry_problem:
            log.warning("%s The records wait until it answers.", problem)
        self.registry_problem = problem

    def _new_outbox(self) -> Outbox:
        return Outbox(self._config.app, self._config.worker.compression)


async def wait_for(change: asyncio.Event, condition: Callable[[], bool], seconds: float) -> None:
    """Wait up to `seconds` for `condition`, which is checked each time that `change` is set."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not condition():
                change.clear()
                await change.wait()
