"""MDSC: a point joins its likeliest micro-cluster, and micro-clusters join into clusters."""

import numpy as np

from driftnest.core.cluster.engine import Engine
from driftnest.core.cluster.mdsc.buffer import RUN, SMALLEST_BIRTH, hatch_run, search_buffer
from driftnest.core.cluster.mdsc.checkpoint import Checkpoint
from driftnest.core.cluster.mdsc.colony import Colony
from driftnest.core.cluster.mdsc.grouping import group
from driftnest.core.cluster.mdsc.micro import BUFFER, NONE
from driftnest.core.cluster.mdsc.motion import BEAT
from driftnest.core.cluster.mdsc.naming import adopt_neighbours, describe_clusters, name_groups
from driftnest.core.cluster.mdsc.pruning import prune
from driftnest.core.cluster.mdsc.splitting import split_due
from driftnest.core.cluster.registry import NO_CLUSTER
from driftnest.core.compiled import F32, copy_state, kernel
from driftnest.core.interface.stage import CALM, NOT_READY, SUSTAINED, TEMPORARY

FIRST_UPKEEP = 96  # points; with a short period, half that
EDGE = 1.7  # a point is labelled up to this many reaches away, though it is learned only within one
RIVAL = 2.1  # the margin of cost within which the runner-up gets a share of a point
SHARPNESS = 1.0
STEP = 0.4  # on a walk, a stride under this carries on the previous point's micro-cluster
FIRST_RUN_STEP = 0.69  # the same for one that has taken every point since it hatched
WEIGHT_MEMORY = 850.0  # points


class Mdsc(Engine):
    ready: bool = False
    last_upkeep: int = 0
    soonest_upkeep: int = 0  # if the buffer fills
    latest_upkeep: int = FIRST_UPKEEP
    newcomers: int = 0  # outliers since the buffer was last searched
    run: int = 0  # outliers in a row
    previous: int = BUFFER  # the last point's micro-cluster
    first_run: bool = False  # whether that has taken every point since it hatched
    # The current point's micro-cluster or BUFFER, the runner-up, and the margin of cost between them.
    winner: int = BUFFER
    rival: int = NONE
    margin: float = 0.0
    colony: Colony
    # A drift may begin late in a period that is judged calm, so the one to go back to is the older.
    newer: Checkpoint
    older: Checkpoint

    @kernel
    def predict_one(self, row: F32, complete: bool) -> int:
        if not self.ready:
            return NOT_READY
        micros = self.colony.micros
        best, cost = self.likeliest(row, complete)
        if best == NONE:
            self.winner, self.point.score = BUFFER, 1.0
            return NO_CLUSTER
        far = micros.distance(best, row) / micros.reaches[best]
        self.winner = BUFFER if far > 1 or self.background_cost(row, complete) < cost else best
        if (self.winner == BUFFER or self.first_run) and self.walks_on(row):
            best = self.winner = self.previous
            self.margin, far = np.inf, min(micros.distance(best, row) / micros.reaches[best], EDGE)
        self.point.score = far / (far + EDGE)
        return micros.slot_of(best) if far <= EDGE else NO_CLUSTER

    @kernel
    def likeliest(self, row: F32, complete: bool) -> tuple[int, float]:
        micros, best, rival, least, next_least = self.colony.micros, NONE, NONE, np.inf, np.inf
        for micro in range(1, micros.used):
            if micros.weights[micro] > 0:
                cost = micros.distance(micro, row) + micros.toll(micro, row, complete)
                better = cost < least
                rival = best if better else micro if cost < next_least else rival
                next_least = least if better else min(cost, next_least)
                best, least = micro if better else best, cost if better else least
        self.rival, self.margin = rival, next_least - least
        return best, least

    @kernel
    def background_cost(self, row: F32, complete: bool) -> float:
        """The background is a bell with a flat top."""
        micros = self.colony.micros
        if micros.weights[BUFFER] == 0:
            return np.inf
        far = max(micros.distance(BUFFER, row) / 2, float(micros.freedoms[BUFFER]))
        return far + micros.toll(BUFFER, row, complete)

    @kernel
    def walks_on(self, row: F32) -> bool:
        walk = self.colony.walk
        if self.previous == BUFFER or self.colony.micros.weights[self.previous] == 0 or not walk.is_walking():
            return False
        return walk.stride(row) < (FIRST_RUN_STEP if self.first_run else STEP)

    @kernel
    def learn_one(self, row: F32, complete: bool) -> int:
        colony, micros, slot = self.colony, self.colony.micros, self.predict_one(row, complete)
        micros.now += 1
        owner = BUFFER if self.winner == BUFFER else self.share_out(row, complete)
        colony.recent.add(row, owner, micros.travels[owner])
        colony.walk.add(row, micros.now)
        if micros.now % BEAT == 0:
            colony.motion.advance(micros)
        self.newcomers += owner == BUFFER
        self.run = self.run + 1 if owner == BUFFER else 0
        self.previous, self.first_run = owner, self.first_run and owner == self.previous
        if self.run == RUN and self.ready:
            self.hatch_run()
        elif micros.now >= self.soonest_upkeep and self.is_upkeep_due():
            self.upkeep()
        return slot

    @kernel
    def share_out(self, row: F32, complete: bool) -> int:
        """Teach the point to its one or two micro-clusters, and draw the one that keeps it."""
        colony, winner, rival, share = self.colony, self.winner, self.rival, 0.0
        colony.trails.lay(colony.micros, winner, row, complete, winner)
        if self.margin < RIVAL:
            share = 1 / (1 + np.exp(SHARPNESS * self.margin))
            colony.trails.lay(colony.micros, rival, row, complete, winner)
            colony.teach(rival, row, share)
        colony.teach(winner, row, 1 - share)
        return rival if colony.micros.now * 633 % 1024 < 1024 * share else winner

    @kernel
    def hatch_run(self) -> None:
        micro, self.run = hatch_run(self.colony), 0
        if micro != NONE:
            self.previous, self.first_run = micro, True
            self.regroup(0)

    @kernel
    def is_upkeep_due(self) -> bool:
        now = self.colony.micros.now
        if not self.ready:
            return now >= min(max(self.event_time.period_length, FIRST_UPKEEP / 2), FIRST_UPKEEP)
        return now >= self.latest_upkeep or self.newcomers >= max(SMALLEST_BIRTH, self.colony.buffered / 2)

    @kernel
    def upkeep(self) -> None:
        """Everything that is not done point by point. Its cadence does not depend on the period."""
        colony, micros = self.colony, self.colony.micros
        elapsed, freshness = micros.now - self.last_upkeep, colony.walk.freshness()
        micros.trust = freshness**3
        micros.set_floors(self.scaler.resolution)
        memory = (WEIGHT_MEMORY + 20 * micros.used) / freshness
        micros.fade(memory / (memory + elapsed))
        if self.newcomers > 0.4 * colony.buffered:
            search_buffer(colony)
            self.newcomers = 0
        split_due(colony, elapsed)
        prune(colony, self.horizon * self.event_time.period_length)
        self.regroup(elapsed)
        wait = min(16 + micros.now // 16, 64 + 2 * micros.used)
        self.ready, self.last_upkeep, self.soonest_upkeep = True, micros.now, micros.now + wait
        self.latest_upkeep = micros.now + wait * min(1 + micros.now // 4000, 3)

    @kernel
    def regroup(self, elapsed: int) -> None:
        colony = self.colony
        colony.trails.survey(colony.micros)
        adopt_neighbours(colony)
        groups = group(colony.micros, colony.trails, self.registry.members, elapsed)
        name_groups(colony, groups, self.registry, self.event_time.period_length)
        colony.make_room()

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        self.colony.micros.set_floors(self.scaler.resolution)
        self.colony.rescale(factor, shift)
        self.newer.rescale(factor, shift)
        self.older.rescale(factor, shift)

    @kernel
    def close_period(self, verdict: int) -> None:
        if verdict == TEMPORARY and self.older.used > 1:
            self.older.undo_drift(self.colony, self.registry, self.event_time.period_length)
            self.regroup(0)
        describe_clusters(self.colony.micros, self.registry, self.event_time.period_length)
        if verdict in (CALM, TEMPORARY, SUSTAINED):
            copy_state(self.older, self.newer)
            self.newer.take(self.colony, self.registry)
            if verdict != CALM or self.older.used <= 1:
                copy_state(self.older, self.newer)
