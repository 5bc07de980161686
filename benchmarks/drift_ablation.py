"""What each of the drift detector's parameters is worth: every measure, with it switched off or far out.

The detector runs alone, and incidents are scored on the streams together with their altered copies.

python -m benchmarks.drift_ablation CORPUS
"""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.detector import detect
from benchmarks.drift_cases import Case, blobs, calm_stream, drift_events, make_case, verdict_of
from benchmarks.incidents import (
    Stream,
    altered,
    our_score,
    read_families,
    read_folder,
    swapped,
    yearly_rates,
)
from benchmarks.tables import print_table
from driftnest.core.drift.parameters import DriftParameters
from driftnest.core.interface.events import DriftEvent

FIRST_SEED, CASES, WEEK = 100_000, 100, 168
WITHOUT = {
    "margin": 1,
    "margin_per_log_width": 0,
    "deviations": 0,
    "few_windows": 0,
    "few_points": 0,
    "least_windows": 1,
    "least_effect": 0,
    "memory": 2000,
    "spike": 1e9,
    "least_inflation": 1,
    "relation_memory": 1e9,
    "gross_gain": 1e9,
    "gross_fading": 1e9,
    "least_cycle": 1,
    "group_shift": 100,
    "group_evidence": 1e9,
    "common_tail": 1e9,
    "creep": 0,
    "release": 1e9,
    "habituation": 0,
    "most_widening": 1e9,
    "overlap": 1,
}


def tripled(stations: Sequence[Stream], parameters: Mapping[str, float]) -> float:
    """The share of tripled sensors that a sustained drift names first within six weeks."""
    named = []
    for trial in range(180):
        station, start, feature = stations[trial % len(stations)], (14 + trial) * WEEK, trial // 6 % 6
        values = station.values[: start + 6 * WEEK].copy()
        values[start:, feature] *= 3
        events = drift_events(detect(values, None, parameters, WEEK), "sustained")
        named.append(
            f"x{feature}" in [event.features[0].name for event in events if event.at.offset >= start]
        )
    return float(np.mean(named))


def calm_suspicions(parameters: Mapping[str, float]) -> int:
    """In 1,000 periods each of five clusters, of the same with wild values, and of slight shifts."""
    values, period = calm_stream(FIRST_SEED + 1, 1000)
    wild = np.where(np.random.default_rng(0).random(values.shape) < 1e-4, 1e9, values)
    slight = (
        np.random.default_rng(0).normal(size=(len(values), 1))
        + 0.25 * (np.arange(len(values)) // 50_000 % 2)[:, None]
    )
    runs = (detect(each, None, parameters, period) for each in (values, wild, slight))
    return sum(len(drift_events(events, "suspected")) for events in runs)


def false_sustained(kind: str, parameters: Mapping[str, float]) -> int:
    """In 16 calm streams of 60 periods."""
    streams = (calm_stream(FIRST_SEED + seed, 60, kind) for seed in range(16))
    runs = (detect(values, None, parameters, period) for values, period in streams)
    return sum(len(drift_events(events, "sustained")) for events in runs)


def faint_moves(parameters: Mapping[str, float]) -> float:
    """The share of lasting moves of one cluster, by one standard deviation, that are sustained."""
    told = []
    for seed in range(FIRST_SEED, FIRST_SEED + 20):
        random = np.random.default_rng(seed)
        before = blobs(random, [0.3, 0.5, 0.2], 3)
        after = replace(before, centres=before.centres + before.spreads * np.diag([1, 0, 0]))
        values = np.vstack([before.draw(random, 2500), after.draw(random, 1250)])
        told.append(bool(drift_events(detect(values, None, parameters), "sustained")))
    return float(np.mean(told))


def after_wild(parameters: Mapping[str, float]) -> float:
    """The share of shifts by three standard deviations that are sustained, after a passing one by 1,000."""
    told = []
    for seed in range(FIRST_SEED, FIRST_SEED + 20):
        values = np.random.default_rng(seed).normal(size=(8000, 1))
        values[3000:3300] += 1000
        values[6000:] += 3
        told.append(bool(drift_events(detect(values, None, parameters), "sustained")))
    return float(np.mean(told))


def right_verdicts(cases: Sequence[Case], parameters: Mapping[str, float]) -> float:
    verdicts = (verdict_of(case, detect(case.values, None, parameters, case.period)) for case in cases)
    return float(np.mean([verdict is not None for verdict in verdicts]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    corpus = parser.parse_args().corpus
    families = {name: streams + altered(streams) for name, streams in read_families(corpus).items()}
    stations = read_folder(corpus / "stations")
    cases = [make_case(FIRST_SEED + seed) for seed in range(CASES)]

    def row(label: str, parameters: Mapping[str, float]) -> list[object]:
        def tuned(stream: Stream) -> list[DriftEvent]:
            return detect(
                stream.values, None if stream.times is None else stream.times.view("i8"), parameters
            )

        scores = [our_score(streams, tuned).f1 for streams in families.values()]
        rates = " / ".join(f"{rate:.1f}" for rate in yearly_rates(stations, tuned))
        simulated = [right_verdicts(cases, parameters), faint_moves(parameters), after_wild(parameters)]
        return [
            label,
            *scores,
            rates,
            tripled(stations, parameters),
            swapped(stations, tuned),
            *simulated,
            calm_suspicions(parameters),
            *(false_sustained(kind, parameters) for kind in ("3% noise", "creep")),
        ]

    trials = {"as released": dict[str, float]()} | {
        f"`{name}` {value:g}, not {default:g}": {name: value}
        for name, default in DriftParameters.header.scalars.items()
        for value in [WITHOUT[name]]
    }
    headings = [
        "",
        *families,
        "station episodes / sustained",
        "tripled",
        "swapped",
        "verdicts",
        "faint",
        "after wild",
        "calm",
        "sustained in noise",
        "and in creep",
    ]
    print_table(headings, (row(*trial) for trial in trials.items()))


if __name__ == "__main__":
    main()
