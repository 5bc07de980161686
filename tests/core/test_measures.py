import numpy as np
import pytest
from sklearn import metrics

from driftnest.core.errors import DriftnestError
from driftnest.core.measures import evaluate, measure, unit_scaled


def clustering(seed, count=400):
    random = np.random.default_rng(seed)
    truth = random.integers(4, size=count)
    clusters = np.where(random.random(count) < 0.7, 3 * truth, random.integers(20, size=count))
    return clusters, truth, random.normal(truth[:, None], 1, (count, 3))


@pytest.mark.parametrize("seed", range(5))
def test_measures_agree_with_scikit_learn(seed):
    clusters, truth, values = clustering(seed)
    quality = measure(clusters, truth, values)
    assert quality.ari == pytest.approx(metrics.adjusted_rand_score(truth, clusters))
    assert quality.rand == pytest.approx(metrics.rand_score(truth, clusters))
    assert quality.silhouette == pytest.approx(metrics.silhouette_score(values, clusters))
    unexplained = metrics.mutual_info_score(truth, truth) - metrics.mutual_info_score(truth, clusters)
    assert quality.entropy == pytest.approx(unexplained / np.log(2))


def test_the_papers_measures_on_a_worked_example():
    clusters, truth = np.array([7, 7, 7, 9, 9, -1]), np.array([0, 0, 1, 1, 1, 1])
    quality = measure(clusters, truth, np.array([[0.0], [1], [2], [5], [np.nan], [90]]))
    assert quality.purity == pytest.approx((2 / 3 + 1) / 2)
    assert quality.f_measure == pytest.approx(0.8)
    assert (quality.rand, quality.sse, quality.clusters) == pytest.approx((0.6, 2, 2))
    assert quality.coverage == pytest.approx(5 / 6)


def test_an_outlier_pairs_with_nothing():
    clusters, truth, _ = clustering(0)
    clusters[::3] = -1
    singletons = np.where(clusters < 0, 100 + np.arange(len(truth)), clusters)
    assert measure(clusters, truth).ari == pytest.approx(metrics.adjusted_rand_score(truth, singletons))


def test_a_changed_id_costs_identity_but_not_ari():
    truth = np.arange(500) % 2
    overall, windows = evaluate(truth + 2 * (np.arange(500) >= 300), truth)
    assert (overall.ari, overall.clusters, overall.ids) == (1, 2, 4)
    assert overall.identity == pytest.approx(0.5, abs=0.01)
    assert [window.start for window in windows] == [100, 200, 300, 400]


def test_measures_that_lack_their_input_are_nan():
    clusters, truth, values = clustering(1)
    assert np.isnan(evaluate(clusters, truth)[0].silhouette)
    assert np.isnan(evaluate(clusters, values=values)[0].ari)
    nothing = evaluate(np.full(400, -1), truth, values)[0]
    assert (nothing.ari, nothing.coverage, nothing.purity) == (0, 0, 0)


def test_units_do_not_change_the_measures():
    clusters, truth, values = clustering(2)
    plain, other = (evaluate(clusters, truth, each)[0] for each in (values, values * [1e-3, 1, 1e300] + 5))
    assert (plain.silhouette, plain.sse) == pytest.approx((other.silhouette, other.sse))
    assert unit_scaled(np.array([[3.0, 1], [3, np.nan], [3, 5]]))[[0, 2]].tolist() == [[0, 0], [0, 1]]


def test_a_stream_that_is_all_warm_up_is_refused():
    with pytest.raises(DriftnestError, match="smaller window"):
        evaluate(np.zeros(120, int))
