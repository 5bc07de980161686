"""Remembers what the last few sustained drifts changed, to notice when one is undone."""

from typing import Any

import numpy as np

from driftnest.core.compiled import F64, I64, State, array
from driftnest.core.interface.batch import NO_TIME

# The rows of a change, by feature: its shift in the user's units, the logarithm of its widening, and
# the logarithm of its gain against the other features.
SHIFT, WIDENING, UNEXPLAINED = range(3)
KEPT = 4
LEFT_OVER = 0.5  # what may remain of two changes, as a part of the larger, for one to undo the other

Origin = tuple[int, int, int]  # an episode, and the offset and time since which it ran


class Precedents(State):
    count: int = 0
    origins: I64 = array(KEPT, 3, fill=NO_TIME)  # the latest first
    changes: F64 = array(KEPT, 3, "feature")

    @np.errstate(over="ignore")
    def settle(self, origin: Origin, change: F64, spreads: F64) -> Origin | None:
        """Record a change, or give the one that it undoes: alone, or with all that came after it.

        `spreads` make shifts comparable. What has been undone is forgotten.
        """
        width, count = len(spreads), self.count
        scales = np.ones_like(change)
        scales[SHIFT] = spreads
        scaled = np.concatenate([change[None], self.changes[:count, :, :width]]) / scales
        scaled = np.where(np.isnan(scaled), 0, np.minimum(np.maximum(scaled, -1e100), 1e100))
        latest, earlier = scaled[0], scaled[1:]
        alone, together = _cancel(np.array([earlier, earlier.cumsum(axis=0)]), latest).tolist()
        for index in range(count):
            if alone[index] or together[index]:
                episode, offset, time = self.origins[index].tolist()
                first = index if alone[index] else 0
                self._keep([row for row in range(count) if not first <= row <= index])
                return episode, offset, time
        self._keep([0, *range(min(count, KEPT - 1))])
        self.origins[0], self.changes[0, :, :width] = origin, change
        return None

    def _keep(self, rows: list[int]) -> None:
        self.count = count = len(rows)
        self.origins[:count], self.changes[:count] = self.origins[rows], self.changes[rows]


def _cancel(changes: F64, other: F64) -> Any:
    """Whether each change cancels the other in some row, and they add up in none."""
    first, second, left = ((each * each).sum(axis=-1) for each in (changes, other, changes + other))
    larger = np.maximum(first, second)
    return (left < LEFT_OVER**2 * larger).any(axis=-1) & ~(left > 1.5 * larger).any(axis=-1)
