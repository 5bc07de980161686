"""Remembers what the last few sustained drifts changed, to notice when one is undone."""

import numpy as np

from driftnest.core.compiled import F64, I64, State, array

KEPT = 4
LIKENESS = 0.5  # what may be left of two changes, as a part of the larger, for one to undo the other


class Precedents(State):
    """A change is each feature's shift and widening, in the user's units, and its change of relation."""

    episodes: I64 = array(KEPT, fill=-1)  # the latest first
    changes: F64 = array(KEPT, 3, "feature")

    def settle(self, episode: int, change: F64, weights: F64) -> int | None:
        """Record a change, and give the episode it undoes: alone, or with all that came after it.

        `weights` make the parts of a change comparable. What has been undone is forgotten.
        """
        unjudged = ((0, 0), (0, self.changes.shape[2] - change.shape[1]))  # features that joined meanwhile
        change, weights = np.pad(change, unjudged), np.pad(weights, unjudged)
        known = int((self.episodes >= 0).sum())
        earlier = self.changes[:known]
        for index, (alone, together) in enumerate(zip(earlier, earlier.cumsum(axis=0), strict=True)):
            for undone, first in ((alone, index), (together, 0)):
                if _cancel(undone * weights, change * weights):
                    reverted = int(self.episodes[index])
                    self._keep([row for row in range(known) if not first <= row <= index])
                    return reverted
        self._keep([0, *range(min(known, KEPT - 1))])
        self.episodes[0], self.changes[0] = episode, change
        return None

    def _keep(self, rows: list[int]) -> None:
        self.episodes[: len(rows)], self.changes[: len(rows)] = self.episodes[rows], self.changes[rows]
        self.episodes[len(rows) :] = -1


def _cancel(a: F64, b: F64) -> bool:
    return bool(np.linalg.norm(a + b) < LIKENESS * max(np.linalg.norm(a), np.linalg.norm(b)))
