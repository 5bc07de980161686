"""The stage that judges drift: it passes each point to the tests, and tells of their episodes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from driftnest.core.cluster.period_stats import PeriodStats
from driftnest.core.cluster.registry import ClusterRegistry
from driftnest.core.compiled import I64, kernel, link, yield_to_python
from driftnest.core.drift.calendar import DAY, DAYS_KEPT, NO_HOUR, WEEK
from driftnest.core.drift.cusums import LEAST_SHARE, POINTS, SHARE
from driftnest.core.drift.episodes import LASTING, Episodes
from driftnest.core.drift.explain import Explainer
from driftnest.core.drift.groups import Groups
from driftnest.core.drift.kinds import (
    ALL_KINDS,
    BLOCK,
    LEVEL,
    PLAIN_KINDS,
    RAW,
    RELATION,
    SCALES,
    STEP,
    window_length,
)
from driftnest.core.drift.migration import Format1
from driftnest.core.drift.parameters import DriftParameters
from driftnest.core.drift.precedents import Precedents
from driftnest.core.drift.reference import EFFECT_SCALE, Reference
from driftnest.core.drift.relations import MOST_PARTNERS
from driftnest.core.drift.routine import HOURS_KEPT, Routine
from driftnest.core.drift.shares import Shares
from driftnest.core.drift.signals import Signals
from driftnest.core.drift.window_tests import LAG, WindowTests
from driftnest.core.drift.windows import Windows
from driftnest.core.interface.batch import NO_TIME
from driftnest.core.interface.events import DriftEvent, ModelEvent, Moment
from driftnest.core.interface.feature_names import FeatureNames
from driftnest.core.interface.stage import CALM, SUSPECTED, SUSTAINED, TEMPORARY, UNSETTLED, Stage
from driftnest.core.interface.stored import StoredFields
from driftnest.core.preprocess.event_time import HOUR, EventTimeTracker
from driftnest.core.preprocess.scaling import Scaler
from driftnest.core.settings import ModelSettings

SAME_STEPS = 0.2  # how far, relatively, the steps of a feature that has only shifted may differ
FIRST_HOURS = 12  # that a stream must outlast to be given a calendar


@dataclass(frozen=True)
class Readiness:
    """What the detector can judge so far."""

    ready: bool
    windows: tuple[int, ...]  # the lengths, in points, of the windows that it judges
    cycles: tuple[str, ...]  # "day" and "week", if the stream follows them
    period: int  # in points. A change is sustained after three, and temporary after one without it.
    period_given: bool
    correlation_time: int  # how many points are worth one independent point; 0 until that is known


class DriftDetector(Stage):
    period_given: bool = False
    wants_room: bool = False
    unsettled: bool = False  # whether an episode was open at the end of the last period
    sustained: bool = False  # whether one has been sustained since
    parameters: DriftParameters
    signals: Signals
    windows: Windows
    reference: Reference
    routine: Routine
    tests: WindowTests
    groups: Groups
    episodes: Episodes
    shares: Shares
    precedents: Precedents
    event_time: EventTimeTracker = link()
    scaler: Scaler = link()
    registry: ClusterRegistry = link()
    stats: PeriodStats = link()

    def configure(self, settings: ModelSettings, names: FeatureNames) -> None:
        self.period_given = settings.period.given
        self.shares.configure(settings)
        self.reference.configure(settings.sensitivity)
        self._make_room()

    def add_features(self, first: int) -> None:
        self.groups.redraw(self.windows.age)

    def restart_stream(self) -> None:
        episodes, signals = self.episodes, self.signals
        while episodes.count > 0:
            self._close(episodes.count - 1, learning=False)
        self.reference.end_episode(self.windows.age)
        self.groups.cusums.end_episode(learning=False)
        episodes.next_id, self.precedents.count, self.unsettled, self.sustained = 0, 0, False, False
        signals.previous_levels[:], signals.calendar.hour, self.routine.hour = np.nan, NO_HOUR, NO_HOUR

    def is_ready(self) -> bool:
        """False while the reference is so young that it sees only gross changes."""
        if self.shares.by_thresholds:
            return self.shares.periods > 0
        counts = self.reference.counts[EFFECT_SCALE : EFFECT_SCALE + 1, LEVEL]
        return bool(counts.max(initial=0) * BLOCK**EFFECT_SCALE >= self.parameters.few_points)

    def readiness(self) -> Readiness:
        known = self.reference.counts[:, LEVEL] >= self.parameters.least_windows
        judged = known.any(axis=1) & (not self.shares.by_thresholds)
        return Readiness(
            ready=self.is_ready(),
            windows=tuple((BLOCK ** np.flatnonzero(judged)).tolist()),
            cycles=self.signals.calendar.cycles(),
            period=round(self.episodes.period),
            period_given=self.period_given,
            correlation_time=round(self.tests.correlation_time),
        )

    def episode_of(self, features: I64) -> int | None:
        """The oldest open episode in which one of these features has passed a limit."""
        episodes = self.episodes
        found = np.flatnonzero(episodes.marks[: episodes.count, :, features].any(axis=(1, 2)))
        return int(episodes.ids[found[0]]) if len(found) else None

    @kernel
    def learn(self) -> None:
        point, windows, signals, episodes = self.point, self.windows, self.signals, self.episodes
        hour = NO_HOUR if point.time == NO_TIME else (point.time + self.event_time.utc_offset) // HOUR
        self.choose_time_scales()
        sums, counts = windows.add_point(point.offset, point.time)
        signals.calendar.predict(hour)
        signals.extract(point.values, point.stuck, sums, counts)
        if hour != NO_HOUR:
            self.routine.add(hour, signals.levels, not point.frozen)
        if windows.age % BLOCK == 0:
            if len(point.values) > 1:
                signals.end_block(sums, counts, self.is_learning())
            windows.close_blocks()
        if episodes.count > 0:
            episodes.tally(sums, counts)
            self.shares.count(point.slot)
        if not self.shares.by_thresholds:
            self.tests.test(point.offset)
            self.test_groups()
            self.check_episodes()
        if hour != NO_HOUR and not point.frozen:
            signals.calendar.add(hour, sums[LEVEL], counts[LEVEL], self.is_learning())
        if self.is_learning():
            self.tests.learn_relations()
            if windows.age % BLOCK == 0:
                self.tests.learn_windows()
        if windows.age % LAG == 0:
            self.tests.revise_limits(self.is_learning())
        if self.needs_room():
            self.wants_room = True
            yield_to_python(self)

    @kernel
    def is_learning(self) -> bool:
        return self.episodes.count == 0 and not self.point.frozen

    @kernel
    def choose_time_scales(self) -> None:
        """Unless it is given, the period covers two correlation times, and a day if there is a cycle."""
        calendar, event_time = self.signals.calendar, self.event_time
        day = calendar.points_per_day if calendar.any_cycle else 0.0
        found = 0.0 if self.period_given else max(2 * self.tests.correlation_time, day)
        self.episodes.period = max(event_time.period_length, event_time.points, found)
        self.signals.relations.least_memory = WEEK / DAY * calendar.points_per_day
        self.reference.memory = max(self.parameters.memory, DAYS_KEPT * calendar.points_per_day)

    @kernel
    def test_groups(self) -> None:
        """In a single feature, the windows see all that groups would."""
        groups, cusums, values, age = self.groups, self.groups.cusums, self.signals.values, self.windows.age
        beyond = groups.count > 0 and groups.observe(values, self.point.cluster, age, self.is_learning())
        if beyond and self.episodes.count == 0 and cusums.review():
            share = 1 if cusums.lead_column == SHARE else max(groups.shares[cusums.lead_group], LEAST_SHARE)
            self.tests.open_after(self.point.offset, cusums.lead[POINTS] / share)
        if age >= groups.next_draw and len(values) > 1 and self.is_learning():
            groups.collect(values, age)

    @kernel
    def check_episodes(self) -> None:
        episodes = self.episodes
        for episode in range(episodes.count):
            if self.windows.age >= episodes.due[episode]:
                first = episode == 0
                clearest = episodes.check(episode, first and self.groups.cusums.review())
                if first and (clearest or episodes.news[episode] == SUSTAINED):
                    self.shares.note(self.registry)

    @kernel
    def needs_room(self) -> bool:
        calendar, scales = self.signals.calendar, len(self.windows.sums)
        if scales < SCALES and self.windows.age + 1 >= window_length(scales):
            return True
        if self.routine.is_fast and len(self.routine.means) == 0:
            return True
        if len(calendar.means) == 0:
            return calendar.hours >= FIRST_HOURS
        return calendar.any_cycle and self.episodes.count == 0 and len(self.reference.usual) < ALL_KINDS

    @kernel
    def judge_period(self) -> int:
        if self.shares.by_thresholds:
            self.apply_thresholds()
        episodes, unsettled, sustained, still_open = self.episodes, self.unsettled, self.sustained, False
        for episode in range(episodes.count):
            sustained |= episodes.news[episode] == SUSTAINED
            still_open |= episodes.news[episode] in (CALM, SUSPECTED)
        self.unsettled, self.sustained = still_open and not sustained, False
        if sustained:
            return SUSTAINED
        if still_open:
            return UNSETTLED if unsettled else SUSPECTED
        if not (unsettled or self.point.frozen):
            self.shares.learn(self.stats, self.registry)
        return TEMPORARY if unsettled else CALM

    @kernel
    def apply_thresholds(self) -> None:
        """The UIClust paper's rule: three drifted periods in a row are sustained."""
        episodes, drifted = self.episodes, self.shares.passes_thresholds(self.stats, self.registry)
        if episodes.count > 0:
            episodes.streaks[0] += 1
            verdict = TEMPORARY if not drifted else SUSTAINED if episodes.streaks[0] == LASTING - 1 else CALM
            episodes.close_stretch(0, drifted, drifted, verdict)
        elif drifted:
            start = self.windows.age - float(self.event_time.points)
            episodes.open(
                self.point.offset, self.windows.nearest_boundary(start, self.reference.start), RAW, 0
            )
            self.shares.count_period(self.stats)
        if drifted:
            self.shares.note(self.registry)

    def take_events(self, names: FeatureNames, at: Moment) -> Sequence[ModelEvent]:
        events = self._tell(names, at) if self.episodes.has_news else []
        if self.wants_room:
            self._make_room()
        if self.groups.wants_room:
            self.groups.make_room(self.windows.age)
        return events

    def _tell(self, names: FeatureNames, at: Moment) -> list[DriftEvent]:
        episodes, events, frozen = self.episodes, [], self.point.frozen
        explainer = Explainer(episodes, self.groups, self.shares, self.precedents, names)
        episodes.has_news = False
        for episode, news in reversed(list(enumerate(episodes.news.tolist()))):
            if news != CALM:
                events.append(explainer.event(episode, news, at))
                episodes.news[episode] = CALM
            if news == SUSTAINED and frozen:
                episodes.hold(episode)
            elif news == SUSTAINED:
                self._adopt(episode)
            elif news == TEMPORARY:
                self._close(episode, learning=not frozen)
        return events

    def _close(self, episode: int, learning: bool) -> None:
        episodes, reference, groups, age = self.episodes, self.reference, self.groups, self.windows.age
        if episodes.count == 1:
            if learning:
                reference.habituate()
            reference.end_episode(max(age - round(episodes.period), episodes.opened[episode]))
        if groups.sampled > 0:  # Its sample may hold the start of the change.
            groups.redraw(age)
        if episode == 0:
            groups.cusums.end_episode(learning)
            self.shares.counts[:] = self.shares.points = 0
        episodes.remove(episode)

    def _adopt(self, episode: int) -> None:
        """Take a change as the new normal, by learning afresh the features that it touched."""
        episodes, reference, signals, age = self.episodes, self.reference, self.signals, self.windows.age
        marks, usual = episodes.marks[episode], episodes.means(episode)
        changed = marks.any(axis=0)
        same_steps = abs(usual[STEP] - reference.usual[STEP]) <= SAME_STEPS * reference.usual[STEP]
        covered = episodes.count == 1 and reference.start <= episodes.began[episode]
        if covered:
            reference.cover_episode(np.where(changed, usual, np.nan), marks[STEP] < 0)
        usual[RELATION:] = 0  # Their models learn the change.
        reference.move_to(usual, changed, changed & same_steps & covered, episodes.period)
        self._close(episode, learning=False)
        self.groups.redraw(age)
        signals.calendar.forget(changed)
        self.reference.start, signals.relations.blocks = age, 0
        self.sustained, self.shares.periods = self.unsettled, 0

    def _make_room(self) -> None:
        """A model takes memory only for what its stream has reached."""
        calendar, age, width = self.signals.calendar, self.windows.age, len(self.signals.values)
        scales = 2 if age + 1 < BLOCK**2 else 4 if age + 1 < BLOCK**4 else SCALES
        has_cycle = calendar.any_cycle and self.episodes.count == 0 and len(self.reference.usual) < ALL_KINDS
        self.wants_room = False
        self.resize(
            scale=max(scales, len(self.windows.sums)),
            partner=min(width, MOST_PARTNERS) * (scales > 2),
            column=width + 1,
            hour=(DAY + WEEK) * (calendar.hours >= FIRST_HOURS),
            past_hour=HOURS_KEPT * self.routine.is_fast,
        )
        if has_cycle:
            self.resize(kind=ALL_KINDS, row=ALL_KINDS + 1)
            for rows in (self.windows.sums, self.windows.counts):
                rows[:, :, RAW], rows[:, :, PLAIN_KINDS] = rows[:, :, PLAIN_KINDS], 0

    def migrate(self, stored: StoredFields) -> None:
        stored.fill(self.precedents, "judge.precedents.")
        stored.fill(self.shares, "judge.shares.", registry_changes="judge.shares.roster_changes")
        earlier = Format1(stored, self.scaler, self.event_time)
        self.unsettled, self.period_given, self.windows.age = earlier.has_episode, True, earlier.age
        self.resize(scale=SCALES, group=earlier.groups, sample=0, episode=1 + earlier.has_episode)
        self._make_room()
        earlier.fill(self.episodes, self.groups)
