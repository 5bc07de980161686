"""Pheromone trails: how many points fall along the line between two neighbouring micro-clusters."""

import numpy as np

from driftnest.core.compiled import F32, I32, State, array, kernel
from driftnest.core.mdsc.bells import copy_row
from driftnest.core.vectors import weighted_product
from driftnest.core.mdsc.micro import NONE, MicroClusters

DEGREE = 8
STOPS = 5  # from one centre to the other
NEAR = 36.0  # the separation within which a trail is opened
FAR = 45.0
GUESS = 4.5
SIDE = 0.6
OPEN = 0.32
TUBE = 1.3
TRAIL_MEMORY = 5.2


class Trails(State):
    """Each end of a trail keeps the marks that its own points have laid."""

    degrees: I32 = array("micro")
    neighbours: I32 = array("micro", DEGREE)
    marks: F32 = array("micro", DEGREE, STOPS)
    lengths: F32 = array("micro", DEGREE)  # squared, in the radii of this end
    scatters: F32 = array("micro", DEGREE, 2)
    metrics: F32 = array("micro", DEGREE, "feature")
    traffic: F32 = array("micro")  # points since the last evaporation

    @kernel
    def lay(self, micros: MicroClusters, micro: int, row: F32, complete: bool, far: float, skip: int) -> None:
        """Mark a micro-cluster's trails, but for that to `skip`, with a point `far` from its centre."""
        centre, tube = micros.centres[micro], TUBE * micros.freedoms[micro]
        for trail in range(self.degrees[micro]):
            other, length = self.neighbours[micro, trail], self.lengths[micro, trail]
            precisions = self.metrics[micro, trail]
            along = weighted_product(row, micros.centres[other], centre, precisions)
            if not complete:
                present = along + weighted_product(row, centre, micros.centres[other], precisions)
                if present < 0.7 * length:
                    continue
                length = present
            position = along / length
            if skip == NONE:
                scatter = self.scatters[micro, trail]
                scatter[0] = min(scatter[0] + 1, 100.0)
                scatter[1] += (min(position * position, 1.0) - scatter[1]) / scatter[0]
            stop = position * (STOPS - 1) + 1
            if other != skip and 0 < stop < STOPS + 1 and (skip == NONE or weighted_product(row, row, centre, precisions) - along * position < tube):
                marks, below = self.marks[micro, trail], int(stop)
                if below > 0:
                    marks[below - 1] += below + 1 - stop
                if below < STOPS:
                    marks[below] += stop - below

    @kernel
    def find(self, micro: int, other: int) -> int:
        for trail in range(self.degrees[micro]):
            if self.neighbours[micro, trail] == other:
                return trail
        return NONE

    @kernel
    def profile(self, micro: int, trail: int) -> tuple[float, float, float]:
        """The pheromone at this end, at the faintest stop between, and at the other end."""
        other = self.neighbours[micro, trail]
        out, back = self.marks[micro, trail], self.marks[other, self.find(other, micro)]
        near, middle, far = out[1] + back[3], out[2] + back[2], out[3] + back[1]
        faintest = float(min(middle, SIDE * min(near, far) + (1 - SIDE) * middle))
        return float(out[0] + back[STOPS - 1]), faintest, float(out[STOPS - 1] + back[0])

    @kernel
    def gap(self, micro: int, trail: int) -> float:
        """The squared length of a trail, in the measured scatter of its ends' points along it."""
        other = np.int64(self.neighbours[micro, trail])
        return 2 / float(self.scatters[micro, trail, 1] + self.scatters[other, self.find(other, micro), 1] + 1e-9)

    @kernel
    def close(self, a: int, b: int) -> None:
        for micro, other in ((a, b), (b, a)):
            trail, last = self.find(micro, other), self.degrees[micro] - 1
            self.neighbours[micro, trail] = self.neighbours[micro, last]
            self.lengths[micro, trail] = self.lengths[micro, last]
            copy_row(self.metrics[micro, trail], self.metrics[micro, last])
            for kind in range(2):
                self.scatters[micro, trail, kind] = self.scatters[micro, last, kind]
            for stop in range(STOPS):
                self.marks[micro, trail, stop] = self.marks[micro, last, stop]
            self.degrees[micro] = last

    @kernel
    def close_all(self, micro: int) -> None:
        while self.degrees[micro] > 0:
            self.close(micro, np.int64(self.neighbours[micro, 0]))

    @kernel
    def open(self, a: int, b: int, separation: float) -> None:
        for micro, other in ((a, b), (b, a)):
            trail = self.degrees[micro]
            self.neighbours[micro, trail] = other
            self.scatters[micro, trail, 0], self.scatters[micro, trail, 1] = GUESS, 1 / (separation + 1)
            for stop in range(STOPS):
                self.marks[micro, trail, stop] = 0
            self.degrees[micro] += 1

    @kernel
    def rival(self, micros: MicroClusters, micro: int) -> tuple[int, float]:
        """The neighbour that a new one must displace, and the separation it must beat."""
        if self.degrees[micro] < DEGREE:
            return NONE, np.inf
        farthest, most = NONE, -1.0
        for trail in range(DEGREE):
            other = np.int64(self.neighbours[micro, trail])
            if micros.remoteness(micro, other) > most:
                farthest, most = other, micros.remoteness(micro, other)
        return farthest, 0.8 * most

    @kernel
    def survey(self, micros: MicroClusters) -> None:
        """Keep trails between near neighbours only, and let them evaporate."""
        for a in range(1, micros.used):
            for b in range(a + 1, micros.used if micros.weights[a] > 0 else 0):
                if micros.weights[b] > 0:
                    self.review(micros, a, b)
        for micro in range(1, micros.used):
            centre = micros.centres[micro]
            for trail in range(self.degrees[micro]):
                other, precisions = self.neighbours[micro, trail], self.metrics[micro, trail]
                own, others = micros.precisions[micro], micros.precisions[other]
                for feature in range(len(centre)):
                    precisions[feature] = np.float32(2) * own[feature] * others[feature] / (own[feature] + others[feature])
                end = micros.centres[other]
                self.lengths[micro, trail] = weighted_product(end, end, centre, precisions) + 1e-9
                memory = TRAIL_MEMORY * (micros.memories[micro] + micros.memories[other] + 50)
                kept = memory / (memory + self.traffic[micro] + self.traffic[other])
                for stop in range(STOPS):
                    self.marks[micro, trail, stop] *= kept
        for micro in range(micros.used):
            self.traffic[micro] = 0

    @kernel
    def range_of(self, micros: MicroClusters, micro: int) -> float:
        return 1 + OPEN * min(max(micros.freedoms[micro] - 2, 0.0), 2.0)

    @kernel
    def review(self, micros: MicroClusters, a: int, b: int) -> None:
        separation = micros.remoteness(a, b)
        if self.find(a, b) != NONE:
            if separation > FAR * self.range_of(micros, a):
                self.close(a, b)
        elif separation < NEAR * self.range_of(micros, a):
            rival_of_a, bar_of_a = self.rival(micros, a)
            rival_of_b, bar_of_b = self.rival(micros, b)
            if separation < min(bar_of_a, bar_of_b):
                if rival_of_a != NONE:
                    self.close(a, rival_of_a)
                if rival_of_b != NONE:
                    self.close(b, rival_of_b)
                self.open(a, b, separation)
