"""What is normal: each signal's usual value, how far its windows have strayed, and the limits that follow.

A gap is a window's mean less the usual value. Arrays by scale, kind and feature are read as one row of
signals for each scale. At scale 0 the LEVEL signals are the single values, with nothing cut off.
"""

import numpy as np

from driftnest.core.compiled import F32, F64, U8, State, array, kernel, link
from driftnest.core.compiled.vectors import flat
from driftnest.core.drift.kinds import (
    BLOCK,
    CALENDAR,
    CYCLE,
    LEVEL,
    PLAIN_KINDS,
    RELATION,
    STEP,
    window_length,
)
from driftnest.core.drift.parameters import DriftParameters
from driftnest.core.drift.signals import Signals

ABOVE, BELOW = range(2)  # sides
BY_SIDE = ("scale", 2, "kind", "feature")
EFFECT_SCALE = 2  # the first at which every kind is judged
LONG_SCALE = 4  # the first at which weather has averaged out of a relation or a cycle
FIRST_DAYS = 3  # in which what a cycle fails to predict is only learned, so that one is a working day
FEWEST_KEPT = 16  # windows in the reference, however long they are
TINY, FARTHEST = 1e-37, 1e38  # the least limit and the widest range, which float32 holds


class Reference(State):
    AXES = {"kind": PLAIN_KINDS, "scale": 2}

    sensitivity: float = 1.0
    margin: float = 0.0
    memory: float = 0.0  # in points
    start: int = 0  # the position before which no window is judged or learned
    points: F32 = array("kind", "feature")  # in the next two, since the signal's first value
    usual: F64 = array("kind", "feature", fill=np.nan)
    presence: F32 = array("kind", "feature")  # the share of points that have the signal
    counts: F32 = array("scale", "kind", "feature")  # of the windows in the next two
    variances: F64 = array("scale", "kind", "feature")  # their mean squared gap
    jumps: F64 = array("scale", "kind", "feature")  # the mean squared difference of successive ones
    previous: F32 = array("scale", "kind", "feature")  # the gap of the last one
    # The farthest gap on each side. It passes from `now` through `lately` into one of the two ranges,
    # so a change is tested before it can widen its own limits.
    now: F32 = array(*BY_SIDE, fill=-np.inf)
    lately: F32 = array(*BY_SIDE, fill=-np.inf)
    normal_range: F32 = array(*BY_SIDE)
    episode_range: F32 = array(*BY_SIDE, fill=-np.inf)
    limits: F32 = array(*BY_SIDE, fill=np.inf)
    gaps: F64 = array("kind", "feature")  # of the window last measured
    signals: Signals = link()
    parameters: DriftParameters = link()

    def configure(self, sensitivity: float) -> None:
        parameters, width = self.parameters, max(self.usual.shape[1], 1)
        margin = parameters.margin + parameters.margin_per_log_width * np.log(width)
        self.sensitivity, self.margin = sensitivity, 1 + (margin - 1) / np.sqrt(sensitivity)

    @kernel
    def kinds_at(self, scale: int) -> int:
        """How many kinds, from the first, hold all that are judged at a scale."""
        kinds = len(self.usual)
        return kinds if scale >= EFFECT_SCALE or (scale > 0 and kinds > PLAIN_KINDS) else 1

    @kernel
    def measure(self, scale: int, sums: F64, counts: F32) -> F64:
        """A window's gaps, NaN where it has no value. Values that it is short of count as the usual one."""
        usual, presence, length = flat(self.usual), flat(self.presence), window_length(scale)
        gaps, sums, counts = flat(self.gaps[: self.kinds_at(scale)]), flat(sums), flat(counts)
        for signal in range(len(gaps)):
            count = np.float64(counts[signal])
            size = max(count, length * np.float64(presence[signal])) if count > 0 else 0.0
            gaps[signal] = (sums[signal] - count * usual[signal]) / size
        return gaps

    @kernel
    def measure_values(self, values: F64) -> F64:
        gaps, usual = self.gaps[LEVEL], self.usual[LEVEL]
        for feature in range(len(gaps)):
            gaps[feature] = values[feature] - usual[feature]
        return gaps

    @kernel
    def test(self, scale: int, gaps: F64) -> bool:
        """Whether any of the gaps just measured is beyond the limits that its past has set."""
        beyond = 0
        highest, lowest = flat(self.now[scale, ABOVE]), flat(self.now[scale, BELOW])
        above, below = flat(self.limits[scale, ABOVE]), flat(self.limits[scale, BELOW])
        for signal in range(len(gaps)):
            gap = np.float32(gaps[signal])
            highest[signal] = gap if gap > highest[signal] else highest[signal]
            lowest[signal] = -gap if -gap > lowest[signal] else lowest[signal]
            beyond |= (gap > above[signal]) | (-gap > below[signal])
        return beyond != 0

    @kernel
    def limit(self, scale: int, kind: int, feature: int, side: int) -> float:
        """No limit is less than the smallest change that matters."""
        at, length = (scale, side, kind, feature), window_length(scale)
        if length < self.signals.shortest(kind) or (scale == 0 and self.variances[0, kind, feature] == 0):
            return np.inf  # A constant may be a flag that is seldom set.
        learned = self.counts[EFFECT_SCALE, kind, feature] * window_length(EFFECT_SCALE)
        if kind == CALENDAR and learned < FIRST_DAYS * self.signals.calendar.points_per_day:
            return np.inf
        if kind == CYCLE and side == ABOVE:  # Cycles swell with the seasons.
            return np.inf
        values = max(length * np.float64(self.presence[kind, feature]), 1.0)
        least = self.signals.least_change(kind, feature, values, self.usual[LEVEL, feature])
        if kind == STEP:  # A few more steps of a rounded feature than ever before are not enough.
            least += self.normal_range[at]
        if kind != CYCLE:  # Within a day, weather swamps a cycle.
            effect = self.parameters.least_effect * np.sqrt(self.variances[EFFECT_SCALE, kind, feature])
            least = max(least, effect)
        limit = max(self.limits[at], least / self.sensitivity, TINY)
        if kind == LEVEL and scale > 0:  # One lone value, cut off, must not carry a window over.
            spike = self.parameters.spike * np.sqrt(self.variances[0, kind, feature])
            return max(limit, self.normal_range[at] + spike / values)
        return limit

    @kernel
    def learn_usual(self, sums: F64, counts: F32, points: int) -> None:
        """From a block of that many points."""
        seen, usual, presence = flat(self.points), flat(self.usual), flat(self.presence)
        sums, counts = flat(sums), flat(counts)
        for signal in range(len(usual)):
            count = np.float64(counts[signal])
            if count > 0 or seen[signal] > 0:
                mean = usual[signal] if seen[signal] > 0 else sums[signal] / count
                seen[signal] = total = min(np.float64(seen[signal]) + points, self.memory)
                rate = points / total
                presence[signal] = share = presence[signal] + rate * (count / points - presence[signal])
                usual[signal] = mean + rate * (sums[signal] - count * mean) / max(points * share, TINY)

    @kernel
    def learn_window(self, scale: int, sums: F64, counts: F32, points: int) -> None:
        """Take a window into the moments. It overlaps none before it, and stands for that many points."""
        gaps, windows = self.measure(scale, sums, counts), flat(self.counts[scale])
        variances, jumps = flat(self.variances[scale]), flat(self.jumps[scale])
        previous, length = flat(self.previous[scale]), max(window_length(scale), BLOCK)
        weight, most = points / length, max(self.memory / length, FEWEST_KEPT)
        for signal in range(len(gaps)):
            gap = gaps[signal]
            if not np.isnan(gap):
                windows[signal] = count = min(windows[signal] + weight, most)
                rate, jump, previous[signal] = weight / count, gap - previous[signal], gap
                variances[signal] += rate * (gap * gap - variances[signal])
                jumps[signal] += rate * (jump * jump - jumps[signal])

    @kernel
    def pass_on(self, scale: int, points: int, is_normal: bool) -> None:
        """Take the farthest gaps of a while ago into the normal range, which fades, or into an episode's."""
        now, lately = flat(self.now[scale]), flat(self.lately[scale])
        kept = flat(self.normal_range[scale] if is_normal else self.episode_range[scale])
        fading = np.float32(1 - min(points / self.memory, 1 / FEWEST_KEPT) * is_normal)
        for signal in range(len(now)):
            kept[signal] = max(kept[signal] * fading, min(lately[signal], np.float32(FARTHEST)))
            lately[signal], now[signal] = now[signal], -np.inf

    @kernel
    def begin_episode(self) -> None:
        flat(self.now)[:] = flat(self.lately)[:] = flat(self.episode_range)[:] = -np.inf

    @kernel
    def revise(self, scale: int) -> None:
        """Set the limits of a scale. Single values mature half as fast, and have Bonferroni's correction."""
        parameters, width, length = self.parameters, self.usual.shape[1], window_length(scale)
        margin, points = (self.margin, length) if scale > 0 else (self.margin * width, BLOCK // 2)
        for kind in range(self.kinds_at(scale)):
            for feature in range(width):
                at = (scale, kind, feature)
                count, variance, jumps = np.float64(self.counts[at]), self.variances[at], self.jumps[at]
                # With autocorrelation r = 1 - jumps / (2 variance), n windows are worth n (1 - r) / (1 + r).
                independent = count * jumps / (4 * variance - jumps) if jumps < 2 * variance else count
                deviation, gross = np.sqrt(variance), np.inf
                doubted = (
                    parameters.deviations * deviation * (1 + parameters.few_windows / max(independent, 1))
                )
                values = count * max(points * np.float64(self.presence[kind, feature]), 1.0)
                factor = margin * (1 + (parameters.few_points / values) ** 2)
                if scale >= LONG_SCALE and count > 0:
                    size, deviations = self.signals.gross_change(kind, feature, self.usual[kind, feature])
                    gross = max(size / self.sensitivity, deviations * deviation)
                for side in range(2):
                    farthest = np.float64(self.normal_range[scale, side, kind, feature])
                    limit = factor * max(farthest, doubted) if count >= parameters.least_windows else np.inf
                    self.limits[scale, side, kind, feature] = min(limit, max(gross, farthest))

    @kernel
    def bound_spikes(self) -> None:
        signals = self.signals
        for feature in range(len(signals.lowest)):
            if self.counts[0, LEVEL, feature] >= BLOCK:
                reach = self.parameters.spike * np.sqrt(self.variances[0, LEVEL, feature])
                reach = max(reach, signals.finest_step(feature))
                signals.lowest[feature] = self.usual[LEVEL, feature] - reach
                signals.highest[feature] = self.usual[LEVEL, feature] + reach

    @kernel
    def forget(self, kind: int, feature: int) -> None:
        self.points[kind, feature], self.usual[kind, feature] = 0, np.nan
        for scale in range(len(self.counts)):
            self.counts[scale, kind, feature] = 0
            for side in range(2):
                at = (scale, side, kind, feature)
                self.limits[at], self.normal_range[at] = np.inf, 0
                self.now[at] = self.lately[at] = -np.inf

    def covers(self, feature: int, value: float) -> bool:
        """Whether a value lies within the normal range of single values."""
        above, below = self.normal_range[0, :, LEVEL, feature].tolist()
        return bool(-below <= value - self.usual[LEVEL, feature] <= above)

    def move_to(self, usual: F64, features: U8, shifted: U8, points: float) -> None:
        """Give features a new normal, seen over that many points, and learn their moments afresh.

        Those that have only `shifted` start from their old moments, so that the next change is not missed.
        """
        known = features & ~np.isnan(usual + self.usual)
        self.usual[known], self.points[known] = usual[known], points
        lengths = BLOCK ** np.arange(len(self.counts)).clip(1)[:, None]
        kept = np.minimum(self.counts[:, LEVEL, shifted], 2 * self.parameters.few_points // lengths)
        self.counts[..., features], self.limits[..., features] = 0, np.inf
        self.counts[:, LEVEL, shifted] = kept
        self.counts[:, RELATION], self.limits[:, :, RELATION] = 0, np.inf  # One change can alter any of them.
        self.signals.lowest[features], self.signals.highest[features] = np.inf, -np.inf

    @np.errstate(all="ignore")
    def cover_episode(self, usual: F64, calmer: U8) -> None:
        """Widen the normal range to that of an episode, as seen from its own usual values.

        Features that have become calmer drop their old range: a wild past would blind them.
        """
        self.normal_range[..., calmer] = 0
        shifts = usual - self.usual
        seen = self.episode_range - np.array([shifts, -shifts])
        np.fmax(self.normal_range, np.minimum(seen, FARTHEST), out=self.normal_range, casting="same_kind")

    @np.errstate(over="ignore")
    def habituate(self) -> None:
        """Widen the normal range towards that of an episode: what recurs is normal.

        One wild episode must not blind it, so the widening is bounded, but for single values and constants.
        """
        normal, parameters = self.normal_range, self.parameters
        seen = np.maximum(np.maximum(self.now, self.lately), self.episode_range)
        bound = parameters.most_widening * normal.max(axis=1, keepdims=True)
        bound[bound <= 1e-9 * abs(self.usual)] = bound[0] = FARTHEST
        np.minimum(normal + parameters.habituation * np.maximum(seen - normal, 0), bound, out=normal)

    def end_episode(self, start: int) -> None:
        """No window that begins before `start` is judged from now on."""
        self.now[:] = self.lately[:] = self.episode_range[:] = -np.inf
        self.start = max(self.start, start)

    @kernel
    def correlation_time(self) -> float:
        """In points: how many are worth one independent point, as a mean over the features that vary."""
        total = varying = 0.0
        for feature in range(self.usual.shape[1]):
            longest, variances = 1.0, self.variances[:, LEVEL, feature]
            for scale in range(1, len(self.counts)):
                if self.counts[scale, LEVEL, feature] >= self.parameters.least_windows:
                    longest = max(longest, window_length(scale) * min(variances[scale] / variances[0], 1.0))
            if variances[0] > 0:
                total, varying = total + longest, varying + 1
        return total / max(varying, 1.0)
