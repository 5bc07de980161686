"""A profile of a series: three rows that hold each feature's fading mean, variance and mean squared step."""

import numpy as np

from driftnest.core.compiled import F32, kernel

MEAN, VARIANCE, STEP = range(3)
ZERO, ONE = np.float32(0), np.float32(1)  # Python's numbers would widen a float32 loop to float64
LARGEST = 1e6  # position in scaled units, so that float32 can hold a fourth power


@kernel
def blend_values(profile: F32, row: F32, rate: float) -> None:
    """Give `row` this share of the mean and variance. A feature's first value becomes its mean."""
    means, variances, share = profile[MEAN], profile[VARIANCE], np.float32(rate)
    for feature in range(len(row)):
        value, mean = row[feature], means[feature]
        mean = mean if mean == mean else value
        gap = value - mean
        gap, weight = (gap, share) if gap == gap else (ZERO, ZERO)
        means[feature] = mean + weight * gap
        variances[feature] = (ONE - weight) * (variances[feature] + weight * gap * gap)


@kernel
def blend_step(profile: F32, row: F32, previous: F32, rate: float) -> None:
    steps, share = profile[STEP], np.float32(rate)
    for feature in range(len(row)):
        step = row[feature] - previous[feature]
        change = step * step - steps[feature]
        steps[feature] += share * change if change == change else ZERO


@kernel
def clear_profile(profile: F32) -> None:
    for feature in range(profile.shape[1]):
        profile[MEAN, feature], profile[VARIANCE, feature], profile[STEP, feature] = np.nan, 0, 0


@kernel
def copy_profile(target: F32, source: F32) -> None:
    for kind in range(3):
        for feature in range(target.shape[1]):
            target[kind, feature] = source[kind, feature]


@kernel
def rescale_profile(profile: F32, factor: F32, shift: F32) -> None:
    rescale_position(profile[MEAN], factor, shift)
    rescale_variances(profile[VARIANCE], factor)
    rescale_variances(profile[STEP], factor)


@kernel
def rescale_position(position: F32, factor: F32, shift: F32) -> None:
    for feature in range(len(factor)):
        moved = position[feature] * factor[feature] + shift[feature]
        position[feature] = LARGEST if moved > LARGEST else -LARGEST if moved < -LARGEST else moved


@kernel
def rescale_variances(variances: F32, factor: F32) -> None:
    for feature in range(len(factor)):
        variances[feature] = min(variances[feature] * np.float64(factor[feature]) ** 2, LARGEST**2)
