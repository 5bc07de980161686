"""Routes fetched batches to partition tasks, and buffers their output until commit."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable

from driftnest.worker.kafka.registry import RegistryUnavailable
from driftnest.worker.kafka.topics import TopicPartition, with_models
from driftnest.worker.runtime.config import WorkerConfig
from driftnest.worker.runtime.control import CommandLog
from driftnest.worker.runtime.forwarder import EndOf, Forwarder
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
    def __init__(self, config: WorkerConfig, metrics: Metrics, end_of: EndOf) -> None:
        self._config, self._metrics, self._end_of = config, metrics, end_of
        self.partitions: dict[TopicPartition, PartitionTask] = {}  # empty during recovery
        self.forwarders: dict[TopicPartition, Forwarder] = {}  # of the input partitions that are regrouped
        self.meters: dict[TopicPartition, Meter] = {}
        self.outbox = self._new_outbox()
        self.control = CommandLog(config, self._on_command)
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
        labelled = any(each.live and not each.is_committed for each in self.partitions.values())
        return labelled or any(each.uncommitted() for each in set(self.forwarders.values()))

    def assign(self, tps: list[TopicPartition]) -> None:
        named = with_models(self._config.app, tps)
        for name in self._metrics.meters.keys() - named.keys():
            self._metrics.release(*name)
        self.meters = {tp: self._metrics.hold(*name) for name, tp in named.items()}

    def open(
        self,
        partitions: dict[TopicPartition, PartitionTask],
        forwarders: list[Forwarder],
        recovering_since: float,
    ) -> None:
        self.outbox, self._recovering_since = self._new_outbox(), recovering_since
        for partition in partitions.values():
            was_live = partition.live
            partition.catch_up()
            if partition.live and not was_live:
                self._report_recovery(partition)
        self.partitions, self.forwarders = (
            partitions,
            {tp: each for each in forwarders for tp in each.positions},
        )
        self._served_at, self._worked = dict.fromkeys([*partitions, *self.forwarders], 0.0), 0.0
        self._on_command()
        self._has_room.set()

    def close(self) -> None:
        """Stop taking batches."""
        self.partitions, self.forwarders, self.stalled = {}, {}, False

    def snapshot_offsets(self) -> dict[TopicPartition, int]:
        """Of the repartition topics' partitions."""
        return {tp: each.snapshot_offset for tp, each in self.partitions.items() if tp != each.source}

    def swap_outbox(self) -> Outbox:
        full, self.outbox = self.outbox, self._new_outbox()
        self._worked = 0.0
        self._has_room.set()
        return full

    async def positions(self) -> dict[TopicPartition, int]:
        await wait_for(self._has_room, self._can_fetch, 0.5)
        self._dispatched = 0
        wanted = {tp: each.position for tp, each in self.partitions.items() if not each.is_done}
        for forwarder in set(self.forwarders.values()):
            wanted |= forwarder.wanted()
        longest_waiting_first = sorted(wanted, key=self._served_at.__getitem__)
        return {tp: wanted[tp] for tp in longest_waiting_first} if self._can_fetch() else {}

    async def delivered(self, batches: int) -> None:
        if batches:
            await wait_for(
                self._batch_dispatched, lambda: self._dispatched >= batches or not self.partitions, 1
            )
            self.stalled = self._dispatched == 0 and bool(self.partitions)
        for forwarder in set(self.forwarders.values()):
            if letters := forwarder.send(self.outbox, self._end_of, time.monotonic()):
                self.meters[TopicPartition(forwarder.target, 0)].count_dead_letters(letters)
        if batches or self.forwarders:
            self.has_work.set()

    def dispatch(self, tp: TopicPartition, fetched: Fetched) -> None:
        """Records that are left out here are fetched again."""
        self._dispatched += 1
        self._batch_dispatched.set()
        for part in fetched.slices(SLICE_RECORDS):
            began, held = time.monotonic(), tp in self.partitions or tp in self.forwarders
            if not held or self._worked >= WORK_SECONDS or began < self._retry_at:
                return
            try:
                if tp in self.forwarders:
                    self.forwarders[tp].take(tp, part)
                else:
                    self._process(self.partitions[tp], part, began + WORK_SECONDS - self._worked)
                self._report_registry(None)
            except RegistryUnavailable as error:
                self._retry_at = time.monotonic() + REGISTRY_RETRY_SECONDS
                self._report_registry(str(error))
            self._worked += time.monotonic() - began
            self._served_at[tp] = began

    def _process(self, partition: PartitionTask, fetched: Fetched, deadline: float) -> None:
        def on_live() -> None:
            self._report_recovery(partition)
            self._obey(partition)

        if outputs := partition.process(fetched, deadline, on_live):
            self.outbox.add_outputs(partition.source, outputs)
            self.meters[partition.tp].count(outputs)

    def _on_command(self) -> None:
        for partition in self.partitions.values():
            self._obey(partition)
        self.has_work.set()

    def _obey(self, partition: PartitionTask) -> None:
        if partition.live and not partition.replay_only:
            partition.obey(self.control.topic_id, self.control.commands, self.outbox)

    def _can_fetch(self) -> bool:
        return bool(self.partitions) and not self.must_commit and time.monotonic() >= self._retry_at

    def _report_recovery(self, partition: PartitionTask) -> None:
        if not partition.replay_only:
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
