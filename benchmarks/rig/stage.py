"""An app with its input topics, and the worker processes that run it."""

import contextlib
import os
import re
import shutil
import signal
import sys
import time
import urllib.request
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

import psutil
from confluent_kafka import KafkaException
from confluent_kafka.admin import NewTopic

from benchmarks.rig.points import Chunk
from driftnest.worker.children import Child
from driftnest.worker.kafka import clients
from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.runtime.admin import KafkaAdmin, read_offsets
from driftnest.worker.settings.kafka import KafkaSettings
from driftnest.worker.state.checkpoint import Checkpoint

T = TypeVar("T")
PATIENCE_SECONDS = 180
_ROOT = Path(__file__).parents[2]


class Process(Child):
    """`code` is a folder that holds another `driftnest` to run, such as an earlier release."""

    def __init__(self, command: Sequence[str | Path], log: Path, code: Path | None = None) -> None:
        path = [str(code)] if code else [str(_ROOT), *sys.path]
        super().__init__(command, log, os.environ | {"PYTHONPATH": os.pathsep.join(path)})
        self.usage = psutil.Process(self.process.pid)

    def cpu_seconds(self) -> float:
        return sum(self.usage.cpu_times()[:2])

    def exit_code(self) -> int:
        return self.process.wait(PATIENCE_SECONDS)

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


class WorkerProcess(Process):
    def __init__(self, flags: Sequence[str], home: Path, traps: bool, code: Path | None = None) -> None:
        home.mkdir(parents=True, exist_ok=True)
        self.data_dir, self.trap_file = home / "data", home / "trap"
        self.trap_file.unlink(missing_ok=True)
        module = ["benchmarks.rig.traps", str(self.trap_file)] if traps else ["driftnest.worker"]
        command = [sys.executable, "-m", *module, "worker", f"--data-dir={self.data_dir}", *flags]
        super().__init__(command, home / f"{time.time_ns()}.log", code)

    def set_trap(self, step: str, action: str) -> None:
        draft = self.trap_file.with_suffix(".draft")
        draft.write_text(f"{step} {action}")
        draft.rename(self.trap_file)

    @property
    def sprung(self) -> bool:
        return not self.trap_file.exists()

    @property
    def url(self) -> str | None:
        found = re.search(r"Serving on (\S+)", self.output())
        return found[1] if found else None

    def get(self, path: str) -> str | None:
        """The body, if the worker answers with success."""
        try:
            with urllib.request.urlopen(f"{self.url}{path}", timeout=10) as response:
                return response.read().decode()
        except (OSError, ValueError):
            return None

    def wipe(self) -> None:
        shutil.rmtree(self.data_dir, ignore_errors=True)


class Stage:
    """`settings` go to every worker, as flags with underscores for dashes."""

    def __init__(
        self,
        address: str,
        folder: Path,
        partitions: int = 1,
        topics: int = 1,
        config: Mapping[str, str] | None = None,
        **settings: object,
    ) -> None:
        self.app, self.partitions = f"app-{uuid.uuid4().hex[:8]}", partitions
        self.topics = [f"points{number}-{self.app}" for number in range(topics)]
        self.topic, self.folder = self.topics[0], folder / self.app
        self.address, self.kafka = address, KafkaSettings(brokers=tuple(address.split(",")))
        self.admin, self.settings = KafkaAdmin(self.kafka, self.app), settings
        self._offsets = self.admin.offset_reader(stable=False)
        self.processes: list[Process] = []
        self.reconnect()
        self.folder.mkdir(parents=True)
        for topic in self.topics:
            self.create_topic(topic, partitions, config)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes:
            process.kill()
        self._offsets.close()

    @property
    def tps(self) -> list[TopicPartition]:
        return [TopicPartition(topic, number) for topic in self.topics for number in range(self.partitions)]

    @property
    def naming(self) -> list[str]:
        """The flags that say which app this is."""
        return [
            f"--brokers={self.address}",
            f"--app={self.app}",
            *(f"--topic={each}" for each in self.topics),
        ]

    def reconnect(self) -> None:
        """A new producer, which sees at once the partitions that were added."""
        self._producer = clients.producer(self.kafka, {"queue.buffering.max.messages": 0})

    def create_topic(self, name: str, partitions: int, config: Mapping[str, str] | None = None) -> None:
        self.admin.client.create_topics([NewTopic(name, partitions, config=dict(config or {}))])[
            name
        ].result()
        self.until(
            lambda: self.admin.offset_ranges([TopicPartition(name, each) for each in range(partitions)])
        )

    def await_replicas(self) -> None:
        """Wait until every replica of every partition is in sync, so that any one broker may go."""

        def in_sync() -> bool:
            topics = self.admin.client.list_topics(timeout=10).topics.values()
            return all(
                len(each.isrs) == len(each.replicas) for topic in topics for each in topic.partitions.values()
            )

        self.until(in_sync)

    def start(
        self, home: str = "first", traps: bool = False, code: Path | None = None, **settings: object
    ) -> WorkerProcess:
        """A worker. One that is started in the same `home` has the same disk."""
        given = {"port": 0, "log_format": "text"} | self.settings | settings
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in given.items() if value is not None]
        worker = WorkerProcess([*self.naming, *flags], self.folder / home, traps, code)
        self.processes.append(worker)
        return worker

    def send(self, chunk: Chunk, partition: int = 0, topic: str | None = None) -> None:
        """It is on its way, and certain to be there after `flush`."""
        for key, value in zip(*chunk, strict=True):
            self._producer.produce(topic or self.topic, value, key, partition)
        self._producer.poll(0)

    def flush(self) -> None:
        assert self._producer.flush(PATIENCE_SECONDS) == 0

    def ends(self, tps: Sequence[TopicPartition] = ()) -> dict[TopicPartition, int]:
        spans = self.until(lambda: self.admin.offset_ranges(tps or self.tps))
        return {tp: span.stop for tp, span in spans.items()}

    def checkpoints(self, tps: Collection[TopicPartition] = ()) -> dict[TopicPartition, Checkpoint]:
        committed = read_offsets(self._offsets, tps or self.tps)
        return {tp: each.checkpoint for tp, each in committed.items() if each.checkpoint}

    def reached(self, ends: Mapping[TopicPartition, int]) -> bool:
        checkpoints = self.checkpoints(ends)
        return all(tp in checkpoints and checkpoints[tp].offset >= end for tp, end in ends.items())

    def catch_up(self, *watched: Process) -> None:
        """Wait until every record that is in the input now has its outputs."""
        ends = self.ends()
        self.until(lambda: self.reached(ends), *watched)
        firsts = self.until(lambda: self.checkpoints([TopicPartition(topic, 0) for topic in self.topics]))
        if regrouped := [
            each for tp, first in firsts.items() for each in first.forwarded_to(self.app, tp.topic)
        ]:
            ends = self.ends(regrouped)
            self.until(lambda: self.reached(ends), *watched)

    def drain(self, *watched: Process) -> None:
        """Wait until everything that was sent is committed."""
        self.flush()
        self.catch_up(*watched)

    def until(
        self, condition: Callable[[], T | None], *watched: Process, seconds: float = PATIENCE_SECONDS
    ) -> T:
        """The first true result. It is an error if time runs out, or one of `watched` exits."""
        deadline = time.monotonic() + seconds
        while True:
            try:
                if result := condition():
                    return result
            except KafkaException:
                self.admin.reconnect()
            if time.monotonic() > deadline or not all(each.running for each in watched):
                said: Any = (each.output()[-3000:] for each in self.processes[-4:])
                raise TimeoutError("\n---\n".join([f"{self.app} never got there.", *said]))
            time.sleep(0.05)
