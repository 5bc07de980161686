"""The detector's kernels, each against a plain NumPy reference."""

import numpy as np
import pytest

from driftnest.core.compiled import kernel
from driftnest.core.drift.calendar import DAILY, DAY, FLAT, WEEK, Calendar
from driftnest.core.drift.cusums import DOWN, NARROWER, UP, WIDER, Cusums
from driftnest.core.drift.grouping import divide
from driftnest.core.drift.kinds import LEVEL
from driftnest.core.drift.reference import ABOVE, BELOW, Reference
from driftnest.core.drift.relations import Relations, invert
from driftnest.core.drift.routine import HOURS_KEPT, Routine
from driftnest.core.drift.signals import Signals
from driftnest.core.drift.windows import Windows

RANDOM = np.random.default_rng


@kernel
def add_points(windows, values):
    for offset in range(len(values)):
        sums, counts = windows.add_point(offset, 0)
        sums[0, 0], counts[0, 0] = values[offset], 1
        windows.close_blocks()


@pytest.mark.parametrize("count", [3, 70, 1024, 5003])
def test_windows_give_the_exact_sums_of_the_latest_points(count):
    windows, values = Windows(feature=1, scale=6), RANDOM(count).normal(size=count)
    add_points(windows, values)
    boundaries = [each for each in map(windows.boundary, range(24)) if each >= 0]
    assert count - min(boundaries) >= min(count, 4096)
    for boundary in boundaries:
        assert windows.start_of(boundary)[0] == boundary
        assert windows.since(boundary, 0, 0) == pytest.approx((values[boundary:].sum(), count - boundary))


def test_a_lone_spike_is_cut_off_and_a_step_is_not():
    signals = Signals(feature=1)
    signals.lowest[:], signals.highest[:] = -10, 10
    levels = []
    for signals.values[0] in (1.0, 2.0, 3.0, 900.0, 3.0, 4.0, 50.0, 51.0, 52.0):
        signals.despike()
        levels.append(signals.levels[0])
    assert levels[2:] == [3, 10, 3, 4, 10, 51, 52]


def test_the_reference_holds_the_moments_and_sets_the_documented_limits():
    reference, means = Reference(feature=1, scale=3), np.convolve(RANDOM(0).normal(size=201), [1, 1], "valid")
    reference.configure(1.0)
    reference.memory, reference.usual[:], reference.presence[:] = 1e9, 0, 1
    for mean in means:
        reference.learn_window(2, np.full((3, 1), 16 * mean), np.full((3, 1), 16, np.float32), 16)
    reference.normal_range[2, ABOVE] = 20
    reference.revise(2)
    variance, jumps = np.mean(means**2), np.mean(np.diff(means, prepend=0) ** 2)
    correlation = 1 - jumps / (2 * variance)
    independent, margin = 200 * (1 - correlation) / (1 + correlation), 1.3 * (1 + (150 / 3200) ** 2)
    above, below = reference.limits[2, [ABOVE, BELOW], LEVEL, 0]
    assert above == pytest.approx(margin * 20, rel=1e-5)
    assert below == pytest.approx(margin * 4 * np.sqrt(variance) * (1 + 9 / independent), rel=1e-5)


def test_invert_gives_the_inverse():
    matrix = np.cov(RANDOM(0).normal(size=(9, 30)))
    expected = np.linalg.inv(matrix)
    invert(matrix)
    assert matrix == pytest.approx(expected)


def test_a_residual_is_that_of_least_squares():
    random, relations = RANDOM(0), Relations(feature=3, partner=3)
    rows = random.normal(size=(1000, 3)) - 9
    rows[:, 2] = rows[:, 0] - 2 * rows[:, 1] - 30 + 0.3 * random.normal(size=1000)
    relations.choose_scales(rows[0], rows.mean(axis=0), rows.var(axis=0), np.zeros(3))
    for row in rows:
        relations.learn(row)
    point, (sums, counts) = np.array([-8.0, -10, -17.6]), (np.zeros(3), np.zeros(3, np.float32))
    relations.residuals(point, sums, counts, False)
    weights = np.linalg.lstsq(np.c_[rows[:, :2], np.ones(1000)], rows[:, 2])[0]
    assert sums[2] / counts[2] == pytest.approx(point[2] - weights @ [*point[:2], 1], abs=0.01)


def test_the_calendar_predicts_a_feature_by_its_hourly_means_only_if_they_help():
    calendar, hours = Calendar(feature=2, hour=DAY + WEEK), np.arange(21 * 24)
    values = RANDOM(0).normal(size=(len(hours), 2)) + np.c_[3 * np.sin(hours / 24 * 2 * np.pi), 0 * hours]
    for hour, row in enumerate([*values, values[0]]):
        calendar.add(hour, row, np.ones(2, np.float32), True)
    assert calendar.best.tolist() == [DAILY, FLAT]
    assert calendar.means[:DAY, 0] == pytest.approx(values[:, 0].reshape(21, 24).mean(axis=0), abs=1e-5)


@pytest.mark.parametrize("hours", [0, 5])
def test_an_earlier_move_is_that_of_the_hourly_means_and_a_long_silence_leaves_none(hours):
    routine, values = Routine(feature=1, past_hour=HOURS_KEPT), RANDOM(0).normal(size=(500, 3))
    for hour, value in zip(np.arange(500).repeat(3).tolist(), values.ravel(), strict=True):
        routine.add(hour, np.array([value]), True)
    means, firsts = values.mean(axis=1), [499 - lag - hours for lag in (DAY, WEEK)]
    moves = [
        means[start : start + hours + 1].mean() - means[first - DAY : first].min()
        for first in firsts
        for start in (first, first + 1)
    ]
    assert routine.earlier_move(0, 1.0, hours) == pytest.approx(max(moves), abs=1e-6)
    routine.add(499 + 2 * WEEK, np.ones(1), True)
    assert routine.earlier_move(0, 1.0, hours) == 0


def test_each_cusum_is_the_best_log_likelihood_ratio_of_the_latest_points():
    cusums, scores = Cusums(feature=1, column=2, group=1), np.float32(RANDOM(0).normal(0.3, 1, (200, 1)))
    cusums.aim(np.ones(1), np.zeros((1, 1), np.float32))
    for count, score in enumerate(scores, 1):
        cusums.add_member(0, score, score, np.ones(1, np.float32), 0.0)
        latest = scores[:count, 0][::-1]
        for test, (mean, spread) in {
            UP: (1.2, 1),
            DOWN: (-1.2, 1),
            WIDER: (0, 2.5),
            NARROWER: (0, 0.4),
        }.items():
            ratios = (latest**2 - ((latest - mean) / spread) ** 2) / 2 - np.log(spread)
            assert cusums.cells[0, test, 1] == pytest.approx(max(ratios.cumsum().max(), 0), abs=1e-4)


@pytest.mark.parametrize("width", [2, 40])
@pytest.mark.parametrize("clusters", [1, 4])
def test_a_sample_is_divided_into_its_clusters_and_one_cloud_is_not(clusters, width):
    random = RANDOM(width)
    labels, sizes = random.integers(clusters, size=256), np.zeros(16)
    points = random.normal(size=(256, width)) + 14 * labels[:, None] * random.choice([-1, 1], width)
    points = np.float32((points - points.mean(axis=0)) / points.std(axis=0))
    count = divide(points, np.ones(width), sizes, *np.zeros((2, 16, width), np.float32))
    assert sorted(sizes[:count]) == (sorted(np.bincount(labels)) if clusters > 1 else [])
