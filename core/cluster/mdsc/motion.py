"""Carries a moving cluster along as one body, by Holt's smoothing with a memory that adapts.

A cluster's points should fall evenly about its micro-clusters' centres. When they keep falling to
one side, the cluster is on the move: its memory is cut, so that it catches up and learns its velocity.
"""

import numpy as np

from driftnest.core.cluster.mdsc.bells import SUM, lag_alarm
from driftnest.core.cluster.mdsc.micro import MicroClusters
from driftnest.core.cluster.mdsc.rows import copy_row
from driftnest.core.compiled import F32, State, array, kernel

BEAT = 8  # points between moves
LARGEST_BATCH = 16
SHORT_WINDOW = 5.6  # lag is watched over this many points, for a sharp turn
LONG_WINDOW = 64.0  # and over this many, for a creep
CALMEST = 200.0  # the longest memory, in the cluster's own points
QUICKEST = 3.8
ALARM = 2.1  # the lag that cuts the memory of a moving cluster
FIRST_ALARM = 4.3  # and that sets a resting one moving
ALARM_MEMORY = 1.8  # windows that are remembered after an alarm
TREND = 0.074  # the velocity's gain, as a share of the square of the position's
STILL = 4.0  # the distance covered in the longest memory is under 1 / STILL: the cluster is at rest
SLOTH = 10.0  # a crowd hears from its micro-clusters late and one by one, so it must react less
BATCHES = 12.0  # in a memory
COAST = 16.0  # missed points after which a cluster stops


class Motion(State):
    """Rows are registry slots."""

    memories: F32 = array("slot")  # 0 for a cluster at rest
    counts: F32 = array("slot")  # points since the last correction
    waits: F32 = array("slot")  # points of the whole stream in the same time
    paces: F32 = array("slot")  # the stream's points for each of its own
    offsets: F32 = array("slot", "feature")  # of those points from their centres, times the precision
    weights: F32 = array("slot", "feature")  # the sum of those precisions
    lags: F32 = array("slot", 2, "feature")  # fading sums of offsets, over each window
    lag_points: F32 = array("slot", 2)
    velocities: F32 = array("slot", "feature")
    steps: F32 = array("slot", "feature")  # the move at the next beat

    @kernel
    def batch_for(self, slot: int) -> float:
        """How many points a micro-cluster may hold back."""
        return min(self.memories[slot] / BATCHES, LARGEST_BATCH) if self.memories[slot] > 0 else LARGEST_BATCH

    @kernel
    def note(self, micros: MicroClusters, micro: int) -> None:
        """Learn from a micro-cluster's pending points."""
        slot, batch, precisions = micros.slot_of(micro), micros.batches[micro], micros.precisions[micro]
        for feature in range(len(precisions)):
            self.offsets[slot, feature] += precisions[feature] * micros.pending[micro, SUM, feature]
            self.weights[slot, feature] += precisions[feature] * batch
        self.counts[slot] += batch
        if self.counts[slot] >= 4:
            memory = self.adapt_memory(slot, micros, micro)
            self.correct(slot, memory, float(micros.freedoms[micro]))

    @kernel
    def adapt_memory(self, slot: int, micros: MicroClusters, micro: int) -> float:
        sloth = 1 + SLOTH * micros.crowds[micro]
        count, moving = self.counts[slot], self.memories[slot] > 0
        memory, bar = min(self.memories[slot] + count / 3, CALMEST) * moving, ALARM if moving else FIRST_ALARM
        for span in range(2):
            window, lags = LONG_WINDOW if span else SHORT_WINDOW, self.lags[slot, span]
            kept, lag = np.float32(window / (window + count)), np.float32(0)
            self.lag_points[slot, span] = kept * kept * self.lag_points[slot, span] + count
            for feature in range(len(lags)):
                offset = self.offsets[slot, feature] * np.sqrt(count / self.weights[slot, feature])
                lags[feature] = kept * lags[feature] + offset
                lag += lags[feature] * lags[feature]
            alarm = lag_alarm(lag * micros.trust / self.lag_points[slot, span], float(micros.freedoms[micro]))
            if alarm > bar * np.sqrt(np.sqrt(sloth)):
                shorter = 0.7 * memory if memory > 0 else CALMEST
                memory = max(
                    min(shorter, ALARM_MEMORY * window * (ALARM / alarm) ** 2), min(QUICKEST * sloth, CALMEST)
                )
        return float(memory)

    @kernel
    def correct(self, slot: int, memory: float, freedom: float) -> None:
        count, offsets, weights = self.counts[slot], self.offsets[slot], self.weights[slot]
        self.paces[slot] += (self.waits[slot] / count - self.paces[slot]) / (8 if self.memories[slot] else 2)
        pull = min(count / memory, 0.8) if memory > 0 else 0.0
        trend, speed = TREND * pull * pull / (count * max(self.paces[slot], 1.0)), 0.0
        for feature in range(len(offsets)):
            offset = offsets[feature] / weights[feature]
            self.steps[slot, feature] += pull * offset
            self.velocities[slot, feature] += trend * offset
            speed += self.velocities[slot, feature] ** 2 * weights[feature]
            offsets[feature] = weights[feature] = 0
        self.memories[slot], self.counts[slot], self.waits[slot] = memory, 0, 0
        if memory >= CALMEST and STILL * speed / count * (2 * CALMEST * self.paces[slot]) ** 2 < freedom:
            self.halt(slot)

    @kernel
    def advance(self, micros: MicroClusters) -> None:
        for micro in range(1, micros.used):
            slot = micros.slots[micro]
            for feature in range(len(micros.floors) if self.memories[slot] > 0 else 0):
                micros.centres[micro, feature] += self.steps[slot, feature]
                micros.travels[micro, feature] += self.steps[slot, feature]
        for slot in range(1, len(self.counts)):
            self.waits[slot] += BEAT
            if self.memories[slot] > 0:
                for feature in range(len(micros.floors)):
                    self.steps[slot, feature] = self.velocities[slot, feature] * np.float32(BEAT)
                if self.waits[slot] > (COAST + 2 * self.batch_for(slot)) * self.paces[slot] + 2 * BEAT:
                    self.halt(slot)

    @kernel
    def halt(self, slot: int) -> None:
        self.memories[slot] = 0
        for feature in range(self.steps.shape[1]):
            self.velocities[slot, feature] = self.steps[slot, feature] = 0

    @kernel
    def start_afresh(self, slot: int) -> None:
        self.counts[slot] = self.waits[slot] = self.lag_points[slot, 0] = self.lag_points[slot, 1] = 0
        for feature in range(self.steps.shape[1]):
            self.offsets[slot, feature] = self.weights[slot, feature] = self.steps[slot, feature] = 0
            self.lags[slot, 0, feature] = self.lags[slot, 1, feature] = 0

    @kernel
    def inherit(self, slot: int, parent: int) -> None:
        """Start a new cluster as its parent moves. It may be much the smaller, and so slower to be heard."""
        self.start_afresh(slot)
        copy_row(self.velocities[slot], self.velocities[parent])
        self.memories[slot], self.paces[slot] = self.memories[parent], 10 * self.paces[parent]

    @kernel
    def rescale(self, factor: F32) -> None:
        for slot in range(len(self.counts)):
            self.start_afresh(slot)
            for feature in range(len(factor)):
                self.velocities[slot, feature] *= min(factor[feature], 4)
