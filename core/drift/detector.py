"""The stage that judges drift: it passes each point to the tests, and opens and closes episodes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from driftnest.core.cluster.period_stats import PeriodStats
from driftnest.core.cluster.registry import ClusterRegistry
from driftnest.core.compiled import F32, F64, I64, array, kernel, link, yield_to_python
from driftnest.core.compiled.vectors import flat
from driftnest.core.drift.calendar import DAYS_KEPT, NO_HOUR
from driftnest.core.drift.cusums import GAINED, LEAST_SHARE
from driftnest.core.drift.episodes import LASTING, LATEST, WHOLE, Episodes
from driftnest.core.drift.explain import Explainer
from driftnest.core.drift.groups import FIRST_SAMPLE, Groups
from driftnest.core.drift.kinds import ALL_KINDS, BLOCK, LEVEL, RAW, RELATION
from driftnest.core.drift.migration import Format1
from driftnest.core.drift.parameters import DriftParameters
from driftnest.core.drift.precedents import Precedents
from driftnest.core.drift.references import References
from driftnest.core.drift.relations import MOST_PARTNERS
from driftnest.core.drift.shares import Shares
from driftnest.core.drift.signals import START, Signals
from driftnest.core.drift.window_tests import WindowTests
from driftnest.core.drift.windows import Suffixes, Windows
from driftnest.core.interface.batch import NO_TIME
from driftnest.core.interface.events import DriftEvent, ModelEvent, Moment
from driftnest.core.interface.stage import CALM, SUSPECTED, SUSTAINED, TEMPORARY, UNSETTLED, Stage
from driftnest.core.interface.stored import StoredFields
from driftnest.core.preprocess.event_time import EventTimeTracker
from driftnest.core.preprocess.scaling import Scaler
from driftnest.core.settings import SECOND, ModelSettings

HOUR = 3600 * SECOND


@dataclass(frozen=True)
class Readiness:
    """What the detector can judge so far."""

    ready: bool  # False until it judges windows of 16 points; before that it sees only gross changes
    windows: tuple[int, ...]  # the lengths, in points, of the windows that it judges
    cycles: tuple[str, ...]  # "day" and "week", if the stream follows them
    period: int  # in points. A change is sustained after three, and temporary after one without it.
    period_given: bool


class DriftDetector(Stage):
    period_given: bool = False
    alarm: bool = False  # an episode that Python has yet to open
    stale: bool = False  # Python has changed a reference, so its limits must be set again
    group_evidence: float = 0.0  # at the last check
    unsettled: bool = False  # whether an episode was open at the end of the last period
    sustained: bool = False  # whether one has been sustained since
    values: F64 = array("feature")  # the point's, but for stuck sensors
    parameters: DriftParameters
    signals: Signals
    windows: Windows
    references: References
    tests: WindowTests
    groups: Groups
    episodes: Episodes
    shares: Shares
    precedents: Precedents
    event_time: EventTimeTracker = link()
    scaler: Scaler = link()
    registry: ClusterRegistry = link()
    stats: PeriodStats = link()

    def configure(self, settings: ModelSettings, names: Sequence[str]) -> None:
        self.shares.configure(settings)
        self.period_given, self.stale = settings.period.given, True
        self.references.sensitivity, self.tests.active = settings.sensitivity, not self.shares.by_thresholds
        self.resize(partner=min(len(names), MOST_PARTNERS), **self._room_for(self.episodes.count))

    def add_features(self, first: int) -> None:
        self.groups.redraw(self.windows.age + FIRST_SAMPLE)

    def readiness(self) -> Readiness:
        references = self.references
        # While `stale`, as just after a migration, limits are set at the next point.
        due = self.stale & (references.counts[0] >= self.parameters.least_windows)
        judged = (np.isfinite(references.above[0]) | due).any(axis=(1, 2)) & self.tests.active
        return Readiness(
            ready=bool(judged[2:].any()) if self.tests.active else self.shares.periods > 0,
            windows=tuple((BLOCK ** np.flatnonzero(judged)).tolist()),
            cycles=self.signals.calendar.cycles(),
            period=round(self.episodes.period),
            period_given=self.period_given,
        )

    def episode_of(self, features: I64) -> int | None:
        """The oldest open episode in which one of these features has passed a limit."""
        episodes = self.episodes
        found = np.flatnonzero(episodes.fired[: episodes.count, :, features].any(axis=(1, 2)))
        return int(episodes.ids[found[0]]) if len(found) else None

    @kernel
    def learn(self) -> None:
        point, windows, values = self.point, self.windows, self.values
        hour = NO_HOUR if point.time == NO_TIME else (point.time + self.event_time.utc_offset) // HOUR
        self.take_time_scales()
        if self.stale or self.signals.first_step:
            self.stale = self.signals.first_step = False
            self.references.revise_all()
            self.groups.revise()
        for feature in range(len(values)):
            values[feature] = np.nan if point.stuck[feature] else point.values[feature]
        place = windows.add_point(point.offset, point.time)
        sums, counts = windows.sums[0, place], windows.counts[0, place]
        self.signals.extract(values, hour, sums, counts)
        self.tests.observe(sums, counts)
        self.alarm = self.tests.score != 0
        if self.watches_groups():
            self.watch_groups()
        self.learn_signals(hour, sums, counts)
        if len(self.episodes.ids) > 0:
            self.follow_episodes(sums, counts)

    @kernel
    def take_time_scales(self) -> None:
        """With no period given, it covers a day of a stream that has a cycle. Memory covers four weeks."""
        calendar, event_time = self.signals.calendar, self.event_time
        day = calendar.points_per_day if calendar.any_cycle and not self.period_given else 0.0
        self.episodes.period = max(event_time.period_length, event_time.points, day)
        self.references.memory = max(self.parameters.memory, DAYS_KEPT * calendar.points_per_day)

    @kernel
    def watches_groups(self) -> bool:
        """In a single feature, the windows see all that groups would."""
        return self.tests.active and len(self.values) > 1

    @kernel
    def watch_groups(self) -> None:
        groups, calm = self.groups, self.episodes.count == 0
        if (
            groups.count > 0
            and groups.observe(self.values, self.point.cluster, self.windows.age, calm)
            and calm
        ):
            self.group_evidence, self.alarm = groups.cusums.strongest(True), True
            yield_to_python(self)
        if calm and not self.alarm and self.windows.age >= groups.next_draw:
            groups.collect(self.values, self.windows.age)

    @kernel
    def learn_signals(self, hour: int, sums: F64, counts: F32) -> None:
        signals, age, calm = self.signals, self.windows.age, self.episodes.count == 0 and not self.alarm
        if hour != NO_HOUR:
            signals.calendar.add(hour, sums[LEVEL], counts[LEVEL], calm)
            if signals.calendar.any_cycle and len(sums) < ALL_KINDS:
                yield_to_python(self)
        signals.learn(sums[LEVEL], counts[LEVEL], age, self.references.memory)
        relating = calm and sums.shape[1] > 1 and age > 2 * START
        if relating and signals.relations.learn(sums[LEVEL], counts[LEVEL], signals.means):
            self.references.forget(RELATION)
            self.windows.forget(RELATION)

    @kernel
    def follow_episodes(self, sums: F64, counts: F32) -> None:
        episodes, age = self.episodes, self.windows.age
        for episode in range(len(episodes.ids)):
            episodes.tally(episode, flat(sums), flat(counts))
        self.shares.count(self.point.slot)
        for episode in range(episodes.count if self.tests.active else 0):
            if episodes.is_due(episode, age):
                if episodes.check(episode, age, episode == 0 and self.groups_hold()):
                    self.shares.note(self.registry)
                if episodes.verdicts[episode] != CALM:
                    yield_to_python(self)

    @kernel
    def groups_hold(self) -> bool:
        """Whether the evidence of a change in the groups has grown since the last check."""
        earlier, self.group_evidence = self.group_evidence, self.groups.cusums.strongest(False)
        return self.group_evidence > earlier and self.groups.cusums.strongest(True) > 1

    @kernel
    def judge_period(self) -> int:
        if not self.tests.active:
            self.apply_thresholds()
        episodes, unsettled, sustained, still_open = self.episodes, self.unsettled, self.sustained, self.alarm
        for episode in range(episodes.count):
            sustained |= episodes.verdicts[episode] == SUSTAINED
            still_open |= episodes.verdicts[episode] == CALM
        self.unsettled, self.sustained = still_open and not sustained, False
        if sustained:
            return SUSTAINED
        if still_open:
            return UNSETTLED if unsettled else SUSPECTED
        if not unsettled:
            self.shares.learn(self.stats, self.registry)
        return TEMPORARY if unsettled else CALM

    @kernel
    def apply_thresholds(self) -> None:
        """The UIClust paper's rule: three drifted periods in a row are sustained."""
        episodes, drifted = self.episodes, self.shares.passes_thresholds(self.stats, self.registry)
        if drifted:
            self.shares.note(self.registry)
            episodes.note_height(0, True)
            episodes.streaks[0] += 1
        if episodes.count == 0 and not drifted:
            episodes.clear_tally(0, WHOLE)
            self.shares.counts[:] = 0
        elif episodes.count == 0:
            self.alarm = True
            episodes.since[0, 0], episodes.since[0, 1] = (
                self.event_time.first_offset,
                self.event_time.first_time,
            )
            yield_to_python(self)
        elif drifted and episodes.streaks[0] < LASTING:
            episodes.clear_tally(0, LATEST)
        else:
            episodes.verdicts[0] = SUSTAINED if drifted else TEMPORARY
            yield_to_python(self)

    def take_events(self, names: Sequence[str], at: Moment) -> Sequence[ModelEvent]:
        events = [self._tell(self._open(at), SUSPECTED, names, at)] if self.alarm else []
        for episode in reversed(range(self.episodes.count)):
            if (verdict := int(self.episodes.verdicts[episode])) != CALM:
                events.append(self._tell(episode, verdict, names, at))
                self._close(episode, verdict)
        if self.signals.calendar.any_cycle:
            self.resize(kind=ALL_KINDS)
        if self.episodes.count == 0 and self.tests.active and len(names) > 1:
            self.resize(**self.groups.room(self.windows.age))
        return events

    def _tell(self, episode: int, verdict: int, names: Sequence[str], at: Moment) -> DriftEvent:
        return Explainer(self.episodes, self.groups, self.shares, self.precedents, names).event(
            episode, verdict, at
        )

    def _open(self, at: Moment) -> int:
        run = self._onset()
        if self.episodes.count == 0 and self.tests.active:
            self.shares.counts[:] = self.shares.points = 0
        self.resize(**self._room_for(self.episodes.count + 1))
        episode, self.alarm = self.episodes.open(at.offset, self.windows.age, run), False
        if self.tests.score != 0:
            self.tests.clear_alarm()
        self.signals.follow_closely()
        return episode

    def _onset(self) -> Suffixes:
        """Runs of the latest points, of which the last starts where the change began."""
        episodes, lead = self.episodes, self.groups.cusums.lead
        if not self.tests.active:
            sums, counts = episodes.sums[:1, WHOLE].copy(), episodes.counts[:1, WHOLE].copy()
            return Suffixes(
                np.array([counts[0, RAW].max()], np.int64), episodes.since[:1].copy(), sums, counts
            )
        longest = int(self.windows.age - self.references.starts[episodes.count])
        if self.tests.score != 0:
            return self.tests.onset(longest)
        share = 1 if lead.test >= GAINED else max(self.groups.shares[lead.group], LEAST_SHARE)
        runs = self.windows.suffixes(longest)
        return runs.until(int(abs(runs.lengths - lead.points / share).argmin()))

    def _close(self, episode: int, verdict: int) -> None:
        episodes, references, age = self.episodes, self.references, self.windows.age
        if verdict == SUSTAINED:
            self._adopt(episode)
            references.starts[episode] = age
        else:
            references.habituate(episode)
            references.starts[episode] = max(age - round(episodes.period), episodes.opened[episode])
        if episode == 0:
            self.group_evidence = 0.0
            self.groups.cusums.end_episode()
            if verdict == SUSTAINED or self.groups.sampled > 0:
                self.groups.redraw(age)
        episodes.close(episode)
        if episodes.count == 0:
            self.signals.resume(references.centres(0)[LEVEL], references.variances[0, 0, RAW])
        self.stale = True
        self.resize(**self._room_for(episodes.count))

    def _adopt(self, episode: int) -> None:
        """Take the episode's last period as the new normal, or if another has begun, the time before that."""
        episodes, references, signals = self.episodes, self.references, self.signals
        recent = (
            references.centres(episode + 1)
            if episode < episodes.count - 1
            else episodes.latest_means(episode)
        )
        recent[RAW] = recent[LEVEL]
        changed = (episodes.fired[episode] != 0).any(axis=0)
        shifts = np.nan_to_num(recent - references.centres(episode))
        signals.relations.next_fit = 0
        references.adopt_next(episode, shifts, changed)
        references.forget_cycles(changed)
        signals.calendar.forget(changed)
        self.sustained, self.shares.periods = self.unsettled, 0

    def _room_for(self, episodes: int) -> dict[str, int]:
        """The paper's rule tallies every period, in case it turns out to have drifted."""
        return {"episode": max(episodes, int(self.shares.by_thresholds)), "reference": episodes + 1}

    def migrate(self, stored: StoredFields) -> None:
        stored.fill(self.precedents, "judge.precedents.")
        stored.fill(self.shares, "judge.shares.", registry_changes="judge.shares.roster_changes")
        earlier = Format1(stored, self.scaler, self.event_time)
        self.unsettled, self.stale, self.period_given = earlier.episodes > 0, True, True
        self.tests.active, partners = not self.shares.by_thresholds, min(len(self.values), MOST_PARTNERS)
        self.resize(partner=partners, group=earlier.groups, sample=0, **self._room_for(earlier.episodes))
        earlier.fill(self.windows, self.episodes, self.groups)
