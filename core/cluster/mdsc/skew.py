"""Pulls in the long tail of a skewed feature, such as a latency or an amount, before the mixture sees it.

Otherwise a tail is cut off as a cluster of its own, and hides the gaps between the small values. Beyond a
knee, values go through Box and Cox's transform with a power of 1/4, which needs only square roots.
"""

import numpy as np

from driftnest.core.compiled import F32, State, array, kernel
from driftnest.core.stats.moments import ONE, ZERO, rescale_position

FOUR = np.float32(4)


class Skew(State):
    bent: bool = False  # whether any feature is
    knees: F32 = array("feature")
    bends: F32 = array("feature")  # 0 leaves a feature as it is, and a negative one pulls in the low tail
    row: F32 = array("feature")

    @kernel
    def pulled_in(self, row: F32) -> F32:
        """The result lasts until the next call."""
        if not self.bent:
            return row
        knees, bends, result = self.knees, self.bends, self.row
        for feature in range(len(row)):
            result[feature] = pull_in(row[feature], knees[feature], bends[feature])
        return result

    @kernel
    def let_out(self, row: F32) -> F32:
        """The inverse of `pulled_in`."""
        if not self.bent:
            return row
        knees, bends, result = self.knees, self.bends, self.row
        for feature in range(len(row)):
            result[feature] = let_out(row[feature], knees[feature], bends[feature])
        return result

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        rescale_position(self.knees, factor, shift)
        for feature in range(len(factor)):
            self.bends[feature] /= factor[feature] if self.bends[feature] != 0 else ONE


@kernel
def pull_in(value: np.float32, knee: np.float32, bend: np.float32) -> np.float32:
    beyond = (value - knee) * bend
    return np.float32(knee + FOUR * (np.sqrt(np.sqrt(ONE + beyond)) - ONE) / bend if beyond > ZERO else value)


@kernel
def let_out(value: np.float32, knee: np.float32, bend: np.float32) -> np.float32:
    root = ONE + (value - knee) * bend / FOUR
    return np.float32(knee + ((root * root) * (root * root) - ONE) / bend if root > ONE else value)
