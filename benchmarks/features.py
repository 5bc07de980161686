"""What each way of reading or judging costs through `driftnest run`, on a small and on a large input.

    python -m benchmarks.features [--points N]

The data is simulated: five Gaussian clusters of 8 features, a point a minute from each of 20 stations.
"""

import argparse
import itertools
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
import orjson

from benchmarks.files import SMALL_ROWS, cost_of
from benchmarks.tables import print_table

NAMES, STATIONS = tuple("abcdefgh"), 20
BY_STATION = ("--key", "station", "--period", "7h")

Record = dict[str, Any]
Writer = Callable[[Path, Iterable[Record]], None]


def flat(count: int) -> Iterator[Record]:
    random = np.random.default_rng(1)
    values = random.normal(random.choice(random.uniform(0, 100, (5, len(NAMES))), count), 3).round(3)
    times = np.datetime64("2024-01-01T00:00:00") + 60 * (np.arange(count) // STATIONS)
    for at, (time, row) in enumerate(zip(times.astype(str).tolist(), values.tolist(), strict=True)):
        yield {"time": time + "Z", "station": f"s{at % STATIONS}", **dict(zip(NAMES, row, strict=True))}


def in_lists(count: int) -> Iterator[Record]:
    points = flat(count)
    while batch := [*itertools.islice(points, STATIONS)]:
        yield {"points": batch}


def with_category(count: int) -> Iterator[Record]:
    return (point | {"mode": ("idle", "run", "boost")[int(point["a"]) // 34 % 3]} for point in flat(count))


def readings(count: int) -> Iterator[Record]:
    for point, name in itertools.product(flat(count), NAMES):
        yield {"time": point["time"], "station": point["station"], "parameter": name, "value": point[name]}


def write_json(path: Path, records: Iterable[Record]) -> None:
    with path.open("wb") as file:
        file.writelines(orjson.dumps(record) + b"\n" for record in records)


def write_csv(path: Path, records: Iterable[Record]) -> None:
    with path.open("w") as file:
        file.writelines(",".join(map(str, row)) + "\n" for row in _rows(records))


def write_workbook(path: Path, records: Iterable[Record]) -> None:
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for row in _rows(records):
        sheet.append(row)
    workbook.save(path)


def _rows(records: Iterable[Record]) -> Iterator[list[Any]]:
    for at, record in enumerate(records):
        if at == 0:
            yield [*record]
        yield [*record.values()]


WRITERS: dict[str, Writer] = {".jsonl": write_json, ".csv": write_csv, ".xlsx": write_workbook}
JOIN = ("--measure", "parameter", "--value", "value")
# A title, the records, the kind of file and the flags.
CASES = (
    ("flat JSON", flat, ".jsonl", ()),
    ("`--enrich`", flat, ".jsonl", ("--enrich",)),
    ("`--compare-keys`", flat, ".jsonl", ("--compare-keys",)),
    ("`--each`, 20 points a record", in_lists, ".jsonl", ("--each", "points")),
    ("a category", with_category, ".jsonl", ("--kind", "mode=category")),
    ("`--measure`, 8 records a point", readings, ".jsonl", JOIN),
    ("CSV", flat, ".csv", ()),
    ("a long CSV, 8 rows a point", readings, ".csv", ()),
    (".xlsx", flat, ".xlsx", ()),
)


def costs(folder: Path, points: int) -> Iterator[list[object]]:
    for title, records, suffix, flags in CASES:
        runs = []
        for count in (SMALL_ROWS, points):
            path = folder / f"{records.__name__}-{count}{suffix}"
            if not path.exists():
                WRITERS[suffix](path, records(count))
            runs.append(cost_of("run", path, *BY_STATION, *flags, "--out", folder / "out"))
        small, large = runs
        yield [title, small.cpu, 1e6 * (large.cpu - small.cpu) / (points - SMALL_ROWS), large.megabytes]


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=200_000)
    options = parser.parse_args(arguments)
    headings = ["input", f"CPU s for {SMALL_ROWS:,} points", "CPU µs for each further point", "peak MB"]
    with tempfile.TemporaryDirectory() as folder:
        print_table(headings, costs(Path(folder), options.points), "Ways of reading and judging")


if __name__ == "__main__":
    main(sys.argv[1:])
