"""The expectation-maximisation (EM) update of one component."""

import numpy as np

from driftnest.core.cluster.mdsc.batch import ALONG, DISTANCE, Batch, measure
from driftnest.core.cluster.mdsc.components import Components
from driftnest.core.compiled import F32, kernel
from driftnest.core.compiled.vectors import projection, weighted_product
from driftnest.core.stats.moments import ONE, ZERO

COUNT, SUM, SQUARES, PRODUCTS = range(4)  # weighted sums, about the mean
THINNEST = 0.02  # the smallest `rest`
# A point's weight in a t distribution's update is about 1, and less far out. It is capped, or in many
# features a fit to a few points would collapse onto one of them.
MOST_INFLUENCE = np.float32(1.5)
PRIOR_POINTS = 5.0  # the weight of the belief that a component is round


@kernel
def fit(components: Components, k: int, batch: Batch) -> None:
    """One step on points that are all the component's own."""
    shares = np.ones(len(batch.places), np.float32)
    fit_shares(components, k, batch, measure(components, k, batch), shares, 0.0)


@kernel
def fit_shares(
    components: Components, k: int, batch: Batch, measures: F32, shares: F32, inertia: float
) -> None:
    """One step on a share of each point. The present mean and variances count as `inertia` points."""
    zeros, weights, gaps, sums = batch.work[0], batch.work[1], batch.work[2], batch.sums
    distances, alongs = measures[DISTANCE], measures[ALONG]
    top, freedom = np.float32(2 * components.exponent), np.float32(components.freedom)
    for each in range(len(shares)):
        weights[each] = shares[each] * min(top / (freedom + distances[each]), MOST_INFLUENCE)
        gaps[each] = ONE
    count, mass = projection(gaps, zeros, weights), projection(gaps, zeros, shares)
    for feature in range(len(batch.columns)):
        column, mean = batch.columns[feature], components.means[k, feature]
        if len(batch.incomplete) > 0:
            for each in range(len(column)):
                gaps[each] = ONE if column[each] == column[each] else ZERO
            count = projection(gaps, zeros, weights)
        for each in range(len(column)):
            gaps[each] = column[each] - mean
        sums[COUNT, feature], sums[SUM, feature] = count, projection(gaps, zeros, weights)
        sums[SQUARES, feature] = weighted_product(gaps, gaps, zeros, weights)
        sums[PRODUCTS, feature] = weighted_product(gaps, alongs, zeros, weights)
    maximise(components, k, sums, mass, inertia)


@kernel
def maximise(components: Components, k: int, sums: F32, mass: float, inertia: float) -> None:
    mean, variances, axis = components.means[k], components.variances[k], components.axes[k]
    typical, shift, seen = 0.0, 0.0, 0
    for feature in range(len(mean)):
        if sums[COUNT, feature] > 0:
            count = sums[COUNT, feature] + inertia
            step = sums[SUM, feature] = sums[SUM, feature] / count
            squares = (sums[SQUARES, feature] + inertia * variances[feature]) / count
            mean[feature] += step
            variances[feature] = max(squares - step * step, 0.0)
            sums[PRODUCTS, feature] /= count
            typical, shift, seen = typical + variances[feature], shift + step * axis[feature], seen + 1
    # Each variance is drawn towards their mean, the more so with few points in many features.
    points = mass + inertia
    shrink = PRIOR_POINTS / (points + PRIOR_POINTS) * min(1.0, len(mean) / 8)
    unbias = 1 + 1 / max(points - 1, 1.0)
    for feature in range(len(mean)):
        own = variances[feature]
        if sums[COUNT, feature] > 0:
            prior = typical / seen * components.emphases[feature]
            variances[feature] = max(unbias * (own + shrink * (prior - own)), components.floors[feature])
        added = variances[feature] - own * sums[COUNT, feature] / (sums[COUNT, feature] + inertia + 1e-30)
        sums[PRODUCTS, feature] += added * axis[feature] - sums[SUM, feature] * shift
    if mass > 0:
        turn_axis(components, k, sums[PRODUCTS], mass)
    components.weights[k] = max(mass, 0.5)
    components.derive(k)


@kernel
def turn_axis(components: Components, k: int, products: F32, points: float) -> None:
    """One step of power iteration. `products` is the covariance times the old axis."""
    axis, variances = components.axes[k], components.variances[k]
    width, before, after = len(axis), 1e-30, 0.0
    for feature in range(width):
        before += np.float64(axis[feature]) ** 2 * variances[feature]
        after += np.float64(products[feature]) ** 2 / variances[feature]
    stretch, length = np.sqrt(after / before), np.sqrt(after)
    for feature in range(width):
        if stretch >= 1 or (width > 2 and length > 0):
            axis[feature] = products[feature] / variances[feature] / length
        else:  # In a plane the short axis would never turn, so start again across it.
            sign = 1 if (axis[feature] >= 0) == (feature % 2 == 0) else -1
            axis[feature] = sign / np.sqrt(width * variances[feature])
    # Uncorrelated points give about this much by chance (the Marchenko-Pastur law).
    chance = 1 + 2.1 * np.sqrt((width - 1) / points) + max(width - 2, 0) / points
    components.stretches[k] = min(stretch, width - THINNEST * (width - 1)) if stretch > chance else 1.0
