"""The micro-clusters: a mixture of components over a broad background, fitted to the latest points."""

import numpy as np

from driftnest.core.cluster.mdsc.batch import gather
from driftnest.core.cluster.mdsc.components import Components
from driftnest.core.cluster.mdsc.fitting import fit
from driftnest.core.cluster.mdsc.motion import COMMON, STILL, Motion
from driftnest.core.cluster.mdsc.parameters import MdscParameters
from driftnest.core.cluster.mdsc.sample import Sample
from driftnest.core.cluster.mdsc.skew import Skew
from driftnest.core.compiled import F32, F64, I32, I64, State, array, kernel, link, reserve, yield_to_python
from driftnest.core.stats.moments import rescale_position
from driftnest.core.stats.selection import kth_smallest, smallest
from driftnest.core.stats.splitmix import uniform

# The first rows of `components` are the background, and room to try one component against two.
BACKGROUND, WHOLE, LEFT, RIGHT, FIRST = range(5)
NONE = -1
MOST = 2048 - FIRST  # micro-clusters
MOST_MOVING = 3  # the parts of a larger shape do not move on their own, and follow by refitting
BUFFER = 64  # the latest outliers that are searched for a new micro-cluster
EDGE = 1.8  # a micro-cluster learns up to a squared distance of this times (features + 8)
LABELLED = 2.0  # a point is labelled up to this many times the squared distance at which it is learned
IN_SIGHT = 4.0  # up to this many times, an outlier may be of its tail, or show where it has gone
BACKGROUND_WIDTH = 3.0  # its variance, over that of all micro-clusters together
MOST_NOISE = 0.25  # of the sample; more outliers than that are a broad cluster
ROLL_CALL = 4  # a micro-cluster is heard at every fourth point, so that strays do not keep it alive


class Mixture(State):
    parameters: MdscParameters = link()
    components: Components
    skew: Skew
    motion: Motion
    sample: Sample
    now: int = 0  # points seen
    count: int = 0  # live micro-clusters
    used: int = FIRST  # rows from here on have never been live
    draws: int = 0  # of random numbers
    slots: I64 = array("micro")  # its cluster, in the registry
    peers: I32 = array("micro")  # micro-clusters in that cluster
    reaches: F64 = array("micro", fill=1)  # how much farther than usual its edge lies, for heavy tails
    points: I64 = array("micro")
    born: I64 = array("micro")
    heard: I64 = array("micro")
    intervals: F64 = array("micro")  # the usual time between hearings
    waits: I64 = array("micro")  # the time between tests for a split or a merge
    due: I64 = array("micro")
    # Of the point last ranked.
    distances: F64 = array("micro")
    costs: F64 = array("micro")

    @kernel
    def random(self) -> float:
        self.draws += 1
        return uniform(self.draws)

    @kernel
    def calibrate(self, resolution: F32) -> None:
        self.components.calibrate(resolution)
        for k in range(self.used):
            self.components.derive(k)

    @kernel
    def is_live(self, k: int) -> bool:
        return bool(self.components.weights[k] > 0)

    @kernel
    def is_silent(self, k: int) -> bool:
        """Whether a micro-cluster has had no points for too long to be chance."""
        return bool(self.now - self.heard[k] > 6 * self.intervals[k])

    @kernel
    def rank(self, row: F32, complete: bool) -> tuple[int, int]:
        """A point's two likeliest micro-clusters, or the only one twice. Fills `costs` and `distances`."""
        components, distances, costs = self.components, self.distances, self.costs
        best, rival, least, second = FIRST, FIRST, np.inf, np.inf
        if complete:  # A free row's factor is infinite.
            for k in range(FIRST, self.used):
                distances[k] = components.distance(k, row)
                costs[k] = components.factors[k] * (components.freedom + distances[k])
        else:
            for k in range(FIRST, self.used):
                distances[k], costs[k] = (
                    components.measure_marginal(k, row) if self.is_live(k) else (0.0, np.inf)
                )
        for k in range(FIRST, self.used):
            cost = costs[k]
            rival = best if cost < least else k if cost < second else rival
            best, least, second = k if cost < least else best, min(cost, least), min(second, max(cost, least))
        return best, rival if second < np.inf else best

    @kernel
    def neighbours(self, k: int, count: int) -> I64:
        """Nearest first."""
        separations = np.full(self.used, np.inf)
        for other in range(FIRST, self.used):
            if other != k and self.is_live(other):
                separations[other] = self.components.separation(k, other)
        return smallest(separations, count)

    @kernel
    def remoteness(self, k: int, distance: float) -> float:
        """A squared distance over the one up to which a micro-cluster learns."""
        usual = EDGE * (len(self.components.floors) + 8)
        return float(distance / (usual * self.reaches[k]))

    @kernel
    def background_cost(self, row: F32, complete: bool) -> float:
        """The background has a flat top."""
        components = self.components
        distance, cost = components.measure(BACKGROUND, row, complete)
        top = len(row) / BACKGROUND_WIDTH if complete else 0.0
        return cost if distance >= top else components.factors[BACKGROUND] * (components.freedom + top)

    @kernel
    def draw(self, best: int, rival: int, odds: float) -> int:
        """One of two micro-clusters, by the rival's odds."""
        return rival if odds > 0 and self.random() * (1 + odds) < odds else best

    @kernel
    def learn(self, row: F32, complete: bool, best: int, rival: int) -> int:
        """Learn the point just ranked. Gives its owner, which is BACKGROUND for an outlier."""
        owner, remoteness = BACKGROUND, self.remoteness(best, self.distances[best])
        if self.costs[best] <= self.background_cost(row, complete):
            # The reach settles where one point in a hundred lies beyond half of it.
            self.reaches[best] = max(
                self.reaches[best] * (1.04 if 0.5 < remoteness < IN_SIGHT else 0.9996), 1.0
            )
            if remoteness <= 1:
                odds = self.components.odds(self.costs[rival], self.costs[best]) if rival != best else 0.0
                owner = self.draw(best, rival, odds)
        if owner == BACKGROUND and self.motion.chosen[best] != STILL and remoteness <= LABELLED:
            self.motion.follow(best, row, self.distances[best])  # It may be turning.
        self.keep(row, complete, owner)
        if owner == BACKGROUND:
            # So may a common drift. But outliers start none, or a jump to a new place would pass for one.
            if self.motion.chosen[COMMON] != STILL and remoteness < IN_SIGHT:
                self.motion.pool(best, row, self.used)
            return owner
        self.motion.pool(owner, row, self.used)
        if self.peers[owner] <= MOST_MOVING:
            self.motion.follow(owner, row, self.distances[owner])
        elif self.motion.chosen[owner] != STILL:
            self.motion.stop(owner)
        points = self.points[owner] = self.points[owner] + 1
        if points % ROLL_CALL == 0:
            self.intervals[owner] += (self.now - self.heard[owner] - self.intervals[owner]) / 8
            self.heard[owner] = self.now
            if points <= 64 and points & (points - 1) == 0:  # A young one is refitted as its points double.
                self.carry_sample()
                fit(self.components, owner, gather(self.sample, self.sample.latest(owner, 64)))
                self.motion.reconcile(owner)
        return owner

    @kernel
    def keep(self, row: F32, complete: bool, owner: int) -> None:
        self.now += 1
        self.sample.add(row, complete, owner, self.motion.travels[owner])

    @kernel
    def carry_sample(self) -> None:
        self.sample.carry(self.motion.travels)

    @kernel
    def vacancy(self) -> int:
        """A free row, or NONE if there is none until the next point."""
        reserve(self, "micro", FIRST + min(self.count + 2 + self.count // 4, MOST))
        for k in range(FIRST, len(self.slots)):
            if not self.is_live(k):
                return k
        return NONE

    @kernel
    def open(self, k: int, source: int, slot: int) -> None:
        """Make a micro-cluster of a free row, as a copy of another."""
        self.components.assign(k, source)
        self.count, self.used = self.count + 1, max(self.used, k + 1)
        self.slots[k], self.peers[k], self.reaches[k] = slot, 1, 1.0
        self.born[k] = self.heard[k] = self.due[k] = self.now
        self.points[k], self.waits[k] = int(self.components.weights[k]), 0
        self.intervals[k] = ROLL_CALL * self.sample.size / max(self.components.weights[k], 1.0)
        self.motion.stop(k)
        if self.count == MOST:
            yield_to_python(self)

    @kernel
    def close(self, k: int, heir: int) -> None:
        self.components.weigh(k, 0.0)
        self.count -= 1
        self.sample.hand_over(k, heir)

    @kernel
    def fit_background(self, weight: float) -> None:
        """It covers all micro-clusters, and at least half of the outliers."""
        components, total = self.components, 0.0
        mean, variances = components.means[BACKGROUND], components.variances[BACKGROUND]
        for k in range(FIRST, self.used):
            if self.is_live(k):
                total += components.weights[k]
                pool(
                    mean,
                    variances,
                    components.means[k],
                    components.variances[k],
                    components.weights[k] / total,
                )
        typical = variances.sum() / len(mean)
        for feature in range(len(mean)):
            variances[feature] += (typical - np.float64(variances[feature])) / 4
        components.place(BACKGROUND, mean, variances, BACKGROUND_WIDTH, weight)
        outliers = self.sample.latest(BACKGROUND, BUFFER)
        if len(outliers) > 4:
            distances = np.empty(len(outliers))
            for each, at in enumerate(outliers):
                row, complete = self.sample.point(at)
                distances[each] = components.measure(BACKGROUND, row, complete)[0]
            median = kth_smallest(distances, len(outliers) // 2)
            components.place(BACKGROUND, mean, variances, max(median / (len(mean) + 2), 1.0), weight)

    @kernel
    def is_noise(self, k: int) -> bool:
        """Whether a component hardly rises above the background, or is a thin haze over the others."""
        components, width = self.components, len(self.components.floors)
        if k != WHOLE and components.weights[k] > MOST_NOISE * self.sample.size / 2:
            return False
        if components.log_peak(k) < components.log_peak(BACKGROUND) + 1:
            return True
        total = volumes = 0.0
        for other in range(FIRST, self.used):
            if other != k and self.is_live(other):
                total += components.weights[other]
                volumes += components.weights[other] * components.volumes[other]
        widest = max(volumes / total + width * np.log(8), components.volumes[BACKGROUND] - width * np.log(4))
        return bool(components.weights[k] < total / 6 and components.volumes[k] > widest)

    @kernel
    def is_detail(self, a: int, b: int) -> bool:
        """Whether two components overlap as balls, and are both small against the stream as a whole.

        A valley in one of many features then means little, beside the gaps between other clusters.
        """
        components, gap, radii = self.components, 0.0, 0.0
        scales = components.precisions[BACKGROUND]
        for feature in range(len(scales)):
            gap += (components.means[a, feature] - components.means[b, feature]) ** 2 * scales[feature]
            radii += (components.variances[a, feature] + components.variances[b, feature]) * scales[feature]
        return gap < radii < self.parameters.detail * (len(scales) - 2)

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        self.carry_sample()
        self.skew.rescale(factor, shift)
        for at in range(self.sample.size):
            rescale_position(self.sample.rows[at], factor, shift)
        for k in range(self.used):
            self.components.rescale(k, factor, shift)
            self.motion.rescale(k, factor, shift)


@kernel
def pool(mean: F32, variances: F32, other_mean: F32, other_variances: F32, share: float) -> None:
    """Update a mean and variances to those of a mixture in which another distribution has this share."""
    for feature in range(len(mean)):
        gap = np.float64(other_mean[feature]) - mean[feature]
        mean[feature] += share * gap
        within = (1 - share) * variances[feature] + share * other_variances[feature]
        variances[feature] = within + share * (1 - share) * gap * gap
