"""Weighted Student's t distributions.

Each has a mean, a variance for each feature, and one axis of correlation: in standardised units the
variance is `stretch` along that axis and `rest` across it. In two features that is a full covariance,
and in many it still costs one pass over the features.
"""

import numpy as np

from driftnest.core.cluster.mdsc.parameters import MdscParameters
from driftnest.core.compiled import F32, F64, State, array, kernel, link
from driftnest.core.compiled.vectors import projection, weighted_product
from driftnest.core.stats.moments import ONE, rescale_position, rescale_variances

FINEST = 1e-3  # the smallest standard deviation, in scaled units


class Components(State):
    AXES = {"micro": 8}

    parameters: MdscParameters = link()
    width: int = 0  # features, when it was last calibrated
    freedom: float = 1.0  # the degrees of freedom
    exponent: int = 1  # density falls as (1 + distance / freedom) ** -exponent
    cutoff: float = 1.0  # the ratio of costs at which odds are negligible
    floors: F32 = array("feature", fill=FINEST**2)  # of the variances
    emphases: F64 = array("feature", fill=1)  # under 1 for a feature that its `weight` has narrowed
    weights: F64 = array("micro")  # points in the sample; 0 in a free row
    means: F32 = array("micro", "feature")
    variances: F32 = array("micro", "feature", fill=1)
    axes: F32 = array("micro", "feature")  # the unit axis, over each feature's standard deviation
    stretches: F64 = array("micro", fill=1)
    # What follows from those.
    precisions: F32 = array("micro", "feature", fill=1)
    rests: F64 = array("micro", fill=1)
    forms: F64 = array("micro", 2, fill=1)  # 1 / rest, and 1 / rest - 1 / stretch
    volumes: F64 = array("micro")  # log det(covariance)
    factors: F64 = array("micro", fill=1)  # a cost is this times (freedom + distance)

    @kernel
    def calibrate(self, resolution: F32) -> None:
        """Follow the features' number and smallest steps. No component is narrower than half a step."""
        width = self.width = len(resolution)
        self.exponent = int((self.parameters.tails + width) / 2 + 1)
        self.freedom, self.cutoff = (
            2.0 * self.exponent - width,
            np.exp(self.parameters.negligible / self.exponent),
        )
        for feature in range(width):
            self.floors[feature] = FINEST**2 + resolution[feature] ** 2 / 4

    @kernel
    def measure(self, k: int, row: F32, complete: bool) -> tuple[float, float]:
        """A point's squared Mahalanobis distance, and its cost, (weight * density) ** (-1 / exponent).

        Costs rank components as their likelihoods do, and need no logarithm.
        """
        if not complete:
            return self.measure_marginal(k, row)
        distance = self.distance(k, row)
        return distance, self.factors[k] * (self.freedom + distance)

    @kernel
    def distance(self, k: int, row: F32) -> float:
        """Of a row with no NaN."""
        mean, precisions, axis = self.means[k], self.precisions[k], self.axes[k]
        if len(row) == 2:  # Written out, this is three times as fast as a vector sum.
            x, y = row[0] - mean[0], row[1] - mean[1]
            squares = np.float64(precisions[0] * x * x + precisions[1] * y * y)
            along = np.float64(axis[0] * x + axis[1] * y)
        else:
            squares = np.float64(weighted_product(row, row, mean, precisions))
            along = np.float64(projection(row, mean, axis) if self.stretches[k] > 1 else 0.0)
        return float(max(squares * self.forms[k, 0] - along * along * self.forms[k, 1], 0.0))

    @kernel
    def separation(self, a: int, b: int) -> float:
        """The gap between two centres, over the mean of the two components' widths along it."""
        from_a, from_b = self.distance(a, self.means[b]), self.distance(b, self.means[a])
        return float(2 / (1 / np.sqrt(from_a + 1e-12) + 1 / np.sqrt(from_b + 1e-12)))

    @kernel
    def measure_marginal(self, k: int, row: F32) -> tuple[float, float]:
        """As `measure`, under the marginal distribution of the features that the row has."""
        rest, excess = self.rests[k], self.stretches[k] - self.rests[k]
        volume, product, seen, present = 0.0, 1.0, 0.0, 0
        for feature in range(len(row)):
            if row[feature] == row[feature]:
                variance = np.float64(self.variances[k, feature])
                volume, product = multiply(volume, product, variance * rest)
                seen += variance * self.axes[k, feature] * self.axes[k, feature]
                present += 1
        squares = weighted_product(row, row, self.means[k], self.precisions[k])
        along = projection(row, self.means[k], self.axes[k])
        distance = max(squares - along * along * excess / (rest + excess * seen), 0.0) / rest
        volume += np.log(product * (1 + excess / rest * seen) / self.weights[k] ** 2)
        tail = (self.freedom + present) * np.log(1 + distance / self.freedom)
        return distance, np.exp((volume + tail) / (2 * self.exponent))

    @kernel
    def cost(self, k: int, row: F32, complete: bool) -> float:
        return self.measure(k, row, complete)[1]

    @kernel
    def odds(self, cost: float, least: float) -> float:
        """How likely a component of this cost is to have made a point, against the likeliest one."""
        if cost > least * self.cutoff:
            return 0.0
        odds, base, power = 1.0, least / cost, self.exponent
        while power > 0:
            odds, base, power = odds * base if power & 1 else odds, base * base, power >> 1
        return odds

    @kernel
    def log_peak(self, k: int) -> float:
        return float(np.log(self.weights[k]) - self.volumes[k] / 2)

    @kernel
    def weigh(self, k: int, weight: float) -> None:
        self.weights[k] = weight
        self.factors[k] = np.exp(-self.log_peak(k) / self.exponent) / self.freedom if weight > 0 else np.inf

    @kernel
    def derive(self, k: int) -> None:
        width, volume, product = len(self.floors), 0.0, self.stretches[k]
        self.rests[k] = (width - self.stretches[k]) / (width - 1) if width > 1 else 1.0
        self.forms[k, 0], self.forms[k, 1] = 1 / self.rests[k], 1 / self.rests[k] - 1 / self.stretches[k]
        for feature in range(width):
            self.precisions[k, feature] = ONE / self.variances[k, feature]
            volume, product = multiply(volume, product, self.variances[k, feature])
        self.volumes[k] = volume + np.log(product) + (width - 1) * np.log(self.rests[k])
        self.weigh(k, self.weights[k])

    @kernel
    def place(self, k: int, mean: F32, variances: F32, scale: float, weight: float) -> None:
        """Make a component with no correlation. A NaN stands for the stream's own mean or spread."""
        for feature in range(len(mean)):
            known = mean[feature] == mean[feature] and variances[feature] == variances[feature]
            self.means[k, feature] = mean[feature] if known else 0
            self.variances[k, feature] = max(scale * variances[feature] if known else 1, self.floors[feature])
            self.axes[k, feature] = 1 / np.sqrt(len(mean) * self.variances[k, feature])
        self.stretches[k], self.weights[k] = 1.0, weight
        self.derive(k)

    @kernel
    def assign(self, k: int, source: int) -> None:
        for feature in range(len(self.floors)):
            self.means[k, feature] = self.means[source, feature]
            self.variances[k, feature] = self.variances[source, feature]
            self.axes[k, feature] = self.axes[source, feature]
        self.stretches[k], self.weights[k] = self.stretches[source], self.weights[source]
        self.derive(k)

    @kernel
    def rescale(self, k: int, factor: F32, shift: F32) -> None:
        variances = self.variances[k]
        rescale_position(self.means[k], factor, shift)
        for feature in range(len(factor)):
            self.axes[k, feature] *= np.sqrt(variances[feature])
        rescale_variances(variances, factor)
        for feature in range(len(factor)):
            variances[feature] = max(variances[feature], self.floors[feature])
            self.axes[k, feature] /= np.sqrt(variances[feature])
        self.derive(k)


@kernel
def multiply(log: float, product: float, factor: float) -> tuple[float, float]:
    """Extend exp(log) * product by a factor, taking a log only when the product nears float64's limits."""
    product *= factor
    return (log, product) if 1e-100 < product < 1e100 else (log + np.log(product), 1.0)
