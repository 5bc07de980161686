"""Each feature's usual value by hour of the day and of the week, and whether either predicts it."""

import numpy as np

from driftnest.core.compiled import F32, F64, I32, U8, State, array, kernel, link
from driftnest.core.drift.parameters import DriftParameters

DAY, WEEK = 24, 168  # hours
DAYS_KEPT, WEEKS_KEPT = 28, 8
NO_HOUR = -(2**62)
FLAT, DAILY, WEEKLY = range(3)  # predictors
LARGEST = 1e30  # float32 holds it


class Calendar(State):
    hour: int = NO_HOUR  # the one being collected, counted from 1970
    points: int = 0  # since midnight
    points_per_day: float = 0.0
    any_cycle: bool = False
    sums: F64 = array("feature")  # of this hour
    counts: I32 = array("feature")
    by_day: F32 = array(DAY, "feature", fill=np.nan)
    by_week: F32 = array(WEEK, "feature", fill=np.nan)
    day_visits: U8 = array(DAY)
    week_visits: U8 = array(WEEK)
    middle: F64 = array("feature", fill=np.nan)  # the mean of the table in use
    errors: F64 = array(3, "feature")  # each predictor's mean squared error on hours it had not yet seen
    swing: F64 = array("feature")  # and its variance
    compared: I32 = array("feature")  # hours in those means
    best: U8 = array("feature")  # the predictor in use
    parameters: DriftParameters = link()

    @kernel
    def expected(self, hour: int, feature: int) -> float:
        """NaN if the feature has no cycle, or has never been seen at this hour of the week."""
        weekly = self.by_week[hour % WEEK, feature]
        if self.best[feature] == FLAT or np.isnan(weekly):
            return np.nan
        return self.by_day[hour % DAY, feature] if self.best[feature] == DAILY else weekly

    @kernel
    def add(self, hour: int, levels: F64, present: F32, learning: bool) -> None:
        """A point from up to a day before the hour being collected is out of order, and is left out."""
        if hour > self.hour or hour < self.hour - DAY:
            if self.hour != NO_HOUR:
                self.close_hour(hour // DAY != self.hour // DAY)
            self.hour = hour
        self.points += 1
        if learning and hour == self.hour:
            for feature in range(len(levels)):
                self.sums[feature] += levels[feature]
                self.counts[feature] += present[feature] > 0

    @kernel
    def close_hour(self, ends_day: bool) -> None:
        day, week, seen = self.hour % DAY, self.hour % WEEK, False
        for feature in range(len(self.sums)):
            if self.counts[feature] > 0:
                mean, seen = min(max(self.sums[feature] / self.counts[feature], -LARGEST), LARGEST), True
                self.compare(feature, mean, self.by_day[day, feature], self.by_week[week, feature])
                approach(self.by_day[day], feature, mean, self.day_visits[day] + 1)
                approach(self.by_week[week], feature, mean, self.week_visits[week] + 1)
            self.sums[feature], self.counts[feature] = 0.0, 0
        self.day_visits[day] = min(self.day_visits[day] + seen, 7 * WEEKS_KEPT - 1)
        self.week_visits[week] = min(self.week_visits[week] + seen, WEEKS_KEPT - 1)
        if ends_day:
            self.close_day()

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

        A cycle that has been found is kept, because it predicts worst just when it has changed.
        """
        self.points_per_day += (self.points - self.points_per_day) / (1 if self.points_per_day == 0 else 4)
        self.points, self.any_cycle = 0, False
        for feature in range(len(self.sums)):
            errors, compared = self.errors[:, feature], self.compared[feature]
            best = DAILY if compared >= WEEK and errors[DAILY] <= errors[WEEKLY] else WEEKLY
            if compared >= DAY and self.explains(errors[best], errors[FLAT], compared):
                self.best[feature] = best
            table = self.by_week if self.best[feature] == WEEKLY else self.by_day
            self.middle[feature], self.swing[feature] = moments(table, feature)
            self.any_cycle |= self.best[feature] != FLAT

    @kernel
    def explains(self, error: float, simpler_error: float, hours: int) -> bool:
        """Whether a predictor beats a simpler one, by more than that many hours would by chance."""
        return error < simpler_error * (1 - self.parameters.least_cycle) * (1 - 1 / np.sqrt(hours))

    def cycles(self) -> tuple[str, ...]:
        """Those that some feature follows."""
        flat, daily, weekly = self.errors * (self.best != FLAT)
        enough = 1 - self.parameters.least_cycle
        found = {"day": daily < enough * flat, "week": weekly < enough * np.minimum(flat, daily)}
        return tuple(name for name, features in found.items() if features.any())

    def forget(self, features: U8) -> None:
        self.by_day[:, features] = self.by_week[:, features] = self.middle[features] = np.nan
        self.compared[features] = self.best[features] = FLAT
        for visits in (self.day_visits, self.week_visits):  # so that the new hours are learned quickly
            np.minimum(visits, 2, out=visits)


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
