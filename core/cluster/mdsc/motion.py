"""Follows micro-clusters that move. A trend must predict the points better than standing still does.

Each micro-cluster runs a plain mean and three of Holt's trend filters, from slow to fast. Its centre
is that of the filter with the least regret: the capped sum of its squared errors beyond the best one's.
"""

import numpy as np

from driftnest.core.cluster.mdsc.components import Components
from driftnest.core.cluster.mdsc.parameters import MdscParameters
from driftnest.core.compiled import F32, F64, I32, State, array, kernel, link
from driftnest.core.stats.moments import ZERO, rescale_position

STILL, FILTERS = 0, 4
TREND = 0.25  # the velocity's gain over the square of the position's: critical damping
SLOWER = np.float32(1 / 3.5)  # each filter's gain over the next faster one's


class Motion(State):
    parameters: MdscParameters = link()
    components: Components = link()
    chosen: I32 = array("micro")
    regrets: F64 = array("micro", FILTERS)
    positions: F32 = array("micro", FILTERS, "feature")
    velocities: F32 = array("micro", FILTERS, "feature")  # for each of the micro-cluster's own points
    travels: F32 = array("micro", "feature")  # how far it has moved since the sample was last carried along

    @kernel
    def stop(self, k: int) -> None:
        self.chosen[k] = STILL
        for each in range(FILTERS):
            self.regrets[k, each] = 0 if each == STILL else self.parameters.motion_price
            for feature in range(self.travels.shape[1]):
                self.positions[k, each, feature] = self.components.means[k, feature]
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
        components, parameters, regrets = self.components, self.parameters, self.regrets[k]
        influence = min(components.influence(distance), 1.0)
        positions, velocities, precisions = self.positions[k], self.velocities[k], components.precisions[k]
        fast, trend = np.float32(influence * parameters.fastest), np.float32(TREND * parameters.fastest)
        pulls = (
            np.float32(influence / (components.weights[k] + 8)),
            fast * SLOWER * SLOWER,
            fast * SLOWER,
            fast,
        )
        pushes = (ZERO, pulls[1] * trend * SLOWER * SLOWER, pulls[2] * trend * SLOWER, fast * trend)
        weight = influence / components.stretches[k]
        for each in range(FILTERS):
            position, velocity, pull, push, error = (
                positions[each],
                velocities[each],
                pulls[each],
                pushes[each],
                ZERO,
            )
            for feature in range(len(row)):
                gap = row[feature] - position[feature]
                if gap == gap:
                    error += gap * gap * precisions[feature]
                    velocity[feature] += push * gap
                    position[feature] += velocity[feature] + pull * gap
            regrets[each] += weight * error
        best = STILL
        for each in range(FILTERS):
            best = each if regrets[each] < regrets[best] else best
        still = best == self.chosen[k] == STILL
        self.chosen[k], least = best, regrets[best]
        for each in range(FILTERS):
            regrets[each] = min(regrets[each] - least, parameters.motion_price)
        mean, position, travel = components.means[k], positions[best], self.travels[k]
        for feature in range(len(row)):
            travel[feature] += ZERO if still else position[feature] - mean[feature]
            mean[feature] = position[feature]

    @kernel
    def rescale(self, k: int, factor: F32, shift: F32) -> None:
        for each in range(FILTERS):
            rescale_position(self.positions[k, each], factor, shift)
            for feature in range(len(factor)):
                self.velocities[k, each, feature] *= min(factor[feature], 4)
