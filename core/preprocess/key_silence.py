"""Notices keys that fall silent while their partition's event time goes on."""

from driftnest.core.compiled import F64, I64, U8, Parameters, State, array, kernel
from driftnest.core.interface.batch import NO_TIME, as_moment
from driftnest.core.interface.events import DriftEvent, Moment
from driftnest.core.interface.stored import StoredFields
from driftnest.core.interface.wording import when
from driftnest.core.preprocess.event_time import LEAST_LATENESS, TimeParameters, typical_step
from driftnest.core.preprocess.watermark import Watermark

# In place of a key's number: not yet looked up, a point to ignore, and one that only moves the time on.
UNKNOWN, REJECTED, OVER_LIMIT = -1, -2, -3
FREE, REPORTING, FELL_SILENT, SILENT, RESUMED, ABANDONED = range(6)
KEPT_PAUSES = 8


class SilenceParameters(Parameters):
    least_steps_seen: int = 3  # before a key has a usual step
    # A key is silent after the longest of these and a minute.
    silent_steps: int = 6
    silent_periods: float = 0.5
    pause_periods: float = 0.125  # A pause of all keys is longer than this, and than `silent_steps`.
    retention_step: float = 0.125  # the share of the retention that a pause of all keys counts for


class KeySilenceMonitor(State):
    """Raises a gap for a key that misses its usual steps, and marks keys that outlive their retention."""

    AXES = {"key": 4}

    period_points: int = 0
    period_span: int = 0
    retention: int = 0  # 0 keeps keys for ever
    until_check: int = 0  # in points
    checked_at: float = 0.0  # on the retention clock
    states: U8 = array("key")
    points: I64 = array("key")
    seen_at: F64 = array("key")  # the gap clock at the key's last point
    retained_at: F64 = array("key")  # the retention clock at that point
    steps: F64 = array("key")
    last_times: I64 = array("key", fill=NO_TIME)
    last_offsets: I64 = array("key")
    gap_offsets: I64 = array("key")  # where the open gap was noticed
    paused_from: int = NO_TIME  # a pause of all keys that has just ended, until `note_pause` takes it
    pauses: I64 = array(KEPT_PAUSES, 3)  # the latest first: its start, its end, and whether it has been told
    gap_clock: Watermark
    retention_clock: Watermark
    parameters: SilenceParameters
    time_parameters: TimeParameters

    @kernel
    def scan(self, keys: I64, times: I64, offsets: I64, start: int) -> int:
        """Follow points up to one whose key is UNKNOWN, or through one that changes a state or ends a pause.

        Returns that point, or the number of points.
        """
        for point in range(start, len(keys)):
            key, time = keys[point], times[point]
            if key == UNKNOWN:
                return point
            if key == OVER_LIMIT:
                self.advance(time)
                if self.check():
                    return point
            if (key >= 0 and self.see(key, time, offsets[point])) or self.paused_from != NO_TIME:
                return point
        return len(keys)

    @kernel
    def see(self, key: int, time: int, offset: int) -> bool:
        if self.states[key] == FREE:
            self.states[key], self.points[key], self.steps[key] = REPORTING, 0, 0.0
            self.last_times[key] = NO_TIME
        self.advance(time)
        self.seen_at[key], self.retained_at[key] = self.gap_clock.elapsed, self.retention_clock.elapsed
        if self.states[key] == SILENT:
            self.states[key] = RESUMED
            return True
        if self.last_times[key] != NO_TIME and time > self.last_times[key]:
            step = float(time - self.last_times[key])
            self.steps[key] = typical_step(self.steps[key], step, self.time_parameters)
            self.gap_clock.learn_step(step)
            self.retention_clock.learn_step(step)
            self.points[key] += 1
        self.last_times[key], self.last_offsets[key] = time, offset
        return self.check()

    @kernel
    def advance(self, time: int) -> None:
        if time != NO_TIME:
            # Keys that send once have no usual step, and those that send in bursts have a tiny one.
            self.retention_clock.least_leap = self.retention * self.parameters.retention_step
            self.retention_clock.advance(time)
            before, usual = self.gap_clock.newest, self.gap_clock.step
            if (
                self.gap_clock.advance(time) > self.patience(usual, self.parameters.pause_periods)
                and usual > 0
            ):
                self.paused_from = before

    @kernel
    def patience(self, step: float, periods: float) -> float:
        period = self.period_span + self.period_points * step
        return max(periods * period, self.parameters.silent_steps * step, LEAST_LATENESS)

    @kernel
    def check(self) -> bool:
        """Now and then, look at every key. Returns whether any has changed its state."""
        self.until_check -= 1
        now, parameters = self.retention_clock.elapsed, self.parameters
        overdue = 0 < self.retention * parameters.retention_step < now - self.checked_at
        if self.until_check > 0 and not overdue:
            return False
        self.until_check, self.checked_at = max(4, len(self.states) // 4), now
        changed = False
        for key in range(len(self.states)):
            state, patience = self.states[key], self.patience(self.steps[key], parameters.silent_periods)
            silence = self.gap_clock.elapsed - self.seen_at[key]
            if state != FREE and 0 < self.retention < now - self.retained_at[key]:
                self.states[key], changed = ABANDONED, True
            elif (
                state == REPORTING and self.points[key] >= parameters.least_steps_seen and silence > patience
            ):
                self.states[key], changed = FELL_SILENT, True
        return changed

    def migrate(self, stored: StoredFields) -> None:
        """Format 1 had one clock, whose fields were the monitor's own."""
        stored.fill(self, retained_at="seen_at")
        for clock in (self.gap_clock, self.retention_clock):
            stored.fill(clock, "", elapsed_before_leap="elapsed")

    def note_pause(self, keys: int) -> None:
        """Remember the pause that `scan` stopped at, if there is one and it was shared by several `keys`."""
        if self.paused_from != NO_TIME and keys > 1:
            self.pauses[1:] = self.pauses[:-1].copy()
            self.pauses[0] = self.paused_from, self.gap_clock.newest, False
        self.paused_from = NO_TIME

    def pause_behind(self, start: int, end: int) -> I64 | None:
        """The row of `pauses` that is much the same as this silence of one key."""
        for pause in self.pauses:
            if 2 * (min(end, pause[1]) - max(start, pause[0])) > max(end - start, pause[1] - pause[0]):
                return pause
        return None

    def silence_of(self, key: int) -> tuple[int, int]:
        """The span of event time that counts against a key."""
        return self.gap_clock.newest - int(self.gap_clock.elapsed - self.seen_at[key]), self.gap_clock.newest

    def excuse(self, key: int) -> None:
        """Let the silence of a key that FELL_SILENT count from now."""
        self.states[key], self.seen_at[key] = REPORTING, self.gap_clock.elapsed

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
            severity="high",
        )
