"""What MDSC finds in streams that stand still."""

import numpy as np
import pytest

from driftnest.core import MDSC
from driftnest.core.cluster.mdsc.mixture import MOST
from driftnest.core.cluster.mdsc.motion import COMMON, STILL
from driftnest.core.measures import measure
from tests.core.clusters import A, B, C, D, agreement, assert_finds, blobs, news, on_most_seeds


@pytest.mark.parametrize("thickness", [0.2, 0.5])
@on_most_seeds()
def test_a_ring_round_a_blob_is_two_clusters(random, thickness):
    values, truth = blobs(random, [A, A], 8000, [0.8, thickness])
    angles = random.uniform(0, 2 * np.pi, len(values))
    assert_finds(values + 6 * truth[:, None] * np.c_[np.cos(angles), np.sin(angles)], truth)


@pytest.mark.parametrize("centre", [[0, 0], [2, 1]])
@on_most_seeds()
def test_a_dense_blob_inside_a_sparse_one_is_two(random, centre):
    assert_finds(*blobs(random, [A, centre], 5000, [3, 0.3]), at_least=0.8)


@on_most_seeds(seeds=10)
def test_no_cluster_spans_nested_rings(random):
    truth, angles = random.integers(3, size=6000), random.uniform(0, 2 * np.pi, 6000)
    values = random.normal((1 + truth[:, None]) * np.c_[np.cos(angles), np.sin(angles)], 0.08)
    quality = measure(MDSC().learn_many(values)[-1500:], truth[-1500:])
    assert quality.purity > 0.98
    assert quality.ari > 0.7


@on_most_seeds(0.8, seeds=10)
def test_skewed_classes_are_found_and_described_in_their_own_units(random):
    logs, truth = blobs(random, 4 * np.eye(3, 6), 3000, 0.7)
    values, model = np.exp(logs), MDSC()
    clusters = model.learn_many(values)
    assert agreement(clusters, truth) > 0.85
    for each in range(3):
        cluster = model.clusters[np.bincount(clusters[-500:][truth[-500:] == each] + 1).argmax() - 1]
        assert cluster.centre[f"x{each}"] == pytest.approx(values[truth == each, each].mean(), rel=0.25)


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("shape", ["exponential", "lognormal"])
@on_most_seeds(seeds=10)
def test_one_skewed_cloud_is_one_cluster(random, shape, width):
    clusters = MDSC().learn_many(getattr(random, shape)(size=(4000, width)))[1000:]
    assert np.bincount(clusters[clusters >= 0]).max() > 0.97 * len(clusters)


@on_most_seeds()
def test_a_lighter_blob_beside_a_heavier_one_is_not_taken_for_its_tail(random):
    values, truth = blobs(random, [np.zeros(8), 9 * np.eye(8)[0]], 2000, shares=[0.7, 0.3])
    assert_finds(values, truth)


def engine_bytes(model):
    chain = model._model.chain
    fields = chain.layout.locations().items()
    return sum(each.view(chain.buffer).nbytes for path, each in fields if path.startswith("engine."))


@on_most_seeds(seeds=10)
def test_three_blobs_in_256_dimensions_are_three(random):
    assert_finds(*blobs(random, random.normal(size=(3, 256)), 2500))


@on_most_seeds(seeds=10)
def test_blobs_in_a_thousand_features_get_one_id_each(random):
    clusters = MDSC().learn_many(blobs(random, random.normal(0, 12, (5, 1000)), 500)[0])
    assert clusters.max() == 5


@on_most_seeds(seeds=10)
def test_fifty_blobs_are_fifty(random):
    assert_finds(*blobs(random, random.uniform(0, 100, (50, 6)), 12_000))
    assert_finds(*blobs(random, [[10 * (i % 10), 10 * (i // 10)] for i in range(50)], 15_000))


@on_most_seeds()
def test_overlapping_blobs_are_told_apart(random):
    assert_finds(*blobs(random, [A, [3.5, 0]], 6000), at_least=0.78)


@on_most_seeds(seeds=10)
def test_long_slanted_blobs_stay_whole(random):
    values, truth = blobs(random, [A, [30, 0], [60, 0]], 15_000)
    assert_finds(values + random.normal(0, 2.5, (len(values), 1)), truth)


@on_most_seeds()
def test_one_telling_feature_among_many_idle_ones_is_enough(random):
    values, truth = blobs(random, [[0], [10], [20]], 5000)
    assert_finds(np.c_[values, random.normal(size=(5000, 10))], truth)


@on_most_seeds()
def test_heavy_missing_values_and_a_late_feature_do_no_harm(random):
    values, truth = blobs(random, random.normal(0, 6, (4, 8)), 5000)
    values[random.random(values.shape) < 0.4] = np.nan
    values[:2000, 3] = np.nan
    assert_finds(values, truth, at_least=0.9)


@on_most_seeds(seeds=10)
def test_background_noise_forms_no_cluster(random):
    values, truth = blobs(random, [A, B, C, D], 20_000, 0.6)
    noise = random.random(len(values)) < 0.1
    values[noise] = random.uniform(-5, 15, (noise.sum(), 2))
    model = MDSC()
    clusters = model.learn_many(values)
    assert len(set(clusters[2000:]) - {-1}) == model.n_clusters == 4
    assert agreement(clusters[~noise], truth[~noise]) > 0.98


@pytest.mark.parametrize("width", [2, 8])
@on_most_seeds(seeds=10)
def test_blobs_of_unequal_shares_are_silent_once_settled(random, width):
    centres = random.normal(0, 2, (5, width)) + 12 * np.arange(5)[:, None]
    values, _ = blobs(random, centres, 60_000, shares=[0.5, 0.25, 0.15, 0.07, 0.03])
    model = MDSC().partial_fit(values[:3000])
    assert news(model, values[3000:]) == []
    assert model.n_clusters == 5


@pytest.mark.parametrize("width", [2, 8])
def test_pure_noise_is_silent_and_keeps_the_state_flat(width):
    values = np.random.default_rng(0).random((400_000, width))
    model = MDSC().partial_fit(values[:200_000])
    size = engine_bytes(model)
    assert news(model, values[200_000:]) == []
    assert engine_bytes(model) == size


@on_most_seeds(1.0, seeds=1)
@pytest.mark.parametrize(("count", "width"), [(400, 2), (1000, 8)])
def test_hundreds_of_blobs_are_all_found(random, count, width):
    grid = [[12 * (each % 20), 12 * (each // 20)] for each in range(count)]
    values, truth = blobs(random, grid if width == 2 else random.uniform(0, 200, (count, width)), 60 * count)
    model = MDSC()
    assert agreement(model.learn_many(values), truth, last=10 * count) > 0.95
    assert model.n_clusters == pytest.approx(count, rel=0.03)


@on_most_seeds(1.0, seeds=1)
def test_reaching_the_limit_is_an_event_that_comes_once(random):
    """A feed that keeps jumping to levels it has never held, and whose regimes do not expire."""
    levels = 50 * random.normal(size=(MOST + 200, 6))
    model = MDSC(horizon=1000)
    model.learn_many(np.repeat(levels, 24, axis=0) + random.normal(0, 0.01, (24 * len(levels), 6)))
    (event,) = [each for each in model.take_events() if each.type == "data.overflow"]
    assert f"limit of {MOST:,}" in event.summary
    assert model.n_clusters == MOST


@on_most_seeds(1.0, seeds=10)
def test_an_evenly_filled_square_is_never_taken_to_drift(random):
    model = MDSC()
    for _ in range(20):
        model.learn_many(random.random((100, 2)))
        assert model._model.chain.engine.mixture.motion.chosen[COMMON] == STILL


@on_most_seeds(seeds=10)
def test_squares_that_touch_at_their_corners_are_apart(random):
    truth = random.integers(4, size=5000)
    assert_finds(random.random((len(truth), 2)) + np.c_[truth, truth % 2], truth, at_least=0.9)


@on_most_seeds()
def test_a_valley_inside_one_of_several_far_apart_clusters_does_not_cut_it(random):
    values, truth = blobs(random, random.uniform(0, 100, (3, 12)), 4000, 0.5)
    assert_finds(values + random.choice([-1, 1], values.shape), truth)


@on_most_seeds()
@pytest.mark.parametrize("step", [0.01, 0.66, 2])
def test_a_metric_of_a_few_rounded_values_is_one_cluster(random, step):
    values = 14 + step * np.round(random.normal(0, 1.3, (4000, 1)))
    labels = MDSC().label_many(values + random.choice([0, 0.002], values.shape))
    assert np.bincount(labels.clusters[labels.clusters >= 0]).max() > 0.95 * len(values)


def test_a_young_model_is_small():
    values, _ = blobs(np.random.default_rng(0), [[0, 0, 0], [9, 0, 9], [0, 9, 9]], 1000)
    assert engine_bytes(MDSC().partial_fit(values)) < 20_000


@on_most_seeds()
def test_points_that_are_sent_twice_give_the_same_clusters(random):
    values, truth = blobs(random, [A, B, C], 1000)
    assert_finds(np.repeat(values.round(1), 2, axis=0), np.repeat(truth, 2))
