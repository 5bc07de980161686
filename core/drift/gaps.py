"""Notices features that stop reporting, and start again."""

from collections.abc import Sequence

import numpy as np

from driftnest.core.compiled import I64, U8, Parameters, array, kernel, link, yield_to_python
from driftnest.core.interface.batch import NO_TIME, as_moment
from driftnest.core.interface.events import DriftEvent, FeatureChange, ModelEvent, Moment
from driftnest.core.interface.stage import Stage
from driftnest.core.interface.stored import StoredFields
from driftnest.core.interface.wording import when
from driftnest.core.preprocess.event_time import EventTimeTracker

UNSEEN, REPORTING, STOPPED, SILENT, RESUMED = range(5)  # Python turns STOPPED and RESUMED into events.


class GapParameters(Parameters):
    part_of_period: float = 0.25  # that a feature must be missing for
    intervals: int = 14  # a feature that reports only now and then must miss this many of its usual turns
    convincing: int = 4  # values before a feature counts as reporting, at first and after a gap


class GapMonitor(Stage):
    points: int = 0
    all_well: int = 0  # how many features there were when all of them were last reporting
    has_events: bool = False
    states: U8 = array("feature")
    first_seen: I64 = array("feature")  # the value of `points`
    missed: I64 = array("feature")  # since then, before the current run
    run: I64 = array("feature")  # points in a row that lacked it
    comeback: I64 = array("feature")  # values on the way to `convincing`
    since: I64 = array("feature", 2, fill=NO_TIME)  # the offset and time of the first point that lacked it
    episodes: I64 = array("feature")  # the offset at which its gap was noticed
    parameters: GapParameters
    event_time: EventTimeTracker = link()

    @kernel
    def prepare(self) -> None:
        values, missing = self.point.values, self.point.missing
        self.points += 1
        if missing == 0 and self.all_well == len(values):
            return
        settled, patience = missing == 0, self.parameters.part_of_period * self.event_time.period_length
        for feature in range(len(values)):
            if np.isnan(values[feature]):
                self.miss(feature, patience)
            elif self.run[feature] > 0 or self.states[feature] != REPORTING:
                self.hear(feature)
                settled &= self.states[feature] == REPORTING
        self.all_well = len(values) if settled else 0

    @kernel
    def miss(self, feature: int, patience: float) -> None:
        self.run[feature] += 1
        run, state = self.run[feature], self.states[feature]
        if run == 1 and state == REPORTING:
            self.since[feature, 0], self.since[feature, 1] = self.point.offset, self.point.time
        if run < patience or state == UNSEEN:
            return
        before = self.points - run - self.first_seen[feature] + 1
        if run >= self.parameters.intervals * before / (before - self.missed[feature]):
            self.comeback[feature] = 0
            if state == REPORTING:
                self.episodes[feature] = self.point.offset
                self.announce(feature, STOPPED)

    @kernel
    def hear(self, feature: int) -> None:
        state = self.states[feature]
        if state == UNSEEN and self.comeback[feature] == 0:
            self.first_seen[feature], self.run[feature] = self.points, 0
        self.missed[feature] += self.run[feature]
        self.run[feature] = 0
        self.comeback[feature] += state != REPORTING
        if state == UNSEEN and self.comeback[feature] >= self.parameters.convincing:
            self.states[feature] = REPORTING
        elif state == SILENT and self.comeback[feature] >= self.parameters.convincing:
            self.announce(feature, RESUMED)

    @kernel
    def announce(self, feature: int, state: int) -> None:
        self.states[feature], self.has_events = state, True
        yield_to_python(self)

    def take_events(self, names: Sequence[str], at: Moment) -> Sequence[ModelEvent]:
        if not self.has_events:
            return []
        self.has_events, states, events = False, self.states, []
        for feature in np.flatnonzero((states == STOPPED) | (states == RESUMED)).tolist():
            name, since, stopped = (
                names[feature],
                as_moment(*self.since[feature].tolist()),
                states[feature] == STOPPED,
            )
            states[feature] = SILENT if stopped else REPORTING
            verb = "has had no value" if stopped else "is reporting again, after a gap"
            events.append(
                DriftEvent(
                    type="data.gap" if stopped else "data.restored",
                    at=at,
                    summary=f"{name} {verb} since {when(since)}.",
                    episode=int(self.episodes[feature]),
                    since=since,
                    causes=("silent_feature",),
                    features=(FeatureChange(name, None, None),),
                    feature=name,
                )
            )
        return events

    def migrate(self, stored: StoredFields) -> None:
        stored.fill(self, "judge.gaps.", has_events="judge.gaps.has_news")
