"""Notices features that stop reporting, and start again."""

import numpy as np

from driftnest.core.batch import NO_TIME
from driftnest.core.clock import Clock
from driftnest.core.compiled import F64, I64, U8, State, array, kernel, yield_to_python

UNSEEN, REPORTING, STOPPED, SILENT, RESUMED = range(5)  # Python turns STOPPED and RESUMED into events.
PART_OF_PERIOD = 0.25
INTERVALS = 14  # a feature that reports only now and then must miss this many of its usual turns
CONVINCING = 4  # values before a feature counts as reporting, at first and after a gap


class Gaps(State):
    points: int = 0
    all_well: int = 0  # how many features there were when all of them were last reporting
    has_news: bool = False
    states: U8 = array("feature")
    first_seen: I64 = array("feature")  # the value of `points`
    missed: I64 = array("feature")  # since then, before the current run
    run: I64 = array("feature")  # points in a row that lacked it
    comeback: I64 = array("feature")  # values on the way to CONVINCING
    since: I64 = array("feature", 2, fill=NO_TIME)  # the offset and time of the first point that lacked it
    episodes: I64 = array("feature")  # the offset at which its gap was noticed

    @kernel
    def attend(self, values: F64, missing: int, clock: Clock, period: float) -> None:
        """See an on-time point, which the clock has counted. `period` is in points."""
        self.points += 1
        if missing == 0 and self.all_well == len(values):
            return
        settled, patience = missing == 0, PART_OF_PERIOD * period
        for feature in range(len(values)):
            if np.isnan(values[feature]):
                self.miss(feature, clock, patience)
            elif self.run[feature] > 0 or self.states[feature] != REPORTING:
                self.hear(feature)
                settled &= self.states[feature] == REPORTING
        self.all_well = len(values) if settled else 0

    @kernel
    def miss(self, feature: int, clock: Clock, patience: float) -> None:
        self.run[feature] += 1
        run, state = self.run[feature], self.states[feature]
        if run == 1 and state == REPORTING:
            self.since[feature, 0], self.since[feature, 1] = clock.last_offset, clock.last_time
        if run < patience or state == UNSEEN:
            return
        before = self.points - run - self.first_seen[feature] + 1
        if run >= INTERVALS * before / (before - self.missed[feature]):
            self.comeback[feature] = 0
            if state == REPORTING:
                self.episodes[feature] = clock.last_offset
                self.announce(feature, STOPPED)

    @kernel
    def hear(self, feature: int) -> None:
        state = self.states[feature]
        if state == UNSEEN and self.comeback[feature] == 0:
            self.first_seen[feature], self.run[feature] = self.points, 0
        self.missed[feature] += self.run[feature]
        self.run[feature] = 0
        self.comeback[feature] += state != REPORTING
        if state == UNSEEN and self.comeback[feature] >= CONVINCING:
            self.states[feature] = REPORTING
        elif state == SILENT and self.comeback[feature] >= CONVINCING:
            self.announce(feature, RESUMED)

    @kernel
    def announce(self, feature: int, state: int) -> None:
        self.states[feature], self.has_news = state, True
        yield_to_python(self)
