"""Some recent points laid out feature by feature, so that loops over the points are vectorised."""

from typing import NamedTuple

import numpy as np

from driftnest.core.cluster.mdsc.rows import filled
from driftnest.core.compiled import F32, I32, kernel


class Sample(NamedTuple):
    values: F32  # by feature and point: offsets from `origin`, and 0 for a missing value
    known: F32  # the same shape: 1 where there is a value
    origin: F32  # the sample's mean
    places: I32  # where each point is among the recent ones
    homes: I32  # each point's nest
    zeros: F32
    ones: F32


@kernel
def take_sample(rows: F32, places: I32, travel: F32) -> Sample:
    """The rows at `places`, moved on by `travel`."""
    count, width = len(places), len(travel)
    values, known = np.empty((width, count), np.float32), np.empty((width, count), np.float32)
    origin = filled(width, 0.0)
    for feature in range(width):
        total, present = 0.0, 1e-9
        for point in range(count):
            value = rows[places[point], feature]
            values[feature, point], known[feature, point] = value if value == value else 0, value == value
            total, present = total + values[feature, point], present + known[feature, point]
        mean = np.float32(total / present)
        for point in range(count):
            values[feature, point] -= mean * known[feature, point]
        origin[feature] = mean + travel[feature]
    homes = np.empty(count, np.int32)
    return Sample(values, known, origin, places, homes, filled(count, 0.0), filled(count, 1.0))


@kernel
def measure(sample: Sample, centre: F32, precisions: F32, with_volume: bool, costs: F32) -> None:
    """Each point's distance from a bell's centre or, `with_volume`, its cost under the bell."""
    for point in range(len(costs)):
        costs[point] = 0
    for feature in range(len(centre)):
        values, known = sample.values[feature], sample.known[feature]
        middle, precision = centre[feature], precisions[feature]
        volume = -np.log(precision) if with_volume else np.float32(0)
        for point in range(len(costs)):
            gap = values[point] - middle
            costs[point] += known[point] * (precision * gap * gap + volume)


@kernel
def point_of(sample: Sample, point: int) -> F32:
    row = filled(len(sample.origin), 0.0)
    for feature in range(len(row)):
        row[feature] = sample.values[feature, point]
    return row
