"""First guesses at how a sample falls into nests. Each writes a nest number for every point."""

import numpy as np

from driftnest.core.compiled import F32, I32, kernel
from driftnest.core.mdsc.bells import copy_row
from driftnest.core.mdsc.sample import VALUES, copy_point, filled, measure
from driftnest.core.vectors import weighted_product

SEEDS = 6
SPREAD = 6.0
BINS = 3.0
DIP = 0.67
DIP_CERTAINTY = 1.6


@kernel
def slice_up(positions: F32, nests: int, at_dips: bool, homes: I32) -> int:
    """Cut positions about zero into slices, and count them.

    The cuts are at the dips of their histogram if asked and there are any, and otherwise even.
    """
    total = 1e-30
    for position in positions:
        total += abs(position)
    stretch, bins = len(positions) / (SPREAD * total), min(max(int(BINS * np.sqrt(len(positions))), 8), 48)
    heaps, slices = filled(bins + 2, 0.0), filled(bins, 0.0)
    for point in range(len(positions)):
        home = homes[point] = int(min(max((0.5 + positions[point] * stretch) * bins, 0.0), bins - 1.0))
        heaps[home], heaps[home + 1], heaps[home + 2] = heaps[home] + 1, heaps[home + 1] + 2, heaps[home + 2] + 1
    cuts, peak, dip = 0, 0.0, 0
    for place in range(bins if at_dips else 0):
        heap, lower = heaps[place + 1], min(peak, heaps[place + 1])
        if heaps[dip + 1] < DIP * lower and lower - heaps[dip + 1] > DIP_CERTAINTY * np.sqrt(lower) and cuts < 7:
            cuts, peak, dip, slices[dip] = cuts + 1, heap, place, 1
        elif heap > peak:
            peak, dip = heap, place
        elif heap < heaps[dip + 1]:
            dip = place
    for place in range(1, bins):
        even = min(max((0.5 + ((place + 0.5) / bins - 0.5) * SPREAD / 4) * nests, 0.0), nests - 1.0)
        slices[place] = slices[place - 1] + slices[place] if cuts else int(even)
    for point in range(len(positions)):
        homes[point] = slices[homes[point]]
    return cuts + 1 if cuts else nests


@kernel
def along_length(sample: F32, start: int) -> F32:
    """Positions along the direction in which the sample is longest, by power iteration from a point."""
    _, width, count = sample.shape
    direction, zeros, ones = filled(width, 0.0), filled(count, 0.0), filled(count, 1.0)
    copy_point(sample, start, direction)
    positions = zeros
    for _ in range(4):
        positions, length = filled(count, 0.0), 1e-30
        for part in direction:
            length += abs(part)
        for feature in range(width):
            values, part = sample[VALUES, feature], np.float32(direction[feature] / length)
            for point in range(count):
                positions[point] += part * values[point]
        for feature in range(width):
            direction[feature] = weighted_product(sample[VALUES, feature], positions, zeros, ones)
    return positions


@kernel
def along_flattest(sample: F32, counts: F32, precisions: F32) -> F32:
    """Positions along the feature whose values are least heaped at the centre."""
    chosen, best = 0, 0.0
    for feature in range(len(counts)):
        deviation = np.float32(0)
        for value in sample[VALUES, feature]:
            deviation += abs(value)
        flatness = (deviation / (counts[feature] + 1)) ** 2 * precisions[feature]
        if flatness > best:
            chosen, best = feature, flatness
    return sample[VALUES, chosen]


@kernel
def mean_below(distances: F32, limit: float) -> float:
    total = inside = 0.0
    for far in distances:
        total, inside = total + far * (far <= limit), inside + (far <= limit)
    return total / inside


@kernel
def round_crowd(sample: F32, precisions: F32, homes: I32) -> None:
    """Cut out the points round the most crowded of the newest few."""
    _, width, count = sample.shape
    centre, distances, tightest = filled(width, 0.0), filled(count, 0.0), np.inf
    for seed in range(min(SEEDS, count)):
        copy_point(sample, seed, centre)
        measure(sample, centre, precisions, False, distances)
        radius = mean_below(distances, mean_below(distances, np.inf))
        crowding = mean_below(distances, radius)
        if crowding < tightest:
            tightest = crowding
            for point in range(count):
                homes[point] = distances[point] <= radius


@kernel
def round_seeds(sample: F32, precisions: F32, nests: int, homes: I32) -> None:
    """Give each point to the nearest of several seeds, which are drawn far apart, as in k-means++."""
    _, width, count = sample.shape
    centre, distances, nearest, seed = filled(width, 0.0), filled(count, 0.0), filled(count, np.inf), 0
    for nest in range(nests):
        copy_point(sample, seed, centre)
        measure(sample, centre, precisions, False, distances)
        total = 0.0
        for point in range(count):
            if distances[point] < nearest[point]:
                nearest[point], homes[point] = distances[point], nest
            total += nearest[point]
        seed, left = 0, total * ((nest + 1) * 0.618 % 1)
        while left > nearest[seed] and seed + 1 < count:
            left, seed = left - nearest[seed], seed + 1
