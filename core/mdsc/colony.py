"""The life of micro-clusters: born from the buffer, split in two, fused, dissolved and aged out."""

import numpy as np

from driftnest.core.compiled import F32, State, kernel, reserve
from driftnest.core.mdsc.bells import SUM, copy_row, distance
from driftnest.core.mdsc.micro import BUFFER, MOST, NONE, PATIENCE, STRETCH, MicroClusters
from driftnest.core.mdsc.motion import Motion
from driftnest.core.mdsc.nests import SMALLEST_NEST, WHOLE, Nests
from driftnest.core.mdsc.recent import Recent
from driftnest.core.mdsc.sample import filled
from driftnest.core.mdsc.trails import Trails
from driftnest.core.roster import NO_CLUSTER

SMALLEST_BIRTH = 5.0
BUFFER_SAMPLE = 128
CROWD = 24.0
SMALLEST_SAMPLE = 12.0
TWINS = 9.0
HAZE = 1.9  # the log of a ratio of variances
COMPACT = 2.0
GATHER = 0.93
FOG_WEIGHT = 4.0
BUFFER_WORTH = 0.7
ADJOINING = 42.0
HAZE_WEIGHT = 2.0
FAINT = 0.002
STANDOUT = 1.3
EXAM_GROWTH = 0.26
EXAM_GAP = 4000.0
WORTH = 0.77
SPAN = 4.5
NEST_SLOPE = 0.87
TILE = 0.02
SHAPELY = 1.0
TILE_CAP = 0.083
WALK_TILE = 1.7
FINEST_TILE = 0.058
CLEAR = 18.0
SPEEDY = 52.0
TILE_POWER = 0.54
FAST = 1.6
CHANCE = 0.4
CREDIT = 60000.0
RESHAPED = 0.5
FUSE = 0.25
FOG = 1.6
WALK = 0.72


class Colony(State):
    now: int = 0  # points learned
    credit: float = 60000.0  # points that may yet be examined for nests
    buffered: int = 0
    motion: Motion
    micros: MicroClusters
    trails: Trails
    recent: Recent
    nests: Nests

    @kernel
    def sample_of(self, micro: int, most: int, span: int) -> F32:
        micros, nests = self.micros, self.nests
        count = self.recent.find(micro, nests.places[:most], span)
        if count == 0:
            return np.empty((2, len(micros.floors), 0), np.float32)
        return nests.take(self.recent, count, micros.floors, micros.travels[micro])

    @kernel
    def settle_nest(self, micro: int, parent: int, bell: int, weight: float) -> None:
        """Make `micro` of one of the nests just found among the points of `parent`."""
        micros, nests = self.micros, self.nests
        self.trails.close_all(micro)
        micros.form(micro, nests.tables[bell], nests.origin, weight, nests.sizes[bell])
        copy_row(micros.travels[micro], micros.travels[parent])
        micros.crowds[micro] = micros.crowds[parent]
        micros.slots[micro] = micros.slots[parent]
        micros.heard[micro], micros.patience[micro] = self.now, min(PATIENCE * micros.total / weight, 4000.0)
        for point in range(int(nests.sizes[WHOLE])):
            if bell == WHOLE or nests.homes[point] == bell:
                self.recent.owners[nests.places[point]] = micro

    @kernel
    def examine(self, micro: int) -> bool:
        """Split a micro-cluster if its recent points are two nests."""
        micros, nests = self.micros, self.nests
        most = int(min(SPAN * micros.memories[micro] + 64, len(nests.places))) if micros.proven[micro] else len(nests.places)
        sample = self.sample_of(micro, most, len(self.recent.owners))
        age, evidence = micros.ages[micro], 0.0
        smallest = (SMALLEST_NEST + NEST_SLOPE * np.sqrt(nests.freedom)) / micros.freshness
        if sample.shape[2] >= 2.5 * smallest:
            self.credit -= sample.shape[2] * (1 + len(micros.floors) / 12)
            worth = micros.freshness**WORTH
            if len(micros.floors) < 4:
                worth *= 1 + SHAPELY * micros.crowds[micro]
            velocity = self.motion.velocities[micros.slots[micro]]
            speed = np.sqrt(distance(velocity, filled(len(velocity), 0.0), micros.precisions[micro]))
            worth /= 1 + FAST * min(speed * speed * SPEEDY * SPEEDY, 1.0)
            evidence = nests.part(sample, micros.floors, worth)
        novelty = min((age - micros.examined[micro]) / (sample.shape[2] + 1), 1.0)
        suspicion = micros.suspicions[micro]
        micros.suspicions[micro] = max(suspicion + novelty * (evidence - CHANCE), 0.0)
        evidence += suspicion * (evidence > CHANCE)
        wait = min(8 + EXAM_GROWTH * (age + sample.shape[2]), EXAM_GAP if evidence < CHANCE else sample.shape[2])
        micros.exams[micro], micros.examined[micro] = (age + wait) % 1e6, age
        micros.examined_volumes[micro] = micros.volumes[micro]
        large = 0
        for nest in range(nests.count):
            large += nests.sizes[nest] >= smallest
        if evidence > 1 and micros.weights[micro] < min(FINEST_TILE * (nests.freedom / 2) ** TILE_POWER, TILE_CAP) / micros.freshness**WALK_TILE * micros.total and nests.widest_gap() * micros.freshness < CLEAR * (1 + STRETCH * max(nests.freedom - 2, 0.0) ** 0.75):
            large = 0
        if evidence <= 1 or large == 0 or (large == 1 and (micros.freshness < 0.8 or age == 0 and evidence < 3)):
            micros.proven[micro] = 1
            micros.suspicions[micro] *= evidence <= 1
            return False
        free = 1
        for other in range(1, len(micros.weights)):
            free += micros.weights[other] == 0
        if free < nests.count:
            reserve(micros, "micro", min(len(micros.weights) + nests.count, MOST))
            micros.exams[micro] = age
            self.credit = min(self.credit, 0.0) if len(micros.weights) == MOST else self.credit
            return True
        weight, heir = micros.weights[micro] / sample.shape[2], micro
        self.recent.hand_over(micro, NONE)
        for nest in range(nests.count):
            if nests.sizes[nest] >= smallest and heir != NONE:
                self.settle_nest(heir, micro, nest, weight * nests.sizes[nest])
                heir = micros.vacancy()
        return False

    @kernel
    def examine_due(self) -> None:
        micros = self.micros
        while self.credit > 0:
            chosen, most = NONE, -1e-9
            for micro in range(1, micros.used):
                overdue = (micros.ages[micro] - micros.exams[micro]) / (micros.ages[micro] + 50)
                change = abs(micros.volumes[micro] - micros.examined_volumes[micro]) / np.sqrt(micros.freedoms[micro] / 2)
                if change > RESHAPED and micros.ages[micro] > micros.examined[micro] + 48:
                    overdue = max(overdue, 0.0)
                if micros.weights[micro] > 0 and overdue > most:
                    chosen, most = micro, overdue
            if chosen == NONE or self.examine(chosen):
                return

    @kernel
    def is_haze(self, centre: F32, precisions: F32, volume: float, weight: float) -> bool:
        """Whether a bell is a thin spread over far denser ones, which hold most of the points."""
        micros, covered, fogged, first, several = self.micros, 0.0, 0.0, NONE, False
        for micro in range(1, micros.used):
            excess = (volume - micros.volumes[micro]) / len(centre)
            if excess > FOG and micros.weights[micro] > 0:
                if distance(micros.centres[micro], centre, precisions) < 2 * len(centre) + 6:
                    covered += (excess > HAZE) * micros.weights[micro]
                    fogged += micros.weights[micro]
                    if micros.weights[micro] > weight / 2:
                        several |= first != NONE and first != micros.slots[micro]
                        first = micros.slots[micro]
        return bool(covered > HAZE_WEIGHT * weight or (several and fogged > FOG_WEIGHT * weight))

    @kernel
    def nearest(self, centre: F32) -> int:
        micros, nearest, least = self.micros, NONE, np.inf
        for micro in range(1, micros.used):
            far = distance(centre, micros.centres[micro], micros.precisions[micro])
            if micros.weights[micro] > 0 and far < least:
                nearest, least = micro, far
        return nearest

    @kernel
    def is_compact(self, bell: int) -> bool:
        """Whether a nest is not far wider than the micro-cluster nearest to it."""
        micros, nests = self.micros, self.nests
        nearest = self.nearest(nests.centre(bell))
        return nearest == NONE or bool(nests.volumes[bell] - micros.volumes[nearest] < COMPACT * len(micros.floors))

    @kernel
    def gather_nest(self, sample: F32) -> bool:
        """Keep of the buffer's points only those round the newest, if they are most of its latest."""
        micros, nests, nearest = self.micros, self.nests, self.nearest(self.recent.rows[self.nests.places[0]])
        if nearest == NONE:
            return False
        count = 0
        for point in range(min(sample.shape[2], 16)):
            if distance(self.recent.rows[nests.places[point]], self.recent.rows[nests.places[0]], micros.precisions[nearest]) < GATHER * micros.reaches[nearest]:
                nests.places[count] = nests.places[point]
                count += 1
                if count >= SMALLEST_BIRTH + 1 and count > 0.7 * (point + 1):
                    best = count
                    nests.take(self.recent, best, micros.floors, micros.travels[BUFFER])
                    return True
        return False

    @kernel
    def hatch(self, bell: int) -> int:
        micro = self.micros.vacancy()
        if micro != NONE:
            nearest = self.nearest(self.nests.centre(bell))
            self.settle_nest(micro, BUFFER, bell, self.nests.sizes[bell])
            if nearest != NONE and self.micros.separation(micro, nearest) < ADJOINING:
                self.micros.slots[micro] = self.micros.slots[nearest]
            micros = self.micros
            micros.proven[micro] = self.nests.sizes[bell] < SMALLEST_SAMPLE and bell == WHOLE
            micros.exams[micro] = 12 * (bell != WHOLE)
            if micros.proven[micro]:
                usual = total = 1e-9
                for other in range(1, micros.used):
                    if other != micro:
                        total += micros.weights[other]
                        usual += micros.weights[other] * np.log(micros.variances[other].mean() + 1e-9)
                for feature in range(len(micros.floors)):
                    micros.variances[micro, feature] += WALK * (1 - micros.freshness) ** 2 * np.exp(usual / total)
                micros.shape(micro, self.nests.sizes[bell])
        return micro

    @kernel
    def hatch_run(self, length: int) -> int:
        """Make a micro-cluster of the last few points, all outliers, if they lie together."""
        sample = self.sample_of(BUFFER, length, length)
        self.nests.looks += 1
        return self.hatch(WHOLE) if sample.shape[2] == length and self.is_compact(WHOLE) else NONE

    @kernel
    def search_buffer(self) -> None:
        """Hatch what nests the buffer holds, densest first. The rest is background."""
        micros, nests = self.micros, self.nests
        while True:
            sample = self.sample_of(BUFFER, BUFFER_SAMPLE, len(self.recent.owners))
            if sample.shape[2] < SMALLEST_BIRTH:
                micros.weights[BUFFER] = self.buffered = 0
                return
            self.buffered = sample.shape[2]
            span = min(self.now, len(self.recent.owners))
            if sample.shape[2] == BUFFER_SAMPLE:
                span = (self.recent.newest - nests.places[sample.shape[2] - 1]) % len(self.recent.owners) + 1
            weight = sample.shape[2] * micros.total / span
            centre, precisions = nests.centre(WHOLE), nests.precisions[WHOLE]
            hazy = self.is_haze(centre, precisions, nests.volumes[WHOLE], weight)
            chosen = NONE
            if sample.shape[2] < CROWD and not hazy:
                micros.weights[BUFFER] = self.buffered = 0
                if not self.gather_nest(sample) or self.hatch(WHOLE) == NONE:
                    return
                continue
            if not hazy:
                chosen = WHOLE
            elif sample.shape[2] > SMALLEST_BIRTH and nests.part(sample, micros.floors, BUFFER_WORTH) > 1:
                dense = 0
                for nest in range(nests.count):
                    if nests.sizes[dense] < SMALLEST_BIRTH or (nests.sizes[nest] >= SMALLEST_BIRTH and nests.volumes[nest] < nests.volumes[dense]):
                        dense = nest
                if nests.sizes[dense] >= SMALLEST_BIRTH and (
                    self.is_compact(dense) or nests.sizes[dense] >= CROWD
                ):
                    chosen = dense
                    if self.is_haze(
                        nests.centre(dense), nests.precisions[dense], nests.volumes[dense], weight
                    ):
                        chosen = NONE
            if chosen not in (NONE, WHOLE) and hazy:
                contrast = (nests.volumes[WHOLE] - nests.volumes[chosen]) / 2 + np.log(nests.sizes[chosen] / nests.sizes[WHOLE])
                chosen = chosen if contrast > STANDOUT else NONE
            if chosen == NONE or self.hatch(chosen) == NONE:
                micros.form(BUFFER, nests.tables[WHOLE], nests.origin, weight * hazy, nests.sizes[WHOLE])
                return

    @kernel
    def remove(self, micro: int, heir: int) -> None:
        self.micros.weights[micro] = 0
        self.trails.close_all(micro)
        self.buffered *= heir != BUFFER
        self.recent.hand_over(micro, BUFFER if heir == BUFFER else NONE)

    @kernel
    def prune(self, life: float) -> None:
        micros, trails = self.micros, self.trails
        for micro in range(1, micros.used):
            weight = micros.weights[micro]
            if weight == 0:
                continue
            silence = self.now - micros.heard[micro]
            centre, precisions = micros.centres[micro], micros.precisions[micro]
            if silence > life and silence > micros.patience[micro]:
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
        return separation < TWINS and abs(micros.width_ratio(light, heavy)) < 0.8 and micros.fusion_loss(light, heavy) < FUSE
