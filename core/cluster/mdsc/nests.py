"""Looks for nests in a sample of points: several bells that explain it clearly better than one."""

import math

import numpy as np

from driftnest.core.cluster.mdsc.bells import COUNT, MEAN, VARIANCE, log_volume, separation, set_precisions
from driftnest.core.cluster.mdsc.guesses import (
    MOST_NESTS,
    along_length,
    flattest_feature,
    round_crowd,
    round_seeds,
    slice_up,
)
from driftnest.core.cluster.mdsc.rows import copy_row, filled
from driftnest.core.cluster.mdsc.sample import Sample, measure
from driftnest.core.compiled import F32, F64, State, array, kernel
from driftnest.core.compiled.vectors import weighted_product

WHOLE = MOST_NESTS  # the row of the one bell over the whole sample
HALVES, LENGTH, FLATTEST, NEXT_FEATURE, CROWD, SEEDS = range(6)  # ways to guess
FIRST_ROUNDS, LAST_ROUNDS = 2, 6
PRICE = 8.6  # the log likelihood that each further nest must gain
FEATURE_PRICE = 3.1  # and more for each feature
NEST_POINTS = 17.0  # no guess makes nests smaller than this on average
PICKY = 0.5  # the share of the price that is charged when guesses are compared
HOPE = 0.25  # a guess that gains less of the price than this is not refined
TAILS = 6  # degrees of freedom of the heavy-tailed bell


class Nests(State):
    """The bells found in the latest sample. Their means are offsets from its origin."""

    count: int = 0
    looks: int = 0  # varies the guesses from one sample to the next
    freedom: float = 1.0  # of the whole
    tables: F32 = array(MOST_NESTS + 1, 3, "feature")
    precisions: F32 = array(MOST_NESTS + 1, "feature")
    volumes: F64 = array(MOST_NESTS + 1)
    sizes: F64 = array(MOST_NESTS + 1)

    @kernel
    def fit(self, bell: int, sample: Sample, shares: F32, floors: F32) -> None:
        """Fit a bell to its share of each point."""
        table, precisions, zeros = self.tables[bell], self.precisions[bell], sample.zeros
        self.sizes[bell] = weighted_product(sample.ones, sample.ones, zeros, shares)
        for feature in range(len(floors)):
            values, known = sample.values[feature], sample.known[feature]
            count = weighted_product(known, known, zeros, shares) + 1e-9
            mean = weighted_product(values, known, zeros, shares) / count
            variance = weighted_product(values, values, zeros, shares) / count - mean * mean
            table[COUNT, feature], table[MEAN, feature], table[VARIANCE, feature] = count, mean, abs(variance)
        freedom = set_precisions(precisions, table[VARIANCE], table[COUNT], floors)
        self.volumes[bell] = log_volume(precisions, precisions)
        if bell == WHOLE:
            self.freedom = freedom

    @kernel
    def centre(self, bell: int, sample: Sample) -> F32:
        centre = filled(len(sample.origin), 0.0)
        for feature in range(len(centre)):
            centre[feature] = sample.origin[feature] + self.tables[bell, MEAN, feature]
        return centre

    @kernel
    def find(self, sample: Sample, floors: F32, worth: float) -> float:
        """Find the best `count` nests, once the whole is fitted. Gives their gain over their price.

        `worth` is how much each point counts as evidence.
        """
        self.looks += 1
        price, whole = (PRICE + FEATURE_PRICE * self.freedom) / worth, self.whole_likelihood(sample)
        best_homes, best, extra = np.empty(len(sample.homes), np.int32), 0.0, 1
        for way in range(SEEDS + 1):
            self.guess(sample, way)
            gain = self.settle(sample, floors, FIRST_ROUNDS) - whole
            if way == 0 or gain - best > PICKY * price * (self.count - 1 - extra):
                best, extra = gain, self.count - 1
                copy_row(best_homes, sample.homes)
        if not best > HOPE * price * extra:
            return 0.0
        copy_row(sample.homes, best_homes)
        self.count = extra + 1
        return (self.settle(sample, floors, LAST_ROUNDS) - whole) / (price * extra)

    @kernel
    def whole_likelihood(self, sample: Sample) -> float:
        """The log likelihood under one bell, with heavy tails (Student's t) if those fit better."""
        table, precisions, count = self.tables[WHOLE], self.precisions[WHOLE], len(sample.homes)
        half, distances = self.freedom / 2, filled(count, 0.0)
        measure(sample, table[MEAN], precisions, False, distances)
        norm = math.lgamma(TAILS / 2 + half) - math.lgamma(TAILS / 2) - half * np.log(TAILS / 2 - 1)
        light, heavy, height = 0.0, count * norm, 0.0
        for far in distances:
            light -= far / 2
            heavy -= (TAILS / 2 + half) * np.log(np.float32(1 + far / (TAILS - 2)))
        for feature in range(len(precisions)):
            height += table[COUNT, feature] * np.log(precisions[feature]) / 2
        return height + max(light, heavy)

    @kernel
    def guess(self, sample: Sample, way: int) -> None:
        precisions, looks, count = self.precisions[WHOLE], self.looks, len(sample.homes)
        most = min(max(int(count / (NEST_POINTS + self.freedom)), 2), MOST_NESTS)
        if way == SEEDS:
            self.count = min(MOST_NESTS - looks % 4, most)
            round_seeds(sample, precisions, self.count)
        elif way == CROWD:
            self.count = 2
            round_crowd(sample, precisions)
        else:
            if way <= LENGTH:
                positions = along_length(sample, looks % count)
            elif way == FLATTEST:
                positions = sample.values[flattest_feature(sample, self.tables[WHOLE, COUNT], precisions)]
            else:
                positions = sample.values[looks % len(precisions)]
            slices = 2 if way in (HALVES, FLATTEST) else min(3 + looks % 2, most)
            self.count = slice_up(sample, positions, slices, way != HALVES)

    @kernel
    def settle(self, sample: Sample, floors: F32, rounds: int) -> float:
        """Expectation-maximisation from `homes`, which are then drawn afresh. Gives the log likelihood."""
        homes, likelihood = sample.homes, 0.0
        shares = np.empty((self.count, len(homes)), np.float32)
        for nest in range(self.count):
            for point in range(len(homes)):
                shares[nest, point] = homes[point] == nest
        for _ in range(rounds):
            for nest in range(self.count):
                self.fit(nest, sample, shares[nest], floors)
            likelihood = self.share_out(sample, shares)
        for point in range(len(homes)):
            draw, nest = np.float32((point * 159 % 256 + 0.5) / 256), 0
            while draw > shares[nest, point] and nest + 1 < self.count:
                draw, nest = draw - shares[nest, point], nest + 1
            homes[point] = nest
        return likelihood

    @kernel
    def share_out(self, sample: Sample, shares: F32) -> float:
        """Share each point among the nests by their odds. Gives the log likelihood."""
        count = len(sample.homes)
        least, totals = filled(count, np.inf), filled(count, 0.0)
        for nest in range(self.count):
            costs, prior = shares[nest], np.float32(-2 * np.log(self.sizes[nest] / count + 1e-30))
            measure(sample, self.tables[nest, MEAN], self.precisions[nest], True, costs)
            for point in range(count):
                costs[point] += prior
                least[point] = costs[point] if costs[point] < least[point] else least[point]
        for nest in range(self.count):
            for point in range(count):
                shares[nest, point] = odds_of(shares[nest, point] - least[point])
                totals[point] += shares[nest, point]
        for nest in range(self.count):
            for point in range(count):
                shares[nest, point] /= totals[point]
        cost, product = 0.0, 1.0
        for point in range(count):
            cost, product = cost + least[point], product * totals[point]
        return float(np.log(product)) - cost / 2

    @kernel
    def widest_gap(self) -> float:
        """The separation between the most isolated nest and its nearest fellow."""
        tables, precisions, widest = self.tables, self.precisions, 0.0
        for a in range(self.count):
            nearest = np.inf
            for b in range(self.count):
                if a != b:
                    gap = separation(tables[a, MEAN], precisions[a], tables[b, MEAN], precisions[b])
                    nearest = min(nearest, gap)
            widest = max(widest, nearest)
        return widest


@kernel
def odds_of(excess: np.float32) -> np.float32:
    """exp(-excess / 2), closely enough, in a form that vectorises."""
    odds = np.float32(1) - excess * np.float32(1 / 64)
    odds = odds if odds > np.float32(0.5) else np.float32(0)
    for _ in range(5):
        odds *= odds
    return odds
