"""The quality of a clustering, window by window: the measures of both papers, and ARI.

Clusters are the ids given on arrival, negative for an outlier. The papers' measures skip outliers,
so they flatter a model that labels few points: read them beside `coverage`. In `ari` and `identity`
an outlier pairs with nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from driftnest.core.compiled import F64, I64
from driftnest.core.errors import DriftnestError

_SILHOUETTE_POINTS = 1000  # A larger window is thinned evenly, as the cost is quadratic.


@dataclass(frozen=True)
class Quality:
    """A measure is NaN if it lacks what it needs: classes, feature values, or enough clusters."""

    ari: float  # adjusted Rand index of the pairs within windows
    identity: float  # the same over all pairs, so that a changed id costs
    coverage: float  # the share of points that got a cluster
    purity: float  # MDSC eq. 17
    f_measure: float  # MDSC eq. 18
    rand: float  # MDSC eq. 19
    entropy: float  # of the classes within a cluster, in bits
    silhouette: float  # MDSC eq. 20-22, but as the mean over points
    sse: float  # squared distances to the clusters' means
    clusters: float  # seen in a window
    ids: int  # seen in all


class Pairs(NamedTuple):
    """Counts of pairs of points."""

    total: float
    same_class: float
    same_cluster: float
    same_both: float

    def adjusted_rand(self) -> float:
        if self.total == 0:
            return np.nan
        chance, best = (
            self.same_class * self.same_cluster / self.total,
            (self.same_class + self.same_cluster) / 2,
        )
        return 1.0 if best == chance else (self.same_both - chance) / (best - chance)

    def rand(self) -> float:
        return 1 - (self.same_class + self.same_cluster - 2 * self.same_both) / self.total


class Window(NamedTuple):
    start: int
    quality: Quality


def default_window(points: int) -> int:
    return 1000 if points >= 10_000 else 100


def evaluate(
    clusters: I64, truth: I64 | None = None, values: F64 | None = None, window: int | None = None
) -> tuple[Quality, list[Window]]:
    """The whole stream's quality, and each window's. The first window is warm-up, and is not scored.

    `values` are scaled to 0..1 over the whole stream, as in both papers.
    """
    window = window or default_window(len(clusters))
    parts = list(_windows(len(clusters), window))
    if not parts:
        raise DriftnestError(
            f"{len(clusters)} points leave nothing to score, since the first window of {window} is warm-up. "
            "Give a smaller window."
        )
    scaled = None if values is None else unit_scaled(values)
    each = [
        measure(
            clusters[part], None if truth is None else truth[part], None if scaled is None else scaled[part]
        )
        for part in parts
    ]
    overall = {name: _mean([getattr(quality, name) for quality in each]) for name in vars(each[0])}
    scored = clusters[window:]
    if truth is not None:
        pooled = np.sum([count_pairs(clusters[part], truth[part]) for part in parts], axis=0)
        overall["ari"] = Pairs(*pooled.tolist()).adjusted_rand()
        overall["identity"] = count_pairs(scored, truth[window:]).adjusted_rand()
    overall["coverage"] = float(np.mean(scored >= 0))
    del overall["ids"]
    whole = Quality(**overall, ids=len(np.unique(scored[scored >= 0])))
    return whole, [Window(part.start, quality) for part, quality in zip(parts, each, strict=True)]


def _windows(points: int, window: int) -> Iterator[slice]:
    """A last window counts if it is more than half full."""
    return (slice(start, start + window) for start in range(window, points - window // 2, window))


def _mean(figures: list[float]) -> float:
    known = [figure for figure in figures if not np.isnan(figure)]
    return sum(known) / len(known) if known else np.nan


def measure(clusters: I64, truth: I64 | None = None, values: F64 | None = None) -> Quality:
    """The quality of one window."""
    members = clusters >= 0
    ids, groups = np.unique(clusters[members], return_inverse=True)
    ari = purity = f_measure = rand = entropy = silhouette = sse = np.nan
    if truth is not None:
        ari = count_pairs(clusters, truth).adjusted_rand()
        purity, f_measure, rand, entropy = _against_classes(groups, truth[members])
    if values is not None and len(ids) > 0:
        gaps, filled = _gaps_from_means(groups, values[members])
        silhouette, sse = _silhouette(groups, filled), float(np.sum(gaps**2))
    coverage = float(members.mean())
    return Quality(ari, ari, coverage, purity, f_measure, rand, entropy, silhouette, sse, len(ids), len(ids))


def count_pairs(clusters: I64, truth: I64) -> Pairs:
    members, classes = clusters >= 0, np.unique(truth, return_inverse=True)[1]
    cells = clusters[members] * (classes.max(initial=0) + 1) + classes[members]
    alike = (np.unique(keys, return_counts=True)[1] for keys in (classes, clusters[members], cells))
    return Pairs(len(truth) * (len(truth) - 1) / 2, *(float(np.sum(n * (n - 1.0))) / 2 for n in alike))


def _against_classes(groups: I64, truth: I64) -> tuple[float, float, float, float]:
    """Purity, F, Rand and entropy. A window with no pair of members scores 0 on the first three."""
    if len(groups) < 2:
        return 0.0, 0.0, 0.0, np.nan
    classes = np.unique(truth, return_inverse=True)[1]
    table = np.zeros((groups.max() + 1, classes.max() + 1))
    np.add.at(table, (groups, classes), 1)
    commonest, sizes = table.max(axis=1), table.sum(axis=1)
    f_measure = 2 * commonest / (sizes + table.sum(axis=0)[table.argmax(axis=1)])
    entropy = np.sum(table * np.log2(sizes[:, None] / np.maximum(table, 1))) / len(groups)
    rand = count_pairs(groups, truth).rand()
    return float(np.mean(commonest / sizes)), float(f_measure.mean()), rand, float(entropy)


def unit_scaled(values: F64) -> F64:
    """Each feature from 0 at its lowest to 1 at its highest."""
    low, high = np.fmin.reduce(values) / 2, np.fmax.reduce(values) / 2
    return (values / 2 - low) / np.where(high > low, high - low, 1)


def _gaps_from_means(groups: I64, values: F64) -> tuple[F64, F64]:
    """Each point less its cluster's mean, and the points with that mean in place of missing values."""
    present, shape = ~np.isnan(values), (groups.max() + 1, values.shape[1])
    sums, counts = np.zeros(shape), np.zeros(shape)
    np.add.at(sums, groups, np.where(present, values, 0))
    np.add.at(counts, groups, present)
    overall = sums.sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
    means = np.where(counts > 0, sums / np.maximum(counts, 1), overall)[groups]
    filled = np.where(present, values, means)
    return filled - means, filled


def _silhouette(groups: I64, values: F64) -> float:
    kept = np.linspace(0, len(groups) - 1, min(len(groups), _SILHOUETTE_POINTS)).astype(int)
    values, (ids, groups) = values[kept], np.unique(groups[kept], return_inverse=True)
    if len(ids) < 2:
        return np.nan
    lengths, own = np.sum(values**2, axis=1), groups[:, None] == np.arange(len(ids))
    distances = np.sqrt(np.maximum(lengths[:, None] + lengths - 2 * values @ values.T, 0))
    totals, sizes = distances @ own, own.sum(axis=0)
    within = totals[own] / np.maximum(sizes[groups] - 1, 1)
    between = np.where(own, np.inf, totals / sizes).min(axis=1)
    scores = (between - within) / np.maximum(np.maximum(within, between), 1e-12)
    return float(np.mean(scores * (sizes[groups] > 1)))
