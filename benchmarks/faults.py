"""Breaks workers, disks and brokers under load, then checks every output against an undisturbed run.

The seed fixes the points and the order of the faults. Where each lands is up to the machine.
"""

import argparse
import contextlib
import logging
import random
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psutil

from benchmarks.rig import audit
from benchmarks.rig.cluster import Cluster
from benchmarks.rig.points import EPOCH, Points, as_readings
from benchmarks.rig.stage import Stage, WorkerProcess
from driftnest.core.errors import DriftnestError
from driftnest.core.settings import ENGINES, SECOND
from driftnest.schemas.commands import Command, Mute, Name
from driftnest.schemas.settings import PipelineSettings
from driftnest.worker.kafka.control import send_command
from driftnest.worker.pipeline.regrouping import partition_of
from driftnest.worker.warmup import compile_kernels

PARTITIONS, MOST_WORKERS = 6, 3
KEYS, MEASURES = 30, 4
SESSION_SECONDS = 2
# A model for each record key; or readings that are regrouped by a field, and joined.
DIRECT = PipelineSettings(model_per="key")
REGROUPED = PipelineSettings(key=("host",), measure=("name",), value="value")


@dataclass(frozen=True)
class Verdict:
    faults: Counter[str]
    records: int
    commands: int  # times that a partition applied one
    outputs: Counter[str]
    wrong: list[tuple[str, int]]  # the streams and partitions that differ


class Load(threading.Thread):
    """Sends a burst of records for each fault, and a trickle in between. A point's time is its number."""

    def __init__(self, stage: Stage, seed: int, regrouped: bool) -> None:
        super().__init__(daemon=True)
        self._stage, self._regrouped = stage, regrouped
        self.quota, self.sent, self.seconds, self.finished = 0, 0, 0, False
        self._sources = [
            Points(seed * PARTITIONS + each, keys=KEYS, active=3, named=True, calm=8000, bad=1000)
            for each in range(1 if regrouped else PARTITIONS)
        ]

    def run(self) -> None:
        while self.sent < self.quota or not self.finished:
            count = 300 if self.sent < self.quota else 5
            chunks = [source.take(count) for source in self._sources]
            if self._regrouped:  # The readings of one point go to different partitions, with no key.
                readings = as_readings(chunks[0], MEASURES)
                parts = [readings[partition::PARTITIONS] for partition in range(PARTITIONS)]
                chunks = [([None] * len(part), part) for part in parts]
            for partition, chunk in enumerate(chunks):
                self._stage.send(chunk, partition)
                self.sent += len(chunk[1])
            self.seconds += count
            time.sleep(0.05 if self.sent < self.quota else 0.2)

    def command(self, chance: random.Random) -> Command:
        """A mute that begins about now, or a name for a cluster that may well exist."""
        keys = [f"device-{number}" for number in chance.sample(range(KEYS), KEYS // 2)]
        if chance.random() < 0.3:
            now = (EPOCH + self.seconds) * SECOND
            return Mute(tuple(keys), now, now + 1000 * SECOND, cancel=chance.random() < 0.2)
        key = f"device-{chance.randrange(3 + self.seconds // 8000) % KEYS}"
        partition = (
            partition_of(key.encode(), PARTITIONS) if self._regrouped else chance.randrange(PARTITIONS)
        )
        return Name(f"{self._stage.topic}/{partition}/{key}", None, chance.randrange(4), f"at {self.seconds}")


class Storm:
    """The workers, and the harm that can be done to them."""

    def __init__(self, stage: Stage, cluster: Cluster, seed: int) -> None:
        self._stage, self._cluster, self._random = stage, cluster, random.Random(seed)
        self.workers: dict[int, WorkerProcess] = {}
        self._growing = True
        self._start(0)

    def kinds(self) -> dict[str, Callable[[], None]]:
        return {
            "SIGKILL at any moment": lambda: self._restart(WorkerProcess.kill),
            "SIGKILL inside a transaction": lambda: self._kill_at("outputs", "commit", "committed"),
            "SIGKILL inside a snapshot": lambda: self._kill_at("snapshot", "disk"),
            "SIGTERM": lambda: self._restart(self._terminate),
            "wiped disk": lambda: self._restart(WorkerProcess.kill, WorkerProcess.wipe),
            "stale disk": lambda: self._restart(WorkerProcess.kill, self._put_back_old_disk),
            "corrupt disk": lambda: self._restart(WorkerProcess.kill, self._corrupt_disk),
            "full disk": lambda: self._restart(self._fill_disk, WorkerProcess.kill),
            "frozen past the group's timeout": self._freeze,
            "failed or unanswered commit": lambda: self._spring(
                self._victim(), "fail", "commit", "committed"
            ),
            "scaled up or down": self._scale,
            "broker restart or kill": self._restart_broker,
        }

    def settle(self) -> None:
        """Wait for output from every partition. A worker that exits by itself fails the run."""
        self._stage.catch_up(*self.workers.values())

    def _start(self, slot: int) -> None:
        """The second worker is a static member of the group."""
        self.workers[slot] = self._stage.start(
            str(slot), traps=True, instance_id="one" if slot == 1 else None
        )

    def _victim(self) -> WorkerProcess:
        return self.workers[self._random.choice(sorted(self.workers))]

    def _restart(self, *harms: Callable[[WorkerProcess], object]) -> None:
        slot = self._random.choice(sorted(self.workers))
        assert self.workers[slot].running, self.workers[slot].output()
        for harm in harms:
            harm(self.workers[slot])
        self._start(slot)

    def _spring(self, worker: WorkerProcess, action: str, *steps: str) -> None:
        worker.set_trap(self._random.choice(steps), action)
        self._stage.until(
            lambda: worker.sprung, *(each for each in self.workers.values() if each is not worker)
        )

    def _kill_at(self, *steps: str) -> None:
        self._restart(lambda worker: self._spring(worker, "kill", *steps), WorkerProcess.kill)

    def _terminate(self, worker: WorkerProcess) -> None:
        self._stage.until(lambda: worker.url, worker)
        worker.stop(10)
        assert worker.exit_code() == 0, worker.output()

    def _put_back_old_disk(self, worker: WorkerProcess) -> None:
        """The disk as it is now is kept for next time."""
        old, spare = worker.data_dir.with_name("old"), worker.data_dir.with_name("spare")
        worker.data_dir.mkdir(exist_ok=True)
        if not old.exists():
            shutil.copytree(worker.data_dir, old)
        worker.data_dir.rename(spare)
        old.rename(worker.data_dir)
        spare.rename(old)

    def _corrupt_disk(self, worker: WorkerProcess) -> None:
        scribble = random.Random(self._random.random())
        for path in sorted(worker.data_dir.rglob("*")):
            if path.is_file() and (data := bytearray(path.read_bytes())) and scribble.random() < 0.5:
                at = scribble.randrange(len(data))
                data[at : at + 16] = scribble.randbytes(16)
                path.write_bytes(data)

    def _fill_disk(self, worker: WorkerProcess) -> None:
        """The others pause until it exits, since it writes nothing while its own partitions are idle."""
        self._stage.until(lambda: worker.get("/readyz"), worker)
        worker.usage.rlimit(psutil.RLIMIT_FSIZE, (1024, 1024))
        with contextlib.ExitStack() as paused:
            for other in self.workers.values():
                if other is not worker:
                    paused.enter_context(other.frozen())
            assert worker.exit_code() == 1, worker.output()

    def _freeze(self) -> None:
        worker = self._victim()
        self._spring(worker, "freeze", "agent", "offsets", "outputs", "commit", "snapshot")
        self._stage.until(lambda: worker.usage.status() == psutil.STATUS_STOPPED)
        time.sleep(SESSION_SECONDS + self._random.uniform(0.2, 2))
        worker.usage.resume()

    def _scale(self) -> None:
        count = len(self.workers)
        self._growing = count == 1 or (self._growing and count < MOST_WORKERS)
        if self._growing:
            self._start(count)
        else:
            self._terminate(self.workers.pop(count - 1))

    def _restart_broker(self) -> None:
        self._stage.until(lambda: all(each.get("/readyz") for each in self.workers.values()))
        self._stage.await_replicas()
        node = self._random.choice(self._cluster.nodes)
        self._random.choice([node.stop, node.kill])()
        if len(self._cluster.nodes) > 1:  # Output must go on without it.
            self.settle()
        node.start()


def run(
    cluster: Cluster, folder: Path, seed: int, faults: int, records: int, settings: PipelineSettings
) -> Verdict:
    """Each kind of fault comes once before any comes again. One in five strikes during a recovery.

    An operator's command is sent just before each.
    """
    compile_kernels(settings.engine)
    flags: dict[str, Any] = {
        "engine": settings.engine,
        "session_timeout": SESSION_SECONDS,
        "snapshot_interval": 1,
    }
    flags |= (
        {"key": "host", "measure": "name", "value": "value"} if settings.regroups else {"model_per": "key"}
    )
    order, done = random.Random(seed), Counter[str]()
    with Stage(cluster.address, folder, PARTITIONS, **flags) as stage:
        load, storm = Load(stage, seed, settings.regroups), Storm(stage, cluster, seed)
        load.start()
        storm.settle()
        kinds = storm.kinds()
        deck: list[str] = []
        for number in range(1, faults + 1):
            deck = deck or order.sample(list(kinds), len(kinds))
            load.quota, kind = records * number // faults, deck.pop()
            print(f"{time.strftime('%X')} fault {number}: {kind}", file=sys.stderr)
            time.sleep(order.uniform(0, 0.5))
            with contextlib.suppress(DriftnestError):  # A worker may refuse it at once.
                send_command(stage.kafka, stage.app, load.command(order), wait=0)
            kinds[kind]()
            done[kind] += 1
            if order.random() > 0.2:
                storm.settle()
        load.finished = True
        load.join()
        stage.drain(*storm.workers.values())
        seen, expected = audit.tally(audit.committed(stage)), audit.tally(audit.undisturbed(stage, settings))
        wrong = [("repartition", each) for each in audit.misforwarded(stage)] if settings.regroups else []
        commands = sum(map(len, audit.journal(stage).values()))
    outputs = Counter[str]()
    for (stream, _), each in seen.items():
        outputs[stream] += each.records
    wrong += sorted(lane for lane in seen.keys() | expected.keys() if seen.get(lane) != expected.get(lane))
    return Verdict(done, load.sent, commands, outputs, wrong)


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.faults", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=204)
    parser.add_argument("--records", type=int, default=2_000_000, help="the least to send")
    parser.add_argument("--brokers", type=int, choices=(1, 3), default=3)
    parser.add_argument(
        "--direct", action="store_true", help="keyed points, not readings to regroup and join"
    )
    parser.add_argument("--engine", choices=ENGINES, default="mdsc")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep logs and data")
    options = parser.parse_args(arguments)
    settings = replace(DIRECT if options.direct else REGROUPED, engine=options.engine)
    logging.disable(logging.ERROR)  # This process would report each dead letter and broker restart.
    with contextlib.ExitStack() as stack:
        folder = options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cluster = stack.enter_context(Cluster(folder / "kafka", options.brokers))
        verdict = run(cluster, folder, options.seed, options.faults, options.records, settings)
    totals = {"records": verdict.records, "commands applied": verdict.commands}
    for name, count in [*verdict.faults.items(), *totals.items(), *verdict.outputs.items()]:
        print(f"{count:>12,}  {name}")
    print(f"These differ: {verdict.wrong}" if verdict.wrong else "No record was lost, doubled or changed.")
    return bool(verdict.wrong)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
