"""One feature at a time: a histogram that wild values cannot stretch, and the variance within its modes."""

import numpy as np

from driftnest.core.compiled import F32, I32, Parameters, kernel

BINS = 48


class HistogramParameters(Parameters):
    deviations: float = 4.5  # the half-width of a histogram, in standard deviations
    trim: float = 1.5  # values beyond this many half-widths are left out of the mean and deviation
    trim_rounds: int = 3
    valley_evidence: float = 4.0  # how much emptier a valley is than the peaks beside it, in standard errors
    valley_depth: float = 5.0  # and as a ratio


@kernel
def trimmed_histograms(rows: F32, parameters: HistogramParameters) -> tuple[I32, F32]:
    """Each feature's counts round its mean, and their half-width. A last, extra bin counts what is left."""
    width = rows.shape[1]
    means, half_widths = np.zeros(width, np.float32), np.zeros(width, np.float32)
    half_widths[:] = np.inf
    for _round in range(parameters.trim_rounds):
        moments = np.zeros((3, width), np.float32)
        counts, sums, squares = moments[0], moments[1], moments[2]
        for row in range(len(rows)):
            for feature in range(width):
                deviation = rows[row, feature] - means[feature]
                inside = abs(deviation) <= parameters.trim * half_widths[feature]
                deviation = deviation if inside else np.float32(0)
                counts[feature] += np.float32(inside)
                sums[feature] += deviation
                squares[feature] += deviation * deviation
        for feature in range(width):
            step = sums[feature] / counts[feature]
            means[feature] += step
            variance = max(squares[feature] / counts[feature] - step * step, 1e-8)
            half_widths[feature] = parameters.deviations * np.sqrt(np.float64(variance))
    histograms = np.zeros((width, BINS + 1), np.int32)
    for feature in range(width):
        low, gain = means[feature] - half_widths[feature], np.float32(BINS / 2) / half_widths[feature]
        for row in range(len(rows)):
            position = (rows[row, feature] - low) * gain
            histograms[feature, int(position) if 0 <= position < BINS else BINS] += 1
    return histograms, half_widths


@kernel
def mode_variances(counts: I32, parameters: HistogramParameters) -> tuple[float, float]:
    """A histogram's variance in all, and pooled within the modes that its valleys part. The unit is a bin."""
    whole, mode = np.zeros(3), np.zeros(3)  # counts, sums and sums of squares
    highest_ahead, within, peak = np.zeros(BINS + 1, np.int32), 0.0, 0
    for bin in range(BINS - 2, -1, -1):  # Heights are those of two neighbouring bins together.
        highest_ahead[bin] = max(highest_ahead[bin + 1], counts[bin] + counts[bin + 1])
    for bin in range(BINS):
        for moments in (whole, mode):
            moments[0] += counts[bin]
            moments[1] += counts[bin] * bin
            moments[2] += counts[bin] * bin * bin
        here, ahead = counts[bin] + counts[min(bin + 1, BINS - 1)], highest_ahead[bin + 1]
        peak, lower = max(peak, here), min(peak, ahead)
        deep = lower > parameters.valley_depth * here
        if bin == BINS - 1 or (deep and lower - here > parameters.valley_evidence * np.sqrt(lower + here)):
            within += mode[2] - mode[1] ** 2 / max(mode[0], 1.0)
            mode[:], peak = 0, 0
    count = max(whole[0], 1.0)
    return (whole[2] - whole[1] ** 2 / count + 1) / count, (within + 1) / count
