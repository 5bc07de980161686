"""Several files' records in order of time, and the checks on the order that they come in."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from driftnest.core.compiled import I64
from driftnest.core.interface.batch import NO_TIME
from driftnest.worker.files.chunks import Chunk


@dataclass(frozen=True)
class Extent:
    """The times that a file covers, and the keys that it has in each partition."""

    name: str
    first: int
    last: int
    keys: frozenset[object]

    def overlaps(self, other: "Extent") -> bool:
        return self.first <= other.last and other.first <= self.last


def extent_of(name: str, chunks: Iterable[Chunk]) -> Extent | None:
    """None for a file without times."""
    bounds: list[int] = []
    keys: set[object] = set()
    for chunk in chunks:
        timed = chunk[chunk.times != NO_TIME]
        if timed.times is not None and len(timed):
            bounds += [int(timed.times.min()), int(timed.times.max())]
            for tp, rows in timed.rows_by_partition().items():
                own = {None} if timed.keys is None else set(timed.keys[rows].tolist())
                keys.update((tp, key) for key in own)
    return Extent(name, min(bounds), max(bounds), frozenset(keys)) if bounds else None


def runs_backwards(times: I64) -> bool:
    """Whether times keep falling, as in an export with the newest row first."""
    steps = np.diff(times[times != NO_TIME])
    return bool((steps < 0).sum() > 9 * max(1, (steps > 0).sum()))


class _MergeInput:
    """A file's waiting records. Each ranks as the latest time so far, so the file keeps its own order."""

    def __init__(self, chunks: Iterator[Chunk]) -> None:
        self._chunks, self._latest = chunks, NO_TIME
        self.ranks: I64 = np.zeros(0, np.int64)

    def fill(self) -> bool:
        if not len(self.ranks) and (chunk := next(self._chunks, None)) is not None:
            assert chunk.times is not None
            self._chunk, self.ranks = chunk, np.maximum.accumulate(np.maximum(chunk.times, self._latest))
            self._latest = self.ranks[-1]
        return len(self.ranks) > 0

    def take(self, count: int) -> tuple[Chunk, I64]:
        taken = self._chunk[:count], self.ranks[:count]
        self._chunk, self.ranks = self._chunk[count:], self.ranks[count:]
        return taken


def by_time(streams: Sequence[Iterator[Chunk]]) -> Iterator[Chunk]:
    """Equal times go in the order of the files, wherever chunks end."""
    sources = [*map(_MergeInput, streams)]
    while sources := [source for source in sources if source.fill()]:
        until, first_exhausted = min((source.ranks[-1], at) for at, source in enumerate(sources))
        parts = [
            source.take(
                int(np.searchsorted(source.ranks, until, "right" if at <= first_exhausted else "left"))
            )
            for at, source in enumerate(sources)
        ]
        chunks, ranks = zip(*parts, strict=True)
        yield Chunk.join(chunks)[np.argsort(np.concatenate(ranks), kind="stable")]
