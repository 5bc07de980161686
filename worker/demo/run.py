"""The demo, step by step. Whatever happens, the broker and the worker end with it."""

import contextlib
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

from confluent_kafka import KafkaException

from driftnest.core.errors import DriftnestError
from driftnest.core.settings import SECOND
from driftnest.schemas.records import MAX_RECORD_BYTES
from driftnest.schemas.settings import PipelineSettings
from driftnest.worker.demo.event_printer import EventPrinter, print_events, print_from_files
from driftnest.worker.demo.outputs import collect_outputs, stored_pipelines
from driftnest.worker.demo.worker_process import DemoWorker
from driftnest.worker.files.chunks import TOPIC
from driftnest.worker.files.folder import output_folder
from driftnest.worker.files.inputs import InputFiles
from driftnest.worker.files.merging import extent_of
from driftnest.worker.files.replay import replay
from driftnest.worker.files.run import run, settings_for, write_outputs
from driftnest.worker.files.summary import Summary
from driftnest.worker.files.terminal import say
from driftnest.worker.files.topic import ensure_topic
from driftnest.worker.kafka.broker import KAFKA_VERSION, Broker, KafkaUnavailable
from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.runtime.admin import KafkaAdmin
from driftnest.worker.settings.demo import SHOW_SECONDS, DemoSettings
from driftnest.worker.settings.files import ReplaySettings
from driftnest.worker.settings.kafka import KafkaSettings, RegistrySettings
from driftnest.worker.warmup import compile_kernels

APP = "demo"
# A record over our own limit must reach the worker, to become a dead letter as it does in `run`.
_BROKER = {"message.max.bytes": 16 * MAX_RECORD_BYTES}


class Demo:
    def __init__(
        self,
        inputs: InputFiles,
        demo: DemoSettings,
        settings: PipelineSettings,
        registry: RegistrySettings,
        scratch: Path,
    ) -> None:
        self._inputs, self._demo, self._registry, self._scratch = inputs, demo, registry, scratch
        self._settings = settings_for(inputs, settings)
        self._tps = [TopicPartition(TOPIC, partition) for partition in range(inputs.partition_count())]
        self._many_models = self._settings.per_key or len(self._tps) > 1

    def run(self) -> None:
        period = self._settings.period
        say(
            *self._inputs.describe(),
            f"Engine: {self._settings.engine}, with a period of {period}" + " points" * bool(period.points),
            "",
        )
        try:
            summary = self._through_kafka() if self._demo.kafka else self._without_kafka()
        except KafkaUnavailable as error:
            say(str(error))
            summary = self._without_kafka()
        except KafkaException as error:
            raise DriftnestError(
                f"The demo's Kafka stopped answering ({error.args[0].str()}). Run it again."
            ) from None
        say("", *summary.lines(), *self._inputs.remarks())

    def _without_kafka(self) -> Summary:
        say("Running the same pipeline with no broker, and so with no live view.", "")
        summary = run(self._inputs, self._settings, self._demo.out)
        print_from_files(self._demo.out, self._many_models)
        return summary

    def _through_kafka(self) -> Summary:
        sending, summary = ReplaySettings(topic=TOPIC, speed=self._speed()), Summary(self._demo.out)
        with contextlib.ExitStack() as stack:
            files, report = stack.enter_context(output_folder(self._demo.out, self._inputs))
            broker = Broker(self._scratch / "kafka", properties=_BROKER)
            stack.callback(broker.kill)
            admin = self._start_broker(broker)
            worker = self._start_worker(stack, admin)
            printer = stack.enter_context(EventPrinter(admin.kafka, APP, self._many_models))
            with _supervising(broker, worker):
                sent = replay(self._inputs, admin.kafka, sending, quiet=True).records
                worker.await_progress(sent)
                if self._demo.stay:
                    _wait_for_interrupt()
            worker.stop()
            collect_outputs(admin, self._tps, files, summary)
            printer.finish(summary.events.total())
            outputs = f"{summary.points:,} assignments and {summary.rejections.total():,} dead letters"
            summary.pipelines = stored_pipelines(admin, self._tps)
            for pipeline in summary.pipelines:  # A worker would wait for more, but the feed has ended.
                held = pipeline.finish()
                write_outputs([(pipeline, None, held)], files)
                summary.add(held)
                events = (each.body for each in held.messages if each.stream != "catalog")
                print_events(events, self._many_models)
            if summary.points:
                summary.write_report(report, self._inputs)
        if not summary.points:
            raise DriftnestError(summary.failure())
        say("", f"{sent:,} records went into Kafka, and {outputs} came out.")
        return summary

    def _start_broker(self, broker: Broker) -> KafkaAdmin:
        broker.start()
        say(f"Apache Kafka {KAFKA_VERSION} is up at {broker.address}.")
        kafka = KafkaSettings(brokers=(broker.address,))
        ensure_topic(kafka, TOPIC, len(self._tps))
        return KafkaAdmin(kafka, APP)

    def _start_worker(self, stack: contextlib.ExitStack, admin: KafkaAdmin) -> DemoWorker:
        settings = self._inputs.as_sent(self._settings)
        compile_kernels(settings.engine)  # Here, where the user is told of the wait.
        worker = DemoWorker(admin, self._tps, self._scratch, self._demo.port, settings, self._registry)
        stack.callback(worker.child.kill)
        say(f"The worker is up. Live view: {worker.await_start()}")
        say(f"Replaying {self._inputs.title} into the topic {TOPIC}. Events follow as they happen.", "")
        return worker

    def _speed(self) -> float | None:
        """Slow enough to follow, if someone is watching and the files can be read twice."""
        watched = sys.stdout.isatty() and all(path.is_file() for path in self._inputs.settings.files)
        if self._demo.speed is not None or not watched:
            return self._demo.speed
        extent = extent_of(self._inputs.title, self._inputs.chunks(timed=True))
        return (extent.last - extent.first) / SECOND / SHOW_SECONDS if extent else None


@contextlib.contextmanager
def _supervising(*children: Broker | DemoWorker) -> Iterator[None]:
    """If one of them ends, whatever the demo is waiting for fails at once, with the reason."""

    def check(*_: object) -> None:
        for child in children:
            child.check_running()

    before = signal.signal(signal.SIGCHLD, check)
    try:
        check()
        yield
    finally:
        signal.signal(signal.SIGCHLD, before)


def _wait_for_interrupt() -> None:
    with contextlib.suppress(KeyboardInterrupt):
        say("", "The feed has ended. Kafka and the live view stay up until Ctrl-C.")
        while True:
            signal.pause()
