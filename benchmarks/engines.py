"""The engines' speed through the library: beside their peers, then on inputs of many shapes."""

import argparse
import functools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import peers
from benchmarks.peers import cpu_seconds
from benchmarks.streams import add_data_argument, load_stream
from benchmarks.tables import print_table
from driftnest.core import MDSC, UIClust
from driftnest.core.compiled import F64
from driftnest.core.model.clusterer import StreamClusterer

STREAMS = ("4CR", "kdd99", "covertype")
Engine = type[StreamClusterer]
Row = list[object]


def thousands(points: int, seconds: float) -> str:
    speed = points / seconds / 1000
    return f"{speed:,.{int(speed < 20)}f}"


def by_array(engine: Engine, values: F64, times: Any = None, **settings: Any) -> float:
    return cpu_seconds(lambda: engine(**settings).learn_many(values, times))


def by_point(engine: Engine, values: F64) -> float:
    points = peers.as_dictionaries(values)

    def job() -> None:
        model = engine()
        for point in points:
            model.learn_one(point)

    return cpu_seconds(job)


def beside_peers(data: Path, rows: int) -> Iterator[Row]:
    for name in STREAMS:
        values, truth = load_stream(data, name, rows)
        classes = len(np.unique(truth))
        river, mdsc = peers.dbstream(values), by_array(MDSC, values)
        kmeans = peers.minibatch_kmeans(values, classes)
        contests = [
            ("MDSC", mdsc, "River DBSTREAM", river),
            ("MDSC", mdsc, "MOA ClusTree", peers.clustree(values)),
            ("UIClust", by_array(UIClust, values), "MiniBatchKMeans, given k", kmeans),
            ("UIClust, given k", by_array(UIClust, values, clusters=classes), "the same", kmeans),
            ("MDSC, a point a call", by_point(MDSC, values), "River DBSTREAM", river),
        ]
        for ours, our_seconds, peer, peer_seconds in contests:
            speeds = [thousands(len(values), seconds) for seconds in (our_seconds, peer_seconds)]
            yield [name, ours, speeds[0], peer, speeds[1], f"{peer_seconds / our_seconds:.1f}x"]


def blobs(count: int, features: int = 8, clusters: int = 5) -> F64:
    random = np.random.default_rng(features + clusters)
    centres = random.normal(0, 12, (clusters, features))
    return centres[random.integers(clusters, size=count)] + random.normal(size=(count, features))


def shapes(rows: int) -> Iterator[tuple[str, F64, dict[str, Any]]]:
    random = np.random.default_rng(0)
    for features in (2, 8, 64, 1024):
        yield f"{features} features, 5 clusters", blobs(rows, features), {}
    for clusters in (50, 200):
        yield f"8 features, {clusters} clusters", blobs(rows, clusters=clusters), {"period": 20 * clusters}
    yield "8 features, uniform noise", random.random((rows, 8)), {}
    yield "8 features, 40% missing", np.where(random.random((rows, 8)) < 0.4, np.nan, blobs(rows)), {}
    times = np.datetime64("2020-01-01T00") + np.arange(rows)
    yield "8 features, hourly, period 7d", blobs(rows), {"period": "7d", "times": times}


def across_shapes(rows: int) -> Iterator[Row]:
    for name, values, settings in shapes(rows):
        speeds = [thousands(len(values), by_array(engine, values, **settings)) for engine in (MDSC, UIClust)]
        yield [name, *speeds]


def over_time(millions: int) -> Iterator[Row]:
    """Speed and stored size in the first and the last million points."""
    random = np.random.default_rng(0)
    sources = {"5 clusters": blobs(millions * 10**6), "uniform noise": random.random((millions * 10**6, 8))}
    for name, values in sources.items():
        for engine in (MDSC, UIClust):
            model, marks = engine(), []
            for million in np.split(values, millions):
                seconds = cpu_seconds(functools.partial(model.learn_many, million), passes=1)
                marks.append([thousands(10**6, seconds), f"{len(model.to_bytes()) / 1000:.0f}"])
            yield [name, engine.__name__, *marks[0], *marks[-1]]


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_argument(parser)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--millions", type=int, default=10, help="the length of the long streams")
    sections = ("peers", "shapes", "long")
    parser.add_argument("--only", nargs="+", choices=sections, default=sections)
    options = parser.parse_args(arguments)
    unit = "thousands of points a CPU-second"
    if "peers" in options.only:
        headings = ["stream", "ours", "speed", "peer", "speed", "ratio"]
        print_table(headings, beside_peers(options.data, options.rows), f"Beside the peers, in {unit}")
    if "shapes" in options.only:
        print_table(["input", "MDSC", "UIClust"], across_shapes(options.rows), f"Other shapes, in {unit}")
    if "long" in options.only:
        headings = ["input", "engine", "first million", "its state, kB", "last million", "its state, kB"]
        print_table(headings, over_time(options.millions), f"{options.millions} million points, in {unit}")


if __name__ == "__main__":
    main(sys.argv[1:])
