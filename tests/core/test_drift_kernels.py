"""The detector's kernels, each against a plain NumPy reference."""

import numpy as np
import pytest

from driftnest.core.compiled import kernel
from driftnest.core.drift.calendar import DAILY, FLAT, Calendar
from driftnest.core.drift.cusums import EVIDENCE, POINTS, TOTAL, extend
from driftnest.core.drift.kinds import LEVEL
from driftnest.core.drift.partition import divide
from driftnest.core.drift.references import References
from driftnest.core.drift.relations import Relations, invert
from driftnest.core.drift.windows import Windows

RANDOM = np.random.default_rng


@kernel
def add_points(windows, values):
    for offset in range(len(values)):
        place = windows.add_point(offset, 0)
        windows.sums[0, place, 0, 0], windows.counts[0, place, 0, 0] = values[offset], 1
        for scale in range(1, 5):
            if windows.age % 4**scale == 0:
                windows.total(scale, 0)
                windows.keep_total(scale)


@pytest.mark.parametrize("count", [3, 70, 1024, 5003])
def test_windows_give_the_exact_sums_of_the_latest_points(count):
    windows, values = Windows(feature=1), RANDOM(count).normal(size=count)
    add_points(windows, values)
    runs = windows.suffixes(count)
    assert runs.lengths[-1] >= min(count, 7 * 256)
    assert runs.starts[:, 0].tolist() == (count - runs.lengths).tolist()
    assert runs.sums[:, 0, 0] == pytest.approx([values[-length:].sum() for length in runs.lengths])


def test_a_reference_holds_the_moments_and_sets_the_documented_limits():
    references, means = References(feature=1), np.convolve(RANDOM(0).normal(size=201), [1, 1], "valid")
    references.memory = 1e9
    for mean in means:
        references.learn(0, 2, LEVEL, np.array([16 * mean]), np.float32([16]))
    at = (0, 2, LEVEL, 0)
    references.highest[at], references.lowest[at] = 20, means.min()
    references.revise_all()
    assert (references.means[at], references.variances[at]) == pytest.approx((means.mean(), means.var()))
    correlation = 1 - np.sum(np.diff(means) ** 2) / 200 / (2 * means.var())
    independent, margin = 200 * (1 - correlation) / (1 + correlation), 1.5 * (1 + (150 / 3200) ** 2)
    assert references.above[at] == pytest.approx(margin * (20 - means.mean()))
    assert references.below[at] == pytest.approx(margin * 3 * means.std() * (1 + 15 / independent))


def test_invert_gives_the_inverse():
    matrix = np.cov(RANDOM(0).normal(size=(9, 30)))
    expected = np.linalg.inv(matrix)
    invert(matrix)
    assert matrix == pytest.approx(expected)


def test_a_residual_is_that_of_least_squares():
    random, relations = RANDOM(0), Relations(feature=3, partner=3)
    rows = random.normal(size=(1000, 3)) - 9
    rows[:, 2] = rows[:, 0] - 2 * rows[:, 1] - 30 + 0.3 * random.normal(size=1000)
    for row in rows:
        relations.learn(row, np.ones(3, np.float32), rows[0])
    point, (sums, counts) = np.array([-8.0, -10, -17.6]), (np.zeros(3), np.zeros(3, np.float32))
    relations.residuals(4 * point, np.full(3, 4, np.float32), sums, counts, False)
    weights = np.linalg.lstsq(np.c_[rows[:, :2], np.ones(1000)], rows[:, 2])[0]
    assert sums[2] / counts[2] == pytest.approx(point[2] - weights @ [*point[:2], 1], abs=0.01)


def test_the_calendar_predicts_a_feature_by_its_hourly_means_only_if_they_help():
    calendar, hours = Calendar(feature=2), np.arange(21 * 24)
    values = RANDOM(0).normal(size=(len(hours), 2)) + np.c_[3 * np.sin(hours / 24 * 2 * np.pi), 0 * hours]
    for hour, row in enumerate([*values, values[0]]):
        calendar.add(hour, row, np.ones(2, np.float32), True)
    assert calendar.best.tolist() == [DAILY, FLAT]
    assert calendar.by_day[:, 0] == pytest.approx(values[:, 0].reshape(21, 24).mean(axis=0), abs=1e-5)


def test_a_run_is_the_best_sum_of_the_latest_evidence():
    run, evidence = np.zeros(3, np.float32), RANDOM(0).normal(0.05, 1, 300)
    for count, each in enumerate(evidence, 1):
        extend(run, each, 1.0, 2.0)
        sums = np.r_[0, evidence[:count][::-1].cumsum()]
        assert run[[EVIDENCE, POINTS, TOTAL]] == pytest.approx(
            [sums.max(), sums.argmax(), 2 * sums.argmax()], abs=1e-4
        )


@pytest.mark.parametrize("width", [2, 40])
@pytest.mark.parametrize("clusters", [1, 4])
def test_a_sample_is_divided_into_its_clusters_and_one_cloud_is_not(clusters, width):
    random = RANDOM(width)
    labels, sizes = random.integers(clusters, size=256), np.zeros(16, np.float32)
    points = random.normal(size=(256, width)) + 14 * labels[:, None] * random.choice([-1, 1], width)
    points = np.float32((points - points.mean(axis=0)) / points.std(axis=0))
    count = divide(points, np.ones(width), sizes, *np.zeros((2, 16, width), np.float32))
    assert sorted(sizes[:count]) == (sorted(np.bincount(labels)) if clusters > 1 else [])
