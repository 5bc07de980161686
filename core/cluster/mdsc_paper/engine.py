"""Incoming points (section 3.3) and ageing. λ is the `period` setting, and β is `horizon`."""

from collections.abc import Sequence

import numpy as np

from driftnest.core.cluster.engine import Engine
from driftnest.core.cluster.mdsc_paper.micro import (
    MicroClusters,
    empty_micro_clusters,
    merge,
    merged_radius,
    radius,
)
from driftnest.core.cluster.mdsc_paper.nests import NONE, Discovery, find_clusters
from driftnest.core.cluster.period_stats import PeriodStats
from driftnest.core.cluster.registry import LIVE, NO_CLUSTER, rescale_rows
from driftnest.core.compiled import F32, F64, I64, Parameters, array, kernel, link, reserve, yield_to_python
from driftnest.core.compiled.vectors import squared_distance
from driftnest.core.interface.events import ModelEvent, Moment
from driftnest.core.interface.stage import NOT_READY

BUFFER = NO_CLUSTER
MOST_MICRO_CLUSTERS, MOST_VALUES = 2048, 2**21  # Memory and the time for a point are bounded by these.


class PaperParameters(Parameters):
    initial_epsilon: float = 0.5  # ε-init, as a share of the stream's radius
    alpha: float = 0.1  # a nest with at most this share of the seed nest's points is a border nest
    min_cluster_share: float = 0.01  # of λ
    min_cluster_points: int = 2


class PaperMdsc(Engine):
    """The first `used` rows hold every micro-cluster, live or buffered. The next holds the incoming point."""

    AXES = {"micro": 64}

    used: int = 0
    periods: int = 0  # T
    search_due: bool = False
    counts: F64 = array("micro")
    centres: F32 = array("micro", "feature", fill=np.nan)
    variances: F32 = array("micro", "feature")
    last_edits: I64 = array("micro")
    owners: I64 = array("micro")  # the cluster's slot, or BUFFER
    seed_variances: F32 = array("slot", "feature")  # ε is their radius, and so follows a change of scale
    epsilons: F64 = array("slot")
    parameters: PaperParameters
    stats: PeriodStats = link()

    @kernel
    def micros(self) -> MicroClusters:
        return MicroClusters(self.counts, self.centres, self.variances)

    @kernel
    def initial_epsilon(self) -> float:
        """Scaled features have a variance of about 1, so the stream's radius is the root of their number."""
        return float(self.parameters.initial_epsilon * np.sqrt(self.centres.shape[1]))

    @kernel
    def locate(self, row: F32) -> tuple[int, int]:
        """The micro-cluster that the point is to try, or NONE, and its slot. Sets the outlier score.

        That is the nearest reachable one (eq. 5) in the cluster of least ε, or else the buffer's nearest.
        """
        best, slot, tightest, nearest, ratio = NONE, BUFFER, np.inf, np.inf, 1e4
        for micro in range(self.used):
            owner, gap = self.owners[micro], np.sqrt(squared_distance(row, self.centres[micro]))
            epsilon = np.inf if owner == BUFFER else self.epsilons[owner]
            if gap > epsilon:
                ratio = min(ratio, gap / epsilon)
            elif epsilon < tightest or (epsilon == tightest and gap < nearest):
                best, slot, tightest, nearest = micro, owner, epsilon, gap
        if slot != BUFFER:
            ratio = nearest / tightest if nearest > 0 else 0.0
        self.point.score = ratio / (1 + ratio)
        return best, slot

    @kernel
    def predict_one(self, row: F32, complete: bool) -> int:
        return self.locate(row)[1] if self.periods > 0 else NOT_READY

    @kernel
    def learn_one(self, row: F32, complete: bool) -> int:
        micro, slot = self.locate(row)
        micros, point = self.micros(), self.used
        self.counts[point], self.last_edits[point], self.owners[point] = 1, self.periods, slot  # eq. 13
        for feature in range(len(row)):
            self.centres[point, feature], self.variances[point, feature] = row[feature], 0
        epsilon = self.initial_epsilon() if slot == BUFFER else self.epsilons[slot]
        if micro != NONE and merged_radius(micros, micro, point) <= epsilon:
            merge(micros, micro, micros, point)
            self.last_edits[micro] = self.periods
        elif point + 1 < len(self.counts):
            self.used += 1
            most = min(MOST_MICRO_CLUSTERS, MOST_VALUES // len(row))
            reserve(self, "micro", min(self.used + 2, most))
        else:
            self.move(point, self.stalest())
        return slot if self.periods > 0 else NOT_READY

    @kernel
    def stalest(self) -> int:
        """The row to give up when all are in use: the oldest in the buffer, or the oldest of all."""
        best, least = 0, np.inf
        for micro in range(self.used):
            rank = self.last_edits[micro] + (0 if self.owners[micro] == BUFFER else self.periods + 1)
            if rank < least:
                best, least = micro, rank
        return best

    @kernel
    def move(self, source: int, target: int) -> None:
        if source != target:
            self.counts[target] = 0
            merge(self.micros(), target, self.micros(), source)
            self.last_edits[target], self.owners[target] = self.last_edits[source], self.owners[source]

    @kernel
    def drop_empty_rows(self) -> None:
        used, self.used = self.used, 0
        for micro in range(used):
            if self.counts[micro] > 0:
                self.move(micro, self.used)
                self.used += 1

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        rescale_rows(self.centres[: self.used], factor, shift)
        for feature in range(len(factor)):
            for micro in range(self.used):
                self.variances[micro, feature] *= factor[feature] * factor[feature]
            for slot in range(len(self.epsilons)):
                self.seed_variances[slot, feature] *= factor[feature] * factor[feature]
        for slot in range(len(self.epsilons)):
            self.epsilons[slot] = radius(self.seed_variances[slot])

    @kernel
    def close_period(self, verdict: int) -> None:
        """Remove micro-clusters whose age (eq. 6) has reached β. The drift verdict plays no part."""
        for micro in range(self.used):
            if self.periods - self.last_edits[micro] >= self.horizon:
                self.counts[micro] = 0
        self.drop_empty_rows()
        wholes = self.wholes()
        for slot in range(1, len(self.epsilons)):
            if wholes.counts[slot] > 0:
                size = float(self.stats.counts[slot])
                self.registry.describe(slot, wholes.centres[slot], _spread(wholes, slot), size)
        self.periods += 1
        self.search_due = True
        yield_to_python(self)

    @kernel
    def wholes(self) -> MicroClusters:
        """By slot, all of a cluster's micro-clusters as one."""
        wholes = empty_micro_clusters(len(self.epsilons), self.centres.shape[1])
        for micro in range(self.used):
            merge(wholes, self.owners[micro], self.micros(), micro)
        return wholes

    def take_events(self, names: Sequence[str], at: Moment) -> Sequence[ModelEvent]:
        """Search the buffer. Python comes between the two kernels, since only it can add registry slots."""
        if self.search_due:
            self.search_due = False
            buffered = np.flatnonzero(self.owners[: self.used] == BUFFER)
            found = self.search(buffered)
            self.grow()
            self.go_live(buffered, found)
        return ()

    @kernel
    def search(self, buffered: I64) -> Discovery:
        parameters, ants = self.parameters, empty_micro_clusters(len(buffered), self.centres.shape[1])
        for ant in range(len(buffered)):
            merge(ants, ant, self.micros(), buffered[ant])
        share = parameters.min_cluster_share * self.event_time.period_length
        min_size = max(share, parameters.min_cluster_points)
        found = find_clusters(ants, self.initial_epsilon(), parameters.alpha, min_size)
        self.registry.make_room(len(found.seed_variances))
        return found

    @kernel
    def go_live(self, buffered: I64, found: Discovery) -> None:
        """Put the new clusters' nests in place of their ants, then retire clusters that have aged away."""
        nest_of, nests, cluster_of, seed_variances = found
        wholes = empty_micro_clusters(len(seed_variances), self.centres.shape[1])
        for nest in range(len(cluster_of)):
            if cluster_of[nest] != NONE and nests.counts[nest] > 0:
                merge(wholes, cluster_of[nest], nests, nest)
        slots = np.zeros(len(seed_variances), np.int64)
        for cluster in range(len(slots)):
            centre, size = wholes.centres[cluster], wholes.counts[cluster]
            slots[cluster] = slot = self.registry.admit(centre, _spread(wholes, cluster), size, NO_CLUSTER)
            self.epsilons[slot] = radius(seed_variances[cluster])
            for feature in range(len(centre)):
                self.seed_variances[slot, feature] = seed_variances[cluster, feature]
        for ant in range(len(buffered)):
            micro, nest = buffered[ant], nest_of[ant]
            if cluster_of[nest] != NONE:
                self.counts[micro] = 0
                merge(self.micros(), micro, nests, nest)
                nests.counts[nest] = 0  # so that only the nest's first ant gets it
                self.owners[micro], self.last_edits[micro] = slots[cluster_of[nest]], self.periods - 1
        self.drop_empty_rows()
        remaining = self.wholes().counts
        for slot in range(1, len(remaining)):
            if self.registry.states[slot] == LIVE and remaining[slot] == 0:
                self.registry.retire(slot)


@kernel
def _spread(micros: MicroClusters, row: int) -> F32:
    spread = np.zeros(micros.centres.shape[1], np.float32)
    for feature in range(len(spread)):
        known = not np.isnan(micros.centres[row, feature])
        spread[feature] = np.sqrt(micros.variances[row, feature]) if known else np.nan
    return spread
