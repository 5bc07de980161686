"""Says when the main model is due for a second opinion, although the judge has seen no drift."""

from driftnest.core.compiled import State, kernel

_STRIKES = 3
_SPARE_SHARE = 0.005  # of outliers, beyond half as many again as usual
_STRAY_POINTS = 10.0
_LONGEST_WAIT = 32  # in samples' worth of points


class Upkeep(State):
    """Positions count the points of the stream."""

    wait: int = 0
    next_review: int = 0
    usual_outliers: float = 0.0  # the share that the last training could not place
    strays: float = 0.0  # outliers beyond the usual, over the periods from `strained_since`
    strained_since: int = 0
    strained_periods: int = 0

    @kernel
    def note(self, outliers: int, points: int, start: int) -> None:
        """Count a calm period, which began at position `start`."""
        excess = outliers - (1.5 * self.usual_outliers + _SPARE_SHARE) * points
        if self.strained_periods == 0:
            self.strained_since = start
        self.strays = max(self.strays + excess, 0.0)
        lasting = self.strays > 0 and (outliers > 0 or self.strays < _STRAY_POINTS)
        self.strained_periods = self.strained_periods + 1 if lasting else 0
        self.strays *= lasting

    @kernel
    def is_strained(self) -> bool:
        return self.strained_periods >= _STRIKES and self.strays >= _STRAY_POINTS

    @kernel
    def reviewed(self, position: int, rows: int, room: int, outlier_share: float) -> None:
        """Wait twice as long as last time, or only for twice the rows if these were few."""
        self.wait = rows if 2 * rows <= room else min(max(2 * self.wait, room), _LONGEST_WAIT * room)
        self.next_review = position + self.wait
        self.usual_outliers, self.strays, self.strained_periods = outlier_share, 0.0, 0
