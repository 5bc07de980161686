"""The measurements that the worker's benchmark is made of."""

import functools
import re
import statistics
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import confluent_kafka
import numpy as np
import psutil

from benchmarks.rig import copiers
from benchmarks.rig.points import Chunk, Points
from benchmarks.rig.stage import Process, Stage, WorkerProcess
from driftnest.worker.kafka import clients
from driftnest.worker.kafka.topics import TopicPartition

WARM_UP = 2400  # points, over all partitions
_STEP = 10_000
_TICK_SECONDS = 0.005


@dataclass(frozen=True)
class Drain:
    microseconds: float  # of CPU, a point, over all threads and processes
    points_a_second: float
    peak_megabytes: float


@functools.lru_cache(maxsize=2)
def simulated(count: int, named: bool, keys: int) -> Chunk:
    return Points(0, keys=keys, named=named).take(count)


def send_evenly(stage: Stage, chunk: Chunk) -> None:
    """Each partition gets a stretch of it."""
    keys, values = chunk
    bounds = np.linspace(0, len(values), stage.partitions + 1, dtype=int).tolist()
    for partition in range(stage.partitions):
        for start in range(bounds[partition], bounds[partition + 1], _STEP):
            part = slice(start, min(start + _STEP, bounds[partition + 1]))
            stage.send((keys[part], values[part]), partition)
    stage.flush()


def drain(stage: Stage, processes: Sequence[Process], chunk: Chunk, finish: Callable[[], object]) -> Drain:
    """Start-up is left out: the processes are warmed up, then paused while the backlog is written."""
    send_evenly(stage, (chunk[0][:WARM_UP], chunk[1][:WARM_UP]))
    finish()
    with ExitStack() as stack:
        for process in processes:
            stack.enter_context(process.frozen())
        send_evenly(stage, (chunk[0][WARM_UP:], chunk[1][WARM_UP:]))
        cpu, began = sum(each.cpu_seconds() for each in processes), time.monotonic()
    finish()
    cpu, seconds = sum(each.cpu_seconds() for each in processes) - cpu, time.monotonic() - began
    count = len(chunk[1]) - WARM_UP
    return Drain(cpu / count * 1e6, count / seconds, max(map(_peak_megabytes, processes)))


def drain_by_workers(stage: Stage, chunk: Chunk, count: int = 1) -> Drain:
    workers = [stage.start(str(each), session_timeout=600) for each in range(count)]
    await_balance(stage, workers)
    return drain(stage, workers, chunk, lambda: stage.drain(*workers))


def drain_by_copier(stage: Stage, chunk: Chunk, name: str, python: Path, per_output: int = 1) -> Drain:
    target = f"{stage.app}.copies"
    stage.create_topic(target, stage.partitions)
    tps = [TopicPartition(target, each) for each in range(stage.partitions)]
    command = [python, "-P", copiers.__file__, name, stage.address, stage.topic, target, stage.folder]
    copier = Process(command, stage.folder / "copier.log")  # type: ignore[arg-type]
    stage.processes.append(copier)

    def finish() -> None:
        sent = sum(stage.ends().values()) // per_output
        stage.until(lambda: sum(map(len, stage.admin.offset_ranges(tps).values())) >= sent, copier)

    return drain(stage, [copier], chunk, finish)


def await_balance(stage: Stage, workers: Sequence[WorkerProcess]) -> None:
    share = f"driftnest_partitions {stage.partitions // len(workers)}.0" if len(workers) > 1 else ""
    stage.until(
        lambda: all(each.get("/readyz") and share in (each.get("/metrics") or "") for each in workers),
        *workers,
    )


def warm_up(stage: Stage, worker: WorkerProcess) -> None:
    """Until every partition has clusters, and the broker has opened the files of every topic."""
    await_balance(stage, [worker])
    for partition in range(stage.partitions):
        stage.send(simulated(1000, True, 0), partition)
    stage.drain(worker)


def latencies(stage: Stage, worker: WorkerProcess, rate: int, seconds: float) -> list[float]:
    """From the moment each point was due to be sent until a read_committed consumer has its assignment."""
    values, ticks = simulated(round(rate * seconds), True, 0)[1], round(seconds / _TICK_SECONDS)
    due: list[list[float]] = [[] for _ in range(stage.partitions)]
    seen: list[list[float]] = [[] for _ in range(stage.partitions)]

    def send() -> None:
        began = time.monotonic()
        for tick in range(ticks):
            moment, partition = began + tick * _TICK_SECONDS, tick % stage.partitions
            time.sleep(max(0, moment - time.monotonic()))
            part = values[len(values) * tick // ticks : len(values) * (tick + 1) // ticks]
            due[partition] += [moment] * len(part)
            stage.send(([None] * len(part), part), partition)

    with closing(clients.consumer(stage.kafka)) as consumer:
        outputs = stage.admin.offset_ranges(
            [TopicPartition(f"{stage.app}.assignments", each) for each in range(stage.partitions)]
        )
        consumer.assign([confluent_kafka.TopicPartition(*tp, span.stop) for tp, span in outputs.items()])
        consumer.poll(1)
        threading.Thread(target=send, daemon=True).start()
        while sum(map(len, seen)) < len(values):
            assert worker.running, worker.output()
            messages, now = consumer.consume(10_000, _TICK_SECONDS), time.monotonic()
            for message in messages:
                seen[message.partition() or 0].append(now)
    return (np.concatenate(seen) - np.concatenate(due)).tolist()


def percentile(values: Sequence[float], rank: int) -> float:
    return statistics.quantiles(values, n=100)[rank - 1]


def idle_share(worker: WorkerProcess, seconds: float) -> float:
    cpu = worker.cpu_seconds()
    time.sleep(seconds)
    return (worker.cpu_seconds() - cpu) / seconds


def seconds_to_output(stage: Stage, event: Callable[[], object]) -> float:
    """From the start of `event` until every partition has committed a point that was sent after it."""
    began = time.monotonic()
    event()
    send_evenly(stage, Points(1).take(stage.partitions))
    stage.drain()
    return time.monotonic() - began


def _peak_megabytes(process: Process) -> float:
    """Only Linux keeps the peak. Elsewhere this is the present size."""
    if not psutil.LINUX:
        return process.usage.memory_info().rss / 1e6
    status = Path(f"/proc/{process.process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6
