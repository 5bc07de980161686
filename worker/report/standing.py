"""How a model stands now, in a few numbers."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from driftnest.core.model import Model
from driftnest.core.roster import LIVE


@dataclass(frozen=True, slots=True)
class Standing:
    clusters: int  # live ones
    drift: Literal["stable", "suspected"]
    gaps: int  # features that are not reporting; a silent key counts as one
    sustained: int  # sustained drifts so far

    @classmethod
    def of(cls, model: Model) -> Self:
        suspected = ("drift", None) in model.diary.open
        return cls(
            clusters=int(np.count_nonzero(model.frame.engine.roster.states == LIVE)),
            drift="suspected" if suspected else "stable",
            gaps=len(model.diary.open) - suspected,
            sustained=model.diary.count("drift.sustained"),
        )
