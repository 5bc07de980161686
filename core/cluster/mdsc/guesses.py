"""First guesses at how a sample falls into nests. Each writes the sample's `homes`."""

import numpy as np

from driftnest.core.cluster.mdsc.rows import filled
from driftnest.core.cluster.mdsc.sample import Sample, measure, point_of
from driftnest.core.compiled import F32, kernel
from driftnest.core.compiled.vectors import weighted_product

MOST_NESTS = 8
CROWD_SEEDS = 6
DIP = 0.68  # a histogram is cut where it falls to this share of the peaks on both sides
DIP_CERTAINTY = 1.6


@kernel
def along_length(sample: Sample, start: int) -> F32:
    """Positions along the direction in which the sample is longest, by power iteration from a point."""
    direction, positions = point_of(sample, start), sample.zeros
    for _ in range(4):
        positions, length = filled(len(positions), 0.0), 1e-30
        for part in direction:
            length += abs(part)
        for feature in range(len(direction)):
            values, part = sample.values[feature], np.float32(direction[feature] / length)
            for point in range(len(positions)):
                positions[point] += part * values[point]
        for feature in range(len(direction)):
            values = sample.values[feature]
            direction[feature] = weighted_product(values, positions, sample.zeros, sample.ones)
    return positions


@kernel
def total_deviation(positions: F32) -> float:
    total = np.float32(1e-30)
    for position in positions:
        total += abs(position)
    return float(total)


@kernel
def flattest_feature(sample: Sample, counts: F32, precisions: F32) -> int:
    """The feature whose values are least heaped at the centre."""
    chosen, best = 0, 0.0
    for feature in range(len(counts)):
        deviation = total_deviation(sample.values[feature]) / (counts[feature] + 1)
        if deviation * deviation * precisions[feature] > best:
            chosen, best = feature, deviation * deviation * precisions[feature]
    return chosen


@kernel
def slice_up(sample: Sample, positions: F32, nests: int, at_dips: bool) -> int:
    """Cut positions about zero at the dips of their histogram, or else into `nests` even slices.

    Gives the number of slices. The histogram is half as wide again as an even spread of the points.
    """
    homes, bins = sample.homes, min(max(int(3 * np.sqrt(len(positions))), 8), 48)
    narrowing = len(positions) / (6 * total_deviation(positions))
    heaps, slices = filled(bins + 2, 0.0), filled(bins, 0.0)
    for point in range(len(positions)):
        home = homes[point] = int(min(max((0.5 + positions[point] * narrowing) * bins, 0.0), bins - 1.0))
        heaps[home] += 1
        heaps[home + 1] += 2
        heaps[home + 2] += 1
    cuts = mark_dips(heaps[1:-1], slices) if at_dips else 0
    for place in range(1, bins):
        even = min(max((1.5 * (place + 0.5) / bins - 0.25) * nests, 0.0), nests - 1.0)
        slices[place] = slices[place - 1] + slices[place] if cuts else int(even)
    for point in range(len(positions)):
        homes[point] = slices[homes[point]]
    return cuts + 1 if cuts else nests


@kernel
def mark_dips(heaps: F32, marks: F32) -> int:
    cuts, peak, dip = 0, 0.0, 0
    for place in range(len(heaps)):
        side = min(peak, heaps[place])
        if heaps[dip] < min(DIP * side, side - DIP_CERTAINTY * np.sqrt(side)) and cuts + 1 < MOST_NESTS:
            marks[dip] = 1
            cuts, peak, dip = cuts + 1, heaps[place], place
        elif heaps[place] > peak:
            peak, dip = heaps[place], place
        elif heaps[place] < heaps[dip]:
            dip = place
    return cuts


@kernel
def mean_below(distances: F32, limit: float) -> float:
    total = inside = 0.0
    for far in distances:
        total, inside = total + far * (far <= limit), inside + (far <= limit)
    return total / inside


@kernel
def round_crowd(sample: Sample, precisions: F32) -> None:
    """Cut out the points round the most crowded of the newest few."""
    homes = sample.homes
    distances, tightest = filled(len(homes), 0.0), np.inf
    for seed in range(min(CROWD_SEEDS, len(homes))):
        measure(sample, point_of(sample, seed), precisions, False, distances)
        radius = mean_below(distances, mean_below(distances, np.inf))
        crowding = mean_below(distances, radius)
        if crowding < tightest or seed == 0:
            tightest = crowding
            for point in range(len(homes)):
                homes[point] = distances[point] <= radius


@kernel
def round_seeds(sample: Sample, precisions: F32, nests: int) -> None:
    """Give each point to the nearest of several seeds, which are drawn far apart, as in k-means++."""
    homes = sample.homes
    distances, nearest, seed = filled(len(homes), 0.0), filled(len(homes), np.inf), 0
    for nest in range(nests):
        measure(sample, point_of(sample, seed), precisions, False, distances)
        total = 0.0
        for point in range(len(homes)):
            if distances[point] < nearest[point] or nest == 0:
                nearest[point], homes[point] = distances[point], nest
            total += nearest[point]
        seed, left = 0, total * (nest * 5 % 8 + 0.5) / 8
        while left > nearest[seed] and seed + 1 < len(homes):
            left, seed = left - nearest[seed], seed + 1
