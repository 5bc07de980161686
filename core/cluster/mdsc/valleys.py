"""Counts points along the way between two micro-clusters.

A fitted mixture has a valley between any two components, even in an evenly filled shape. Counts do not.
"""

import numpy as np

from driftnest.core.cluster.mdsc.components import Components
from driftnest.core.cluster.mdsc.mixture import Mixture
from driftnest.core.compiled import F32, F64, I64, kernel
from driftnest.core.compiled.vectors import projection

# Half-widths of the windows in which points are counted, as shares of the way from one centre to the other.
PEAK, VALLEY = 0.25, 0.15
CLOSE, USUAL, FARTHEST = 2.4, 3.3, 6.0  # standard deviations between the centres; USUAL adds nothing
STRAYS, BINS = 5, 128  # points that a gap may hold, and the steps in which it is measured
PRIOR_POINTS = 2.0  # added to each count, so that a few points show no valley
GAUSSIAN, UNDECIDED = 3.0, 2.3  # kurtoses; that of a uniform distribution is 1.8


@kernel
def valley_evidence(mixture: Mixture, a: int, b: int, members: I64) -> float:
    """What two components' points say, projected on the direction that parts them best.

    Two blobs have a gap or a dip between their peaks, and tails on their far sides.
    """
    components, direction = mixture.components, discriminant(mixture.components, a, b)
    start, end, step = components.means[a], components.means[b], 0.0
    length = projection(end, start, direction)
    for feature in range(len(direction)):
        step += 4 * np.float64(direction[feature]) ** 2 * components.floors[feature]
    spread_a, spread_b = spread_along(components, a, direction), spread_along(components, b, direction)
    parameters, of_a, of_b = mixture.parameters, spread_a / length, spread_b / length
    apart = 2 * length / (spread_a + spread_b) if length > 0 else 0.0
    evidence = parameters.apart * (min(apart, FARTHEST) - USUAL)
    # Counts say nothing if the two are too close for a valley, or a window would fit between rounded values.
    if apart < CLOSE or (2 * VALLEY * length) ** 2 <= step:
        return evidence
    ways = np.empty(len(members))  # 0 at a's centre and 1 at b's
    for each, at in enumerate(members):
        row, complete = mixture.sample.point(at)
        whole = length if complete else length_seen(row, start, end, direction)
        ways[each] = projection(row, start, direction) / whole
    at_a, at_b = density(ways, 0.0, PEAK), density(ways, 1.0, PEAK)
    between, prior = density(ways, of_a / (of_a + of_b), VALLEY), PRIOR_POINTS / (2 * VALLEY)
    # Among n evenly spread points, the widest of k spacings together is about (k + log n) / n.
    points = np.sqrt(at_a * at_b) + PRIOR_POINTS
    chance = (STRAYS + 1 + np.log(points)) / points + np.sqrt(step) / length
    evidence += parameters.gap * np.log(widest_gap(ways) / chance)
    evidence += parameters.dip * np.log((min(at_a, at_b) + prior) / (between + prior))
    return float(evidence + parameters.tailed * tailedness(ways, of_a, of_b))


@kernel
def density(ways: F64, centre: float, reach: float) -> float:
    count = 0
    for way in ways:
        count += abs(way - centre) < reach
    return count / (2 * reach)


@kernel
def widest_gap(ways: F64) -> float:
    """The longest stretch between the two centres that holds only strays."""
    below = np.zeros(BINS + 1, np.int64)
    for way in ways:
        if 0 < way < 1:
            below[int(way * BINS) + 1] += 1
    widest = 0
    for end in range(1, BINS + 1):
        below[end] += below[end - 1]
        widest += below[end] - below[end - 1 - widest] <= STRAYS
    return (widest + 1) / BINS


@kernel
def tailedness(ways: F64, spread_a: float, spread_b: float) -> float:
    """From the kurtosis of the points beyond the centres: positive if Gaussian, negative if uniform."""
    count, second, fourth = 0, 1e-30, 0.0
    for way in ways:
        if way < 0 or way > 1:
            square = min(-way / spread_a if way < 0 else (way - 1) / spread_b, 3.0) ** 2
            count, second, fourth = count + 1, second + square, fourth + square * square
    return (min(count * fourth / second**2, GAUSSIAN) - UNDECIDED) * count / (count + 5 * PRIOR_POINTS)


@kernel
def length_seen(row: F32, start: F32, end: F32, direction: F32) -> float:
    """The projection of the way from `start` to `end`, over the features that the row has."""
    length = np.float64(1e-30)
    for feature in range(len(row)):
        if row[feature] == row[feature]:
            length += direction[feature] * (end[feature] - start[feature])
    return float(length)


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
