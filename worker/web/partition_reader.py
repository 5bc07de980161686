"""The partitions that this worker holds, read from the server's thread."""

import asyncio
import contextlib
from collections.abc import Callable

from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.pipeline import Pipeline
from driftnest.worker.web.metrics import Meter, Metrics
from driftnest.worker.web.overview_cache import PartitionOverview
from driftnest.worker.web.worker_view import NotHeld, T, WorkerView

READ_SECONDS = 5.0


class PartitionReader:
    def __init__(self, worker: WorkerView, metrics: Metrics) -> None:
        self._worker, self._metrics = worker, metrics

    async def read(self, tp: TopicPartition, reader: Callable[[Pipeline], T]) -> T:
        """Raises NotHeld, or TimeoutError if the partition is too busy."""
        return await asyncio.wait_for(asyncio.wrap_future(self._worker.read(tp, reader)), READ_SECONDS)

    async def overviews(self, seconds: float) -> dict[TopicPartition, PartitionOverview]:
        """Each partition's overview, as far as it gets in this time. One that does not answer is left out."""
        found: dict[TopicPartition, PartitionOverview] = {}

        async def read_overview(tp: TopicPartition, meter: Meter) -> None:
            with contextlib.suppress(NotHeld, TimeoutError):
                async with asyncio.timeout(seconds):
                    while tp not in found or not found[tp].complete:
                        found[tp] = await self.read(tp, meter.overview_cache.refresh)
            if tp in found:
                meter.set_overview(found[tp])

        await asyncio.gather(*(read_overview(*item) for item in self._metrics.meters.copy().items()))
        return found
