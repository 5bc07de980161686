"""Chooses MDSC's parameters on a corpus's tuning part and simulated streams, and measures their worth.

python -m benchmarks.search CORPUS [--steps 8000] [--only NAME ...]
python -m benchmarks.search CORPUS --ablate
"""

import argparse
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from benchmarks.corpus import Stream, by_family, identity, load_corpus, split
from benchmarks.simulated import TUNING_SEEDS, simulated_streams
from benchmarks.tables import print_table
from driftnest.core import MDSC
from driftnest.core.synthetic.labelled import Labelled

PREFIX = "engine.parameters."
STEP = 0.3  # of the log of a trial's parameter
RATE = 0.5  # steps moved for a difference of 1 in identity, at first
UNORDERED = ("shapes", "blobs", "figures", "bodies", "strands", "spectra")  # whose rows may be shuffled
# The value that takes each parameter's rule away. One that has no such value is halved and doubled.
OFF: dict[str, float] = {
    **dict.fromkeys(("feature_price", "effect", "detail", "gap", "dip", "step", "apart", "tailed", "few"), 0),
    **dict.fromkeys(("balance", "loyalty", "patience", "cycle", "brake", "merge", "step_weight", "floor"), 0),
    **dict.fromkeys(("lean", "motion_price", "wander"), 1e9),
    "tails": 100,
    "lull": 1,
    "negligible": 12,
}


def defaults() -> dict[str, float]:
    parameters = MDSC().parameters.items()
    return {name.removeprefix(PREFIX): value for name, value in parameters if name.startswith(PREFIX)}


def score(points: Labelled, values: Mapping[str, float]) -> float:
    tuned = {PREFIX + name: value for name, value in values.items()}
    return identity(points, lambda: MDSC().tune(tuned), [0])


def varied(stream: Stream, random: np.random.Generator) -> Labelled:
    """Shuffled, or else started later and perhaps run backwards. In a plane, perhaps turned too."""
    values, truth = stream.points
    if stream.family in UNORDERED:
        rows = random.permutation(len(truth))
    else:
        rows = np.arange(random.integers(len(truth) // 6), len(truth))[:: random.choice([1, 1, -1])]
    if values.shape[1] == 2 and random.random() < 0.4:
        values = values @ np.linalg.qr(random.normal(size=(2, 2)))[0]
    return Labelled(values[rows], truth[rows])


def search(streams: Sequence[Stream], names: Sequence[str], steps: int) -> Iterator[tuple[object, ...]]:
    """Simultaneous perturbation (SPSA): two opposite trials on one stream, then a step towards the better.

    It starts from the powers of two nearest to the defaults, which keep no detail of an earlier search. No
    stream is seen twice in the same form, so it cannot fit one run's accidents. Each row is a mean over a
    tenth of the steps.
    """
    random, logs = np.random.default_rng(0), np.log(2) * np.log2([defaults()[name] for name in names]).round()
    families = [
        [each for each in streams if each.family == name] for name in sorted({s.family for s in streams})
    ]
    for tenth in range(1, 11):
        path, scores = [], []
        for _ in range(max(steps // 10, 1)):
            family = families[random.integers(len(families))]
            points = varied(family[random.integers(len(family))], random)
            step = STEP * random.integers(-1, 2, len(names))
            up, down = (
                score(points, dict(zip(names, np.exp(logs + way), strict=True))) for way in (step, -step)
            )
            logs = logs + RATE / np.sqrt(tenth) * np.clip(up - down, -0.3, 0.3) * step
            path.append(logs)
            scores += [up, down]
        yield tenth, f"{np.mean(scores):.3f}", *(f"{value:.3g}" for value in np.exp(np.mean(path, axis=0)))


def ablate(streams: Sequence[Stream], names: Sequence[str]) -> Iterator[tuple[object, ...]]:
    """The change in mean identity without each parameter's rule, and in the family that loses most."""

    def means(values: Mapping[str, float]) -> dict[str, float]:
        return by_family(streams, (score(stream.points, values) for stream in streams))

    base = means({})
    for name in names:
        value = defaults()[name]
        for other in [OFF[name]] if name in OFF else [value / 2, value * 2]:
            changes = {key: each - base[key] for key, each in means({name: other}).items()}
            mean, worst = changes.pop("mean"), min(changes, key=changes.__getitem__)
            yield f"`{name}`", f"{value:g}", f"{other:g}", f"{mean:+.3f}", f"{worst} {changes[worst]:+.2f}"


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path, help="a folder with clusters/FAMILY/NAME.csv.gz")
    parser.add_argument("--steps", type=int, default=8000)
    parser.add_argument("--only", choices=defaults(), nargs="+", default=list(defaults()))
    parser.add_argument("--ablate", action="store_true")
    options = parser.parse_args(arguments)
    streams = split(load_corpus(options.corpus))[0] + simulated_streams(TUNING_SEEDS)
    if options.ablate:
        headings = ("parameter", "default", "tried", "mean identity", "the family that loses most")
        print_table(headings, ablate(streams, options.only))
    else:
        print_table(("tenth", "mean identity", *options.only), search(streams, options.only, options.steps))


if __name__ == "__main__":
    main(sys.argv[1:])
