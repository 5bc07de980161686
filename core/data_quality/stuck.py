"""Notices a feature that repeats one value for far longer than it ever has."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from driftnest.core.compiled import F32, F64, I64, U8, Parameters, array, kernel, link, yield_to_python
from driftnest.core.drift import DriftDetector
from driftnest.core.interface.batch import NO_TIME, as_moment
from driftnest.core.interface.events import DriftEvent, FeatureChange, ModelEvent, Moment
from driftnest.core.interface.feature_names import FeatureNames
from driftnest.core.interface.stage import Stage
from driftnest.core.interface.wording import when

MOVING, STICKING, STUCK, FREED = range(4)  # Python turns STICKING and FREED into events.
OPENED_AT, TOLD_UNDER, IN_DRIFT = range(3)  # an offset, a feature, and 1 or 0
SIGNS = 1.0, -1.0
MOST_NAMED, MOST_LISTED = 3, 8  # features, in an event's summary and in its `features`


class StuckParameters(Parameters):
    least_runs: int = 100  # changes of value before a feature's runs are judged, at first and after it stuck
    least_run: int = 8
    times_longest: float = 4.0  # how many times the longest earlier run
    surprise: float = 20.0  # minus the log probability of the run, if repeats were independent


class StuckMonitor(Stage):
    """A run is a stretch of equal values. Features that stick from the same point are one episode.

    The drift detector does not see a stuck feature. But if it has already opened an episode on the jump to
    the stuck value, `data.stuck` is a step in that episode, and the detector sees it through.
    """

    has_events: bool = False
    repeating: int = 0  # features whose current run is over one value long
    next_id: int = 0  # Many points can share a record, and so an offset.
    previous_offset: int = 0
    previous_time: int = NO_TIME
    last: F64 = array("feature", fill=np.nan)
    # Its lowest and highest value, and whether it has repeated each, as rain and humidity do.
    extremes: F64 = array(2, "feature", fill=np.inf)  # times SIGNS
    rests: U8 = array(2, "feature")
    changes: F32 = array("feature")  # since it was last stuck
    repeats: F32 = array("feature")  # in runs that have ended
    run: I64 = array("feature")  # repeats in the current run
    longest: I64 = array("feature")
    since: I64 = array("feature", 2)  # the offset and time at which the current run began
    states: U8 = array("feature")
    episodes: I64 = array("feature", 3)
    parameters: StuckParameters
    drift: DriftDetector = link()

    @kernel
    def prepare(self) -> None:
        values, last, changes = self.point.readings, self.last, self.changes
        equal = 0
        for feature in range(len(values)):
            equal += values[feature] == last[feature]
        if equal + self.repeating > 0:
            for feature in range(len(values)):
                if values[feature] == last[feature]:
                    self.repeat(feature)
                elif self.run[feature] > 0 and not np.isnan(values[feature]):
                    self.end_run(feature)
        for feature in range(len(values)):
            value = last[feature] if np.isnan(values[feature]) else values[feature]
            changes[feature] += value > last[feature] or value < last[feature]
            last[feature] = value
        for side, sign in enumerate(SIGNS):
            extremes, rests = self.extremes[side], self.rests[side]
            for feature in range(len(values)):
                value = sign * values[feature]
                rests[feature] = 0 if value < extremes[feature] else rests[feature]
                extremes[feature] = value if value < extremes[feature] else extremes[feature]
        self.previous_offset, self.previous_time = self.point.offset, self.point.time
        if self.has_events:
            yield_to_python(self)

    @kernel
    def repeat(self, feature: int) -> None:
        parameters = self.parameters
        if self.run[feature] == 0:
            self.repeating += 1
            self.since[feature, 0], self.since[feature, 1] = self.previous_offset, self.previous_time
        self.run[feature] += 1
        run, longest = self.run[feature] + 1, self.longest[feature] + 1
        if self.states[feature] != MOVING or run < max(
            parameters.least_run, parameters.times_longest * longest
        ):
            return
        changes, repeats = self.changes[feature], self.repeats[feature] + 1.0
        if changes < parameters.least_runs:
            return
        side = self.extreme_at(feature)
        resting = side >= 0 and self.rests[side, feature]
        surprise = self.run[feature] * np.log(1 + changes / repeats)
        if surprise > parameters.surprise and not resting:
            self.states[feature], self.has_events = STICKING, True

    @kernel
    def end_run(self, feature: int) -> None:
        if self.states[feature] == STUCK:
            self.point.stuck[feature] = self.changes[feature] = self.repeats[feature] = 0
            self.states[feature], self.has_events = FREED, True
        else:
            self.longest[feature] = max(self.longest[feature], self.run[feature])
            self.repeats[feature] += self.run[feature]
            side = self.extreme_at(feature)
            if side >= 0:
                self.rests[side, feature] = 1
        self.run[feature] = 0
        self.repeating -= 1

    @kernel
    def extreme_at(self, feature: int) -> int:
        """The side whose extreme is the feature's last value, or -1."""
        for side, sign in enumerate(SIGNS):
            if sign * self.last[feature] == self.extremes[side, feature]:
                return side
        return -1

    def drop_features(self, features: list[int]) -> None:
        self.repeating -= int(np.count_nonzero(self.run[features]))
        self.last[features], self.run[features], self.point.stuck[features] = np.nan, 0, 0
        self.states[features] = np.where(self.states[features] >= STUCK, FREED, MOVING)
        self.has_events = True

    def restart_stream(self) -> None:
        self.last[:], self.states[:] = np.nan, MOVING
        self.repeating = self.next_id = self.run[:] = self.point.stuck[:] = 0

    def take_events(self, names: FeatureNames, at: Moment) -> Sequence[ModelEvent]:
        if not self.has_events:
            return ()
        self.has_events, starts = False, self.since[:, 0]
        changed = sorted({*starts[(self.states == STICKING) | (self.states == FREED)].tolist()})
        return [event for start in changed if (event := self._follow(starts == start, names, at))]

    def _follow(self, together: NDArray[np.bool_], names: FeatureNames, at: Moment) -> DriftEvent | None:
        """Open or end the episode of features whose runs began at one point."""
        states = self.states
        sticking, stuck, freed = (
            np.flatnonzero(together & (states == each)) for each in (STICKING, STUCK, FREED)
        )
        states[sticking], states[freed] = STUCK, MOVING
        for feature in freed.tolist():
            self.point.stuck[names.family(feature)] = 0
        if len(sticking) == 0:
            is_own = self.episodes[freed[0], IN_DRIFT] == 0
            return self._event(freed, names, at) if is_own and len(stuck) == 0 else None
        if earlier := [*stuck, *freed]:
            self.episodes[sticking] = self.episodes[earlier[0]]
        elif (drift := self.drift.episode_of(sticking)) is not None and drift < at.offset:
            self.episodes[sticking] = drift, sticking[0], 1
        else:
            self.next_id = max(at.offset, self.next_id) + 1
            self.episodes[sticking] = self.next_id - 1, sticking[0], 0
        for feature in sticking.tolist():
            self.point.stuck[names.family(feature)] = 1 - self.episodes[feature, IN_DRIFT]
        return None if earlier else self._event(sticking, names, at)

    def _event(self, features: I64, names: FeatureNames, at: Moment) -> DriftEvent:
        first, values = features[0], self.last[features].tolist()
        stuck, since = self.states[first] == STUCK, as_moment(*self.since[first].tolist())
        readings = [
            FeatureChange(names[feature], None, value if stuck else None)
            for feature, value in zip(features[:MOST_LISTED], values, strict=False)
        ]
        if stuck:
            others = [f"{name} at {value!r}" for name, _, value in readings[1:MOST_NAMED]]
            others += [f"{len(features) - MOST_NAMED:,} more"] * (len(features) > MOST_NAMED)
            rest = f", with {', '.join(others)}" if others else ""
            summary = f"{names[first]} is stuck at {values[0]!r} since {when(since)}{rest}."
        else:
            now = "is no longer read" if np.isnan(values[0]) else "is changing again"
            summary = f"{names[first]} {now}, after being stuck since {when(since)}."
        return DriftEvent(
            type="data.stuck" if stuck else "data.restored",
            at=at,
            summary=summary,
            episode=int(self.episodes[first, OPENED_AT]),
            since=since,
            causes=("stuck_feature",),
            severity="high",
            features=tuple(readings),
            feature=names[self.episodes[first, TOLD_UNDER]],
        )
