"""First guesses at how to cut a micro-cluster's points in two, for EM to start from."""

import numpy as np

from driftnest.core.cluster.mdsc.batch import ALONG, Batch, distances_from
from driftnest.core.cluster.mdsc.mixture import BACKGROUND, WHOLE, Mixture
from driftnest.core.compiled import F32, F64, kernel
from driftnest.core.stats.selection import kth_smallest, smallest

ALONG_AXIS, ALONG_FEATURE, ROUND_NEST, BETWEEN_SEEDS, GUESSES = range(5)
NEST = 5  # the fewest points of a new micro-cluster
NEST_SEEDS, CLUMP_SEEDS = 12, 30
# Ratios of squared distances that are rare by chance in a plane: after one neighbour, and after more.
LONE_GAP, GAP = 50.0, 6.0
STRANDED = 0.35  # nats a point, by which nearest neighbours must beat a component; a filled disc gives less
LINE = 0.1  # the variance across a component's axis, below which it is a line


@kernel
def guess(mixture: Mixture, batch: Batch, whole: F32, kind: int) -> F64:
    """A number for each point, negative on one side of the cut. `whole` holds WHOLE's measures."""
    if kind == ROUND_NEST:
        return round_tightest_nest(mixture, batch)
    if kind == BETWEEN_SEEDS:
        return between_seeds(mixture, batch)
    components, values, cut = mixture.components, whole[ALONG], 0.0
    if kind == ALONG_FEATURE:
        feature = most_bimodal_feature(mixture, batch)
        # The mean itself can lie in the middle one of three blobs.
        off_centre = (1.6 * mixture.random() - 0.8) * np.sqrt(components.variances[WHOLE, feature])
        values, cut = batch.columns[feature], components.means[WHOLE, feature] + off_centre
    sides = np.empty(len(values))
    for each, value in enumerate(values):
        sides[each] = value - cut
    return sides


@kernel
def most_bimodal_feature(mixture: Mixture, batch: Batch) -> int:
    """The one with the least kurtosis - skewness ** 2, which is 1 for two values and 3 for a Gaussian."""
    best, least = 0, np.inf
    for feature in range(len(batch.columns)):
        mean, count = mixture.components.means[WHOLE, feature], 0
        second = third = fourth = np.float64(0)
        for value in batch.columns[feature]:
            if value == value:
                gap, count = np.float64(value - mean), count + 1
                second, third, fourth = second + gap**2, third + gap**3, fourth + gap**4
        score = count * (fourth - third**2 / second) / second**2
        # A feature whose spread is mostly the floor does not count.
        if score < least and second > count * mixture.components.variances[WHOLE, feature] / 2:
            best, least = feature, score
    return best


@kernel
def round_tightest_nest(mixture: Mixture, batch: Batch) -> F64:
    """This finds one of many small blobs, where no cut in half gains anything."""
    sides, least = np.zeros(len(batch.places)), np.inf
    metric = WHOLE if mixture.random() < 0.5 else BACKGROUND  # In its own, a row of blobs looks like stripes.
    for _ in range(min(NEST_SEEDS, len(sides) // NEST)):
        near = distances_from(batch, any_point(mixture, batch), mixture.components.precisions[metric])
        reach = kth_smallest(near, NEST)
        if reach < least:
            least, limit = reach, max(1.001 * reach, 2 * kth_smallest(near, 2)) + 1e-9
            for each in range(len(sides)):
                sides[each] = near[each] - limit
    return sides


@kernel
def between_seeds(mixture: Mixture, batch: Batch) -> F64:
    """Two seeds drawn as k-means++ draws them."""
    precisions = mixture.components.precisions[WHOLE]
    sides = distances_from(batch, any_point(mixture, batch), precisions)
    target, far = mixture.random() * sides.sum(), 0
    while far < len(sides) - 1 and target > sides[far]:
        target -= sides[far]
        far += 1
    for each, distance in enumerate(distances_from(batch, far, precisions)):
        sides[each] -= distance
    return sides


@kernel
def is_clumped(mixture: Mixture, batch: Batch) -> bool:
    """Whether the points hold more small blobs or strands than a cut in two can show.

    Then they are cut anyway until it can. Many points of blobs have a few neighbours far nearer than all
    others. In a plane, points of strands have nearer neighbours than WHOLE's density would give them.
    Repeated rows and rows that came close together do not count, nor do points on a line.
    """
    components, places, clumped, excess = mixture.components, batch.places, 0, 0.0
    if components.width == 1 or components.rests[WHOLE] < LINE or len(places) < CLUMP_SEEDS:
        return False
    step = 4 * (components.floors * components.precisions[WHOLE]).sum()
    area = np.sqrt(components.stretches[WHOLE] * components.rests[WHOLE])
    in_plane = components.width == 2 and len(batch.incomplete) == 0
    limit = STRANDED if in_plane and len(places) > 2 * CLUMP_SEEDS else np.inf
    for tried in range(CLUMP_SEEDS):
        if tried == CLUMP_SEEDS // 3 and clumped == 0 and excess < tried * limit / 2:
            return False
        seed = any_point(mixture, batch)
        near, others = distances_from(batch, seed, components.precisions[WHOLE]), 0
        for each in range(len(places)):
            apart = abs(places[each] - places[seed]) > 8
            near[each], others = near[each] if apart else np.inf, others + apart
        nearest, found = smallest(near, 8), False
        for rank in range(1, len(nearest)):
            inner, outer = near[nearest[rank - 1]], near[nearest[rank]]
            found = found or (inner > 0 and outer > (LONE_GAP if rank == 1 else GAP) * max(inner, step))
        clumped += found
        if (
            limit < np.inf
        ):  # The log of the density by the third neighbour (Kozachenko and Leonenko), less WHOLE's
            distance = components.distance(WHOLE, batch.rows[places[seed]])
            excess += np.log(2 * 2.5 * area / (others * (near[nearest[2]] + step)))
            excess += components.exponent * np.log(1 + distance / components.freedom)
    return clumped > CLUMP_SEEDS / 5 or excess > CLUMP_SEEDS * limit


@kernel
def any_point(mixture: Mixture, batch: Batch) -> int:
    return int(mixture.random() * len(batch.places))
