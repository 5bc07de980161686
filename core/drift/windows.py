"""Sums of the signals over the latest points, kept coarser the older they are (an exponential histogram).

A point's position is the number of points before it.
"""

import numpy as np

from driftnest.core.compiled import F32, F64, I64, State, array, kernel
from driftnest.core.compiled.vectors import flat
from driftnest.core.drift.kinds import BLOCK, PLAIN_KINDS, SCALES, window_length


class Windows(State):
    """Ring s holds the last BLOCK whole blocks of `window_length(s)` points. They add up to a window of
    scale s + 1, which therefore moves on by a quarter of its length."""

    AXES = {"row": PLAIN_KINDS + 1, "scale": 2}  # Longer scales get their room as points come.

    age: int = 0  # points added
    sums: F64 = array("scale", BLOCK, "row", "feature")
    counts: F32 = array("scale", BLOCK, "row", "feature")  # of the values in those sums
    starts: I64 = array("scale", BLOCK, 2)  # the offset and time of each block's first point
    window_sums: F64 = array("row", "feature")  # room for a window that is no block
    window_counts: F32 = array("row", "feature")

    @kernel
    def add_point(self, offset: int, time: int) -> tuple[F64, F32]:
        """Gives the sums and counts for the caller to write the point's signals to."""
        start = self.starts[0, place_of(0, self.age)]
        start[0], start[1] = offset, time
        self.age += 1
        return self.block(0, self.age - 1)

    @kernel
    def close_blocks(self) -> None:
        """Store the blocks that the latest point completes."""
        for scale in range(1, SCALES):
            if self.age & (window_length(scale) - 1):
                break
            first = self.age - window_length(scale)
            self.add_up(scale - 1, *self.block(scale, first))
            source, target = self.starts[scale - 1, 0], self.starts[scale, place_of(scale, first)]
            target[0], target[1] = source[0], source[1]

    @kernel
    def block(self, scale: int, position: int) -> tuple[F64, F32]:
        place = place_of(scale, position)
        return self.sums[scale, place], self.counts[scale, place]

    @kernel
    def latest(self, scale: int) -> tuple[F64, F32]:
        """The latest window of a scale."""
        if self.age & (window_length(scale) - 1) == 0:
            return self.block(scale, self.age - 1)
        self.add_up(scale - 1, self.window_sums, self.window_counts)
        return self.window_sums, self.window_counts

    @kernel
    def add_up(self, scale: int, sums: F64, counts: F32) -> None:
        add_blocks(self.sums[scale], flat(sums))
        add_blocks(self.counts[scale], flat(counts))

    @kernel
    def boundary(self, index: int) -> int:
        """The position at which one of the SCALES * BLOCK blocks starts. It is negative if there is none."""
        length = window_length(index // BLOCK)
        return (self.age // length - 1 - index % BLOCK) * length

    @kernel
    def nearest_boundary(self, position: float, earliest: int) -> int:
        best = self.age - 1
        for index in range(SCALES * BLOCK):
            boundary = self.boundary(index)
            if boundary >= earliest and abs(boundary - position) < abs(best - position):
                best = boundary
        return best

    @kernel
    def likeliest_shift(
        self, earliest: int, latest: float, row: int, feature: int, usual: float, sign: float
    ) -> tuple[int, float]:
        """The boundary at which a signal most likely shifted to one side, and its score.

        The likelihood of a shift in the mean of the last n values grows with their sum over the root of n.
        """
        best, highest = 0, -np.inf
        for index in range(SCALES * BLOCK):
            boundary = self.boundary(index)
            if earliest <= boundary <= latest:
                total, count = self.since(boundary, row, feature)
                score = sign * (total - count * usual) / np.sqrt(count)
                if score > highest:
                    best, highest = boundary, score
        return best, highest

    @kernel
    def scale_at(self, boundary: int) -> int:
        """Of the longest block that starts there."""
        scale = SCALES - 1
        while boundary % window_length(scale) or boundary + window_length(scale) > self.age:
            scale -= 1
        return scale

    @kernel
    def start_of(self, boundary: int) -> I64:
        scale = self.scale_at(boundary)
        return self.starts[scale, place_of(scale, boundary)]

    @kernel
    def since(self, boundary: int, row: int, feature: int) -> tuple[float, float]:
        """One signal's sum and count, from a boundary to now."""
        total = count = 0.0
        while boundary < self.age:
            scale = self.scale_at(boundary)
            sums, counts = self.block(scale, boundary)
            total, count = total + sums[row, feature], count + counts[row, feature]
            boundary += window_length(scale)
        return total, count


@kernel
def place_of(scale: int, position: int) -> int:
    """In its ring, of the block that holds a position."""
    return (position >> 2 * scale) % BLOCK


@kernel
def add_blocks(ring: F32 | F64, out: F32 | F64) -> None:
    a, b, c, d = flat(ring[0]), flat(ring[1]), flat(ring[2]), flat(ring[3])
    for signal in range(len(out)):
        out[signal] = a[signal] + b[signal] + c[signal] + d[signal]
