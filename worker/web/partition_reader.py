"""The partitions that this worker holds, read from the server's thread."""

import asyncio
import contextlib
import time
from collections.abc import Callable

from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.pipeline import Pipeline
from driftnest.worker.pipeline.overviews import Overviews
from driftnest.worker.web.metrics import Metrics
from driftnest.worker.web.worker_view import NotHeld, T, WorkerView

READ_SECONDS = 5.0
SLICE_SECONDS = 0.03  # how long one request may spend on bringing overviews up to date, over all partitions


class PartitionReader:
    def __init__(self, worker: WorkerView, metrics: Metrics) -> None:
        self._worker, self._metrics = worker, metrics

    async def read(self, tp: TopicPartition, reader: Callable[[Pipeline], T]) -> T:
        """Raises NotHeld, or TimeoutError if the partition is too busy."""
        return await asyncio.wait_for(asyncio.wrap_future(self._worker.read(tp, reader)), READ_SECONDS)

    async def read_all(
        self, reader: Callable[[Pipeline], T], seconds: float
    ) -> tuple[dict[TopicPartition, T], bool]:
        """What the partitions in service gave in this time, and whether all of them answered."""
        found: dict[TopicPartition, T] = {}

        async def read_one(tp: TopicPartition) -> None:
            with contextlib.suppress(NotHeld):
                found[tp] = await self.read(tp, reader)

        try:
            await asyncio.wait_for(asyncio.gather(*map(read_one, self._metrics.meters.copy())), seconds)
        except TimeoutError:
            return found, False
        return found, True

    async def overviews(self, seconds: float) -> dict[TopicPartition, Overviews]:
        """A partition that does not answer in this time is left out."""
        share = SLICE_SECONDS / max(len(self._metrics.meters), 1)

        def read(pipeline: Pipeline) -> Overviews:
            deadline = time.monotonic() + share
            return pipeline.overviews(lambda: time.monotonic() > deadline)

        return (await self.read_all(read, seconds))[0]
