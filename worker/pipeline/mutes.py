"""The spans of event time that an operator has marked as maintenance."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftnest.core.compiled import I64
from driftnest.schemas.commands import Mute
from driftnest.worker.pipeline.model_store import key_text


class Mutes:
    """Where two overlap, the later command counts."""

    def __init__(self) -> None:
        self._mutes: list[Mute] = []

    def __bool__(self) -> bool:
        return bool(self._mutes)

    def add(self, mute: Mute) -> None:
        self._mutes.append(mute)

    def cover(self, keys: Sequence[bytes | None] | None, times: I64) -> NDArray[np.bool_]:
        """Which points are muted."""
        muted = np.zeros(len(times), bool)
        if not self._mutes or not len(times):
            return muted
        for mute in self._overlapping(int(times.min()), int(times.max())):
            points = np.flatnonzero((mute.start <= times) & (times < mute.end))
            if mute.keys:
                found = [keys[point] if keys else None for point in points.tolist()]
                named = {key for key in set(found) if key and key_text(key) in mute.keys}
                points = points[np.fromiter(map(named.__contains__, found), bool, len(found))]
            muted[points] = not mute.cancel
        return muted

    def muted_time(self, key: bytes, start: int, end: int) -> int:
        """How much of this span is muted for a key."""
        edges = [time for mute in self._overlapping(start, end) for time in (mute.start, mute.end)]
        cuts = np.unique(np.clip([start, end, *edges], start, end))
        return int(np.diff(cuts)[self.cover([key] * (len(cuts) - 1), cuts[:-1])].sum())

    def as_metadata(self) -> list[Any]:
        return [vars(mute) for mute in self._mutes]

    def restore(self, metadata: list[Any]) -> None:
        self._mutes = [Mute(**fields | {"keys": tuple(fields["keys"])}) for fields in metadata]

    def _overlapping(self, first: int, last: int) -> list[Mute]:
        return [mute for mute in self._mutes if mute.start <= last and first < mute.end]
