"""One assignment of partitions, from the first fence to the last commit.

1. Fence the earlier owners.
2. Read each partition's checkpoint, and load the snapshot that it names.
3. The agents replay in silence up to the checkpoint, and put later outputs in the outbox.
4. Commit the outbox, the checkpoints and any snapshots in one transaction, again and again.
5. After any failure, forget what is not known to be committed, and go back to 1.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

import faust

from driftnest.worker.runtime.cluster import Cluster
from driftnest.worker.runtime.committer import Committer
from driftnest.worker.runtime.desk import Desk, wait_for
from driftnest.worker.runtime.faults import (
    DISK_FAILURES,
    KAFKA_FAILURES,
    describe,
    hanging,
    refuse_if_lasting,
)
from driftnest.worker.runtime.hooks.transport import connection
from driftnest.worker.runtime.job import Job
from driftnest.worker.runtime.partition import Partition
from driftnest.worker.runtime.recovery import Recovery
from driftnest.worker.runtime.topics import Layout, prepare_topics
from driftnest.worker.runtime.transactions import TIMEOUT_SECONDS, fenced
from driftnest.worker.state.changelog import OpenTransaction
from driftnest.worker.state.checkpoint import Place
from driftnest.worker.state.table import Shelf

log = logging.getLogger(__name__)

T = TypeVar("T")
RETRY_SECONDS = 1  # A worker that has lost its partitions hears so within this time.
WATCH_SECONDS = 3
RENEW_SECONDS = 5
HANGING_SECONDS = TIMEOUT_SECONDS + 30
IDLE_SECONDS = 0.5


@dataclass
class Station:
    """What lasts from one tenure to the next."""

    job: Job
    cluster: Cluster
    app: faust.App
    table: faust.Table
    desk: Desk
    kept: dict[Place, Partition] = field(default_factory=dict)
    # One thread, so that a recovery that is given up ends before the next begins.
    _helper: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1, "recovery"))
    _open_shelves: set[int] = field(default_factory=set)

    async def aside(self, blocking: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._helper, blocking, *arguments)

    def keep_only(self, places: list[Place]) -> None:
        self.desk.assign(places)
        self.kept = {place: each for place, each in self.kept.items() if place in places}
        numbers = {place.partition for place in places}
        for number in self._open_shelves - numbers:
            self._helper.submit(Shelf(self.table, number).close)
        self._open_shelves = numbers


class Tenure:
    def __init__(self, station: Station, places: list[Place]) -> None:
        self._station, self._job, self._desk = station, station.job, station.desk
        self._places, self._membership = places, station.app.consumer.membership
        self.trouble: str | None = "recovering its partitions"
        self._ending = self._renewing = False
        self._deadline: asyncio.Timeout | None = None  # of the last commit; None while recovering
        self._damage: BaseException | None = None
        station.keep_only(places)
        self.task = asyncio.create_task(self._run())

    async def end(self, patience: float) -> None:
        """Commit and snapshot, if that can be done in time. Nothing is lost if it cannot."""
        self._ending = True
        self.renew(patience)
        if not self._deadline:
            self.task.cancel()
        await asyncio.wait([self.task])

    def renew(self, patience: float = RENEW_SECONDS) -> None:
        """Commit and snapshot, then look at the topics and offsets again."""
        self._renewing = True
        self._desk.has_work.set()
        if self._deadline and not self._deadline.expired():
            soon = asyncio.get_running_loop().time() + patience
            self._deadline.reschedule(min(soon, self._deadline.when() or soon))

    def spoil(self, damage: BaseException) -> None:
        """A batch failed half way, so nothing in memory may be committed."""
        self._damage = damage
        self._desk.close()
        self.renew()

    async def _run(self) -> None:
        unblocked_at = time.monotonic()
        while not self._ending:
            try:
                await self._serve()
                unblocked_at = time.monotonic()
            except (*KAFKA_FAILURES, *DISK_FAILURES) as failure:
                refuse_if_lasting(failure, self._job.app)
                if not isinstance(failure, OpenTransaction):
                    unblocked_at = time.monotonic()
                elif time.monotonic() - unblocked_at > HANGING_SECONDS:
                    raise hanging(failure) from None
                self._note_trouble(describe(failure))
                if not self._ending:
                    await asyncio.sleep(RETRY_SECONDS)
                    await self._station.aside(self._station.cluster.reconnect)

    async def _serve(self) -> None:
        station, settings, began = self._station, self._job.worker, time.monotonic()
        self._renewing, self._damage = False, None
        layout = await station.aside(prepare_topics, station.cluster, settings.topics, settings.topic_wait)
        places = sorted(set(self._places) & set(layout.places))
        if not places:
            self.trouble = None
            await self._watch(layout)
            return
        async with fenced(connection(station.app), self._membership, places) as transactions:
            recovery = await station.aside(
                Recovery, self._job, station.cluster, station.table, layout, places
            )
            kept, station.kept = station.kept, {}
            partitions = await station.aside(recovery.partitions, kept)
            watching = asyncio.create_task(self._watch(layout))
            try:
                self._desk.open(partitions, began)
                self.trouble = None
                committer = Committer(self._job, self._desk, transactions, recovery, partitions)
                async with asyncio.timeout(None) as self._deadline:
                    await self._commit_until_renewed(committer)
                station.kept = {place: each for place, each in partitions.items() if each.settled}
            finally:
                self._deadline = None
                self._desk.close()
                watching.cancel()

    async def _commit_until_renewed(self, committer: Committer) -> None:
        desk, settings = self._desk, self._job.worker
        while not self._renewing:
            began = time.monotonic()
            await committer.commit(final=False)
            rest = began + settings.commit_interval - time.monotonic()
            await wait_for(desk.has_work, lambda: self._renewing or desk.outbox_full, rest)
            await wait_for(desk.has_work, lambda: self._renewing or desk.unsettled, IDLE_SECONDS)
        if self._damage:
            raise self._damage
        desk.close()
        await committer.commit(final=True)

    async def _watch(self, layout: Layout) -> None:
        """Notice topics that change, partitions that nobody holds, and a cluster that is away."""
        app, cluster = self._station.app, self._station.cluster
        while True:
            owners = app.assignor.owners()
            mine = {owners.get(place) for place in self._places}
            if owners.keys() < set(layout.places) or mine - {str(app.conf.canonical_url)}:
                app.consumer.rejoin()
            await asyncio.sleep(WATCH_SECONDS)
            try:
                if not await asyncio.to_thread(layout.stands, cluster):
                    return self.renew()
                self.trouble = None
            except KAFKA_FAILURES as failure:
                self._note_trouble(describe(failure))

    def _note_trouble(self, cause: str) -> None:
        trouble = f"recovering from a failure ({cause})"
        if trouble != self.trouble:
            log.warning("The worker is %s. Nothing is lost.", trouble)
        self.trouble = trouble
