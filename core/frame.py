"""A point's way through one model: lateness, scaling, engine, drift judge. All compiled."""

import numpy as np

from driftnest.core.batch import (
    MAX_FEATURES,
    MEMBER,
    NO_DATA,
    NO_TIME,
    OUTLIER,
    TOO_MANY_FEATURES,
    WARMING_UP,
    WRONG_LENGTH,
    Labels,
    Rows,
)
from driftnest.core.clock import Clock
from driftnest.core.compiled import F32, F64, I64, State, array, kernel, needs_python, state_at
from driftnest.core.drift import Judge
from driftnest.core.engine import CALM, NOT_READY, SUSTAINED, Engine
from driftnest.core.history import History
from driftnest.core.ledger import Ledger
from driftnest.core.mdsc import Mdsc
from driftnest.core.roster import NO_CLUSTER
from driftnest.core.scaling import Scaler
from driftnest.core.settings import SECOND
from driftnest.core.uiclust import UiClust
from driftnest.core.vectors import squared_distance

HOUR = 3600 * SECOND
FAR = 1000.0  # in scaled units
UNKNOWN_FEATURE = -1
DONE, HAS_NEWS, MUST_WIDEN = range(3)


class Frame(State):
    """Everything a model remembers, but for its names and its diary."""

    array_length: int = 0  # fixed by the first point that came as an array
    utc_offset: int = 0
    next_offset: int = 0
    codes: I64 = array("feature")
    sorted_codes: I64 = array("feature")
    code_order: I64 = array("feature")
    values: F64 = array("feature")  # the current point, in the model's order of features
    row: F32 = array("feature")  # the same, scaled
    middle: F32 = array("feature")  # the origin of scaled rows
    # The scaler sees FAR points only once the judge has accepted them. If it followed a sensor that is
    # briefly stuck at 9999, float32 would lose everything that is known of the normal values.
    far_is_normal: bool = True
    far_points: int = 0  # in this period
    # The current point's label.
    cluster: int = -1
    status: int = NO_DATA
    score: float = 0.0
    missing: int = 0
    late: bool = False
    clock: Clock
    scaler: Scaler
    ledger: Ledger
    engine: Engine
    judge: Judge
    history: History

    def grow(self) -> None:
        """As for any state, but the judge gets just the room that it needs, more or less than before."""
        super().grow()
        survey, sizes = self.judge.survey, self.layout.sizes
        if (survey.signal_room, survey.sample_room) != (sizes["signal"], sizes["sample"]):
            self.resize(signal=survey.signal_room, sample=survey.sample_room)

    @kernel
    def gather(self, values: F64, codes: I64, positional: bool, strict: bool) -> int:
        """Put a point into `values`. Gives 0, a refusal, or UNKNOWN_FEATURE if `strict` and it has one."""
        known, target = self.codes, self.values
        if positional and self.array_length not in (0, len(values)):
            return WRONG_LENGTH
        differences = 1
        if len(codes) == len(known):
            differences = 0
            for feature in range(len(known)):
                differences |= codes[feature] ^ known[feature]
                target[feature] = values[feature]
        if differences != 0:
            target[:] = np.nan
            unknown = 0
            for entry in range(len(codes)):
                feature = self.feature_of(codes[entry])
                if feature < 0:
                    unknown += 1
                else:
                    target[feature] = values[entry]
            if unknown > 0 and strict:
                return UNKNOWN_FEATURE if len(known) + unknown <= MAX_FEATURES else TOO_MANY_FEATURES
        if positional and strict:
            self.array_length = len(values)
        return 0

    @kernel
    def feature_of(self, code: int) -> int:
        codes, low, high = self.sorted_codes, 0, len(self.codes)
        while low < high:
            middle = (low + high) // 2
            if codes[middle] < code:
                low = middle + 1
            else:
                high = middle
        return self.code_order[low] if low < len(codes) and codes[low] == code else -1

    @kernel
    def step(self, time: int, offset: int, source: int, learning: bool) -> None:
        """Label the point in `values`, and learn it unless it is late or `learning` is off."""
        clock, values = self.clock, self.values
        if learning:
            self.next_offset = offset + 1
        self.late = learning and clock.is_late(source, time)
        missing = 0
        for feature in range(len(values)):
            missing += np.isnan(values[feature])
        self.missing = missing
        if self.late or not learning:
            unusable = self.scaler.transform(values, self.row)
            usable = self.scaler.ready and unusable < len(values)
            self.label(self.engine.predict(self.row, unusable == 0) if usable else NOT_READY)
            return
        if clock.ends_before(time):
            self.close_period()
        full = clock.count(time, offset)
        self.judge.gaps.attend(values, missing, clock, self.engine.period)
        self.label(self.learn(time) if missing < len(values) else NOT_READY)
        if full:
            self.close_period()

    @kernel
    def label(self, slot: int) -> None:
        self.cluster = self.engine.roster.ids[max(slot, NO_CLUSTER)]
        self.score = np.nan if slot == NOT_READY else self.engine.score
        if slot == NOT_READY:
            self.status = NO_DATA if self.missing == len(self.values) else WARMING_UP
        else:
            self.status = OUTLIER if slot == NO_CLUSTER else MEMBER

    @kernel
    def learn(self, time: int) -> int:
        scaler, row = self.scaler, self.row
        if not scaler.ready:
            scaler.observe(self.values)
            if scaler.ready:
                self.learn_warm_up()
            return NOT_READY
        unusable = scaler.transform(self.values, row)
        far = squared_distance(row, self.middle) > FAR * FAR
        self.far_points += far
        if (self.far_is_normal or not far) and scaler.observe(self.values):
            self.rescale(scaler.factor, scaler.shift)
            unusable = scaler.transform(self.values, row)
        if unusable == len(row):
            return NOT_READY
        slot = self.engine.learn(row, unusable == 0)
        self.ledger.unready += slot == NOT_READY
        self.ledger.add(max(slot, NO_CLUSTER), row, unusable == 0)
        self.judge.observe(row, unusable == 0, slot, self.engine.period)
        hour = -1 if time == NO_TIME else (time + self.utc_offset) // HOUR % 24
        self.engine.roster.count(max(slot, NO_CLUSTER), hour)
        return slot

    @kernel
    def learn_warm_up(self) -> None:
        """Show the engine the points that the scaler held back. They keep their `warming_up` label."""
        scaler, row = self.scaler, self.row
        self.pass_on_grain()
        for point in range(scaler.collected):
            unusable = scaler.transform(scaler.sample[point], row)
            if unusable < len(row):
                self.engine.learn(row, unusable == 0)

    @kernel
    def pass_on_grain(self) -> None:
        for feature in range(len(self.row)):
            self.engine.grain[feature] = self.scaler.grain[feature]

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        self.pass_on_grain()
        self.engine.roster.rescale(factor, shift)
        self.engine.rescale(factor, shift)
        self.ledger.rescale(factor, shift)
        self.judge.survey.rescale(factor, shift)
        self.history.rescale(factor, shift)

    @kernel
    def close_period(self) -> None:
        clock, engine, ledger = self.clock, self.engine, self.ledger
        if clock.period_span > 0:
            engine.period += (clock.points - engine.period) / min(clock.periods + 1, 4)
        if ledger.points > 0:  # A period with no values ages nothing.
            verdict = self.judge.close_period(ledger, engine.roster, self.scaler, clock)
            normal = verdict in (CALM, SUSTAINED) and self.far_points > ledger.points / 32
            self.far_is_normal, self.far_points = normal or clock.periods < 2, 0
            self.history.close_period(ledger, engine.roster, clock)
            engine.study(ledger, verdict)
            engine.close_period(verdict)
            engine.roster.review()
            ledger.clear()
        clock.next_period()


class MdscFrame(Frame):
    engine: Mdsc


class UiClustFrame(Frame):
    engine: UiClust


FRAMES: dict[str, type[Frame]] = {"mdsc": MdscFrame, "uiclust": UiClustFrame}


@kernel
def feed(
    like: Frame, addresses: I64, rows: Rows, labels: Labels, start: int, stop: int, learning: bool
) -> tuple[int, int]:
    """Give point i to the frame at `addresses[i]`, until Python is needed or the points run out.

    Returns why it stopped, and at which point: HAS_NEWS after that point, MUST_WIDEN before it.
    """
    values, starts, codes, code_starts, positional, times, offsets, sources = rows
    clusters, statuses, scores, missing, late = labels
    for point in range(start, stop):
        frame = state_at(like, addresses[point])
        first, width, first_code = starts[point], starts[point + 1] - starts[point], code_starts[point]
        problem = frame.gather(
            values[first : first + width],
            codes[first_code : first_code + width],
            positional[point] != 0,
            learning,
        )
        if problem == UNKNOWN_FEATURE:
            return MUST_WIDEN, point
        if problem != 0:
            statuses[point] = problem
            continue
        frame.step(times[point], offsets[point], sources[point], learning)
        clusters[point], statuses[point], scores[point] = frame.cluster, frame.status, frame.score
        missing[point], late[point] = frame.missing, frame.late
        if needs_python(frame):
            return HAS_NEWS, point
    return DONE, stop
