"""The Faust app: an agent for each input topic, and the state table."""

import asyncio
import logging
import time
import uuid
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any, TypeVar

import faust
from aiokafka import errors
from faust.types import TP

from driftnest.worker.kafka.credentials import faust_connection
from driftnest.worker.kafka.topics import TopicPartition, repartition_topic, with_models
from driftnest.worker.pipeline import Pipeline
from driftnest.worker.runtime.admin import KafkaAdmin
from driftnest.worker.runtime.assignment import PartitionAssignment, WorkerContext
from driftnest.worker.runtime.config import WorkerConfig
from driftnest.worker.runtime.dispatcher import BatchDispatcher
from driftnest.worker.runtime.faults import DISK_FAILURES, describe, raise_if_fatal
from driftnest.worker.runtime.hooks.services import App, Assignor, Batches, Tables
from driftnest.worker.runtime.hooks.store import state_table
from driftnest.worker.runtime.hooks.transport import Transport
from driftnest.worker.runtime.topic_watch import TopicWatch
from driftnest.worker.web import Metrics, NotHeld

log = logging.getLogger(__name__)

T = TypeVar("T")
HAND_OVER_SECONDS = 20
_NEVER = 10**9


class Worker:
    """Owns the Faust app and the current assignment. Create it on the event loop that it will run on."""

    def __init__(self, config: WorkerConfig, admin: KafkaAdmin, metrics: Metrics, url: str) -> None:
        self._config, self._loop = config, asyncio.get_running_loop()
        self.dispatcher = BatchDispatcher(config, metrics, lambda tp: self.app.consumer.end_offset(tp))
        self.failure: asyncio.Future[BaseException] = self._loop.create_future()
        self.app = app = _new_app(config, url)
        table = state_table(app, admin.changelog)
        topics = config.worker.topics
        if config.pipeline.spans_partitions:  # The group takes these up if and when they are created.
            topics += [repartition_topic(config.app, topic) for topic in topics]
        for topic in topics:
            app.agent(app.topic(topic, schema=Batches(), acks=False), name=f"label-{topic}")(self._label)
        app.on_partitions_assigned.connect(self._on_assigned)
        app.on_partitions_revoked.connect(self._on_revoked)
        app.fetch_control = _FetchControl(self, config)
        self._context = WorkerContext(
            config, admin, app, table, self.dispatcher, TopicWatch(config.kafka, config.app)
        )
        self.assignment: PartitionAssignment | None = None
        self._stopping = False

    async def _label(self, stream: faust.Stream) -> None:
        """The agent. An error stops the worker, as Faust would restart it with a half-updated pipeline."""
        try:
            async for event in stream.events():
                try:
                    self.dispatcher.dispatch(TopicPartition(*event.message.tp), event.value)
                except DISK_FAILURES as failure:
                    if self.assignment:
                        self.assignment.invalidate(failure)
        except Exception as error:
            self.fail(error)

    def fail(self, error: BaseException) -> None:
        if not self.failure.done():
            self.failure.set_result(error)
        if self.assignment:
            self.assignment.invalidate(error)
            self.assignment.task.cancel()

    async def finish(self, timeout: float) -> None:
        self._stopping = True
        if self.assignment:
            await self.assignment.end(timeout)
        self.dispatcher.control.stop()

    async def _on_assigned(self, _app: faust.App, assigned: set[TP], **_: Any) -> None:
        await self._on_revoked(_app)
        if not self._stopping and not self.failure.done():
            tps = sorted(TopicPartition(*each) for each in assigned)
            log.info("This worker holds %s.", ", ".join(map(str, tps)) or "no partition")
            self.assignment = PartitionAssignment(self._context, tps)
            self.assignment.task.add_done_callback(self._on_assignment_over)

    async def _on_revoked(self, *_: Any, **__: Any) -> None:
        if self.assignment:
            await self.assignment.end(HAND_OVER_SECONDS)
            self.assignment = None

    def _on_assignment_over(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            self.fail(error)

    def waiting_for(self) -> str | None:
        if (assignment := self.assignment) is None:
            return "joining its consumer group"
        replaying = not all(each.live for each in self.dispatcher.partitions.values())
        return assignment.problem or (
            "replaying its partitions" if replaying else self.dispatcher.registry_problem
        )

    def kafka_silence(self) -> float:
        asked_at = self._context.topic_watch.asked_at
        return time.monotonic() - asked_at if asked_at else 0

    def owners(self) -> Mapping[TopicPartition, str]:
        owners = self.app.assignor.owners()
        named = with_models(self._config.app, owners)
        return {name: owners[tp].partition("#")[0].rstrip("/") for name, tp in named.items()}

    def read(self, tp: TopicPartition, reader: Callable[[Pipeline], T]) -> Future[T]:
        async def between_batches() -> T:
            partition = next(
                (each for each in self.dispatcher.partitions.values() if each.source == tp), None
            )
            if partition is None or not partition.live:
                raise NotHeld
            return reader(partition.pipeline)

        return asyncio.run_coroutine_threadsafe(between_batches(), self._loop)

    def report_lag(self) -> None:
        """Input that is yet to be forwarded counts for partition 0 of its repartition topic."""
        dispatcher, lags = self.dispatcher, Counter[TopicPartition]()
        positions = [(tp, tp, each.position) for tp, each in dispatcher.partitions.items()]
        for tp, forwarder in dispatcher.forwarders.items():
            positions.append((TopicPartition(forwarder.target, 0), tp, forwarder.positions[tp]))
        for metered, tp, position in positions:
            if (end := self.app.consumer.end_offset(tp)) is not None:
                lags[metered] += max(0, end - position)
        for tp in lags.keys() & dispatcher.meters.keys():
            dispatcher.meters[tp].lag(lags[tp])


class _FetchControl:
    def __init__(self, worker: Worker, config: WorkerConfig) -> None:
        self._worker, self._app = worker, config.app
        self.linger = config.worker.commit_interval / 2
        self.positions, self.delivered = worker.dispatcher.positions, worker.dispatcher.delivered

    def fetch_failed(self, error: errors.KafkaError) -> None:
        raise_if_fatal(error, self._app)
        if isinstance(error, errors.OffsetOutOfRangeError):
            if self._worker.assignment:
                self._worker.assignment.restart()
        elif error.retriable:
            log.warning("A fetch failed (%s), and is tried again.", describe(error))
        else:
            raise error


def _new_app(config: WorkerConfig, url: str) -> faust.App:
    app = App(
        config.app,
        **faust_connection(config.kafka),
        # Faust lists partitions by their owner's URL, so no two workers may share one.
        canonical_url=f"{url}/#{config.worker.instance_id or uuid.uuid4().hex}",
        consumer_group_instance_id=config.worker.instance_id,
        broker_session_timeout=config.worker.session_timeout,
        broker_commit_interval=_NEVER,
        datadir=config.data_dir,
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
