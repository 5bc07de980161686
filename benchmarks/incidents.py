"""Alerts on public streams with known incidents, with no settings, beside a T² chart and River's ADWIN.

python -m benchmarks.incidents CORPUS

CORPUS holds alerts/FAMILY/*.csv.gz and stations/*.csv.gz. A first column called `time` holds times, and
in alerts/ a last column called `label` is 1 inside an incident.
"""

import argparse
import csv
import gzip
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.drift_cases import drift_events
from benchmarks.tables import print_table
from driftnest.core import MDSC
from driftnest.core.compiled import F64, I64
from driftnest.core.interface.events import DriftEvent

GRACE = 30  # rows after an incident in which an alert is neither right nor false
TRAINING = 400  # rows that the peers take as normal
QUIET = 250  # rows without an alarm, after which a peer's next one is a new alert
T2_MARGINS = (1, 1.5, 2, 3, 5, 10)  # times the highest T² of the training rows
LATE_STARTS = (37, 102, 171)  # rows
SWAP_DAYS = (100, 300, 500, 700, 1100)
HOURS_IN_YEAR = 8766


@dataclass(frozen=True)
class Stream:
    values: F64
    times: Any  # datetime64, or None
    incidents: list[range]

    def part(self, rows: I64) -> "Stream":
        incidents = [range(*np.searchsorted(rows, [each.start, each.stop])) for each in self.incidents]
        return Stream(self.values[rows], None if self.times is None else self.times[rows], incidents)


Detect = Callable[[Stream], list[DriftEvent]]


@dataclass(frozen=True)
class Score:
    """An alert outside every incident is false, and so is a second inside one."""

    delays: list[int]  # of the incidents that were found
    incidents: int
    false: int

    @classmethod
    def of(cls, streams: Sequence[Stream], alerts: Sequence[Sequence[int]]) -> "Score":
        delays, false = list[int](), 0
        for stream, rows in zip(streams, alerts, strict=True):
            for incident in stream.incidents:
                inside = [row - incident.start for row in rows if row in incident]
                delays, false = delays + inside[:1], false + len(inside[1:])
            excused = [range(each.start, each.stop + GRACE) for each in stream.incidents]
            false += sum(not any(row in each for each in excused) for row in rows)
        return cls(delays, sum(len(stream.incidents) for stream in streams), false)

    @property
    def f1(self) -> float:
        return 2 * len(self.delays) / (len(self.delays) + self.incidents + self.false)

    def __str__(self) -> str:
        return f"{self.f1:.2f}" + (f" ({np.median(self.delays):.0f})" if self.delays else "")


def read_stream(path: Path) -> Stream:
    with gzip.open(path, "rt", newline="") as file:
        columns = {name: cells for name, *cells in zip(*csv.reader(file), strict=True)}
    times, labels = columns.pop("time", None), np.array(columns.pop("label", []), int)
    edges = np.flatnonzero(np.diff(labels, prepend=0, append=0)).tolist()
    values = np.array([[float(cell or "nan") for cell in cells] for cells in columns.values()]).T
    return Stream(
        values, times and np.array(times, "datetime64[us]"), list(map(range, edges[::2], edges[1::2]))
    )


def read_folder(folder: Path) -> list[Stream]:
    return [read_stream(path) for path in sorted(folder.glob("*.csv.gz"))]


def read_families(corpus: Path) -> dict[str, list[Stream]]:
    return {folder.name: read_folder(folder) for folder in sorted((corpus / "alerts").iterdir())}


def events_of(stream: Stream) -> list[DriftEvent]:
    model = MDSC()
    model.learn_many(stream.values, stream.times)
    return [event for event in model.take_events() if isinstance(event, DriftEvent)]


def altered(streams: Sequence[Stream]) -> list[Stream]:
    """Copies that start later, that have every second row, and that lack a quarter of the features."""
    random, copies = np.random.default_rng(0), []
    for stream in streams:
        rows, width = np.arange(len(stream.values)), stream.values.shape[1]
        copies += [stream.part(rows[start:]) for start in LATE_STARTS] + [stream.part(rows[1::2])]
        if width > 1:
            kept = np.sort(random.permutation(width)[: width * 3 // 4])
            copies.append(replace(stream, values=stream.values[:, kept]))
    return copies


def alerts_of(events: Sequence[DriftEvent]) -> list[int]:
    """Where each episode of drift, or of a stuck sensor, was opened."""
    return sorted({event.episode for event in events if event.type in ("drift.suspected", "data.stuck")})


def our_score(streams: Sequence[Stream], detect: Detect = events_of) -> Score:
    return Score.of(streams, [alerts_of(detect(stream)) for stream in streams])


def yearly_rates(stations: Sequence[Stream], detect: Detect = events_of) -> list[float]:
    """Episodes, and sustained drifts, in a station-year."""
    events = [event for station in stations for event in detect(station)]
    years = sum(len(station.values) for station in stations) / HOURS_IN_YEAR
    return [len(drift_events(events, kind)) / years for kind in ("suspected", "sustained")]


def swapped(stations: Sequence[Stream], detect: Detect = events_of) -> float:
    """The share of four-month swaps of day and night that a sustained drift puts down to the cycle."""
    told = []
    for station, day in itertools.product(stations, SWAP_DAYS):
        start, values = 24 * day, station.values[: 24 * (day + 120)].copy()
        values[start:] = np.roll(values[start:].reshape(120, 24, -1), 12, axis=1).reshape(120 * 24, -1)
        events = drift_events(detect(Stream(values, station.times[: len(values)], [])), "sustained")
        told.append(any("cycle" in event.summary for event in events if event.at.offset >= start))
    return float(np.mean(told))


def as_alerts(alarms: Any) -> list[int]:
    rows = np.sort(alarms)
    return rows[np.diff(rows, prepend=-QUIET) >= QUIET].tolist()


def standardised(stream: Stream) -> F64:
    training = stream.values[:TRAINING]
    return (stream.values - training.mean(axis=0)) / np.maximum(training.std(axis=0), 1e-9)


def t2_score(streams: Sequence[Stream]) -> Score:
    """Hotelling's chart, with the limit that the labels show to be best for the family."""
    charts = []
    for scores in map(standardised, streams):
        covariance = np.atleast_2d(np.cov(scores[:TRAINING].T)) + 1e-6 * np.eye(scores.shape[1])
        chart = (scores @ np.linalg.inv(covariance) * scores).sum(axis=1)
        charts.append(chart / max(chart[:TRAINING].max(), 1e-9))
    tried = (
        Score.of(streams, [as_alerts(np.flatnonzero(chart > margin)) for chart in charts])
        for margin in T2_MARGINS
    )
    return max(tried, key=lambda score: score.f1)


def adwin_score(streams: Sequence[Stream]) -> Score:
    from river.drift import ADWIN

    def alarms(stream: Stream) -> Iterator[int]:
        for column in standardised(stream).T.tolist():
            detector = ADWIN()
            for row, value in enumerate(column):
                detector.update(value)
                if detector.drift_detected:
                    yield row

    return Score.of(streams, [as_alerts(np.fromiter(alarms(stream), int)) for stream in streams])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    corpus = parser.parse_args().corpus
    families = read_families(corpus)
    scorers: dict[str, Callable[[Sequence[Stream]], Score]] = {
        "driftnest": our_score,
        "the same, on altered copies": lambda streams: our_score(altered(streams)),
        "Hotelling's T², its limit chosen with the labels": t2_score,
        "River's ADWIN on each feature": adwin_score,
    }
    scored = ((name, [score(streams) for streams in families.values()]) for name, score in scorers.items())
    rows = ([name, *scores, float(np.mean([each.f1 for each in scores]))] for name, scores in scored)
    print_table(["F1 (median delay, rows)", *families, "mean"], rows, "Incidents")
    stations = read_folder(corpus / "stations")
    headings = ["episodes a year", "sustained", "swaps of day and night found"]
    print_table(headings, [[*yearly_rates(stations), swapped(stations)]], "Stations")


if __name__ == "__main__":
    main()
