"""Signals for each feature as a whole: its mean, its spread, and its relation to the others."""

import math

import numpy as np

from driftnest.core.cluster.period_stats import PeriodStats
from driftnest.core.compiled import F32, F64, U8, State, array, kernel
from driftnest.core.drift.relations import HIGH, LOW, MEAN, Relations
from driftnest.core.drift.signals import CURVED, GAIN, LEVEL, MUTED, Signals
from driftnest.core.preprocess.scaling import Scaler

SPREAD, RELATION, PER_FEATURE = 1, 2, 3  # after a feature's MEAN signal
DEPTH = 3  # the third highest and lowest values stand for the extremes, so two wild ones do no harm
FEWEST = 2 * DEPTH + 1
WANDERS = 3.0  # the inflation of a mean beyond which its relation is judged
ASTRAY = 12.0  # times the usual inflation
LEAST_SHIFT = 0.25  # standard deviations


class Features(State):
    related: bool = False  # whether any relation was judged in this period
    extremes: F32 = array(
        2, DEPTH, "feature", fill=-np.inf
    )  # this period's highest values, then negated lowest
    usual_count: F32 = array("feature")
    usual_variance: F32 = array("feature")
    widest: F32 = array("feature")  # the most that `usual_variance` has been
    variance: F32 = array("feature", fill=np.nan)  # in this period
    near_zero: F32 = array("feature")  # how often its periods reach below 0, or are mostly 0
    signed: U8 = array("feature")  # 1 once that has ruled out comparing periods by ratio
    garbled: U8 = array("feature")  # 1 if its scale has leapt in this period, so that values were cut off
    astray: U8 = array("feature")
    last: F64 = array("feature", 3, fill=np.nan)  # the latest MEAN, LOW and HIGH, in the user's units
    balance: F64 = array("feature")  # the sum of unexplained steps
    relations: Relations

    @kernel
    def observe(self, row: F32) -> None:
        for side in range(2):
            first, second, third = self.extremes[side, 0], self.extremes[side, 1], self.extremes[side, 2]
            sign = np.float32(1 - 2 * side)
            for feature in range(len(row)):
                value, a, b, c = sign * row[feature], first[feature], second[feature], third[feature]
                first[feature] = value if value > a else a
                value = a if value > a else value
                second[feature] = value if value > b else b
                value = b if value > b else value
                third[feature] = value if value > c else c

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        for feature in range(len(factor)):
            self.usual_variance[feature] *= factor[feature] ** 2
            self.widest[feature] *= factor[feature] ** 2
            for place in range(2 * DEPTH):
                side, rank = divmod(place, DEPTH)
                self.extremes[side, rank, feature] *= factor[feature]
                self.extremes[side, rank, feature] += shift[feature] * (1 - 2 * side)

    @kernel
    def report(
        self, signals: Signals, stats: PeriodStats, scaler: Scaler, width: int, steady: bool, restless: bool
    ) -> None:
        """Put the period's signals, and start the next.

        Cells that are `steady` see spreads better. Relations say more only where cells are `restless`.
        """
        self.relations.steps[:] = 0
        self.related = False
        for feature in range(width):
            count, mean, variance = self.summarise(stats, feature)
            usual = self.usual_count[feature]
            self.usual_count[feature] += (count - usual) / 4
            self.variance[feature] = variance if count >= max(FEWEST, usual / 3) else np.nan
            if self.garbled[feature]:
                self.forget(signals, feature)
            if np.isnan(self.variance[feature]):
                continue
            first, gain = PER_FEATURE * feature, scaler.gain[feature]
            if signals.lessons[first] == 0:
                self.usual_variance[feature] = variance
            typical = self.usual_variance[feature]
            self.widest[feature] = max(self.widest[feature], typical)
            finest = 1e-8 * (1 + mean * mean)
            # Pulling in the extremes narrows a sample, but does not make its mean surer.
            noise = (max(variance / 2, typical) + finest) * count / (count - 2 * (DEPTH - 1)) ** 2
            least = LEAST_SHIFT * (2 if is_judged(signals, first, restless) else 1)
            signals.put(first + MEAN, LEVEL, mean, noise, least * math.sqrt(typical))
            log_spread = math.log(variance + 1e-4 * self.widest[feature] + 1e-6) / 2 - math.log(gain)
            judged = is_judged(signals, first, not steady)
            signals.put(first + SPREAD, CURVED if judged else MUTED, log_spread, 4 / count, math.log(2))
            self.take_steps(feature, mean, scaler)
        for feature in range(width):
            if not np.isnan(self.variance[feature]):
                self.put_relation(signals, feature, restless)
        self.extremes[:] = -np.inf

    @kernel
    def forget(self, signals: Signals, feature: int) -> None:
        signals.forget(PER_FEATURE * feature, PER_FEATURE * (feature + 1))
        self.garbled[feature] = self.widest[feature] = 0
        self.variance[feature] = self.last[feature, MEAN] = np.nan

    @kernel
    def summarise(self, stats: PeriodStats, feature: int) -> tuple[int, float, float]:
        """The period's count, and its mean and variance with the extremes pulled in."""
        count, total, squares = 0, 0.0, 0.0
        for slot in range(len(stats.counts)):
            if stats.counts[slot] > 0:
                count += stats.counts[slot] - stats.absent[slot, feature]
                total += stats.sums[slot, feature]
                squares += stats.squares[slot, feature]
        for side in range(2):
            inner = np.float64(self.extremes[side, DEPTH - 1, feature])
            for rank in range(DEPTH - 1):
                outer = np.float64(self.extremes[side, rank, feature])
                total += (inner - outer) * (1 - 2 * side)
                squares += inner * inner - outer * outer
        return count, total / count, max(squares / count - (total / count) ** 2, 0.0)

    @kernel
    def take_steps(self, feature: int, mean: float, scaler: Scaler) -> None:
        """Note how far the mean and the extremes have moved: by ratio, or else in standard deviations.

        Nothing here depends on this period but the values, so the steps of a blip and its end cancel.
        """
        spread = math.sqrt(self.usual_variance[feature] + 1e-4)
        gain, origin, last = scaler.gain[feature], scaler.origin[feature], self.last[feature]
        mean = mean / gain + origin
        low = origin - self.extremes[1, DEPTH - 1, feature] / gain
        high = origin + self.extremes[0, DEPTH - 1, feature] / gain
        steps = self.relations.steps[feature]
        if self.signed[feature] and not np.isnan(last[MEAN]):
            steps[MEAN] = (mean - last[MEAN]) * gain / spread
            steps[LOW] = (low - last[LOW]) * gain / spread - steps[MEAN]
            steps[HIGH] = (high - last[HIGH]) * gain / spread - steps[MEAN]
        elif not np.isnan(last[MEAN]):
            floor = 1e-3 * spread / gain
            now, then = max(mean, floor), max(last[MEAN], floor)
            steps[MEAN] = math.log(now / then)
            steps[LOW] = math.log(max(low / now, 0.01) / max(last[LOW] / then, 0.01))
            steps[HIGH] = math.log(max(high / now, 1.0) / max(last[HIGH] / then, 1.0))
        last[MEAN], last[LOW], last[HIGH] = mean, low, high

    @kernel
    def put_relation(self, signals: Signals, feature: int, restless: bool) -> None:
        """Its noise is not known in advance, so it is given next to none, and the rest is learned."""
        first, signed = PER_FEATURE * feature, self.signed[feature]
        self.balance[feature] += self.relations.unexplained(feature)
        judged = is_judged(signals, first, restless)
        self.related |= judged
        kind = MUTED if not judged else CURVED if signed else GAIN
        signals.put(first + RELATION, kind, self.balance[feature], 1e-6, 2 * LEAST_SHIFT if signed else 0.15)

    @kernel
    def single_out(self, signals: Signals, width: int) -> None:
        """Mark the features that wander far more than most, and would unsettle the cells."""
        known = steadiness = 0.0
        for feature in range(width):
            if signals.lessons[PER_FEATURE * feature] > 1:
                known += 1
                steadiness += 1 / max(signals.inflations[0, PER_FEATURE * feature], 1)
        for feature in range(width):
            bar = ASTRAY / 2 if self.astray[feature] else ASTRAY
            self.astray[feature] = signals.inflations[0, PER_FEATURE * feature] * steadiness > bar * known

    @kernel
    def learn(self, signals: Signals, width: int, afresh: bool) -> None:
        """Take the period just reported as normal: as one among others, or `afresh` after a change."""
        for feature in range(width):
            variance, usual, last = self.variance[feature], self.usual_variance[feature], self.last[feature]
            if np.isnan(variance):
                continue
            if afresh or usual == 0:
                self.usual_variance[feature] = variance
            else:
                self.usual_variance[feature] += (min(variance, 9 * usual) - usual) / 8
            near_zero = last[LOW] < -last[HIGH] / 4 or last[MEAN] <= last[HIGH] / 50
            periods = min(signals.lessons[PER_FEATURE * feature] + 2, 16)
            self.near_zero[feature] += (near_zero - self.near_zero[feature]) / periods
            if not self.signed[feature] and self.near_zero[feature] > 0.2:
                self.signed[feature] = 1
                signals.forget(PER_FEATURE * feature + RELATION, PER_FEATURE * (feature + 1))
        if not afresh:
            self.single_out(signals, width)
            self.relations.learn(width, self.related or self.relations.periods < 3)


@kernel
def is_judged(signals: Signals, first: int, wanted: bool) -> bool:
    """Whether a spread or relation counts. One that is not `wanted` does only if the feature wanders."""
    return wanted or signals.inflations[0, first] > WANDERS
