"""Compares each period with the last stable reference."""

import numpy as np

from driftnest.core.clock import Clock
from driftnest.core.compiled import F32, F64, State, array, kernel, yield_to_python
from driftnest.core.engine import CALM, SUSPECTED, SUSTAINED, TEMPORARY, UNSETTLED
from driftnest.core.ledger import Ledger
from driftnest.core.roster import Roster
from driftnest.core.settings import ModelSettings


class Judge(State):
    sensitivity: float = 1.0
    learned: int = 0
    strikes: int = 0
    news: int = CALM
    episode: int = 0
    since_offset: int = 0
    since_time: int = 0
    means: F32 = array("feature", fill=np.nan)
    variation: F32 = array("feature")
    latest: F32 = array("feature")
    scores: F32 = array("feature")

    def configure(self, settings: ModelSettings) -> None:
        self.sensitivity = settings.sensitivity

    @kernel
    def attend(self, values: F64, clock: Clock) -> None:
        """See every on-time point in the user's units, even an empty one. The clock has counted it."""

    @kernel
    def observe(self, row: F32, complete: bool, slot: int, score: float) -> None:
        """See a scaled point that the engine has labelled. `slot` may be NO_CLUSTER or NOT_READY."""

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        for feature in range(len(factor)):
            self.means[feature] = self.means[feature] * factor[feature] + shift[feature]
            self.variation[feature] *= factor[feature] ** 2

    @kernel
    def close_period(self, ledger: Ledger, roster: Roster, clock: Clock) -> int:
        """Judge the period, before the engine closes it. Yields to Python if there is news."""
        worst = 0.0
        for feature in range(len(self.means)):
            count = total = squares = 0.0
            for slot in range(len(ledger.counts)):
                count += ledger.counts[slot] - ledger.absent[slot, feature]
                total += ledger.sums[slot, feature]
                squares += ledger.squares[slot, feature]
            self.latest[feature] = mean = total / count
            noise = max(1.3 * (squares / count - mean * mean) / count, self.variation[feature], 1e-9)
            score = abs(mean - self.means[feature]) / np.sqrt(noise)
            self.scores[feature] = score if score > 0 else 0.0
            worst = max(worst, self.scores[feature])
        verdict = TEMPORARY if self.strikes else CALM
        if self.learned >= 3 and worst * self.sensitivity > (2.5 if self.strikes else 4.0):
            self.strikes += 1
            verdict = SUSPECTED if self.strikes == 1 else UNSETTLED if self.strikes == 2 else SUSTAINED
        if verdict == SUSPECTED:
            self.episode, self.since_offset = clock.last_offset, clock.first_offset
            self.since_time = clock.first_time
        elif verdict != UNSETTLED:
            self.strikes = 0
            self.learned += 1
        if verdict != CALM and verdict != UNSETTLED:
            self.news = verdict
            yield_to_python(self)
        elif verdict == CALM:
            for feature in range(len(self.means)):
                step = self.latest[feature] - self.means[feature]
                if np.isnan(self.means[feature]):
                    self.means[feature] = self.latest[feature]
                elif not np.isnan(step):
                    self.means[feature] += step / min(self.learned, 6)
                    self.variation[feature] += (step * step - self.variation[feature]) / min(self.learned, 30)
        return verdict
