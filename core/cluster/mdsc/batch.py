"""Points of the sample, laid out feature by feature, so that each step runs over many points at once."""

from typing import NamedTuple

import numpy as np

from driftnest.core.cluster.mdsc.components import Components
from driftnest.core.cluster.mdsc.sample import Sample
from driftnest.core.compiled import F32, F64, I64, kernel
from driftnest.core.stats.moments import ZERO

# Rows of a component's measures: as in `Components.measure`, and the projection on its axis.
DISTANCE, COST, ALONG = range(3)
TILE = 16  # features that are copied together: a cache line


class Batch(NamedTuple):
    rows: F32  # the whole sample
    places: I64  # of the batch's points in it
    incomplete: I64  # those of its points that have a NaN
    columns: F32  # by feature, then point
    work: F32  # room for `fitting`: a row of zeros and two more
    sums: F32  # and for its sums


@kernel
def gather(sample: Sample, places: I64) -> Batch:
    rows, count, missing = sample.rows, len(places), 0
    columns, incomplete = np.empty((rows.shape[1], count), np.float32), np.empty(count, np.int64)
    for each, at in enumerate(places):
        incomplete[missing] = each
        missing += sample.complete[at] == 0
    for start in range(0, len(columns), TILE):
        for each in range(count):
            at = places[each]
            for feature in range(start, min(start + TILE, len(columns))):
                columns[feature, each] = rows[at, feature]
    work, sums = np.zeros((3, count), np.float32), np.empty((4, len(columns)), np.float32)
    return Batch(rows, places, incomplete[:missing], columns, work, sums)


@kernel
def measure(components: Components, k: int, batch: Batch) -> F32:
    """`Components.measure` of every point."""
    measures = np.zeros((3, len(batch.places)), np.float32)
    distances, costs, alongs = measures[DISTANCE], measures[COST], measures[ALONG]
    for feature in range(len(batch.columns)):
        column, mean = batch.columns[feature], components.means[k, feature]
        precision, axis = components.precisions[k, feature], components.axes[k, feature]
        for each in range(len(column)):
            gap = column[each] - mean
            gap = gap if gap == gap else ZERO
            distances[each] += precision * gap * gap
            alongs[each] += axis * gap
    across, less = np.float32(components.forms[k, 0]), np.float32(components.forms[k, 1])
    factor, freedom = np.float32(components.factors[k]), np.float32(components.freedom)
    for each in range(len(distances)):
        distances[each] = max(across * distances[each] - less * alongs[each] * alongs[each], ZERO)
        costs[each] = factor * (freedom + distances[each])
    for each in batch.incomplete:
        distances[each], costs[each] = components.measure_marginal(k, batch.rows[batch.places[each]])
    return measures


@kernel
def distances_from(batch: Batch, seed: int, precisions: F32) -> F64:
    """From one of the points, squared, over the features that both have."""
    distances = np.zeros(len(batch.places))
    for feature in range(len(precisions)):
        column, precision = batch.columns[feature], precisions[feature]
        origin = column[seed]
        for each in range(len(column)):
            term = precision * (column[each] - origin) * (column[each] - origin)
            distances[each] += term if term == term else ZERO
    return distances


@kernel
def sort_by_key(keys: I64, count: int) -> tuple[I64, I64]:
    """A counting sort: the places of key k are `places[starts[k] : starts[k + 1]]`."""
    starts, places = np.zeros(count + 2, np.int64), np.empty(len(keys), np.int64)
    for key in keys:
        starts[key + 2] += 1
    for key in range(2, len(starts)):
        starts[key] += starts[key - 1]
    for place, key in enumerate(keys):
        places[starts[key + 1]] = place
        starts[key + 1] += 1
    return starts, places
