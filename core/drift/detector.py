"""The stage that judges drift."""

from collections.abc import Sequence

from driftnest.core.cluster.period_stats import PeriodStats
from driftnest.core.cluster.registry import ClusterRegistry
from driftnest.core.compiled import F32, kernel, link
from driftnest.core.drift.explain import drift_event
from driftnest.core.drift.judge import Judge
from driftnest.core.interface.events import ModelEvent, Moment
from driftnest.core.interface.stage import CALM, Stage
from driftnest.core.interface.stored import StoredFields
from driftnest.core.preprocess.event_time import EventTimeTracker
from driftnest.core.preprocess.scaling import Scaler
from driftnest.core.settings import ModelSettings


class DriftDetector(Stage):
    judge: Judge
    event_time: EventTimeTracker = link()
    scaler: Scaler = link()
    registry: ClusterRegistry = link()
    stats: PeriodStats = link()

    def configure(self, settings: ModelSettings, names: Sequence[str]) -> None:
        self.judge.configure(settings)

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        self.judge.survey.rescale(factor, shift)

    @kernel
    def learn(self) -> None:
        point = self.point
        if point.scaled:
            self.judge.observe(point.row, point.complete, point.slot, self.event_time.period_length)

    @kernel
    def judge_period(self) -> int:
        return self.judge.close_period(self.stats, self.registry, self.scaler, self.event_time)

    def take_events(self, names: Sequence[str], at: Moment) -> Sequence[ModelEvent]:
        judge, scaler = self.judge, self.scaler
        events = [] if judge.news == CALM else [drift_event(judge, scaler, names, at)]
        judge.catch_up(scaler)
        survey = judge.survey
        self.resize(signal=survey.signal_room, sample=survey.sample_room)
        return events

    def migrate(self, stored: StoredFields) -> None:
        stored.fill(self, "", **{"judge.shares.registry_changes": "judge.shares.roster_changes"})
