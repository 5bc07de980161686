"""MDSC on feeds that stay in one state for a while."""

import dataclasses

import numpy as np
import pytest

from driftnest.core import MDSC
from driftnest.core.interface.batch import MEMBER, OUTLIER
from tests.core.clusters import A, B, C, agreement, blobs, news, on_most_seeds


def wander(random, count, width, memory=0.8):
    """Autocorrelated noise with a standard deviation of 1."""
    noise = random.normal(0, np.sqrt(1 - memory**2), (count, width))
    for point in range(1, count):
        noise[point] += memory * noise[point - 1]
    return noise


def gaits(random, order, length=1200):
    """Swings about one centre: a walk, the same swing faster, or a slow wide sway."""
    truth = np.repeat(order, length)
    phase = np.cumsum(np.array([0.06, 0.3, 0.06])[truth])[:, None] + random.uniform(0, 6, 4)
    return np.array([1, 1, 3])[truth, None] * np.sin(phase) + random.normal(0, 0.01, phase.shape), truth


@on_most_seeds()
def test_modes_that_pass_through_the_same_values_are_clusters_and_get_their_ids_back(random):
    values, truth = gaits(random, [0, 1, 2, 0, 2, 1])
    assert agreement(MDSC().learn_many(values), truth, last=7000) > 0.8


@on_most_seeds()
@pytest.mark.parametrize("length", [12, 100, 1500])
def test_a_machine_that_switches_between_levels_is_labelled_from_the_first_point(random, length):
    truth = np.repeat(np.arange(9000 // length) % 3, length)
    values = np.array([[0, 0, 0], [15, 0, 15], [0, 15, 30]])[truth] + wander(random, len(truth), 3)
    assert agreement(MDSC().learn_many(values), truth, last=6000) > 0.9


@on_most_seeds()
@pytest.mark.parametrize("width", [1, 6])
def test_a_steady_autocorrelated_feed_is_one_cluster(random, width):
    clusters = MDSC().learn_many(wander(random, 8000, width))
    assert np.bincount(clusters[clusters >= 0]).max() > 0.95 * len(clusters)


@on_most_seeds(seeds=10)
def test_a_spike_is_an_outlier_and_a_stuck_reading_leaves_the_modes_as_they_were(random):
    values, truth = gaits(random, [0, 1, 0, 1])
    values[1500, 0], values[2000:2100, 1] = 30, 9999
    labels = MDSC().label_many(values)
    assert labels.statuses[1499:1502].tolist() == [MEMBER, OUTLIER, MEMBER]
    assert labels.scores[1500] > 0.5 > labels.scores[1501]
    assert agreement(labels.clusters, truth, last=2400) > 0.8


@on_most_seeds(seeds=10)
def test_a_feature_that_wanders_slowly_does_not_cut_a_mode_into_many(random):
    truth = np.arange(16_000) // 500 % 2
    slow = np.cumsum(wander(random, len(truth), 1, memory=0.995))
    values = np.c_[12 * truth + wander(random, len(truth), 1)[:, 0], slow]
    assert agreement(MDSC().learn_many(values), truth, last=10_000) > 0.6


@on_most_seeds(seeds=10)
def test_a_level_that_has_not_changed_for_long_is_not_taken_for_a_wandering_one(random):
    truth = np.arange(24_000) // 6000 % 2
    assert (
        agreement(MDSC().learn_many(np.c_[truth * 5.0, wander(random, len(truth), 2)]), truth, 15_000) > 0.9
    )


@on_most_seeds(seeds=10)
def test_a_frozen_model_follows_its_modes_and_opens_none(random):
    values, truth = gaits(random, [0, 1, 0, 1, 0, 1, 2])
    trained = MDSC(horizon=100).partial_fit(values[:4800])
    model = MDSC.from_bytes(trained.to_bytes())
    model._model.configure(dataclasses.replace(model._model.settings, freeze=True))
    clusters = model.learn_many(values[4800:])
    assert agreement(clusters[:2400], truth[4800:7200], last=2400) > 0.75
    assert np.mean(clusters[2400:] == -1) > 0.8
    assert model.clusters == trained.clusters


@on_most_seeds(seeds=10)
def test_a_counter_among_the_features_does_not_hide_interleaved_blobs(random):
    values, truth = blobs(random, [A, B, C], 6000)
    assert agreement(MDSC().learn_many(np.c_[values, np.arange(len(values))]), truth, last=5000) > 0.9


@on_most_seeds(seeds=10)
def test_nothing_is_reported_when_points_start_and_stop_coming_in_runs(random):
    model = MDSC().partial_fit(blobs(random, [A, B, C], 2000)[0])
    runs = np.array([A, B, C])[np.repeat(np.arange(150) % 3, 20)] + wander(random, 3000, 2)
    ids = [model.predict_one(centre) for centre in (A, B, C)]
    for values in (runs, blobs(random, [A, B, C], 3000)[0]):
        assert news(model, values) == []
        assert [model.predict_one(centre) for centre in (A, B, C)] == ids


@on_most_seeds(seeds=10)
def test_a_skewed_sensor_feed_gives_a_lasting_background_and_a_lasting_episode_cluster(random):
    drive = np.zeros((12_000, 4))
    for hour, shock in enumerate(random.normal(0, 0.3, drive.shape)):
        drive[hour] = 0.92 * drive[hour - 1] + shock
    values = np.exp(drive[:, :1] + 0.4 * drive)
    clusters = MDSC(period=168).learn_many(values)
    weeks = clusters[: 70 * 168].reshape(70, 168)
    lasting = [each for each in set(clusters) - {-1} if (weeks == each).any(axis=1).mean() > 0.6]
    levels = [values[clusters == each, 0].mean() for each in lasting]
    assert max(levels) > 2 * min(levels)


@on_most_seeds()
def test_modes_with_white_noise_keep_their_ids_while_others_run(random):
    centres = np.array([[0, 0, 0, 0], [6, 0, 0, 0], [0, 6, 6, 0]])
    truth = np.repeat(random.integers(3, size=40), 150)
    model = MDSC()
    clusters = model.learn_many(centres[truth] + random.normal(size=(len(truth), 4)))
    assert agreement(clusters, truth, last=5000) > 0.9
