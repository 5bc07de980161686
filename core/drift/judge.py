"""Compares each period with the last stable reference, and sees each episode through to one verdict."""

from driftnest.core.cluster.period_stats import PeriodStats
from driftnest.core.cluster.registry import ClusterRegistry
from driftnest.core.compiled import F32, I64, State, array, kernel, yield_to_python
from driftnest.core.drift.evidence import Evidence
from driftnest.core.drift.precedents import Precedents
from driftnest.core.drift.shares import Shares
from driftnest.core.drift.signals import KEPT, LONGEST_WINDOW
from driftnest.core.drift.survey import Survey
from driftnest.core.interface.batch import NO_TIME
from driftnest.core.interface.stage import CALM, SUSPECTED, SUSTAINED, TEMPORARY, UNSETTLED
from driftnest.core.preprocess.event_time import EventTimeTracker
from driftnest.core.preprocess.scaling import Scaler
from driftnest.core.settings import ModelSettings

STRIKES = 3
LAST_CHANCE = 5  # an episode's last period, reached only when the fourth left it in doubt
BACK_TO_BACK = 4  # periods from a verdict, within which a new episode adds to the habit
HABIT_GROWTH = 1.7  # for each such episode. The first two are free.
HABIT_FADING, FREE_HABIT_FADING = 0.985, 0.9  # for each calm period
CONVINCING, STILL_CONVINCING = 1.1, 0.95  # the scores a sustained episode needs: at its best, and at its end
PRESENT = 0.4  # the dose at which a change counts as still there


class Judge(State):
    age: int = 0  # periods in the open episode
    calm: int = 0  # periods since the last verdict
    news: int = CALM  # a verdict that Python has yet to tell
    habit: float = 1.0
    episode: int = 0
    strength: float = 0.0  # the best score that two or more of its periods have had together
    since_offset: int = 0
    since_time: int = NO_TIME
    shown: int = 0  # the rows of the signals that the news is about
    starts: I64 = array(LONGEST_WINDOW, 2)  # the first offset and time of the last few periods
    survey: Survey
    evidence: Evidence
    shares: Shares
    precedents: Precedents

    def configure(self, settings: ModelSettings) -> None:
        self.evidence.sensitivity = settings.sensitivity
        self.shares.configure(settings)

    @kernel
    def observe(self, row: F32, complete: bool, slot: int, period: float) -> None:
        """See a scaled point and the slot the engine gave it. `period` is in points."""
        self.survey.observe(row, complete, slot, period)
        if self.survey.is_behind():
            yield_to_python(self)

    @kernel
    def close_period(
        self, stats: PeriodStats, registry: ClusterRegistry, scaler: Scaler, event_time: EventTimeTracker
    ) -> int:
        """Judge the period, before the engine closes it. Yields to Python if there is news."""
        survey, starts = self.survey, self.starts
        for row in range(LONGEST_WINDOW - 1, 0, -1):
            starts[row, 0], starts[row, 1] = starts[row - 1, 0], starts[row - 1, 1]
        starts[0, 0], starts[0, 1] = event_time.first_offset, event_time.first_time
        survey.report(stats, scaler, self.evidence)
        verdict = self.follow(stats, registry) if self.age > 0 else self.suspect(stats, registry)
        if verdict == CALM:
            self.calm += 1
            self.habit = max(
                self.habit * (HABIT_FADING if self.evidence.habit > 1 else FREE_HABIT_FADING), 1.0
            )
            self.apply_habit()
            survey.learn(registry)
            self.shares.learn(stats, registry)
        elif verdict != UNSETTLED:
            if verdict == SUSPECTED:
                self.episode = event_time.last_offset
            self.news = verdict
            self.evidence.weigh(survey.signals, self.shown, 0)
            yield_to_python(self)
        survey.next_period()
        return verdict

    @kernel
    def suspect(self, stats: PeriodStats, registry: ClusterRegistry) -> int:
        """Open an episode if this period, or the last two or three together, have drifted."""
        signals, best, periods = self.survey.signals, 1.0, 0
        if self.shares.by_thresholds:
            periods = int(self.shares.passes_thresholds(stats, registry))
        else:
            for window in range(1, min(self.calm + 1, LONGEST_WINDOW) + 1):
                score = self.evidence.weigh(signals, latest(window), window - 1)
                if score > best:
                    best, periods = score, window
        if periods == 0:
            return CALM
        signals.rewind(periods - 1, self.evidence.count)
        self.age, self.shown = periods, latest(periods)
        self.strength = best if periods > 1 else 0.0
        self.since_offset, self.since_time = self.starts[periods - 1, 0], self.starts[periods - 1, 1]
        self.survey.cells.sampled, self.survey.doubted = 0, True
        if self.calm < BACK_TO_BACK and self.episode > 0:
            self.habit *= HABIT_GROWTH
        self.note(stats, registry)
        return SUSPECTED

    @kernel
    def follow(self, stats: PeriodStats, registry: ClusterRegistry) -> int:
        """Ask whether the change that the episode has shown so far is still there."""
        self.age += 1
        self.shown = self.shown << 1 & latest(KEPT)
        if self.shares.by_thresholds:
            dose = 1.0 if self.shares.passes_thresholds(stats, registry) else 0.0
            verdict = TEMPORARY if dose == 0 else SUSTAINED if self.age >= STRIKES else UNSETTLED
        else:
            dose, verdict = self.weigh_episode()
        if verdict == SUSTAINED:
            self.shown = latest(min(self.age - 1, KEPT))  # The first period may hold only part of it.
        elif dose > 1.5:
            self.shown = 1
        elif dose > 0.7 or self.shown == 0:
            self.shown |= 1
        if self.shown & 1:
            self.note(stats, registry)
        return verdict

    @kernel
    def weigh_episode(self) -> tuple[float, int]:
        """This period's dose of the change, and what follows from it."""
        signals, evidence, age = self.survey.signals, self.evidence, self.age
        whole = latest(min(age, KEPT))
        score = evidence.weigh(signals, whole, 0)
        self.strength = max(self.strength, score)
        convincing = self.strength >= CONVINCING and score >= STILL_CONVINCING
        past = whole - 1
        bar = 0.85 * min(evidence.weigh(signals, past, 0), 1.2) + 1e-6
        dose, if_gone, _ = evidence.dose(signals, past, 0, bar, False)
        if dose < min(0.5 - 1.5 * if_gone, 3 * if_gone):
            return dose, TEMPORARY
        if convincing and age == STRIKES and self.fills_three_periods(bar):
            return dose, SUSTAINED
        if convincing and age > STRIKES and dose > min(PRESENT, max(0.2, 4 * if_gone)):
            return dose, SUSTAINED
        return dose, TEMPORARY if age >= LAST_CHANCE else UNSETTLED

    @kernel
    def fills_three_periods(self, bar: float) -> bool:
        """Two periods of change can touch three, but then the first and last add up to only one."""
        signals, evidence, past = self.survey.signals, self.evidence, latest(STRIKES) - 1
        last, if_gone, noise = evidence.dose(signals, past, 0, bar, True)
        middle = evidence.dose(signals, past, 1, bar, True)[0]
        first = evidence.dose(signals, past, 2, bar, True)[0]
        return min(last, middle) > 0.5 + if_gone and first + last - 1.5 * middle > 1.1 * noise

    @kernel
    def apply_habit(self) -> None:
        """A stream that goes from one episode straight into the next is always like that: ask more of it."""
        self.evidence.habit = max(self.habit / HABIT_GROWTH**2, 1.0)
        self.survey.resting = self.evidence.habit > HABIT_GROWTH and not self.shares.by_thresholds

    @kernel
    def note(self, stats: PeriodStats, registry: ClusterRegistry) -> None:
        self.shares.note(stats, registry)
        self.survey.note()

    @kernel
    def catch_up(self, scaler: Scaler) -> None:
        """Act on a verdict, and do the survey's rare work. Python calls this once it has read the news."""
        if self.news == SUSTAINED:
            self.survey.start_afresh()
            self.shares.periods = 0
        elif self.news == TEMPORARY:
            self.survey.resume(min(self.age, KEPT))
        if self.news in (SUSTAINED, TEMPORARY):
            self.age, self.calm, self.survey.doubted = 0, 1, False
            self.apply_habit()
        self.news = CALM
        self.survey.catch_up(scaler.resolution)


@kernel
def latest(periods: int) -> int:
    """The rows of the last few periods."""
    return (1 << periods) - 1
