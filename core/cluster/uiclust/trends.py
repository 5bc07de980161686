"""Finds features that trend. Where points lie in those says when they came, not which cluster they are in.

A counter almost only rises, or only falls. A slow feature, such as a random walk, moves far less from
row to row than the width of its modes. A feature that holds a level and then jumps to another is neither.
"""

import numpy as np

from driftnest.core.cluster.uiclust.parameters import TrainingParameters
from driftnest.core.compiled import F32, F64, I32, State, array, kernel
from driftnest.core.stats.differences import successive_differences
from driftnest.core.stats.histograms import BINS, mode_variances, trimmed_histograms

NO_TREND, SLOW, COUNTER = range(3)
SECTORS, UNEVEN = 12, 37.4  # an even spread over that many gives this chi-squared once in 10,000 times


class MonotoneRuns(State):
    """Follows one point from each period, for counters that step too rarely to show in one sample."""

    values: F64 = array("feature", fill=np.nan)
    runs: I32 = array("feature")  # rises since the last fall, or minus the falls since the last rise

    @kernel
    def observe(self, values: F64) -> None:
        for feature in range(len(values)):
            run = self.runs[feature]
            if values[feature] > self.values[feature]:
                self.runs[feature] = max(run, 0) + 1
            elif values[feature] < self.values[feature]:
                self.runs[feature] = min(run, 0) - 1
            if not np.isnan(values[feature]):
                self.values[feature] = values[feature]


@kernel
def find_trends(rows: F32, runs: I32, parameters: TrainingParameters) -> I32:
    """Each feature's kind. The rows are in the order they came, and `runs` are those of `MonotoneRuns`."""
    histograms, half_widths = trimmed_histograms(rows, parameters.histogram)
    rises, falls, mean_sizes = successive_differences(rows, half_widths)
    trends = np.zeros(rows.shape[1], np.int32)
    for feature in range(len(trends)):
        changes, bin_width = rises[feature] + falls[feature], np.float64(half_widths[feature]) * 2 / BINS
        if changes + abs(runs[feature]) < parameters.trend_changes:
            continue
        mode_deviation = np.sqrt(mode_variances(histograms[feature], parameters.histogram)[1]) * bin_width
        if min(rises[feature], falls[feature]) <= parameters.counter_reversals * changes:
            trends[feature] = COUNTER
        elif mean_sizes[feature] < parameters.slow_step * mode_deviation:
            trends[feature] = SLOW
    return trends


@kernel
def mark_aimless_angles(rows: F32, sines: I32, trends: I32) -> None:
    """Count as slow each angle that points every way alike. Its ring is hollow, which looks like a valley."""
    for cosine, sine in enumerate(sines):
        if sine == 0:
            continue
        counts, total = np.zeros(SECTORS), 0
        for row in range(len(rows)):
            turns = np.arctan2(rows[row, sine], rows[row, cosine]) / (2 * np.pi) + 1
            if turns == turns:
                counts[int(turns * SECTORS) % SECTORS] += 1
                total += 1
        chi_squared = -float(total)
        for count in counts:
            chi_squared += count * count * SECTORS / max(total, 1)
        if total > 0 and chi_squared < UNEVEN:
            trends[cosine] = trends[sine] = SLOW


@kernel
def count_trends(trends: I32, least: int) -> int:
    """The features of this kind or a stronger one."""
    count = 0
    for trend in trends:
        count += 1 if trend >= least else 0
    return count


@kernel
def without_trends(rows: F32, trends: I32, least: int) -> F32:
    """A copy in which the features of this kind or a stronger one are 0."""
    kept = np.zeros(rows.shape, np.float32)
    for row in range(len(rows)):
        for feature in range(len(trends)):
            kept[row, feature] = np.float32(0) if trends[feature] >= least else rows[row, feature]
    return kept
