"""One battery for every engine."""

import copy
import zlib

import numpy as np
import pytest

from driftnest.core import MDSC, UIClust
from driftnest.core.errors import SnapshotError
from driftnest.core.interface.batch import MEMBER, NO_DATA, OUTLIER, WARMING_UP
from driftnest.core.interface.events import ClusterEvent
from driftnest.core.library import CLASSES
from driftnest.core.settings import ENGINES

# The paper's MDSC is a baseline, and does not promise to find the right clusters.
ACCURATE = pytest.mark.parametrize("engine", [MDSC, UIClust])
SEEDS = pytest.mark.parametrize("seed", range(4))


@pytest.fixture(params=ENGINES)
def engine(request):
    return CLASSES[request.param]


def restless(seed, count=6000):
    """Blobs in mixed units that come, go and move, with gaps, duplicates and wild values."""
    random = np.random.default_rng(seed)
    width = int(random.integers(2, 9))
    centres = random.normal(0, 9, (8, width))
    stage = np.arange(count) * 6 // count
    values = centres[(stage + random.integers(3, size=count)) % 8] + random.normal(size=(count, width))
    values[:, 0] += np.linspace(0, 10, count)
    values[random.random(values.shape) < 0.03] = np.nan
    values[random.integers(count, size=5)] = random.choice([1e300, -1e12, 1e-300], size=(5, 1))
    values[2000:2030] = values[2000]
    values[:900, -1] = np.nan
    return values * 10.0 ** random.integers(-3, 4, width)


def blobs(count=3000):
    random = np.random.default_rng(0)
    truth = random.integers(3, size=count)
    return np.array([[0, 0, 0], [15, 0, 15], [0, 15, 30]])[truth] + random.normal(size=(count, 3)), truth


def same_labels(first, second):
    return all(np.array_equal(a, b, equal_nan=True) for a, b in zip(first, second, strict=True))


def agreement(truth, clusters):
    """The share of points in their class's commonest cluster, if no two classes share it."""
    commonest = [np.bincount(clusters[truth == each] + 1).argmax() - 1 for each in np.unique(truth)]
    distinct = len(set(commonest) - {-1}) == len(commonest)
    return distinct * np.mean(np.array(commonest)[truth] == clusters)


@SEEDS
def test_results_do_not_depend_on_batch_ends_snapshots_or_predictions(engine, seed):
    values, whole, pieces = restless(seed), engine(period=150), engine(period=150)
    expected = whole.label_many(values)
    cuts = np.sort(np.random.default_rng(seed).integers(1, len(values), 40))
    parts, events = [], []
    for piece in np.split(values, [1, *cuts]):
        parts.append(pieces.label_many(piece))
        events += pieces.take_events()
        pieces = engine.from_bytes(pieces.to_bytes())
        pieces.predict(values[::97])
    assert same_labels(map(np.concatenate, zip(*parts, strict=True)), expected)
    assert events == whole.take_events()


def test_one_point_at_a_time_is_the_same_as_an_array(engine):
    values, single = restless(9, 2500), engine(period=100)
    clusters = [single.learn_one(row).cluster for row in values]
    assert [-1 if each is None else each for each in clusters] == engine(period=100).learn_many(
        values
    ).tolist()


@SEEDS
def test_ids_follow_their_life_cycle(engine, seed):
    model = engine(period=150)
    clusters = model.learn_many(restless(seed))
    events = [event for event in model.take_events() if isinstance(event, ClusterEvent)]
    alive, ever, position = set(), set(), 0
    for event in events:
        assert set(clusters[position : event.at.offset]) - {-1} <= alive
        position, cluster = max(position, event.at.offset + 1), event.cluster.id
        if event.type == "cluster.created":
            assert cluster not in ever
        elif event.type == "cluster.returned":
            assert cluster in ever - alive
        else:
            assert cluster in alive
        alive.add(cluster)
        ever.add(cluster)
        alive -= {"cluster.expired": {cluster}, "cluster.merged": set(event.related)}.get(event.type, set())
    assert alive == set(model.clusters)
    assert len(ever) >= 3


@SEEDS
def test_labels_and_clusters_are_well_formed(engine, seed):
    values, model = restless(seed), engine(period=150)
    labels = model.label_many(values)
    assert np.array_equal(labels.clusters >= 0, labels.statuses == MEMBER)
    assert np.array_equal(labels.missing, np.isnan(values).sum(axis=1))
    assert np.array_equal(labels.statuses == NO_DATA, np.isnan(values).all(axis=1))
    scores = labels.scores[np.isin(labels.statuses, [MEMBER, OUTLIER])]
    assert ((scores >= 0) & (scores <= 1)).all()
    assert not (labels.statuses[1500:] == WARMING_UP).any()
    for cluster in model.clusters.values():
        assert np.isfinite([*cluster.centre.values(), *cluster.spread.values()]).all()


@ACCURATE
@pytest.mark.parametrize(("factor", "shift"), [(1, 0), ([1e-4, 1, 1e5], 0), (1, 1e9)])
def test_units_do_not_matter(engine, factor, shift):
    values, truth = blobs()
    model = engine()
    clusters = model.learn_many(values * factor + shift)
    assert agreement(truth[1000:], clusters[1000:]) > 0.97
    centres = (np.array([list(centre.values()) for centre in model.centers.values()]) - shift) / factor
    assert centres[np.argsort(centres[:, 2])] == pytest.approx(
        np.array([[0, 0, 0], [15, 0, 15], [0, 15, 30]]), abs=0.5
    )


@ACCURATE
def test_a_point_is_labelled_from_the_features_it_has(engine):
    values, truth = blobs()
    values[np.arange(1000, 3000, 2), np.arange(1000) % 3] = np.nan
    assert agreement(truth[1000:], engine().learn_many(values + 100)[1000:]) > 0.96


def test_a_far_point_is_an_outlier(engine):
    model = engine().partial_fit(blobs()[0])
    far, near = model.learn_one([60, -40, 5]), model.learn_one([0, 0, 0])
    assert (far.status, near.status) == ("outlier", "member")
    assert far.outlier_score > 0.5 > near.outlier_score


@ACCURATE
def test_a_settled_stationary_stream_is_silent(engine):
    model = engine().partial_fit(blobs(30_000)[0])
    assert [event for event in model.take_events() if event.at.offset > 2000] == []


@ACCURATE
@pytest.mark.parametrize("width", [1, 300])
@pytest.mark.parametrize("period", [10, 100_000])
def test_extreme_shapes_and_constant_streams_work(engine, width, period):
    model = engine(period=period)
    assert (model.learn_many(np.full((3000, width), 7.0))[-100:] >= 0).all()
    assert model.n_clusters == 1


def test_a_copy_is_independent(engine):
    values, _ = blobs()
    model = engine().partial_fit(values[:1000])
    twin, before = copy.deepcopy(model), model.to_bytes()
    twin.partial_fit(values[1000:] + 50)
    assert model.to_bytes() == before != twin.to_bytes()


def test_damaged_snapshots_are_refused(engine):
    data, random = engine().partial_fit(blobs()[0]).to_bytes(), np.random.default_rng(0)
    for place in [*range(20), *random.integers(len(data), size=200)]:
        flipped = data[:place] + bytes([data[place] ^ 0x10]) + data[place + 1 :]
        for damaged in (flipped, data[:place]):
            with pytest.raises(SnapshotError):
                engine.from_bytes(damaged)


def test_the_snapshot_reader_survives_damage_under_a_good_checksum(engine):
    data, random, refused = engine().partial_fit(blobs()[0]).to_bytes(), np.random.default_rng(0), 0
    for place in random.integers(12, 3000, size=400):
        body = data[12:place] + random.bytes(2) + data[place + 2 :]
        try:
            engine.from_bytes(data[:8] + zlib.crc32(body).to_bytes(4, "little") + body)
        except SnapshotError:
            refused += 1
    assert refused > 100
