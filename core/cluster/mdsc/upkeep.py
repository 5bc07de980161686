"""The work on the mixture that is not done at every point."""

import numpy as np

from driftnest.core.cluster.mdsc.batch import gather
from driftnest.core.cluster.mdsc.bending import revise_bends
from driftnest.core.cluster.mdsc.grouping import Grouping
from driftnest.core.cluster.mdsc.mixture import BACKGROUND, FIRST, NONE, WHOLE, Mixture
from driftnest.core.cluster.mdsc.motion import COMMON
from driftnest.core.cluster.mdsc.naming import Naming
from driftnest.core.cluster.mdsc.refitting import refit
from driftnest.core.cluster.mdsc.selection import cover_outliers, fit_whole, try_birth, try_merge, try_split
from driftnest.core.cluster.registry import LIVE, NO_CLUSTER, ClusterRegistry
from driftnest.core.compiled import State, kernel, link

FIRST_UPKEEP = 48  # points
FIRST_WAIT = 32  # points until a micro-cluster that has passed its tests is tested again
APART = 6.0  # standard deviations from its neighbour, at which a newborn micro-cluster gets an id at once


class Upkeep(State):
    mixture: Mixture = link()
    grouping: Grouping = link()
    naming: Naming = link()
    registry: ClusterRegistry = link()
    last: int = 0
    due: int = FIRST_UPKEEP
    described: int = 0  # when the registry was last brought up to date
    lifetime: float = np.inf  # points for which an unused micro-cluster lives
    persistence: float = 0.0  # near 1 if labels come in long runs, and 0 if they are interleaved

    @kernel
    def search_outliers(self) -> None:
        mixture = self.mixture
        k = try_birth(mixture)
        if k != NONE:
            host = mixture.neighbours(k, 1)[0]
            if mixture.components.separation(k, host) > APART and not mixture.is_detail(k, host):
                self.naming.name_newborn(k)
            else:
                mixture.slots[k], mixture.peers[k] = mixture.slots[host], mixture.peers[host] + 1
            self.due = min(self.due, mixture.now + 64 + mixture.sample.size // 8)

    @kernel
    def run(self) -> None:
        """Refit, split, merge, prune, group and name: often at first, then once in two samples."""
        mixture = self.mixture
        mixture.carry_sample()
        if mixture.count == 0:
            self.start_mixture()
            refit(mixture)
            revise_bends(mixture)
        elif revise_bends(mixture):
            refit(mixture)
        refit(mixture)
        cover_outliers(mixture)
        self.select()
        self.prune()
        self.naming.name(self.grouping.group(mixture.now - self.last))
        self.persistence = self.label_persistence()
        self.last = self.described = mixture.now
        self.due = mixture.now + min(16 + mixture.now // 10, 2 * mixture.sample.size)

    @kernel
    def start_mixture(self) -> None:
        """With a micro-cluster for each live cluster, or else one over all points."""
        mixture, components, registry = self.mixture, self.mixture.components, self.registry
        for slot in range(1, len(registry.ids)):
            k = mixture.vacancy() if registry.states[slot] == LIVE else NONE
            if k != NONE:
                components.place(
                    WHOLE, registry.centres[slot], registry.spreads[slot] * registry.spreads[slot], 1.0, 8.0
                )
                mixture.open(k, WHOLE, slot)
        if mixture.count == 0:
            unknown = np.full(len(components.floors), np.nan, np.float32)
            components.place(WHOLE, unknown, unknown, 1.0, 1.0)
            fit_whole(mixture, WHOLE, gather(mixture.sample, np.arange(mixture.sample.size)))
            mixture.open(FIRST, WHOLE, NO_CLUSTER)
        mixture.fit_background(1.0)
        mixture.motion.stop(COMMON)

    @kernel
    def select(self) -> None:
        """Test the micro-clusters that are due. One that passes unchanged waits twice as long next time."""
        mixture, changed = self.mixture, False
        for k in range(FIRST, len(mixture.slots)):
            if not mixture.is_live(k) or mixture.due[k] > mixture.now:
                continue
            merged = False
            for other in mixture.neighbours(k, 2):
                settled = max(mixture.born[k], mixture.born[other]) < mixture.now
                if not merged and settled and mixture.slots[k] == mixture.slots[other]:
                    merged = try_merge(mixture, k, other)
            while not merged and try_split(mixture, k):
                changed = True
            longest = min(8 * mixture.sample.size, max((mixture.now - mixture.born[k]) // 3, FIRST_WAIT))
            mixture.waits[k] = 0 if merged else min(2 * mixture.waits[k] + FIRST_WAIT, longest)
            mixture.due[k] = mixture.now + mixture.waits[k]
        if changed:
            refit(mixture)

    @kernel
    def prune(self) -> None:
        mixture, weights = self.mixture, self.mixture.components.weights
        clusters = np.zeros(len(self.registry.ids))
        for k in range(FIRST, mixture.used):
            clusters[mixture.slots[k]] += weights[k]
        for k in range(FIRST, mixture.used):
            if mixture.is_live(k) and mixture.count > 1:
                spare = weights[k] < 3 and clusters[mixture.slots[k]] > 6
                # A cluster that has stopped fades from the sample, but it is not noise.
                noise = (
                    weights[k] >= 3
                    and mixture.now - mixture.heard[k] < 2 * mixture.intervals[k]
                    and mixture.is_noise(k)
                )
                if spare or noise or self.has_expired(k):
                    mixture.close(k, BACKGROUND)

    @kernel
    def has_expired(self, k: int) -> bool:
        """A rare micro-cluster outlives the horizon until its silence is too long to be chance."""
        return bool(self.mixture.now - self.mixture.heard[k] > self.lifetime and self.mixture.is_silent(k))

    @kernel
    def label_persistence(self) -> float:
        """Cohen's kappa between one label and the next, less what a few repeats could give by chance."""
        sample, slots = self.mixture.sample, self.mixture.slots
        repeats, counts = 0, np.zeros(len(self.registry.ids))
        for at in range(1, sample.size):
            repeats += slots[sample.owners[at]] == slots[sample.owners[at - 1]]
            counts[slots[sample.owners[at]]] += 1
        chance = 0.0
        for count in counts:
            chance += count * count / sample.size
        return (repeats - chance - 10) / (sample.size - chance + 1) if sample.size > 100 else 0.0

    @kernel
    def close_period(self, lifetime: float, first_passing: int) -> None:
        """Clusters with ids from `first_passing` on came with a temporary drift, and end if silent."""
        mixture, self.lifetime = self.mixture, lifetime
        for k in range(FIRST, mixture.used):
            if mixture.is_live(k) and mixture.count > 1:
                if self.registry.ids[mixture.slots[k]] >= first_passing and mixture.is_silent(k):
                    mixture.sample.remove(k)  # As outliers, its points would found it again.
                    mixture.close(k, BACKGROUND)
                    self.due = mixture.now
                elif self.has_expired(k):
                    self.due = mixture.now
        if mixture.count > 0 and mixture.now - self.described > mixture.sample.size // 4:
            mixture.carry_sample()
            self.naming.describe()
            self.described = mixture.now
