"""UIClust through the library. The engine alone, under given verdicts, is in the next file."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from driftnest.core import UIClust
from driftnest.core.synthetic import air
from driftnest.core.synthetic.labelled import Labelled
from driftnest.core.synthetic.synstream import Shape, synstream

COUNT = 4000
VERDICTS = ("temporary", "sustained")


def blobs(centres, count=COUNT, shares=None, seed=0):
    random, centres = np.random.default_rng(seed), np.array(centres, float)
    truth = random.choice(len(centres), count, p=shares)
    return Labelled(random.normal(centres[truth]), truth)


def grid(clusters):
    side = int(np.ceil(clusters**0.5))
    return [[12 * (index // side), 12 * (index % side)] for index in range(clusters)]


def settled(stream, **settings):
    """The model, and its ARI on the real points of the stream's second half."""
    model = UIClust(**settings)
    scored = (np.arange(len(stream.truth)) > len(stream.truth) / 2) & (stream.truth >= 0)
    clusters = model.learn_many(stream.values)
    return model, adjusted_rand_score(stream.truth[scored], clusters[scored])


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize(("clusters", "features"), [(2, 1), (3, 2), (12, 8), (50, 2), (60, 20), (3, 1000)])
def test_clear_blobs_are_found(clusters, features, given):
    stream = Labelled.joined(synstream(Shape(COUNT, clusters, clusters, features)))
    model, ari = settled(stream, clusters=clusters if given else None)
    assert model.n_clusters == clusters
    assert ari > 0.98


@pytest.mark.parametrize(
    "cloud",
    [
        lambda random: random.normal(size=(COUNT, 1)),
        lambda random: random.normal(size=(COUNT, 3)),
        lambda random: random.normal(size=(COUNT, 256)),
        lambda random: random.random((COUNT, 2)),
        lambda random: random.normal(size=(COUNT, 1)) + random.normal(0, 0.1, (COUNT, 3)),
        lambda random: random.normal(0, 2, (COUNT, 2)).round(),
        lambda random: np.where(random.random((COUNT, 4)) < 0.4, np.nan, random.normal(size=(COUNT, 4))),
    ],
    ids=["line", "round", "wide", "uniform", "long", "rounded", "gaps"],
)
def test_an_even_cloud_is_one_cluster(cloud):
    model = UIClust().partial_fit(cloud(np.random.default_rng(1)))
    assert [event.type for event in model.take_events()] == ["cluster.created"]


def test_a_skewed_cloud_gives_its_regimes():
    random = np.random.default_rng(0)
    model = UIClust().partial_fit(
        np.exp(0.7 * random.normal(size=(9000, 1)) + random.normal(0, 0.4, (9000, 5)))
    )
    levels = sorted(np.mean(list(centre.values())) for centre in model.centers.values())
    assert 2 <= len(levels) <= 4
    assert levels[-1] > 2 * levels[0]


def test_small_clusters_are_found_beside_large_ones():
    model, ari = settled(blobs(grid(5), shares=[0.5, 0.25, 0.15, 0.07, 0.03]), period=150)
    assert (model.n_clusters, ari > 0.99) == (5, True)


@pytest.mark.parametrize("given", [None, 3])
def test_clusters_that_differ_in_one_feature_of_fifty_are_found(given):
    assert settled(blobs(np.outer([0, 10, 20], np.eye(50)[7])), clusters=given)[1] > 0.98


@pytest.mark.parametrize("given", [None, 4])
@pytest.mark.parametrize("flaw", ["flag", "wild", "noise", "gaps", "duplicates"])
def test_flawed_values_do_not_change_the_clusters(flaw, given):
    random = np.random.default_rng(2)
    stream = blobs(random.normal(0, 15, (4, 8)))
    if flaw == "flag":
        stream.values[:, 0] = random.random(COUNT) < 0.4
    elif flaw == "wild":
        stream.values[5::70, 1], stream.truth[5::70] = 1e12, -1
    elif flaw == "noise":
        stream = stream.with_noise(0.1, -40, 40, random)
    elif flaw == "gaps":
        stream.values[random.random(stream.values.shape) < 0.4] = np.nan
    else:
        stream = Labelled(random.random((4, 3))[stream.truth], stream.truth)
    model, ari = settled(stream, clusters=given)
    assert model.n_clusters == 4
    assert ari > 0.95


TRENDS = {
    "counter": lambda row, random: row,
    "falling": lambda row, random: 1e9 - random.exponential(size=len(row)).cumsum(),
    "rare steps": lambda row, random: row // 100,
    "wrapping": lambda row, random: row % 1000,
    "gaps": lambda row, random: np.where(random.random(len(row)) < 0.3, np.nan, row),
    "glitches": lambda row, random: np.where(random.random(len(row)) < 0.01, 0, 1e6 + row),
    "jitter": lambda row, random: row + random.normal(0, 10, len(row)),
    "walk": lambda row, random: random.normal(size=len(row)).cumsum(),
    "season": lambda row, random: np.sin(row / 300),
}


@pytest.mark.parametrize("given", [None, 3])
@pytest.mark.parametrize("trend", TRENDS)
def test_a_feature_that_trends_does_not_spoil_the_clusters(trend, given, random):
    values, truth = blobs(grid(3), 8000, seed=random.integers(1000))
    values = np.column_stack([values, TRENDS[trend](np.arange(8000), random)])
    model, ari = settled(Labelled(values, truth), clusters=given, kind={"x2": "number"})  # not by its rate
    assert (model.n_clusters, ari > 0.99) == (3, True)
    assert [
        event.type for event in model.take_events() if event.type[0] == "c" and event.at.offset > 4000
    ] == []
    assert [centre["x2"] for centre in model.centers.values()] == [None] * 3


def test_a_counter_beside_one_cloud_does_not_cut_it(random):
    model = UIClust().partial_fit(np.column_stack([random.normal(size=(COUNT, 2)), np.arange(COUNT)]))
    assert [event.type for event in model.take_events() if event.type[0] == "c"] == ["cluster.created"]


def test_a_feature_that_holds_each_level_for_a_while_still_parts_clusters(random):
    level, truth = np.arange(COUNT) // 60 % 2, random.integers(2, size=COUNT)
    values = random.normal(np.column_stack([12 * truth, 40 * level]))
    assert settled(Labelled(values, 2 * level + truth), period=240)[1] > 0.98


def test_a_feature_that_stops_trending_counts_again(random):
    values, truth = blobs([[0, 0], [12, 0], [12, 12]], 12_000)
    values[:3000, 1] = np.arange(-3000, 0) / 50
    model, ari = settled(Labelled(values, truth))
    assert (model.n_clusters, ari > 0.98) == (3, True)


def test_centres_and_spreads_describe_the_recent_points_of_clusters_that_change(random):
    values, truth = blobs([[0, 0], [0, 30], [30, 0]], 20_000, seed=random.integers(1000))
    values[:, 0] += (truth == 0) * np.linspace(0, -15, len(truth))
    values[:, 1] += (truth == 1) * random.normal(0, np.linspace(0, 3, len(truth)))
    model = UIClust()
    for block in np.split(values, 20):
        clusters = model.learn_many(block)
        for cluster in model.clusters.values():
            members = block[clusters == cluster.id]
            assert list(cluster.centre.values()) == pytest.approx(members.mean(axis=0), abs=0.8)
            assert list(cluster.spread.values()) == pytest.approx(members.std(axis=0), rel=0.3)


@pytest.mark.parametrize("pattern", ["sparse", "disjoint"])
def test_rows_that_share_few_features_do_not_breed_clusters(pattern):
    random = np.random.default_rng(0)
    values = blobs(random.normal(0, 12, (4, 30)), 10_000).values
    if pattern == "sparse":
        values[random.random(values.shape) < 0.9] = np.nan
    else:
        values[::2, :15] = values[1::2, 15:] = np.nan
    assert 4 <= UIClust().partial_fit(values).n_clusters <= 16


def test_a_wild_point_does_not_stretch_a_radius():
    values = blobs(grid(2)).values
    values[100] = 1000
    assert UIClust(clusters=2).partial_fit(values).predict_one([300, 300]) is None


@pytest.mark.parametrize("period", [10, 1_000_000])
def test_any_period_gives_the_clusters_in_bounded_state(period):
    stream = blobs(grid(4), 20_000)
    model, ari = settled(stream, period=period)
    size = len(model.to_bytes())
    assert (model.n_clusters, ari > 0.98) == (4, True)
    assert size < 250_000


def test_a_thousand_clusters_can_be_asked_for():
    model = UIClust(period=5000, clusters=1000)
    clusters = model.learn_many(np.random.default_rng(0).random((12_000, 2)))
    assert model.n_clusters == 1000
    assert np.mean(clusters[6000:] >= 0) > 0.95


def test_clusters_too_rare_for_every_period_do_not_expire():
    model = UIClust(period=20, clusters=100).partial_fit(np.random.default_rng(0).random((4000, 2)))
    model.take_events()
    model.partial_fit(np.random.default_rng(1).random((8000, 2)))
    assert model.n_clusters == 100
    assert sum(event.type == "cluster.expired" for event in model.take_events()) < 5


def test_the_widest_points_are_clustered():
    model, ari = settled(blobs(np.outer([0, 3], np.ones(4096)), 600), period=100)
    assert (model.n_clusters, ari) == (2, 1)


def test_a_feature_that_joins_later_can_part_a_cluster():
    values, truth = blobs([[0, 0, 0], [0, 0, 14], [14, 14, 0]], 9000)
    values[:2000, 2] = np.nan
    model, ari = settled(Labelled(values, truth))
    assert (model.n_clusters, ari > 0.98) == (3, True)


def test_a_swap_keeps_what_is_known_of_a_silent_feature():
    model = UIClust(period=200).partial_fit(blobs([[0, 0, 5], [0, 15, 5]]).values)
    model.partial_fit(blobs([[0, 0, np.nan], [0, 15, np.nan], [20, 20, np.nan]], 1200).values)
    assert [centre["x2"] for centre in model.centers.values()] == [*[pytest.approx(5, abs=0.2)] * 2, None]


def test_a_blip_leaves_ids_and_centres_as_they_were():
    model = UIClust(period=200).partial_fit(blobs(grid(3)).values)
    before = model.centers
    model.take_events()
    model.partial_fit(blobs([[2, 0], [2, 12], [40, 40]], 400).values).partial_fit(blobs(grid(3), 600).values)
    assert [event.type for event in model.take_events()] == ["drift.suspected", "drift.temporary"]
    assert model.centers == {id: pytest.approx(centre, abs=0.1) for id, centre in before.items()}


def test_after_a_lasting_change_the_other_clusters_keep_their_ids():
    model = UIClust(period=200).partial_fit(blobs([[0, 0], [0, 15], [15, 0]]).values)
    stopped, *kept = model.predict([[0, 0], [0, 15], [15, 0]])
    model.take_events()
    model.partial_fit(blobs([[20, 20], [0, 15], [15, 0]]).values)
    events = [(event.type, event.cluster.id) for event in model.take_events() if event.type[0] == "c"]
    assert events == [("cluster.created", 4), ("cluster.expired", stopped)]
    assert model.predict([[20, 20], [0, 15], [15, 0]]).tolist() == [4, *kept]


def test_a_blob_that_creeps_across_the_space_keeps_its_id():
    values, truth = blobs([[0, 0], [0, 20]], 40_000)
    values[:, 0] += (truth == 0) * np.linspace(0, 25, len(truth))
    model = UIClust()
    clusters = model.learn_many(values)
    kinds = [event.type for event in model.take_events() if event.type[0] == "c"]
    assert adjusted_rand_score(truth[500:], clusters[500:]) > 0.98
    assert kinds[2:] == ["cluster.moved"] * len(kinds[2:])
    assert len(kinds[2:]) >= 4


def test_blobs_that_pass_each_other_keep_their_ids():
    values, truth = blobs([[0, 0], [8, 4]], 30_000)
    values[:, 0] += (1 - 2 * truth) * np.linspace(0, 8, len(truth))
    assert adjusted_rand_score(truth[500:], UIClust().learn_many(values)[500:]) > 0.9


def test_the_simulated_air_feed_has_regimes_one_passing_fault_and_one_lasting_change():
    names, times, values = air.simulate_air()
    model = UIClust(period=air.WEEK)
    clusters = model.learn_many(values, times.view("datetime64[us]"))
    events = model.take_events()
    passing, [lasting] = ([each for each in events if each.type == f"drift.{kind}"] for kind in VERDICTS)
    assert air.FAULT.start // air.WEEK in [event.since.offset // air.WEEK for event in passing]
    assert len(passing) <= 2
    assert (lasting.since.offset, lasting.features[0].name) == (air.LASTING_CHANGE, f"x{names.index('NO2')}")
    monday_morning, monday_night = (np.bincount(clusters[hour :: air.WEEK] + 1).argmax() for hour in (8, 2))
    assert 0 != monday_morning != monday_night != 0
