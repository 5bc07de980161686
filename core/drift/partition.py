"""Divides a sample into a few round groups: far too many by k-means, then joined until they stand apart."""

import math

import numpy as np

from driftnest.core.compiled import F32, F64, I64, kernel
from driftnest.core.compiled.vectors import squared_distance

SEEDS = 24
MOST_GROUPS = 16
FEWEST_MEMBERS = 3
LARGEST_SHARE = 0.65  # even one cloud is divided, so that a change in its shape shows
APART = 16.0  # a squared distance between centres, in variances
GOLDEN = (math.sqrt(5) - 1) / 2
NO_GROUP = -1


@kernel
def partition(points: F32, centres: F32, groups: I64) -> int:
    """Fill each point's group and the first `centres`, and count them. Lone points get NO_GROUP."""
    count = seed(points, centres)
    sizes, scatter = np.zeros(SEEDS), np.zeros(SEEDS)
    for _ in range(2):
        assign(points, centres, count, groups)
        average(points, groups, centres, sizes, scatter)
    while join_closest(points, groups, centres, sizes, scatter):
        pass
    kept = 0
    for group in range(count):
        stays = sizes[group] >= FEWEST_MEMBERS
        relabel(groups, group, kept if stays else NO_GROUP)
        kept += stays
    average(points, groups, centres, sizes, scatter)
    return kept


@kernel
def seed(points: F32, centres: F32) -> int:
    """k-means++, with the golden ratio's multiples in place of random numbers."""
    distances, chosen = np.full(len(points), np.inf), 0
    for count in range(SEEDS):
        for feature in range(points.shape[1]):
            value = points[chosen, feature]
            centres[count, feature] = 0 if np.isnan(value) else value
        total = 0.0
        for point in range(len(points)):
            distances[point] = min(distances[point], squared_distance(points[point], centres[count]))
            total += distances[point]
        if total == 0:
            return count + 1
        chosen, left = 0, total * ((count + 1) * GOLDEN % 1)
        while chosen < len(points) - 1 and left >= distances[chosen]:
            left -= distances[chosen]
            chosen += 1
    return SEEDS


@kernel
def nearest(point: F32, centres: F32, count: int) -> tuple[int, float]:
    best, shortest = 0, np.inf
    for index in range(count):
        distance = squared_distance(point, centres[index])
        best = index if distance < shortest else best
        shortest = distance if distance < shortest else shortest
    return best, shortest


@kernel
def assign(points: F32, centres: F32, count: int, groups: I64) -> None:
    for point in range(len(points)):
        groups[point] = nearest(points[point], centres, count)[0]


@kernel
def average(points: F32, groups: I64, centres: F32, sizes: F64, scatter: F64) -> None:
    """Set each group's centre, size and sum of squared distances."""
    seen = np.zeros((SEEDS, points.shape[1]), np.float32)
    sizes[:] = 0
    scatter[:] = 0
    for point in range(len(points)):
        group = groups[point]
        if group != NO_GROUP:
            sizes[group] += 1
            for feature in range(points.shape[1]):
                if not np.isnan(points[point, feature]):
                    seen[group, feature] += 1
                    step = points[point, feature] - centres[group, feature]
                    centres[group, feature] += step / seen[group, feature]
    for point in range(len(points)):
        if groups[point] != NO_GROUP:
            scatter[groups[point]] += squared_distance(points[point], centres[groups[point]])


@kernel
def join_closest(points: F32, groups: I64, centres: F32, sizes: F64, scatter: F64) -> bool:
    """Join the two groups that are least distinct, unless all are distinct and few enough."""
    width, crowded, total = points.shape[1], -MOST_GROUPS, 0.0
    for group in range(SEEDS):
        crowded += sizes[group] >= FEWEST_MEMBERS
        total += scatter[group]
    into, other, least = 0, 0, np.inf if crowded > 0 else 1.0
    for a in range(SEEDS):
        for b in range(a if sizes[a] > 0 else 0):
            if sizes[b] > 0 and sizes[a] + sizes[b] <= LARGEST_SHARE * len(points):
                variance = (
                    (scatter[a] + scatter[b] + 4 * total / len(points)) / (sizes[a] + sizes[b] + 2) / width
                )
                by_chance = 2.5 * width * (1 / sizes[a] + 1 / sizes[b])
                apart = squared_distance(centres[a], centres[b]) / ((APART + by_chance) * variance + 1e-12)
                if apart < least:
                    into, other, least = b, a, apart
    if into == other:
        return False
    share = sizes[other] / (sizes[into] + sizes[other])
    scatter[into] += scatter[other] + share * sizes[into] * squared_distance(centres[into], centres[other])
    for feature in range(width):
        centres[into, feature] += share * (centres[other, feature] - centres[into, feature])
    sizes[into] += sizes[other]
    sizes[other] = scatter[other] = 0
    relabel(groups, other, into)
    return True


@kernel
def relabel(groups: I64, old: int, new: int) -> None:
    for point in range(len(groups)):
        if groups[point] == old:
            groups[point] = new
