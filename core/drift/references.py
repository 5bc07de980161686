"""How far each signal's window means have strayed in the past, and the limits that follow from that.

Reference 0 is the stream's normal. While episodes are open, reference n + 1 is what the stream has been
like since episode n began, and only the last reference learns.
"""

import numpy as np

from driftnest.core.compiled import F32, F64, I64, U8, State, array, kernel, link
from driftnest.core.compiled.vectors import flat
from driftnest.core.drift.kinds import BLOCK, CALENDAR, CYCLE, LEVEL, PLAIN_KINDS, RAW, RELATION, SCALES
from driftnest.core.drift.parameters import DriftParameters
from driftnest.core.drift.signals import Signals
from driftnest.core.drift.windows import window_length

EFFECT_SCALE = 2  # the first at which every signal is judged
GAIN_SCALE = 4  # the first at which weather has averaged out of a relation
CYCLE_DAYS = 4  # in a window, for weather to average out of a cycle's strength
REVERSED = 1.25  # the loss of that strength that is gross
FEWEST_KEPT = 16  # windows in a mean, however long they are
MOST_WIDENING = 2.0  # of a range, by one episode that has passed
CALMER = 10.0  # times less spread in a new normal, at which the old one is dropped

Place = tuple[int, int, int, int]
_AXES = ("reference", SCALES, "kind", "feature")


class References(State):
    AXES = {"reference": 1, "kind": PLAIN_KINDS}

    sensitivity: float = 1.0
    margin: float = 0.0
    memory: float = 0.0  # in points
    starts: I64 = array("reference")  # the age from which points belong to it
    counts: F32 = array(*_AXES)  # windows learned
    filled: F32 = array(*_AXES)  # the usual number of values in a window
    means: F64 = array(*_AXES)
    variances: F64 = array(*_AXES)
    jumps: F64 = array(*_AXES)  # the mean squared difference of successive windows
    latest: F64 = array(*_AXES)
    highest: F64 = array(*_AXES, fill=-np.inf)
    lowest: F64 = array(*_AXES, fill=np.inf)
    above: F64 = array(*_AXES, fill=np.inf)  # the limits, as distances from the mean
    below: F64 = array(*_AXES, fill=np.inf)
    signals: Signals = link()
    parameters: DriftParameters = link()

    @kernel
    def any_beyond(self, reference: int, scale: int, sums: F64, counts: F32) -> bool:
        """Whether `score` passes 1 for any signal. This has no branch or division, and so is quick."""
        means, filled = flat(self.means[reference, scale]), flat(self.filled[reference, scale])
        above, below, found = flat(self.above[reference, scale]), flat(self.below[reference, scale]), 0
        for signal in range(len(sums)):
            excess, size = sums[signal] - counts[signal] * means[signal], max(counts[signal], filled[signal])
            found |= (excess > above[signal] * size) | (-excess > below[signal] * size)
        return found != 0

    @kernel
    def score(self, reference: int, scale: int, kind: int, feature: int, total: float, count: float) -> float:
        """A window's signed distance from the mean, in limits. Values it is short of count as the mean."""
        at = (reference, scale, kind, feature)
        if count == 0:
            return 0.0
        gap = (total - count * self.means[at]) / max(count, self.filled[at])
        return gap / (self.above[at] if gap > 0 else self.below[at])

    @kernel
    def centre(self, reference: int, kind: int, feature: int) -> float:
        """A signal's usual value, or NaN. Lone spikes are no part of a feature's."""
        at = (reference, 1, LEVEL, feature) if kind <= LEVEL else (reference, EFFECT_SCALE, kind, feature)
        return self.means[at] if self.counts[at] > 0 else np.nan

    @kernel
    def extend(self, reference: int, scale: int, sums: F64, counts: F32) -> None:
        """Take a window into the range. One with under half the usual number of values is left out."""
        highest, lowest = flat(self.highest[reference, scale]), flat(self.lowest[reference, scale])
        filled = flat(self.filled[reference, scale])
        for signal in range(len(sums)):
            mean = sums[signal] / counts[signal] if 2 * counts[signal] >= filled[signal] else np.nan
            highest[signal] = mean if mean > highest[signal] else highest[signal]
            lowest[signal] = mean if mean < lowest[signal] else lowest[signal]

    @kernel
    def learn(self, reference: int, scale: int, kind: int, sums: F64, counts: F32) -> None:
        """Take a window of one kind of signal, which overlaps none before it, into the moments."""
        kept = max(self.memory / max(window_length(scale), BLOCK), FEWEST_KEPT)
        for feature in range(len(sums)):
            at, count = (reference, scale, kind, feature), counts[feature]
            if count > 0:
                rate = 1 / min(self.counts[at] + 1.0, kept)
                self.filled[at] += (count - self.filled[at]) * max(rate, 1 / FEWEST_KEPT)
                if 2 * count >= self.filled[at]:
                    value = sums[feature] / count
                    gap, jump = value - self.means[at], (value - self.latest[at]) * (self.counts[at] > 0)
                    self.counts[at] = min(self.counts[at] + 1.0, kept)
                    self.means[at] += rate * gap
                    self.variances[at] = (1 - rate) * (self.variances[at] + rate * gap * gap)
                    self.jumps[at] += rate * (jump * jump - self.jumps[at])
                    self.latest[at] = value

    @kernel
    def revise(self, reference: int, scale: int, points: int) -> None:
        """Let the range fade by that many points, and set the limits."""
        fading = min(points / self.memory, 1 / FEWEST_KEPT)
        for kind in range(self.means.shape[2]):
            if self.is_judged(scale, kind):
                for feature in range(self.means.shape[3]):
                    at = (reference, scale, kind, feature)
                    if self.counts[at] > 0 and self.highest[at] >= self.lowest[at]:
                        self.highest[at] -= fading * (self.highest[at] - self.means[at])
                        self.lowest[at] -= fading * (self.lowest[at] - self.means[at])
                        self.set_limits(reference, scale, kind, feature)

    @kernel
    def is_judged(self, scale: int, kind: int) -> bool:
        """Means of a few steps or residuals are too skewed to judge, and a cycle shows only over days."""
        if kind == RAW:
            return scale == 0
        if kind == CYCLE:
            days = window_length(scale) / self.signals.calendar.points_per_day
            return scale >= EFFECT_SCALE and days >= (CYCLE_DAYS if scale < SCALES - 1 else 0.5)
        return kind == CALENDAR or scale >= (1 if kind == LEVEL else EFFECT_SCALE)

    @kernel
    def set_limits(self, reference: int, scale: int, kind: int, feature: int) -> None:
        at, parameters, length = (reference, scale, kind, feature), self.parameters, window_length(scale)
        if scale == 0 and self.variances[at] == 0:  # A constant may be a flag that is seldom set.
            return
        usual = parameters.deviations * np.sqrt(self.variances[at])
        margin, doubted = self.margin_of(at), usual * (1 + parameters.few_windows / self.independent(at))
        effect = parameters.least_effect * np.sqrt(self.variances[reference, EFFECT_SCALE, kind, feature])
        least = max(effect, self.signals.least_change(kind, feature, length), 1e-300) / self.sensitivity
        gross = max(self.gross_change(scale, kind, feature) / self.sensitivity, usual)
        # One lone value, cut off, must not carry a window over.
        spike = self.signals.reaches[feature] / length if kind == LEVEL else 0.0
        for limits, reach in (
            (self.above, self.highest[at] - self.means[at]),
            (self.below, self.means[at] - self.lowest[at]),
        ):
            learned = margin * max(reach, doubted) if self.counts[at] >= parameters.least_windows else np.inf
            limits[at] = max(min(learned, gross), reach + spike, least)

    @kernel
    def gross_change(self, scale: int, kind: int, feature: int) -> float:
        """Gains and cycles have a natural unit, and so a size that needs neither a margin nor a long past."""
        if kind == RELATION and scale >= GAIN_SCALE and self.signals.relations.floors[feature] > 0:
            return np.log(self.parameters.gross_gain)
        return REVERSED if kind == CYCLE else np.inf

    @kernel
    def independent(self, at: Place) -> float:
        """With autocorrelation r = 1 - jumps / (2 variance), n windows are worth n (1 - r) / (1 + r)."""
        count, variance, jumps = np.float64(self.counts[at]), self.variances[at], self.jumps[at]
        return max(count * jumps / (4 * variance - jumps) if jumps < 2 * variance else count, 1.0)

    @kernel
    def margin_of(self, at: Place) -> float:
        """Single values mature half as fast. Theirs has Bonferroni's correction, for tails like Cauchy's."""
        points = np.float64(self.counts[at]) * (window_length(at[1]) if at[1] else BLOCK / 2)
        margin = self.margin * (1 + (self.parameters.few_points / points) ** 2)
        return margin * self.means.shape[3] if at[2] == RAW else margin

    @kernel
    def sensitive(self, margin: float) -> float:
        return 1 + (margin - 1) / np.sqrt(self.sensitivity)

    @kernel
    def revise_all(self) -> None:
        margin = self.parameters.margin + self.parameters.margin_per_log_width * np.log(self.means.shape[3])
        self.margin = self.sensitive(margin)
        for reference in range(len(self.starts)):
            for scale in range(SCALES):
                self.revise(reference, scale, 0)

    @kernel
    def forget(self, kind: int) -> None:
        for scale in range(SCALES):
            for feature in range(self.means.shape[3]):
                at = (0, scale, kind, feature)
                self.counts[at] = self.filled[at] = 0
                self.highest[at], self.lowest[at] = -np.inf, np.inf
                self.above[at] = self.below[at] = np.inf

    @np.errstate(invalid="ignore")
    def habituate(self, reference: int) -> None:
        """Widen a reference towards the next, whose episode has passed: what recurs is normal.

        One wild episode must not blind it, so the widening is bounded, but for lone values and constants.
        """
        means, known = self.means[reference], self.counts[reference] > 0
        sides = ((self.highest, 1), (self.lowest, -1))
        reaches = [np.where(known, sign * (ends[reference] - means), 0) for ends, sign in sides]
        widest = np.maximum(*reaches)
        bound = np.where(widest > 1e-9 * abs(means), MOST_WIDENING * widest, np.inf)
        bound[:, RAW] = np.inf
        for (ends, sign), reach in zip(sides, reaches, strict=True):
            beyond = np.maximum(sign * (ends[reference + 1] - means) - reach, 0)
            widened = np.minimum(reach + self.parameters.habituation * beyond, bound)
            np.copyto(ends[reference], means + sign * widened, where=known)

    def adopt_next(self, reference: int, shifts: F64, changed: U8) -> None:
        """Move a reference by `shifts`, to the new normal, and let it cover the next one's range.

        For the features that changed it is no surer than the next one, which may still be on the move.
        """
        old, new = reference, reference + 1
        calmer = changed & (self.variances[new, 1, LEVEL] * CALMER**2 < self.variances[old, 1, LEVEL])
        for values in (self.means, self.latest, self.highest, self.lowest):
            values[old] += shifts
        np.maximum(self.highest[old], self.highest[new], out=self.highest[old])
        np.minimum(self.lowest[old], self.lowest[new], out=self.lowest[old])
        variances = np.maximum(self.variances[old], self.variances[new])
        with np.errstate(all="ignore"):
            jumps = np.fmin(self.jumps[old], variances * (self.jumps[new] / self.variances[new]))
        counts = np.minimum(self.counts[old], np.maximum(self.counts[new], self.parameters.least_windows))
        np.copyto(self.variances[old], variances, where=changed)
        np.copyto(self.jumps[old], jumps, where=changed)
        np.copyto(self.counts[old], counts, where=changed)
        for values in self._statistics():  # A wild past would blind it for good.
            np.copyto(values[old], values[new], where=calmer)

    def forget_cycles(self, features: U8) -> None:
        self.counts[0, :, CALENDAR:, features] = 0
        self.highest[0, :, CALENDAR:, features], self.lowest[0, :, CALENDAR:, features] = -np.inf, np.inf
        self.above[0, :, CALENDAR:, features] = self.below[0, :, CALENDAR:, features] = np.inf

    def centres(self, reference: int) -> F64:
        """`centre` for each kind and feature."""
        means = np.where(self.counts[reference] > 0, self.means[reference], np.nan)
        means[EFFECT_SCALE, : LEVEL + 1] = means[1, LEVEL]
        return means[EFFECT_SCALE]

    def drop(self, reference: int) -> None:
        """The later ones move up, and the last row is left over."""
        for values in (self.starts, *self._statistics()):
            values[reference:-1] = values[reference + 1 :]

    def _statistics(self) -> list[F64]:
        return [getattr(self, name) for name, spec in self.header.arrays.items() if spec.axes == _AXES]
