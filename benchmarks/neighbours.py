"""`compare-keys` on real stations: how many wrong sensors it names, how much else it raises, and its cost.

python -m benchmarks.neighbours FOLDER

FOLDER holds a .csv.gz for each station: `time`, then the same pollutants, for the same hours.
"""

import argparse
import itertools
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pyarrow import csv

from benchmarks.tables import print_table
from driftnest.core.compiled import F64, I64
from driftnest.core.interface.batch import Batch
from driftnest.core.neighbours import KeyComparison, Member
from driftnest.core.settings import SECOND, Period
from driftnest.schemas.records import Points
from driftnest.schemas.settings import PipelineSettings
from driftnest.worker.pipeline import Pipeline

WEEK, HOURS_IN_YEAR = 168, 8766
GAINS = (2.0, 0.5)
ASIDE = ("Changping", "Tiantan")  # neighbours throughout, but scored only once the design was fixed
SETTINGS = PipelineSettings(period=Period.parse("7d"), compare_keys=True)


class Network(NamedTuple):
    stations: list[str]
    pollutants: list[str]
    times: I64
    values: F64  # by hour, station and pollutant


class Trial(NamedTuple):
    station: int
    pollutant: int
    gain: float
    days: float | None  # until a suspicion at that station named that pollutant first


def read_network(folder: Path) -> Network:
    tables = {
        path.name.removesuffix(".csv.gz"): csv.read_csv(path) for path in sorted(folder.glob("*.csv.gz"))
    }
    if len(tables) < 3:
        raise SystemExit(
            f"{folder} has {len(tables)} .csv.gz files. Give a folder with one for each station."
        )
    first = next(iter(tables.values()))
    names = first.column_names[1:]
    values = np.array([[table[name].to_numpy() for name in names] for table in tables.values()], np.float64)
    times = first["time"].to_numpy().astype("datetime64[us]").view(np.int64)
    return Network([*tables], names, times, values.transpose(2, 0, 1))


def drift_events(pipeline: Pipeline, network: Network, first: int, values: F64) -> list[Any]:
    """`values` are those of the hours from `first` on."""
    hours, stations, _ = values.shape
    times, offsets = np.repeat(network.times[first : first + hours], stations), np.arange(hours * stations)
    batch = Batch.of_table(
        network.pollutants, values.reshape(len(times), -1), times, offsets + first * stations
    )
    outputs = pipeline.label(Points(batch, lambda _: None, keys=[*map(str.encode, network.stations)] * hours))
    return [
        each.body
        for each in outputs.messages
        if each.stream == "drift" and each.body["type"].startswith("drift.")
    ]


def run_trials(network: Network, step: int, settings: PipelineSettings) -> tuple[list[Any], list[Trial]]:
    """The events of the untouched data, and a trial from a copy of its state every `step` hours."""
    pipeline, stored, events, trials, done = Pipeline(settings, "air", 0), dict[bytes, Any](), [], [], 0
    cases = [*itertools.product(range(len(network.stations)), range(len(network.pollutants)), GAINS)]
    order = itertools.cycle(np.random.default_rng(0).permutation(len(cases)))
    for start in range(2 * WEEK, len(network.times) - 4 * WEEK, step):
        events += drift_events(pipeline, network, done, network.values[done:start])
        snapshot, done = pipeline.snapshot(), start
        stored |= snapshot.models
        station, pollutant, gain = cases[next(order)]
        values = network.values[start : start + 2 * WEEK + 1].copy()
        values[:, station, pollutant] *= gain
        delays = [
            (event["offset"] // len(network.stations) - start) / 24
            for event in drift_events(
                Pipeline.restore(snapshot.head, stored.__getitem__), network, start, values
            )
            if (event["type"], event["model"]) == ("drift.suspected", f"air/0/{network.stations[station]}")
            and [each["name"] for each in event["features"][:1]] == [network.pollutants[pollutant]]
        ]
        trials.append(Trial(station, pollutant, gain, min(delays, default=None)))
    return events + drift_events(pipeline, network, done, network.values[done:]), trials


def by_station(network: Network, events: list[Any], trials: list[Trial]) -> Iterator[list[object]]:
    """Each station bears an equal part of the group's episodes."""
    everyone, years = range(len(network.stations)), len(network.times) / HOURS_IN_YEAR
    counts = Counter(
        (event["model"], "neighbours" in event["causes"])
        for event in events
        if event["type"] == "drift.suspected"
    )
    aside = [each for each in everyone if network.stations[each] in ASIDE]
    groups = {name: [each] for each, name in enumerate(network.stations)}
    for name, chosen in (groups | ({"kept aside": aside} if aside else {}) | {"all": [*everyone]}).items():
        own = [each for each in trials if each.station in chosen]
        rates = [
            sum(counts[f"air/0/{network.stations[each]}", compared] for each in chosen) / len(chosen) / years
            for compared in (True, False)
        ]
        rates.append(counts["air/0", False] / len(everyone) / years)
        delay = np.median([each.days for each in own if each.days is not None])
        yield [name, len(own), _named(own), f"{delay:.0f}", *(f"{each:.1f}" for each in (*rates, sum(rates)))]


def cost(keys: int) -> float:
    """CPU microseconds a point, for six hourly features, once the slots are full."""
    random, comparison = np.random.default_rng(0), KeyComparison(SETTINGS)
    members, of_point = [Member(b"%d" % key, 0) for key in range(keys)], np.tile(np.arange(keys), 24)
    values, seconds = np.exp(random.normal(size=(24 * keys, 6))), []
    for day in range(63):
        times = np.repeat(24 * day + np.arange(24), keys) * 3600 * SECOND
        batch = Batch.of_table(
            "abcdef", np.roll(values, 7 * day, 0), times, 24 * keys * day + np.arange(len(times))
        )
        began = time.process_time()
        list(comparison.follow(batch, members, of_point, []))
        seconds.append(time.process_time() - began)
    return 1e6 * float(np.mean(seconds[-7:])) / len(of_point)


def _named(trials: list[Trial]) -> str:
    return f"{np.mean([each.days is not None for each in trials]):.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--step", type=int, default=23, help="hours between the trials' starts")
    parser.add_argument(
        "--keys", type=int, nargs="*", default=[3, 100, 10_000], help="sizes of group to time"
    )
    options = parser.parse_args()
    network = read_network(options.folder)
    events, trials = run_trials(network, options.step, SETTINGS)
    headings = [
        "station",
        "trials",
        "named in two weeks",
        "median days",
        "episodes a year: against neighbours",
    ]
    print_table([*headings, "own", "shared", "all"], by_station(network, events, trials))
    rows = [
        [
            gain,
            *(
                _named([each for each in trials if each[1:3] == (at, gain)])
                for at in range(len(network.pollutants))
            ),
        ]
        for gain in GAINS
    ]
    print_table(["gain", *network.pollutants], rows)
    print_table(["keys", "µs a point"], ([f"{keys:,}", f"{cost(keys):.1f}"] for keys in options.keys))


if __name__ == "__main__":
    main()
