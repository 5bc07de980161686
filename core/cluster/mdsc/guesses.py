"""First guesses at how to cut a micro-cluster's points in two, for EM to start from."""

import numpy as np

from driftnest.core.cluster.mdsc.mixture import BACKGROUND, WHOLE, Mixture
from driftnest.core.compiled import F32, F64, I64, kernel
from driftnest.core.compiled.vectors import projection, weighted_product
from driftnest.core.stats.selection import kth_smallest, smallest

ALONG_AXIS, ALONG_FEATURE, ROUND_NEST, BETWEEN_SEEDS, GUESSES = range(5)
NEST = 5  # the fewest points of a new micro-cluster
NEST_SEEDS, CLUMP_SEEDS = 12, 30
# Ratios of squared distances that are rare by chance in a plane: after one neighbour, and after more.
LONE_GAP, GAP = 50.0, 6.0
LINE = 0.1  # the variance across a component's axis, below which it is a line


@kernel
def guess(mixture: Mixture, members: I64, kind: int) -> F64:
    """A number for each point, negative on one side of the cut. WHOLE has been fitted to the points."""
    if kind == ROUND_NEST:
        return round_tightest_nest(mixture, members)
    if kind == BETWEEN_SEEDS:
        return between_seeds(mixture, members)
    components, sides = mixture.components, np.empty(len(members))
    direction, cut = components.axes[WHOLE], 0.0
    if kind == ALONG_FEATURE:
        direction, feature = np.zeros(len(direction), np.float32), most_bimodal_feature(mixture, members)
        direction[feature] = np.sqrt(components.precisions[WHOLE, feature])
        cut = 1.6 * mixture.random() - 0.8  # The mean itself can lie in the middle one of three blobs.
    for each, at in enumerate(members):
        sides[each] = projection(mixture.sample.rows[at], components.means[WHOLE], direction) - cut
    return sides


@kernel
def most_bimodal_feature(mixture: Mixture, members: I64) -> int:
    """The one with the least kurtosis - skewness ** 2, which is 1 for two values and 3 for a Gaussian."""
    mean, variances = mixture.components.means[WHOLE], mixture.components.variances[WHOLE]
    counts, second, third, fourth = (
        np.zeros(len(mean)),
        np.zeros(len(mean)),
        np.zeros(len(mean)),
        np.zeros(len(mean)),
    )
    for at in members:
        row = mixture.sample.rows[at]
        for feature in range(len(mean)):
            gap = np.float64(row[feature] - mean[feature])
            counts[feature] += gap == gap
            gap = gap if gap == gap else np.float64(0)
            second[feature] += gap * gap
            third[feature] += gap * gap * gap
            fourth[feature] += gap * gap * gap * gap
    best, least = 0, np.inf
    for feature in range(len(mean)):
        variance = second[feature] / counts[feature]
        score = (fourth[feature] - third[feature] ** 2 / second[feature]) / (second[feature] * variance)
        if score < least and variance > variances[feature] / 2:  # Otherwise its spread is mostly the floor.
            best, least = feature, score
    return best


@kernel
def round_tightest_nest(mixture: Mixture, members: I64) -> F64:
    """This finds one of many small blobs, where no cut in half gains anything."""
    sides, least = np.zeros(len(members)), np.inf
    metric = WHOLE if mixture.random() < 0.5 else BACKGROUND  # In its own, a row of blobs looks like stripes.
    for _ in range(NEST_SEEDS):
        near = distances_from(mixture, any_row(mixture, members), members, metric)
        reach = kth_smallest(near, NEST)
        if reach < least:
            least, limit = reach, max(1.001 * reach, 2 * kth_smallest(near, 2)) + 1e-9
            for each in range(len(members)):
                sides[each] = near[each] - limit
    return sides


@kernel
def between_seeds(mixture: Mixture, members: I64) -> F64:
    """Two seeds drawn as k-means++ draws them."""
    sides = distances_from(mixture, any_row(mixture, members), members, WHOLE)
    target, far = mixture.random() * sides.sum(), 0
    while far < len(members) - 1 and target > sides[far]:
        target -= sides[far]
        far += 1
    for each, distance in enumerate(
        distances_from(mixture, mixture.sample.rows[members[far]], members, WHOLE)
    ):
        sides[each] -= distance
    return sides


@kernel
def is_clumped(mixture: Mixture, members: I64) -> bool:
    """Whether many points have a few neighbours far nearer than all others.

    Then they hold more small blobs than a cut in two can show, and are cut anyway until it can. Repeated
    rows and rows that came close together do not count, nor do points on a line, where such gaps are common.
    """
    components, sample, clumped = mixture.components, mixture.sample, 0
    if components.width == 1 or components.rests[WHOLE] < LINE or len(members) < CLUMP_SEEDS:
        return False
    step = 4 * (components.floors * components.precisions[WHOLE]).sum()
    for tried in range(CLUMP_SEEDS):
        if tried == CLUMP_SEEDS // 3 and clumped == 0:
            return False
        seed = members[int(mixture.random() * len(members))]
        near = distances_from(mixture, sample.rows[seed], members, WHOLE)
        for each, at in enumerate(members):
            near[each] = near[each] if abs(at - seed) > 8 else np.inf
        nearest, found = smallest(near, 8), False
        for rank in range(1, len(nearest)):
            inner = near[nearest[rank - 1]]
            found = found or (
                inner > 0 and near[nearest[rank]] > (LONE_GAP if rank == 1 else GAP) * max(inner, step)
            )
        clumped += found
    return clumped > CLUMP_SEEDS / 5


@kernel
def any_row(mixture: Mixture, members: I64) -> F32:
    row: F32 = mixture.sample.rows[members[int(mixture.random() * len(members))]]
    return row


@kernel
def distances_from(mixture: Mixture, seed: F32, members: I64, k: int) -> F64:
    """Squared, in the standard deviations of component k."""
    distances, precisions = np.empty(len(members)), mixture.components.precisions[k]
    for each, at in enumerate(members):
        row = mixture.sample.rows[at]
        distances[each] = weighted_product(row, row, seed, precisions)
    return distances
