"""A model's present state, in a few numbers."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from driftnest.core.cluster.registry import LIVE
from driftnest.core.model.model import Model


@dataclass(frozen=True, slots=True)
class ModelOverview:
    clusters: int  # live ones
    drift: Literal["learning", "stable", "suspected"]
    gaps: int  # features that are not reporting or are stuck; a silent key counts as one
    sustained: int  # sustained drifts so far

    @classmethod
    def of(cls, model: Model) -> Self:
        suspected = sum(entry.type == "drift.suspected" for entry in model.event_log.open.values())
        calm: Literal["learning", "stable"] = "stable" if model.chain.drift.readiness().ready else "learning"
        return cls(
            clusters=int(np.count_nonzero(model.chain.registry.states == LIVE)),
            drift="suspected" if suspected else calm,
            gaps=len(model.event_log.open) - suspected,
            sustained=model.event_log.count("drift.sustained"),
        )
