"""UIClust's loop (the paper's Algorithm 4). The shared judge is its component 3.

The parallel model (component 4) is a function of the points sampled since a drift was suspected,
so it is trained when it is needed: at the third strike. A temporary drift costs no training.
"""

from collections.abc import Sequence

from driftnest.core.cluster.engine import Engine
from driftnest.core.cluster.period_stats import PeriodStats
from driftnest.core.cluster.registry import NO_CLUSTER
from driftnest.core.cluster.uiclust.distclust import DistClust
from driftnest.core.cluster.uiclust.handover import hand_over, has_room, plan
from driftnest.core.cluster.uiclust.kmeans import Groups
from driftnest.core.cluster.uiclust.rivalry import count_outliers, has_drifted, is_better
from driftnest.core.cluster.uiclust.sample import FEWEST_ROWS, Sample
from driftnest.core.cluster.uiclust.training import Brief, train
from driftnest.core.cluster.uiclust.upkeep import Upkeep
from driftnest.core.compiled import F32, kernel, link, yield_to_python
from driftnest.core.interface.events import ModelEvent, Moment
from driftnest.core.interface.stage import CALM, NOT_READY, SUSPECTED, SUSTAINED, TEMPORARY
from driftnest.core.settings import ModelSettings

NEVER = -1
_ROWS_FOR_A_SWAP, _ROWS_FOR_EACH_CLUSTER = 48, 6
_QUICK_ROWS = 3  # times what a swap needs
_MOST_REGIMES = 4  # More than this must each prove themselves again.
_TRUST_IN_REGIMES = 3  # A few quiet weeks of air are not skewed.
_WIDENED = 2.0  # times the squared radius at the last training


class UiClust(Engine):
    """Positions count the points of the stream, as the sample does."""

    wanted: int = 0  # k, or 0 to choose it
    period_start: int = 0
    last_period_start: int = 0
    episode_start: int = 0
    parallel_start: int = 0  # the episode's second period, since its first may hold both states
    swap_due: bool = False
    regimes: int = 0  # trainings for which the stream is still taken to be a skewed cloud
    training_start: int = NEVER  # of the rows that `take_events` is to train on
    sample: Sample
    main: DistClust
    upkeep: Upkeep
    stats: PeriodStats = link()

    def configure(self, settings: ModelSettings, names: Sequence[str]) -> None:
        super().configure(settings, names)
        if (settings.clusters or 0) != self.wanted:
            self.wanted, self.swap_due = settings.clusters or 0, self.main.count > 0

    @kernel
    def predict_one(self, row: F32, complete: bool) -> int:
        return self.assign(row, complete, False)

    @kernel
    def assign(self, row: F32, complete: bool, learning: bool) -> int:
        if self.main.count == 0:
            return NOT_READY
        slot, self.point.score = self.main.label(self.registry, row, complete, learning)
        return slot

    @kernel
    def learn_one(self, row: F32, complete: bool) -> int:
        sample = self.sample
        slot = self.assign(row, complete, True)
        sample.offer(row, self.event_time.period_length)
        if self.period_start == 0 and sample.seen >= FEWEST_ROWS and sample.seen & (sample.seen - 1) == 0:
            self.ask_for_training(0)  # A long first period is trained on whenever its length has doubled.
        return slot

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        self.sample.rescale(factor, shift)
        self.main.rescale(self.registry, factor)

    @kernel
    def follow_period(self, verdict: int) -> None:
        stats = self.stats
        self.upkeep.earn(stats.points)
        if verdict == CALM and stats.points > stats.unready:
            self.main.follow(self.registry, stats, self.horizon)
            outliers = stats.counts[NO_CLUSTER] - stats.unready
            self.upkeep.note(outliers, stats.points - stats.unready, self.period_start)
        self.main.distances[:] = 0

    @kernel
    def close_period(self, verdict: int) -> None:
        self.follow_period(verdict)
        sample, start = self.sample, NEVER
        if verdict == SUSPECTED and not self.swap_due:
            self.episode_start, self.parallel_start = self.period_start, sample.seen
        elif verdict == TEMPORARY and not self.swap_due:
            sample.forget(self.episode_start, sample.seen)
        self.swap_due |= verdict == SUSTAINED
        if self.main.count == 0:
            start = 0
        elif self.swap_due:
            start = self.parallel_start
        elif verdict == CALM:
            start = self.maintain()
        if start != NEVER:
            self.ask_for_training(start)
        self.last_period_start, self.period_start = self.period_start, sample.seen

    @kernel
    def maintain(self) -> int:
        """After a calm period: the position to train a rival model from, or NEVER."""
        main, sample, upkeep = self.main, self.sample, self.upkeep
        main.expire(self.registry, self.horizon)
        if upkeep.is_strained():
            return upkeep.strained_since if self.has_rows(upkeep.strained_since) else 0
        if self.regimes > 0 and main.count == 1:
            return 0
        if main.count < self.wanted and sample.seen >= upkeep.trained_at + 2 * self.rows_needed():
            return 0
        suspect = main.count == 1
        for slot in main.live():
            suspect |= main.limits[slot] > _WIDENED * main.trained_limits[slot]
        return (
            0 if upkeep.is_due(suspect, sample.seen, sample.count_since(0), len(sample.positions)) else NEVER
        )

    @kernel
    def rows_needed(self) -> int:
        if self.main.count == 0:
            return max(2 * self.wanted, 1)
        needed = max(_ROWS_FOR_A_SWAP, _ROWS_FOR_EACH_CLUSTER * max(self.wanted, self.main.count))
        return max(min(needed, len(self.sample.positions) // 2), 2 * self.wanted)

    @kernel
    def has_rows(self, start: int) -> bool:
        return self.sample.count_since(start) >= self.rows_needed()

    @kernel
    def ask_for_training(self, start: int) -> None:
        """k-means is called from Python, or numba would compile it into each kernel above it."""
        self.sample.make_room(self.event_time.period_length, max(self.wanted, self.main.count))
        if self.has_rows(start):
            self.training_start = start
            yield_to_python(self)

    def take_events(self, names: Sequence[str], at: Moment) -> Sequence[ModelEvent]:
        """Do the training that the last point asked for. The catalog tells what came of it."""
        while self.training_start != NEVER:
            brief = self.brief(self.training_start)
            if not self.consider(brief, *train(brief)):
                self.grow()
        return ()

    @kernel
    def brief(self, start: int) -> Brief:
        """For training on the rows from position `start` on. A quick training takes only the newest."""
        main, sample, count = self.main, self.sample, self.sample.count_since(start)
        thorough = self.period_start == 0 or self.upkeep.can_afford(count, len(sample.positions))
        rows = sample.latest(count if thorough else min(count, _QUICK_ROWS * self.rows_needed()))
        regimes = self.regimes > 0 and main.count <= _MOST_REGIMES
        return Brief(rows, self.wanted, thorough, main.label_all(self.registry, rows), main.count, regimes)

    @kernel
    def consider(self, brief: Brief, model: Groups, regimes: bool) -> bool:
        """Swap a model in if that is due, or if it is clearly better. False if it must be trained again."""
        main, registry, sample = self.main, self.registry, self.sample
        last_rows = sample.count_since(self.last_period_start)
        if self.swap_due and last_rows >= self.rows_needed() and has_drifted(model, last_rows):
            self.training_start = self.last_period_start
            return False
        handover = plan(main, registry, model, brief.known, self.event_time.period_length)
        outliers = count_outliers(brief.known)
        if self.swap_due or is_better(main, registry, handover, self.wanted > 0):
            if not has_room(main, registry, handover):
                return False
            hand_over(main, registry, handover, self.swap_due, self.wanted > 0)
            sample.forget(0, self.training_start)
            sample.make_room(self.event_time.period_length, main.count)
            outliers = count_outliers(model.labels)
        self.regimes = _TRUST_IN_REGIMES if regimes else max(self.regimes - 1, 0)
        for slot in main.live():
            main.trained_limits[slot] = main.limits[slot]
        self.upkeep.trained(sample.seen, len(brief.rows), brief.thorough, outliers)
        self.swap_due, self.training_start = False, NEVER
        return True
