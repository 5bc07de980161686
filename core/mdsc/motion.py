"""Carries a moving cluster along as one body, by Holt's smoothing with a memory that adapts.

A cluster's points should fall evenly about its micro-clusters' centres. When they keep falling to
one side, the cluster is on the move: its memory is cut, so that it catches up and learns its velocity.
"""

import numpy as np

from driftnest.core.compiled import F32, I32, State, array, kernel
from driftnest.core.mdsc.micro import MicroClusters

BEAT = 8  # points between moves
SHORT_WINDOW = 4.0
LONG_WINDOW = 64.0
CALMEST = 460.0
QUICKEST = 7.7
ALARM = 3.4
FIRST_ALARM = 1.7
ALARM_CUT = 0.7
ALARM_MEMORY = 4.8
PULL = 2.9
TREND = 0.12
COAST = 8.0
STILL = 0.46


class Motion(State):
    """Rows are roster slots."""

    memories: F32 = array("slot")  # 0 for a cluster at rest
    counts: F32 = array("slot")  # points since the last correction
    waits: F32 = array("slot")  # stream points in the same time
    paces: F32 = array("slot")  # stream points for each of its own
    offsets: F32 = array("slot", "feature")  # of those points from their centres, times the precision
    weights: F32 = array("slot", "feature")  # the sum of those precisions
    lags: F32 = array("slot", 2, "feature")  # fading sums of offsets, over a short and a long window
    lag_points: F32 = array("slot", 2)
    velocities: F32 = array("slot", "feature")
    steps: F32 = array("slot", "feature")

    @kernel
    def note(self, micros: MicroClusters, micro: int, row: F32, share: float) -> None:
        slot, centre, precisions = micros.slots[micro], micros.centres[micro], micros.precisions[micro]
        offsets, weights = self.offsets[slot], self.weights[slot]
        for feature in range(len(row)):
            gap, weight = row[feature] - centre[feature], np.float32(share) * precisions[feature]
            offsets[feature] += weight * gap if gap == gap else np.float32(0)
            weights[feature] += weight
        self.counts[slot] += share
        if self.counts[slot] >= (4 if self.memories[slot] > 0 else 8) and slot > 0:
            self.correct(np.int64(slot), float(micros.freedoms[micro]), micros.freshness)

    @kernel
    def inherit(self, slot: int, parent: int) -> None:
        for feature in range(self.offsets.shape[1]):
            self.velocities[slot, feature] = self.velocities[parent, feature]
            self.offsets[slot, feature] = self.lags[slot, 0, feature] = self.lags[slot, 1, feature] = 0
            self.weights[slot, feature] = self.steps[slot, feature] = 0
        self.counts[slot] = self.waits[slot] = self.lag_points[slot, 0] = self.lag_points[slot, 1] = 0
        self.memories[slot], self.paces[slot] = self.memories[parent], 10 * self.paces[parent]

    @kernel
    def halt(self, slot: int) -> None:
        self.memories[slot] = 0
        for feature in range(self.offsets.shape[1]):
            self.velocities[slot, feature] = self.steps[slot, feature] = 0

    @kernel
    def advance(self, micros: MicroClusters) -> None:
        for micro in range(1, micros.used):
            slot = micros.slots[micro]
            if self.memories[slot] > 0:
                steps, centre, travel = self.steps[slot], micros.centres[micro], micros.travels[micro]
                for feature in range(len(steps)):
                    centre[feature] += steps[feature]
                    travel[feature] += steps[feature]
        for slot in range(1, len(self.counts)):
            self.waits[slot] += BEAT
            if self.memories[slot] > 0:
                for feature in range(self.steps.shape[1]):
                    self.steps[slot, feature] = self.velocities[slot, feature] * np.float32(BEAT)
                if self.waits[slot] > 2 * COAST * self.paces[slot] + 2 * BEAT:
                    self.halt(slot)

    @kernel
    def correct(self, slot: int, freedom: float, freshness: float) -> None:
        count, offsets, weights = self.counts[slot], self.offsets[slot], self.weights[slot]
        memory = min(self.memories[slot] + count, CALMEST)
        moving = self.memories[slot] > 0
        self.paces[slot] += (self.waits[slot] / count - self.paces[slot]) / (8 if moving else 2)
        for span in range(2):
            window, lags, lag = LONG_WINDOW if span else SHORT_WINDOW, self.lags[slot, span], 0.0
            kept = np.float32(window / (window + count))
            self.lag_points[slot, span] = kept * kept * self.lag_points[slot, span] + count
            for feature in range(len(lags)):
                lags[feature] = kept * lags[feature] + offsets[feature] / np.sqrt(weights[feature] / count)
            for part in lags:
                lag += part * part
            alarm = (lag * freshness**3 / self.lag_points[slot, span] - freedom) / np.sqrt(2 * freedom) / ALARM
            if alarm > (1 if moving else FIRST_ALARM):
                memory = max(min(memory * ALARM_CUT if moving else CALMEST, ALARM_MEMORY * window / alarm), QUICKEST)
                moving = True
        pull = min(PULL * count / memory, 0.8) * moving
        trend, speed = TREND * pull * pull / (count * max(self.paces[slot], 1.0)), 0.0
        steps, velocity = self.steps[slot], self.velocities[slot]
        for feature in range(len(steps)):
            if moving:
                steps[feature] += pull * offsets[feature] / weights[feature]
                velocity[feature] += trend * offsets[feature] / weights[feature]
                speed += velocity[feature] ** 2 * weights[feature] / count
            offsets[feature] = weights[feature] = 0
        self.memories[slot], self.counts[slot], self.waits[slot] = memory * moving, 0, 0
        if memory == CALMEST and speed * (CALMEST * self.paces[slot]) ** 2 < STILL * freedom:
            self.halt(slot)

    @kernel
    def rescale(self, factor: F32) -> None:
        for slot in range(len(self.counts)):
            self.counts[slot] = 0
            for feature in range(len(factor)):
                self.velocities[slot, feature] *= min(factor[feature], 4)
                self.offsets[slot, feature] = self.weights[slot, feature] = self.steps[slot, feature] = 0
