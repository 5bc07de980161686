"""Brings features of any units to a common scale, in one pass.

Each feature keeps a small sample of its recent values. Its scale is their standard deviation once
the extremes are pulled in. The scale is revised freely while the feature is young, and after that
only when it has been far off for several samples in a row, so a shift or a blip leaves it alone.
"""

from typing import TYPE_CHECKING

import numpy as np

from driftnest.core.compiled import F32, F64, I32, I64, Parameters, array, kernel, link
from driftnest.core.compiled.vectors import squared_distance
from driftnest.core.interface.encodings import COSINE, RATE, SINE
from driftnest.core.interface.stage import CALM, SUSTAINED, Stage
from driftnest.core.interface.stored import StoredFields
from driftnest.core.preprocess.event_time import EventTimeTracker
from driftnest.core.settings import ModelSettings
from driftnest.core.stats.rounding import level_gap

if TYPE_CHECKING:
    from driftnest.core.interface.feature_names import FeatureNames

WARM_UP = 32  # points collected before any is scaled
SAMPLE = 64
FARTHEST = 1e4  # scaled values are cut off here, so that sums of their squares stay precise


class ScalerParameters(Parameters):
    fewest_values: int = 6  # that give a feature its first scale
    youth: int = 256  # sampled values; until then every value is sampled
    stride: int = 7  # later, one point in this many: a prime, so as not to lock on to a daily cycle
    young_growth: float = 1.3  # how much wider than its scale a young feature's sample must be to revise it
    growth: float = 2.0  # the same later on
    shrinkage: float = 16.0  # and how much narrower
    samples_to_grow: int = 3  # in a row
    samples_to_shrink: int = 24
    origin_leeway: float = 200.0  # scales from the origin to a whole sample at which the origin moves to it
    smooth_step: float = 0.05  # a feature whose smallest step is under this share of its spread is continuous
    far: float = 1000.0  # the distance from the origin, in scales, of a far point
    far_share: float = 1 / 32  # of a period that did not drift, that makes far points normal
    angle_scale: float = 45.0  # in degrees
    angle_resolution: float = 30.0  # the same; without one, the arc that angles lie on has no width
    category_scale: float = 0.25  # so two values are 5.7 scales apart, enough to part two clusters


class Scaler(Stage):
    """scaled = (value - origin) * gain. The gain is NaN until a feature has been seen enough."""

    ready: bool = False  # False while the first points are only collected
    collected: int = 0
    released: int = 0  # at the point that ends the warm-up: the rows of `sample` that hold its points
    any_young: bool = True
    reconfigured: bool = False
    sample: F64 = array(SAMPLE, "feature", fill=np.nan)
    sampled: I64 = array("feature")
    centre: F64 = array("feature", fill=np.nan)
    spread: F64 = array("feature")  # 0 while the feature has been constant
    step: F64 = array("feature", fill=1)  # the smallest change seen, in the user's units, up to 1
    rounding: F64 = array("feature")  # the gap between its levels, if it takes a few nearly exact values
    streak: I32 = array("feature")  # samples in a row that were far wider (+) or narrower (-)
    fixed: F64 = array("feature", fill=np.nan)
    weight: F64 = array("feature", fill=1)
    origin: F64 = array("feature")
    gain: F64 = array("feature", fill=np.nan)
    resolution: F32 = array("feature")  # the larger of `step` and `rounding`, scaled
    factor: F32 = array("feature", fill=1)
    shift: F32 = array("feature")
    zeros: F32 = array("feature")
    # Far points are sampled only once the drift detector has accepted them. If the scale followed a sensor
    # that is briefly stuck at 9999, float32 would lose everything that is known of the normal values.
    far_is_normal: bool = True
    far_points: int = 0  # in this period
    scaled_points: int = 0  # in this period
    parameters: ScalerParameters
    event_time: EventTimeTracker = link()

    def configure(self, settings: ModelSettings, names: "FeatureNames") -> None:
        inputs = [names[names.source(feature)] for feature in range(len(names))]
        fixed = [settings.scale.get(name, np.nan) for name in inputs]
        weight = [settings.weight.get(name, 1) for name in inputs]
        for feature, encoding in names.encodings.items():
            if encoding.role != RATE:
                fixed[feature] = self._bound(feature, encoding.role, fixed[feature], weight[feature])
        if not np.array_equal([fixed, weight], [self.fixed, self.weight], equal_nan=True):
            self.fixed[:], self.weight[:], self.reconfigured = fixed, weight, True
        self.any_young = bool((self.sampled < self.parameters.youth).any())

    def _bound(self, feature: int, role: int, given: float, weight: float) -> float:
        """The scale of a feature that lies from -1 to 1, which needs no sample."""
        parameters = self.parameters
        self.centre[feature] = self.step[feature] = 0
        if role not in (COSINE, SINE):
            self.rounding[feature] = max(0.0, 1 - weight)  # so that a light category's values count as close
            return parameters.category_scale if np.isnan(given) else given
        degrees = parameters.angle_scale if np.isnan(given) else given
        self.rounding[feature] = np.radians(degrees * parameters.angle_resolution / parameters.angle_scale)
        return float(np.radians(degrees))

    @kernel
    def prepare(self) -> None:
        point = self.point
        point.scaled, point.rescaled, self.released = False, False, 0
        if point.missing == len(point.values):
            return
        if point.frozen:
            self.predict()
            return
        if not self.ready:
            self.observe(point.values)
            return
        self.predict()
        far = squared_distance(point.row, self.zeros) > self.parameters.far**2
        self.far_points += far
        if (self.far_is_normal or not far) and self.observe(point.values):
            point.rescaled = True
            self.predict()
        self.scaled_points += point.scaled

    @kernel
    def predict(self) -> None:
        point = self.point
        unusable = self.transform(point.values, point.row)
        point.scaled, point.complete = self.ready and unusable < len(point.row), unusable == 0

    @kernel
    def close_period(self, verdict: int) -> None:
        common = self.far_points > self.parameters.far_share * self.scaled_points
        self.far_is_normal = (common and verdict in (CALM, SUSTAINED)) or self.event_time.periods < 2
        self.far_points = self.scaled_points = 0

    @kernel
    def observe(self, values: F64) -> bool:
        """Learn from a point. True if the scale changed, by `factor` and `shift`."""
        self.collected += 1
        if not self.ready:
            self.warm_up(values)
            return False
        revised = self.reconfigured
        if self.any_young or self.collected % self.parameters.stride == 0:
            revised |= self.take_sample(values)
        return revised and self.adopt_revisions()

    @kernel
    def warm_up(self, values: F64) -> None:
        for feature in range(len(values)):
            self.sample[self.collected - 1, feature] = values[feature]
        if self.collected == WARM_UP:
            for feature in range(len(values)):
                self.sampled[feature] = WARM_UP
                self.revise(feature)
            self.adopt_revisions()
            self.ready, self.released = True, WARM_UP

    @kernel
    def take_sample(self, values: F64) -> bool:
        """True if some feature's sample filled, and called for a revision."""
        sample, sampled, due = self.sample, self.sampled, self.collected % self.parameters.stride == 0
        revised = any_young = False
        for feature in range(len(values)):
            young = sampled[feature] < self.parameters.youth
            any_young |= young
            if (young or due) and not np.isnan(values[feature]):
                sample[sampled[feature] % SAMPLE, feature] = values[feature]
                sampled[feature] += 1
                if sampled[feature] % (WARM_UP if young else SAMPLE) == 0 or np.isnan(self.centre[feature]):
                    revised |= self.revise(feature)
        self.any_young = any_young
        return revised

    @kernel
    def revise(self, feature: int) -> bool:
        values = self.sample[:, feature]
        low, high = inner_extreme(values, -1.0), inner_extreme(values, 1.0)
        centre, spread, step = summarise(values, low, high, self.parameters.fewest_values)
        if np.isnan(centre):
            return False
        revised = step < self.step[feature] / 2
        if revised:
            self.step[feature] = step if step > self.parameters.smooth_step * spread else 0
        if self.sampled[feature] <= self.parameters.youth or self.sampled[feature] % (8 * SAMPLE) == 0:
            gap = level_gap(values)
            if gap > 0 and not gap / 2 < self.rounding[feature] < 2 * gap:
                self.rounding[feature], revised = gap, True
        if spread > 0:  # Two values a step apart, such as 0 and 1, count as close.
            spread = max(spread, 2 * min(step, self.step[feature]))
            if self.is_outgrown(feature, spread):
                self.spread[feature], self.streak[feature], revised = spread, 0, True
        leeway = self.parameters.origin_leeway * self.scale_of(feature)
        if not low - leeway <= self.centre[feature] <= high + leeway:
            self.centre[feature], revised = centre, True
        return revised

    @kernel
    def is_outgrown(self, feature: int, spread: float) -> bool:
        parameters, ratio, streak = self.parameters, spread / self.spread[feature], self.streak[feature]
        wider, narrower = ratio > parameters.growth, ratio < 1 / parameters.shrinkage
        streak = max(streak, 0) + 1 if wider else min(streak, 0) - 1 if narrower else 0
        self.streak[feature] = streak
        if self.sampled[feature] <= parameters.youth:
            return ratio > parameters.young_growth or streak <= -parameters.samples_to_grow
        return (
            self.spread[feature] == 0
            or streak >= parameters.samples_to_grow
            or streak <= -parameters.samples_to_shrink
        )

    @kernel
    def scale_of(self, feature: int) -> float:
        if not np.isnan(self.fixed[feature]):
            return float(self.fixed[feature])
        return float(self.spread[feature]) if self.spread[feature] > 0 else 2.0

    @kernel
    def adopt_revisions(self) -> bool:
        """Bring `origin`, `gain` and `resolution` up to date. True if any of them changed."""
        changed = self.reconfigured = False
        for feature in range(len(self.gain)):
            origin, gain = self.centre[feature], self.weight[feature] / self.scale_of(feature)
            self.factor[feature], self.shift[feature] = 1, 0
            if np.isnan(origin):
                continue
            if not np.isnan(self.gain[feature]):
                self.factor[feature] = min(gain / self.gain[feature], 1e12)
                self.shift[feature] = min(max((self.origin[feature] - origin) * gain, -1e12), 1e12)
            resolution = np.float32(min(max(self.step[feature], self.rounding[feature]) * gain, FARTHEST))
            changed |= gain != self.gain[feature] or origin != self.origin[feature]
            changed |= resolution != self.resolution[feature]
            self.origin[feature], self.gain[feature], self.resolution[feature] = origin, gain, resolution
        return changed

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

    def migrate(self, stored: StoredFields) -> None:
        renamed = {"zeros": "middle", "far_is_normal": "far_is_normal", "far_points": "far_points"}
        stored.fill(self, "scaler.", resolution="scaler.grain", scaled_points="ledger.points", **renamed)


@kernel
def summarise(values: F64, low: float, high: float, fewest: int) -> tuple[float, float, float]:
    """The mean and standard deviation with values pulled in to `low` and `high`, and the smallest change.

    The mean is NaN with under `fewest` values.
    """
    count = total = squares = 0.0
    step, previous = np.inf, np.nan
    for value in values:
        if not np.isnan(value):
            share = (min(max(value, low), high) / 2 - low / 2) / max(high / 2 - low / 2, 1e-300)
            count, total, squares = count + 1, total + share, squares + share * share
            if 0 < abs(value - previous) < step:
                step = abs(value - previous)
            previous = value
    if count < fewest:
        return np.nan, 0.0, step
    mean = total / count
    deviation = np.sqrt(max(squares / count - mean * mean, 0.0))
    return low * (1 - mean) + high * mean, deviation * high - deviation * low, step


@kernel
def inner_extreme(values: F64, sign: float) -> float:
    """The third highest value, or with a sign of -1 the third lowest."""
    first = second = third = -np.inf
    for value in values:
        signed = sign * value
        if signed > third:
            first, second, third = max(first, signed), max(second, min(first, signed)), min(second, signed)
    return sign * third
