"""Prepares rows for the search, feature by feature.

The scaler gives every feature the same spread. A feature whose spread comes from gaps between
clusters thereby has those clusters squeezed thin, and the other features' noise would drown it.
Such a feature gets a weight that undoes the squeeze. Gaps that come from rounding, or from a 0/1
column, say nothing of clusters, and are closed.
"""

import numpy as np

from driftnest.core.cluster.uiclust.sample import scramble
from driftnest.core.compiled import F32, I32, kernel

_FINE_STEP = 0.05  # A feature that changes by less than this is a measurement, not a code.
_BINS, _DEVIATIONS = 48, 4.5  # of a histogram, and its reach on each side of the mean
_EVIDENCE = 4.0  # for a valley, in standard errors
_DEPTH = 5  # A valley is this many times emptier than the peaks beside it.
_MOST_WEIGHT = 64.0


@kernel
def focus(rows: F32, weights: F32) -> F32:
    """Fill in each feature's weight, and give a smoothed copy of the rows in which they are applied."""
    view = _smoothed(rows)
    histograms, reaches = _histograms(view)
    gains, widest = np.zeros(len(weights), np.float32), 0.0
    for feature in range(len(weights)):
        whole, within = _variances(histograms[feature])
        weights[feature] = min(whole / within, _MOST_WEIGHT)
        gains[feature] = np.sqrt(within) * reaches[feature]
        widest = max(widest, gains[feature] if gains[feature] > 0 else 0.0)
    for feature in range(len(weights)):  # No feature's clusters become wider than another's already are.
        if gains[feature] > 0:
            weights[feature] = min(weights[feature], (widest / gains[feature]) ** 2)
        gains[feature] = np.sqrt(weights[feature])
    for row in range(len(view)):
        for feature in range(len(gains)):
            view[row, feature] *= gains[feature]
    return view


@kernel
def _smoothed(rows: F32) -> F32:
    """Rounded values are spread over their step. A two-valued feature is left out, unless all are codes."""
    width = rows.shape[1]
    steps, spans = np.zeros(width, np.float32), np.zeros(width, np.float32)
    steps[:] = np.inf
    for row in range(1, len(rows)):
        for feature in range(width):
            step = abs(rows[row, feature] - rows[row - 1, feature])
            steps[feature] = step if (step > np.float32(1e-4)) & (step < steps[feature]) else steps[feature]
            spans[feature] = step if step > spans[feature] else spans[feature]
    measured, keep, blur = False, np.zeros(width, np.float32), np.zeros(width, np.float32)
    for step in steps:
        measured |= bool(step < _FINE_STEP)
    for feature in range(width):
        step = steps[feature]
        keep[feature] = not (measured and step == spans[feature])
        blur[feature] = step if step < 1 and spans[feature] > (1.5 if measured else 3.5) * step else 0
    view, noise = np.zeros(rows.shape, np.float32), np.zeros(len(rows) + width, np.float32)
    for index in range(len(noise)):
        noise[index] = scramble(index) - 0.5
    for row in range(len(rows)):
        shifts = noise[row:]
        for feature in range(width):
            view[row, feature] = rows[row, feature] * keep[feature] + blur[feature] * shifts[feature]
    return view


@kernel
def _histograms(rows: F32) -> tuple[I32, F32]:
    """Each feature's counts round its mean, and how far they reach. Wild values go in a last, spare bin."""
    width = rows.shape[1]
    means, limits = np.zeros(width, np.float32), np.zeros(width, np.float32)
    limits[:] = np.inf
    for _round in range(3):
        moments = np.zeros((3, width), np.float32)
        counts, sums, squares = moments[0], moments[1], moments[2]
        for row in range(len(rows)):
            for feature in range(width):
                gap = rows[row, feature] - means[feature]
                inside = abs(gap) <= 1.5 * limits[feature]
                gap = gap if inside else np.float32(0)
                counts[feature] += np.float32(inside)
                sums[feature] += gap
                squares[feature] += gap * gap
        for feature in range(width):
            step = sums[feature] / counts[feature]
            means[feature] += step
            limits[feature] = _DEVIATIONS * np.sqrt(
                max(squares[feature] / counts[feature] - step * step, 1e-8)
            )
    histograms = np.zeros((width, _BINS + 1), np.int32)
    for feature in range(width):
        low, gain = means[feature] - limits[feature], np.float32(_BINS / 2) / limits[feature]
        for row in range(len(rows)):
            place = (rows[row, feature] - low) * gain
            histograms[feature, int(place) if 0 <= place < _BINS else _BINS] += 1
    return histograms, limits


@kernel
def _variances(counts: I32) -> tuple[float, float]:
    """A histogram's variance in all, and within its modes."""
    whole, mode = np.zeros(3), np.zeros(3)  # counts, sums and sums of squares
    highest_ahead, within, peak = np.zeros(_BINS + 1, np.int32), 0.0, 0
    for bin in range(_BINS - 2, -1, -1):
        highest_ahead[bin] = max(highest_ahead[bin + 1], counts[bin] + counts[bin + 1])
    for bin in range(_BINS):
        for moments in (whole, mode):
            moments[0] += counts[bin]
            moments[1] += counts[bin] * bin
            moments[2] += counts[bin] * bin * bin
        here, ahead = counts[bin] + counts[min(bin + 1, _BINS - 1)], highest_ahead[bin + 1]
        peak, lower = max(peak, here), min(peak, ahead)
        if bin == _BINS - 1 or (lower > _DEPTH * here and lower - here > _EVIDENCE * np.sqrt(lower + here)):
            within += mode[2] - mode[1] ** 2 / max(mode[0], 1.0)
            mode[:], peak = 0, 0
    count = max(whole[0], 1.0)
    return (whole[2] - whole[1] ** 2 / count + 1) / count, (within + 1) / count
