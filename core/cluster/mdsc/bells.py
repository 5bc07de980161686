"""The arithmetic of a bell: a Gaussian with a centre and a variance for each feature.

Distances are squared, and measured in the bell's own radii. A point's cost under a bell is its
distance plus the bell's log volume, which is minus twice its log density. NaN counts for nothing.
"""

import numpy as np

from driftnest.core.compiled import F32, kernel
from driftnest.core.compiled.vectors import weighted_product

COUNT, SUM, SQUARES = range(3)  # the rows of a table of moments
MEAN, VARIANCE = SUM, SQUARES  # the same rows, once the table is a fitted bell
ROUNDNESS = 0.045  # the share of a bell's mean variance that is added to each feature's
DOUBT = 1.9  # points' worth of belief that a bell is round
STRETCH = 0.09  # how much correlation may lengthen a bell, for each further feature


@kernel
def distance(row: F32, centre: F32, precisions: F32) -> float:
    return float(weighted_product(row, row, centre, precisions))


@kernel
def separation(centre: F32, precisions: F32, other: F32, other_precisions: F32) -> float:
    """The distance between two bells' centres, in their mean variance along that line."""
    there, back = distance(other, centre, precisions), distance(centre, other, other_precisions)
    return 2 * there * back / (there + back + 1e-30)


@kernel
def stretch(freedom: float) -> float:
    """The factor by which a separation overstates the truth, since bells ignore correlation."""
    return 1 + STRETCH * float(np.sqrt(max(freedom - 2, 0.0))) ** 1.5


@kernel
def lag_alarm(lag: float, freedom: float) -> float:
    """By how many standard deviations a chi-squared statistic is above what chance gives."""
    return float(np.sqrt(2 * lag) - np.sqrt(2 * freedom - 1))


@kernel
def add_moments(moments: F32, row: F32, centre: F32, weight: float) -> None:
    share, zero = np.float32(weight), np.float32(0)
    for feature in range(len(row)):
        gap = row[feature] - centre[feature]
        present = gap == gap
        gap = gap if present else zero
        moments[COUNT, feature] += share if present else zero
        moments[SUM, feature] += share * gap
        moments[SQUARES, feature] += share * gap * gap


@kernel
def set_precisions(precisions: F32, variances: F32, counts: F32, floors: F32) -> float:
    """Turn measured variances into safe precisions: rounder while values are few, and wide with none.

    Gives the bell's freedom: the number of features that truly vary, and so its points' usual distance.
    """
    width, one, two = len(variances), np.float32(1), np.float32(2)
    many = np.float32((width - 1) / (width + 6))  # In few dimensions, variances are easy to measure.
    total = freedom = np.float32(0)
    for variance in variances:
        total += variance
    usual = many * total / np.float32(width)
    for feature in range(width):
        doubt = np.float32(DOUBT) / (counts[feature] + np.float32(DOUBT))
        own = (one + doubt - two * doubt * many) * variances[feature]
        shared = (np.float32(ROUNDNESS) + two * doubt) * usual
        unknown = max(np.float32(2.5) - counts[feature], np.float32(0))
        precisions[feature] = one / (own + shared + floors[feature] + unknown * unknown)
    for feature in range(width):
        freedom += precisions[feature] * variances[feature]
    return max(float(freedom), 1.0)


@kernel
def log_volume(precisions: F32, row: F32) -> float:
    """The log of the product of the variances, over the features that `row` has."""
    total, product = 0.0, 1.0
    for feature in range(len(row)):
        product *= precisions[feature] if row[feature] == row[feature] else 1.0
        if feature % 8 == 7 and not 1e-100 < product < 1e100:
            total, product = total + np.log(product), 1.0
    return float(-total - np.log(product))
