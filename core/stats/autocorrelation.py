"""How many of a stream's features follow on from one point to the next."""

import numpy as np

from driftnest.core.compiled import F32, State, array, kernel
from driftnest.core.stats.moments import STEP, VARIANCE, blend_step, blend_values, clear_profile

BLOCK = 32  # points
MEMORY = 8  # blocks
# Von Neumann's ratio of the mean squared step to the variance is 2 * (1 - the lag-1 autocorrelation).
# In a block of independent points it is 2, give or take 0.35.
SMOOTH = 1.3
CONSTANT = 1e-8  # a variance


class Autocorrelation(State):
    share: float = 0.0  # of the features that varied in recent blocks, those that were autocorrelated
    blocks: int = 0
    points: int = 0  # in this block
    block: F32 = array(3, "feature", fill=np.nan)

    @kernel
    def add(self, row: F32, previous: F32) -> None:
        block = self.block
        if self.points == 0:
            clear_profile(block)
        else:
            blend_step(block, row, previous, 1 / self.points)
        self.points += 1
        blend_values(block, row, 1 / self.points)
        if self.points < BLOCK:
            return
        varying = smooth = self.points = 0
        for feature in range(len(row)):
            if block[VARIANCE, feature] > CONSTANT and block[STEP, feature] > 0:
                varying += 1
                smooth += block[STEP, feature] < SMOOTH * block[VARIANCE, feature]
        if varying > 0:
            self.blocks += 1
            # It starts from half a block with none, so that one block is seldom enough by chance.
            self.share += (smooth / varying - self.share) / min(self.blocks + 0.5, MEMORY)
