"""The life of MDSC's clusters, and their ids."""

import numpy as np
import pytest

from driftnest.core import MDSC
from tests.core.clusters import A, B, C, D, agreement, blobs, news, on_most_seeds


def trained(random, centres, **settings):
    """A settled model, and the id of each centre."""
    model = MDSC(**settings).partial_fit(blobs(random, centres, 5000)[0])
    return model, [model.predict_one(centre) for centre in centres]


def sliding(random, start, end, count):
    """A blob that stays at A, and one that slides."""
    values, truth = blobs(random, [A, A], count)
    return values + truth[:, None] * np.linspace(start, end, count), truth


@on_most_seeds()
def test_one_blob_stops_and_another_starts(random):
    model, (a, b, c) = trained(random, [A, B, C])
    events = news(model, blobs(random, [B, C, D], 3000)[0])
    d = model.predict_one(D)
    assert events == [("created", d), ("expired", a)]
    assert d not in (a, b, c)
    assert [model.predict_one(B), model.predict_one(C)] == [b, c]


@on_most_seeds(1.0, seeds=60)
def test_a_blob_that_comes_back_gets_its_old_id(random):
    model, (a, _, _) = trained(random, [A, B, C])
    assert news(model, blobs(random, [B, C], 3000)[0]) == [("expired", a)]
    assert news(model, blobs(random, [A, B, C], 3000)[0]) == [("returned", a)]


@on_most_seeds()
def test_a_new_blob_with_a_twentieth_of_the_traffic_is_created_once(random):
    model, _ = trained(random, [A, B, C])
    events = news(model, blobs(random, [A, B, C, D], 10_000, shares=[0.32, 0.32, 0.31, 0.05])[0])
    assert events == [("created", model.predict_one(D))]


@on_most_seeds()
def test_three_lone_points_give_no_cluster(random):
    model, _ = trained(random, [A, B, C])
    assert news(model, np.r_[[[30, 30], [31, 30], [30, 31]], blobs(random, [A, B, C], 3000)[0]]) == []


@on_most_seeds()
def test_a_run_of_novel_points_is_a_cluster_within_a_few_points(random):
    model, ids = trained(random, [A, B, C])
    clusters = model.learn_many(blobs(random, [[40, 40]], 8)[0])
    assert clusters[-1] not in (-1, *ids)


@pytest.mark.parametrize("count", [2000, 20_000])
@on_most_seeds()
def test_a_blob_that_crosses_the_space_keeps_its_id(random, count):
    model, (_, mover) = trained(random, [A, [-30, 15]])
    events = news(model, sliding(random, [-30, 15], [30, 15], count)[0])
    assert set(events) == {("moved", mover)}
    assert 5 <= len(events) <= 22
    assert model.predict_one([30, 15]) == mover


@on_most_seeds()
def test_overlapping_blobs_that_move_fast_stay_apart(random):
    values, truth = blobs(random, [A, [3.5, 0]], 12_000)
    clusters = MDSC().learn_many(values + np.linspace(0, 30, len(values))[:, None])
    assert agreement(clusters, truth, last=10_000) > 0.75


@on_most_seeds(0.8, seeds=10)
def test_squares_that_march_in_close_file_stay_apart(random):
    truth = random.integers(3, size=12_000)
    way = 12 * np.abs(np.linspace(-2, 2, len(truth)) % 2 - 1) + 1.6 * truth
    values = random.random((len(truth), 2)) + np.c_[way, 0 * way]
    assert agreement(MDSC().learn_many(values), truth, last=8000) > 0.7


@on_most_seeds()
def test_blobs_that_meet_merge_and_blobs_that_part_split(random):
    model, ids = trained(random, [A, B])
    meeting = np.r_[sliding(random, B, A, 5000)[0], blobs(random, [A], 4000)[0]]
    assert news(model, meeting, ignoring=["moved"]) in [[("merged", each)] for each in ids]
    assert model.n_clusters == 1
    parting = news(model, sliding(random, A, [0, 12], 8000)[0], ignoring=["moved"])
    assert [kind for kind, _ in parting][1:] == ["split"]
    assert model.n_clusters == 2


@pytest.mark.parametrize("blip", [[A, B, C, [25, 25]], [A, B, [3, 12]], [[20, 0], [30, 0], [20, 10]]])
@on_most_seeds()
def test_a_temporary_drift_leaves_no_trace(random, blip):
    model, ids = trained(random, [A, B, C], horizon=50)
    before = model.centers
    model.learn_many(np.r_[blobs(random, blip, 500)[0], blobs(random, [A, B, C], 1000)[0]])
    assert "drift.temporary" in [event.type for event in model.take_events()]
    assert [model.predict_one(centre) for centre in (A, B, C)] == ids
    assert set(model.centers) == set(before)
    for each in ids:
        assert model.centers[each] == pytest.approx(before[each], abs=0.35)


@pytest.mark.parametrize("period", [10, 1_000_000])
@on_most_seeds()
def test_clusters_do_not_wait_for_the_end_of_a_period(random, period):
    values, truth = blobs(random, [A, B, C], 4000, shares=[0.6, 0.35, 0.05])
    clusters = MDSC(period=period).learn_many(values)
    assert agreement(clusters, truth, last=3000) > 0.98


@on_most_seeds()
def test_a_centre_and_spread_are_those_of_the_recent_points(random):
    values, truth = blobs(random, [A, [40, 0]], 6000, [1, 4])
    values[truth == 0] = random.gamma(6, size=((truth == 0).sum(), 2))
    model = MDSC()
    clusters = model.learn_many(values)[-1000:]
    for cluster in model.clusters.values():
        own = values[-1000:][clusters == cluster.id]
        if len(own) > 200:
            assert list(cluster.centre.values()) == pytest.approx(own.mean(0), abs=0.3 * own.std(0).max())
            assert list(cluster.spread.values()) == pytest.approx(own.std(0), rel=0.2)


@on_most_seeds(1.0, seeds=10)
def test_a_centre_that_stops_at_a_wall_is_never_reported_beyond_it(random):
    values = np.maximum(sliding(random, [0, 60], [0, -60], 2000)[0] + [0, 30], [-9, 0])
    values[:, 0] += 20 * (random.random(len(values)) < 0.5)
    model = MDSC(period=20)
    model.learn_many(values)
    centres = [event.cluster.centre for event in model.take_events() if event.type.startswith("cluster.")]
    assert min(list(centre.values())[1] for centre in centres) > -1e-3
