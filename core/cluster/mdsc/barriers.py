"""The two things that part neighbouring micro-clusters: a valley, and a step in density.

Each takes more evidence to part a cluster than to keep two apart, which is what steadies ids.
"""

import numpy as np

from driftnest.core.cluster.mdsc.micro import MicroClusters
from driftnest.core.cluster.mdsc.trails import Trails
from driftnest.core.compiled import kernel

DEEP = 0.82  # pheromone under this share of the lower peak's is a valley, if that is not chance
CROWD_DEEPER = 0.25  # among many micro-clusters, which give chance many trails, it must be deeper
CUT_CERTAINTY = 1.9  # standard errors
CUT_DOUBT = 8.4  # pheromone added to the variance, since a young trail is looked at many times
JOIN_MARGIN = 0.09
JOIN_CERTAINTY = 0.29
JOIN_PHEROMONE = 4.7
CLOSE = 13.0  # ends whose gap is under this are expected to have no valley
APART = 9.3  # and with this much more, an empty one
PRIOR = 4.1  # the pheromone that stands for that expectation
APART_PRIOR = 7.2
BESIDE_STEP = 1.6  # the log of the ratio of variances that parts a sparse bell from a dense one beside it
WALK_STEP = 0.55  # the same on a walk, whose valleys say little
NESTED_STEP = 2.1  # or from one at its very centre, where heavy tails look the same
CROWD_STEP = 0.97
STEP_HOLD = 0.52  # the share of that step that keeps two clusters apart
PEAK_STEP = 0.4
SUBSTANTIAL = 0.02  # a bell with less of the weight than this is a border, however sparse


@kernel
def pheromone(trails: Trails, micro: int, trail: int, together: bool) -> tuple[float, float, float]:
    """A trail's profile. While it has seen few points, the gap between its ends speaks for it."""
    here, valley, there = trails.profile(micro, trail)
    expected = min(max(1 - (trails.gap(micro, trail) - CLOSE) / APART, 0.0), 1.0)
    prior = PRIOR + APART_PRIOR * (1 - expected)
    return here + prior, valley + prior * expected * (1 if together else 0.5), there + prior


@kernel
def is_valley(micros: MicroClusters, a: int, b: int, valley: float, end: float, climb: float) -> bool:
    """`end` is the pheromone at the lower side's end, and that side's peak is `climb` times higher."""
    crowd, peak = max(micros.crowds[a], micros.crowds[b]), end * climb
    deep, error = (
        DEEP - CROWD_DEEPER * crowd,
        np.sqrt(0.67 * (valley + peak * climb + CUT_DOUBT) / micros.trust),
    )
    if micros.slots[a] == micros.slots[b]:
        return bool(valley < min(deep * peak, peak - CUT_CERTAINTY * error))
    level = min((deep + JOIN_MARGIN) * peak, peak - JOIN_CERTAINTY * error)
    return bool(end < JOIN_PHEROMONE or valley < level)


@kernel
def is_step(micros: MicroClusters, a: int, b: int) -> bool:
    """Whether one micro-cluster is a far denser patch within the other, or at its edge."""
    dense, sparse = (a, b) if micros.volumes[a] < micros.volumes[b] else (b, a)
    hold = 1.0 if micros.slots[a] == micros.slots[b] else STEP_HOLD
    if min(micros.weights[a], micros.weights[b]) < hold * SUBSTANTIAL * micros.total:
        return False
    beside = micros.distance(dense, micros.centres[sparse]) > micros.freedoms[dense] + 1.6
    step = hold * (WALK_STEP + (BESIDE_STEP - WALK_STEP) * micros.trust if beside else NESTED_STEP)
    if micros.freedoms[dense] < 3:  # The bells that tile a flat shape come in all sizes.
        step += CROWD_STEP * micros.crowds[dense]
    wider = micros.wider_by(float(micros.volumes[sparse]), dense)
    return wider > step and micros.denser_by(dense, sparse) > PEAK_STEP * step
