"""The UIClust paper's experiments, regenerated.

python -m benchmarks.uiclust_paper DATA

As in the paper, values are scaled to 0..1, each chunk's k is supplied, drift is judged by its two
thresholds, and a chunk is scored at its end: by the parallel model, while one runs.
"""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any, cast

import numpy as np
from sklearn.cluster import KMeans

from benchmarks.streams import add_data_argument, load_stream
from benchmarks.tables import print_table
from driftnest.core import UIClust
from driftnest.core.cluster.uiclust.clustering import assign
from driftnest.core.cluster.uiclust.engine import UiClust
from driftnest.core.cluster.uiclust.training import train
from driftnest.core.compiled import F64, I64
from driftnest.core.interface.batch import positional_names
from driftnest.core.measures import measure, unit_scaled
from driftnest.core.stats.partition import nonzero
from driftnest.core.synthetic.chunks import CHUNK, STREAMS, chunks
from driftnest.core.synthetic.labelled import Labelled

OUTLIERS, SYNTHETIC_SHARES, REAL_SHARES = 0.18, 0.6, 0.4
TABLE_XI = (10, 10, 1, 10, 10, 5, 5, 5, 5, 5)
TABLE_XII = {"pendigits": ("Pen-Digits", 1.239, 14.877), "winequality_white": ("Wine", 2.156, 0.616)}
TABLE_VII = {"ncd100": 0.331, "wcd1000": 2.399}  # seconds, on the authors' machine


class ChunkByChunk(UIClust):
    def __init__(self, first: Labelled, share_threshold: float) -> None:
        super().__init__(
            period=len(first.truth),
            clusters=len(set(first.truth)),
            outlier_threshold=OUTLIERS,
            share_threshold=share_threshold,
            scale=dict.fromkeys(positional_names(first.values.shape[1]), 1.0),
        )
        self.verdicts: list[str] = []

    def learn_chunk(self, chunk: Labelled) -> None:
        if self.features:  # As a setting, a new k would replace the model at once.
            self._engine().k = len(set(chunk.truth))
        self.learn_many(chunk.values)
        self.verdicts += [
            each.type.removeprefix("drift.") for each in self.take_events() if "drift" in each.type
        ]

    def clusters_at_end(self, chunk: Labelled) -> I64:
        self.learn_chunk(chunk)
        if self.verdicts[-1:] != ["suspected"]:
            return self.predict(chunk.values)
        engine, scaler = self._engine(), self._model.chain.scaler
        start = engine.parallel_start if engine.has_rows(engine.parallel_start) else engine.episode_start
        model = train(engine.training_set(start), engine.training)[0]
        rows = ((chunk.values - scaler.origin) * scaler.gain).astype(np.float32)
        return np.array([assign(model, row, True, nonzero(model.groups.sizes)) for row in rows])

    def _engine(self) -> UiClust:
        return cast(UiClust, self._model.chain.engine)


def synthetic(runs: int) -> Iterator[tuple[object, ...]]:
    for name in STREAMS:
        right, entropies, coverages, verdicts = [], [], [], Counter[str]()
        seeds = range(runs if len(STREAMS[name]) < 1000 else 1)
        for seed in seeds:
            stream = chunks(name, seed)
            model = ChunkByChunk(stream[0], SYNTHETIC_SHARES)
            for chunk in stream:
                quality = measure(model.clusters_at_end(chunk), chunk.truth)
                right.append(quality.clusters == len(set(chunk.truth)))
                entropies.append(quality.entropy)
                coverages.append(quality.coverage)
            verdicts.update(model.verdicts)
        drifts = (f"{verdicts[kind] / len(seeds):g}" for kind in ("temporary", "sustained"))
        yield (
            name,
            len(seeds),
            f"{fmean(right):.1%}",
            f"{fmean(entropies):.3f}",
            f"{fmean(coverages):.3f}",
            *drifts,
        )


def centroid_errors(seed: int) -> F64:
    """On SDCCL: from each cluster's mean over the whole stream to the nearest final centre."""
    stream = chunks("sdccl", seed)
    model, (values, truth) = ChunkByChunk(stream[0], SYNTHETIC_SHARES), Labelled.joined(stream)
    for chunk in stream:
        model.learn_chunk(chunk)
    found = np.array([list(centre.values()) for centre in model.centers.values()], float)
    true = np.array([values[truth == label].mean(axis=0) for label in np.unique(truth)])
    return np.linalg.norm(true[:, None] - found, axis=2).min(axis=1)


def run_time(name: str) -> float:
    stream, start = chunks(name), time.process_time()
    model = ChunkByChunk(stream[0], SYNTHETIC_SHARES)
    for chunk in stream:
        model.learn_chunk(chunk)
    return time.process_time() - start


def real_chunks(stream: Labelled) -> list[Labelled]:
    """Ten equal chunks, each drawn from as many of the commonest classes as Table XI gives it."""
    random, size = np.random.default_rng(0), len(stream.truth) // len(TABLE_XI)
    values, by_size = unit_scaled(stream.values), np.argsort(-np.bincount(stream.truth), kind="stable")
    drawn = (random.choice(np.flatnonzero(np.isin(stream.truth, by_size[:k])), size, False) for k in TABLE_XI)
    return [Labelled(values[rows], stream.truth[rows]) for rows in drawn]


def real(data: Path) -> Iterator[tuple[object, ...]]:
    for name, (title, entropy, sse) in TABLE_XII.items():
        stream = real_chunks(load_stream(data, name))
        model, bins = ChunkByChunk(stream[0], REAL_SHARES), len(set(Labelled.joined(stream).truth))
        yield title, "the paper's UIClust", entropy, "", "", sse, ""
        yield title, "ours", *_real_scores(stream, [model.clusters_at_end(chunk) for chunk in stream], bins)
        fresh = [
            KMeans(len(set(each.truth)), n_init=10, random_state=0).fit_predict(each.values)
            for each in stream
        ]
        yield title, "k-means on each chunk", *_real_scores(stream, fresh, bins)


def _real_scores(stream: list[Labelled], found: list[I64], bins: int) -> list[float]:
    """The paper's artificial classes are each feature, cut into as many bins as there are true classes."""
    scores: list[Any] = []
    for (values, truth), clusters in zip(stream, found, strict=True):
        artificial = np.minimum(values * bins, bins - 1).astype(np.int64).T
        entropy, ours = (
            fmean(measure(clusters, each).entropy for each in artificial),
            measure(clusters, truth, values),
        )
        scores.append((entropy, ours.entropy, ours.sse, ours.sse / ours.clusters, ours.coverage))
    return np.mean(scores, axis=0).tolist()


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_argument(parser)
    parser.add_argument("--runs", type=int, default=20, help="seeds of each short stream")
    options = parser.parse_args(arguments)
    headings = ("stream", "runs", "chunks with the right k", "entropy", "coverage", "temporary", "sustained")
    print_table(headings, synthetic(options.runs), f"Synthetic streams, {CHUNK} points a chunk")
    errors = np.array([centroid_errors(seed) for seed in range(options.runs)])
    print_table(("mean", "worst"), [(f"{errors.mean():.4f}", f"{errors.max():.4f}")], "SDCCL: centroid error")
    times = [(name, f"{run_time(name):.3f}", f"{seconds:.3f}") for name, seconds in TABLE_VII.items()]
    print_table(("stream", "ours, CPU seconds", "the paper's, on its machine"), times, "Run time")
    headings = (
        "stream",
        "method",
        "entropy",
        "of true classes",
        "SSE of a chunk",
        "of a cluster",
        "coverage",
    )
    print_table(headings, real(options.data), "Table XII")


if __name__ == "__main__":
    main(sys.argv[1:])
