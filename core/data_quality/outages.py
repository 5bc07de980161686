"""Notices that the whole stream was silent. Event time stands still meanwhile, so this is told at the end."""

from collections.abc import Sequence

from driftnest.core.compiled import F64, Parameters, array, kernel, link, yield_to_python
from driftnest.core.interface.batch import NO_TIME, as_moment
from driftnest.core.interface.events import DriftEvent, DriftEventType, ModelEvent, Moment
from driftnest.core.interface.stage import Stage
from driftnest.core.interface.wording import duration, when
from driftnest.core.preprocess.event_time import LEAST_LATENESS, EventTimeTracker
from driftnest.core.preprocess.watermark import Watermark


class OutageParameters(Parameters):
    # An outage is longer than both of these, and than a minute.
    part_of_period: float = 0.25
    steps: int = 14
    # A silence is routine, as nights are to an office, if two that were at least
    similar: float = 0.5  # this part of its length are remembered.
    memory: float = 30.0  # A silence is remembered for this many times its length.


class OutageMonitor(Stage):
    newest_offset: int = 0  # of the last point that was not past the watermark
    previous_offset: int = 0
    told_until: int = NO_TIME  # silence up to this time has been told as a silent key
    has_event: bool = False
    episode: int = -1  # the last outage's
    since_offset: int = 0
    since_time: int = NO_TIME
    lengths: F64 = array(2)  # of the silences that will be remembered longest
    remembered_until: F64 = array(2, fill=NO_TIME)
    watermark: Watermark
    parameters: OutageParameters
    event_time: EventTimeTracker = link()

    @kernel
    def prepare(self) -> None:
        point, watermark = self.point, self.watermark
        if point.time == NO_TIME:
            return
        before, usual = watermark.newest, watermark.step
        step = watermark.advance(point.time)
        if step > 0:
            watermark.learn_step(step)
            silence = usual > 0 and step > self.patience(usual)
            if silence and self.is_unusual(step, before) and before >= self.told_until:
                self.has_event, self.since_offset, self.since_time = True, self.newest_offset, before
                yield_to_python(self)
            self.newest_offset = self.previous_offset
        if point.time <= watermark.newest:
            self.newest_offset = point.offset
        self.previous_offset = point.offset

    @kernel
    def patience(self, usual_step: float) -> float:
        event_time, parameters = self.event_time, self.parameters
        period = event_time.period_span + event_time.period_points * usual_step
        return max(parameters.part_of_period * period, parameters.steps * usual_step, LEAST_LATENESS)

    @kernel
    def is_unusual(self, length: float, start: int) -> bool:
        """Whether a silence is not routine. Remembers it."""
        lengths, until = self.lengths, self.remembered_until
        sooner = int(until[1] < until[0])
        routine = start <= until[sooner] and min(lengths[0], lengths[1]) >= self.parameters.similar * length
        if start + self.parameters.memory * length > until[sooner]:
            lengths[sooner], until[sooner] = length, start + self.parameters.memory * length
        return not routine

    def restart_stream(self) -> None:
        self.watermark.restart()
        self.episode, self.told_until, self.remembered_until[:] = -1, NO_TIME, NO_TIME

    def take_events(self, names: Sequence[str], at: Moment) -> Sequence[ModelEvent]:
        if not self.has_event:
            return ()
        self.has_event, self.episode = False, max(at.offset, self.episode + 1)
        since, end = as_moment(self.since_offset, self.since_time), self.watermark.newest
        length = duration(end - self.since_time)
        summaries: dict[DriftEventType, str] = {
            "data.gap": f"There were no points for {length} after {when(since)}.",
            "data.restored": f"Points are coming again from {when(Moment(at.offset, end))}, after {length}.",
        }
        return [
            DriftEvent(
                type=kind,
                at=at,
                summary=summary,
                episode=self.episode,
                since=since,
                causes=("outage",),
                severity="high",
            )
            for kind, summary in summaries.items()
        ]
