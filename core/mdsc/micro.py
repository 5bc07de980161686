"""Micro-clusters: weighted bells that follow their points, faster when those are on the move."""

import numpy as np

from driftnest.core.compiled import F32, I32, I64, State, array, kernel, reserve
from driftnest.core.mdsc.bells import (
    COUNT,
    SQUARES,
    SUM,
    add_moments,
    copy_row,
    distance,
    log_volume,
    set_precisions,
)
from driftnest.core.vectors import weighted_product

BUFFER = 0  # the outlier buffer's own bell, which models background noise
NONE = -1
MOST = 512
SPARE = 3
FINEST = 0.003  # the smallest radius, in scaled units
LONGEST_MEMORY = 600.0
SHORTEST_MEMORY = 12.0
SHAPE_MEMORY = 310.0
LAG_ALARM = 5.6
MEMORY_CUT = 0.6
PATIENCE = 15.0
CUT_POWER = 0.3
STRETCH = 0.092
WALK_MEMORY = 3.7
FOLLOW = 3.0
REACH_BASE = 5.0
REACH_SLOPE = 1.4


class MicroClusters(State):
    AXES = {"micro": 8}

    used: int = 1  # rows from here on have never been live
    total: float = 0.0  # of the weights
    freshness: float = 1.0
    floors: F32 = array("feature", fill=FINEST**2)
    centres: F32 = array("micro", "feature")
    variances: F32 = array("micro", "feature")
    precisions: F32 = array("micro", "feature", fill=1)
    seen: F32 = array("micro", "feature")  # values behind each variance
    travels: F32 = array("micro", "feature")
    lags: F32 = array("micro", "feature")  # a fading sum of its points' offsets from the centre
    pending: F32 = array("micro", 3, "feature")  # moments of the points since the last refresh
    weights: F32 = array("micro")  # a fading count of points; 0 in a free row
    batches: F32 = array("micro")  # points in `pending`
    memories: F32 = array("micro")  # points that the centre is an average of
    lag_points: F32 = array("micro")
    freedoms: F32 = array("micro", fill=1)  # the usual squared distance of its points, in radii
    reaches: F32 = array("micro", fill=1)
    volumes: F32 = array("micro")  # logs
    priors: F32 = array("micro")  # minus twice the log of the weight
    ages: F32 = array("micro")  # points since it was formed
    exams: F32 = array("micro")  # the age at which to look for nests in it
    proven: I32 = array("micro")  # whether such a look has found it whole
    patience: F32 = array("micro")
    suspicions: F32 = array("micro")
    examined: F32 = array("micro")
    examined_volumes: F32 = array("micro")
    apart: F32 = array("micro")
    ties: F32 = array("micro")
    crowds: F32 = array("micro")
    heard: I64 = array("micro")  # when it was last in use
    slots: I32 = array("micro")  # its cluster's roster slot

    @kernel
    def vacancy(self) -> int:
        """A free row, or NONE if there is none until the next point."""
        for micro in range(1, len(self.weights)):
            if self.weights[micro] == 0:
                reserve(self, "micro", min(micro + SPARE, MOST))
                return micro
        return NONE

    @kernel
    def form(self, micro: int, moments: F32, origin: F32, weight: float, points: float) -> None:
        """Start a bell from a table of counts, means and variances."""
        for feature in range(moments.shape[1]):
            self.seen[micro, feature] = min(moments[COUNT, feature], SHAPE_MEMORY)
            self.centres[micro, feature] = moments[SUM, feature] + origin[feature]
            self.variances[micro, feature] = moments[SQUARES, feature]
            self.lags[micro, feature] = 0
            for kind in range(3):
                self.pending[micro, kind, feature] = 0
        self.used = max(self.used, micro + 1)
        self.weights[micro], self.memories[micro] = weight, points
        self.batches[micro] = self.lag_points[micro] = self.ages[micro] = self.exams[micro] = 0
        self.proven[micro] = self.suspicions[micro] = self.examined[micro] = self.ties[micro] = self.apart[micro] = 0
        self.shape(micro, points)

    @kernel
    def shape(self, micro: int, points: float) -> None:
        precisions = self.precisions[micro]
        freedom = set_precisions(precisions, self.variances[micro], self.seen[micro], self.floors)
        self.freedoms[micro] = freedom
        self.reaches[micro] = REACH_BASE + REACH_SLOPE * freedom + 4 * np.sqrt(2 * freedom)
        self.volumes[micro] = log_volume(precisions, precisions)
        self.priors[micro] = -2 * np.log(max(self.weights[micro], 1.0))

    @kernel
    def absorb(self, micro: int, row: F32, share: float, now: int) -> None:
        add_moments(self.pending[micro], row, self.centres[micro], share)
        self.weights[micro] += share
        self.batches[micro] += share
        self.apart[micro] += share
        if self.batches[micro] >= min(self.memories[micro] / 8, 16.0):
            self.refresh(micro)
        age = self.ages[micro]
        self.ages[micro] = age + share if age < 1e6 else 0
        if int(age + share) // 3 != int(age) // 3:
            self.heard[micro] = now
            self.patience[micro] = min(PATIENCE * self.total / self.weights[micro], 4000.0)

    @kernel
    def refresh(self, micro: int) -> None:
        """Move and reshape a bell by its pending points."""
        batch, pending = self.batches[micro], self.pending[micro]
        urgency = self.measure_lag(micro)
        memory = min(self.memories[micro] + batch, LONGEST_MEMORY / self.freshness**WALK_MEMORY)
        if urgency > 1:
            memory = max(memory * MEMORY_CUT / urgency**CUT_POWER, min(memory, SHORTEST_MEMORY))
        follow = np.float32(min(FOLLOW * batch / memory, 0.8))
        centre, variances, seen = self.centres[micro], self.variances[micro], self.seen[micro]
        most = np.float32(SHAPE_MEMORY / self.freshness**WALK_MEMORY)
        for feature in range(len(centre)):
            count = pending[COUNT, feature]
            total = seen[feature] + count + np.float32(1e-9)
            offset, novelty = pending[SUM, feature] / (count + np.float32(1e-9)), count / total
            scatter = pending[SQUARES, feature] / total - novelty * novelty * offset * offset
            variances[feature] = max(variances[feature] * (np.float32(1) - novelty) + scatter, np.float32(0))
            step = max(follow * count / batch, novelty if total < most else np.float32(0))
            centre[feature] += step * offset
            seen[feature] = min(seen[feature] + count, most)
            pending[COUNT, feature] = pending[SUM, feature] = pending[SQUARES, feature] = 0
        self.memories[micro], self.batches[micro] = memory, 0
        self.shape(micro, max(memory, self.ages[micro]))

    @kernel
    def measure_lag(self, micro: int) -> float:
        """How far the centre trails its recent points: 0 is usual, and above 1 is not chance."""
        batch = self.batches[micro]
        kept = np.float32(1 - min(batch / min(self.memories[micro] / 2 + 2, 64.0), 1.0))
        self.lag_points[micro] = kept * kept * self.lag_points[micro] + batch
        return self.lag_alarm(micro, self.lags[micro], self.pending[micro, SUM], kept, self.lag_points[micro]) / LAG_ALARM

    @kernel
    def lag_alarm(self, micro: int, lags: F32, offsets: F32, kept: float, points: float) -> float:
        precisions, lag, freedom = self.precisions[micro], 0.0, self.freedoms[micro]
        for feature in range(len(lags)):
            lags[feature] = kept * lags[feature] + offsets[feature]
        for feature in range(len(lags)):
            lag += lags[feature] * lags[feature] * precisions[feature]
        return float((lag * self.freshness**3 / points - freedom) / np.sqrt(2 * freedom))

    @kernel
    def separation(self, a: int, b: int) -> float:
        """The squared distance between two centres, in their mean radius along that line."""
        from_a = distance(self.centres[b], self.centres[a], self.precisions[a])
        from_b = distance(self.centres[a], self.centres[b], self.precisions[b])
        return 2 * from_a * from_b / (from_a + from_b + 1e-30)

    @kernel
    def remoteness(self, a: int, b: int) -> float:
        """The separation, allowing that correlated features stretch a bell along the line."""
        return self.separation(a, b) / (1 + STRETCH * max(min(self.freedoms[a], self.freedoms[b]) - 2, 0.0) ** 0.75)

    @kernel
    def fusion_loss(self, a: int, b: int) -> float:
        """How much wider one bell over both would be: half the rise in log volume."""
        share = self.weights[b] / (self.weights[a] + self.weights[b])
        total = 0.0
        for feature in range(len(self.floors)):
            gap = self.centres[a, feature] - self.centres[b, feature]
            total += np.log((1 - share) / self.precisions[a, feature] + share / self.precisions[b, feature] + share * (1 - share) * gap * gap)
        return float(total - (1 - share) * self.volumes[a] - share * self.volumes[b]) / 2

    @kernel
    def width_ratio(self, a: int, b: int) -> float:
        """The log of a's variance over b's, for the average feature."""
        return float(self.volumes[a] - self.volumes[b]) / len(self.floors)

    @kernel
    def fuse(self, micro: int, other: int) -> None:
        """Pour `other` into `micro`, and free its row."""
        share = self.weights[other] / (self.weights[micro] + self.weights[other])
        centre, variances = self.centres[micro], self.variances[micro]
        for feature in range(len(centre)):
            gap = self.centres[other, feature] - centre[feature]
            centre[feature] += share * gap
            variances[feature] += share * (
                self.variances[other, feature] - variances[feature] + (1 - share) * gap * gap
            )
        self.weights[micro] += self.weights[other]
        self.weights[other] = 0
        self.shape(micro, max(self.memories[micro], self.ages[micro]))

    @kernel
    def fade(self, kept: float) -> None:
        self.total = 0.0
        for micro in range(self.used):
            if self.weights[micro] > 0:
                self.weights[micro] = max(self.weights[micro] * kept, 1e-3)
                self.priors[micro] = -2 * np.log(max(self.weights[micro], 1.0))
                self.total += self.weights[micro]

    @kernel
    def rescale(self, factor: F32, shift: F32, grain: F32) -> None:
        for feature in range(len(factor)):
            self.floors[feature] = FINEST**2 + grain[feature] ** 2 / 4
        for micro in range(self.used):
            for feature in range(len(factor)):
                stretch = factor[feature]
                centre = self.centres[micro, feature] * stretch + shift[feature]
                self.centres[micro, feature] = min(max(centre, -1e6), 1e6)
                self.variances[micro, feature] = min(self.variances[micro, feature] * stretch * stretch, 1e12)
                self.travels[micro, feature] = 0
                self.lags[micro, feature] = 0
                for kind in range(3):
                    self.pending[micro, kind, feature] = 0
            self.batches[micro] = 0
            self.shape(micro, max(self.memories[micro], self.ages[micro]))
