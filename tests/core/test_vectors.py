import numpy as np
import pytest

from driftnest.core.compiled import kernel
from driftnest.core.compiled.vectors import squared_distance, weighted_product


@kernel
def sums(a, b, origin, weights):
    return squared_distance(a, b), weighted_product(a, b, origin, weights)


@pytest.mark.parametrize("width", [0, 1, 2, 7, 8, 9, 16, 54, 4096])
def test_sums_skip_missing_features_and_read_no_further_than_the_row(width):
    random = np.random.default_rng(width)
    rows = random.normal(size=(4, width + 8)).astype(np.float32)
    rows[random.random(rows.shape) < 0.2] = np.nan
    a, b, origin, weights = (row[:width] for row in rows)
    expected = np.nansum((a - b) ** 2), np.nansum(weights * (a - origin) * (b - origin))
    assert sums(a, b, origin, weights) == pytest.approx(expected, rel=1e-4)
