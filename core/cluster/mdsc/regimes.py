"""Clusters of a feed that stays in one state for a while. There a cluster is a regime, not a place.

Walking and running pass through the same values, so one point cannot tell them apart. Each regime has
a profile: each feature's mean, variance and mean squared step. The profile of the latest points is
compared with them all. Only a jump, a step far longer than usual, is judged from one point.
"""

import numpy as np

from driftnest.core.cluster.mdsc.components import Components
from driftnest.core.cluster.mdsc.mixture import MOST
from driftnest.core.cluster.mdsc.parameters import MdscParameters
from driftnest.core.cluster.registry import FREE, LIVE, MERGED, NO_CLUSTER, ClusterRegistry
from driftnest.core.compiled import F32, F64, I64, State, array, kernel, link
from driftnest.core.compiled.vectors import projection, squared_distance, weighted_product
from driftnest.core.stats.moments import (
    MEAN,
    ONE,
    STEP,
    VARIANCE,
    ZERO,
    blend_step,
    blend_values,
    clear_profile,
    copy_profile,
    rescale_position,
    rescale_profile,
    rescale_variances,
)

REVIEW = 4  # points between comparisons, and so the fewest that make a regime
MEMORY = 2000.0  # a regime's own points that its profile is a mean of
QUIET = 1.0  # added to the sum of the features' distances, so that small ones count for less still
SPREAD_WEIGHT = np.float32(1 / 3)  # A window is often too short to show a regime's whole spread.
LONGEST_WINDOW = 200.0
TWO, FOUR = np.float32(2), np.float32(4)


class Regimes(State):
    parameters: MdscParameters = link()
    components: Components = link()
    registry: ClusterRegistry = link()
    now: int = 0
    full: bool = False
    current: int = NO_CLUSTER  # a slot, or NO_CLUSTER after a jump to where no regime is
    previous: F32 = array("feature", fill=np.nan)  # each feature's last value
    pace: float = 0.0  # the fading mean of the log of the squared step
    leap: float = 0.0  # the stride that led to the first of the outliers
    hopping: float = 0.0  # the fading share of points that jump from one regime to another
    window: F32 = array(3, "feature", fill=np.nan)
    filled: int = 0  # points in the window
    length: float = 16.0  # points that the window is a mean of, once it is full
    usual: F32 = array(3, "feature")  # the fading mean of the window's variances and steps
    floors: F32 = array(3, "feature", fill=1)  # added to those, so that a quiet feature is not a fine one
    profiles: F32 = array("slot", 3, "feature", fill=np.nan)  # that of NO_CLUSTER is of the latest outliers
    counts: F64 = array("slot")  # points behind each profile; 0 if there is none
    unrest: F64 = array("slot")  # the window's usual divergence from the regime, while it is in it
    heard: I64 = array("slot")
    recent: F64 = array("slot")  # points in this period
    terms: F32 = array("feature")
    zeros: F32 = array("feature")
    ones: F32 = array("feature", fill=1)

    @kernel
    def divergence(self, profile: F32) -> float:
        """Of the window from a profile: Bhattacharyya distances between values, and between steps.

        Each feature counts in proportion to its own distance, so that one telling feature is enough.
        """
        terms, floors, window = self.terms, self.floors, self.window
        weight = np.float32(self.parameters.step_weight)
        for feature in range(len(terms)):
            floor, step_floor = floors[VARIANCE, feature], floors[STEP, feature]
            u, v = window[VARIANCE, feature] + floor, profile[VARIANCE, feature] + floor
            s, t = window[STEP, feature] + step_floor, profile[STEP, feature] + step_floor
            gap = window[MEAN, feature] - profile[MEAN, feature]
            terms[feature] = (
                TWO * saturated_log((u + v) / (u + v + gap * gap / TWO))
                + SPREAD_WEIGHT * saturated_log(FOUR * u / (u + v) * v / (u + v))
                + weight * saturated_log(FOUR * s / (s + t) * t / (s + t))
            )
        return squared_distance(terms, self.zeros) / (projection(terms, self.zeros, self.ones) + QUIET)

    @kernel
    def distance(self, slot: int, row: F32) -> float:
        """Squared, in the regime's standard deviations. It leaves their inverse squares in `terms`."""
        precisions, profile = self.terms, self.profiles[slot]
        for feature in range(len(row)):
            precisions[feature] = ONE / (profile[VARIANCE, feature] + self.floors[VARIANCE, feature])
        return weighted_product(row, row, profile[MEAN], precisions)

    @kernel
    def remoteness(self, slot: int, row: F32) -> float:
        """1 at the regime's edge."""
        return self.distance(slot, row) / (self.parameters.regime_edge * (len(row) + 6))

    @kernel
    def stride(self, row: F32, start: F32) -> float:
        """The log of the mean squared step from `start`, against the usual variances."""
        for feature in range(len(row)):
            self.terms[feature] = ONE / self.floors[VARIANCE, feature]
        return float(np.log(weighted_product(row, row, start, self.terms) / len(row) + 0.01))

    @kernel
    def is_jump(self, stride: float) -> bool:
        return bool(stride > self.pace + np.log(self.parameters.jump) * (1 + 2 / len(self.previous)))

    @kernel
    def locate(self, row: F32, jumped: bool) -> int:
        """The current regime or, after a jump out of it, the likeliest that the point is typical of."""
        if not jumped or (self.current != NO_CLUSTER and self.remoteness(self.current, row) <= 1):
            return self.current
        best, least = NO_CLUSTER, np.inf
        for slot in range(1, len(self.counts)):
            cost = self.distance(slot, row) if self.counts[slot] > 0 else np.inf
            if cost < self.parameters.regime_edge * (len(row) + 9) / 3:
                cost -= 2 * np.log(self.counts[slot])
                for feature in range(len(row)):
                    cost -= np.log(self.terms[feature]) if row[feature] == row[feature] else 0
                if cost < least:
                    best, least = slot, cost
        return best

    @kernel
    def learn(self, row: F32, slot: int, stride: float) -> None:
        """Learn a point that `locate` gave to `slot`."""
        self.now += 1
        left = self.is_jump(stride) and (slot != self.current or slot == NO_CLUSTER)
        self.pace += (min(stride, self.pace + 3) - self.pace) / min(self.now, 16)
        self.hopping += (int(left and NO_CLUSTER not in (slot, self.current)) - self.hopping) / 12
        if left and slot == NO_CLUSTER:
            self.stray(row, stride)
        elif left:
            copy_profile(self.window, self.profiles[slot])
            self.filled = REVIEW
            self.enter(slot)
        self.counts[slot], self.heard[slot] = min(self.counts[slot] + 1, MEMORY), self.now
        self.recent[slot] += 1
        self.filled += 1
        blend_values(self.profiles[slot], row, 1 / self.counts[slot])
        blend_values(self.window, row, 1 / min(self.filled, self.length))
        if not left:
            blend_step(self.profiles[slot], row, self.previous, 1 / self.counts[slot])
            blend_step(self.window, row, self.previous, 1 / max(min(self.filled, self.length) - 1, 1.0))
        if self.filled % REVIEW == 0:
            self.review()

    @kernel
    def stray(self, row: F32, stride: float) -> None:
        """The window starts again from the outliers: the earlier ones too, if this one is near them.

        So a state that never lasts long enough to fill a window, such as a rush hour, is still found.
        """
        outliers = self.profiles[NO_CLUSTER]
        if self.counts[NO_CLUSTER] == 0 or self.stride(row, outliers[MEAN]) > self.leap - np.log(4):
            clear_profile(outliers)
            self.counts[NO_CLUSTER], self.leap = 0, stride
        copy_profile(self.window, outliers)
        self.current, self.filled = NO_CLUSTER, int(self.counts[NO_CLUSTER])

    @kernel
    def remember(self, row: F32) -> None:
        previous = self.previous
        for feature in range(len(row)):
            previous[feature] = row[feature] if row[feature] == row[feature] else previous[feature]

    @kernel
    def enter(self, slot: int) -> None:
        self.current, self.heard[slot] = slot, self.now
        if self.registry.states[slot] != LIVE:
            self.registry.revive(slot)

    @kernel
    def review(self) -> None:
        """Stay, change to a regime that fits the window clearly better, or open one if none fits."""
        parameters, current, own, novel = self.parameters, self.current, np.inf, self.parameters.novelty
        self.update_floors(self.window, REVIEW / min(self.now + REVIEW, 2 * MEMORY))
        if current != NO_CLUSTER:
            self.fit_window(self.profiles[current])
            if self.counts[current] < self.length / 2:
                return
            own = self.divergence(self.profiles[current])
            novel += parameters.restless * self.unrest[current]
            self.unrest[current] += (
                (own - self.unrest[current]) * REVIEW / (self.counts[current] + 4 * self.length)
            )
            if (
                own < parameters.novelty / 2 and self.filled % (4 * REVIEW) != 0
            ):  # While it fits, look less often.
                return
        best, least = NO_CLUSTER, np.inf
        for slot in range(1, len(self.counts)):
            if self.counts[slot] > 0 and slot != current:
                divergence = self.divergence(self.profiles[slot])
                if divergence < least:
                    best, least = slot, divergence
        if own > novel and least > parameters.novelty + parameters.restless * self.unrest[best]:
            self.open()
        elif least < parameters.hysteresis * own:
            self.enter(best)
        if current == NO_CLUSTER:
            self.counts[NO_CLUSTER] = 0

    @kernel
    def fit_window(self, profile: F32) -> None:
        """A smooth signal needs a longer window to show its range."""
        steps = variances = np.float64(1e-9)
        for feature in range(profile.shape[1]):
            steps += profile[STEP, feature] / self.floors[VARIANCE, feature]
            variances += profile[VARIANCE, feature] / self.floors[VARIANCE, feature]
        crossing = np.sqrt(2 * variances / steps)
        self.length = min(self.parameters.window + self.parameters.cycle * crossing, LONGEST_WINDOW)

    @kernel
    def update_floors(self, profile: F32, rate: float) -> None:
        share, floor, finest = np.float32(rate), np.float32(self.parameters.floor), self.components.floors
        for kind in (VARIANCE, STEP):
            usual, floors, latest = self.usual[kind], self.floors[kind], profile[kind]
            for feature in range(len(usual)):
                usual[feature] += share * (latest[feature] - usual[feature])
                floors[feature] = floor * usual[feature] + finest[feature]

    @kernel
    def open(self) -> None:
        live = 0
        for state in self.registry.states:
            live += state == LIVE
        self.full = live + 1 >= MOST
        slot = (
            self.registry.create(self.window[MEAN], self.zeros, 0.0, NO_CLUSTER)
            if live < MOST
            else NO_CLUSTER
        )
        if slot != NO_CLUSTER:
            copy_profile(self.profiles[slot], self.window)
            self.counts[slot], self.unrest[slot] = min(self.filled, self.length) / 4 + 1, 0
            self.recent[slot] = 0
            self.enter(slot)
            self.describe(slot, float(REVIEW))

    @kernel
    def describe(self, slot: int, size: float) -> None:
        for feature in range(len(self.terms)):
            mean = self.profiles[slot, MEAN, feature]
            self.terms[feature] = np.sqrt(self.profiles[slot, VARIANCE, feature]) if mean == mean else np.nan
        self.registry.describe(slot, self.profiles[slot, MEAN], self.terms, size)

    @kernel
    def close_period(self, lifetime: float) -> None:
        for slot in range(1, len(self.counts)):
            if self.registry.states[slot] == LIVE:
                self.describe(slot, (self.registry.sizes[slot] + self.recent[slot]) / 2)
                self.recent[slot] = 0
                if self.now - self.heard[slot] > lifetime and slot != self.current:
                    self.registry.retire(slot)

    @kernel
    def start(self, recent: F32, rows: F32, block: I64) -> None:
        """Make a regime of each live or expired cluster, and go back to the start of a block of points.

        `recent` is the block's profile, and `block` holds its places in `rows`, newest first.
        """
        registry, strides = self.registry, 0.0
        self.update_floors(recent, 1.0)
        for back in range(1, len(block)):
            strides += self.stride(rows[block[back - 1]], rows[block[back]])
        self.now, self.pace, self.hopping = len(block), strides / (len(block) - 1), 0.0
        self.current, self.filled = NO_CLUSTER, 0
        clear_profile(self.window)
        self.remember(rows[block[-1]])
        for slot in range(len(self.counts)):
            profile, known = self.profiles[slot], registry.states[slot] not in (FREE, MERGED)
            self.counts[slot] = min(registry.members[slot] + 1, MEMORY) if known else 0
            self.heard[slot], self.unrest[slot], self.recent[slot] = self.now, 0, 0
            for feature in range(profile.shape[1]):
                variance = registry.spreads[slot, feature] ** 2
                variance = variance if variance == variance else ZERO
                profile[MEAN, feature], profile[VARIANCE, feature] = registry.centres[slot, feature], variance
                profile[STEP, feature] = min(recent[STEP, feature], 2 * variance)

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        rescale_position(self.previous, factor, shift)
        rescale_profile(self.window, factor, shift)
        rescale_variances(self.usual[VARIANCE], factor)
        rescale_variances(self.usual[STEP], factor)
        self.update_floors(self.usual, 0.0)
        for slot in range(len(self.counts)):
            rescale_profile(self.profiles[slot], factor, shift)


@kernel
def saturated_log(ratio: np.float32) -> np.float32:
    """-log(ratio) / 4 for a ratio near 1, and never over 1, so that no feature outweighs all others."""
    return np.float32(ONE - np.sqrt(np.sqrt(ratio)))
