"""How far the drift alerts can be trusted: calm streams, known changes, real air.

python -m benchmarks.drift DATA [--only calm cases air] [--cases 400] [--engines mdsc uiclust]
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.drift_cases import CALM_KINDS, KINDS, Case, calm_stream, drift_events, make_case, verdict_of
from benchmarks.streams import add_data_argument, load_aberdeen
from benchmarks.tables import print_table
from driftnest.core import MDSC, UIClust
from driftnest.core.compiled import F64, I64
from driftnest.core.interface.events import Event
from driftnest.schemas.settings import FieldSettings
from driftnest.worker.files.inputs import InputFiles
from driftnest.worker.settings.files import FileSettings

ENGINES = {"mdsc": MDSC, "uiclust": UIClust}
FIRST_SEED = 100_000  # The detector was developed on seeds below 10,000.
WEEK = 168
POLLUTANTS = ("PM2.5", "PM10", "SO2", "NO2", "CO", "O3")
WEATHER = ("TEMP", "PRES", "DEWP", "RAIN", "WSPM")

Row = list[object]


def events_of(engine: str, values: F64, period: int | str, times: I64 | None = None) -> list[Event]:
    model = ENGINES[engine](period=period)
    model.learn_many(values, None if times is None else times.view("datetime64[us]"))
    return model.take_events()


def share(outcomes: Sequence[bool]) -> str:
    return f"{np.mean(outcomes):.1%}" if outcomes else "-"


def calm_row(engine: str, kind: str, streams: int) -> Row:
    runs = [events_of(engine, *calm_stream(FIRST_SEED + seed, 1000, kind)) for seed in range(streams)]
    suspicions = [len(drift_events(events, "suspected")) for events in runs]
    sustained = sum(len(drift_events(events, "sustained")) for events in runs)
    return [engine, kind, streams, float(np.mean(suspicions)), max(suspicions), sustained]


def case_rows(engine: str, cases: Sequence[Case]) -> Iterator[Row]:
    verdicts = [verdict_of(case, events_of(engine, case.values, case.period)) for case in cases]
    for kind in (*KINDS, "all"):
        pairs = [pair for pair in zip(cases, verdicts, strict=True) if kind in (pair[0].kind, "all")]
        blips = [verdict is not None for case, verdict in pairs if case.stop is not None]
        lasting = [verdict is not None for case, verdict in pairs if case.stop is None]
        named = [
            verdict is not None and verdict.features[0].name == f"x{case.feature}" for case, verdict in pairs
        ]
        yield [engine, kind, len(pairs), share(blips), share(lasting), share(named)]


def load_beijing(data: Path, station: str, features: tuple[str, ...]) -> tuple[F64, I64]:
    files = FileSettings(files=(data / "air" / f"PRSA_Data_{station}_20130301-20170228.csv",))
    with InputFiles(files, FieldSettings(features=features, time=("year", "month", "day", "hour"))) as feed:
        chunks = list(feed.chunks())
    values = np.vstack([chunk.values for chunk in chunks if chunk.values is not None])
    return values, np.concatenate([chunk.times for chunk in chunks if chunk.times is not None])


def weather_rows(engine: str, data: Path) -> Iterator[Row]:
    def row(name: str, values: F64, period: int | str, times: I64 | None = None) -> Row:
        events = events_of(engine, values, period, times)
        counts = (len(drift_events(events, kind)) for kind in ("suspected", "sustained"))
        return [engine, name, len(values) // WEEK, *counts]

    for station in ("Dongsi", "Dingling"):
        values, times = load_beijing(data, station, POLLUTANTS + WEATHER)
        pollutants = values[:, : len(POLLUTANTS)]
        yield row(station, pollutants, WEEK)
        yield row(f"{station}, with times", pollutants, WEEK, times)
        yield row(f"{station}, period 7d", pollutants, "7d", times)
        yield row(f"{station}, with weather", values, WEEK)
    yield row("Aberdeen", load_aberdeen(data)[1], WEEK)


def tripled_row(engine: str, data: Path, station: str, step: int) -> Row:
    """For each pollutant, the share of weeks from which a triple reading is named first within six."""
    values, cells = load_beijing(data, station, POLLUTANTS)[0], []
    for feature in range(len(POLLUTANTS)):
        named = []
        for start in range(10 * WEEK, len(values) - 6 * WEEK, step * WEEK):
            faulty = values[: start + 6 * WEEK].copy()
            faulty[start:, feature] *= 3
            if np.isnan(faulty[start:, feature]).mean() < 0.5:
                events = drift_events(events_of(engine, faulty, WEEK), "sustained")
                named.append(f"x{feature}" in [e.features[0].name for e in events if e.at.offset >= start])
        cells.append(named)
    return [engine, station, *map(share, cells), share([each for named in cells for each in named])]


def main(arguments: list[str]) -> None:
    parts = ["calm", "cases", "air"]
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_argument(parser)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=["mdsc"])
    parser.add_argument("--streams", type=int, default=40, help="calm streams of 1,000 periods")
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--step", type=int, default=1, help="weeks between the starts of a triple reading")
    options = parser.parse_args(arguments)
    engines, data = options.engines, options.data
    if "calm" in options.only:
        headings = ["engine", "kind", "streams", "mean suspicions", "most suspicions", "sustained, in all"]
        calm = (calm_row(engine, kind, options.streams) for engine in engines for kind in CALM_KINDS)
        print_table(headings, calm, "Calm streams")
    if "cases" in options.only:
        cases = [make_case(FIRST_SEED + seed) for seed in range(options.cases)]
        headings = ["engine", "change", "cases", "blips temporary", "sustained in 4 periods", "named first"]
        print_table(headings, (row for engine in engines for row in case_rows(engine, cases)), "Changes")
    if "air" in options.only:
        rows = (row for engine in engines for row in weather_rows(engine, data))
        print_table(["engine", "feed", "weeks", "suspected", "sustained"], rows, "Real weather")
        stations = [(engine, station) for engine in engines for station in ("Dongsi", "Dingling")]
        rows = (tripled_row(engine, data, station, options.step) for engine, station in stations)
        print_table(["engine", "station", *POLLUTANTS, "all"], rows, "A pollutant reads triple")


if __name__ == "__main__":
    main(sys.argv[1:])
