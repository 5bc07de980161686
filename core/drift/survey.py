"""Turns each period's points into signals, and keeps the cells that they rest on up to date."""

import math

from driftnest.core.cluster.period_stats import PeriodStats
from driftnest.core.cluster.registry import NO_CLUSTER, ClusterRegistry
from driftnest.core.compiled import F32, I64, State, array, kernel
from driftnest.core.drift.cells import SAMPLE, Cells
from driftnest.core.drift.census import POINTS, Census, block_size
from driftnest.core.drift.dependence import Dependence
from driftnest.core.drift.evidence import Evidence
from driftnest.core.drift.features import PER_FEATURE, Features
from driftnest.core.drift.partition import GOLDEN
from driftnest.core.drift.signals import Signals
from driftnest.core.preprocess.scaling import FARTHEST, Scaler

MOST_POINTS = 2048  # of a period, that are placed in cells
THIN = 0.15  # a census of less of the period is not used
SETTLED, OLD = 3, 16  # ages of cells, in calm periods
MORE_STRAYS = 0.03  # than when they had settled, at which old cells are drawn again


class Survey(State):
    width: int = 0  # features that have signals
    # The sizes that the chain must give these axes before the next point.
    signal_room: int = 0
    sample_room: int = SAMPLE
    seen: int = 0  # points in this period
    turn: float = 0.0  # spreads the chosen points evenly, without locking on to a cycle
    redraw: bool = True
    doubted: bool = False  # an episode is open, so new cells may soon be wanted
    resting: bool = False  # no cells are drawn
    age: int = 0
    misfits: int = 0  # calm periods in a row with other features than the cells were drawn from
    settled_strays: float = 0.0
    owners: I64 = array("cell", fill=-1)  # the id of the cluster that held most of a cell's points
    beyond: F32 = array("feature")  # the census's, for each point, in the episode
    signals: Signals
    features: Features
    cells: Cells
    census: Census
    dependence: Dependence

    @kernel
    def first_cell(self) -> int:
        return PER_FEATURE * self.width

    @kernel
    def count(self) -> int:
        """How many signals are in use."""
        blocks = self.cells.count + (self.cells.count > 0)
        return self.first_cell() + blocks * block_size(self.width)

    @kernel
    def is_behind(self) -> bool:
        return self.is_due() or self.sample_wanted() != len(self.cells.sample)

    @kernel
    def is_due(self) -> bool:
        """Whether there are new features to take on or cells to draw. Neither is done in an episode."""
        return not self.doubted and (self.width < len(self.beyond) or (self.redraw and self.can_draw()))

    @kernel
    def can_draw(self) -> bool:
        return self.cells.sampled >= SAMPLE and not self.resting

    @kernel
    def sample_wanted(self) -> int:
        return SAMPLE if (self.redraw or self.doubted) and not self.resting else 0

    @kernel
    def catch_up(self, grain: F32) -> None:
        if self.is_due():
            self.drop_cells()
            self.width = len(self.beyond)
            if self.can_draw() and self.cells.draw(grain, self.features.astray):
                self.census.start(self.cells)
                self.redraw, self.age, self.misfits = False, 0, 0
        self.signal_room, self.sample_room = self.count(), self.sample_wanted()
        if self.sample_room == 0:
            self.cells.sampled = 0

    @kernel
    def drop_cells(self) -> None:
        self.signals.forget(self.first_cell(), len(self.signals.kinds))
        self.cells.count, self.redraw = 0, True
        self.owners[:] = -1

    @kernel
    def observe(self, row: F32, complete: bool, slot: int, period: float) -> None:
        self.features.observe(row)
        self.dependence.observe(row)
        self.seen += 1
        self.turn += GOLDEN - (self.turn + GOLDEN >= 1)
        place = self.turn * max(period, self.seen)
        if place < SAMPLE and len(self.cells.sample) > 0:
            self.cells.keep(row)
        if place < MOST_POINTS and self.cells.count > 0:
            self.census.add(self.cells, row, complete, slot)

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        self.cells.rescale(factor, shift)
        for feature in range(self.width):
            self.signals.rescale(PER_FEATURE * feature, factor[feature], shift[feature])
            if abs(shift[feature]) > FARTHEST / 4 or factor[feature] < 4 / FARTHEST:
                self.features.garbled[feature], self.cells.sampled = 1, 0
                self.drop_cells()
        self.features.rescale(factor, shift)

    @kernel
    def report(self, stats: PeriodStats, scaler: Scaler, evidence: Evidence) -> None:
        """Put the period's signals, and prepare `evidence` to weigh them."""
        signals, cells = self.signals, self.cells
        signals.advance(self.count())
        evidence.dependent = self.dependence.is_clear()
        evidence.prepare(signals, self.first_cell(), self.count(), cells.count)
        counted = self.is_counted()
        if counted:
            self.census.report(cells, signals, self.first_cell(), self.width)
        restless = evidence.restless
        self.features.report(signals, stats, scaler, self.width, counted and not restless, restless)

    @kernel
    def is_counted(self) -> bool:
        return self.cells.count > 0 and self.census.points > THIN * min(self.seen, MOST_POINTS)

    @kernel
    def learn(self, registry: ClusterRegistry) -> None:
        """Take the period just reported as calm."""
        self.signals.remember(self.count())
        self.signals.learn(0, self.count(), True)
        self.features.learn(self.signals, self.width, False)
        if self.is_counted():
            self.census.learn(self.cells, self.signals, self.first_cell(), self.width)
            self.age += 1
            for cell in range(self.cells.count):
                if self.census.counts[cell] > 0:
                    self.owners[cell] = registry.ids[max(self.census.candidates[cell], NO_CLUSTER)]
        if self.cells.count > 0:
            self.redraw |= self.is_stale()

    @kernel
    def is_stale(self) -> bool:
        """Whether features have come or gone, or strays have crept up, since the cells were drawn."""
        fits = self.is_counted()
        for feature in range(self.width):
            plentiful = self.features.usual_count[feature] > 0.6 * self.seen
            reporting = not math.isnan(self.features.variance[feature])
            if self.cells.gain[feature] > 0:
                fits &= not self.features.astray[feature]
            else:
                fits &= self.features.astray[feature] > 0 or not (plentiful and reporting)
        self.misfits = 0 if fits else self.misfits + 1
        strays = self.signals.levels[0, self.first_cell() + POINTS]
        if self.age <= SETTLED:
            self.settled_strays = strays
        return self.misfits >= 2 or (self.age >= OLD and strays > self.settled_strays + MORE_STRAYS)

    @kernel
    def note(self) -> None:
        """Keep what the signals do not hold of a drifted period."""
        for feature in range(self.width):
            self.beyond[feature] = self.census.beyond[feature] / max(self.census.points, 1)

    @kernel
    def resume(self, periods: int) -> None:
        """Go on after a temporary drift of so many periods, the last of which was calm."""
        for row in range(periods - 1, 0, -1):
            self.signals.learn(row, self.count(), False)
        self.signals.remember(self.count())
        self.signals.learn(0, self.count(), False)
        self.cells.sampled = 0

    @kernel
    def start_afresh(self) -> None:
        """Make the present state the normal one."""
        self.drop_cells()
        self.signals.restart(self.count())
        self.features.learn(self.signals, self.width, True)

    @kernel
    def next_period(self) -> None:
        self.seen = 0
        self.census.clear()
