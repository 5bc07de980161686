"""The partitions that this worker holds, read from the server's thread."""

import asyncio
import contextlib
from collections.abc import Callable

from driftnest.worker.pipeline import Pipeline
from driftnest.worker.web.census import Tally
from driftnest.worker.web.host import Host, NotHeld, Place, T
from driftnest.worker.web.metrics import Meter, Metrics

READ_SECONDS = 5.0


class Holdings:
    def __init__(self, host: Host, metrics: Metrics) -> None:
        self._host, self._metrics = host, metrics

    async def read(self, place: Place, reader: Callable[[Pipeline], T]) -> T:
        """Raises NotHeld, or TimeoutError if the partition is too busy."""
        return await asyncio.wait_for(asyncio.wrap_future(self._host.read(place, reader)), READ_SECONDS)

    async def tallies(self, seconds: float) -> dict[Place, Tally]:
        """Each partition's census, as far as it gets in this time. One that does not answer is left out."""
        found: dict[Place, Tally] = {}

        async def take(place: Place, meter: Meter) -> None:
            with contextlib.suppress(NotHeld, TimeoutError):
                async with asyncio.timeout(seconds):
                    while place not in found or not found[place].complete:
                        found[place] = await self.read(place, meter.census.take)
            if place in found:
                meter.tallied(found[place])

        await asyncio.gather(*(take(*item) for item in self._metrics.meters.copy().items()))
        return found
