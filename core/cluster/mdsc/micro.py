"""Micro-clusters: weighted bells that follow their points, faster when they fall behind."""

import numpy as np

from driftnest.core.cluster.mdsc.bells import (
    COUNT,
    SQUARES,
    SUM,
    add_moments,
    distance,
    lag_alarm,
    log_volume,
    separation,
    set_precisions,
)
from driftnest.core.compiled import F32, F64, I32, I64, State, array, kernel, reserve

BUFFER = 0  # the row of the outlier buffer's own bell, which models background noise
NONE = -1
MOST = 512
FINEST = 0.003  # the smallest radius, in scaled units
LONGEST_MEMORY = 190.0  # points that a centre is an average of
SHORTEST_MEMORY = 3.2
SHAPE_MEMORY = 410.0  # the same for a variance
LAG_ALARM = 3.6
REACH = 0.96  # a bell learns from points up to about this many times their usual distance, and a margin
PATIENCE = 15.0  # points that a micro-cluster must have missed before it can die
MOST_PATIENCE = 4000


class MicroClusters(State):
    AXES = {"micro": 8}

    now: int = 0  # points learned
    used: int = 1  # rows from here on have never been live
    total: float = 0.0  # of the weights
    trust: float = 1.0  # what a run of points is worth against independent ones; memories lengthen by it
    floors: F32 = array("feature", fill=FINEST**2)
    slots: I32 = array("micro")  # its cluster's registry slot
    weights: F32 = array("micro")  # a fading count of its points; 0 in a free row
    centres: F32 = array("micro", "feature")
    variances: F32 = array("micro", "feature")
    seen: F32 = array("micro", "feature")  # values behind each variance
    # What follows from those.
    precisions: F32 = array("micro", "feature", fill=1)
    volumes: F32 = array("micro")
    priors: F32 = array("micro")  # minus twice the log of the weight
    freedoms: F32 = array("micro", fill=1)
    reaches: F32 = array("micro", fill=1)
    # Points are learned a batch at a time.
    pending: F32 = array("micro", 3, "feature")
    batches: F32 = array("micro")
    memories: F32 = array("micro")
    lags: F32 = array("micro", "feature")  # a fading sum of its points' offsets from the centre
    lag_points: F32 = array("micro")
    travels: F32 = array("micro", "feature")  # how far its cluster's motion has carried it
    # Its life.
    ages: F64 = array("micro")  # points since it was formed
    heard: I64 = array("micro")  # when it was last in use
    patience: F32 = array("micro")  # the silence that would be odd for one of its weight
    proven: I32 = array("micro")  # whether it has been searched for nests, and found whole
    crowds: F32 = array("micro")  # 0 if it is one of few in its patch, up to 1 if one of many
    ties: F32 = array("micro")  # how long it has had an open trail to another cluster
    apart: F32 = array("micro")  # its points since it was last joined to its own cluster

    @kernel
    def vacancy(self) -> int:
        """A free row, or NONE if there is none until the next point."""
        for micro in range(1, len(self.weights)):
            if self.weights[micro] == 0:
                return micro
        self.make_room(1)
        return NONE

    @kernel
    def make_room(self, newcomers: int) -> bool:
        """Whether there are this many free rows. If not, ask for them."""
        needed = 1 + newcomers
        for micro in range(1, self.used):
            needed += self.weights[micro] > 0
        reserve(self, "micro", min(needed, MOST))
        return needed <= len(self.weights)

    @kernel
    def form(self, micro: int, centre: F32, variances: F32, counts: F32, weight: float) -> None:
        points = 0.0
        for feature in range(len(centre)):
            self.centres[micro, feature], self.variances[micro, feature] = centre[feature], variances[feature]
            self.seen[micro, feature], points = counts[feature], max(points, counts[feature])
        self.used = max(self.used, micro + 1)
        self.weights[micro], self.memories[micro] = weight, points
        self.ages[micro] = self.proven[micro] = self.ties[micro] = self.apart[micro] = 0
        self.forget_pending(micro)
        self.hear(micro)
        self.shape(micro)

    @kernel
    def forget_pending(self, micro: int) -> None:
        self.batches[micro] = self.lag_points[micro] = 0
        for feature in range(len(self.floors)):
            self.lags[micro, feature] = 0
            for kind in range(3):
                self.pending[micro, kind, feature] = 0

    @kernel
    def hear(self, micro: int) -> None:
        self.heard[micro] = self.now
        self.patience[micro] = min(
            PATIENCE * self.total / (self.weights[micro] + 1e-9) / self.trust, MOST_PATIENCE
        )

    @kernel
    def shape(self, micro: int) -> None:
        precisions = self.precisions[micro]
        freedom = set_precisions(precisions, self.variances[micro], self.seen[micro], self.floors)
        self.freedoms[micro], self.reaches[micro] = freedom, REACH * freedom + 4 * np.sqrt(2 * freedom) + 5
        self.volumes[micro] = log_volume(precisions, precisions)
        self.priors[micro] = -2 * np.log(max(self.weights[micro], np.float32(1)))

    @kernel
    def slot_of(self, micro: int) -> int:
        return int(np.int64(self.slots[micro]))

    @kernel
    def distance(self, micro: int, row: F32) -> float:
        return distance(row, self.centres[micro], self.precisions[micro])

    @kernel
    def toll(self, micro: int, row: F32, complete: bool) -> float:
        """What a point pays, on top of its distance, for a bell's width and lightness."""
        volume = self.volumes[micro] if complete else log_volume(self.precisions[micro], row)
        return float(volume + self.priors[micro])

    @kernel
    def absorb(self, micro: int, row: F32, share: float) -> None:
        add_moments(self.pending[micro], row, self.centres[micro], share)
        self.weights[micro] += share
        self.batches[micro] += share
        self.apart[micro] += share
        age = self.ages[micro]
        self.ages[micro] = age + share
        if int(age + share) >> 2 != int(age) >> 2:  # Stray points do not keep it alive.
            self.hear(micro)

    @kernel
    def refresh(self, micro: int) -> None:
        """Move and reshape a bell by its pending points."""
        batch, pending, alarm = self.batches[micro], self.pending[micro], self.measure_lag(micro)
        memory = min(self.memories[micro] + batch, LONGEST_MEMORY / self.trust)
        if alarm > LAG_ALARM:
            memory = max(memory / 2, min(memory, SHORTEST_MEMORY))
        centre, variances, seen = self.centres[micro], self.variances[micro], self.seen[micro]
        follow, most = np.float32(min(1 / memory, 0.8 / batch)), np.float32(SHAPE_MEMORY / self.trust)
        for feature in range(len(centre)):
            count, total = pending[COUNT, feature], pending[SUM, feature]
            fresh = np.float32(1) / (seen[feature] + count + np.float32(1e-9))
            scatter = seen[feature] * variances[feature] + pending[SQUARES, feature] - total * total * fresh
            variances[feature] = max(scatter * fresh, np.float32(0))
            centre[feature] += total * max(follow, fresh)
            seen[feature] = min(seen[feature] + count, most)
            pending[COUNT, feature] = pending[SUM, feature] = pending[SQUARES, feature] = 0
        self.memories[micro], self.batches[micro] = memory, 0
        self.shape(micro)

    @kernel
    def measure_lag(self, micro: int) -> float:
        """How surely the centre trails its recent points."""
        batch, lags, precisions = self.batches[micro], self.lags[micro], self.precisions[micro]
        kept, lag = np.float32(1 - min(batch / min(self.memories[micro] + 2, 64.0), 1.0)), np.float32(0)
        self.lag_points[micro] = kept * kept * self.lag_points[micro] + batch
        for feature in range(len(lags)):
            lags[feature] = kept * lags[feature] + self.pending[micro, SUM, feature]
            lag += lags[feature] * lags[feature] * precisions[feature]
        return lag_alarm(lag * self.trust / self.lag_points[micro], float(self.freedoms[micro]))

    @kernel
    def nearest(self, row: F32) -> int:
        nearest, least = NONE, np.inf
        for micro in range(1, self.used):
            if self.weights[micro] > 0 and self.distance(micro, row) < least:
                nearest, least = micro, self.distance(micro, row)
        return nearest

    @kernel
    def separation(self, a: int, b: int) -> float:
        return separation(self.centres[a], self.precisions[a], self.centres[b], self.precisions[b])

    @kernel
    def wider_by(self, volume: float, micro: int) -> float:
        """The log of another bell's variance over this one's, for the average feature."""
        return float(volume - self.volumes[micro]) / len(self.floors)

    @kernel
    def denser_by(self, dense: int, sparse: int) -> float:
        """The log of the ratio of two bells' peak densities."""
        return (
            float(self.volumes[sparse] + self.priors[sparse] - self.volumes[dense] - self.priors[dense]) / 2
        )

    @kernel
    def fusion_loss(self, a: int, b: int) -> float:
        """How much wider one bell over both would be: half the rise in log volume."""
        share, volume = self.weights[b] / (self.weights[a] + self.weights[b]), 0.0
        for feature in range(len(self.floors)):
            gap = self.centres[a, feature] - self.centres[b, feature]
            within = (1 - share) / self.precisions[a, feature] + share / self.precisions[b, feature]
            volume += np.log(within + share * (1 - share) * gap * gap)
        return float(volume - (1 - share) * self.volumes[a] - share * self.volumes[b]) / 2

    @kernel
    def fuse(self, micro: int, other: int) -> None:
        """Pour `other` into `micro`."""
        share = self.weights[other] / (self.weights[micro] + self.weights[other])
        centre, variances = self.centres[micro], self.variances[micro]
        for feature in range(len(centre)):
            gap = self.centres[other, feature] - centre[feature]
            wider = self.variances[other, feature] - variances[feature]
            centre[feature] += share * gap
            variances[feature] += share * (wider + (1 - share) * gap * gap)
        self.weights[micro] += self.weights[other]
        self.shape(micro)

    @kernel
    def fade(self, kept: float) -> None:
        self.total = 0.0
        for micro in range(self.used):
            if self.weights[micro] > 0:
                self.weights[micro] = max(self.weights[micro] * kept, 1e-3)
                self.priors[micro] = -2 * np.log(max(self.weights[micro], np.float32(1)))
                self.total += self.weights[micro]

    @kernel
    def set_floors(self, grain: F32) -> None:
        """No bell is narrower than half a feature's smallest step, so a step is never a valley."""
        for feature in range(len(grain)):
            self.floors[feature] = FINEST**2 + grain[feature] ** 2 / 4

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        for micro in range(self.used):
            rescale_bell(self.centres[micro], self.variances[micro], factor, shift)
            for feature in range(len(factor)):
                self.travels[micro, feature] = 0
            self.forget_pending(micro)
            self.shape(micro)


@kernel
def rescale_bell(centre: F32, variances: F32, factor: F32, shift: F32) -> None:
    for feature in range(len(factor)):
        centre[feature] = min(max(centre[feature] * factor[feature] + shift[feature], -1e6), 1e6)
        variances[feature] = min(variances[feature] * factor[feature] * factor[feature], 1e12)
