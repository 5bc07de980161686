"""The worker's process: it starts up, runs the Faust app, and ends on a signal or a failure."""

import asyncio
import gc
import logging
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any, TypeVar

from driftnest.core.errors import DriftnestError
from driftnest.worker.kafka import clients
from driftnest.worker.kafka.check import check_connection
from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.pipeline import Pipeline
from driftnest.worker.runtime import hooks
from driftnest.worker.runtime.admin import KafkaAdmin
from driftnest.worker.runtime.app import Worker
from driftnest.worker.runtime.config import WorkerConfig
from driftnest.worker.runtime.exits import STOP_SIGNALS, exit_within
from driftnest.worker.runtime.faults import describe
from driftnest.worker.runtime.topics import prepare_topics_with_retries
from driftnest.worker.settings.web import WebSettings
from driftnest.worker.state.table import locked_folder
from driftnest.worker.warmup import compile_kernels
from driftnest.worker.web import Metrics, NotHeld, WebServer

log = logging.getLogger(__name__)

T = TypeVar("T")
COMMIT_SECONDS, LEAVE_SECONDS = 7, 2  # for the two steps of stopping
TICK_SECONDS = 0.5


def run_worker(config: WorkerConfig, web: WebSettings) -> int:
    process, metrics = Process(config), Metrics()
    try:
        with locked_folder(config.data_dir), WebServer(web, process, metrics) as server:
            admin = process.prepare()
            return asyncio.run(process.serve(admin, metrics, server.url))
    except DriftnestError as error:
        log.error("%s", error)
        return 1


class Process:
    """Also the web server's `WorkerView`, which is why it exists before the Faust app does."""

    def __init__(self, config: WorkerConfig) -> None:
        self._config, self._watchdog = config, config.watchdog
        self._worker: Worker | None = None
        self._admin: KafkaAdmin | None = None
        self._step: str | None = "connecting to Kafka"

    def prepare(self) -> KafkaAdmin:
        """Do the slow steps of starting before joining the group, so that no partition waits for them."""
        config = self._config
        check_connection(config.kafka)
        self._admin = admin = KafkaAdmin(config.kafka, config.app)
        self._step = "preparing its topics"
        topics, wait = config.worker.topics, config.worker.topic_wait
        app_topics = prepare_topics_with_retries(admin, topics, wait, config.pipeline)
        for topic in app_topics.compacted:
            log.warning(
                "%s is compacted, so it cannot be replayed, and every transaction carries a snapshot. "
                "Records that are compacted away before they are read get no output.",
                topic,
            )
        if len(app_topics.tps) > len(topics) and not (config.pipeline.model_per or config.pipeline.per_key):
            log.info(
                "Each partition gets a model, with its own ids and alerts. If they all carry the same "
                "stream, `model-per topic` gives them one."
            )
        self._step = "compiling its engine"
        compile_kernels(config.pipeline.engine)
        return admin

    async def serve(self, admin: KafkaAdmin, metrics: Metrics, url: str) -> int:
        _silence_libraries()
        self._worker = worker = Worker(self._config, admin, metrics, url)
        self._step, stop = None, asyncio.Event()
        for number in STOP_SIGNALS:
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        gc.freeze()  # What start-up made is never garbage, so collections can skip it.
        tasks: list[asyncio.Future[Any]] = [
            asyncio.create_task(each) for each in (stop.wait(), self._run(worker), self._tick(worker))
        ]
        await asyncio.wait([*tasks, worker.failure], return_when=asyncio.FIRST_COMPLETED)

        self._step = "stopping"
        exit_within(COMMIT_SECONDS + LEAVE_SECONDS, worker.failure.done())
        await worker.finish(COMMIT_SECONDS)
        code = _report(worker.failure.result()) if worker.failure.done() else 0
        log.info("The worker has stopped.")
        exit_within(LEAVE_SECONDS, code)
        await worker.app.stop()
        return code

    async def _run(self, worker: Worker) -> None:
        try:
            await worker.app.start()
            await worker.app.wait_until_stopped()
            if self._step is None:
                raise worker.app.crash_reason or RuntimeError("Faust stopped by itself")
        except Exception as error:
            worker.fail(error)

    async def _tick(self, worker: Worker) -> None:
        while True:
            if not worker.dispatcher.stalled:
                self._watchdog.reset()
            worker.report_lag()
            await asyncio.sleep(TICK_SECONDS)

    def fault(self) -> str | None:
        if self._worker and self._worker.failure.done():
            return "an agent has failed"
        return self._watchdog.problem()

    def waiting_for(self) -> str | None:
        if self._admin and (topic := self._admin.awaited):
            return f"waiting for the topic {topic} to be created"
        return self._step or (self._worker.waiting_for() if self._worker else None)

    def kafka_silence(self) -> float:
        return self._worker.kafka_silence() if self._worker else 0

    def owners(self) -> Mapping[TopicPartition, str]:
        return self._worker.owners() if self._worker else {}

    def read(self, tp: TopicPartition, reader: Callable[[Pipeline], T]) -> Future[T]:
        if self._worker and self._step is None:
            return self._worker.read(tp, reader)
        refusal: Future[T] = Future()
        refusal.set_exception(NotHeld())
        return refusal


def _report(failure: BaseException) -> int:
    if isinstance(failure, DriftnestError):
        log.error("%s", failure)
    else:
        log.error(
            "The worker has failed (%s). Nothing is lost: start it again.",
            describe(failure),
            exc_info=failure,
        )
    return 1


def _silence_libraries() -> None:
    """They log each retry as an error. The worker says once what is wrong."""
    if not log.isEnabledFor(logging.DEBUG):
        for name in ("aiokafka", "faust", "mode", "asyncio", hooks.__name__, clients.log.name):
            logging.getLogger(name).setLevel(logging.CRITICAL)
