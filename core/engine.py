"""What MDSC and UIClust have in common.

An engine sees one scaled point at a time, in which NaN is a missing value. It must be a pure
function of those calls: no clock and no unseeded randomness. Scaling, lateness, periods, ids,
drift verdicts and snapshots belong to the model around it.
"""

from driftnest.core.compiled import F32, State, array, kernel
from driftnest.core.ledger import Ledger
from driftnest.core.roster import Roster
from driftnest.core.settings import ModelSettings

NOT_READY = -1  # in place of a slot, until the engine has formed its first clusters

# The judge's word on a period. A drifted period is SUSPECTED the first time, then UNSETTLED until
# the verdict: TEMPORARY (this period is as before) or SUSTAINED (this period is the new normal).
CALM, SUSPECTED, UNSETTLED, TEMPORARY, SUSTAINED = range(5)


class Engine(State):
    period: float = 250.0  # points in a period; a running mean if the period is a span
    horizon: float = 4.0
    score: float = 0.0  # the last point's outlier score: 0.5 at a cluster's edge, below 1
    grain: F32 = array("feature")  # each feature's smallest step, kept current by the frame
    roster: Roster

    def configure(self, settings: ModelSettings) -> None:
        """Take settings, when the model is made and whenever they change. Plain Python."""
        self.horizon = settings.horizon

    def learn(self, row: F32, complete: bool) -> int:
        """Label a point, then learn it. Gives a roster slot, NO_CLUSTER or NOT_READY, and sets `score`.

        `complete` is False if the row has a NaN. It always has at least one value.
        """
        raise NotImplementedError

    def predict(self, row: F32, complete: bool) -> int:
        """Label a point as `learn` would, and change nothing that a later label depends on."""
        raise NotImplementedError

    def rescale(self, factor: F32, shift: F32) -> None:
        """From now on, what was at x is at x * factor + shift. The roster is already told."""
        raise NotImplementedError

    @kernel
    def study(self, ledger: Ledger, verdict: int) -> None:
        """Learn from the period's sums, just before `close_period`. An engine may have no use for them."""

    def close_period(self, verdict: int) -> None:
        """End a period, and leave each live cluster's centre, spread and size in the roster."""
        raise NotImplementedError

    def catch_up(self) -> bool:
        """Do the heavy work that the last point put off. False if the state must grow first. Plain Python."""
        return True
