"""UIClust's loop (the paper's Algorithm 4). The shared drift detector is its component 3.

The parallel model (component 4) is a function of the points sampled since a drift was suspected,
so it is trained only once the drift is sustained. A temporary drift costs no training.
"""

from collections.abc import Sequence

from driftnest.core.cluster.engine import Engine
from driftnest.core.cluster.period_stats import PeriodStats
from driftnest.core.cluster.registry import NO_CLUSTER
from driftnest.core.cluster.uiclust.clustering import Clustering
from driftnest.core.cluster.uiclust.distclust import DistClust
from driftnest.core.cluster.uiclust.model_selection import count_outliers, has_drifted, is_better
from driftnest.core.cluster.uiclust.parameters import SwapParameters, TrainingParameters
from driftnest.core.cluster.uiclust.sample import FEWEST_ROWS, Sample
from driftnest.core.cluster.uiclust.schedule import TrainingSchedule
from driftnest.core.cluster.uiclust.swap import has_room, match, swap
from driftnest.core.cluster.uiclust.training import TrainingSet, train
from driftnest.core.cluster.uiclust.trends import MonotoneRuns
from driftnest.core.compiled import F32, I32, array, kernel, link, yield_to_python
from driftnest.core.interface.encodings import SINE
from driftnest.core.interface.events import ModelEvent, Moment
from driftnest.core.interface.feature_names import FeatureNames
from driftnest.core.interface.stage import CALM, NOT_READY, SUSPECTED, SUSTAINED, TEMPORARY
from driftnest.core.interface.stored import StoredFields
from driftnest.core.settings import ModelSettings

NEVER = -1

_FORMAT_1_NAMES = {
    "k": "engine.wanted",
    "skew_trainings_left": "engine.regimes",
    "main.trained_weights": "engine.main.ceilings",
    "main.squared_radii": "engine.main.limits",
    "main.trained_squared_radii": "engine.main.trained_limits",
    "main.mean_to_rms": "engine.main.roundness",
    "main.mean_steps": "engine.main.trends",
    "main.mean_squared_steps": "engine.main.unrest",
    "main.distance_sums": "engine.main.distances",
    "schedule.debt": "engine.upkeep.debt",
    "schedule.trained_at": "engine.upkeep.trained_at",
    "schedule.trained_rows": "engine.upkeep.trained_rows",
    "schedule.usual_outliers": "engine.upkeep.usual_outliers",
    "schedule.excess_outliers": "engine.upkeep.strays",
    "schedule.excess_since": "engine.upkeep.strained_since",
    "schedule.excess_periods": "engine.upkeep.strained_periods",
}


class UiClust(Engine):
    """A position is a point's number in the stream, as the sample counts them."""

    k: int = 0  # the `clusters` setting, or 0 to choose it
    period_start: int = 0
    last_period_start: int = 0
    episode_start: int = 0
    parallel_start: int = 0  # the episode's second period, since its first may hold both states
    swap_due: bool = False
    skew_trainings_left: int = 0  # for which the stream is still assumed to be a skewed cloud
    training_start: int = NEVER  # of the rows that `take_events` is to train on
    sines: I32 = array("feature")  # as in `TrainingSet`
    sample: Sample
    main: DistClust
    schedule: TrainingSchedule
    monotone: MonotoneRuns
    training: TrainingParameters
    swapping: SwapParameters
    stats: PeriodStats = link()

    def configure(self, settings: ModelSettings, names: FeatureNames) -> None:
        super().configure(settings, names)
        self.sines[:] = 0
        for feature, encoding in names.encodings.items():
            if encoding.role == SINE:
                self.sines[encoding.source] = feature
        if (settings.clusters or 0) != self.k:
            self.k, self.swap_due = settings.clusters or 0, self.main.count > 0

    @kernel
    def predict_one(self, row: F32, complete: bool) -> int:
        return self.assign(row, complete, False)

    @kernel
    def assign(self, row: F32, complete: bool, learning: bool) -> int:
        if self.main.count == 0:
            return NOT_READY
        slot, self.point.score = self.main.label(row, complete, learning)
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
        self.main.rescale(factor)

    @kernel
    def follow_period(self, verdict: int) -> None:
        stats = self.stats
        self.schedule.pay(stats.points)
        if verdict == CALM and stats.points > stats.unready:
            self.main.follow(self.horizon)
            outliers = stats.counts[NO_CLUSTER] - stats.unready
            self.schedule.count_outliers(outliers, stats.points - stats.unready, self.period_start)
        self.main.distance_sums[:] = 0

    @kernel
    def close_period(self, verdict: int) -> None:
        self.follow_period(verdict)
        self.monotone.observe(self.point.values)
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
            self.main.expire(self.horizon)
            start = self.candidate_start()
        if start != NEVER:
            self.ask_for_training(start)
        self.last_period_start, self.period_start = self.period_start, sample.seen

    @kernel
    def candidate_start(self) -> int:
        """After a calm period: the position to train a candidate model from, or NEVER."""
        main, sample, schedule = self.main, self.sample, self.schedule
        if schedule.has_excess_outliers():
            return schedule.excess_since if self.has_rows(schedule.excess_since) else 0
        if self.skew_trainings_left > 0 and main.count == 1:
            return 0
        if main.count < self.k and sample.seen >= schedule.trained_at + 2 * self.rows_needed():
            return 0
        suspect = main.count == 1
        for slot in main.live():
            suspect |= (
                main.squared_radii[slot] > schedule.parameters.widening * main.trained_squared_radii[slot]
            )
        due = schedule.is_due(suspect, sample.seen, sample.count_since(0), len(sample.positions))
        return 0 if due else NEVER

    @kernel
    def rows_needed(self) -> int:
        if self.main.count == 0:
            return max(2 * self.k, 1)
        parameters = self.schedule.parameters
        needed = max(
            parameters.fewest_rows, parameters.fewest_rows_per_cluster * max(self.k, self.main.count)
        )
        return max(min(needed, len(self.sample.positions) // 2), 2 * self.k)

    @kernel
    def has_rows(self, start: int) -> bool:
        return self.sample.count_since(start) >= self.rows_needed()

    @kernel
    def ask_for_training(self, start: int) -> None:
        """k-means is called from Python, or numba would compile it into each kernel above it."""
        self.sample.make_room(self.event_time.period_length, max(self.k, self.main.count))
        if self.has_rows(start):
            self.training_start = start
            yield_to_python(self)

    def take_events(self, names: Sequence[str], at: Moment) -> Sequence[ModelEvent]:
        """Do the training that the last point asked for. The catalog tells what came of it."""
        while self.training_start != NEVER:
            data = self.training_set(self.training_start)
            if not self.consider(data, *train(data, self.training)):
                self.grow()
        return ()

    @kernel
    def training_set(self, start: int) -> TrainingSet:
        """The rows from position `start` on. A quick training takes only the newest."""
        main, sample, parameters = self.main, self.sample, self.schedule.parameters
        count = sample.count_since(start)
        thorough = self.period_start == 0 or self.schedule.can_afford(count, len(sample.positions))
        rows = sample.latest(count if thorough else min(count, parameters.quick_rows * self.rows_needed()))
        assume_skew = self.skew_trainings_left > 0 and main.count <= parameters.most_regimes
        labels = main.label_all(rows)
        return TrainingSet(
            rows, self.k, thorough, labels, main.count, assume_skew, self.monotone.runs, self.sines
        )

    @kernel
    def consider(self, data: TrainingSet, model: Clustering, skewed: bool) -> bool:
        """Swap a model in if that is due, or if it is clearly better. False if it must be trained again."""
        main, sample, parameters, period = (
            self.main,
            self.sample,
            self.swapping,
            self.event_time.period_length,
        )
        last_rows = sample.count_since(self.last_period_start)
        if (
            self.swap_due
            and last_rows >= self.rows_needed()
            and has_drifted(model.groups, last_rows, parameters)
        ):
            self.training_start = self.last_period_start
            return False
        matching = match(main, model, data.main_labels, period, parameters)
        outliers = count_outliers(data.main_labels)
        if self.swap_due or is_better(main, matching, self.k > 0, parameters):
            if not has_room(main, matching):
                return False
            swap(main, matching, self.swap_due, self.k > 0, parameters)
            sample.forget(0, self.training_start)
            sample.make_room(period, main.count)
            outliers = count_outliers(model.groups.labels)
        left = self.schedule.parameters.skew_trainings if skewed else self.skew_trainings_left - 1
        self.skew_trainings_left = max(left, 0)
        for slot in main.live():
            main.trained_squared_radii[slot] = main.squared_radii[slot]
        self.schedule.record_training(sample.seen, len(data.rows), data.thorough, outliers)
        self.swap_due, self.training_start = False, NEVER
        return True

    def migrate(self, stored: StoredFields) -> None:
        super().migrate(stored)
        stored.fill(self, None, **_FORMAT_1_NAMES)
