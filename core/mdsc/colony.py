"""The life of micro-clusters: born from the buffer, split in two, fused, dissolved and aged out."""

import numpy as np

from driftnest.core.compiled import F32, State, kernel
from driftnest.core.mdsc.bells import SUM, copy_row, distance
from driftnest.core.mdsc.micro import BUFFER, NONE, MicroClusters
from driftnest.core.mdsc.nests import FIRST, SECOND, SMALLEST_NEST, WHOLE, Nests
from driftnest.core.mdsc.recent import Recent
from driftnest.core.mdsc.trails import Trails
from driftnest.core.roster import NO_CLUSTER

SMALLEST_BIRTH = 5.0
CROWD = 24.0
SMALLEST_SAMPLE = 12.0
TWINS = 2.0
HAZE = 2.0  # the log of a ratio of variances
HAZE_WEIGHT = 2.0
FAINT = 0.002
STANDOUT = 1.2
EXAM_GROWTH = 0.5
EXAM_GAP = 1200.0
RECENCY = 0.5


class Colony(State):
    now: int = 0  # points learned
    credit: float = 3000.0  # points that may yet be examined for nests
    micros: MicroClusters
    trails: Trails
    recent: Recent
    nests: Nests

    @kernel
    def sample_of(self, micro: int, most: int, span: int) -> F32:
        micros, nests = self.micros, self.nests
        count = self.recent.find(micro, nests.places[:most], span)
        if count == 0:
            return np.empty((0, len(micros.floors)), np.float32)
        freshness = float(micros.freshness[micro]) if micro != BUFFER or micros.used == 1 else 0.0
        return nests.take(self.recent.rows, count, micros.floors, freshness)

    @kernel
    def settle_nest(self, micro: int, parent: int, bell: int, weight: float) -> None:
        """Make `micro` of one of the nests just found among the points of `parent`."""
        micros, nests = self.micros, self.nests
        self.trails.close_all(micro)
        micros.form(micro, nests.tables[bell], weight, nests.sizes[bell])
        for feature in range(len(micros.floors)):
            micros.velocities[micro, feature] = (
                nests.velocity[feature] * nests.sizes[WHOLE] / nests.sizes[bell]
            )
        micros.slots[micro], micros.freshness[micro] = micros.slots[parent], micros.freshness[parent]
        micros.heard[micro] = self.now
        for point in range(int(nests.sizes[WHOLE])):
            draw = (point * 0.618034 + 0.5) % 1
            if bell == WHOLE or (draw < nests.shares[point]) == (bell == SECOND):
                self.recent.owners[nests.places[point]] = micro

    @kernel
    def examine(self, micro: int) -> bool:
        """Split a micro-cluster if its recent points are two nests."""
        micros, nests = self.micros, self.nests
        most = (
            int(min(4 * micros.memories[micro] + 64, len(nests.places)))
            if micros.proven[micro]
            else len(nests.places)
        )
        sample = self.sample_of(micro, most, len(self.recent.owners))
        self.credit -= len(sample)
        age = micros.ages[micro]
        micros.exams[micro] = (age + min(8 + EXAM_GROWTH * (age + len(sample)), EXAM_GAP)) % 1e6
        if len(sample) < SMALLEST_SAMPLE or not nests.part(
            sample, micros.floors, float(micros.freshness[micro])
        ):
            micros.proven[micro] = 1
            return False
        small = FIRST if nests.sizes[FIRST] < nests.sizes[SECOND] else SECOND
        weight = micros.weights[micro] / len(sample)
        if nests.sizes[small] < SMALLEST_NEST:  # Strays, which had stretched the bell.
            for point in range(len(sample)):
                self.recent.owners[nests.places[point]] = NONE
            self.settle_nest(micro, micro, 1 - small, weight * nests.sizes[1 - small])
            return True
        other = micros.vacancy()
        if other == NONE:
            micros.exams[micro] = age
            return False
        self.recent.hand_over(micro, NONE)
        self.settle_nest(other, micro, small, weight * nests.sizes[small])
        self.settle_nest(micro, micro, 1 - small, weight * nests.sizes[1 - small])
        return True

    @kernel
    def examine_due(self) -> None:
        micros = self.micros
        while self.credit > 0:
            chosen, most = NONE, -1e-9
            for micro in range(1, micros.used):
                overdue = (micros.ages[micro] - micros.exams[micro]) / (micros.ages[micro] + 50)
                if micros.weights[micro] > 0 and overdue > most:
                    chosen, most = micro, overdue
            if chosen == NONE or micros.vacancy() == NONE:
                return
            self.examine(chosen)

    @kernel
    def is_haze(self, centre: F32, precisions: F32, volume: float, weight: float) -> bool:
        """Whether a bell is a thin spread over far denser ones, which hold most of the points."""
        micros, covered = self.micros, 0.0
        for micro in range(1, micros.used):
            if volume - micros.volumes[micro] > HAZE * len(centre) and micros.weights[micro] > 0:
                inside = distance(micros.centres[micro], centre, precisions) < 2 * len(centre) + 6
                covered += inside * micros.weights[micro]
        return bool(covered > HAZE_WEIGHT * weight)

    @kernel
    def is_compact(self, bell: int) -> bool:
        """Whether a nest is not far wider than the micro-cluster nearest to it."""
        micros, nests, nearest, excess = self.micros, self.nests, np.inf, 0.0
        for micro in range(1, micros.used):
            far = distance(nests.tables[bell, SUM], micros.centres[micro], micros.precisions[micro])
            if micros.weights[micro] > 0 and far < nearest:
                nearest, excess = far, nests.volumes[bell] - micros.volumes[micro]
        return bool(excess < HAZE * len(micros.floors))

    @kernel
    def hatch(self, bell: int) -> int:
        micro = self.micros.vacancy()
        if micro != NONE:
            self.settle_nest(micro, BUFFER, bell, self.nests.sizes[bell])
            self.micros.proven[micro] = self.nests.sizes[bell] < SMALLEST_SAMPLE
        return micro

    @kernel
    def hatch_run(self, length: int) -> int:
        """Make a micro-cluster of the last few points, all outliers, if they lie together."""
        sample = self.sample_of(BUFFER, length, length)
        self.nests.looks += 1
        return self.hatch(WHOLE) if len(sample) == length and self.is_compact(WHOLE) else NONE

    @kernel
    def search_buffer(self) -> None:
        """Hatch what nests the buffer holds, densest first. The rest is background."""
        micros, nests = self.micros, self.nests
        while True:
            sample = self.sample_of(BUFFER, len(nests.places), len(self.recent.owners))
            if len(sample) < SMALLEST_BIRTH:
                micros.weights[BUFFER] = 0
                return
            self.credit -= len(sample)
            weight = len(sample) * micros.total / min(self.now, len(self.recent.owners))
            centre, precisions = nests.tables[WHOLE, SUM], nests.precisions[WHOLE]
            hazy = self.is_haze(centre, precisions, nests.volumes[WHOLE], weight)
            chosen = NONE
            if not hazy and (len(sample) >= CROWD or self.is_compact(WHOLE)):
                chosen = WHOLE
            elif len(sample) > SMALLEST_BIRTH and nests.part(sample, micros.floors, 0.7):
                dense = FIRST if nests.volumes[FIRST] < nests.volumes[SECOND] else SECOND
                if nests.sizes[dense] >= SMALLEST_BIRTH and (
                    self.is_compact(dense) or nests.sizes[dense] >= CROWD
                ):
                    chosen = dense
                    if self.is_haze(
                        nests.tables[dense, SUM], nests.precisions[dense], nests.volumes[dense], weight
                    ):
                        chosen = NONE
            if chosen == NONE or self.hatch(chosen) == NONE:
                micros.form(BUFFER, nests.tables[WHOLE], weight * hazy, nests.sizes[WHOLE])
                return

    @kernel
    def remove(self, micro: int, heir: int) -> None:
        self.micros.weights[micro] = 0
        self.trails.close_all(micro)
        self.recent.hand_over(micro, heir)

    @kernel
    def prune(self, life: float) -> None:
        micros, trails = self.micros, self.trails
        for micro in range(1, micros.used):
            weight = micros.weights[micro]
            if weight == 0:
                continue
            silence = self.now - micros.heard[micro]
            centre, precisions = micros.centres[micro], micros.precisions[micro]
            if silence > life and (silence * weight > 8 * micros.total or silence > 4000):
                self.remove(micro, NONE)
            elif micros.proven[micro] and (
                self.is_haze(centre, precisions, float(micros.volumes[micro]), float(weight))
                and silence < 200
                or self.is_drowned(micro)
            ):
                self.remove(micro, BUFFER)
            else:
                for trail in range(trails.degrees[micro]):
                    other = np.int64(trails.neighbours[micro, trail])
                    if micros.weights[other] >= weight and self.are_twins(micro, other):
                        micros.fuse(other, micro)
                        self.remove(micro, other)
                        break

    @kernel
    def is_drowned(self, micro: int) -> bool:
        """Whether a micro-cluster is hardly denser than the background."""
        micros = self.micros
        cost = micros.volumes[micro] + micros.priors[micro]
        return bool(
            micros.weights[BUFFER] > 0
            and cost + 2 * STANDOUT > micros.volumes[BUFFER] + micros.priors[BUFFER]
        )

    @kernel
    def are_twins(self, light: int, heavy: int) -> bool:
        micros = self.micros
        if micros.slots[light] != micros.slots[heavy] or micros.ages[light] < 8:
            return False
        separation = micros.separation(light, heavy)
        if micros.weights[light] < FAINT * micros.total:
            return separation < 16
        return separation < TWINS and abs(micros.width_ratio(light, heavy)) < 0.6
