"""The outlier buffer: nests in it hatch into micro-clusters, and a thin haze is background noise."""

import numpy as np

from driftnest.core.cluster.mdsc.bells import COUNT, VARIANCE, distance
from driftnest.core.cluster.mdsc.colony import Colony
from driftnest.core.cluster.mdsc.micro import BUFFER, NONE, MicroClusters
from driftnest.core.cluster.mdsc.nests import WHOLE
from driftnest.core.cluster.mdsc.sample import Sample
from driftnest.core.compiled import F32, I32, kernel

RUN = 5  # outliers in a row that hatch at once
SMALLEST_BIRTH = 6
SMALL = 12  # a nest under this size cannot be searched for nests of its own
LARGE = 24  # and one of this size hatches however wide it is
LARGEST_BUFFER = 128
COMPACT = 2.0  # the log of the ratio of variances up to which a small nest is like its nearest neighbour
HAZE = 1.6  # and from which a bell is a haze over another
WALK_HAZE = 3.0  # more on a walk, whose sparse places are episodes rather than noise
HAZE_COVER = 2.0  # the weight that a haze must cover, for each unit of its own
STANDOUT = 1.2  # the log of how much denser than the background a micro-cluster must be
WALK_WIDTH = 0.75  # a few steps of a walk understate its width: add this share of the usual variance


@kernel
def hatch_run(colony: Colony) -> int:
    """Make a micro-cluster of the last few points, all outliers, if they lie together."""
    sample = colony.sample(BUFFER, colony.recent.find(BUFFER, RUN))
    return hatch(colony, sample, WHOLE) if is_compact(colony, sample, WHOLE) else NONE


@kernel
def search_buffer(colony: Colony) -> None:
    """Hatch the buffer's nests, densest first. If what is left is a haze, it is the background."""
    micros, nests, recent = colony.micros, colony.nests, colony.recent
    while True:
        places = recent.find(BUFFER, LARGEST_BUFFER)
        micros.weights[BUFFER] = colony.buffered = 0
        if len(places) < SMALLEST_BIRTH:
            return
        sample, nest = colony.sample(BUFFER, places), WHOLE
        span = recent.age_of(places[-1]) + 1 if len(places) == LARGEST_BUFFER else len(recent.owners)
        weight = len(places) * micros.total / min(span, micros.now)
        if is_haze(micros, sample.origin, nests.precisions[WHOLE], nests.volumes[WHOLE], weight):
            table = nests.tables[WHOLE]
            micros.form(BUFFER, sample.origin, table[VARIANCE], table[COUNT], weight)
            colony.buffered, nest = len(places), densest_nest(colony, sample, weight)
        elif len(places) < LARGE:
            sample = colony.sample(BUFFER, round_newest(colony, places))
            nest = WHOLE if len(sample.places) >= SMALLEST_BIRTH else NONE
        if nest == NONE or hatch(colony, sample, nest) == NONE:
            return


@kernel
def round_newest(colony: Colony, places: I32) -> I32:
    """The outliers that lie round the newest one, as long as they are most of the latest."""
    micros, rows = colony.micros, colony.recent.rows
    nearest, count = micros.nearest(rows[places[0]]), 0
    for point in range(len(places) if nearest != NONE else 0):
        if (
            distance(rows[places[point]], rows[places[0]], micros.precisions[nearest])
            < micros.reaches[nearest]
        ):
            places[count], count = places[point], count + 1
        elif count < 0.7 * point:
            break
    return places[:count]


@kernel
def densest_nest(colony: Colony, sample: Sample, weight: float) -> int:
    """A nest that stands out of a haze, or NONE."""
    nests, dense = colony.nests, WHOLE
    if not nests.find(sample, colony.micros.floors, 0.7) > 1:
        return NONE
    for nest in range(nests.count):
        if nests.sizes[nest] >= RUN and nests.volumes[nest] < nests.volumes[dense]:
            dense = nest
    size, volume = nests.sizes[dense], nests.volumes[dense]
    stands_out = (nests.volumes[WHOLE] - volume) / 2 + np.log(size / nests.sizes[WHOLE]) > STANDOUT
    if not stands_out or (size < LARGE and not is_compact(colony, sample, dense)):
        return NONE
    hazy = is_haze(colony.micros, nests.centre(dense, sample), nests.precisions[dense], volume, weight)
    return NONE if hazy else dense


@kernel
def is_compact(colony: Colony, sample: Sample, nest: int) -> bool:
    nearest = colony.micros.nearest(colony.nests.centre(nest, sample))
    return nearest == NONE or colony.micros.wider_by(colony.nests.volumes[nest], nearest) < COMPACT


@kernel
def is_haze(micros: MicroClusters, centre: F32, precisions: F32, volume: float, weight: float) -> bool:
    """Whether a bell is a thin spread over far denser ones, which hold most of the points."""
    covered = 0.0
    for micro in range(1, micros.used):
        if micros.wider_by(volume, micro) > HAZE + WALK_HAZE * (1 - micros.trust):
            inside = distance(micros.centres[micro], centre, precisions) < 2 * len(centre) + 6
            covered += inside * micros.weights[micro]
    return covered > HAZE_COVER * weight


@kernel
def hatch(colony: Colony, sample: Sample, nest: int) -> int:
    micros, size = colony.micros, colony.nests.sizes[nest]
    micro = micros.vacancy()
    if micro == NONE:
        return NONE
    usual = usual_variance(micros)
    colony.settle(micro, BUFFER, sample, nest, size)
    if nest != WHOLE:  # A clump in a haze may be chance: it must draw more points before it gets an id.
        colony.search_after(micro, float(SMALL))
    elif size < SMALL:
        micros.proven[micro] = True
        for feature in range(len(micros.floors)):
            micros.variances[micro, feature] += WALK_WIDTH * (1 - colony.walk.freshness()) ** 2 * usual
        micros.shape(micro)
    return micro


@kernel
def usual_variance(micros: MicroClusters) -> float:
    """The weighted geometric mean, over micro-clusters, of the variance of the average feature."""
    logs, weight = 0.0, 1e-9
    for micro in range(1, micros.used):
        total = 1e-9
        for variance in micros.variances[micro]:
            total += variance / len(micros.floors)
        logs, weight = logs + micros.weights[micro] * np.log(total), weight + micros.weights[micro]
    return float(np.exp(logs / weight))
