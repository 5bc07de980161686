"""What part of a feature's movement the other features do not account for.

Weather moves all pollutants at once, and stretches a week's peak without lifting its floor. A
sensor that reads triple does neither. So each feature's step from period to period is regressed on
the steps of its neighbours and of its own shape, and what is left over is added up.
"""

import math

import numpy as np

from driftnest.core.compiled import F32, State, array, kernel

MEAN, LOW, HIGH = range(3)  # a step in the mean, and in how far each extreme lies from it
GROUP = 16  # features are related within groups of this many, which bounds the work
TERMS = GROUP + 2
MEMORY = 40
RIDGE, YOUNG_RIDGE = 0.02, 2.0
SWEEPS = 4
REFIT_EVERY = 8


class Relations(State):
    """A feature's terms are the means of its group, then its own LOW and HIGH."""

    periods: int = 0
    steps: F32 = array("feature", 3)  # in this period. They have no units, and are 0 where unknown.
    moments: F32 = array("feature", 3, TERMS)  # the mean product of each step with each term
    slopes: F32 = array("feature", TERMS)

    @kernel
    def unexplained(self, feature: int) -> float:
        """The part of this period's step in the feature's mean that its terms do not predict."""
        first, size = self.group_of(feature)
        steps, slopes = self.steps, self.slopes[feature]
        rest = steps[feature, MEAN] - slopes[GROUP] * steps[feature, LOW]
        rest -= slopes[GROUP + 1] * steps[feature, HIGH]
        for term in range(size):
            rest -= slopes[term] * steps[first + term, MEAN]
        return rest

    @kernel
    def learn(self, width: int, needed: bool) -> None:
        """Take this period's steps as normal. Slopes that are not `needed` are seldom brought up to date."""
        self.periods += 1
        steps, rate = self.steps, np.float32(1 / min(self.periods, MEMORY))
        for feature in range(width):
            usual = self.moments[feature, MEAN, feature % GROUP]
            if self.periods > 4 and steps[feature, MEAN] ** 2 > 9 * usual > 0:
                shrink = 3 * math.sqrt(usual) / abs(steps[feature, MEAN])
                for kind in range(3):
                    steps[feature, kind] *= shrink
        for feature in range(width):
            first, size = self.group_of(feature)
            for kind in range(3):
                moments, step = self.moments[feature, kind], steps[feature, kind]
                for term in range(size):
                    moments[term] += rate * (step * steps[first + term, MEAN] - moments[term])
                for term in range(GROUP, TERMS):
                    moments[term] += rate * (step * steps[feature, LOW + term - GROUP] - moments[term])
        every = REFIT_EVERY if needed else MEMORY
        for feature in range(width):
            if (needed and self.periods < MEMORY) or (self.periods + feature) % every == 0:
                self.refit(feature)

    @kernel
    def refit(self, feature: int) -> None:
        """Ridge regression by Gauss-Seidel sweeps, starting from the last answer."""
        first, size = self.group_of(feature)
        own, slopes = self.moments[feature], self.slopes[feature]
        youth, target = YOUNG_RIDGE / min(self.periods, MEMORY), own[MEAN, feature - first]
        for _ in range(SWEEPS):
            for term in range(TERMS):
                if (first + term == feature and term < GROUP) or size <= term < GROUP:
                    continue
                if term < GROUP:
                    products = self.moments[first + term, MEAN]
                    with_low, with_high = own[LOW, term], own[HIGH, term]
                else:
                    products = own[LOW + term - GROUP]
                    with_low, with_high = products[GROUP], products[GROUP + 1]
                rest = own[MEAN, term] - with_low * slopes[GROUP] - with_high * slopes[GROUP + 1]
                for other in range(size):
                    rest -= products[other] * slopes[other]
                square = products[term]
                ridge = RIDGE * square + youth * (square + target) / 2 + 1e-12
                slopes[term] = (rest + square * slopes[term]) / (square + ridge)

    @kernel
    def group_of(self, feature: int) -> tuple[int, int]:
        first = feature - feature % GROUP
        return first, min(GROUP, len(self.steps) - first)
