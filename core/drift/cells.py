"""The judge's own map of where points normally fall.

An engine may merge, split or follow its clusters at any time, so its labels cannot say whether the
data changed. Cells are drawn from a sample of the stream, and then stay put but for slow creep.
Their space is the scaler's, stretched so that each feature has a spread of 1 within a cell.
"""

import math

import numpy as np

from driftnest.core.cluster.registry import rescale_rows
from driftnest.core.compiled import F32, I64, U8, State, array, kernel, reserve
from driftnest.core.compiled.vectors import squared_distance
from driftnest.core.drift.partition import NO_GROUP, SEEDS, partition

SAMPLE = 256
SPARSE = 0.3  # a feature that is present in less of the sample is left out
CLEAR = 7.0  # radii between two cells at which a point's cell is beyond doubt
SMALLEST_RADIUS = 0.1


class Cells(State):
    AXES = {"cell": 8, "sample": SAMPLE}

    count: int = 0  # 0 until they are drawn
    sampled: int = 0
    tolerance: float = 1.0  # a point is left out if the `importance` of what it lacks adds up to this
    sample: F32 = array("sample", "feature", fill=np.nan)  # recent points, scaled, while they are wanted
    gain: F32 = array("feature")  # place = scaled * gain + offset. The gain is 0 for a feature left out.
    offset: F32 = array("feature")
    importance: F32 = array("feature")  # for telling cells apart: 1 if it cannot be done without
    sites: F32 = array("cell", "feature")
    alone: U8 = array("cell")  # 1 if no other is near
    radii: F32 = array("cell")  # the spread of one feature

    @kernel
    def keep(self, row: F32) -> None:
        kept = self.sample[self.sampled % SAMPLE]
        for feature in range(len(row)):
            kept[feature] = row[feature]
        self.sampled += 1

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        rescale_rows(self.sample, factor, shift)
        for feature in range(len(factor)):
            self.gain[feature] /= factor[feature]
            self.offset[feature] -= shift[feature] * self.gain[feature]

    @kernel
    def draw(self, grain: F32, unwanted: U8) -> bool:
        """Find cells in the sample. False if they need more room, which the next point will have."""
        width = len(grain)
        points, centres = np.zeros((SAMPLE, width), np.float32), np.zeros((SEEDS, width), np.float32)
        groups, count = np.zeros(SAMPLE, np.int64), 0
        self.count = 0
        for feature in range(width):
            self.gain[feature] = 0 if unwanted[feature] else 1
        self.offset[:] = 0
        for _ in range(2):  # The second time, with the spreads that the first found.
            for point in range(SAMPLE):
                for feature in range(width):
                    points[point, feature] = self.sample[point, feature] * self.gain[feature]
            count = partition(points, centres, groups)
            self.stretch(points, centres, groups, grain)
        reserve(self, "cell", count)
        if count > len(self.radii):
            return False
        self.count = count
        for cell in range(count):
            self.place(cell, points, centres[cell], groups)
        self.weigh_features()
        return True

    @kernel
    def stretch(self, points: F32, centres: F32, groups: I64, grain: F32) -> None:
        """Change the gain, `points` and `centres` so that features have a spread of 1 within groups."""
        for feature in range(len(grain)):
            count = within = total = squares = 0.0
            for point in range(SAMPLE):
                value = np.float64(points[point, feature])
                if groups[point] != NO_GROUP and not np.isnan(value):
                    count, total, squares = count + 1, total + value, squares + value * value
                    within += (value - centres[groups[point], feature]) ** 2
            overall = squares / count - (total / count) ** 2
            finest = grain[feature] * self.gain[feature] / 2
            variance = max(within / count, 1e-5 * overall, finest * finest, 1e-12)
            factor = 1 / math.sqrt(variance) if count >= SPARSE * SAMPLE and self.gain[feature] > 0 else 0.0
            self.gain[feature] *= factor
            for point in range(SAMPLE):
                points[point, feature] *= factor
            for group in range(SEEDS):
                centres[group, feature] *= factor

    @kernel
    def place(self, cell: int, points: F32, centre: F32, groups: I64) -> None:
        values = squares = 4.0  # A few points say little, so the radius starts from 1.
        for point in range(SAMPLE):
            if groups[point] == cell:
                squares += squared_distance(points[point], centre)
                for feature in range(len(centre)):
                    values += self.gain[feature] > 0 and not np.isnan(points[point, feature])
        self.radii[cell] = max(math.sqrt(squares / values), SMALLEST_RADIUS)
        for feature in range(len(centre)):
            self.sites[cell, feature] = centre[feature]

    @kernel
    def weigh_features(self) -> None:
        """Work out which points lack too much to be placed. Missing values that are usual are allowed for."""
        sites, importance = self.sites, self.importance
        importance[:] = 0
        self.alone[:] = 1
        for a in range(self.count):
            for b in range(a):
                apart = squared_distance(sites[a], sites[b])
                if apart < (5 * max(self.radii[a], self.radii[b])) ** 2:
                    self.alone[a] = self.alone[b] = 0
                spare = max(apart - (CLEAR * (self.radii[a] + self.radii[b]) / 2) ** 2, apart / 10, 1e-12)
                for feature in range(len(importance)):
                    needed = (sites[a, feature] - sites[b, feature]) ** 2 / spare
                    importance[feature] = min(max(importance[feature], needed), 1)
        lacking = 0.0
        for point in range(SAMPLE):
            lacking += self.loss(self.sample[point])
        self.tolerance = max(1.0, 1.5 * lacking / SAMPLE)
        if self.tolerance > 1:  # Points are placed by guesswork, so any cell borders on the others.
            self.alone[:] = 0

    @kernel
    def loss(self, row: F32) -> float:
        total = 0.0
        for feature in range(len(row)):
            total += self.importance[feature] if np.isnan(row[feature]) else 0
        return total
