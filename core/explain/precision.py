"""Rounds values in the user's units to the digits that mean something at their feature's scale."""

from typing import Any

import numpy as np

from driftnest.core.compiled import kernel

EXACT, VISIBLE = 5, 3  # decimal places below a feature's scale: for a stored value, and for one that is shown


def round_to_scale(values: Any, gain: Any, places: int) -> Any:
    """Numbers, or arrays whose last axis is the feature. `gain` is the scaler's."""
    tens = 10.0 ** np.minimum(np.maximum(np.ceil(np.log10(gain)) + places, 0.0), 300.0)
    return np.rint(values * tens) / tens


# For single values and rows. Each other shape of array would be compiled at its first use.
rounded = kernel(round_to_scale)
