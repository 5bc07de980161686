"""Reads the numbers that instruments write for "no value", such as -9999, as missing.

A number on the list is a sentinel only where it lies far outside all that its feature has held, so a
pressure of 999.9 hPa stays a pressure.
"""

import numpy as np

from driftnest.core.compiled import F64, I64, U8, State, array, kernel, yield_to_python

_NINES = [999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99_999, 99_999.9, 999_999]
_LOGGERS = [-99, -99.9, -99.99, -127, -200, -6999, -7999, -8888, -3276.8, 3276.7, 6553.5]
_WORD_LIMITS = [-(2**15), 1 - 2**15, 2**15 - 1, 2**16 - 1, -(2**31), 2**31 - 1, 2**32 - 1]
_FILL_VALUES = [1e20, 9.9e37, 9.96921e36, 3.4028235e38, -3.4028235e38]  # CMIP, SCPI, netCDF, 32-bit floats
# As 32-bit floats, so that -999.9 matches however it was stored.
LISTED = np.array([*_NINES, *np.negative(_NINES), *_LOGGERS, *_WORD_LIMITS, *_FILL_VALUES], np.float32)
SMALLEST, LARGEST = 99.0, 3.40282351e38  # in size
# How far outside its feature's range a sentinel lies, as a part of its own size. The second is for numbers
# such as -127 and 999, which a real peak may well reach.
MARGIN, SHORT_MARGIN = 0.2, 0.5
TOLD_AT = 3  # sentinels in a feature


class Sentinels(State):
    # The range, which two values in a row must reach, so that one spike does not widen it.
    lowest: F64 = array("feature", fill=np.inf)
    highest: F64 = array("feature", fill=-np.inf)
    previous: F64 = array("feature", fill=np.nan)
    exempt: U8 = array("feature")
    counts: I64 = array("feature")
    latest: F64 = array("feature")  # the last sentinel
    has_news: bool = False

    @kernel
    def screen(self, readings: F64, learning: bool) -> None:
        """Replace sentinels with NaN."""
        lowest, highest, previous, outside = self.lowest, self.highest, self.previous, False
        for feature in range(len(readings)):
            outside |= (readings[feature] < lowest[feature]) | (readings[feature] > highest[feature])
        for feature in range(len(readings) if outside else 0):
            value = readings[feature]
            if not (value < lowest[feature] or value > highest[feature]):
                continue
            listed = SMALLEST <= abs(value) <= LARGEST and np.float32(value) in LISTED
            if listed and not self.exempt[feature] and self.is_far(feature, value):
                readings[feature] = np.nan
                if learning:
                    self.count(feature, value)
            elif learning and not (np.isnan(previous[feature]) or (listed and value == previous[feature])):
                lowest[feature] = min(lowest[feature], max(value, previous[feature]))
                highest[feature] = max(highest[feature], min(value, previous[feature]))
        for feature in range(len(readings) if learning else 0):
            previous[feature] = previous[feature] if np.isnan(readings[feature]) else readings[feature]

    @kernel
    def is_far(self, feature: int, value: float) -> bool:
        lowest, highest = self.lowest[feature], self.highest[feature]
        margin = (SHORT_MARGIN if -999 < value < 1000 else MARGIN) * abs(value)
        if 0 < abs(value - self.previous[feature]) <= margin:
            return False
        if np.isinf(lowest):  # With nothing to compare it with, 999 may well be a reading.
            return not 0 < value < 1000
        return not lowest - margin <= value <= highest + margin

    @kernel
    def count(self, feature: int, value: float) -> None:
        self.counts[feature] += 1
        self.latest[feature] = value
        if self.counts[feature] == TOLD_AT:
            self.has_news = True
            yield_to_python(self)
