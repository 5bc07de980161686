"""What parts two neighbouring micro-clusters: their separation, a valley in the points, a step in density."""

import numpy as np

from driftnest.core.cluster.mdsc.components import Components
from driftnest.core.cluster.mdsc.mixture import Mixture
from driftnest.core.compiled import F32, I64, kernel
from driftnest.core.compiled.vectors import projection

# Half-widths of the windows in which points are counted, as shares of the way from one centre to the other.
PEAK, VALLEY = 0.25, 0.15
APART = 8.0  # standard deviations at which nothing else need be asked
MANY = 64  # micro-clusters


@kernel
def barrier(mixture: Mixture, a: int, b: int, of_a: I64, of_b: I64) -> float:
    """The evidence that two micro-clusters, which own these points, belong to two clusters.

    It is their separation in standard deviations, with terms added for what else is known.
    """
    components, parameters = mixture.components, mixture.parameters
    if mixture.is_detail(a, b):
        return -np.inf
    if rough_separation(components, a, b) > APART:
        return np.inf
    separation, peak, border = section(mixture, a, b, np.concatenate((of_a, of_b)))
    valley = max(2 * (np.sqrt(peak) - np.sqrt(border)), -3.0)  # in Poisson standard deviations
    # A dense core with a light halo is one heavy-tailed cluster.
    planes, weight = max(len(components.floors) / 2, 1.0), components.weights[a] + components.weights[b]
    balance = 2 * np.sqrt(components.weights[a] * components.weights[b]) / weight
    step = balance * abs(level(components, a) - level(components, b))
    # The pieces of a shape keep splitting, so they are light and many. What holds many points and has
    # not split is a blob of its own, and so is whatever has paid the price of a split in many features.
    prior = parameters.mass * np.log(weight / 100) + parameters.wide * np.log(planes)
    prior -= parameters.many * np.log(min(mixture.count, MANY))
    return float(separation + parameters.valley * valley + parameters.density_step * step + prior)


@kernel
def level(components: Components, k: int) -> float:
    """The log of the peak density, as if in a plane, so that one threshold serves any number of features."""
    return components.log_peak(k) / max(len(components.floors) / 2, 1.0)


@kernel
def rough_separation(components: Components, a: int, b: int) -> float:
    """The gap between two centres, over the mean of the two components' widths along it."""
    from_a, from_b = components.distance(a, components.means[b]), components.distance(b, components.means[a])
    return float(2 / (1 / np.sqrt(from_a + 1e-12) + 1 / np.sqrt(from_b + 1e-12)))


@kernel
def discriminant(components: Components, a: int, b: int) -> F32:
    """Fisher's direction, (covariance of a + covariance of b)⁻¹ (mean of b - mean of a).

    The sum is a diagonal and two axes u and v, so Woodbury's identity inverts it.
    """
    width = len(components.floors)
    gap, u, v, inverse = np.empty(width), np.empty(width), np.empty(width), np.empty(width)
    length_u = np.sqrt(components.stretches[a] - components.rests[a])
    length_v = np.sqrt(components.stretches[b] - components.rests[b])
    uu, vv, uv, u_gap, v_gap = 1.0, 1.0, 0.0, 0.0, 0.0
    for feature in range(width):
        of_a, of_b = components.variances[a, feature], components.variances[b, feature]
        inverse[feature] = 1 / (of_a * components.rests[a] + of_b * components.rests[b])
        gap[feature] = components.means[b, feature] - components.means[a, feature]
        u[feature] = length_u * components.axes[a, feature] * of_a
        v[feature] = length_v * components.axes[b, feature] * of_b
        uu += u[feature] * u[feature] * inverse[feature]
        vv += v[feature] * v[feature] * inverse[feature]
        uv += u[feature] * v[feature] * inverse[feature]
        u_gap += u[feature] * gap[feature] * inverse[feature]
        v_gap += v[feature] * gap[feature] * inverse[feature]
    determinant, direction = uu * vv - uv * uv, np.empty(width, np.float32)
    along_u, along_v = (vv * u_gap - uv * v_gap) / determinant, (uu * v_gap - uv * u_gap) / determinant
    for feature in range(width):
        direction[feature] = inverse[feature] * (gap[feature] - along_u * u[feature] - along_v * v[feature])
    return direction


@kernel
def spread_along(components: Components, k: int, direction: F32) -> float:
    """The standard deviation of a component's projection."""
    across = along = 0.0
    for feature in range(len(direction)):
        scaled = np.float64(direction[feature]) * components.variances[k, feature]
        across += scaled * direction[feature]
        along += scaled * components.axes[k, feature]
    return float(
        np.sqrt(components.rests[k] * across + (components.stretches[k] - components.rests[k]) * along**2)
    )


@kernel
def section(mixture: Mixture, a: int, b: int, members: I64) -> tuple[float, float, float]:
    """Two components along Fisher's direction: their separation in standard deviations, and the points
    in windows of one width at the lower of their peaks, and at their border.
    """
    components, direction = mixture.components, discriminant(mixture.components, a, b)
    spread_a, spread_b = spread_along(components, a, direction), spread_along(components, b, direction)
    start, at_a, at_b, between = components.means[a], 0, 0, 0
    length = projection(components.means[b], start, direction)
    if length <= 0:
        return 0.0, 0.0, 0.0
    step = 0.0
    for feature in range(len(direction)):
        step += 4 * np.float64(direction[feature]) ** 2 * components.floors[feature]
    # A window narrower than the step between rounded values would find a valley between any two.
    for at in members[: len(members) if (2 * VALLEY * length) ** 2 > step else 0]:
        way = projection(mixture.sample.rows[at], start, direction) / length
        at_a += abs(way) < PEAK
        at_b += abs(way - 1) < PEAK
        between += abs(way - spread_a / (spread_a + spread_b)) < VALLEY
    return 2 * length / (spread_a + spread_b), min(at_a, at_b) * VALLEY / PEAK, float(between)


@kernel
def is_gulf(mixture: Mixture, a: int, b: int, members: I64) -> bool:
    """Whether the valley between two components is all but empty, beside well-filled peaks."""
    separation, peak, border = section(mixture, a, b, members)
    return separation > 3 and peak > 20 * (border + 1)
