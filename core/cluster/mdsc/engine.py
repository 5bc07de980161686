"""Labels a point by the mixture of micro-clusters, or by regimes while points follow on from each other."""

from collections.abc import Sequence

import numpy as np

from driftnest.core.cluster.engine import Engine
from driftnest.core.cluster.mdsc.bending import rebend
from driftnest.core.cluster.mdsc.grouping import Grouping
from driftnest.core.cluster.mdsc.migration import convert_format_1, room_for_format_1
from driftnest.core.cluster.mdsc.mixture import BACKGROUND, FIRST, LABELLED, MOST, Mixture
from driftnest.core.cluster.mdsc.naming import Naming
from driftnest.core.cluster.mdsc.parameters import MdscParameters
from driftnest.core.cluster.mdsc.regimes import Regimes
from driftnest.core.cluster.mdsc.upkeep import FIRST_UPKEEP, Upkeep
from driftnest.core.cluster.registry import LIVE, NO_CLUSTER
from driftnest.core.compiled import F32, kernel
from driftnest.core.interface.events import DriftEvent, ModelEvent, Moment
from driftnest.core.interface.feature_names import FeatureNames
from driftnest.core.interface.stage import CALM, NOT_READY, SUSTAINED, TEMPORARY
from driftnest.core.interface.stored import StoredFields
from driftnest.core.settings import ModelSettings
from driftnest.core.stats.autocorrelation import BLOCK, Autocorrelation
from driftnest.core.stats.moments import rescale_profile

# Regimes take over when features are mostly autocorrelated, labels nearly always persist, or both partly do.
NEARLY_ALWAYS, MOSTLY, PARTLY, HARDLY = 0.8, 0.52, 0.26, 0.03
INTERLEAVED = 0.4  # the share of points that hop between regimes, at which the mixture takes over again
NEVER = 2**62  # an id


class Mdsc(Engine):
    parameters: MdscParameters
    mixture: Mixture
    grouping: Grouping
    naming: Naming
    upkeep: Upkeep
    regimes: Regimes
    autocorrelation: Autocorrelation
    ordered: bool = False  # whether the regimes label the points
    first_since_calm: int = NEVER  # the first id given since the last period outside a drift episode
    stale_until: int = 0  # before then, the persistence of labels may be that of regimes which have ended
    repeats: int = 0  # points in a row that equalled the one before
    full: bool = False  # whether it has told of reaching its limit

    @kernel
    def prepare(self) -> None:
        """A frozen model is only asked to predict, but must follow which regime the feed is in."""
        if self.point.frozen and self.ordered and self.point.scaled:
            self.learn_regime(self.point.row)
            self.regimes.windows.remember(self.point.row)

    @kernel
    def predict_one(self, row: F32, complete: bool) -> int:
        if self.ordered:
            slot = self.regimes.locate(
                row, self.regimes.is_jump(self.regimes.windows.stride(row, self.regimes.windows.previous))
            )
            return self.regime_label(row, slot if self.registry.states[slot] == LIVE else NO_CLUSTER)
        if self.mixture.count == 0:
            return NOT_READY
        return self.mixture_label(self.mixture.rank(self.mixture.skew.pulled_in(row), complete)[0])

    @kernel
    def learn_one(self, row: F32, complete: bool) -> int:
        mixture, slot = self.mixture, NOT_READY
        if mixture.components.width != len(row):
            mixture.calibrate(self.scaler.resolution)
        self.naming.widen_range(row)
        repeat = self.regimes.windows.is_repeat(row)
        self.repeats = self.repeats + 1 if repeat else 0
        if self.ordered:
            mixture.keep(row, complete, BACKGROUND)
            slot = self.learn_regime(row)
        elif self.repeats == 1:  # A point that is sent twice is no more evidence than one.
            mixture.now += 1
            slot = self.predict_one(row, complete)
        elif mixture.count == 0:
            mixture.keep(row, complete, BACKGROUND)
        else:
            seen = mixture.skew.pulled_in(row)
            best, rival = mixture.rank(seen, complete)
            slot = self.mixture_label(best)
            if mixture.learn(seen, complete, best, rival) == BACKGROUND:
                self.upkeep.search_outliers()
        if not repeat:  # Nor does it make a feed smooth.
            self.autocorrelation.add(row, self.regimes.windows.previous)
            self.regimes.windows.remember(row)
            self.choose_model()
        if not self.ordered and mixture.now >= self.upkeep.due:
            self.upkeep.run()
        return slot

    @kernel
    def mixture_label(self, best: int) -> int:
        mixture = self.mixture
        remoteness, slot = mixture.remoteness(best, mixture.distances[best]) / LABELLED, mixture.slots[best]
        return self.scored(slot if remoteness <= 1 else NO_CLUSTER, remoteness)

    @kernel
    def regime_label(self, row: F32, slot: int) -> int:
        regimes = self.regimes
        if slot != NO_CLUSTER:
            return self.scored(slot, regimes.remoteness(slot, row))
        least = np.inf
        for other in range(1, len(regimes.counts)):
            if self.registry.states[other] == LIVE:
                least = min(least, regimes.remoteness(other, row))
        return self.scored(NO_CLUSTER, least)

    @kernel
    def scored(self, slot: int, remoteness: float) -> int:
        """Set the point's outlier score, which is over 0.5 just when it has no cluster."""
        remoteness = min(max(remoteness, 1.01), 1e6) if slot == NO_CLUSTER else min(remoteness, 0.99)
        self.point.score = remoteness / (1 + remoteness)
        return slot

    @kernel
    def learn_regime(self, row: F32) -> int:
        regimes = self.regimes
        stride = regimes.windows.stride(row, regimes.windows.previous)
        slot = self.regime_label(row, regimes.locate(row, regimes.is_jump(stride)))
        regimes.learn(row, slot, stride)
        return slot

    @kernel
    def choose_model(self) -> None:
        share, regimes, mixture = self.autocorrelation.share, self.regimes, self.mixture
        if self.ordered:
            if (share < HARDLY and regimes.live <= 1) or regimes.hopping > INTERLEAVED:
                self.ordered, self.upkeep.due, self.autocorrelation.share = False, mixture.now, 0.0
                self.stale_until = mixture.now + 3 * mixture.sample.size
        elif self.autocorrelation.points == 0:
            persistence = self.upkeep.persistence
            in_runs = persistence > NEARLY_ALWAYS and mixture.now > self.stale_until
            if in_runs or share > MOSTLY or min(share, persistence) > PARTLY:
                self.start_regimes()

    @kernel
    def start_regimes(self) -> None:
        """Clusters carry on as regimes, which then go over the last block of points."""
        mixture, regimes, score = self.mixture, self.regimes, self.point.score
        mixture.carry_sample()
        for k in range(FIRST, mixture.used):
            if mixture.is_live(k):
                mixture.close(k, BACKGROUND)
        rebend(mixture, regimes.windows.zeros, regimes.windows.zeros)  # Regimes take values as they are.
        self.ordered, block = True, mixture.sample.latest(BACKGROUND, BLOCK)
        for at in block:
            self.naming.clip(mixture.sample.rows[at])
        regimes.start(self.autocorrelation.block, mixture.sample.rows, block)
        for back in range(len(block)):
            row = mixture.sample.rows[block[-1 - back]]
            self.learn_regime(row)
            regimes.windows.remember(row)
        self.point.score = score

    @kernel
    def close_period(self, verdict: int) -> None:
        lifetime = self.horizon * self.event_time.period_length
        first_passing = self.first_since_calm if verdict == TEMPORARY else NEVER
        if self.ordered:
            self.regimes.close_period(lifetime, first_passing)
        else:
            self.upkeep.close_period(lifetime, first_passing)
        if verdict in (CALM, TEMPORARY, SUSTAINED):
            self.first_since_calm = self.registry.next_id

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        self.mixture.calibrate(self.scaler.resolution)
        self.mixture.rescale(factor, shift)
        self.naming.rescale(factor, shift)
        self.regimes.rescale(factor, shift)
        rescale_profile(self.autocorrelation.block, factor, shift)

    def configure(self, settings: ModelSettings, names: FeatureNames) -> None:
        super().configure(settings, names)
        self.take_weights()

    def take_weights(self) -> None:
        self.mixture.components.emphases[:] = np.minimum(self.scaler.weight, 1) ** 2

    def add_features(self, first: int) -> None:
        self.mixture.sample.complete[:] = False

    def take_events(self, names: Sequence[str], at: Moment) -> Sequence[ModelEvent]:
        """Reaching the limit is told once, and again only after a quarter of the room has come free."""
        count, told = self.regimes.live if self.ordered else self.mixture.count, self.full
        self.full = count >= (0.75 * MOST if told else MOST)
        if told or not self.full:
            return ()
        summary = (
            f"The model has reached its limit of {MOST:,} {'regimes' if self.ordered else 'micro-clusters'}, "
            "so new groups of points get no id of their own until others expire. "
            "Use a model for each key, or a shorter horizon."
        )
        return [
            DriftEvent(
                type="data.overflow",
                at=at,
                summary=summary,
                episode=at.offset,
                since=at,
                causes=("cluster_limit",),
                severity="high",
            )
        ]

    def migrate(self, stored: StoredFields) -> None:
        self.horizon = float(stored.take("engine.horizon"))
        self.resize(**room_for_format_1(stored))
        self.take_weights()
        convert_format_1(self.naming, stored, self.scaler.resolution)
        self.upkeep.last = self.upkeep.described = self.mixture.now
        self.upkeep.due = self.mixture.now + FIRST_UPKEEP
