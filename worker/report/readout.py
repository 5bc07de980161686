"""Turns some of a model's features from scaled units into the values that the page shows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from driftnest.core.compiled import F32, F64
from driftnest.core.explain.precision import VISIBLE, round_to_scale
from driftnest.core.interface.encodings import COSINE, OTHER, RATE, SECONDS_IN, SINE, VALUE
from driftnest.core.interface.feature_names import FeatureNames
from driftnest.core.model.model import Model
from driftnest.worker.report.text import clipped

DEGREES_SCALE = 45.0


class Readout:
    """It takes values of `columns`, which are the features and then the sines of those that are angles."""

    def __init__(self, model: Model, features: Sequence[int]) -> None:
        names, scaler = model.names, model.chain.scaler
        self._names, self._features = names, list(features)
        angles = [at for at, feature in enumerate(features) if names.role(feature) == COSINE]
        self.columns = np.array([*features, *(names.family(features[at])[1] for at in angles)], np.int64)
        sines = ((len(features) + rank, (SINE, at, "", 0)) for rank, at in enumerate(angles))
        self._angles = FeatureNames([names[column] for column in self.columns], sines)
        self.factors = np.array([self._factor(column) for column in self.columns.tolist()])
        self._origins = scaler.to_user(np.zeros(len(names)))[self.columns] * self.factors
        self._lengths = scaler.lengths_to_user(np.ones(len(names)))[self.columns] * self.factors
        self._scales = self._lengths[: len(features)].copy()
        self._scales[angles] = DEGREES_SCALE

    def labels(self) -> list[str]:
        shown = self._names.shown()
        return [shown[feature] for feature in self._features]

    def describe(self, units: Mapping[str, str]) -> list[dict[str, Any]]:
        return [
            {
                "id": feature,
                "name": clipped(label),
                "unit": clipped(self._unit(feature, units.get(label, ""))),
                "scale": scale,
                "angle": self._names.role(feature) == COSINE,
            }
            for feature, label, scale in zip(
                self._features, self.labels(), self._scales.tolist(), strict=True
            )
        ]

    def levels(self, scaled: F32 | F64) -> F64:
        return self._angles.with_degrees(self._origins + scaled * self._lengths)[..., : len(self._features)]

    def spreads(self, scaled: F32 | F64) -> F64:
        return self._angles.spreads_with_degrees(scaled * self._lengths)[: len(self._features)]

    @np.errstate(all="ignore")
    def rounded(self, values: F64) -> list[Any]:
        return round_to_scale(values, 1 / self._scales, VISIBLE).tolist()

    def _factor(self, feature: int) -> float:
        """Rates are shown for the span that events word them by, and a category's values as percentages."""
        role = self._names.role(feature)
        if role == RATE:
            return SECONDS_IN.get(self._names.encodings[feature].word, 1)
        return 100 if role in (OTHER, VALUE) else 1

    def _unit(self, feature: int, stated: str) -> str:
        role = self._names.role(feature)
        if role == RATE:
            return f"{stated} per {self._names.encodings[feature].word or 'reading'}".strip()
        return {COSINE: "°", OTHER: "% of points", VALUE: "% of points"}.get(role, stated)
