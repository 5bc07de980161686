"""Simulated streams that the parameter search adds to a corpus, to fit kinds of stream and not files."""

import numpy as np

from benchmarks.corpus import Stream
from driftnest.core.compiled import F64
from driftnest.core.synthetic.labelled import Labelled


def simulated_streams() -> list[Stream]:
    random = np.random.default_rng(5)
    families = {"shapes": _shapes(random), "moving": _moving(random), "whole": _whole(random)}
    return [
        Stream(family, name, False, points)
        for family, each in families.items()
        for name, points in each.items()
    ]


def _shuffled(random: np.random.Generator, parts: list[F64]) -> Labelled:
    truth = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    order = random.permutation(len(truth))
    return Labelled(np.concatenate(parts)[order], truth[order])


def _shapes(random: np.random.Generator) -> dict[str, Labelled]:
    def ring(x: float, y: float, inner: float, outer: float, count: int) -> F64:
        angles, radii = (
            random.uniform(0, 2 * np.pi, count),
            np.sqrt(random.uniform(inner**2, outer**2, count)),
        )
        return np.column_stack([x + radii * np.cos(angles), y + radii * np.sin(angles)])

    def spiral(sign: int) -> F64:
        turns = 2.6 * np.sqrt(random.uniform(0.3, 9, (1200, 1)))
        return sign * turns * np.hstack([np.cos(turns), np.sin(turns)]) + random.normal(0, 0.3, (1200, 2))

    def scattered(count: int, gap: float, side: float, each: int) -> list[F64]:
        centres: list[F64] = []
        while len(centres) < count:
            centre = random.uniform(0, side, 2)
            if all(np.linalg.norm(centre - other) > gap for other in centres):
                centres.append(centre)
        return [random.normal(centre, 1, (each, 2)) for centre in centres]

    discs = ((0, 0, 3), (5.6, 1, 2.2), (5, -3.3, 1.5), (-2, 5.5, 2.4), (3, 6, 1.1), (5.4, 6, 1.1))
    corners = (((0, 0), 1400), ((5, 0), 200), ((0, 5), 200), ((5, 5), 200))
    parts = {
        "31 blobs": scattered(31, 4.4, 32, 100),
        "15 overlapping blobs": scattered(15, 3.5, 16, 330),
        "blobs of unequal size": [random.normal(centre, 1, (count, 2)) for centre, count in corners],
        "spirals": [spiral(1), spiral(-1)],
        "rings": [ring(0, 0, 0, 1, 500), ring(0, 0, 2, 3, 1000), ring(0, 0, 4, 5, 1500)],
        "discs": [ring(x, y, 0, radius, int(100 * radius**2)) for x, y, radius in discs],
    }
    return {name: _shuffled(random, each) for name, each in parts.items()}


def _moving(random: np.random.Generator) -> dict[str, Labelled]:
    time = np.linspace(0, 1, 16_000)
    two, five = random.integers(2, size=len(time)), random.integers(5, size=len(time))
    paths = {
        "five in a column": (np.column_stack([3 * (five % 2), 2.6 * five + 40 * time]), five),
        "two close": (np.column_stack([3 * two + 30 * np.abs(time - 0.5), 0 * time]), two),
    }
    return {name: Labelled(random.normal(centres), truth) for name, (centres, truth) in paths.items()}


def _whole(random: np.random.Generator) -> dict[str, Labelled]:
    """A cluster that is not Gaussian and must stay whole, beside a far blob."""
    bodies = {f"uniform in {width}": random.random((2800, width)) for width in (1, 2, 3, 8)} | {
        "heavy tails": random.standard_t(3, (2800, 3)),
        "skewed": random.gamma(3, size=(2800, 2)),
        "correlated": random.normal(size=(2800, 6)) @ random.normal(size=(6, 6)),
    }
    streams = {}
    for name, body in bodies.items():
        blob = random.normal(9 * np.eye(body.shape[1])[0], 0.7, (1200, body.shape[1]))
        streams[name] = _shuffled(random, [(body - body.mean(0)) / body.std(0), blob])
    return streams
