"""The paper's MDSC, against its equations in plain NumPy."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from driftnest.core import PaperMDSC
from driftnest.core.cluster.mdsc_paper.engine import MOST_MICRO_CLUSTERS
from driftnest.core.cluster.mdsc_paper.micro import MicroClusters, merge, merged_radius
from driftnest.core.cluster.mdsc_paper.nests import NONE, find_clusters, find_nests, pheromone
from tests.core.clusters import A, B, blobs, news


def ants(points, counts=1):
    centres = np.array(points, np.float32).reshape(len(points), -1)
    return MicroClusters(np.ones(len(centres)) * counts, centres, np.zeros_like(centres))


def test_merging_gives_the_centre_and_radius_of_the_sums(random):
    points = random.normal(3, 2, (40, 3))
    micros = ants(points)
    for row in range(2, 40):
        merge(micros, row % 2, micros, row)
    centre = points.sum(axis=0) / 40
    radius = np.linalg.norm(np.sqrt((points**2).sum(axis=0) / 40 - centre**2))
    assert merged_radius(micros, 0, 1) == pytest.approx(radius, rel=1e-5)
    merge(micros, 0, micros, 1)
    assert (micros.counts[0], *micros.centres[0]) == pytest.approx((40, *centre), rel=1e-5)


def test_a_missing_value_leaves_its_feature_as_it_was():
    micros = ants([[1, np.nan], [3, 5], [2, np.nan]])
    merge(micros, 0, micros, 1)
    merge(micros, 0, micros, 2)
    assert (*micros.centres[0], *micros.variances[0]) == pytest.approx((2, 5, 2 / 3, 0))


def test_nests_and_pheromone_follow_equations_7_and_8(random):
    points, nests = random.normal(size=(80, 2)), []
    distances = cdist(points, points)
    for ant in range(80):
        similarities = [distances[ant, nest].mean() for nest in nests]
        if min(similarities, default=np.inf) <= 0.6:
            nests[np.argmin(similarities)].append(ant)
        else:
            nests.append([ant])
    nest_of = find_nests(ants(points), 0.6)
    assert [np.flatnonzero(nest_of == nest).tolist() for nest in range(nest_of.max() + 1)] == nests
    trails = [distances[np.ix_(nests[1], nest)].mean() for nest in nests]
    assert pheromone(ants(points), nest_of, 1)[: len(nests)] == pytest.approx(trails, rel=1e-5)


@pytest.mark.parametrize(("bridge", "reached"), [(10, False), (11, True)])
def test_a_cluster_does_not_grow_through_a_border_nest(bridge, reached):
    """The paper's figure 1. The seed is at 0, with an ε of 2."""
    buffer = ants([[0, 0], [0.1, 0], [1.9, 0], [3.8, 0]], [100, 99, bridge, 20])
    buffer.variances[:2] = 2
    found = find_clusters(buffer, 0.01, 0.1, 50.0)
    assert np.sqrt(found.seed_variances.sum(axis=1)) == pytest.approx([2], abs=0.01)
    assert found.cluster_of[found.nest_of].tolist() == [0, 0, 0, 0 if reached else NONE]


def test_each_cluster_has_its_own_epsilon_and_the_densest_comes_first():
    found = find_clusters(ants([50, 58, 0, 1], [5, 5, 9, 9]), 0.01, 0.1, 2.0)
    assert found.cluster_of[found.nest_of].tolist() == [1, 1, 0, 0]
    assert np.sqrt(found.seed_variances[:, 0]) == pytest.approx([0.5, 4])


def test_a_cluster_expires_after_beta_periods_without_a_point():
    model = PaperMDSC(period=100, horizon=3, scale={"x0": 1})
    model.learn_many(np.resize([0.0, 2, 50, 52], (100, 1)))
    gone, kept = model.predict([[1], [51]])
    assert sorted([gone, kept]) == [1, 2]
    assert news(model, np.full((299, 1), 51)) == []
    assert news(model, [[51]]) == [("expired", gone)]


def test_blobs_get_different_clusters_even_with_missing_values(random):
    values, truth = blobs(random, np.hstack([[A, B], [A, B], [A, B]]), 3000, spread=0.3)
    values[np.arange(1000, 3000, 2), np.arange(1000) % 6] = np.nan
    clusters = PaperMDSC().learn_many(values)[1000:]
    members = clusters >= 0
    purity = sum(np.bincount(truth[1000:][clusters == each]).max() for each in set(clusters[members]))
    assert purity / members.sum() > 0.9
    assert members.mean() > 0.5


def test_state_is_bounded_when_nothing_merges():
    model = PaperMDSC(period=10**6)
    model.learn_many(np.random.default_rng(0).normal(size=(3 * MOST_MICRO_CLUSTERS, 60)))
    engine = model._model.chain.engine
    assert engine.used + 1 == len(engine.counts) == MOST_MICRO_CLUSTERS
