"""Compares each period with the last stable reference."""

from driftnest.core.clock import Clock
from driftnest.core.compiled import F32, F64, State, kernel
from driftnest.core.engine import CALM
from driftnest.core.ledger import Ledger
from driftnest.core.roster import Roster
from driftnest.core.settings import ModelSettings


class Judge(State):
    sensitivity: float = 1.0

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
        pass

    @kernel
    def close_period(self, ledger: Ledger, roster: Roster, clock: Clock) -> int:
        """Judge the period, before the engine closes it. Yields to Python if there is news."""
        return CALM
