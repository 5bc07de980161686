"""Looks for two nests in a sample of points: two bells that explain it clearly better than one."""

import numpy as np

from driftnest.core.compiled import F32, F64, I32, State, array, kernel
from driftnest.core.mdsc.bells import (
    COUNT,
    SQUARES,
    SUM,
    add_moments,
    copy_row,
    distance,
    log_volume,
    set_precisions,
)
from driftnest.core.mdsc.lanes import weighted_product

FIRST, SECOND, WHOLE = range(3)
LARGEST_SAMPLE = 320
SMALLEST_NEST = 4.0
EVIDENCE_BASE = 4.0
EVIDENCE_SLOPE = 1.5
FIRST_ROUNDS = 2.0
LAST_ROUNDS = 6.0
HOPE = 0.15
TREND_ALARM = 5.0


class Nests(State):
    """Working space. Nothing here outlasts one look at a sample."""

    freedom: float = 1.0
    looks: int = 0
    complete: bool = True
    tables: F32 = array(3, 3, "feature")  # for each bell: counts, means and variances
    precisions: F32 = array(3, "feature")
    volumes: F64 = array(3)
    sizes: F64 = array(3)
    moments: F32 = array(3, "feature")
    velocity: F32 = array("feature")
    axis: F32 = array("feature")
    places: I32 = array(LARGEST_SAMPLE)
    shares: F32 = array(LARGEST_SAMPLE)  # how much each point belongs to the second nest
    best_shares: F32 = array(LARGEST_SAMPLE)

    @kernel
    def take(self, rows: F32, count: int, floors: F32, freshness: float) -> F32:
        """The points at `places`, each moved to where a steady motion would have it now."""
        sample = np.empty((count, rows.shape[1]), np.float32)
        for point in range(count):
            copy_row(sample[point], rows[self.places[point]])
        copy_row(self.tables[WHOLE, SUM], sample[0])
        for feature in range(sample.shape[1]):
            self.velocity[feature] = 0
            if np.isnan(sample[0, feature]):
                self.tables[WHOLE, SUM, feature] = 0
        self.fit(WHOLE, sample, floors)
        self.complete = True
        for present in self.tables[WHOLE, COUNT]:
            self.complete &= present in (0, count)
        if self.remove_trend(sample, freshness):
            self.fit(WHOLE, sample, floors)
        return sample

    @kernel
    def remove_trend(self, sample: F32, freshness: float) -> bool:
        count, velocity, centre = len(sample), self.velocity, self.tables[WHOLE, SUM]
        leverage = count * (count * count - 1) / 12
        for point in range(count):
            lever = np.float32(((count - 1) / 2 - point) / leverage)
            for feature in range(len(centre)):
                gap = sample[point, feature] - centre[feature]
                velocity[feature] += lever * gap if gap == gap else np.float32(0)
        evidence = 0.0
        for feature in range(len(centre)):
            evidence += velocity[feature] ** 2 * self.precisions[WHOLE, feature]
        evidence *= leverage * freshness**3
        if not evidence > self.freedom + TREND_ALARM * np.sqrt(2 * self.freedom):
            for feature in range(len(centre)):
                velocity[feature] = 0
            return False
        for point in range(count):
            for feature in range(len(centre)):
                sample[point, feature] += velocity[feature] * np.float32(point)
        return True

    @kernel
    def fit(self, bell: int, sample: F32, floors: F32) -> None:
        """Fit a bell to its share of the sample."""
        table, moments, size = self.tables[bell], self.moments, 0.0
        for feature in range(len(floors)):
            moments[COUNT, feature] = moments[SUM, feature] = moments[SQUARES, feature] = 0
        for point in range(len(sample)):
            share = 1.0 if bell == WHOLE else self.shares[point] if bell == SECOND else 1 - self.shares[point]
            if share > 0.01:
                add_moments(moments, sample[point], table[SUM], share)
                size += share
        for feature in range(len(floors)):
            count = moments[COUNT, feature] + np.float32(1e-9)
            offset = moments[SUM, feature] / count
            table[COUNT, feature] = moments[COUNT, feature]
            table[SUM, feature] += offset
            table[SQUARES, feature] = max(moments[SQUARES, feature] / count - offset * offset, np.float32(0))
            if bell != WHOLE and count < 2:
                table[SQUARES, feature] = self.tables[WHOLE, SQUARES, feature]
        freedom = set_precisions(self.precisions[bell], table[SQUARES], floors, size)
        self.sizes[bell], self.volumes[bell] = size, log_volume(self.precisions[bell], sample[0])
        if bell == WHOLE:
            self.freedom = freedom

    @kernel
    def cost(self, bell: int, row: F32) -> float:
        precisions = self.precisions[bell]
        volume = self.volumes[bell] if self.complete else log_volume(precisions, row)
        return float(distance(row, self.tables[bell, SUM], precisions) + volume)

    @kernel
    def settle(self, sample: F32, floors: F32, rounds: float) -> float:
        """Refit the nests and share the points out, in turn. Gives the log likelihood gained over one bell."""
        gain = -np.inf
        for bell in range(2):
            copy_row(self.tables[bell, SUM], self.tables[WHOLE, SUM])
        for turn in range(int(rounds)):
            for bell in range(2):
                self.fit(bell, sample, floors)
            if min(self.sizes[FIRST], self.sizes[SECOND]) < 1:
                return -np.inf
            first_prior = -2 * np.log(self.sizes[FIRST] / len(sample))
            second_prior = -2 * np.log(self.sizes[SECOND] / len(sample))
            gain, product = 0.0, 1.0
            for point in range(len(sample)):
                row = sample[point]
                first, second = self.cost(FIRST, row) + first_prior, self.cost(SECOND, row) + second_prior
                odds = np.exp(np.float32(-min(abs(first - second), 40.0) / 2))
                self.shares[point] = (odds if first < second else 1) / (1 + odds)
                if turn + 1 == int(rounds):
                    gain += (self.cost(WHOLE, row) - min(first, second)) / 2
                    product *= 1 + odds
            gain += np.log(product)
        return gain

    @kernel
    def part(self, sample: F32, floors: F32, freshness: float) -> bool:
        """True if the sample is two nests, which are then in `tables` and `shares`."""
        needed, best = (EVIDENCE_BASE + EVIDENCE_SLOPE * self.freedom) / freshness, -np.inf
        self.looks += 1
        for way in range(3):
            if way == 0:
                self.part_along_length(sample)
            elif way == 1:
                self.part_along_feature(sample)
            else:
                self.part_around_seed(sample)
            gain = self.settle(sample, floors, FIRST_ROUNDS)
            if gain > best:
                best = gain
                copy_row(self.best_shares, self.shares)
        if not best > HOPE * needed:
            return False
        copy_row(self.shares, self.best_shares)
        return self.settle(sample, floors, LAST_ROUNDS) > needed

    @kernel
    def part_along_length(self, sample: F32) -> None:
        """Cut across the direction in which the sample is longest."""
        centre, axis, moments = self.tables[WHOLE, SUM], self.axis, self.moments
        precisions, tip = self.precisions[WHOLE], self.tables[FIRST, SUM]
        copy_row(tip, sample[self.looks % len(sample)])
        for feature in range(len(axis)):
            axis[feature] = 1
        for _ in range(4):
            for feature in range(len(axis)):
                moments[SUM, feature] = 0
            total = 1e-30
            for point in range(len(sample)):
                along = weighted_product(sample[point], tip, centre, axis)
                add_moments(moments, sample[point], centre, along)
                self.shares[point] = along > 0
                total += abs(along)
            for feature in range(len(axis)):
                tip[feature] = centre[feature] + moments[SUM, feature] / total

    @kernel
    def part_along_feature(self, sample: F32) -> None:
        """Cut at the mean of the feature whose values keep farthest from it."""
        centre, deviations = self.tables[WHOLE, SUM], self.axis
        for feature in range(len(centre)):
            deviations[feature] = 0
        for point in range(len(sample)):
            for feature in range(len(centre)):
                gap = abs(sample[point, feature] - centre[feature])
                deviations[feature] += gap if gap == gap else np.float32(0)
        chosen, best = 0, 0.0
        for feature in range(len(centre)):
            mean = deviations[feature] / (self.tables[WHOLE, COUNT, feature] + 1)
            if mean * mean * self.precisions[WHOLE, feature] > best:
                chosen, best = feature, mean * mean * self.precisions[WHOLE, feature]
        for point in range(len(sample)):
            self.shares[point] = sample[point, chosen] > centre[chosen]

    @kernel
    def part_around_seed(self, sample: F32) -> None:
        """Cut out the points round the most crowded of a few seeds."""
        precisions, count = self.precisions[WHOLE], len(sample)
        radius, chosen, most = 0.8 * self.freedom, 0, -1.0
        for seed in range(min(6, count)):
            crowd = 0.0
            for point in range(min(count, 64)):
                crowd += 1 / (0.2 * radius + distance(sample[point], sample[seed], precisions))
            if crowd > most:
                chosen, most = seed, crowd
        for point in range(count):
            self.shares[point] = distance(sample[point], sample[chosen], precisions)
        for _ in range(2):  # the mean of the distances below their mean
            total = below = 0.0
            for point in range(count):
                inside = self.shares[point] <= radius or _ == 0
                total, below = total + inside * self.shares[point], below + inside
            radius = total / below
        for point in range(count):
            self.shares[point] = self.shares[point] <= radius
