"""A folder of labelled streams, clusters/FAMILY/NAME.csv.gz, and the measure that they are scored by."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from benchmarks.streams import read_labelled
from driftnest.core.measures import evaluate
from driftnest.core.model.clusterer import StreamClusterer
from driftnest.core.synthetic.labelled import NOISE, Labelled

STARTS = (0, 7, 19, 40)  # rows skipped
ASIDE_EVERY = 3  # every third stream of a family, by name, is kept aside


class Stream(NamedTuple):
    family: str
    name: str
    points: Labelled


def load_corpus(folder: Path) -> list[Stream]:
    streams = [
        Stream(path.parent.name, path.name.removesuffix(".csv.gz"), read_labelled(path))
        for path in sorted(folder.glob("clusters/*/*.csv.gz"))
    ]
    if not streams:
        raise SystemExit(
            f"{folder} has no clusters/FAMILY/NAME.csv.gz. docs/quality.md says what it must hold."
        )
    return streams


def split(streams: Sequence[Stream]) -> tuple[list[Stream], list[Stream]]:
    """The streams to tune on, and those kept aside."""
    tuning: list[Stream] = []
    aside: list[Stream] = []
    for stream in streams:
        names = sorted(each.name for each in streams if each.family == stream.family)
        (tuning if (names.index(stream.name) + 1) % ASIDE_EVERY else aside).append(stream)
    return tuning, aside


def identity(points: Labelled, make: Callable[[], StreamClusterer], starts: Sequence[int] = STARTS) -> float:
    """The whole stream's ARI over the points that are not noise, as a mean over the starts."""
    scores = []
    for start in starts:
        values, truth = points.values[start:], points.truth[start:]
        real = truth != NOISE
        scores.append(evaluate(make().learn_many(values)[real], truth[real])[0].identity)
    return fmean(scores)


def by_family(streams: Sequence[Stream], scores: Iterable[float]) -> dict[str, float]:
    """Each family's mean, and the mean of those."""
    families, values = np.array([stream.family for stream in streams]), np.array(list(scores))
    means = {str(family): float(values[families == family].mean()) for family in np.unique(families)}
    return means | {"mean": fmean(means.values())}
