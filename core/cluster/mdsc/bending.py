"""Finds the features that are skewed within micro-clusters, and bends them until they are not."""

import numpy as np

from driftnest.core.cluster.mdsc.mixture import BACKGROUND, BACKGROUND_WIDTH, FIRST, Mixture
from driftnest.core.cluster.mdsc.refitting import SMALLEST_SAMPLE
from driftnest.core.cluster.mdsc.skew import let_out, pull_in
from driftnest.core.compiled import F32, kernel
from driftnest.core.stats.moments import ZERO

FARTHEST = np.float32(9)  # variances that one point counts for
CHANCE = 1.5  # over the root of the points: two standard errors of a Gaussian's lean
SHARPER, SHARPEST = 4.0, 8.0  # a bend changes by the first factor, and grows only while under the second
STRAIGHT = 0.04  # a curvature under which a bend mends no skew, and only squeezes far clusters
FIRST_BEND = 3.0  # over the feature's standard deviation
TWO_MODES = 2.1  # kurtosis - skewness ** 2, which is 1 for two values and 3 for a Gaussian
COARSE = 0.01  # the floor of a feature whose steps would be lost under it, if they were pulled in


@kernel
def revise_bends(mixture: Mixture) -> bool:
    """Take each feature one step towards symmetry. True if any has changed.

    Bends grow only on the first sample. Later, a lean is more often a centre that lags behind its points.
    """
    skew, young = mixture.skew, mixture.now <= SMALLEST_SAMPLE
    if not young and not skew.bent:
        return False
    components, knees, bends, changed = mixture.components, skew.knees.copy(), skew.bends.copy(), False
    chance = CHANCE / np.sqrt(mixture.sample.size)
    for feature, lean in enumerate(leans(mixture)):
        bend, excess = bends[feature], abs(lean) - chance
        if bend != 0 and bend * lean < abs(bend) * chance and curvature(mixture, feature) < STRAIGHT:
            bends[feature] = 0
        elif bend * lean < 0 < excess:
            bends[feature] = bend / SHARPER if abs(bend) > SHARPER / 2 else 0
        elif young and excess > 0 and 0 < abs(bend) < SHARPEST:
            bends[feature] = bend * SHARPER
        elif young and bend == 0 and excess > mixture.parameters.lean and is_smooth(mixture, feature):
            spread = np.sign(lean) * np.sqrt(components.variances[BACKGROUND, feature] / BACKGROUND_WIDTH)
            knees[feature], bends[feature] = near_edge(mixture, feature, np.sign(lean)), FIRST_BEND / spread
        changed = changed or bends[feature] != bend
    if changed:
        rebend(mixture, knees, bends)
    return changed


@kernel
def leans(mixture: Mixture) -> F32:
    """Each feature's mean of z * |z|, where z is a point's standard score in its micro-cluster."""
    components, sample = mixture.components, mixture.sample
    means, share = np.zeros(components.width, np.float32), np.float32(1 / sample.size)
    for at in range(sample.size):
        k, row = sample.owners[at], sample.rows[at]
        centre, precisions = components.means[k], components.precisions[k]
        for feature in range(len(row) if k != BACKGROUND else 0):
            gap = row[feature] - centre[feature]
            lean = max(min(gap * abs(gap) * precisions[feature], FARTHEST), -FARTHEST)
            means[feature] += share * lean if gap == gap else ZERO
    return means


@kernel
def is_smooth(mixture: Mixture, feature: int) -> bool:
    """Not if a lean comes from coarse steps, or from a second mode, whose gap a bend would close."""
    components, sample = mixture.components, mixture.sample
    gaps, count = np.empty(sample.size), 0
    for at in range(sample.size):
        gaps[count] = sample.rows[at, feature] - components.means[sample.owners[at], feature]
        count += sample.owners[at] != BACKGROUND and gaps[count] == gaps[count]
    mean, second, third, fourth = gaps[:count].sum() / count, 0.0, 0.0, 0.0
    for gap in gaps[:count]:
        second, third = second + (gap - mean) ** 2, third + (gap - mean) ** 3
        fourth += (gap - mean) ** 4
    kurtosis = count * fourth / second**2
    # In a plane a split is cheap, and finds a second mode first.
    one_mode = components.width <= 2 or kurtosis - count * third**2 / second**3 > TWO_MODES
    return bool(one_mode and components.floors[feature] < COARSE)


@kernel
def near_edge(mixture: Mixture, feature: int, tail: float) -> float:
    """The value farthest from the tail, outliers aside. A knee among the points would make a valley."""
    sample, edge = mixture.sample, np.inf
    for at in range(sample.size):
        value = tail * sample.rows[at, feature]
        edge = value if value < edge and sample.owners[at] != BACKGROUND else edge
    return tail * edge


@kernel
def curvature(mixture: Mixture, feature: int) -> float:
    """How lopsided a micro-cluster's two standard deviations are when unbent, as a mean over points."""
    components, knee, bend = mixture.components, mixture.skew.knees[feature], mixture.skew.bends[feature]
    total = weight = 0.0
    for k in range(FIRST, mixture.used):
        if mixture.is_live(k):
            mean, spread = components.means[k, feature], np.sqrt(components.variances[k, feature])
            low, high = let_out(mean - spread, knee, bend), let_out(mean + spread, knee, bend)
            total += components.weights[k] * abs(low + high - 2 * let_out(mean, knee, bend)) / (high - low)
            weight += components.weights[k]
    return total / weight


@kernel
def rebend(mixture: Mixture, knees: F32, bends: F32) -> None:
    """Bring the sample under new bends, and each micro-cluster too, as if they were straight within it."""
    components, sample, skew = mixture.components, mixture.sample, mixture.skew
    factor, shift = np.ones(len(knees), np.float32), np.zeros(len(knees), np.float32)
    for at in range(sample.size):
        row, plain = sample.rows[at], skew.let_out(sample.rows[at])
        for feature in range(len(row)):
            row[feature] = pull_in(plain[feature], knees[feature], bends[feature])
    for k in range(mixture.used):
        if k == BACKGROUND or (k >= FIRST and mixture.is_live(k)):
            for feature in range(len(knees)):
                mean, spread = components.means[k, feature], np.sqrt(components.variances[k, feature])
                knee, bend = skew.knees[feature], skew.bends[feature]
                low = pull_in(let_out(mean - spread, knee, bend), knees[feature], bends[feature])
                high = pull_in(let_out(mean + spread, knee, bend), knees[feature], bends[feature])
                factor[feature] = (high - low) / (2 * spread) if high > low else 1
                shift[feature] = (high + low) / 2 - factor[feature] * mean
            components.rescale(k, factor, shift)
            mixture.motion.rescale(k, factor, shift)
    skew.bent = False
    for feature in range(len(knees)):
        skew.knees[feature], skew.bends[feature] = knees[feature], bends[feature]
        skew.bent = skew.bent or bends[feature] != 0
