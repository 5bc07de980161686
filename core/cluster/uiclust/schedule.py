"""When to train although no drift has been detected, and how much work a training may take."""

from driftnest.core.cluster.uiclust.parameters import ScheduleParameters
from driftnest.core.compiled import State, kernel


class TrainingSchedule(State):
    """Points pay for thorough searches, so that a drifting stream costs no more than a calm one."""

    debt: float = 0.0  # rows searched thoroughly and not yet paid for
    trained_at: int = 0  # the position of the last training
    trained_rows: int = 0
    usual_outliers: float = 0.0  # the share of those rows that had no cluster
    excess_outliers: float = 0.0  # a cumulative sum of outliers beyond the usual
    excess_since: int = 0  # the position from which it has been above 0
    excess_periods: int = 0
    parameters: ScheduleParameters

    @kernel
    def pay(self, points: int) -> None:
        self.debt = max(self.debt - points / self.parameters.points_per_row, 0.0)

    @kernel
    def can_afford(self, rows: int, sample_size: int) -> bool:
        return self.debt + rows <= self.parameters.credit * sample_size

    @kernel
    def count_outliers(self, outliers: int, points: int, start: int) -> None:
        """Count a calm period, which began at position `start`."""
        parameters = self.parameters
        if self.excess_periods == 0:
            self.excess_since = start
        allowed = (parameters.outlier_factor * self.usual_outliers + parameters.outlier_margin) * points
        excess = self.excess_outliers + outliers - allowed
        lasting = excess > 0 and (outliers > 0 or excess < parameters.excess_outliers)
        self.excess_outliers, self.excess_periods = excess * lasting, (self.excess_periods + 1) * lasting

    @kernel
    def has_excess_outliers(self) -> bool:
        lasting = self.excess_periods >= self.parameters.excess_periods
        return lasting and self.excess_outliers >= self.parameters.excess_outliers

    @kernel
    def is_due(self, suspect: bool, position: int, rows: int, sample_size: int) -> bool:
        """Whether to search again: once the last search is paid for, or on credit if there is a reason.

        The reasons are a suspect model, and a sample or a stream that has grown much. Credit for one
        whole sample is kept back for a drift.
        """
        grown = rows >= self.parameters.sample_growth * self.trained_rows
        grown |= position >= self.parameters.stream_growth * self.trained_at
        all_new = position >= self.trained_at + rows
        has_reason = grown or (suspect and all_new)
        return self.debt == 0 or (has_reason and self.can_afford(rows + sample_size, sample_size))

    @kernel
    def record_training(self, position: int, rows: int, thorough: bool, outliers: int) -> None:
        self.debt, self.trained_at, self.trained_rows = self.debt + rows * thorough, position, rows
        self.usual_outliers, self.excess_outliers, self.excess_periods = outliers / rows, 0.0, 0
