"""Finds the counters and angles that the settings do not name, where the data leaves no doubt.

    angle     named like a direction, and its first values are degrees: not radians, nor a compass's sectors
    counter   never negative, and has risen many times without a fall; fewer times if it is named like one

A change of kind starts the model again, so only a young model looks for them.
"""

import re

import numpy as np

from driftnest.core.compiled import F64, I32, U8, Parameters, State, array, kernel
from driftnest.core.interface.encodings import COSINE, PLAIN, RATE

# What is being tested of each input.
NOTHING, ANGLE, COUNTER, NAMED_COUNTER, TAKEN_COUNTER = range(5)
RESET = 0.5  # a counter that falls under this part of its reading has started again
LEAST_DEGREES = 36.0  # that one value must pass, since some sources count in tens of degrees

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*")
_ANGLE = re.compile(
    r"(.* )?(wind ?dir(ection)?|wdir|wd|heading|azimuth)( (deg|degrees?|avg|mean|true|m|at))*",
)
_NOT_ANGLE = frozenset(("sd", "std", "stdev", "sigma", "var", "variance", "delta", "error", "change"))
_COUNTER = frozenset(
    ("total", "counter", "cumulative", "odometer", "uptime", "octets", "kwh", "mwh", "wh", "meter")
)


class EvidenceParameters(Parameters):
    youth: int = 1000  # points
    angle_values: int = 16
    named_rises: int = 24  # in a row
    rises: int = 200  # A limb in motion, or a tank that fills, can rise for over 150 readings.
    falls: int = 8  # other than resets, that disprove a counter
    rises_per_fall: int = 10  # that cancel one of those


class KindEvidence(State):
    testing: bool = True  # whether any input has a test
    tests: U8 = array("feature")
    counts: I32 = array("feature")  # values of an angle, rises of a counter, or the doubt of a taken one
    last: F64 = array("feature", fill=np.nan)  # or for an angle, the largest in size
    parameters: EvidenceParameters

    def begin(self, feature: int, name: str) -> None:
        words = [word.lower() for word in _WORD.findall(name)]
        is_angle = _ANGLE.fullmatch(" ".join(words)) and _NOT_ANGLE.isdisjoint(words)
        self.tests[feature] = ANGLE if is_angle else COUNTER if _COUNTER.isdisjoint(words) else NAMED_COUNTER
        self.testing = True

    @kernel
    def observe(self, readings: F64, points: int) -> bool:
        """True if an input has shown that it is of another kind."""
        shown = testing = False
        for feature in range(len(readings)):
            if self.tests[feature] != TAKEN_COUNTER and points > self.parameters.youth:
                self.tests[feature] = NOTHING
            if self.tests[feature] != NOTHING and not np.isnan(readings[feature]):
                self.test(feature, readings[feature])
                shown |= self.progress(feature) >= 1
            testing |= self.tests[feature] != NOTHING
        self.testing = testing
        return shown

    @kernel
    def test(self, feature: int, value: float) -> None:
        test, last, count = self.tests[feature], self.last[feature], self.counts[feature]
        self.last[feature], slipped = value, RESET * last <= value < last
        if test == ANGLE:
            self.last[feature], self.counts[feature] = last if last > abs(value) else abs(value), count + 1
            self.tests[feature] = ANGLE if -180 <= value <= 360 else NOTHING
        elif test == TAKEN_COUNTER:
            doubt = self.parameters.rises_per_fall if slipped or value < min(last, 0) else -1 * (value > last)
            self.counts[feature] = max(count + doubt, 0)
        elif slipped or value < 0:
            self.tests[feature] = NOTHING
        else:
            self.counts[feature] = 0 if value < last else count + (value > last)

    @kernel
    def progress(self, feature: int) -> float:
        """The evidence so far, as a part of what is needed."""
        test, count, parameters = self.tests[feature], self.counts[feature], self.parameters
        if test == ANGLE:
            return count / parameters.angle_values if self.last[feature] > LEAST_DEGREES else 0.0
        if test == TAKEN_COUNTER:
            return count / (parameters.falls * parameters.rises_per_fall)
        needed = parameters.rises if test == COUNTER else parameters.named_rises
        return 0.0 if test == NOTHING else count / needed

    def conclude(self) -> dict[int, int]:
        """The new role of each input that has shown one. Counters of that sort follow once half proven."""
        progress = np.array([*map(self.progress, range(len(self.tests)))])
        proven, tests = progress >= 1, self.tests
        proven |= (progress >= 0.5) & np.isin(tests, tests[proven]) & np.isin(tests, (COUNTER, NAMED_COUNTER))
        roles = {
            feature: {ANGLE: COSINE, TAKEN_COUNTER: PLAIN}.get(tests[feature], RATE)
            for feature in np.flatnonzero(proven).tolist()
        }
        for feature, role in roles.items():
            tests[feature], self.counts[feature] = TAKEN_COUNTER if role == RATE else NOTHING, 0
        return roles
