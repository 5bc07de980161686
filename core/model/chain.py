"""The stages of a model, and the order in which a point and a period pass through them."""

import functools
import importlib

import numpy as np

from driftnest.core.cluster.engine import Engine
from driftnest.core.cluster.period_stats import PeriodStats
from driftnest.core.cluster.registry import NO_CLUSTER, ClusterRegistry
from driftnest.core.compiled import (
    F64,
    I32,
    I64,
    State,
    borrow,
    call_hook,
    kernel,
    link,
    needs_python,
    state_at,
)
from driftnest.core.data_quality.gaps import GapMonitor
from driftnest.core.data_quality.outages import OutageMonitor
from driftnest.core.data_quality.stuck import StuckMonitor
from driftnest.core.drift import DriftDetector
from driftnest.core.explain.catalog import Catalog
from driftnest.core.explain.descriptions import ClusterDescriber
from driftnest.core.explain.history import History
from driftnest.core.explain.outliers import OutlierExplainer
from driftnest.core.explain.trace import Trace
from driftnest.core.interface.batch import MEMBER, NO_DATA, OUTLIER, WARMING_UP, Labels, Rows
from driftnest.core.interface.encodings import PLAIN
from driftnest.core.interface.stage import NOT_READY, Point
from driftnest.core.interface.stored import StoredFields
from driftnest.core.preprocess.event_time import EventTimeTracker
from driftnest.core.preprocess.features import UNKNOWN_FEATURE, FeatureIndex
from driftnest.core.preprocess.kinds import FeatureEncoder
from driftnest.core.preprocess.scaling import Scaler

NEXT_MODEL, HAS_EVENTS, HAS_NEW_FEATURES = range(3)


class Chain(State):
    """Everything a model remembers, but for its settings, feature names and event log."""

    # The stages, in order.
    features: FeatureIndex
    encoder: FeatureEncoder
    event_time: EventTimeTracker
    scaler: Scaler
    registry: ClusterRegistry
    engine: Engine
    period_stats: PeriodStats
    drift: DriftDetector
    gaps: GapMonitor
    stuck: StuckMonitor
    outages: OutageMonitor
    outliers: OutlierExplainer
    describer: ClusterDescriber
    catalog: Catalog
    history: History
    trace: Trace

    point: Point = link()
    next_offset: int = 0

    @kernel
    def gather(self, values: F64, codes: I64, positional: bool, learning: bool) -> int:
        """Take a point's values. Gives 0, a refusal, or UNKNOWN_FEATURE if the features must be revised."""
        problem = self.features.gather(values, codes, positional, learning)
        return UNKNOWN_FEATURE if problem == 0 and learning and self.encoder.needs_revision() else problem

    @kernel
    def step(self, time: int, offset: int, source: int, learning: bool) -> None:
        """Label the gathered point, and learn it unless it is late or `learning` is off."""
        point, event_time = self.point, self.event_time
        point.time, point.offset, point.slot = time, offset, NOT_READY
        point.late = learning and event_time.is_late(source, time)
        if learning:
            self.next_offset = offset + 1
        if point.late or not learning:
            call_hook(self, "predict", ())
            return
        if event_time.period_ends_before(time):
            self.end_period()
        self.learn()
        if event_time.period_is_full():
            self.end_period()

    @kernel
    def learn(self) -> None:
        point = self.point
        call_hook(self, "prepare", ())
        if point.rescaled:
            call_hook(self, "rescale", (self.scaler.factor, self.scaler.shift))
        if point.missing < len(point.values):
            call_hook(self, "learn", ())

    @kernel
    def end_period(self) -> None:
        self.event_time.measure_period()
        if self.period_stats.points > 0:  # A period with no values ages nothing.
            verdict = max(call_hook(self, "judge_period", ()))
            if not self.point.frozen:
                call_hook(self, "close_period", (verdict,))
        call_hook(self, "open_period", ())

    @kernel
    def label(self) -> tuple[int, int, float]:
        """The last point's cluster id, status and outlier score."""
        point = self.point
        if point.slot == NOT_READY:
            return -1, NO_DATA if point.missing == len(point.values) else WARMING_UP, np.nan
        return point.cluster, OUTLIER if point.slot == NO_CLUSTER else MEMBER, point.score

    @kernel
    def explain(self, features: I32, values: F64) -> None:
        """What makes the last point an outlier."""
        self.outliers.explain(features, values)
        if self.encoder.derived:
            centre = self.registry.centres[self.outliers.nearest()]
            self.encoder.restate(features, values, centre, self.scaler.origin, self.scaler.gain)

    @kernel
    def measure(self, codes: I64, measurements: F64) -> None:
        """The last point's plain numbers, in the order that it gave them."""
        for entry in range(len(codes)):
            feature = self.features.feature_of(codes[entry])
            plain = feature >= 0 and self.encoder.roles[feature] == PLAIN
            measurements[entry] = self.point.values[feature] if plain else np.nan

    def migrate(self, stored: StoredFields) -> None:
        self.next_offset = int(stored.take("next_offset"))
        stored.drop("values", "row", "cluster", "status", "score", "missing", "late")  # the last point
        for name in self.header.parts:
            getattr(self, name).migrate(stored)


@functools.cache
def chain_class(engine: str) -> type[Chain]:
    """The chain whose engine is the `ENGINE` of the folder of that name in `core/cluster`."""
    name = engine.replace("-", "_")
    stage = importlib.import_module(f"driftnest.core.cluster.{name}").ENGINE
    return type(f"{name}_chain", (Chain,), {"__annotations__": {"engine": stage}, "__module__": __name__})


def __getattr__(name: str) -> type[Chain]:
    """The kernel cache finds a class again by its name."""
    if not name.endswith("_chain"):
        raise AttributeError(name)
    return chain_class(name.removesuffix("_chain").replace("_", "-"))


@kernel
def feed(
    like: Chain,
    addresses: I64,
    indexes: I64,
    rows: Rows,
    labels: Labels,
    points: I64,
    done: int,
    learning: bool,
) -> tuple[int, int]:
    """Give each of `points[done:]` to the chain at `addresses[indexes[point]]`, until Python is needed.

    Returns why it stopped, and where in `points`: HAS_EVENTS after that point, HAS_NEW_FEATURES before it,
    NEXT_MODEL before a point whose model has no address, or at the end.
    """
    values, starts, codes, code_starts, positional, times, offsets, sources = rows
    clusters, statuses, scores, missing, late, unusual_features, unusual_values, measurements = labels
    values, codes = borrow(values), borrow(codes)
    for position in range(done, len(points)):
        point = points[position]
        if addresses[indexes[point]] == 0:
            return NEXT_MODEL, position
        chain = state_at(like, addresses[indexes[point]])
        first, width, first_code = starts[point], starts[point + 1] - starts[point], code_starts[point]
        problem = chain.gather(
            values[first : first + width],
            codes[first_code : first_code + width],
            positional[point] != 0,
            learning,
        )
        if problem == UNKNOWN_FEATURE:
            return HAS_NEW_FEATURES, position
        if problem != 0:
            statuses[point] = problem
            continue
        chain.step(times[point], offsets[point], sources[point], learning)
        clusters[point], statuses[point], scores[point] = chain.label()
        missing[point], late[point] = chain.point.missing_inputs, chain.point.late
        if statuses[point] == OUTLIER:
            chain.explain(unusual_features[point], unusual_values[point])
        if len(measurements) > 0:
            chain.measure(codes[first_code : first_code + width], measurements[first : first + width])
        if needs_python(chain):
            return HAS_EVENTS, position
    return NEXT_MODEL, len(points)
