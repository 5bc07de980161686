"""How far the signals of some periods lie from their reference, and whether a change is still there."""

import math

from driftnest.core.compiled import F32, State, array, kernel
from driftnest.core.drift.signals import (
    AMOUNT,
    CURVED,
    GAIN,
    KEPT,
    LEVEL,
    MUTED,
    ONE,
    SHARE,
    Signals,
    Single,
    larger,
    proven,
)

RARITY = 2000.0  # sets the bar for a family of signals, so that it is rarely cleared by chance
NOTABLE = Single(2.3)  # standard deviations. Anything smaller is left at 0.
RESTLESS = 2.2  # the inflation from which a family of signals counts as wandering
# A reading that doubles or halves against the other features needs less evidence than a small shift.
GROSS_GAIN, GROSS_BAR = 0.66, 2.45


class Evidence(State):
    """Signals below `first_cell` describe whole features. The rest, up to `count`, describe cells."""

    sensitivity: float = 1.0
    habit: float = 1.0  # every score is divided by this
    dependent: bool = False  # points resemble their neighbours in the stream
    restless: bool = False  # that, or most signals wander
    first_cell: int = 0
    count: int = 0
    bar: float = 0.0
    share_bar: float = 0.0
    gross_bar: float = 0.0
    feature_floor: float = 1.0  # the inflation that a signal is given for being among others that wander
    cell_floor: float = 1.0
    share_floor: float = 1.0
    gain_floor: float = 1.0
    scores: F32 = array("signal")  # from the last `weigh`: 1 or more is drift

    @kernel
    def prepare(self, signals: Signals, first_cell: int, count: int, cells: int) -> None:
        """Set the bars and floors for a period."""
        self.first_cell, self.count = first_cell, count
        ease = self.sensitivity ** (1 / 4)
        self.bar = math.sqrt(2 * math.log(RARITY * max(count, 30))) / ease
        self.share_bar = math.sqrt(2 * math.log(RARITY * (cells + 1))) / ease
        self.feature_floor = common_inflation(signals, LEVEL, 0, first_cell)
        self.cell_floor = common_inflation(signals, LEVEL, first_cell, count)
        self.gain_floor = common_inflation(signals, GAIN, 0, first_cell) / 2
        shares = max(common_inflation(signals, SHARE, first_cell, count), self.feature_floor)
        self.share_floor = max(shares if shares >= RESTLESS else 1.0, math.sqrt(self.cell_floor))
        self.restless = self.dependent or max(self.cell_floor, self.share_floor) >= RESTLESS
        self.gross_bar = math.sqrt(GROSS_BAR**2 + 2 * math.log(max(first_cell / 18, 1))) / ease

    @kernel
    def weigh(self, signals: Signals, rows: int, reference: int) -> float:
        """Score every signal's mean over `rows` against one row of the reference. Gives the best score."""
        values, weights, levels = signals.values, signals.weights, signals.levels[reference]
        inflations, doubts, scores = signals.inflations[reference], signals.doubts[reference], self.scores
        for signal in range(self.count):  # A quick pass over all, for the few that are worth scoring.
            gap = total = Single(0)
            for row in range(KEPT):
                weight = weights[row, signal] * Single(rows >> row & 1)
                gap, total = gap + weight * (values[row, signal] - levels[signal]), total + weight
            variance = (ONE / total + doubts[signal]) * larger(inflations[signal] * Single(0.5), ONE)
            scores[signal] = (gap / total) * (gap / total) > NOTABLE * NOTABLE * variance
        best = 0.0
        for signal in range(self.count):
            if scores[signal] > 0:
                scores[signal] = self.score(signals, signal, rows, reference)
                best = max(best, scores[signal])
        return best

    @kernel
    def score(self, signals: Signals, signal: int, rows: int, reference: int) -> float:
        kind, before = signals.kinds[signal], signals.levels[reference, signal]
        if kind == MUTED or signals.lessons[signal] - 1 - reference < (3 if kind >= CURVED else 1):
            return 0.0
        after, noise, periods = signals.mean(signal, rows)
        lessons, doubt = signals.lessons[signal] - 1 - reference, signals.doubts[reference, signal]
        inflation = self.inflation(signals, signal, reference)
        # Wandering, unlike sampling noise, does not average out, and a level wanders farther with time.
        wandering = (inflation - 1) * (noise * periods + doubt) * (1 if kind == GAIN else (1 + periods) / 2)
        variance = noise + doubt + wandering
        squared = (after - before) ** 2 / variance * skew_correction(kind, before, after)
        # The wandering part is an estimate, so this is a Student's t, to be put on the normal scale.
        freedom = lessons * (variance / max(wandering, 1e-3 * variance)) ** 2
        deviation = math.sqrt((freedom - 0.5) * math.log1p(squared / freedom))
        change = abs(after - before) * self.sensitivity
        score = deviation / (self.share_bar if kind == SHARE else self.bar)
        if kind == GAIN:
            score = max(score, min(deviation / self.gross_bar, change / GROSS_GAIN))
        return min(score, change / max(signals.least[signal], 1e-20)) / self.habit

    @kernel
    def inflation(self, signals: Signals, signal: int, reference: int) -> float:
        kind, lessons = signals.kinds[signal], signals.lessons[signal]
        if signal < self.first_cell:
            floor = self.feature_floor * 8 / (6 + lessons) if kind == LEVEL else math.sqrt(self.feature_floor)
            floor = self.gain_floor if kind == GAIN else floor
        else:
            floor = self.share_floor if kind == SHARE else self.cell_floor
            floor = max(floor, self.cell_floor) if signal == self.first_cell else floor  # the strays
            floor = max(floor, self.feature_floor * 2 / max(lessons, 2))
        measured = signals.inflations[reference, signal]
        if self.dependent and kind < CURVED:  # What a few periods show is then more likely too low.
            return max(floor + min(floor - 1, 1), float(measured) * (1 + 12 / (lessons + 4)))
        return max(floor, float(proven(measured, lessons)))

    @kernel
    def dose(
        self, signals: Signals, rows: int, row: int, bar: float, linear: bool
    ) -> tuple[float, float, float]:
        """How much one period shows of the change just weighed over `rows`: 0 for none, 1 for all.

        The signals that scored `bar` are asked, or only the `linear` ones among them. Also gives the
        dose's standard deviation if the change has gone, and if it is there. NaN if none can answer.
        """
        total = dose = if_gone = if_there = 0.0
        for signal in range(self.count):
            kind = signals.kinds[signal]
            if self.scores[signal] < bar or signals.weights[row, signal] == 0 or (linear and kind >= CURVED):
                continue
            before, after = signals.levels[0, signal], signals.mean(signal, rows)[0]
            noise = 1 / signals.weights[row, signal] + signals.doubts[0, signal]
            gone = math.sqrt(noise * self.inflation(signals, signal, 0)) / abs(after - before)
            growth = max(1.0, after / max(before, 1e-3))
            there = gone * (growth if kind == AMOUNT else math.sqrt(growth) if kind == SHARE else 1.0)
            weight = 1 / (there * there + 1e-3)
            total += weight
            dose += weight * (signals.values[row, signal] - before) / (after - before)
            if_gone += weight * gone
            if_there += weight * there
        return dose / total, if_gone / total, if_there / total


@kernel
def skew_correction(kind: int, before: float, after: float) -> float:
    """What turns a squared deviation into a likelihood ratio: Poisson for shares, gamma for amounts."""
    ratio = max(after, 1e-3 * before, 1e-9) / max(before, 1e-3)
    if abs(ratio - 1) < 1e-3 or kind not in (SHARE, AMOUNT):
        return 1.0
    if kind == SHARE:
        return 2 * (ratio * math.log(ratio) - ratio + 1) / (ratio - 1) ** 2
    return 2 * (ratio - 1 - math.log(ratio)) / (ratio - 1) ** 2


@kernel
def common_inflation(signals: Signals, kind: int, start: int, stop: int) -> float:
    """The inflation of a family of signals. A few that wander barely raise it, but a majority does."""
    count = capped = roots = 0.0
    for signal in range(start, stop):
        if signals.kinds[signal] == kind and signals.lessons[signal] > 1:
            count += 1
            capped += min(signals.inflations[0, signal], 4)
            roots += math.sqrt(signals.inflations[0, signal])
    if capped > RESTLESS * count:
        return max(RESTLESS, 1.2 * (roots / count) ** 2)
    return max(1.0, capped / max(count, 1))
