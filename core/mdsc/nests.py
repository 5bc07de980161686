"""Looks for two nests in a sample of points: two bells that explain it clearly better than one."""

import math

import numpy as np

from driftnest.core.compiled import F32, F64, I32, State, array, kernel
from driftnest.core.mdsc.bells import COUNT, SQUARES, SUM, add_moments, copy_row, distance, log_volume, set_precisions
from driftnest.core.mdsc.guesses import along_flattest, along_length, round_crowd, round_seeds, slice_up
from driftnest.core.mdsc.recent import Recent
from driftnest.core.mdsc.sample import KNOWN, VALUES, filled, measure
from driftnest.core.vectors import weighted_product

MOST_NESTS = 8
WHOLE = MOST_NESTS  # the row of the single bell
EXTRA_NEST = 0.9
NEST_POINTS = 21.0
LARGEST_SAMPLE = 320
SMALLEST_NEST = 3.6
EVIDENCE_BASE = 11.0
EVIDENCE_SLOPE = 3.0
FIRST_ROUNDS = 2.0
LAST_ROUNDS = 6.0
TAILS = 6.0
PICKY = 0.5
HOPE = 0.25


class Nests(State):
    """Working space. Nothing here outlasts one look at a sample."""

    freedom: float = 1.0
    looks: int = 0
    count: int = 2
    tables: F32 = array(MOST_NESTS + 1, 3, "feature")  # for each bell: counts, means and variances
    precisions: F32 = array(MOST_NESTS + 1, "feature")
    volumes: F64 = array(MOST_NESTS + 1)
    sizes: F64 = array(MOST_NESTS + 1)
    origin: F32 = array("feature")
    places: I32 = array(LARGEST_SAMPLE)
    zeros: F32 = array(LARGEST_SAMPLE)
    ones: F32 = array(LARGEST_SAMPLE, fill=1)
    homes: I32 = array(LARGEST_SAMPLE)  # each point's nest

    @kernel
    def take(self, recent: Recent, count: int, floors: F32, travel: F32) -> F32:
        """The points at `places`, each moved on by its owner's travel since, with the whole bell fitted."""
        sample = np.empty((2, len(floors), count), np.float32)
        for feature in range(len(floors)):
            values, known, total, present = sample[VALUES, feature], sample[KNOWN, feature], 0.0, 1e-9
            for point in range(count):
                value = recent.rows[self.places[point], feature]
                values[point], known[point] = value if value == value else 0, value == value
                total, present = total + values[point], present + known[point]
            mean = np.float32(total / present)
            for point in range(count):
                values[point] -= mean * known[point]
            self.origin[feature] = mean + travel[feature]
        self.freedom = self.fit(WHOLE, sample, filled(count, 1.0), floors)
        return sample

    @kernel
    def fit(self, bell: int, sample: F32, shares: F32, floors: F32) -> float:
        """Fit a bell to its share of each point. Gives its freedom."""
        table, precisions, zeros = self.tables[bell], self.precisions[bell], self.zeros[: len(shares)]
        self.sizes[bell] = weighted_product(self.ones[: len(shares)], self.ones, zeros, shares)
        for feature in range(len(floors)):
            values, known = sample[VALUES, feature], sample[KNOWN, feature]
            count = weighted_product(known, known, zeros, shares)
            mean = weighted_product(values, known, zeros, shares) / (count + 1e-9)
            variance = weighted_product(values, values, zeros, shares) / (count + 1e-9) - mean * mean
            table[COUNT, feature], table[SUM, feature], table[SQUARES, feature] = count, mean, abs(variance)
        freedom = set_precisions(precisions, table[SQUARES], table[COUNT], floors)
        self.volumes[bell] = log_volume(precisions, precisions)
        return freedom

    @kernel
    def share_out(self, sample: F32, shares: F32) -> float:
        """Share each point among the nests by their odds. Gives the sample's log likelihood."""
        count = sample.shape[2]
        least, totals = filled(count, np.inf), filled(count, 0.0)
        for nest in range(self.count):
            costs, prior = shares[nest], np.float32(-2 * np.log(self.sizes[nest] / count + 1e-30))
            measure(sample, self.tables[nest, SUM], self.precisions[nest], True, costs)
            for point in range(count):
                costs[point] += prior
                least[point] = costs[point] if costs[point] < least[point] else least[point]
        for nest in range(self.count):
            odds = shares[nest]
            for point in range(count):
                root = np.float32(1) - (odds[point] - least[point]) * np.float32(1 / 64)
                root = root if root > np.float32(0.5) else np.float32(0)
                for _ in range(5):  # exp(-x / 2), as (1 - x / 64) ** 32
                    root *= root
                odds[point] = root
                totals[point] += root
        for nest in range(self.count):
            odds = shares[nest]
            for point in range(count):
                odds[point] /= totals[point]
        cost, product = 0.0, 1.0
        for point in range(count):
            cost, product = cost + least[point], product * totals[point]
        return float(np.log(product)) - cost / 2

    @kernel
    def settle(self, sample: F32, floors: F32, rounds: float) -> float:
        """From `homes`, refit the nests and share the points out in turn. Gives the log likelihood."""
        count, homes, likelihood = sample.shape[2], self.homes, 0.0
        shares = np.empty((self.count, count), np.float32)
        for nest in range(self.count):
            for point in range(count):
                shares[nest, point] = homes[point] == nest
        for _ in range(int(rounds)):
            for nest in range(self.count):
                self.fit(nest, sample, shares[nest], floors)
            likelihood = self.share_out(sample, shares)
        for point in range(count):
            draw, nest = np.float32((point * 159 % 256 + 0.5) / 256), 0
            while draw > shares[nest, point] and nest + 1 < self.count:
                draw, nest = draw - shares[nest, point], nest + 1
            homes[point] = nest
        return likelihood

    @kernel
    def centre(self, bell: int) -> F32:
        centre = filled(len(self.origin), 0.0)
        for feature in range(len(centre)):
            centre[feature] = self.origin[feature] + self.tables[bell, SUM, feature]
        return centre

    @kernel
    def widest_gap(self) -> float:
        """The separation between the most isolated nest and its nearest fellow."""
        widest = 0.0
        for a in range(self.count):
            nearest = np.inf
            for b in range(self.count):
                if a != b:
                    one = distance(self.tables[b, SUM], self.tables[a, SUM], self.precisions[a])
                    other = distance(self.tables[b, SUM], self.tables[a, SUM], self.precisions[b])
                    nearest = min(nearest, 2 * one * other / (one + other + 1e-30))
            widest = max(widest, nearest)
        return widest

    @kernel
    def whole_likelihood(self, sample: F32) -> float:
        """Under one bell, with heavy tails (Student's t) if those fit better."""
        centre, precisions, count = self.tables[WHOLE, SUM], self.precisions[WHOLE], sample.shape[2]
        half, distances, likelihood = self.freedom / 2, filled(count, 0.0), 0.0
        measure(sample, centre, precisions, False, distances)
        light, heavy = 0.0, count * (math.lgamma(TAILS / 2 + half) - math.lgamma(TAILS / 2) - half * np.log(TAILS / 2 - 1))
        for far in distances:
            light -= far / 2
            heavy -= (TAILS / 2 + half) * np.log(np.float32(1 + far / (TAILS - 2)))
        for feature in range(len(centre)):
            likelihood += self.tables[WHOLE, COUNT, feature] * np.log(precisions[feature]) / 2
        return likelihood + max(light, heavy)

    @kernel
    def guess(self, sample: F32, way: int) -> None:
        precisions, homes, (_, width, count) = self.precisions[WHOLE], self.homes, sample.shape
        most = min(max(int(count / (NEST_POINTS + self.freedom)), 2), MOST_NESTS)
        if way < 4:
            if way < 2:
                positions = along_length(sample, self.looks % count)
            elif way == 2:
                positions = along_flattest(sample, self.tables[WHOLE, COUNT], precisions)
            else:
                positions = sample[VALUES, self.looks % width]
            self.count = slice_up(positions, min(3 + self.looks % 2, most) if way % 2 else 2, way > 0, homes)
        elif way == 4:
            self.count = 2
            round_crowd(sample, precisions, homes)
        else:
            self.count = min(MOST_NESTS - self.looks % 4, most)
            round_seeds(sample, precisions, self.count, homes)

    @kernel
    def part(self, sample: F32, floors: F32, worth: float) -> float:
        """Find the best `count` nests. Gives their gain over one bell, as a share of the gain that proves them."""
        self.looks += 1
        price, whole = (EVIDENCE_BASE + EVIDENCE_SLOPE * self.freedom) / worth, self.whole_likelihood(sample)
        best_homes, best, best_count = np.empty(sample.shape[2], np.int32), -np.inf, 2
        for way in range(6):
            self.guess(sample, way)
            profit = self.settle(sample, floors, FIRST_ROUNDS) - whole - PICKY * price * (self.count - 1)
            if profit > best or way == 0:
                best, best_count = profit, self.count
                copy_row(best_homes, self.homes)
        bar = price * (1 + EXTRA_NEST * (best_count - 2))
        if not best + PICKY * price * (best_count - 1) > HOPE * bar:
            return 0.0
        copy_row(self.homes[: sample.shape[2]], best_homes)
        self.count = best_count
        return (self.settle(sample, floors, LAST_ROUNDS) - whole) / bar
