"""Model selection: a birth or a split must gain enough log likelihood to pay its price."""

import numpy as np

from driftnest.core.cluster.mdsc.batch import COST, DISTANCE, Batch, distances_from, gather, measure
from driftnest.core.cluster.mdsc.components import multiply
from driftnest.core.cluster.mdsc.fitting import fit, fit_shares
from driftnest.core.cluster.mdsc.guesses import GUESSES, NEST, guess, is_clumped
from driftnest.core.cluster.mdsc.mixture import (
    BACKGROUND,
    BUFFER,
    LEFT,
    MOST_NOISE,
    NONE,
    RIGHT,
    WHOLE,
    Mixture,
)
from driftnest.core.cluster.mdsc.refitting import SMALLEST_SAMPLE
from driftnest.core.compiled import F32, F64, kernel
from driftnest.core.stats.moments import ONE, ZERO
from driftnest.core.stats.selection import kth_smallest

TESTED = 384  # a micro-cluster's latest points that a test looks at
EM_STEPS = 12
KEPT = 0.8  # the share of its price that a split must still gain to be kept
CLEAR_GAIN = 0.25  # nats for each point and feature, which pay for a split however few the points
GULF = 10.0  # standard deviations
BIRTH_PRICE = 10.0  # on top of the usual one, since the buffer is searched at every outlier


@kernel
def price(mixture: Mixture, points: int, narrowing: float) -> float:
    """Of one more component, in nats. `narrowing` is the fall in log det(covariance) that it claims.

    It pays for its parameters, as in the Bayesian information criterion, for the choice of its place within
    the wider component, and for the number of samples that the test has been tried on.
    """
    parameters, beyond_plane = mixture.parameters, max(mixture.components.width - 2, 0)
    samples = min(max(mixture.now / SMALLEST_SAMPLE, 1.0), 256.0)
    choices = np.log(points) + max(narrowing, 0.0) + np.log(samples) / 2
    return float(parameters.price * choices + parameters.feature_price * beyond_plane * np.log(points))


@kernel
def pair_price(mixture: Mixture, points: int, weight: float) -> float:
    """Of LEFT and RIGHT over WHOLE, which has `weight` points in the sample and is tested on `points`.

    In many features real data gains a little from any split. So there the gain must matter to the whole
    sample, unless a gulf parts the two.
    """
    volumes, beyond_plane = mixture.components.volumes, max(len(mixture.components.floors) - 2, 0)
    total = price(mixture, points, volumes[WHOLE] - min(volumes[LEFT], volumes[RIGHT]))
    lighter = min(mixture.components.weights[LEFT], mixture.components.weights[RIGHT])
    if lighter < 6 * NEST or mixture.components.separation(LEFT, RIGHT) < GULF:
        effect = min(mixture.parameters.effect * mixture.sample.size / weight, CLEAR_GAIN)
        total += effect * points * beyond_plane
    return total


@kernel
def log_product(values: F32) -> float:
    log, product = 0.0, 1.0
    for value in values:
        log, product = multiply(log, product, np.float64(value))
    return float(log + np.log(product))


@kernel
def fit_whole(mixture: Mixture, start: int, batch: Batch) -> float:
    """Fit WHOLE to the points, from another component. Gives their log likelihood, up to a constant."""
    components = mixture.components
    components.assign(WHOLE, start)
    for _ in range(3):
        fit(components, WHOLE, batch)
    costs = measure(components, WHOLE, batch)[COST]
    return float(-components.exponent * log_product(costs) - len(costs) * np.log(components.weights[WHOLE]))


@kernel
def fit_pair(mixture: Mixture, batch: Batch) -> float:
    """One EM step of LEFT and RIGHT. Gives the points' log likelihood before it, up to the same constant."""
    components, count = mixture.components, len(batch.places)
    left, right = measure(components, LEFT, batch), measure(components, RIGHT, batch)
    to_left, to_right, work = left[COST], right[COST], np.empty((3, count), np.float32)
    least, bases, odds, cutoff = work[0], work[1], work[2], np.float32(1 / components.cutoff)
    for each in range(count):  # `Components.odds` of the less likely one
        least[each] = min(to_left[each], to_right[each])
        base = least[each] / max(to_left[each], to_right[each])
        bases[each], odds[each] = base if base >= cutoff else ZERO, ONE
    power = components.exponent
    while power > 0:
        for each in range(count):
            odds[each], bases[each] = (
                odds[each] * (bases[each] if power & 1 else ONE),
                bases[each] * bases[each],
            )
        power >>= 1
    for each in range(count):  # The costs give way to the shares.
        share = (ONE if to_left[each] < to_right[each] else odds[each]) / (ONE + odds[each])
        to_left[each], to_right[each], odds[each] = share, ONE - share, ONE + odds[each]
    weight = components.weights[LEFT] + components.weights[RIGHT]
    fit_shares(components, LEFT, batch, left, to_left, 0.0)
    fit_shares(components, RIGHT, batch, right, to_right, 0.0)
    return float(log_product(odds) - components.exponent * log_product(least) - count * np.log(weight))


@kernel
def start_pair(mixture: Mixture, batch: Batch, whole: F32, sides: F64) -> None:
    """Fit LEFT and RIGHT to the two sides of a cut. `whole` holds WHOLE's measures."""
    shares = np.empty(len(sides), np.float32)
    for k in (LEFT, RIGHT):
        for each, side in enumerate(sides):
            shares[each] = (side < 0) == (k == LEFT)
        mixture.components.assign(k, WHOLE)
        fit_shares(mixture.components, k, batch, whole, shares, 0.0)


@kernel
def converge_pair(mixture: Mixture, batch: Batch, target: float) -> float:
    """Fit LEFT and RIGHT until their log likelihood stops rising, or will not reach `target`."""
    score = -np.inf
    for step in range(EM_STEPS):
        before, score = score, fit_pair(mixture, batch)
        pace = score - before if step >= 2 else 8 * (score - before)  # A small nest is slow to start growing.
        if pace < 0.1 or score + pace * (EM_STEPS - 1 - step) < target:
            break
    return score


@kernel
def try_split(mixture: Mixture, k: int) -> bool:
    components, sample = mixture.components, mixture.sample
    members, child = sample.latest(k, TESTED), mixture.vacancy()
    if len(members) < 2 * NEST or child == NONE:
        return False
    batch = gather(sample, members)
    best, weight = fit_whole(mixture, k, batch), components.weights[k]
    if is_clumped(mixture, batch):
        best = -np.inf
    whole = measure(components, WHOLE, batch)
    whole[DISTANCE] = components.width  # Each side will lie about its own centre.
    for kind in range(GUESSES):
        start_pair(mixture, batch, whole, guess(mixture, batch, whole, kind))
        score = converge_pair(mixture, batch, best + price(mixture, len(members), 0.0))
        score -= pair_price(mixture, len(members), weight)
        heavy, light = (
            (LEFT, RIGHT) if components.weights[LEFT] > components.weights[RIGHT] else (RIGHT, LEFT)
        )
        if score > best and components.weights[light] > NEST - 1.5 and not mixture.is_detail(LEFT, RIGHT):
            if not mixture.is_live(child):
                mixture.open(child, light, mixture.slots[k])
            components.assign(child, light)
            components.assign(k, heavy)
            best = score
    if not mixture.is_live(child):
        return False
    share = components.weights[child] / len(members)
    components.weigh(child, weight * share)
    components.weigh(k, weight * (1 - share))
    mixture.motion.inherit(child, k, share)
    mixture.motion.inherit(k, k, 1 - share)
    mixture.waits[k], mixture.heard[child] = 0, mixture.heard[k]
    mixture.intervals[child] = mixture.intervals[k] / share
    mixture.intervals[k] /= 1 - share
    for at in sample.latest(k, sample.size):
        row, complete = sample.point(at)
        if components.cost(child, row, complete) < components.cost(k, row, complete):
            sample.owners[at] = child
    return True


@kernel
def try_merge(mixture: Mixture, a: int, b: int) -> bool:
    """Two stay apart for part of the price that they paid to split, so that they do not come and go."""
    components, sample = mixture.components, mixture.sample
    if components.weights[b] > components.weights[a]:
        a, b = b, a
    members = np.concatenate((sample.latest(a, sample.size), sample.latest(b, sample.size)))
    if len(members) < NEST:
        return False
    batch = gather(sample, members)
    whole = fit_whole(mixture, a, batch)
    components.assign(LEFT, a)
    components.assign(RIGHT, b)
    fit_pair(mixture, batch)
    gain = fit_pair(mixture, batch) - whole
    if gain > KEPT * pair_price(mixture, len(members), float(len(members))) and not mixture.is_detail(a, b):
        return False
    if is_clumped(mixture, batch):
        return False
    share = components.weights[a] / (components.weights[a] + components.weights[b])
    components.assign(a, WHOLE)
    mixture.motion.inherit(a, a, 1 / share)
    mixture.close(b, a)
    return True


@kernel
def cover_outliers(mixture: Mixture) -> None:
    """Make one micro-cluster of all outliers, if they are too many to be noise."""
    outliers = mixture.sample.latest(BACKGROUND, mixture.sample.size)
    k = mixture.vacancy() if len(outliers) > MOST_NOISE * mixture.sample.size else NONE
    if k != NONE:
        fit_whole(mixture, BACKGROUND, gather(mixture.sample, outliers))
        mixture.open(k, WHOLE, 0)
        mixture.sample.hand_over(BACKGROUND, k)


@kernel
def try_birth(mixture: Mixture) -> int:
    """Make a micro-cluster of the latest outlier and its nearest ones. Gives its row, or NONE."""
    components, sample = mixture.components, mixture.sample
    outliers = sample.latest(BACKGROUND, max(BUFFER, mixture.count))
    if len(outliers) < NEST:
        return NONE
    seed, complete = sample.point(outliers[0])
    near = distances_from(gather(sample, outliers), 0, components.precisions[BACKGROUND])
    reach = kth_smallest(near, NEST)
    if reach > max(len(seed), components.measure(BACKGROUND, seed, complete)[0] / 3):
        return NONE
    members = outliers[near <= 1.5 * reach]
    components.place(WHOLE, seed, components.variances[BACKGROUND], reach / len(seed), 1.0)
    fit(components, WHOLE, gather(sample, members))
    # It is weighed by its share of the points since its first, so that a run counts for more.
    span = sample.age(members[-1])
    components.weigh(WHOLE, len(members) * sample.size / span)
    gain = 0.0
    for at in members:
        row, complete = sample.point(at)
        before = min(mixture.costs[mixture.rank(row, complete)[0]], mixture.background_cost(row, complete))
        gain += components.exponent * np.log(before / components.cost(WHOLE, row, complete)) - 1
    narrowing = components.volumes[BACKGROUND] - components.volumes[WHOLE]
    if gain < price(mixture, BUFFER, narrowing) + BIRTH_PRICE or mixture.is_noise(WHOLE):
        return NONE
    k = mixture.vacancy()
    if k != NONE:
        mixture.carry_sample()
        mixture.open(k, WHOLE, 0)
        components.weigh(k, float(len(members)))
        mixture.points[k] = len(members)
        for at in members:
            sample.owners[at] = k
    return k
