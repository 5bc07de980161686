"""Brings features of any units to a common scale, in one pass."""

from collections.abc import Sequence

import numpy as np

from driftnest.core.compiled import F32, F64, I64, State, array, kernel
from driftnest.core.settings import ModelSettings

SAMPLE = 32
FARTHEST = 1e4


class Scaler(State):
    """scaled = (value - origin) * gain. The gain is NaN until a feature has been seen enough."""

    ready: bool = False  # False while the first points are only collected
    collected: int = 0
    sample: F64 = array(SAMPLE, "feature", fill=np.nan)
    seen: I64 = array("feature")
    origin: F64 = array("feature")
    gain: F64 = array("feature", fill=np.nan)
    fixed: F64 = array("feature", fill=np.nan)
    weight: F64 = array("feature", fill=1)
    factor: F32 = array("feature", fill=1)
    shift: F32 = array("feature")

    def configure(self, settings: ModelSettings, names: Sequence[str]) -> None:
        self.fixed[:] = [settings.scale.get(name, np.nan) for name in names]
        self.weight[:] = [settings.weight.get(name, 1) for name in names]

    @kernel
    def observe(self, values: F64) -> bool:
        """Learn from a point. True if the scale changed, by `factor` and `shift`.

        When `ready` turns True, the first `collected` rows of `sample` are the warm-up points, this
        one included, for the engine to learn.
        """
        for feature in range(len(values)):
            self.sample[self.collected % SAMPLE, feature] = values[feature]
            if np.isnan(self.gain[feature]) and not np.isnan(values[feature]):
                self.seen[feature] += 1
                if self.seen[feature] == SAMPLE:
                    self.fit(feature)
        self.collected += 1
        self.ready |= self.collected == SAMPLE
        return False

    @kernel
    def fit(self, feature: int) -> None:
        count = total = squares = 0.0
        for value in self.sample[:, feature]:
            if not np.isnan(value):
                count, total = count + 1, total + value
        for value in self.sample[:, feature]:
            if not np.isnan(value):
                squares += (value - total / count) ** 2
        spread = np.sqrt(squares / count) if np.isnan(self.fixed[feature]) else self.fixed[feature]
        self.origin[feature] = total / count
        self.gain[feature] = self.weight[feature] / (spread if spread > 0 else 1.0)

    @kernel
    def transform(self, values: F64, row: F32) -> int:
        """Scale a point into `row`, and count the features that cannot be used."""
        origin, gain, unusable = self.origin, self.gain, 0
        for feature in range(len(values)):
            scaled = (values[feature] - origin[feature]) * gain[feature]
            unusable += np.isnan(scaled)
            row[feature] = FARTHEST if scaled > FARTHEST else -FARTHEST if scaled < -FARTHEST else scaled
        return unusable

    def to_user(self, scaled: F32 | F64) -> F64:
        """Positions in the user's units. The last axis is the feature."""
        return scaled / self.gain + self.origin

    def lengths_to_user(self, scaled: F32 | F64) -> F64:
        return scaled / self.gain
