"""Weights the features, and prepares rows for the search for clusters.

The scaler gives every feature the same variance. Where most of that lies between clusters, the clusters
are narrow, and noise in other features would hide them. So a feature's weight is its variance over the
variance within its modes. Gaps that come from rounding, or from a 0/1 column, are not modes.
"""

import numpy as np

from driftnest.core.cluster.uiclust.parameters import TrainingParameters
from driftnest.core.compiled import F32, kernel
from driftnest.core.stats.histograms import mode_variances, trimmed_histograms
from driftnest.core.stats.splitmix import uniform

_ROUNDING_ERROR = 1e-4  # of float32, in scaled units: a smaller change is none


@kernel
def weigh_features(rows: F32, parameters: TrainingParameters) -> tuple[F32, F32]:
    """Each feature's weight, and a dithered copy of the rows, multiplied by the roots of the weights."""
    weighted, width = _dithered(rows, parameters), rows.shape[1]
    histograms, half_widths = trimmed_histograms(weighted, parameters.histogram)
    weights, mode_widths, widest = np.zeros(width, np.float32), np.zeros(width, np.float32), 0.0
    for feature in range(width):
        whole, within = mode_variances(histograms[feature], parameters.histogram)
        weights[feature] = min(whole / within, parameters.most_weight)
        mode_widths[feature] = np.sqrt(within) * half_widths[feature]
        widest = max(widest, mode_widths[feature] if mode_widths[feature] > 0 else 0.0)
    roots = np.zeros(width, np.float32)
    for feature in range(width):  # No feature's modes become wider than the widest already are.
        if mode_widths[feature] > 0:
            weights[feature] = min(weights[feature], (np.float64(widest) / mode_widths[feature]) ** 2)
        roots[feature] = np.sqrt(weights[feature])
    for row in range(len(weighted)):
        for feature in range(width):
            weighted[row, feature] *= roots[feature]
    return weights, weighted


@kernel
def _dithered(rows: F32, parameters: TrainingParameters) -> F32:
    """A copy with uniform noise one step wide added to rounded features.

    A two-valued feature is set to 0, unless no feature is continuous.
    """
    width = rows.shape[1]
    least, most = np.zeros(width, np.float32), np.zeros(width, np.float32)  # changes from row to row
    least[:] = np.inf
    for row in range(1, len(rows)):
        for feature in range(width):
            change = abs(rows[row, feature] - rows[row - 1, feature])
            smaller = (change > np.float32(_ROUNDING_ERROR)) & (change < least[feature])
            least[feature] = change if smaller else least[feature]
            most[feature] = change if change > most[feature] else most[feature]
    any_continuous, kept, steps = False, np.zeros(width, np.float32), np.zeros(width, np.float32)
    for step in least:
        any_continuous |= bool(step < parameters.continuous_step)
    rounded_steps = parameters.rounded_steps if any_continuous else parameters.rounded_code_steps
    for feature in range(width):
        step = least[feature]
        kept[feature] = not (any_continuous and step == most[feature])
        steps[feature] = step if step < 1 and most[feature] > rounded_steps * step else 0
    dithered, noise = np.zeros(rows.shape, np.float32), np.zeros(len(rows) + width, np.float32)
    for index in range(len(noise)):
        noise[index] = uniform(index) - 0.5
    for row in range(len(rows)):
        shifts = noise[row:]
        for feature in range(width):
            dithered[row, feature] = rows[row, feature] * kept[feature] + steps[feature] * shifts[feature]
    return dithered
