"""Clusters of a feed that stays in one state for a while. There a cluster is a regime, not a place.

Walking and running pass through the same values, so one point cannot tell them apart. Each regime has
a profile: each feature's mean, variance and mean squared step. The profiles of the latest points are
compared with them all. Only a jump, a step far longer than usual, is judged from one point.
"""

import numpy as np

from driftnest.core.cluster.mdsc.mixture import MOST
from driftnest.core.cluster.mdsc.parameters import MdscParameters
from driftnest.core.cluster.mdsc.windows import Windows
from driftnest.core.cluster.registry import FREE, LIVE, MERGED, NO_CLUSTER, ClusterRegistry
from driftnest.core.compiled import F32, F64, I64, State, array, kernel, link, yield_to_python
from driftnest.core.interface.stage import Point
from driftnest.core.stats.moments import (
    MEAN,
    STEP,
    VARIANCE,
    ZERO,
    blend_step,
    blend_values,
    clear_profile,
    copy_profile,
    rescale_profile,
)

REVIEW = 4  # points between comparisons, and so the fewest that make a regime
EDGE = 2.6  # a regime ends at a squared distance of this times (features + 6)
JUMP = 3.0  # a squared step this many times the usual one, and more in few features, is a jump
FEW, MANY = 3, 32  # known regimes, between which it gets harder to open one more
ADOPTED = (
    16.0  # the points that a cluster of the mixture counts for, so that its regime soon finds its own steps
)
MEMORY = 2000.0  # a regime's own points that its profile is a mean of


class Regimes(State):
    parameters: MdscParameters = link()
    registry: ClusterRegistry = link()
    point: Point = link()
    windows: Windows
    now: int = 0
    live: int = 0  # regimes
    known: int = 0  # those and the ones that can return
    current: int = NO_CLUSTER  # a slot, or NO_CLUSTER after a jump to where no regime is
    pace: float = 0.0  # the fading mean of the log of the squared step
    leap: float = 0.0  # the stride that led to the first of the outliers
    hopping: float = 0.0  # the fading share of points that jump from one regime to another
    profiles: F32 = array("slot", 3, "feature", fill=np.nan)  # that of NO_CLUSTER is of the latest outliers
    counts: F64 = array("slot")  # points behind each profile; 0 if there is none
    heard: I64 = array("slot")
    recent: F64 = array("slot")  # points in this period

    @kernel
    def remoteness(self, slot: int, row: F32) -> float:
        """1 at the regime's edge."""
        return self.windows.distance(self.profiles[slot], row) / (EDGE * (len(row) + 6))

    @kernel
    def is_known(self, slot: int) -> bool:
        """An expired regime can return, unless the model is frozen."""
        return bool(self.counts[slot] > 0 and (self.registry.states[slot] == LIVE or not self.point.frozen))

    @kernel
    def is_jump(self, stride: float) -> bool:
        return bool(stride > self.pace + np.log(JUMP) * (1 + 2 / self.profiles.shape[2]))

    @kernel
    def locate(self, row: F32, jumped: bool) -> int:
        """The current regime or, after a jump out of it, the likeliest that the point is typical of."""
        if not jumped or (self.current != NO_CLUSTER and self.remoteness(self.current, row) <= 1):
            return self.current
        best, least = NO_CLUSTER, np.inf
        for slot in range(1, len(self.counts)):
            cost = self.windows.distance(self.profiles[slot], row) if self.is_known(slot) else np.inf
            if cost < EDGE * (len(row) + 9) / 3:
                cost -= 2 * np.log(self.counts[slot])
                for feature in range(len(row)):
                    cost -= np.log(self.windows.terms[feature]) if row[feature] == row[feature] else 0
                if cost < least:
                    best, least = slot, cost
        return best

    @kernel
    def learn(self, row: F32, slot: int, stride: float) -> None:
        """Learn a point that `locate` gave to `slot`. A frozen model only follows which regime it is in."""
        windows = self.windows
        self.now += 1
        left = self.is_jump(stride) and (slot != self.current or slot == NO_CLUSTER)
        self.pace += (min(stride, self.pace + 3) - self.pace) / min(self.now, 16)
        self.hopping += (int(left and NO_CLUSTER not in (slot, self.current)) - self.hopping) / 12
        if left and slot == NO_CLUSTER:
            self.stray(row, stride)
        elif left:
            windows.restart(self.profiles[slot], REVIEW)
            self.enter(slot)
        windows.add(row, left)
        if slot == NO_CLUSTER or not self.point.frozen:
            self.counts[slot], self.heard[slot] = min(self.counts[slot] + 1, MEMORY), self.now
            self.recent[slot] += 1
            blend_values(self.profiles[slot], row, 1 / self.counts[slot])
            if not left:
                blend_step(self.profiles[slot], row, windows.previous, 1 / self.counts[slot])
        if not self.point.frozen:
            windows.learn_floors(row, min(self.now, 2 * MEMORY), REVIEW)
        if windows.filled % REVIEW == 0:
            self.review()

    @kernel
    def stray(self, row: F32, stride: float) -> None:
        """The windows start again from the outliers: the earlier ones too, if this one is near them.

        So a state that never lasts long enough to fill a window, such as a rush hour, is still found.
        """
        outliers = self.profiles[NO_CLUSTER]
        if self.counts[NO_CLUSTER] == 0 or self.windows.stride(row, outliers[MEAN]) > self.leap - np.log(4):
            clear_profile(outliers)
            self.counts[NO_CLUSTER], self.leap = 0, stride
        self.current = NO_CLUSTER
        self.windows.restart(outliers, int(self.counts[NO_CLUSTER]))

    @kernel
    def enter(self, slot: int) -> None:
        self.current, self.heard[slot] = slot, self.now
        self.windows.restart_long()
        if self.registry.states[slot] != LIVE:
            self.registry.revive(slot)

    @kernel
    def review(self) -> None:
        """Stay, change to a regime that fits the windows better, or open one if none fits."""
        windows, current, own = self.windows, self.current, np.inf
        if current == NO_CLUSTER:
            self.counts[NO_CLUSTER], home = 0, self.locate(windows.short[MEAN], True)
            if home != NO_CLUSTER:  # The jump landed on the edge of a known regime.
                windows.restart(self.profiles[home], REVIEW)
                self.enter(home)
                return
        else:
            windows.fit_length(self.profiles[current])
            own = windows.short_divergence(self.profiles[current])
        # Novelty grows with the number of regimes, so that a restless feed has few.
        novelty = self.parameters.novelty * (min(max(self.known, FEW), MANY) / FEW) ** self.parameters.brake
        if own > self.parameters.novelty / 2:  # A known regime takes over more easily than a new one opens.
            best, least = self.best_fit(False)
            if min(least, own) > novelty:
                self.open()
            elif least < own:
                self.enter(best)
        stays = own <= novelty and self.current == current
        if stays and windows.filled % (4 * REVIEW) == 0 and not self.merge_into_twin():
            best, least = self.best_fit(True)
            lately = windows.long_divergence(self.profiles[current])
            if least < own + lately:
                self.enter(best)
            elif lately > novelty:
                self.open()

    @kernel
    def best_fit(self, both_windows: bool) -> tuple[int, float]:
        """Of the regimes other than the current one, with its divergence."""
        best, least = NO_CLUSTER, np.inf
        for slot in range(1, len(self.counts)):
            if self.is_known(slot) and slot != self.current:
                divergence = self.windows.short_divergence(self.profiles[slot])
                if both_windows and divergence < least:
                    divergence += self.windows.long_divergence(self.profiles[slot])
                if divergence < least:
                    best, least = slot, divergence
        return best, least

    @kernel
    def merge_into_twin(self) -> bool:
        """End the current regime if it has turned out to be a better known one."""
        current, twin, least = self.current, NO_CLUSTER, self.parameters.merge
        for slot in range(1, 0 if self.point.frozen else len(self.counts)):
            if self.counts[slot] > self.counts[current] > self.windows.length:
                divergence = self.windows.divergence(self.profiles[current], self.profiles[slot], 1.0)
                if divergence < least:
                    twin, least = slot, divergence
        if twin != NO_CLUSTER:
            self.enter(twin)
            self.registry.merge(current, twin)
            self.counts[current] = 0
        return twin != NO_CLUSTER

    @kernel
    def open(self) -> None:
        if self.point.frozen:
            self.current = NO_CLUSTER
            return
        windows = self.windows
        self.count_live()
        if self.live >= MOST:
            yield_to_python(self)
            return
        slot = self.registry.create(windows.short[MEAN], windows.zeros, 0.0, NO_CLUSTER)
        if slot != NO_CLUSTER:
            copy_profile(self.profiles[slot], windows.short)
            self.counts[slot] = min(windows.filled, windows.length) / 4 + 1
            self.recent[slot] = 0
            self.enter(slot)
            self.count_live()
            self.describe(slot, float(REVIEW))

    @kernel
    def count_live(self) -> None:
        self.live = self.known = 0
        for slot in range(1, len(self.counts)):
            self.live += self.registry.states[slot] == LIVE
            self.known += self.counts[slot] > 0

    @kernel
    def describe(self, slot: int, size: float) -> None:
        profile, spread = self.profiles[slot], self.windows.terms
        for feature in range(len(spread)):
            known = profile[MEAN, feature] == profile[MEAN, feature]
            spread[feature] = np.sqrt(profile[VARIANCE, feature]) if known else np.nan
        self.registry.describe(slot, profile[MEAN], spread, size)

    @kernel
    def close_period(self, lifetime: float, first_passing: int) -> None:
        """Regimes with ids from `first_passing` on came with a temporary drift, and end with it."""
        for slot in range(1, len(self.counts)):
            if self.registry.states[slot] == LIVE:
                self.describe(slot, (self.registry.sizes[slot] + self.recent[slot]) / 2)
                self.recent[slot] = 0
                ended = self.now - self.heard[slot] > lifetime or self.registry.ids[slot] >= first_passing
                if ended and slot != self.current:
                    self.registry.retire(slot)
        self.count_live()

    @kernel
    def start(self, recent: F32, rows: F32, block: I64) -> None:
        """Make a regime of each live or expired cluster, and go back to the start of a block of points.

        `recent` is the block's profile, and `block` holds its places in `rows`, newest first.
        """
        registry, strides = self.registry, 0.0
        self.windows.start(recent)
        for back in range(1, len(block)):
            strides += self.windows.stride(rows[block[back - 1]], rows[block[back]])
        self.now, self.pace, self.hopping = len(block), strides / (len(block) - 1), 0.0
        self.current = NO_CLUSTER
        self.count_live()
        self.windows.remember(rows[block[-1]])
        for slot in range(len(self.counts)):
            profile, known = self.profiles[slot], registry.states[slot] not in (FREE, MERGED)
            self.counts[slot] = min(registry.members[slot] + 1, ADOPTED) if known else 0
            self.heard[slot], self.recent[slot] = self.now, 0
            for feature in range(profile.shape[1]):
                variance = registry.spreads[slot, feature] ** 2
                variance = variance if variance == variance else ZERO
                profile[MEAN, feature], profile[VARIANCE, feature] = registry.centres[slot, feature], variance
                profile[STEP, feature] = min(recent[STEP, feature], 2 * variance)

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        self.windows.rescale(factor, shift)
        for slot in range(len(self.counts)):
            rescale_profile(self.profiles[slot], factor, shift)
