"""Follows micro-clusters that move. A trend must predict the points better than standing still does.

Each micro-cluster runs a plain mean and three of Holt's trend filters, from slow to fast. Its centre
is that of the filter with the least regret: the capped sum of its squared errors beyond the best one's.
All pool their errors in one more set of filters, which finds a common drift that carries them all.
"""

import numpy as np

from driftnest.core.cluster.mdsc.components import Components
from driftnest.core.cluster.mdsc.parameters import MdscParameters
from driftnest.core.compiled import F32, F64, I32, State, array, kernel, link
from driftnest.core.compiled.vectors import weighted_product
from driftnest.core.stats.moments import ZERO, rescale_position

STILL, FILTERS = 0, 4
COMMON = 1  # the row of the common drift's filters, which is never a micro-cluster's
POOLED = 4  # points in one step of the common drift
COMMON_WEIGHT = 0.5  # of their errors, since a false common drift would move every micro-cluster
COMMON_MEMORY = 128.0  # steps
COMMON_HASTE = 1.5  # times the usual gains, since at a turn each point soon goes to a neighbour
TREND = 0.25  # the velocity's gain over the square of the position's: critical damping
FASTEST, SLOWER = 0.2, 3.5  # the fastest filter's gain, and each one's over the next slower one's


class Motion(State):
    parameters: MdscParameters = link()
    components: Components = link()
    chosen: I32 = array("micro")
    regrets: F64 = array("micro", FILTERS)
    positions: F32 = array("micro", FILTERS, "feature")
    velocities: F32 = array("micro", FILTERS, "feature")  # for each of the micro-cluster's own points
    travels: F32 = array("micro", "feature")  # how far it has moved since the sample was last carried along
    pooled: int = 0  # points in the two sums below
    errors: F32 = array("feature")  # each times its precision
    precisions: F32 = array("feature")

    @kernel
    def stop(self, k: int) -> None:
        self.chosen[k] = STILL
        for each in range(FILTERS):
            self.regrets[k, each] = 0 if each == STILL else self.parameters.motion_price
            for feature in range(self.travels.shape[1]):
                self.positions[k, each, feature] = ZERO if k == COMMON else self.components.means[k, feature]
                self.velocities[k, each, feature] = 0

    @kernel
    def inherit(self, k: int, parent: int, share: float) -> None:
        """Move as `parent` does, from the component's own mean, on this share of the parent's points."""
        self.chosen[k] = self.chosen[parent]
        for each in range(FILTERS):
            self.regrets[k, each] = self.regrets[parent, each]
            for feature in range(self.travels.shape[1]):
                self.positions[k, each, feature] = self.components.means[k, feature]
                self.velocities[k, each, feature] = self.velocities[parent, each, feature] / max(share, 0.3)

    @kernel
    def reconcile(self, k: int) -> None:
        """After a refit: a still centre is the sample's mean, and a moving one is its filter's."""
        mean, position = self.components.means[k], self.positions[k, self.chosen[k]]
        source, target = (mean, position) if self.chosen[k] == STILL else (position, mean)
        for feature in range(len(mean)):
            target[feature] = source[feature]

    @kernel
    def follow(self, k: int, row: F32, distance: float) -> None:
        components, was = self.components, self.chosen[k]
        influence = min(2 * components.exponent / (components.freedom + distance), 1.0)
        precisions, memory = components.precisions[k], components.weights[k] + 8
        best = self.filter(k, row, precisions, influence, influence / components.stretches[k], memory)
        mean, position, travel = components.means[k], self.positions[k, best], self.travels[k]
        for feature in range(len(row) if best != STILL or was != STILL else 0):
            travel[feature] += position[feature] - mean[feature]
        for feature in range(len(row)):
            mean[feature] = position[feature]

    @kernel
    def pool(self, k: int, row: F32, used: int) -> None:
        """Count a micro-cluster's point towards the common drift of those in the first `used` rows."""
        components, errors, precisions = self.components, self.errors, self.precisions
        weight = np.float32(1 / components.stretches[k])
        mean, own = components.means[k], components.precisions[k]
        for feature in range(len(row)):
            gap, precision = row[feature] - mean[feature], weight * own[feature]
            errors[feature] += precision * gap if gap == gap else ZERO
            precisions[feature] += precision if gap == gap else ZERO
        self.pooled += 1
        if self.pooled < POOLED:
            return
        for feature in range(len(row)):
            errors[feature] /= precisions[feature]
        best = self.filter(COMMON, errors, precisions, 1.0, COMMON_WEIGHT, COMMON_MEMORY)
        # The common filters' positions are offsets from where the micro-clusters are now.
        step = errors
        for feature in range(len(row)):
            step[feature] = self.positions[COMMON, best, feature]
        for each in range(FILTERS):
            position = self.positions[COMMON, each]
            for feature in range(len(row)):
                position[feature] -= step[feature]
        for other in range(COMMON + 1, used if best != STILL else 0):
            for feature in range(len(row)):
                components.means[other, feature] += step[feature]
                self.travels[other, feature] += step[feature]
                for each in range(FILTERS):
                    self.positions[other, each, feature] += step[feature]
        self.pooled, errors[:], precisions[:] = 0, 0, 0

    @kernel
    def filter(
        self, k: int, row: F32, precisions: F32, influence: float, weight: float, memory: float
    ) -> int:
        """One step of each filter, and the one to follow. STILL is a mean of `memory` points."""
        regrets, gain, best = self.regrets[k], FASTEST / SLOWER ** (FILTERS - 1), STILL
        gain *= COMMON_HASTE if k == COMMON else 1.0
        for each in range(FILTERS):
            position, velocity = self.positions[k, each], self.velocities[k, each]
            regrets[each] += weight * weighted_product(row, row, position, precisions)
            pull = np.float32(influence / memory if each == STILL else influence * gain)
            push = ZERO if each == STILL else np.float32(pull * TREND * gain)
            for feature in range(len(row)):
                gap = row[feature] - position[feature]
                gap = gap if gap == gap else ZERO
                velocity[feature] += push * gap
                position[feature] += velocity[feature] + pull * gap
            best, gain = each if regrets[each] < regrets[best] else best, gain * SLOWER
        self.chosen[k], least = best, regrets[best]
        # A plain mean that has been left behind starts again, so that it takes over when the motion stops.
        for feature in range(len(row) if regrets[STILL] - least > self.parameters.motion_price else 0):
            self.positions[k, STILL, feature] = self.positions[k, best, feature]
        for each in range(FILTERS):
            regrets[each] = min(regrets[each] - least, self.parameters.motion_price)
        return best

    @kernel
    def rescale(self, k: int, factor: F32, shift: F32) -> None:
        for each in range(FILTERS):
            rescale_position(self.positions[k, each], factor, shift)
            for feature in range(len(factor)):
                self.velocities[k, each, feature] *= min(factor[feature], 4)
        if k == COMMON:
            self.pooled, self.errors[:], self.precisions[:], self.positions[k] = 0, 0, 0, 0
