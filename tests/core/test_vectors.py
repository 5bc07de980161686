import numpy as np
import pytest

from driftnest.core.compiled import kernel
from driftnest.core.vectors import squared_distance


@kernel
def distance(a, b):
    return squared_distance(a, b)


@pytest.mark.parametrize("width", [0, 1, 2, 7, 8, 9, 16, 54, 4096])
def test_distance_skips_missing_features_and_reads_no_further_than_the_row(width):
    random = np.random.default_rng(width)
    rows = random.normal(size=(2, width + 8)).astype(np.float32)
    rows[random.random(rows.shape) < 0.2] = np.nan
    a, b = rows[0, :width], rows[1, :width]
    assert distance(a, b) == pytest.approx(np.nansum((a - b) ** 2), rel=1e-5)
