"""Sums of the signals over the latest points, kept coarser the older they are (an exponential histogram)."""

from typing import NamedTuple

import numpy as np

from driftnest.core.compiled import F32, F64, I64, State, array, kernel
from driftnest.core.compiled.vectors import flat
from driftnest.core.drift.kinds import BLOCK, PLAIN_KINDS, SCALES

KEPT = 2 * BLOCK  # blocks in a ring: the window that is tested, and the one before, which is learned


class Suffixes(NamedTuple):
    """Ever longer runs of points that end at the latest one."""

    lengths: I64
    starts: I64  # the offset and time of each run's first point
    sums: F64  # by run, kind and feature
    counts: F64

    def until(self, last: int) -> "Suffixes":
        kept = slice(last + 1)
        return Suffixes(self.lengths[kept], self.starts[kept], self.sums[kept], self.counts[kept])


class Windows(State):
    """Ring r holds blocks of BLOCK**r points. BLOCK of them make a window of scale r + 1."""

    AXES = {"kind": PLAIN_KINDS}

    age: int = 0  # points added
    sums: F64 = array(SCALES - 1, KEPT, "kind", "feature")
    counts: F32 = array(SCALES - 1, KEPT, "kind", "feature")
    starts: I64 = array(SCALES - 1, KEPT, 2)
    total_sums: F64 = array("kind", "feature")  # what `total` last added up
    total_counts: F32 = array("kind", "feature")

    @kernel
    def add_point(self, offset: int, time: int) -> int:
        """Gives the point's place in ring 0, for the caller to write its signals to."""
        place = self.age % KEPT
        self.starts[0, place, 0], self.starts[0, place, 1] = offset, time
        self.age += 1
        return place

    @kernel
    def total(self, scale: int, back: int) -> None:
        """Add up the latest window of a scale, or with `back` 1 the window before it."""
        sums, counts = self.sums[scale - 1], self.counts[scale - 1]
        first = (self.age >> 2 * (scale - 1)) - BLOCK * (back + 1)
        add_blocks(sums, first, flat(self.total_sums))
        add_blocks(counts, first, flat(self.total_counts))

    @kernel
    def earlier(self, scale: int) -> tuple[F64, F32]:
        """The sums and counts of the window before the latest."""
        if scale < SCALES - 1 and self.age % window_length(scale) == 0:
            place = ((self.age >> 2 * scale) - 2) % KEPT
            return self.sums[scale, place], self.counts[scale, place]
        self.total(scale, 1)
        return self.total_sums, self.total_counts

    @kernel
    def forget(self, kind: int) -> None:
        for ring in range(SCALES - 1):
            for place in range(KEPT):
                for feature in range(self.sums.shape[3]):
                    self.sums[ring, place, kind, feature], self.counts[ring, place, kind, feature] = 0.0, 0

    @kernel
    def keep_total(self, scale: int) -> None:
        """Store the latest window, which has just been added up, as a block of the next ring."""
        place, first = ((self.age >> 2 * scale) - 1) % KEPT, ((self.age >> 2 * (scale - 1)) - BLOCK) % KEPT
        copy(flat(self.total_sums), flat(self.sums[scale, place]))
        copy(flat(self.total_counts), flat(self.counts[scale, place]))
        copy(self.starts[scale - 1, first], self.starts[scale, place])

    def suffixes(self, longest: int) -> Suffixes:
        """At least one, and each that the blocks can make of up to `longest` points."""
        age = position = self.age
        rings, places = [], []
        for ring in range(SCALES - 1):
            size = BLOCK**ring
            oldest = max(age // size - KEPT, 0) * size
            if ring < SCALES - 2:  # Stop where a block of the next ring ends.
                oldest += -oldest % (size * BLOCK)
            while position > oldest and position % size == 0 and age - position + size <= max(longest, 1):
                position -= size
                rings.append(ring)
                places.append(position // size % KEPT)
        return Suffixes(
            np.cumsum(BLOCK ** np.array(rings)),
            self.starts[rings, places],
            self.sums[rings, places].cumsum(axis=0),
            self.counts[rings, places].cumsum(axis=0, dtype=np.float64),
        )


@kernel
def window_length(scale: int) -> int:
    return 1 << 2 * scale


@kernel
def add_blocks(ring: F32 | F64, first: int, out: F32 | F64) -> None:
    a, b = flat(ring[first % KEPT]), flat(ring[(first + 1) % KEPT])
    c, d = flat(ring[(first + 2) % KEPT]), flat(ring[(first + 3) % KEPT])
    for signal in range(len(out)):
        out[signal] = a[signal] + b[signal] + c[signal] + d[signal]


@kernel
def copy(source: F32 | F64 | I64, target: F32 | F64 | I64) -> None:
    for index in range(len(source)):
        target[index] = source[index]
