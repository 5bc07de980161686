"""The file commands as users call them: CPU time and peak memory of the whole process.

    python -m benchmarks.files [--rows N] [--wide-rows N] [--no-kafka]

The data is simulated: five Gaussian clusters, with a time for each row.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.tables import print_table
from driftnest.worker.kafka.broker import Broker

FEATURES, WIDE_FEATURES, SMALL_ROWS = 8, 1024, 1000
HEADINGS = ("command", "rows", "rows a CPU-second", "CPU s", "wall s", "peak MB")

# Linux reports a parent's memory as part of its child's peak, so a small process starts the command.
_METER = """
import os, subprocess, sys
command = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(command.pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: int


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000, help="of the CSV; other cases get a fifth")
    parser.add_argument("--wide-rows", type=int, default=10_000)
    parser.add_argument("--no-kafka", action="store_true", help="leave out replay and record")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as name:
        print_table(HEADINGS, _cases(Path(name), options), "Files and start-up")


def _cases(folder: Path, options: argparse.Namespace) -> Iterator[tuple[object, ...]]:
    out, fifth = ("--out", folder / "out"), options.rows // 5
    small = _write(folder / "small.csv", SMALL_ROWS, FEATURES)
    cost_of("run", small, *out)  # Any compiling is done here.
    yield _row("`--help`", 0, "--help")
    yield _row("`run`, small CSV", SMALL_ROWS, "run", small, *out)
    for title, name, rows, width in (
        ("CSV", "long.csv", options.rows, FEATURES),
        ("gzipped CSV", "long.csv.gz", fifth, FEATURES),
        ("Parquet", "long.parquet", fifth, FEATURES),
        (f"CSV of {WIDE_FEATURES:,} features", "wide.csv", options.wide_rows, WIDE_FEATURES),
    ):
        yield _row(f"`run`, {title}", rows, "run", _write(folder / name, rows, width), *out)
    if options.no_kafka:
        return
    table, recording = _write(folder / "long.csv", fifth, FEATURES), folder / "recording.jsonl"
    with Broker(folder / "kafka") as broker:
        topic = ("--brokers", broker.address, "--topic")
        yield _row("`replay`, CSV", fifth, "replay", table, *topic, "first")
        yield _row("`record`", fifth, "record", recording, *topic, "first")
        yield _row("`replay`, recording", fifth, "replay", recording, *topic, "second")
    yield _row("`run`, recording", fifth, "run", recording, *out)


def _row(title: str, rows: int, *command: object) -> tuple[object, ...]:
    cost = cost_of(*command)
    rate = f"{round(rows / cost.cpu, -2):,.0f}" if rows > SMALL_ROWS else ""
    return title, f"{rows:,}" if rows else "", rate, *cost


def cost_of(*command: object) -> Cost:
    driftnest = [sys.executable, "-m", "driftnest.worker", *map(str, command)]
    start = time.monotonic()
    cpu, peak = subprocess.check_output([sys.executable, "-S", "-c", _METER, *driftnest]).split()
    return Cost(
        float(cpu), time.monotonic() - start, int(peak) // (10**6 if sys.platform == "darwin" else 977)
    )


def _write(path: Path, rows: int, width: int) -> Path:
    schema = pa.schema(
        [("time", pa.timestamp("s", "UTC")), *((f"f{at}", pa.float64()) for at in range(width))]
    )
    random = np.random.default_rng(0)
    centres, step = random.uniform(0, 100, (5, width)), 2**20 // width
    kind = pyarrow.parquet.ParquetWriter if path.suffix == ".parquet" else pyarrow.csv.CSVWriter
    with pa.output_stream(path) as file, kind(file, schema) as writer:
        for start in range(0, rows, step):
            seconds = 1_700_000_000 + np.arange(start, min(start + step, rows))
            values = random.normal(random.choice(centres, len(seconds)), 3).round(4)
            writer.write_table(pa.table([pa.array(seconds, schema[0].type), *values.T], schema=schema))
    return path


if __name__ == "__main__":
    main(sys.argv[1:])
