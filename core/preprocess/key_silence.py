"""Notices keys that fall silent while their partition's event time goes on."""

from driftnest.core.compiled import F64, I64, U8, Parameters, State, array, kernel
from driftnest.core.interface.batch import NO_TIME, as_moment
from driftnest.core.interface.events import DriftEvent, Moment
from driftnest.core.interface.wording import when
from driftnest.core.preprocess.event_time import LEAST_LATENESS, TimeParameters, typical_step

UNKNOWN = -1  # in place of a key's number
FREE, REPORTING, FELL_SILENT, SILENT, RESUMED, ABANDONED = range(6)


class SilenceParameters(Parameters):
    least_steps_seen: int = 3  # before a key has a usual step
    # A key is silent after the longest of these and a minute.
    silent_steps: int = 6
    silent_periods: float = 0.5


class KeySilenceMonitor(State):
    """Silence is measured in `elapsed`: event time, less the stretches when no key reported."""

    AXES = {"key": 4}

    period_points: int = 0
    period_span: int = 0
    retention: int = 0  # 0 keeps keys for ever
    elapsed: float = 0.0
    newest: int = NO_TIME
    previous: int = NO_TIME
    before_leap: int = NO_TIME
    step: float = 0.0  # the usual time between two points of one key
    until_check: int = 0
    states: U8 = array("key")
    points: I64 = array("key")
    seen_at: F64 = array("key")  # `elapsed` at the key's last point
    steps: F64 = array("key")
    last_times: I64 = array("key", fill=NO_TIME)
    last_offsets: I64 = array("key")
    gap_offsets: I64 = array("key")  # where the open gap was noticed
    parameters: SilenceParameters
    time_parameters: TimeParameters

    @kernel
    def scan(self, keys: I64, times: I64, offsets: I64, start: int) -> int:
        """Follow points up to one whose key is UNKNOWN, or through one that changes a key's state.

        Returns that point, or the number of points.
        """
        for point in range(start, len(keys)):
            key, time = keys[point], times[point]
            if key == UNKNOWN:
                return point
            if key >= 0 and self.see(key, time, offsets[point]):
                return point
        return len(keys)

    @kernel
    def see(self, key: int, time: int, offset: int) -> bool:
        if self.states[key] == FREE:
            self.states[key], self.points[key], self.steps[key] = REPORTING, 0, 0.0
            self.last_times[key] = NO_TIME
        if time != NO_TIME:
            self.advance(time)
        self.seen_at[key] = self.elapsed
        if self.states[key] == SILENT:
            self.states[key] = RESUMED
            return True
        if self.last_times[key] != NO_TIME and time > self.last_times[key]:
            step = float(time - self.last_times[key])
            self.steps[key] = typical_step(self.steps[key], step, self.time_parameters)
            self.step = typical_step(self.step, step, self.time_parameters)
            self.points[key] += 1
        self.last_times[key], self.last_offsets[key] = time, offset
        self.until_check -= 1
        return self.until_check <= 0 and self.check()

    @kernel
    def advance(self, time: int) -> None:
        """Two points must confirm a time, and a leap is taken back if the stream resumes before it."""
        confirmed, self.previous = min(time, self.previous), time
        before = self.before_leap
        if self.newest == NO_TIME:
            self.newest = confirmed
        elif confirmed > self.newest:
            step, most = confirmed - self.newest, self.time_parameters.leap_steps * self.step
            if step > most:
                self.before_leap = self.newest
            self.elapsed += min(step, most)
            self.newest = confirmed
        elif before != NO_TIME and confirmed >= before and 0 <= time - before < self.newest - time:
            self.newest, self.before_leap = time, NO_TIME

    @kernel
    def check(self) -> bool:
        self.until_check = max(4, len(self.states) // 4)
        changed, parameters = False, self.parameters
        for key in range(len(self.states)):
            state, silence, step = self.states[key], self.elapsed - self.seen_at[key], self.steps[key]
            period = self.period_span + self.period_points * step
            patience = max(parameters.silent_periods * period, parameters.silent_steps * step, LEAST_LATENESS)
            if state != FREE and 0 < self.retention < silence:
                self.states[key], changed = ABANDONED, True
            elif (
                state == REPORTING and self.points[key] >= parameters.least_steps_seen and silence > patience
            ):
                self.states[key], changed = FELL_SILENT, True
        return changed

    def report(self, key: int, name: str, at: Moment) -> DriftEvent:
        """The event for a key that FELL_SILENT or RESUMED, which then counts as told."""
        since = as_moment(self.last_offsets[key], self.last_times[key])
        resumed = self.states[key] == RESUMED
        if resumed:
            self.states[key], self.last_offsets[key] = REPORTING, at.offset
            self.last_times[key] = NO_TIME if at.time is None else at.time
            summary = f"{name} is reporting again, after a silence since {when(since)}."
        else:
            self.states[key], self.gap_offsets[key] = SILENT, at.offset
            summary = f"{name} has sent nothing since {when(since)}, while other keys go on."
        return DriftEvent(
            type="data.restored" if resumed else "data.gap",
            at=at,
            summary=summary,
            episode=int(self.gap_offsets[key]),
            since=since,
            causes=("silent_key",),
        )
