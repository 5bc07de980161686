"""Notices features that stop reporting or turn mostly missing, and that start again.

Both tests are cumulative sums. The first adds 1 for each missing value, and takes off two usual intervals
for each value, so it grows only while under about a third of the usual values come. The second is the log
likelihood ratio of the usual rate of values against the rate during the gap.
"""

from collections.abc import Sequence

import numpy as np

from driftnest.core.compiled import F32, I64, U8, Parameters, array, kernel, link, yield_to_python
from driftnest.core.interface.batch import as_moment
from driftnest.core.interface.events import DriftEvent, FeatureChange, ModelEvent, Moment
from driftnest.core.interface.stage import Stage
from driftnest.core.interface.stored import StoredFields
from driftnest.core.interface.wording import when
from driftnest.core.preprocess.event_time import EventTimeTracker

# Python turns STOPPED, RESUMED and DESELECTED into events.
UNSEEN, REPORTING, STOPPED, SILENT, RESUMED, DESELECTED = range(6)
# Stretches of points: since the deficit was last 0, and since the last value.
LOW, EMPTY = range(2)
POINTS, OFFSET, TIME = range(3)


class GapParameters(Parameters):
    part_of_period: float = 0.25  # the deficit that is a gap
    intervals: int = 14  # and for a feature that reports only now and then, this many of its usual intervals
    value_worth: float = 2.0  # usual intervals that a value takes off the deficit
    least_values: int = 4  # before a feature counts as reporting, at first and after a gap
    evidence: float = 12.0  # the log likelihood ratio that ends a gap
    highest_rate: float = 0.9  # of values, that a feature is expected to return to


class GapMonitor(Stage):
    points: int = 0
    all_well: int = 0  # how many features there were when all of them were last reporting
    has_events: bool = False
    states: U8 = array("feature")
    # The usual rate of values comes from the points since `first_seen`, less gaps and the LOW stretch.
    first_seen: I64 = array("feature")
    missed: I64 = array("feature")
    deficit: F32 = array("feature")
    stretches: I64 = array("feature", 2, 3)  # the length of each, and its first offset and time
    low_values: I64 = array("feature")  # in the LOW stretch
    evidence: F32 = array("feature")
    comeback: I64 = array("feature")  # values since the evidence was last 0
    episodes: I64 = array("feature", fill=-1)  # the offset at which its gap was noticed, or the next free
    parameters: GapParameters
    event_time: EventTimeTracker = link()

    @kernel
    def prepare(self) -> None:
        values, settled = self.point.readings, self.point.missing_inputs == 0
        self.points += 1
        if settled and self.all_well == len(values):
            return
        for feature in range(len(values)):
            present, state = not np.isnan(values[feature]), self.states[feature]
            if state == UNSEEN:
                self.await_values(feature, present)
            elif state == SILENT:
                self.await_return(feature, present)
            elif state == DESELECTED:
                self.announce(feature, DESELECTED)
            elif not present or self.deficit[feature] > 0:
                self.watch(feature, present)
            derived = state == UNSEEN and not present  # if no input is missing
            settled &= derived or (self.states[feature] == REPORTING and self.deficit[feature] == 0)
        self.all_well = len(values) if settled else 0

    @kernel
    def await_values(self, feature: int, present: bool) -> None:
        if self.comeback[feature] == 0:
            self.first_seen[feature] = self.points
        else:
            self.missed[feature] += not present
        self.comeback[feature] += present
        if self.comeback[feature] >= self.parameters.least_values:
            self.states[feature] = REPORTING

    @kernel
    def watch(self, feature: int, present: bool) -> None:
        parameters = self.parameters
        self.extend(feature, present)
        interval = 1 / self.usual_rate(feature)
        deficit = self.deficit[feature] + (-parameters.value_worth * interval if present else 1.0)
        self.deficit[feature] = deficit
        patience = parameters.part_of_period * self.event_time.period_length
        if deficit <= 0:
            self.missed[feature] += self.stretches[feature, LOW, POINTS] - self.low_values[feature]
            self.clear(feature)
        elif deficit >= max(patience, parameters.intervals * interval):
            self.episodes[feature] = max(self.point.offset, self.episodes[feature] + 1)
            self.evidence[feature] = self.comeback[feature] = 0
            self.announce(feature, STOPPED)

    @kernel
    def await_return(self, feature: int, present: bool) -> None:
        usual = min(self.usual_rate(feature), self.parameters.highest_rate)
        low_values = self.low_values[feature] - self.comeback[feature]
        low = min((low_values + 0.5) / self.stretches[feature, LOW, POINTS], usual / 2)
        self.extend(feature, present)
        evidence = self.evidence[feature] + np.log(usual / low if present else (1 - usual) / (1 - low))
        self.evidence[feature] = max(evidence, 0.0)
        self.comeback[feature] = self.comeback[feature] + present if evidence > 0 else 0
        if evidence >= self.parameters.evidence and self.comeback[feature] >= self.parameters.least_values:
            self.first_seen[feature] += self.stretches[feature, LOW, POINTS]
            self.clear(feature)
            self.announce(feature, RESUMED)

    @kernel
    def usual_rate(self, feature: int) -> float:
        points = self.points + 1 - self.first_seen[feature] - self.stretches[feature, LOW, POINTS]
        return max(points - self.missed[feature], 1) / points

    @kernel
    def extend(self, feature: int, present: bool) -> None:
        for stretch in self.stretches[feature]:
            if stretch[POINTS] == 0 and self.states[feature] == REPORTING:
                stretch[OFFSET], stretch[TIME] = self.point.offset, self.point.time
            stretch[POINTS] += 1
        if present:
            self.stretches[feature, EMPTY, POINTS] = 0
            self.low_values[feature] += 1

    @kernel
    def clear(self, feature: int) -> None:
        self.deficit[feature] = self.low_values[feature] = self.stretches[feature, LOW, POINTS] = 0

    @kernel
    def announce(self, feature: int, state: int) -> None:
        self.states[feature], self.has_events = state, True
        yield_to_python(self)

    def drop_features(self, features: list[int]) -> None:
        """They raise no gap, and an open one ends at the next point."""
        has_gap = np.isin(self.states[features], (SILENT, DESELECTED))
        self.states[features], self.all_well = np.where(has_gap, DESELECTED, UNSEEN), 0
        for counts in (self.comeback, self.missed, self.deficit, self.low_values):
            counts[features] = 0
        self.stretches[features, LOW, POINTS] = 0

    def restart_stream(self) -> None:
        """A feature that was in a gap is awaited as if it were new."""
        self.drop_features(np.flatnonzero(self.states != REPORTING).tolist())
        self.states[self.states != REPORTING], self.episodes[:] = UNSEEN, -1
        self.deficit[:] = self.low_values[:] = self.stretches[:] = 0

    def take_events(self, names: Sequence[str], at: Moment) -> Sequence[ModelEvent]:
        if not self.has_events:
            return ()
        self.has_events = False
        changed = np.flatnonzero(np.isin(self.states, (STOPPED, RESUMED, DESELECTED))).tolist()
        return [self._event(feature, names[feature], at) for feature in changed]

    def _event(self, feature: int, name: str, at: Moment) -> DriftEvent:
        low, empty = self.stretches[feature]
        stopped, deselected = self.states[feature] == STOPPED, self.states[feature] == DESELECTED
        self.states[feature] = SILENT if stopped else UNSEEN if deselected else REPORTING
        if stopped and 2 * empty[POINTS] > low[POINTS]:  # The earlier part was only the usual misses.
            self.missed[feature] += low[POINTS] - empty[POINTS] - self.low_values[feature]
            low[:], self.low_values[feature] = empty, 0
        since, silent = as_moment(low[OFFSET], low[TIME]), low[OFFSET] == empty[OFFSET]
        if deselected:
            summary = f"{name} is no longer one of the features, which ends its gap since {when(since)}."
        elif not stopped:
            summary = f"{name} is reporting again, after a gap since {when(since)}."
        elif silent:
            summary = f"{name} has had no value since {when(since)}."
        else:
            share = 1 - self.low_values[feature] / low[POINTS]
            summary = f"{name} has been missing from {share:.0%} of points since {when(since)}."
        return DriftEvent(
            type="data.gap" if stopped else "data.restored",
            at=at,
            summary=summary,
            episode=int(self.episodes[feature]),
            since=since,
            causes=("silent_feature" if silent else "sparse_feature",),
            severity="high" if silent else "medium",
            features=(FeatureChange(name, None, None),),
            feature=name,
        )

    def migrate(self, stored: StoredFields) -> None:
        """Format 1 kept only the EMPTY stretch."""
        stored.fill(self, "judge.gaps.", has_events="judge.gaps.has_news")
        run, since = stored.take("judge.gaps.run"), stored.take("judge.gaps.since")
        run = np.where(self.states == UNSEEN, 0, np.maximum(run, self.states == SILENT))
        self.deficit[:] = run
        self.stretches[:] = np.column_stack([run, since])[:, None]
