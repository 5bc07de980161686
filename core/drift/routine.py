"""Each feature's hourly means over the last days, to tell whether a change also came a day or a week ago.

In a fast stream a working day outlasts three periods. Without this, each morning and evening would be a
sustained drift, and the calendar, which learns nothing in an episode, would never find the cycle.
"""

import numpy as np

from driftnest.core.compiled import F32, F64, State, array, kernel
from driftnest.core.drift.calendar import DAY, NO_HOUR, WEEK

HOURS_KEPT = WEEK + 2 * DAY
FAST = 8  # points in an hour. With fewer, a young reference has seen a whole day before it is strict.


class Routine(State):
    AXES = {"past_hour": 0}  # HOURS_KEPT, once the stream has proved fast and outlasted an hour

    hour: int = NO_HOUR  # the one being collected, counted from 1970
    points: int = 0  # in it
    is_fast: bool = False
    means: F32 = array("past_hour", "feature", fill=np.nan)  # a ring

    @kernel
    def add(self, hour: int, levels: F64, learning: bool) -> None:
        """A point from up to a day before the hour being collected is out of order, and is left out."""
        if self.hour - DAY <= hour < self.hour:
            return
        if hour != self.hour:
            self.is_fast |= learning and self.points >= FAST
            passed = hour - self.hour if 0 < hour - self.hour < HOURS_KEPT else HOURS_KEPT
            for back in range(min(passed, len(self.means))):
                self.means[(hour - back) % HOURS_KEPT] = np.nan
            self.hour, self.points = hour, 0
        self.points += 1
        if learning and len(self.means) > 0:
            means, rate = self.means[hour % HOURS_KEPT], 1 / self.points
            for feature in range(len(means)):
                mean, level = means[feature], levels[feature]
                step = 0.0 if np.isnan(level) else rate * (level - mean)
                means[feature] = level if np.isnan(mean) else mean + step

    @kernel
    def earlier_move(self, feature: int, sign: float, hours: int) -> float:
        """How far a feature moved to one side a day or a week ago, from anywhere in the day before that.

        It is of the mean over the current hour and that many before it, or over those an hour later.
        """
        means, farthest = self.means[:, feature], 0.0
        if len(means) == 0 or not 0 <= hours < DAY - 1:
            return 0.0
        for lag in (DAY, WEEK):
            first, base = self.hour - lag - hours, np.inf
            for hour in range(first - DAY, first):
                base = sign * means[hour % HOURS_KEPT] if sign * means[hour % HOURS_KEPT] < base else base
            for start in (first, first + 1):
                total = 0.0
                for hour in range(start, start + hours + 1):
                    total += sign * means[hour % HOURS_KEPT]
                move = total / (hours + 1) - base
                farthest = move if move > farthest else farthest
        return farthest
