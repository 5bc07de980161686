"""Where fetched batches meet the partitions in service, and their outputs gather."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable

from driftnest.worker.kafka.registry import RegistryUnavailable
from driftnest.worker.runtime.hooks.client import Fetched
from driftnest.worker.runtime.job import Job
from driftnest.worker.runtime.outbox import Outbox
from driftnest.worker.runtime.partition import Partition
from driftnest.worker.state.checkpoint import Place
from driftnest.worker.web import Metrics
from driftnest.worker.web.metrics import Meter

log = logging.getLogger(__name__)

OUTBOX_BYTES = 2**24  # Fetching pauses while this much waits for a transaction.
SLICE_RECORDS = 4000  # More at a time no longer fit the processor's cache.
REGISTRY_RETRY_SECONDS = 2


class Desk:
    def __init__(self, job: Job, metrics: Metrics) -> None:
        self._job, self._metrics = job, metrics
        self.partitions: dict[Place, Partition] = {}  # empty between tenures
        self.meters: dict[Place, Meter] = {}
        self.outbox = self._new_outbox()
        self.registry_trouble: str | None = None
        self.has_work = asyncio.Event()  # for the next transaction
        self.stalled = False  # whether the agents have left a batch lying
        self._has_room, self._took = asyncio.Event(), asyncio.Event()
        self._taken = 0
        self._recovering_since = self._retry_at = 0.0

    @property
    def outbox_full(self) -> bool:
        return self.outbox.size >= OUTBOX_BYTES

    @property
    def unsettled(self) -> bool:
        return any(each.live and not each.settled for each in self.partitions.values())

    def assign(self, places: list[Place]) -> None:
        for place in self.meters.keys() - set(places):
            self._metrics.release(*place)
        self.meters = {place: self.meters.get(place) or self._metrics.hold(*place) for place in places}

    def open(self, partitions: dict[Place, Partition], recovering_since: float) -> None:
        self.outbox, self._recovering_since = self._new_outbox(), recovering_since
        for partition in partitions.values():
            was_live = partition.live
            partition.catch_up()
            if not was_live:
                self._note_recovery(partition)
        self.partitions = partitions
        self._has_room.set()

    def close(self) -> dict[Place, Partition]:
        """Stop taking batches."""
        partitions, self.partitions, self.stalled = self.partitions, {}, False
        return partitions

    def swap_outbox(self) -> Outbox:
        full, self.outbox = self.outbox, self._new_outbox()
        self._has_room.set()
        return full

    async def positions(self) -> dict[Place, int]:
        await wait_for(self._has_room, self._can_take, 0.5)
        self._taken = 0
        return {place: each.position for place, each in self.partitions.items()} if self._can_take() else {}

    async def delivered(self, batches: int) -> None:
        if batches:
            await wait_for(self._took, lambda: self._taken >= batches or not self.partitions, 1)
            self.stalled = self._taken == 0 and bool(self.partitions)
            self.has_work.set()

    def take(self, place: Place, fetched: Fetched) -> None:
        self._taken += 1
        self._took.set()
        for part in fetched.slices(SLICE_RECORDS):
            if place in self.partitions and time.monotonic() >= self._retry_at:
                self._take(self.partitions[place], part)

    def _take(self, partition: Partition, fetched: Fetched) -> None:
        was_live = partition.live
        try:
            outputs = partition.take(fetched)
            self._note_registry(None)
        except RegistryUnavailable as error:
            outputs, self._retry_at = None, time.monotonic() + REGISTRY_RETRY_SECONDS
            self._note_registry(str(error))
        if not was_live:
            self._note_recovery(partition)
        if outputs:
            self.outbox.add_outputs(partition.place, outputs)
            self.meters[partition.place].count(outputs)

    def _can_take(self) -> bool:
        return bool(self.partitions) and not self.outbox_full and time.monotonic() >= self._retry_at

    def _note_recovery(self, partition: Partition) -> None:
        if partition.live:
            seconds = time.monotonic() - self._recovering_since
            self.meters[partition.place].recovered(seconds)
            log.info("%s@%d: recovered in %.2f s.", partition.place, partition.checkpoint.offset, seconds)

    def _note_registry(self, trouble: str | None) -> None:
        if trouble and not self.registry_trouble:
            log.warning("%s The records wait until it answers.", trouble)
        self.registry_trouble = trouble

    def _new_outbox(self) -> Outbox:
        return Outbox(self._job.app, self._job.worker.compression)


async def wait_for(change: asyncio.Event, condition: Callable[[], bool], seconds: float) -> None:
    """Until `condition` holds, looking again at each `change`, but no longer than `seconds`."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not condition():
                change.clear()
                await change.wait()
