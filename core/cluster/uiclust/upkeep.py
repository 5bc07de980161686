"""When to train although the judge has seen no drift, and how much work a training may take."""

from driftnest.core.compiled import State, kernel

_STRIKES = 3
_SPARE_SHARE = 0.005  # of outliers, beyond half as many again as usual
_STRAY_POINTS = 10.0
_POINTS_FOR_A_ROW = 24  # Each point of the stream earns this fraction of a thoroughly searched row.
_SAVED_SAMPLES = 5


class Upkeep(State):
    """A thorough search is paid for by points, so that a restless stream costs no more than a calm one."""

    debt: float = 0.0  # rows searched thoroughly and not yet paid for
    trained_at: int = 0
    trained_rows: int = 0
    usual_outliers: float = 0.0  # the share that the last training could not place
    strays: float = 0.0  # outliers beyond the usual, over the periods from `strained_since`
    strained_since: int = 0
    strained_periods: int = 0

    @kernel
    def earn(self, points: int) -> None:
        self.debt = max(self.debt - points / _POINTS_FOR_A_ROW, 0.0)

    @kernel
    def can_afford(self, rows: int, room: int) -> bool:
        return self.debt + rows <= _SAVED_SAMPLES * room

    @kernel
    def note(self, outliers: int, points: int, start: int) -> None:
        """Count a calm period, which began at position `start`."""
        if self.strained_periods == 0:
            self.strained_since = start
        strays = self.strays + outliers - (1.5 * self.usual_outliers + _SPARE_SHARE) * points
        lasting = strays > 0 and (outliers > 0 or strays < _STRAY_POINTS)
        self.strays, self.strained_periods = strays * lasting, (self.strained_periods + 1) * lasting

    @kernel
    def is_strained(self) -> bool:
        return self.strained_periods >= _STRIKES and self.strays >= _STRAY_POINTS

    @kernel
    def is_due(self, suspect: bool, position: int, rows: int, room: int) -> bool:
        """Whether to search again: once the last search is paid for, or on credit if there is a reason.

        The reasons are a suspect model, and a sample or a stream that has grown much. Enough credit
        is kept for a drift.
        """
        grown = rows >= 1.5 * self.trained_rows or position >= 3 * self.trained_at
        fresh = position >= self.trained_at + rows
        return self.debt == 0 or ((grown or (suspect and fresh)) and self.can_afford(rows + room, room))

    @kernel
    def trained(self, position: int, rows: int, thorough: bool, outliers: int) -> None:
        self.debt, self.trained_at, self.trained_rows = self.debt + rows * thorough, position, rows
        self.usual_outliers, self.strays, self.strained_periods = outliers / rows, 0.0, 0
