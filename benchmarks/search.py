"""Chooses MDSC's parameters on the tuning part of a corpus, and measures what each one is worth.

python -m benchmarks.search CORPUS [--generations 20] [--only NAME ...]
python -m benchmarks.search CORPUS --ablate
"""

import argparse
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from benchmarks.corpus import Stream, by_family, identity, load_corpus
from benchmarks.simulated import simulated_streams
from benchmarks.tables import print_table
from driftnest.core import MDSC

PREFIX = "engine.parameters."
PAIRS = 6  # of opposite trials in a generation
STEP = 0.25  # the standard deviation of the log of a trial's parameter
# The value that takes each parameter's rule away. One that has no such value is halved and doubled.
OFF: dict[str, float] = dict.fromkeys(
    (
        "isotropy",
        "feature_price",
        "effect",
        "detail",
        "valley",
        "density_step",
        "mass",
        "wide",
        "many",
        "patience",
    ),
    0.0,
) | {"tails": 100, "negligible": 12, "border": 99, "motion_price": 1e9, "cycle": 0, "restless": 0}
OFF |= {"hysteresis": 1, "step_weight": 0, "floor": 0, "jump": 1e9}


def defaults() -> dict[str, float]:
    parameters = MDSC().parameters.items()
    return {name.removeprefix(PREFIX): value for name, value in parameters if name.startswith(PREFIX)}


def score(streams: Sequence[Stream], values: Mapping[str, float], starts: Sequence[int]) -> dict[str, float]:
    tuned = {PREFIX + name: value for name, value in values.items()}
    return by_family(streams, (identity(stream, lambda: MDSC().tune(tuned), starts) for stream in streams))


def search(streams: Sequence[Stream], names: Sequence[str], generations: int) -> Iterator[tuple[object, ...]]:
    """An evolution strategy. It moves to a weighted mean of the better trials, not to the luckiest one.

    Each generation starts the streams at another row, so that it cannot fit one run's accidents.
    """
    random, logs = np.random.default_rng(0), np.log([defaults()[name] for name in names])
    weights = np.log((PAIRS + 0.5) / np.arange(1, PAIRS + 1))
    for generation in range(generations):
        steps, start = random.normal(0, STEP, (PAIRS, len(names))), int(random.integers(50))
        steps = np.r_[steps, -steps]
        trials = (dict(zip(names, np.exp(logs + step), strict=True)) for step in steps)
        scores = [score(streams, trial, [start])["mean"] for trial in trials]
        logs += 0.8 * np.average(steps[np.argsort(scores)[::-1][:PAIRS]], axis=0, weights=weights)
        yield generation, f"{np.mean(scores):.3f}", *(f"{value:.3g}" for value in np.exp(logs))


def ablate(
    streams: Sequence[Stream], names: Sequence[str], starts: Sequence[int]
) -> Iterator[tuple[object, ...]]:
    """The change in mean identity without each parameter's rule, and in the family that loses most."""
    base = score(streams, {}, starts)
    for name in names:
        value = defaults()[name]
        for other in [OFF[name]] if name in OFF else [value / 2, value * 2]:
            changes = {key: each - base[key] for key, each in score(streams, {name: other}, starts).items()}
            mean, worst = changes.pop("mean"), min(changes, key=changes.__getitem__)
            yield f"`{name}`", f"{value:g}", f"{other:g}", f"{mean:+.3f}", f"{worst} {changes[worst]:+.2f}"


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path, help="a folder with clusters/FAMILY/NAME.csv.gz")
    parser.add_argument("--generations", type=int, default=20)
    parser.add_argument("--only", choices=defaults(), nargs="+", default=list(defaults()))
    parser.add_argument("--ablate", action="store_true")
    options = parser.parse_args(arguments)
    streams = [stream for stream in load_corpus(options.corpus) if not stream.aside] + simulated_streams()
    if options.ablate:
        headings = ("parameter", "default", "tried", "mean identity", "the family that loses most")
        print_table(headings, ablate(streams, options.only, [0]))
    else:
        print_table(
            ("generation", "mean identity", *options.only), search(streams, options.only, options.generations)
        )


if __name__ == "__main__":
    main(sys.argv[1:])
