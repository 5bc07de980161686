"""The Faust app: an agent for each input topic, and the state table."""

import asyncio
import logging
import uuid
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any, TypeVar

import faust
from aiokafka import errors
from faust.types import TP

from driftnest.worker.kafka.credentials import faust_connection
from driftnest.worker.pipeline import Pipeline
from driftnest.worker.runtime.cluster import Cluster
from driftnest.worker.runtime.desk import Desk
from driftnest.worker.runtime.faults import DISK_FAILURES, describe, refuse_if_lasting
from driftnest.worker.runtime.hooks.services import App, Assignor, Batches, Tables
from driftnest.worker.runtime.hooks.store import state_table
from driftnest.worker.runtime.hooks.transport import Transport
from driftnest.worker.runtime.job import Job
from driftnest.worker.runtime.tenure import Station, Tenure
from driftnest.worker.state.checkpoint import Place
from driftnest.worker.web import Metrics, NotHeld

log = logging.getLogger(__name__)

T = TypeVar("T")
HAND_OVER_SECONDS = 20
_NEVER = 10**9


class Worker:
    """Made on the event loop that it runs on."""

    def __init__(self, job: Job, cluster: Cluster, metrics: Metrics, url: str) -> None:
        self._job, self._loop = job, asyncio.get_running_loop()
        self.desk = Desk(job, metrics)
        self.failure: asyncio.Future[BaseException] = self._loop.create_future()
        self.app = app = _new_app(job, url)
        table = state_table(app, cluster.changelog)
        for topic in job.worker.topics:
            app.agent(app.topic(topic, schema=Batches(), acks=False), name=f"label-{topic}")(self._label)
        app.on_partitions_assigned.connect(self._on_assigned)
        app.on_partitions_revoked.connect(self._on_revoked)
        app.feed = _Feed(self, job)
        self._station = Station(job, cluster, app, table, self.desk)
        self.tenure: Tenure | None = None
        self._stopping = False

    async def _label(self, stream: faust.Stream) -> None:
        """The agent. Faust would restart one that fails, with the pipeline in who knows what state."""
        try:
            async for event in stream.events():
                try:
                    self.desk.take(Place(*event.message.tp), event.value)
                except DISK_FAILURES as damage:
                    if self.tenure:
                        self.tenure.spoil(damage)
        except Exception as error:
            self.fail(error)

    def fail(self, error: BaseException) -> None:
        if not self.failure.done():
            self.failure.set_result(error)
        if self.tenure:
            self.tenure.spoil(error)
            self.tenure.task.cancel()

    async def finish(self, patience: float) -> None:
        self._stopping = True
        if self.tenure:
            await self.tenure.end(patience)

    async def _on_assigned(self, _app: faust.App, assigned: set[TP], **_: Any) -> None:
        await self._on_revoked(_app)
        if not self._stopping and not self.failure.done():
            places = sorted(Place(*each) for each in assigned)
            log.info("This worker holds %s.", ", ".join(map(str, places)) or "no partition")
            self.tenure = Tenure(self._station, places)
            self.tenure.task.add_done_callback(self._on_tenure_over)

    async def _on_revoked(self, *_: Any, **__: Any) -> None:
        if self.tenure:
            await self.tenure.end(HAND_OVER_SECONDS)
            self.tenure = None

    def _on_tenure_over(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            self.fail(error)

    def waiting_for(self) -> str | None:
        if (tenure := self.tenure) is None:
            return "joining its consumer group"
        replaying = not all(each.live for each in self.desk.partitions.values())
        return tenure.trouble or ("replaying its partitions" if replaying else self.desk.registry_trouble)

    def owners(self) -> Mapping[tuple[str, int], str]:
        return {place: url.partition("#")[0].rstrip("/") for place, url in self.app.assignor.owners().items()}

    def read(self, place: tuple[str, int], reader: Callable[[Pipeline], T]) -> Future[T]:
        async def between_batches() -> T:
            partition = self.desk.partitions.get(Place(*place))
            if partition is None or not partition.live:
                raise NotHeld
            return reader(partition.pipeline)

        return asyncio.run_coroutine_threadsafe(between_batches(), self._loop)

    def report_lag(self) -> None:
        for place, partition in self.desk.partitions.items():
            if (end := self.app.consumer.end_offset(place)) is not None:
                self.desk.meters[place].lag(max(0, end - partition.position))


class _Feed:
    def __init__(self, worker: Worker, job: Job) -> None:
        self._worker, self._app = worker, job.app
        self.linger = job.worker.commit_interval / 2
        self.positions, self.delivered = worker.desk.positions, worker.desk.delivered

    def fetch_failed(self, error: errors.KafkaError) -> None:
        refuse_if_lasting(error, self._app)
        if isinstance(error, errors.OffsetOutOfRangeError):
            if self._worker.tenure:
                self._worker.tenure.renew()
        elif error.retriable:
            log.warning("A fetch failed (%s), and is tried again.", describe(error))
        else:
            raise error


def _new_app(job: Job, url: str) -> faust.App:
    app = App(
        job.app,
        **faust_connection(job.kafka),
        # Faust lists partitions by their owner's URL, so no two workers may share one.
        canonical_url=f"{url}/#{job.worker.instance_id or uuid.uuid4().hex}",
        consumer_group_instance_id=job.worker.instance_id,
        broker_session_timeout=job.worker.session_timeout,
        broker_commit_interval=_NEVER,
        datadir=job.data_dir,
        store="rocksdb://",
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        stream_wait_empty=False,
        web_enabled=False,
        PartitionAssignor=Assignor,
        TableManager=Tables,
    )
    app.transport = Transport(app.conf.broker, app)
    return app
