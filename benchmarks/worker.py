"""The worker on a real broker: CPU a point beside its peers, latency, scale and recovery.

Points are simulated and have 8 features. The worker has its default settings, so MDSC and exactly once.
"""

import argparse
import itertools
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.rig import gauges
from benchmarks.rig.gauges import simulated
from benchmarks.rig.points import MEASURES, readings, with_key_field
from benchmarks.rig.stage import Stage
from benchmarks.tables import print_table
from driftnest.worker.kafka.broker import Broker
from driftnest.worker.warmup import compile_kernels

Rows = list[dict[str, Any]]
SESSION_SECONDS = 6
# Each peer's name, and the share of the points that it is given: the slow ones would take minutes.
PEERS = {
    "bare": ("confluent-kafka copy loop", 1),
    "quix": ("Quix Streams, copying", 0.2),
    "faust": ("stock Faust agent, copying", 0.04),
}


@dataclass(frozen=True)
class Bench:
    address: str
    folder: Path
    points: int
    quix_python: Path

    def stage(self, partitions: int = 4, **settings: Any) -> Stage:
        return Stage(self.address, self.folder, partitions, **settings)


def peers(bench: Bench) -> Rows:
    """Draining 4 partitions, beside peers that only copy"""
    rows = []
    for shape, named in (("array", False), ("id, time, named features", True)):
        keys, values = simulated(bench.points, named, 0)
        with bench.stage() as stage:
            drains = {"driftnest": gauges.drain_by_workers(stage, (keys, values))}
        for peer, (name, share) in PEERS.items():
            part = slice(gauges.WARM_UP + round(share * bench.points))
            python = bench.quix_python if peer == "quix" else Path(sys.executable)
            with bench.stage() as stage:
                drains[name] = gauges.drain_by_copier(stage, (keys[part], values[part]), peer, python)
        ours = drains["driftnest"].microseconds
        rows += [
            {"points": shape, "program": name, **_figures(each), "times our CPU": each.microseconds / ours}
            for name, each in drains.items()
        ]
    return rows


def joining(bench: Bench) -> Rows:
    """Readings joined into points of five and clustered, beside Quix Streams only joining them"""
    whole = 4 * len(MEASURES)  # so that each partition gets whole points
    keys, values = readings(bench.points // whole * whole)
    with bench.stage(measure="parameter", value="value", time="date.utc", model_per="key") as stage:
        ours = gauges.drain_by_workers(stage, (keys, values))
    part = slice(gauges.WARM_UP + bench.points // 5 // whole * whole)
    with bench.stage() as stage:
        chunk = keys[part], values[part]
        theirs = gauges.drain_by_copier(stage, chunk, "quix_join", bench.quix_python, len(MEASURES))
    return [
        {
            "program": name,
            "CPU µs a reading": each.microseconds,
            "times our CPU": each.microseconds / ours.microseconds,
        }
        for name, each in {"driftnest": ours, "Quix Streams, joining": theirs}.items()
    ]


def latency(bench: Bench) -> Rows:
    """At 10,000 points a second to a read_committed consumer, and then idle"""
    rows = []
    for partitions in (4, 64):
        with bench.stage(partitions) as stage:
            worker = stage.start()
            gauges.warm_up(stage, worker)
            cpu, seconds = worker.cpu_seconds(), min(10, bench.points / 100_000)
            delays = gauges.latencies(stage, worker, 10_000, seconds)
            busy = (worker.cpu_seconds() - cpu) / seconds
            time.sleep(6)  # for the last snapshots
            rows.append(
                {
                    "partitions": partitions,
                    **{f"p{rank} ms": round(1000 * gauges.percentile(delays, rank)) for rank in (50, 99)},
                    "% of a core": 100 * busy,
                    "% of a core when idle": 100 * gauges.idle_share(worker, seconds / 2),
                }
            )
    return rows


def partitions(bench: Bench) -> Rows:
    """The same points over more partitions"""
    rows = []
    for count in (1, 16, 64):
        with bench.stage(count) as stage:
            drain = gauges.drain_by_workers(stage, simulated(bench.points, False, 0))
        rows.append({"partitions": count, **_figures(drain)})
    return rows


def keys(bench: Bench) -> Rows:
    """A model for each key, with keys interleaved in one partition"""
    rows = []
    for count in (1, 100, 10_000, 100_000):
        points = 2 * (bench.points if count <= 10_000 else count)  # Most of so many models wait on disk.
        with bench.stage(1, model_per="key") as stage:
            drain = gauges.drain_by_workers(stage, simulated(points, True, count))
        rows.append({"keys": count, **_figures(drain)})
    return rows


def regrouping(bench: Bench) -> Rows:
    """Named points of 6 partitions, read directly or through the repartition topic"""
    rows: Rows = []
    # Each partition gets a stretch of the chunk: its own ten keys, over the same times as the others.
    parts = [with_key_field(simulated(bench.points // 6, True, 10), b"%d-" % each) for each in range(6)]
    warm_up = gauges.WARM_UP // 6
    ordered = [*(part[:warm_up] for part in parts), *(part[warm_up:] for part in parts)]
    keys, values = zip(*itertools.chain.from_iterable(ordered), strict=True)
    chunk = keys, values
    for direct, regrouped in (({}, {"model_per": "topic"}), ({"model_per": "key"}, {"key": "host"})):
        costs = []
        for settings in (direct, regrouped):
            with bench.stage(6, **settings) as stage:
                costs.append(gauges.drain_by_workers(stage, chunk))
            name = " ".join(f"--{flag.replace('_', '-')} {value}" for flag, value in settings.items())
            ratio = costs[-1].microseconds / costs[0].microseconds
            rows.append({"settings": name or "none", **_figures(costs[-1]), "times the direct CPU": ratio})
    return rows


def workers(bench: Bench) -> Rows:
    """Two workers against one, on the machine that also runs the broker"""
    rows = []
    for count in (1, 2):
        with bench.stage() as stage:
            drain = gauges.drain_by_workers(stage, simulated(2 * bench.points, False, 0), count)
        rows.append({"workers": count, **_figures(drain)})
    return rows


def recovery(bench: Bench) -> Rows:
    """Seconds until every partition has new output, with a session-timeout of 6 s"""
    with bench.stage(session_timeout=SESSION_SECONDS) as stage:
        running = [stage.start()]

        def restart(stop: Callable[[], object], wipe: bool = False) -> None:
            stop()
            if wipe:
                running[0].wipe()
            running[0] = stage.start()

        def after_a_backlog(event: Callable[[], object], with_second: bool = False) -> float:
            if with_second:
                running[1:] = [stage.start("second")]
            gauges.await_balance(stage, running)
            gauges.send_evenly(stage, simulated(bench.points // 2, False, 0))
            stage.drain(*running)
            return gauges.seconds_to_output(stage, event)

        times = {
            "SIGTERM and restart": after_a_backlog(lambda: restart(lambda: running[0].stop(10))),
            "SIGKILL and restart on an empty disk": after_a_backlog(lambda: restart(running[0].kill, True)),
            "hand-over after SIGTERM": after_a_backlog(lambda: running.pop().stop(10), True),
            "hand-over after SIGKILL": after_a_backlog(lambda: running.pop().kill(), True),
        }
    return [{"after": event, "seconds": seconds} for event, seconds in times.items()]


SECTIONS = {
    each.__name__: each for each in (peers, joining, latency, partitions, keys, regrouping, workers, recovery)
}


def _figures(drain: gauges.Drain) -> dict[str, Any]:
    return {
        "CPU µs a point": drain.microseconds,
        "points a second": round(int(drain.points_a_second), -3),
        "peak MB": round(drain.peak_megabytes),
    }


def main(arguments: list[str]) -> dict[str, Rows]:
    parser = argparse.ArgumentParser("python -m benchmarks.worker", description=__doc__)
    parser.add_argument("--section", action="append", choices=SECTIONS, help="repeat for more (default: all)")
    parser.add_argument("--points", type=int, default=1_000_000)
    parser.add_argument(
        "--quix-python", type=Path, default=Path(sys.executable), help="a Python that has quixstreams"
    )
    options = parser.parse_args(arguments)
    compile_kernels("mdsc")
    figures = {}
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder) / "kafka") as broker:
        bench = Bench(broker.address, Path(folder), options.points, options.quix_python)
        for name in options.section or SECTIONS:
            rows = figures[name] = SECTIONS[name](bench)
            print_table(list(rows[0]), [list(row.values()) for row in rows], str(SECTIONS[name].__doc__))
    return figures


if __name__ == "__main__":
    main(sys.argv[1:])
