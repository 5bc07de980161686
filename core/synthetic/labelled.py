"""Points with their true classes."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from driftnest.core.compiled import F64, I64

NOISE = -1


class Labelled(NamedTuple):
    values: F64
    truth: I64  # a class from 0, or NOISE

    @classmethod
    def joined(cls, parts: Iterable["Labelled"]) -> Self:
        values, truth = zip(*parts, strict=True)
        return cls(np.concatenate(values), np.concatenate(truth))

    def with_noise(
        self, share: float, low: F64 | float, high: F64 | float, random: np.random.Generator
    ) -> Self:
        """The same, but with this share of points replaced by uniform noise."""
        replaced, values = random.random(len(self.truth)) < share, self.values.copy()
        values[replaced] = random.uniform(low, high, (replaced.sum(), values.shape[1]))
        return type(self)(values, np.where(replaced, NOISE, self.truth))
