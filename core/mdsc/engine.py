"""MDSC: a point joins its likeliest micro-cluster, and micro-clusters join into clusters."""

import numpy as np

from driftnest.core.compiled import F32, array, copy_state, kernel
from driftnest.core.engine import CALM, NOT_READY, SUSTAINED, TEMPORARY, Engine
from driftnest.core.mdsc.bells import distance, log_volume
from driftnest.core.mdsc.colony import CREDIT, Colony
from driftnest.core.mdsc.grouping import group
from driftnest.core.mdsc.micro import BUFFER, NONE, MicroClusters
from driftnest.core.mdsc.naming import describe_clusters, name_groups
from driftnest.core.roster import LIVE, NO_CLUSTER

FIRST_UPKEEP = 96.0
EDGE = 1.5
SOFT = 1.4
SHARP = 0.46
RIVAL = 2.1
RUN = 5.0
STEP = 0.33
FRESH = 1.1
WALKING = 0.6
DUTY = 0.3
WEIGHT_MEMORY = 850.0


class Mdsc(Engine):
    ready: bool = False
    last_upkeep: int = 0
    next_upkeep: int = 0
    run: int = 0  # outliers in a row
    previous: int = NONE
    newcomers: int = 0
    # The current point's two likeliest micro-clusters.
    best: int = NONE
    second: int = NONE
    best_distance: float = 0.0
    second_distance: float = 0.0
    margin: float = 0.0
    in_buffer: bool = False
    stride: float = 1.0
    strides: int = 0
    colony: Colony
    checkpoint: MicroClusters

    @kernel
    def predict(self, row: F32, complete: bool) -> int:
        if not self.ready:
            return NOT_READY
        micros = self.colony.micros
        best = second = NONE
        least = next_least = np.inf
        for micro in range(1, micros.used):
            if micros.weights[micro] > 0:
                precisions = micros.precisions[micro]
                cost = distance(row, micros.centres[micro], precisions) + micros.priors[micro]
                cost += micros.volumes[micro] if complete else log_volume(precisions, row)
                if cost < least:
                    best, least, second, next_least = micro, cost, best, least
                elif cost < next_least:
                    second, next_least = micro, cost
        self.best, self.second, self.margin = best, second, next_least - least
        if best == NONE:
            self.score, self.in_buffer = 1.0, True
            return NO_CLUSTER
        far = distance(row, micros.centres[best], micros.precisions[best])
        self.in_buffer = far > micros.reaches[best]
        if micros.weights[BUFFER] > 0:
            precisions = micros.precisions[BUFFER]
            cost = max(distance(row, micros.centres[BUFFER], precisions) / 2, micros.freedoms[BUFFER])
            cost += micros.volumes[BUFFER] if complete else log_volume(precisions, row)
            self.in_buffer |= cost + micros.priors[BUFFER] < least
        self.best_distance = far
        if self.previous > BUFFER and micros.weights[self.previous] > 0 and (self.in_buffer or self.run > 0):
            away = distance(row, micros.centres[self.previous], micros.precisions[self.previous])
            if micros.freshness < WALKING and self.colony.recent.stride(row) < STEP:
                self.best, self.second, self.margin, self.in_buffer = self.previous, NONE, np.inf, False
                best, self.best_distance, far = self.previous, away, min(away, micros.reaches[self.previous])
        self.score = far / (far + EDGE * micros.reaches[best])
        return np.int64(micros.slots[best]) if self.score <= 0.5 else NO_CLUSTER

    @kernel
    def learn(self, row: F32, complete: bool) -> int:
        colony, slot = self.colony, self.predict(row, complete)
        colony.now += 1
        if colony.now % 8 == 0:
            colony.motion.advance(colony.micros)
        stride = colony.recent.stride(row)
        if stride == stride:
            self.strides = min(self.strides + 1, 1000)
            self.stride += (stride - self.stride) / (self.strides + 2)
        owner = BUFFER if self.in_buffer or not self.ready else self.share_out(row, complete)
        colony.recent.add(row, owner, colony.micros.travels[owner], colony.now)
        self.newcomers += owner == BUFFER
        if owner == BUFFER:
            self.run = self.run - 1 if self.previous == BUFFER else -1
        elif owner != self.previous:
            self.run = 0
        self.previous = owner
        if self.ready and self.run == -int(RUN):
            self.previous = colony.hatch_run(int(RUN))
            self.run = 1
            if self.previous != NONE:
                self.regroup()
        if colony.now >= (self.next_upkeep if self.ready else min(max(self.period, 48.0), FIRST_UPKEEP)):
            self.upkeep()
        colony.recent.make_room(colony.micros.used)
        return slot

    @kernel
    def share_out(self, row: F32, complete: bool) -> int:
        """Teach the point to its one or two micro-clusters, and draw the one that keeps it."""
        colony, best, second = self.colony, self.best, self.second
        micros, trails, recent = colony.micros, colony.trails, colony.recent
        trails.lay(micros, best, row, complete, self.best_distance, NONE)
        trails.traffic[best] += 1
        share = 0.0
        if self.margin < RIVAL:
            share = 1 / (1 + np.exp(self.margin / 2 * (SOFT + SHARP * micros.crowds[best])))
            far = distance(row, micros.centres[second], micros.precisions[second])
            trails.lay(micros, second, row, complete, far, best)
            colony.motion.note(micros, second, row, share)
            micros.absorb(second, row, share, colony.now)
        colony.motion.note(micros, best, row, 1 - share)
        micros.absorb(best, row, 1 - share, colony.now)
        return second if colony.now * 0.6180339887498949 % 1 < share else best

    @kernel
    def upkeep(self) -> None:
        colony, elapsed = self.colony, self.colony.now - self.last_upkeep
        micros = colony.micros
        if not self.ready:
            self.rescale(np.ones(len(self.grain), np.float32), np.zeros(len(self.grain), np.float32))
        micros.freshness = min(max(self.stride * FRESH, 0.1), 1.0)
        memory = (WEIGHT_MEMORY + 20 * micros.used) / micros.freshness
        micros.fade(memory / (memory + elapsed))
        colony.credit = min(colony.credit + DUTY * elapsed, CREDIT)
        if self.newcomers > 0.4 * colony.buffered:
            colony.search_buffer()
            self.newcomers = 0
        colony.examine_due()
        colony.prune(self.horizon * self.period)
        self.regroup()
        self.ready, self.last_upkeep = True, colony.now
        self.next_upkeep = colony.now + min(16 + colony.now // 16, 64 + 2 * micros.used)

    @kernel
    def regroup(self) -> None:
        micros, trails = self.colony.micros, self.colony.trails
        trails.survey(micros)
        name_groups(micros, group(micros, trails, self.roster.members, self.colony.now - self.last_upkeep), self.roster, self.period, self.colony.motion)

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        colony = self.colony
        colony.recent.rescale(factor, shift, colony.micros.travels)
        colony.micros.rescale(factor, shift, self.grain)
        colony.motion.rescale(factor)

    @kernel
    def close_period(self, verdict: int) -> None:
        describe_clusters(self.colony.micros, self.roster, self.period)
