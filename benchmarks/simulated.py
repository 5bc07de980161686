"""Simulated streams of the corpus's families, so that a search fits kinds of stream and not files.

Each generator draws the number, sizes and places of its clusters, so every seed gives another problem.
"""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter
from scipy.spatial import KDTree

from benchmarks.corpus import Stream
from driftnest.core.compiled import F64
from driftnest.core.synthetic.labelled import NOISE, Labelled

TUNING_SEEDS, BLIND_SEEDS = range(24), range(1000, 1020)


def simulated_streams(seeds: Iterable[int]) -> list[Stream]:
    return [
        Stream(make.__name__, f"{make.__name__}-{seed}", make(np.random.default_rng([seed, number])))
        for seed in seeds
        for number, make in enumerate(GENERATORS)
    ]


def blobs(random: Generator) -> Labelled:
    """3 to 30 Gaussians in a plane, of unlike size and shape, whose neighbours overlap a little."""
    count, gap = int(np.exp(random.uniform(1.1, 3.45))), random.uniform(3.6, 6)
    sizes = random.dirichlet(np.full(count, random.choice([3, 100]))) * random.integers(1500, 5000)
    shapes = (np.exp(random.normal(0, 0.15, (2, 1))) * _rotation(random) for _ in sizes)
    parts = zip(_scattered(random, count, 2, gap), sizes.astype(int) + 20, shapes, strict=True)
    return _shuffled(
        random, [centre + random.normal(size=(size, 2)) @ shape for centre, size, shape in parts]
    )


def figures(random: Generator) -> Labelled:
    """Evenly filled discs, bars, arcs, rings and hooks with narrow gaps, in up to 10% of noise."""
    parts: list[F64] = []
    count, gap, reach = random.integers(3, 10), random.uniform(0.5, 1.2), 0.0
    while len(parts) < count:
        figure, taken = _figure(random), KDTree(np.concatenate(parts or [np.full((1, 2), 1e9)]))
        for _ in range(30):
            place, reach = random.uniform(-reach, reach, 2), reach + 0.01
            if taken.query(figure[::4] + place)[0].min() > gap:
                parts.append(figure + place)
                break
    keep = random.integers(2000, 9000) / sum(map(len, parts)) * np.exp(random.normal(0, 0.25, count))
    values, truth = _shuffled(
        random, [part[random.random(len(part)) < share] for part, share in zip(parts, keep, strict=True)]
    )
    noise = random.random(len(truth)) < random.choice([0, 0.05, 0.1])
    values[noise] = random.uniform(values.min(0), values.max(0), (noise.sum(), 2))
    return Labelled(values, np.where(noise, NOISE, truth))


def travellers(random: Generator) -> Labelled:
    """2 to 5 Gaussians in 2 to 5 features that march and turn back, circle, or wander on their own."""
    count, width, kind = random.integers(2, 6), random.choice([2, 2, 3, 5]), random.integers(3)
    time, truth = np.linspace(0, 1, 16_000)[:, None], random.integers(count, size=16_000)
    centres = _scattered(random, int(count), width, random.uniform(3, 6))[truth]
    if kind == 0:
        centres += np.abs(time - random.uniform(0.4, 1)) * random.normal(0, 40, width)
    elif kind == 1:
        turned = (centres[:, :1] + 1j * centres[:, 1:2]) * np.exp(1j * time * random.uniform(3, 25))
        centres[:, :2] = np.hstack([turned.real, turned.imag])
    else:
        rates, phases = random.uniform(2, 9, (2, count, width))
        centres = 1.5 * centres + 4 * (np.sin(rates[truth] * time + phases[truth]) - np.sin(phases[truth]))
    return Labelled(random.normal(centres), truth)


def modes(random: Generator) -> Labelled:
    """A machine's 3 to 6 modes, which recur. Each has its own levels, swing and speed."""
    count, width, length = random.integers(3, 7), random.choice([3, 4, 10]), random.integers(400, 1200)
    order = np.r_[random.permutation(count), random.permutation(count)[:3]]
    truth = np.repeat(order, (length * random.uniform(0.6, 1.4, len(order))).astype(int))
    speeds = random.uniform(0.04, 0.4) * np.exp(random.normal(0, 0.5, count))
    phase = np.cumsum(speeds[truth])[:, None] + random.uniform(0, 6, (count, width))[truth]
    swings, levels = np.exp(random.normal(0, 0.6, (count, width))), random.normal(0, 0.8, (count, width))
    wander = lfilter([0.05], [1, -0.97], random.normal(size=phase.shape), axis=0)
    wave = np.sin(phase) + random.uniform(0, 0.5, width) * np.sin(2 * phase + 1) + wander
    return Labelled(lfilter([0.4], [1, -0.6], levels[truth] + swings[truth] * wave, axis=0), truth)


def bodies(random: Generator) -> Labelled:
    """A cluster that is not Gaussian and must stay whole, beside a far blob."""
    size = (2800, random.choice([1, 2, 3, 8]))
    body = [
        random.random(size),
        random.standard_t(3, size),
        random.gamma(3, size=size),
        random.normal(size=size) @ random.normal(size=(size[1], size[1])),
    ][random.integers(4)]
    blob = random.normal(9 * np.eye(size[1])[0], 0.7, (1200, size[1]))
    return _shuffled(random, [(body - body.mean(0)) / body.std(0), blob])


def convoys(random: Generator) -> Labelled:
    """2 to 5 squares or Gaussians in close file, which go to and fro, a gap in 100 to 2,000 points."""
    count, square, time = random.integers(2, 6), random.random() < 0.5, np.arange(12_000)
    gap, truth = (
        random.uniform(1.2, 2) if square else random.uniform(3, 6),
        random.integers(count, size=12_000),
    )
    way, span = time * gap / np.exp(random.uniform(4.6, 7.6)), gap * random.uniform(3, 12)
    values = random.random((len(time), 2)) if square else random.normal(size=(len(time), 2))
    values[:, 0] += gap * truth + np.abs(way % (2 * span) - span)
    return Labelled(values @ _rotation(random) if random.random() < 0.5 else values, truth)


def species(random: Generator) -> Labelled:
    """3 to 10 classes in 4 to 30 features, as measurements are: correlated, skewed and heavy-tailed."""
    count, width, size = random.integers(3, 11), random.choice([4, 8, 16, 30]), random.integers(1500, 6000)
    depth = int(min(width, random.integers(3, 9)))
    truth = random.choice(count, size, p=random.dirichlet(np.full(count, 8)))
    shapes = np.eye(depth) + random.normal(0, 0.6 / np.sqrt(depth), (count, depth, depth))
    shapes *= np.exp(random.normal(0, 0.25, (count, 1, 1)))
    causes = np.einsum("pi,pij->pj", random.standard_t(8, (size, depth)), shapes[truth])
    causes += _scattered(random, int(count), depth, random.uniform(4.5, 7))[truth]
    causes += np.linspace(0, random.choice([0, 1]), size)[:, None] * random.normal(size=(count, depth))[truth]
    values = causes @ random.normal(size=(depth, width))
    values = (values - values.mean(0)) / values.std(0) + random.normal(
        0, random.uniform(0.1, 0.3), values.shape
    )
    skews = random.uniform(0.01, 0.7, width)
    return Labelled(np.exp(skews * values), truth)


def levels(random: Generator) -> Labelled:
    """A feed that holds 2 to 4 levels in turn, in white or smooth noise, perhaps with a wandering feature."""
    count, width, memory = random.integers(2, 5), random.choice([1, 3, 6]), random.choice([0, 0.5, 0.8, 0.9])
    length = int(np.exp(random.uniform(4, 7.5)))
    truth = np.repeat(np.cumsum(random.integers(1, count, 9000 // length)) % count, length)
    values = lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=(len(truth), width)), axis=0)
    values += _scattered(random, int(count), width, random.uniform(6, 15))[truth]
    slow = np.cumsum(lfilter([0.1], [1, -0.995], random.normal(size=len(truth))))
    return Labelled(np.column_stack([values, slow]) if random.random() < 0.3 else values, truth)


def strands(random: Generator) -> Labelled:
    """2 to 4 thin spirals, nested rings or parallel waves."""
    count, kind, size = random.integers(2, 5), random.integers(3), random.integers(2000, 6000)
    truth, way, turns = random.integers(count, size=size), random.random(size), random.uniform(0.6, 1.5)
    if kind == 0:
        points = count * (0.4 + turns * way) * np.exp(2j * np.pi * (turns * way + truth / count))
    elif kind == 1:
        points = (truth + random.choice([0, 1])) * np.exp(2j * np.pi * way)
    else:
        points = 8 * way + 1j * (1.3 * truth + 0.7 * np.sin(2 * np.pi * turns * way))
    values = np.column_stack([points.real, points.imag]) @ _rotation(random)
    return Labelled(random.normal(values, random.uniform(0.05, 0.15)), truth)


def spectra(random: Generator) -> Labelled:
    """2 to 5 clear classes in 100 to 400 features, with heavy tails or a few common causes."""
    count, width, size = random.integers(2, 6), random.choice([100, 200, 400]), 3000
    truth, noise = random.integers(count, size=size), random.standard_t(3, (size, width)) / 1.5
    if random.random() < 0.5:
        noise = (random.normal(size=(size, 3)) @ random.normal(size=(3, width)) + noise) / 2
    return Labelled(random.normal(0, random.uniform(1, 2), (count, width))[truth] + noise, truth)


GENERATORS: tuple[Callable[[Generator], Labelled], ...] = (
    *(blobs, figures, travellers, modes, bodies),
    *(convoys, species, strands, levels, spectra),
)


def _figure(random: Generator) -> F64:
    """The points of a fine random cloud that lie near a path, whose curvature varies or not."""
    length, radius = random.choice([0.01, 5, 10, 20]), random.uniform(0.5, 1.3)
    bends = random.choice([0, 1]) * np.repeat(random.choice([-6.3, 3, 6.3], random.integers(1, 3)), 50)
    steps = np.exp(1j * np.cumsum(bends / len(bends))) * length / len(bends)
    path = np.column_stack([np.cumsum(steps).real, np.cumsum(steps).imag]) @ _rotation(random)
    path, radius = path - path.mean(0), radius * (2 if length < 1 else 1)
    low, high = path.min(0) - radius, path.max(0) + radius
    cloud = random.uniform(low, high, (int(150 * np.prod(high - low)), 2))
    inside: F64 = cloud[KDTree(path).query(cloud, distance_upper_bound=radius)[0] < radius]
    return inside


def _rotation(random: Generator) -> F64:
    angle = random.uniform(0, 2 * np.pi)
    return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def _scattered(random: Generator, count: int, width: int, gap: float) -> F64:
    """Centres at least `gap` apart, and not much more."""
    centres, reach = np.zeros((1, width)), gap / 2
    while len(centres) < count:
        centre, reach = random.uniform(-reach, reach, width), reach + gap / 100
        if np.linalg.norm(centres - centre, axis=1).min() > gap:
            centres = np.vstack([centres, centre])
    return centres


def _shuffled(random: Generator, parts: list[F64]) -> Labelled:
    truth = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    order = random.permutation(len(truth))
    return Labelled(np.concatenate(parts)[order], truth[order])
