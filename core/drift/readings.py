"""The judge's signals as Python reads them when there is news, and what is made of them."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from driftnest.core.compiled import F64
from driftnest.core.drift.judge import Judge
from driftnest.core.drift.signals import KEPT

MOST_FEATURES = 8


class Readings(NamedTuple):
    """Some signals, before the episode and in it. A signal with no value in it is unchanged."""

    before: F64
    after: F64
    scores: F64  # 1 or more where a change is worth telling of

    @classmethod
    def of(cls, judge: Judge) -> Self:
        """Every signal, over the periods that the news is about."""
        signals, evidence, shown = judge.survey.signals, judge.evidence, judge.shown
        rows, count = [row for row in range(KEPT) if shown >> row & 1], evidence.count
        weights, before = signals.weights[rows, :count].astype(float), signals.levels[0, :count].astype(float)
        total, weight = (weights * signals.values[rows, :count]).sum(axis=0), weights.sum(axis=0)
        after = np.divide(total, weight, before.copy(), where=weight > 0)
        scores = evidence.scores[:count].astype(float)
        # The stronger the main change, the less a faint one beside it deserves a mention.
        return cls(before, after, scores / min(max(0.7 * scores.max(), 0.3), 1.05))

    def part(self, index: Any) -> "Readings":
        return Readings(self.before[index], self.after[index], self.scores[index])

    def blocks(self, count: int) -> "Readings":
        return Readings(*(array.reshape(count, -1) for array in self))

    @property
    def change(self) -> F64:
        return self.after - self.before

    @property
    def clear(self) -> NDArray[np.bool_]:
        return self.scores >= 1


class Lead(NamedTuple):
    """The one change that tells the story best, in the user's units."""

    feature: int
    before: float
    after: float
    of_spread: bool = False
    cluster: int | None = None  # if it is a change within one cluster
    gain: float | None = None  # by what factor it changed against the other features, if that says more


@dataclass(frozen=True)
class Findings:
    before: F64  # each feature's mean, in the user's units
    after: F64
    spreads: F64  # its usual standard deviation
    ranks: F64  # how much it changed, against its normal variation
    change: F64  # with chance left out, as `Precedents` takes it
    causes: tuple[str, ...]
    lead: Lead
    moved: frozenset[int] = frozenset()  # cluster ids
    strays: float = 0.0  # the share of points far from every cell, if it rose

    def most_changed(self) -> list[int]:
        order = np.argsort(-self.ranks, kind="stable")[:MOST_FEATURES].tolist()
        return [order[0], *(each for each in order[1:] if self.ranks[each] > self.ranks[order[0]] / 5)]
