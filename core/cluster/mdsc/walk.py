"""Whether the stream's points come in random order or follow on from each other, as a sensor's do."""

import numpy as np

from driftnest.core.cluster.mdsc.rows import copy_row
from driftnest.core.cluster.registry import rescale_rows
from driftnest.core.compiled import F32, State, array, kernel
from driftnest.core.compiled.vectors import squared_distance

PREVIOUS, OLDER, OLDEST = range(3)
LOOK_BACK = 23  # the oldest landmark is from once to twice this many points ago
WALK_MEMORY = 1000
WALKING = 0.6  # the freshness under which the stream is a walk


class Walk(State):
    mean_stride: float = 1.0
    strides: int = 0
    landmarks: F32 = array(3, "feature", fill=np.nan)

    @kernel
    def stride(self, row: F32) -> float:
        """How far a point is from the one before: 1 on average in random order, near 0 on a smooth walk."""
        step = squared_distance(row, self.landmarks[PREVIOUS])
        leap = squared_distance(row, self.landmarks[OLDEST])
        return float(2 * step / (step + leap + 1e-30))

    @kernel
    def add(self, row: F32, now: int) -> None:
        if self.strides < WALK_MEMORY or now % 5 == 0:
            stride = self.stride(row)
            if 0 < stride < 2:  # Duplicates tell nothing.
                self.strides = min(self.strides + 1, WALK_MEMORY)
                memory = self.strides + 2 if self.strides < WALK_MEMORY else WALK_MEMORY / 2
                self.mean_stride += (stride - self.mean_stride) / memory
        copy_row(self.landmarks[PREVIOUS], row)
        if now % LOOK_BACK == 0:
            copy_row(self.landmarks[OLDEST], self.landmarks[OLDER])
            copy_row(self.landmarks[OLDER], row)

    @kernel
    def freshness(self) -> float:
        """How much news a point holds, from 1 for independent points down to 0.1."""
        return min(max(1.1 * self.mean_stride, 0.1), 1.0)

    @kernel
    def is_walking(self) -> bool:
        return self.freshness() < WALKING

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        rescale_rows(self.landmarks, factor, shift)
