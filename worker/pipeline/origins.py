"""Where in the input each regrouped record came from.

A pipeline needs offsets that rise, and those of several partitions do not. So it numbers regrouped records
in the order that they come, and works with those places. Assignments and dead letters get the origin back.
"""

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from driftnest.core.compiled import I64
from driftnest.schemas.dead_letters import DeadLetter
from driftnest.schemas.records import Points

_SPARE = 4096  # origins that may be kept after their records are done with


class Origins:
    """A place that was never noted is an offset of the pipeline's own partition."""

    def __init__(self, partition: int) -> None:
        self._partition = partition
        self.next_place = 0
        self._known = np.zeros((3, 0), np.int64)  # places, in order; their partitions; their offsets

    def note(self, partitions: I64, offsets: I64) -> I64:
        """The places of the next records. They are given out again until `next_place` is moved past them."""
        places = self.next_place + np.arange(len(offsets))
        earlier = self._known[:, : np.searchsorted(self._known[0], self.next_place)]
        self._known = np.hstack([earlier, [places, partitions, offsets]])
        return places

    def keep_only(self, count: int, places: Callable[[], I64]) -> None:
        """Forget all but these `count` places, once that is worth the time to list them."""
        if not count or self._known.shape[1] > 2 * count + _SPARE:
            self._known = self._known[:, np.isin(self._known[0], places())]

    def of(self, places: I64) -> tuple[I64, I64]:
        """The input partition and offset of each."""
        if not self._known.size:
            return np.full(len(places), self._partition), places
        found, partitions, offsets = self._known.take(np.searchsorted(self._known[0], places), 1, mode="clip")
        noted = found == places
        return np.where(noted, partitions, self._partition), np.where(noted, offsets, places)

    def trace_readings(self, points: Points) -> Points:
        """Joined points, with the partitions and offsets of their readings in place of the places."""
        if not self._known.size or not points.joined_from:
            return points
        places = np.fromiter(itertools.chain.from_iterable(points.joined_from), np.int64)
        ends = list(itertools.accumulate(map(len, points.joined_from), initial=0))
        spans = list(map(slice, ends, ends[1:]))
        partitions, offsets = (list(map(each.tolist().__getitem__, spans)) for each in self.of(places))
        return replace(points, joined_from=offsets, joined_partitions=partitions)

    def trace_letters(self, letters: list[DeadLetter]) -> list[DeadLetter]:
        if not self._known.size or not letters:
            return letters
        partitions, offsets = self.of(np.array([letter.offset for letter in letters]))
        origins = zip(partitions.tolist(), offsets.tolist(), strict=True)
        return [replace(letter, origin=origin) for letter, origin in zip(letters, origins, strict=True)]

    def as_metadata(self) -> dict[str, Any]:
        return {"next_place": self.next_place, "known": self._known.tobytes()}

    def restore(self, metadata: dict[str, Any] | None) -> None:
        if metadata:
            self.next_place = metadata["next_place"]
            self._known = np.frombuffer(metadata["known"], np.int64).reshape(3, -1)
