"""Reads a counter as its rate: per second, or per point where there are no times."""

import numpy as np

from driftnest.core.compiled import F64, I64, State, array, kernel
from driftnest.core.interface.batch import NO_TIME
from driftnest.core.settings import SECOND

DIGITS = 14  # of a reading that is not whole; the difference of two has rounding errors past these


class Counters(State):
    readings: F64 = array("feature", fill=np.nan)  # the last one
    times: I64 = array("feature", fill=NO_TIME)
    places: I64 = array("feature")  # how many points the model had learned by then
    before_fall: F64 = array("feature", fill=np.inf)  # until it rises again
    intervals: F64 = array("feature", fill=np.nan)  # the first, in seconds; 0 without times

    @kernel
    def rate(self, feature: int, reading: float, time: int, points: int) -> float:
        """NaN for the first reading, and across a reset, since what was counted before it is lost."""
        last, last_time, place = self.readings[feature], self.times[feature], self.places[feature]
        if np.isnan(reading) or (time != NO_TIME and time == last_time):
            return np.nan
        self.readings[feature], self.times[feature], self.places[feature] = reading, time, points
        if np.isnan(last) or (time == NO_TIME) != (last_time == NO_TIME):
            return np.nan
        elapsed = float(points - place) if time == NO_TIME else (time - last_time) / SECOND
        if np.isnan(self.intervals[feature]):
            self.intervals[feature] = 0.0 if time == NO_TIME else abs(elapsed)
        rate = increase(last, reading) / elapsed  # Readings out of order give two negatives.
        if rate < 0:
            self.before_fall[feature] = last
            return np.nan
        # One that falls and comes straight back was misread, and did not count all that way.
        misread = reading >= self.before_fall[feature]
        if rate > 0:
            self.before_fall[feature] = np.inf
        return np.nan if misread or np.isinf(rate) else abs(rate)


@kernel
def increase(before: float, after: float) -> float:
    """Without rounding errors, which would be all the variation that a steady rate has."""
    if before == np.floor(before) and after == np.floor(after):
        return after - before
    tens = 10.0 ** min(DIGITS - np.ceil(np.log10(max(abs(before), abs(after)))), 300.0)
    return float(np.rint((after - before) * tens) / tens)
