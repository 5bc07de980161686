"""Pheromone trails: how many points fall along the line between two neighbouring micro-clusters."""

import numpy as np

from driftnest.core.cluster.mdsc.bells import distance, stretch
from driftnest.core.cluster.mdsc.micro import NONE, MicroClusters
from driftnest.core.cluster.mdsc.rows import copy_row
from driftnest.core.compiled import F32, I32, State, array, kernel
from driftnest.core.compiled.vectors import weighted_product

DEGREE = 8  # the most trails that a micro-cluster has
STOPS = 5  # along a trail, from one centre to the other
LENGTH, SCATTER, POINTS = range(STOPS, STOPS + 3)  # what a trail keeps after the pheromone at its stops
NEAR = 36.0  # the separation within which a trail is opened
NEAR_IN_SPACE = 58.0  # the same where more than three features vary
TUBE = 1.6  # how far aside, in usual distances, another micro-cluster's point still marks a trail
GUESS = 5.1  # points' worth of belief in a new trail's scatter
TRAIL_MEMORY = 14.0  # in memories of the two ends


class Trails(State):
    """Each end of a trail keeps what its own points have laid."""

    degrees: I32 = array("micro")
    traffic: F32 = array("micro")  # points since the last evaporation
    neighbours: I32 = array("micro", DEGREE)
    marks: F32 = array("micro", DEGREE, STOPS + 3)
    metrics: F32 = array("micro", DEGREE, "feature")  # the precisions of the two ends, pooled

    @kernel
    def lay(self, micros: MicroClusters, micro: int, row: F32, complete: bool, winner: int) -> None:
        """Mark a micro-cluster's trails with a point that went to `winner`: itself, or a close rival."""
        centre = micros.centres[micro]
        self.traffic[micro] += winner == micro
        for trail in range(self.degrees[micro]):
            other, marks = self.neighbours[micro, trail], self.marks[micro, trail]
            metric, length = self.metrics[micro, trail], marks[LENGTH]
            along = weighted_product(row, micros.centres[other], centre, metric)
            if not complete:
                length = along + weighted_product(row, centre, micros.centres[other], metric)
            if other == winner or length < 0.7 * marks[LENGTH]:  # It lacks the features that part the two.
                continue
            position = along / length
            if winner == micro:
                marks[POINTS] = min(marks[POINTS] + 1, 100)
                marks[SCATTER] += (min(position * position, 1.0) - marks[SCATTER]) / marks[POINTS]
            elif distance(row, centre, metric) - along * position > TUBE * micros.freedoms[micro]:
                continue
            mark(marks, position)

    @kernel
    def find(self, micro: int, other: int) -> int:
        for trail in range(self.degrees[micro]):
            if self.neighbours[micro, trail] == other:
                return trail
        return NONE

    @kernel
    def neighbour(self, micro: int, trail: int) -> int:
        return int(np.int64(self.neighbours[micro, trail]))

    @kernel
    def both_ways(self, micro: int, trail: int) -> tuple[F32, F32]:
        other = self.neighbour(micro, trail)
        return self.marks[micro, trail], self.marks[other, self.find(other, micro)]

    @kernel
    def profile(self, micro: int, trail: int) -> tuple[float, float, float]:
        """The pheromone at this end, in the valley, and at the other end."""
        out, back = self.both_ways(micro, trail)
        near, middle, far = out[1] + back[3], out[2] + back[2], out[3] + back[1]
        valley = min(middle, 0.6 * min(near, far) + 0.4 * middle)
        return float(out[0] + back[4]), float(valley), float(out[4] + back[0])

    @kernel
    def gap(self, micro: int, trail: int) -> float:
        """The separation of the ends, by the measured scatter of their points along the trail."""
        out, back = self.both_ways(micro, trail)
        return 2 / float(out[SCATTER] + back[SCATTER] + 1e-9)

    @kernel
    def open(self, a: int, b: int, separation: float) -> None:
        for micro, other in ((a, b), (b, a)):
            trail = self.degrees[micro]
            self.neighbours[micro, trail], self.degrees[micro] = other, trail + 1
            marks = self.marks[micro, trail]
            for stop in range(STOPS):
                marks[stop] = 0
            marks[POINTS], marks[SCATTER] = GUESS, 1 / (separation + 1)

    @kernel
    def close(self, a: int, b: int) -> None:
        for micro, other in ((a, b), (b, a)):
            trail, last = self.find(micro, other), self.degrees[micro] - 1
            self.neighbours[micro, trail], self.degrees[micro] = self.neighbours[micro, last], last
            copy_row(self.marks[micro, trail], self.marks[micro, last])
            copy_row(self.metrics[micro, trail], self.metrics[micro, last])

    @kernel
    def close_all(self, micro: int) -> None:
        while self.degrees[micro] > 0:
            self.close(micro, self.neighbour(micro, 0))

    @kernel
    def survey(self, micros: MicroClusters) -> None:
        """Keep trails between near neighbours only, aim them afresh, and let them evaporate."""
        for a in range(1, micros.used):
            if micros.weights[a] > 0:
                near = NEAR if micros.freedoms[a] < 3 else NEAR_IN_SPACE
                allowance = stretch(float(micros.freedoms[a]))
                for b in range(a + 1, micros.used):
                    if micros.weights[b] > 0:
                        self.review(micros, a, b, near, allowance)
        for micro in range(1, micros.used):
            for trail in range(self.degrees[micro]):
                self.renew(micros, micro, trail)
        for micro in range(micros.used):
            self.traffic[micro] = 0

    @kernel
    def review(self, micros: MicroClusters, a: int, b: int, near: float, allowance: float) -> None:
        separation = micros.separation(a, b)
        if self.find(a, b) != NONE:
            if separation > 1.25 * near * allowance:
                self.close(a, b)
        elif separation < near * allowance:
            rival_of_a, bar_of_a = self.rival(micros, a)
            rival_of_b, bar_of_b = self.rival(micros, b)
            if separation < min(bar_of_a, bar_of_b):
                for micro, rival in ((a, rival_of_a), (b, rival_of_b)):
                    if rival != NONE:
                        self.close(micro, rival)
                self.open(a, b, separation / allowance)

    @kernel
    def rival(self, micros: MicroClusters, micro: int) -> tuple[int, float]:
        """The neighbour that a new one must displace, and the separation that it must beat."""
        if self.degrees[micro] < DEGREE:
            return NONE, np.inf
        farthest, most = NONE, -1.0
        for trail in range(DEGREE):
            separation = micros.separation(micro, self.neighbour(micro, trail))
            if separation > most:
                farthest, most = self.neighbour(micro, trail), separation
        return farthest, 0.8 * most

    @kernel
    def renew(self, micros: MicroClusters, micro: int, trail: int) -> None:
        other = self.neighbour(micro, trail)
        metric, marks = self.metrics[micro, trail], self.marks[micro, trail]
        for feature in range(len(metric)):
            own, others = micros.precisions[micro, feature], micros.precisions[other, feature]
            metric[feature] = np.float32(2) * own * others / (own + others)
        marks[LENGTH] = distance(micros.centres[other], micros.centres[micro], metric) + 1e-9
        memory = TRAIL_MEMORY * (micros.memories[micro] + micros.memories[other] + 20)
        for stop in range(STOPS):
            marks[stop] *= memory / (memory + self.traffic[micro] + self.traffic[other])


@kernel
def mark(marks: F32, position: float) -> None:
    """Share one unit of pheromone between the stops on either side of a position."""
    stop = position * (STOPS - 1) + 1
    if 0 < stop < STOPS + 1:
        above = int(stop)
        if above > 0:
            marks[above - 1] += above + 1 - stop
        if above < STOPS:
            marks[above] += stop - above
