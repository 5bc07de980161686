"""The scaler on its own, and what it spares the engine."""

import numpy as np
import pytest

from driftnest.core import MDSC
from driftnest.core.interface.feature_names import FeatureNames
from driftnest.core.preprocess.scaling import Scaler
from driftnest.core.settings import ModelSettings
from tests.core.clusters import A, B, C, agreement, assert_finds, blobs


def rescales(scaler, values):
    return sum(scaler.observe(row) for row in np.asarray(values, float).reshape(len(values), -1))


def settled(random):
    scaler = Scaler(feature=1)
    rescales(scaler, random.normal(50, 4, 2000))
    return scaler


def test_a_steady_feature_is_scaled_by_its_spread_and_then_left_alone(random):
    scaler = settled(random)
    assert 1 / scaler.gain[0] == pytest.approx(4, rel=0.35)
    assert rescales(scaler, random.normal(50, 4, 20_000)) == 0


def test_a_shift_stays_visible(random):
    assert rescales(settled(random), random.normal(150, 4, 5000)) == 0


def test_scattered_wild_values_change_nothing(random):
    values = random.normal(50, 4, 20_000)
    values[random.random(len(values)) < 0.01] = 1e12
    assert rescales(settled(random), values) == 0


def test_the_scale_follows_a_range_that_grows(random):
    scaler = settled(random)
    assert 1 <= rescales(scaler, random.normal(50, 400, 5000)) <= 2
    assert 1 / scaler.gain[0] == pytest.approx(400, rel=0.35)


def test_a_changed_setting_rescales_a_running_model(random):
    scaler, row = settled(random), np.empty(1, np.float32)
    scaler.transform(np.array([60.0]), row)
    before = row[0]
    scaler.configure(ModelSettings(scale={"x": 10}, weight={"x": 3}), FeatureNames(["x"]))
    assert rescales(scaler, [50, 50]) == 1
    scaler.transform(np.array([60.0]), row)
    assert scaler.gain[0] == pytest.approx(0.3)
    assert row[0] == pytest.approx(before * scaler.factor[0] + scaler.shift[0])


def test_constant_whole_number_and_yes_no_columns_do_no_harm(random):
    values, truth = blobs(random, [A, B, C], 5000)
    extras = [np.ones(5000), random.poisson(2, 5000), random.random(5000) < 0.5, random.random(5000) < 0.03]
    assert_finds(np.column_stack([values * [1e-3, 1e4] + [0, 1e9], *extras]), truth)


def test_exact_duplicates_are_clusters(random):
    assert_finds(*blobs(random, [A, B, C], 3000, 0))


@pytest.mark.parametrize("place", [0, 20, 70, 2000])
def test_a_wild_value_does_no_harm(random, place):
    values, truth = blobs(random, [A, B, C], 4000)
    values[place, 0] = 1e15
    assert_finds(values, truth)


def test_clusters_keep_their_ids_while_a_feature_widens(random):
    values, truth = blobs(random, [A, B, C], 15_000)
    widening = random.normal(size=len(values)) * np.geomspace(1, 30, len(values))
    assert agreement(MDSC().learn_many(np.c_[values, widening]), truth, last=14_000) > 0.95


def test_a_low_weight_takes_a_feature_out_of_the_clustering(random):
    values, _ = blobs(random, [A, B, C], 3000)
    assert MDSC(weight={"x1": 0.001}).partial_fit(values).n_clusters == 2
