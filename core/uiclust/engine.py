"""UIClust's loop (the paper's Algorithm 4). The shared judge is its component 3.

The parallel model (component 4) is a function of the points sampled since a drift was suspected,
so it is trained when it is needed: at the third strike. A temporary drift costs no training.
"""

import numpy as np

from driftnest.core.compiled import F32, I32, kernel, yield_to_python
from driftnest.core.engine import CALM, NOT_READY, SUSPECTED, SUSTAINED, TEMPORARY, Engine
from driftnest.core.ledger import Ledger
from driftnest.core.roster import NO_CLUSTER
from driftnest.core.settings import ModelSettings
from driftnest.core.uiclust.distclust import DistClust
from driftnest.core.uiclust.handover import CONTINUED, GONE, fates, has_room, install, match, overlaps
from driftnest.core.uiclust.kmeans import Groups, existing
from driftnest.core.uiclust.reach import NOBODY, nearest_in_reach
from driftnest.core.uiclust.sample import FEWEST_ROWS, PERIODS_COVERED, Sample
from driftnest.core.uiclust.training import train
from driftnest.core.uiclust.upkeep import Upkeep
from driftnest.core.vectors import squared_distance

NEVER = -1
_ROWS_FOR_A_SWAP, _ROWS_FOR_EACH_CLUSTER = 48, 6
_WIDENED = 2.0  # times the squared radius at training
_BETTER_FIT = 0.7  # of the squared error


class UiClust(Engine):
    """Positions count the points of the stream, as the sample does."""

    wanted: int = 0  # k, or 0 to choose it
    period_start: int = 0
    episode_start: int = 0
    parallel_start: int = 0  # the episode's second period, since its first may hold both states
    swap_due: bool = False
    training_start: int = NEVER  # of a training that waits for `catch_up`
    last_period_start: int = 0
    sample: Sample
    main: DistClust
    upkeep: Upkeep

    def configure(self, settings: ModelSettings) -> None:
        super().configure(settings)
        if (settings.clusters or 0) != self.wanted:
            self.wanted, self.swap_due = settings.clusters or 0, self.main.count > 0

    @kernel
    def predict(self, row: F32, complete: bool) -> int:
        return self.label(row, complete, False)

    @kernel
    def label(self, row: F32, complete: bool, learning: bool) -> int:
        if self.main.count == 0:
            return NOT_READY
        slot, self.score = self.main.label(self.roster, row, complete, learning)
        return slot

    @kernel
    def learn(self, row: F32, complete: bool) -> int:
        sample = self.sample
        slot = self.label(row, complete, True)
        sample.offer(row, self.period)
        if self.period_start == 0 and sample.seen >= max(self.upkeep.next_review, FEWEST_ROWS):
            self.ask_for_training(0)  # A long first period is not spent warming up.
        return slot

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        self.sample.rescale(factor, shift)
        self.main.refresh(self.roster)

    @kernel
    def study(self, ledger: Ledger, verdict: int) -> None:
        if verdict == CALM and ledger.points > ledger.unready:
            self.main.follow(self.roster, ledger, self.horizon)
            outliers = ledger.counts[NO_CLUSTER] - ledger.unready
            self.upkeep.note(outliers, ledger.points - ledger.unready, self.period_start)
        self.main.distances[:] = 0

    @kernel
    def close_period(self, verdict: int) -> None:
        sample, start = self.sample, NEVER
        if verdict == SUSPECTED and not self.swap_due:
            self.episode_start, self.parallel_start = self.period_start, sample.seen
        elif verdict == TEMPORARY and not self.swap_due:
            sample.forget(self.episode_start, sample.seen)
        self.swap_due |= verdict == SUSTAINED
        if self.main.count == 0:
            start = 0
        elif self.swap_due:
            start = self.parallel_start if self.has_rows(self.parallel_start) else NEVER
        elif verdict == CALM:
            start = self.maintain()
        if start != NEVER:
            self.ask_for_training(start)
        self.last_period_start, self.period_start = self.period_start, sample.seen

    @kernel
    def ask_for_training(self, start: int) -> None:
        """k-means runs as a kernel of its own, or numba would compile it into each of its callers."""
        self.sample.make_room(self.period, max(self.wanted, self.main.count))
        if self.main.count > 0 or self.sample.count_since(start) >= max(2 * self.wanted, 1):
            self.training_start = start
            yield_to_python(self)

    def catch_up(self) -> bool:
        return self.training_start == NEVER or self.retrain()

    @kernel
    def has_rows(self, start: int) -> bool:
        """Whether the sample holds enough rows from this position on to replace the main model."""
        needed = max(_ROWS_FOR_A_SWAP, _ROWS_FOR_EACH_CLUSTER * max(self.wanted, self.main.count))
        return self.sample.count_since(start) >= min(needed, len(self.sample.positions) // 2)

    @kernel
    def maintain(self) -> int:
        """Expire idle clusters after a calm period. Gives the position to retrain from, or NEVER."""
        main, roster, upkeep = self.main, self.roster, self.upkeep
        due, left = self.sample.seen >= upkeep.next_review, main.count
        for slot in main.live():
            idle = float(main.idle_periods[slot])
            if idle >= self.horizon and main.is_missed(roster, slot, idle) and left > 1:
                roster.retire(slot)
                left -= 1
                due |= self.wanted > 0
            due |= main.limits[slot] > _WIDENED * main.reviewed_limits[slot]
        main.refresh(roster)
        if upkeep.is_strained():
            return upkeep.strained_since if self.has_rows(upkeep.strained_since) else 0
        return 0 if due else NEVER

    @kernel
    def parallel(self, start: int) -> tuple[Groups, I32]:
        """A model of the rows sampled from position `start` on, and their slots in the main model."""
        rows = self.sample.since(start)
        known = self.main.label_all(self.roster, rows)
        return train(rows, self.wanted, known, self.main.count), known

    @kernel
    def retrain(self) -> bool:
        """Train a parallel model. It takes over if a swap is due, or if it is clearly better."""
        main, roster, sample = self.main, self.roster, self.sample
        start = self.training_start
        model, known = self.parallel(start)
        if self.swap_due and self.has_rows(self.last_period_start) and self.has_drifted(model):
            start = self.last_period_start
            model, known = self.parallel(start)
        periods = len(known) / min(self.period, len(sample.positions) / PERIODS_COVERED)
        shared = overlaps(model, known, len(roster.ids))
        heirs = match(main, roster, model, shared)
        outcomes = fates(main, roster, shared, heirs, known, periods)
        if self.swap_due or self.is_better(model, known, heirs, outcomes):
            if not has_room(main, roster, model, heirs):
                return False
            install(main, roster, model, shared, heirs, periods)
            self.part_with(outcomes, heirs)
            sample.forget(0, start)
            sample.make_room(self.period, main.count)
            roster.review()
            known = model.labels
        for slot in main.live():
            main.reviewed_limits[slot] = main.limits[slot]
        self.upkeep.reviewed(sample.seen, len(known), len(sample.positions), _outliers(known) / len(known))
        self.swap_due, self.training_start = False, NEVER
        return True

    @kernel
    def has_drifted(self, model: Groups) -> bool:
        """Whether a parallel model has a cluster that the last period plainly lacks."""
        rows, groups = self.sample.since(self.last_period_start), existing(model.sizes)
        counts = np.zeros(len(model.sizes) + 1, np.int32)
        for row in range(len(rows)):
            counts[
                nearest_in_reach(rows[row], False, groups, model.centres, model.spreads, model.limits, model.weights)[0]
            ] += 1
        for group in groups:
            if model.sizes[group] * len(rows) / len(model.rows) > 6 + 10 * counts[group]:
                return True
        return False

    @kernel
    def is_better(self, model: Groups, known: I32, heirs: I32, outcomes: I32) -> bool:
        """Whether a model reaches more rows than the main one, or shows other clusters."""
        if _outliers(known) - _outliers(model.labels) > 5 + len(known) / 100 or self.main.count == 0:
            return True
        if self.wanted > 0:
            ours = theirs = 0.0
            for row in range(len(known)):
                if known[row] != NOBODY and model.labels[row] != NOBODY:
                    ours += squared_distance(model.rows[row], self.roster.centres[known[row]])
                    theirs += squared_distance(model.rows[row], model.centres[model.labels[row]])
            return theirs < _BETTER_FIT * ours or len(existing(model.sizes)) > self.main.count
        differs = False
        for group in existing(model.sizes):
            differs |= heirs[group] == NO_CLUSTER
        for slot in self.main.live():
            differs |= outcomes[slot] >= 0
        return differs

    @kernel
    def part_with(self, outcomes: I32, heirs: I32) -> None:
        """Merge or expire the old clusters that no group continues. A rare one may stay, if k is free."""
        main, roster = self.main, self.roster
        for slot in main.live():
            if outcomes[slot] >= 0:
                roster.merge(slot, heirs[outcomes[slot]])
            elif outcomes[slot] != CONTINUED and (
                self.wanted > 0 or (outcomes[slot] == GONE and self.swap_due)
            ):
                roster.retire(slot)
        main.refresh(roster)


@kernel
def _outliers(labels: I32) -> int:
    count = 0
    for label in labels:
        count += label == NOBODY
    return count
