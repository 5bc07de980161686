"""The arithmetic of a bell: a Gaussian with a centre and a variance for each feature.

A point's cost under a bell is its squared distance in radii plus the bell's log volume, which is
minus twice its log density. Rows may hold NaN, which counts for nothing.
"""

import numpy as np

from driftnest.core.compiled import F32, kernel
from driftnest.core.vectors import weighted_product

COUNT, SUM, SQUARES = range(3)  # the rows of a table of moments
MANY = 6.0
ROUNDNESS = 0.041  # the share of a bell's mean variance that is added to each feature's
DOUBT = 2.2  # points' worth of belief that a bell is round


@kernel
def distance(row: F32, centre: F32, precisions: F32) -> float:
    """The squared distance, in radii."""
    return float(weighted_product(row, row, centre, precisions))


@kernel
def add_moments(moments: F32, row: F32, centre: F32, weight: float) -> None:
    counts, sums, squares = moments[COUNT], moments[SUM], moments[SQUARES]
    share, zero = np.float32(weight), np.float32(0)
    for feature in range(len(row)):
        gap = row[feature] - centre[feature]
        present = gap == gap
        gap = gap if present else zero
        counts[feature] += share if present else zero
        sums[feature] += share * gap
        squares[feature] += share * gap * gap


@kernel
def set_precisions(precisions: F32, variances: F32, counts: F32, floors: F32) -> float:
    """Turn measured variances into safe precisions. Gives the number of features that truly vary."""
    mean = freedom = 0.0
    for variance in variances:
        mean += variance
    many = np.float32((len(variances) - 1) / (len(variances) + MANY))
    usual, one, two = np.float32(many * mean / len(variances)), np.float32(1), np.float32(2)
    for feature in range(len(variances)):
        doubt = np.float32(DOUBT) / (counts[feature] + np.float32(DOUBT))
        variance = (one + doubt - two * doubt * many) * variances[feature] + (np.float32(ROUNDNESS) + two * doubt) * usual
        unknown = max(np.float32(2.5) - counts[feature], np.float32(0))
        precisions[feature] = one / (variance + floors[feature] + unknown * unknown)
    for feature in range(len(variances)):
        freedom += precisions[feature] * variances[feature]
    return max(freedom, 1.0)


@kernel
def log_volume(precisions: F32, row: F32) -> float:
    """The log of the product of the variances, over the features that `row` has."""
    total, product = 0.0, 1.0
    for feature in range(len(row)):
        product *= precisions[feature] if row[feature] == row[feature] else 1.0
        if feature % 8 == 7 and not 1e-100 < product < 1e100:
            total, product = total + np.log(product), 1.0
    return float(-total - np.log(product))


@kernel
def copy_row(target: F32, source: F32) -> None:
    for index in range(len(target)):
        target[index] = source[index]
