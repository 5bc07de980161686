"""The partitions that this worker holds, read from the server's thread."""

import asyncio
import contextlib
from collections.abc import Callable

from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.pipeline import Pipeline
from driftnest.worker.web.census import Tally
from driftnest.worker.web.host import Host, NotHeld, T
from driftnest.worker.web.metrics import Meter, Metrics

READ_SECONDS = 5.0


class Holdings:
    def __init__(self, host: Host, metrics: Metrics) -> None:
        self._host, self._metrics = host, metrics

    async def read(self, tp: TopicPartition, reader: Callable[[Pipeline], T]) -> T:
        """Raises NotHeld, or TimeoutError if the partition is too busy."""
        return await asyncio.wait_for(asyncio.wrap_future(self._host.read(tp, reader)), READ_SECONDS)

    async def tallies(self, seconds: float) -> dict[TopicPartition, Tally]:
        """Each partition's census, as far as it gets in this time. One that does not answer is left out."""
        found: dict[TopicPartition, Tally] = {}

        async def take(tp: TopicPartition, meter: Meter) -> None:
            with contextlib.suppress(NotHeld, TimeoutError):
                async with asyncio.timeout(seconds):
                    while tp not in found or not found[tp].complete:
                        found[tp] = await self.read(tp, meter.census.take)
            if tp in found:
                meter.tallied(found[tp])

        await asyncio.gather(*(take(*item) for item in self._metrics.meters.copy().items()))
        return found
