"""Each feature's usual value by hour of the day and of the week, and whether either predicts it."""

import numpy as np

from driftnest.core.compiled import F32, F64, I32, U8, State, array, kernel, link
from driftnest.core.drift.parameters import DriftParameters

DAY, WEEK = 24, 168  # hours
DAYS_KEPT, WEEKS_KEPT = 28, 8
TRIAL = 3 * WEEK  # hours. For a few days, a wandering feature can follow last week by chance.
NO_HOUR = -(2**62)
FLAT, DAILY, WEEKLY = range(3)  # predictors


class Calendar(State):
    AXES = {"hour": 0}  # DAY + WEEK, once the stream has gone on for some hours

    hour: int = NO_HOUR  # the one being collected, counted from 1970
    whole: bool = False  # whether no episode has touched it. Part of an hour can be far from its mean.
    hours: int = 0  # that have been closed
    points: int = 0  # since midnight
    points_per_day: float = 0.0
    any_cycle: bool = False
    sums: F64 = array("feature")  # of this hour
    counts: I32 = array("feature")
    means: F32 = array("hour", "feature", fill=np.nan)  # by hour of the day, then by hour of the week
    visits: U8 = array("hour")
    errors: F64 = array(3, "feature")  # each predictor's mean squared error on hours it had not yet seen
    compared: I32 = array("feature")  # hours in those means
    best: U8 = array("feature")  # the predictor in use
    middle: F64 = array("feature", fill=np.nan)  # its mean
    swing: F64 = array("feature")  # and its variance
    # For the current point; NaN if the feature has no cycle, or has not been seen at this hour of the week.
    expected: F64 = array("feature", fill=np.nan)
    shape: F64 = array("feature", fill=np.nan)  # (expected - middle) / swing
    predicted_hour: int = NO_HOUR
    parameters: DriftParameters = link()

    @kernel
    def predict(self, hour: int) -> None:
        if hour == self.predicted_hour or not self.any_cycle:
            return
        self.predicted_hour, by_day, by_week = hour, self.means[hour % DAY], self.means[DAY + hour % WEEK]
        for feature in range(len(by_day)):
            known = hour != NO_HOUR and self.best[feature] != FLAT and not np.isnan(by_week[feature])
            expected = by_day[feature] if self.best[feature] == DAILY else by_week[feature]
            self.expected[feature] = expected = expected if known else np.nan
            self.shape[feature] = (expected - self.middle[feature]) / max(self.swing[feature], 1e-60)

    @kernel
    def add(self, hour: int, sums: F64, counts: F32, learning: bool) -> None:
        """A point from up to a day before the hour being collected is out of order, and is left out."""
        if hour > self.hour or hour < self.hour - DAY:
            if self.hour != NO_HOUR:
                self.close_hour()
                if hour // DAY != self.hour // DAY:
                    self.close_day()
            self.hour, self.whole = hour, True
        self.points += 1
        self.whole &= learning
        if hour == self.hour:
            for feature in range(len(sums)):
                self.sums[feature] += sums[feature]
                self.counts[feature] += counts[feature] > 0

    @kernel
    def close_hour(self) -> None:
        self.hours += 1
        if len(self.means) > 0 and self.whole and self.counts.any():
            day, week, visits = self.hour % DAY, DAY + self.hour % WEEK, self.visits
            visits[day], visits[week] = (
                min(visits[day] + 1, 7 * WEEKS_KEPT),
                min(visits[week] + 1, WEEKS_KEPT),
            )
            for feature in range(len(self.sums)):
                if self.counts[feature] > 0:
                    mean = self.sums[feature] / self.counts[feature]
                    self.compare(feature, mean, self.means[day, feature], self.means[week, feature])
                    approach(self.means[day], feature, mean, visits[day])
                    approach(self.means[week], feature, mean, visits[week])
        self.sums[:], self.counts[:] = 0.0, 0

    @kernel
    def compare(self, feature: int, mean: float, daily: float, weekly: float) -> None:
        middle, errors = self.middle[feature], self.errors
        if np.isnan(middle + daily + weekly):
            return
        hours = self.compared[feature] = min(self.compared[feature] + 1, DAYS_KEPT * DAY)
        approach(errors[FLAT], feature, (mean - middle) ** 2, hours)
        approach(errors[DAILY], feature, (mean - daily) ** 2, hours)
        approach(errors[WEEKLY], feature, (mean - weekly) ** 2, hours)

    @kernel
    def close_day(self) -> None:
        """Choose each feature's predictor. The daily one must first have been tried on a whole week.

        A cycle that has stood its trial is kept, because it predicts worst just when it has changed.
        """
        self.points_per_day += (self.points - self.points_per_day) / (1 if self.points_per_day == 0 else 4)
        self.points = 0
        for feature in range(len(self.sums)):
            errors, hours = self.errors[:, feature], self.compared[feature]
            best = DAILY if hours >= WEEK and errors[DAILY] <= errors[WEEKLY] else WEEKLY
            enough = (1 - self.parameters.least_cycle) * (1 - 1 / np.sqrt(hours))  # the second is for chance
            if hours >= DAY and errors[best] < enough * errors[FLAT]:
                self.best[feature], self.any_cycle = best, True
            elif hours < TRIAL:
                self.best[feature] = FLAT
            table = self.means[DAY:] if self.best[feature] == WEEKLY else self.means[:DAY]
            self.middle[feature], self.swing[feature] = moments(table, feature)

    def cycles(self) -> tuple[str, ...]:
        """Those that some feature follows."""
        flat, daily, weekly = self.errors * (self.best != FLAT)
        enough = 1 - self.parameters.least_cycle
        found = {"day": daily < enough * flat, "week": weekly < enough * np.minimum(flat, daily)}
        return tuple(name for name, features in found.items() if features.any())

    def forget(self, features: U8) -> None:
        self.means[:, features] = self.middle[features] = self.expected[features] = np.nan
        self.compared[features] = self.best[features] = FLAT
        np.minimum(self.visits, 2, out=self.visits)  # so that the new hours are learned quickly


@kernel
def moments(table: F32, feature: int) -> tuple[float, float]:
    """The mean and variance of the hours that have been seen, or NaN."""
    hours = mean = squares = np.float64(0)
    for hour in range(len(table)):
        gap = np.float64(table[hour, feature]) - mean
        if not np.isnan(gap):
            hours += 1
            mean, squares = mean + gap / hours, squares + gap * gap * (1 - 1 / hours)
    return mean if hours else np.nan, squares / hours


@kernel
def approach(means: F32 | F64, index: int, value: float, count: int) -> None:
    """Take a value into a running mean, which starts as NaN."""
    mean = means[index]
    means[index] = value if np.isnan(mean) else mean + (value - mean) / count
