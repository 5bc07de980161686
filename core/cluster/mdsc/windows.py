"""Profiles of a feed's latest points, and how far each is from a regime's.

The short window shows a sharp change soon. The long one, which starts again at each change of regime,
shows a subtle one, such as the same swing at another speed.
"""

import numpy as np

from driftnest.core.cluster.mdsc.components import Components
from driftnest.core.cluster.mdsc.parameters import MdscParameters
from driftnest.core.compiled import F32, State, array, kernel, link
from driftnest.core.compiled.vectors import projection, squared_distance, weighted_product
from driftnest.core.stats.moments import (
    MEAN,
    ONE,
    STEP,
    VARIANCE,
    blend_step,
    blend_values,
    clear_profile,
    copy_profile,
    rescale_position,
    rescale_profile,
)

QUIET = 1.0  # added to the sum of the features' distances, so that small ones count for less still
LONGEST = 200.0  # points in the short window
LONGER = 2.3  # the long window's length over the short one's
TWO, FOUR = np.float32(2), np.float32(4)


class Windows(State):
    parameters: MdscParameters = link()
    components: Components = link()
    previous: F32 = array("feature", fill=np.nan)  # each feature's last value
    short: F32 = array(3, "feature", fill=np.nan)
    long: F32 = array(3, "feature", fill=np.nan)
    filled: int = 0  # points since the short window was started
    stay: float = 0.0  # points that the long one is a mean of
    length: float = 16.0  # points that the short one is a mean of, once it is full
    usual: F32 = array(3, "feature")  # the fading mean of the short window's variances and steps
    overall: F32 = array(3, "feature")  # the profile of the whole feed
    floors: F32 = array(3, "feature", fill=1)  # added to variances and steps, so that quiet is not fine
    terms: F32 = array("feature")
    zeros: F32 = array("feature")
    ones: F32 = array("feature", fill=1)

    @kernel
    def start(self, recent: F32) -> None:
        copy_profile(self.usual, recent)
        copy_profile(self.overall, recent)
        clear_profile(self.short)
        self.restart(self.short, 0)
        self.set_floors()

    @kernel
    def restart(self, profile: F32, points: int) -> None:
        copy_profile(self.short, profile)
        self.filled = points
        self.restart_long()

    @kernel
    def restart_long(self) -> None:
        copy_profile(self.long, self.short)
        self.stay = min(self.filled, self.length)

    @kernel
    def add(self, row: F32, jumped: bool) -> None:
        self.filled += 1
        self.stay = min(self.stay + 1, LONGER * self.length)
        points = min(self.filled, self.length)
        blend_values(self.short, row, 1 / points)
        blend_values(self.long, row, 1 / self.stay)
        if not jumped:
            blend_step(self.short, row, self.previous, 1 / max(points - 1, 1.0))
            blend_step(self.long, row, self.previous, 1 / max(self.stay - 1, 1.0))

    @kernel
    def remember(self, row: F32) -> None:
        previous = self.previous
        for feature in range(len(row)):
            previous[feature] = row[feature] if row[feature] == row[feature] else previous[feature]

    @kernel
    def is_repeat(self, row: F32) -> bool:
        for feature in range(len(row)):
            if row[feature] == row[feature] and row[feature] != self.previous[feature]:
                return False
        return True

    @kernel
    def fullness(self) -> float:
        """Of the long window, from 0 to 1."""
        return float(min(self.stay / (LONGER * self.length), 1.0))

    @kernel
    def divergence(self, window: F32, profile: F32, calmer: float) -> float:
        """Bhattacharyya distances between values and between steps, times `calmer` for varying less.

        Each feature counts in proportion to its own distance, so that one is enough.
        """
        terms, floors, less = self.terms, self.floors, np.float32(calmer)
        step_weight = np.float32(self.parameters.step_weight)
        for feature in range(len(terms)):
            floor, step_floor = floors[VARIANCE, feature], floors[STEP, feature]
            u, v = window[VARIANCE, feature] + floor, profile[VARIANCE, feature] + floor
            s, t = window[STEP, feature] + step_floor, profile[STEP, feature] + step_floor
            gap = window[MEAN, feature] - profile[MEAN, feature]
            spreads = (less if u < v else ONE) * saturated_log(FOUR * u * v / ((u + v) * (u + v)))
            steps = (less if s < t else ONE) * saturated_log(FOUR * s * t / ((s + t) * (s + t)))
            means = TWO * saturated_log((u + v) / (u + v + gap * gap / TWO))
            terms[feature] = means + spreads + step_weight * steps
        return squared_distance(terms, self.zeros) / (projection(terms, self.zeros, self.ones) + QUIET)

    @kernel
    def short_divergence(self, profile: F32) -> float:
        """A lull is no news here: the window may be too short to show the regime's whole range."""
        return self.divergence(self.short, profile, self.parameters.lull)

    @kernel
    def long_divergence(self, profile: F32) -> float:
        return self.fullness() * self.divergence(self.long, profile, 1.0)

    @kernel
    def distance(self, profile: F32, row: F32) -> float:
        """Squared, in the profile's standard deviations. It leaves their inverse squares in `terms`."""
        precisions = self.terms
        for feature in range(len(row)):
            precisions[feature] = ONE / (profile[VARIANCE, feature] + self.floors[VARIANCE, feature])
        return weighted_product(row, row, profile[MEAN], precisions)

    @kernel
    def stride(self, row: F32, start: F32) -> float:
        """The log of the mean squared step from `start`, against the usual variances."""
        for feature in range(len(row)):
            self.terms[feature] = ONE / self.floors[VARIANCE, feature]
        return float(np.log(weighted_product(row, row, start, self.terms) / len(row) + 0.01))

    @kernel
    def fit_length(self, profile: F32) -> None:
        """A smooth signal needs a longer window to show its range."""
        steps = variances = np.float64(1e-9)
        for feature in range(profile.shape[1]):
            steps += profile[STEP, feature] / self.floors[VARIANCE, feature]
            variances += profile[VARIANCE, feature] / self.floors[VARIANCE, feature]
        crossing = np.sqrt(2 * variances / steps)
        self.length = min(self.parameters.window + self.parameters.cycle * crossing, LONGEST)

    @kernel
    def learn_floors(self, row: F32, memory: float, every: int) -> None:
        """They are means of `memory` points, and are revised once in `every`. No step is skipped."""
        blend_step(self.overall, row, self.previous, 1 / memory)
        if self.filled % every != 0:
            return
        rate = every / (memory + every)
        for kind in (VARIANCE, STEP):
            usual, latest = self.usual[kind], self.short[kind]
            for feature in range(len(usual)):
                usual[feature] += np.float32(rate) * (latest[feature] - usual[feature])
        blend_values(self.overall, row, rate)
        self.set_floors()

    @kernel
    def set_floors(self) -> None:
        """The level of a feature that takes long to cross its range says little, so its floor is higher."""
        floors, usual, overall, finest = self.floors, self.usual, self.overall, self.components.floors
        floor, slowest = np.float32(self.parameters.floor), np.float32(self.parameters.wander**2)
        for feature in range(len(finest)):
            variance = overall[VARIANCE, feature]
            slowness = variance / (slowest * overall[STEP, feature] + finest[feature])
            lately = usual[VARIANCE, feature]
            smoothness = lately / (lately + usual[STEP, feature] + finest[feature])
            wander = variance * (min(slowness, FOUR) * smoothness * smoothness) ** 2
            floors[VARIANCE, feature] = floor * usual[VARIANCE, feature] + finest[feature] + wander
            floors[STEP, feature] = floor * usual[STEP, feature] + finest[feature]

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        rescale_position(self.previous, factor, shift)
        for profile in (self.short, self.long, self.usual, self.overall):
            rescale_profile(profile, factor, shift)
        self.set_floors()


@kernel
def saturated_log(ratio: np.float32) -> np.float32:
    """-log(ratio) / 4 for a ratio near 1, and never over 1, so that no feature outweighs all others."""
    return np.float32(ONE - np.sqrt(np.sqrt(ratio)))
