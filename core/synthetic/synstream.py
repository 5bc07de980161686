"""SynStream, from the MDSC paper: Gaussian clusters of unlike density that move, appear and vanish.

The paper gives the recipe and its notation but no sizes, so those here are ours. Centres lie in the
unit cube, and a cluster keeps clear of the others so that its truth can be recovered.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from driftnest.core.compiled import F64
from driftnest.core.errors import DriftnestError
from driftnest.core.interface.batch import MAX_FEATURES
from driftnest.core.settings import MAX_CLUSTERS
from driftnest.core.synthetic.labelled import Labelled

INTERVAL = 5000  # points between drifts
_B = 100_000
_DENSITY_RANGE = 3.0  # the widest cluster's standard deviation over the tightest's
_CLEARANCE = 3.5  # between two centres, in the sum of their standard deviations
_ATTEMPTS = 50


@dataclass(frozen=True)
class Shape:
    points: int
    fewest_clusters: int
    most_clusters: int
    features: int

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """`B2C10D20` is 200,000 points in 10 clusters and 20 features. With `C5-10` the number varies."""
        match = re.fullmatch(r"B(\d{1,6}(?:\.\d{1,5})?)C(\d{1,9})(?:-(\d{1,9}))?D(\d{1,9})", text.upper())
        if match is None:
            return None
        return cls(round(float(match[1]) * _B), int(match[2]), int(match[3] or match[2]), int(match[4]))

    def __post_init__(self) -> None:
        clusters = 1 <= self.fewest_clusters <= self.most_clusters <= MAX_CLUSTERS
        if not (clusters and self.points > 0 and 1 <= self.features <= MAX_FEATURES):
            raise DriftnestError(
                f"No stream has this shape. Give B above 0, C from 1 to {MAX_CLUSTERS} (a range goes "
                f"upwards) and D from 1 to {MAX_FEATURES}."
            )


TWENTY_D = Shape(points=150_000, fewest_clusters=5, most_clusters=10, features=20)


@dataclass
class _Cluster:
    label: int
    centre: F64
    deviation: float


class _Scene:
    """The clusters of one interval."""

    def __init__(self, shape: Shape, random: np.random.Generator) -> None:
        self.shape, self.random, self.labels_used = shape, random, 0
        self.widest = min(0.05, 0.07 / shape.most_clusters ** (1 / shape.features))
        self.clusters: list[_Cluster] = []
        for _ in range((shape.fewest_clusters + shape.most_clusters) // 2):
            self._add()

    def draw(self, count: int) -> Labelled:
        chosen = self.random.integers(len(self.clusters), size=count)
        labels, centres, deviations = (
            np.array([getattr(cluster, name) for cluster in self.clusters])[chosen]
            for name in ("label", "centre", "deviation")
        )
        return Labelled(centres + deviations[:, None] * self.random.normal(size=centres.shape), labels)

    def drift(self) -> None:
        """Move each cluster by about its standard deviation, change that too, and add or remove one."""
        shape, random = self.shape, self.random
        for cluster in self.clusters:
            step = random.normal(size=shape.features) * cluster.deviation / np.sqrt(shape.features)
            deviation = cluster.deviation * random.uniform(0.8, 1.25)
            deviation = min(max(deviation, self.widest / _DENSITY_RANGE), self.widest)
            moved = _Cluster(cluster.label, np.clip(cluster.centre + step, 0, 1), deviation)
            if self._clearance(moved) >= min(_CLEARANCE, self._clearance(cluster)):
                cluster.centre, cluster.deviation = moved.centre, moved.deviation
        may_add, may_remove = (
            len(self.clusters) < shape.most_clusters,
            len(self.clusters) > shape.fewest_clusters,
        )
        if may_add and (not may_remove or random.random() < 0.5):
            self._add()
        elif may_remove:
            del self.clusters[random.integers(len(self.clusters))]

    def _add(self) -> None:
        deviation = self.widest / _DENSITY_RANGE ** self.random.random()
        for _ in range(_ATTEMPTS):
            cluster = _Cluster(self.labels_used, self.random.random(self.shape.features), deviation)
            if self._clearance(cluster) >= _CLEARANCE:
                break
        self.clusters.append(cluster)
        self.labels_used += 1

    def _clearance(self, cluster: _Cluster) -> float:
        others = [other for other in self.clusters if other.label != cluster.label]
        if not others:
            return np.inf
        distances = np.linalg.norm(np.array([other.centre for other in others]) - cluster.centre, axis=1)
        return float(
            np.min(distances / (np.array([other.deviation for other in others]) + cluster.deviation))
        )


def synstream(
    shape: Shape, seed: int = 0, noise: float = 0.0, interval: int = INTERVAL
) -> Iterator[Labelled]:
    """The stream, in parts of bounded size. `noise` is the share of points that are uniform noise."""
    random = np.random.default_rng(seed)
    scene = _Scene(shape, random)
    for start in range(0, shape.points, interval):
        stop = min(start + interval, shape.points)
        for part in range(start, stop, INTERVAL):
            yield scene.draw(min(INTERVAL, stop - part)).with_noise(noise, 0.0, 1.0, random)
        scene.drift()
