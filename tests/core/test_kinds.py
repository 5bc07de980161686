"""Categories, angles, counters and sentinels, through the library."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from driftnest.core import MDSC, UIClust
from driftnest.core.errors import DriftnestError
from driftnest.core.preprocess.kinds import MOST_VALUES

COUNT = 3000
CENTRES = np.array([[0, 0, 0], [14, 0, 7], [0, 14, 14]])
MODES = np.array(["idle", "run", "fault"])
HOURS = np.datetime64("2024-01-01T00") + np.arange(COUNT)
ENGINES = pytest.mark.parametrize("engine", [MDSC, UIClust])


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def truth(random):
    return random.integers(3, size=COUNT)


@pytest.fixture
def noise(random):
    return pd.DataFrame(random.normal(size=(COUNT, 3)), columns=[*"abc"])


@pytest.fixture
def blobs(noise, truth):
    return noise + CENTRES[truth]


def agreement(labels, truth):
    """After the start, the share of points in the one cluster that is their class's own."""
    counts = pd.crosstab(truth[600:], labels[600:]).drop(columns=-1, errors="ignore").to_numpy()
    return min(counts.max(axis=0).sum(), counts.max(axis=1).sum()) / len(truth[600:])


def told(model):
    return [event for event in model.take_events() if not event.type.startswith("cluster.")]


def encoded(model, readings, times=None):
    """What the model makes of each reading of its one input."""
    values = []
    for at, reading in enumerate(readings):
        model.learn_one(
            {"x": reading}, times and datetime(2024, 1, 1, tzinfo=UTC) + timedelta(seconds=times[at])
        )
        values.append(model._model.chain.point.values[0])
    return [None if np.isnan(value) else value for value in values]


@ENGINES
@pytest.mark.parametrize("sentinel", [-9999, 65535, float(np.float32(-999.9))])
def test_a_sentinel_is_no_value_from_the_first_point(engine, sentinel, blobs, truth, random):
    lost = (random.random(COUNT) < 0.05) | (np.arange(COUNT) < 2)
    model = engine()
    labels = model.label_many(blobs.assign(a=blobs.a.mask(lost, sentinel)))
    assert np.array_equal(labels.clusters, engine().learn_many(blobs.assign(a=blobs.a.mask(lost))))
    assert np.array_equal(labels.missing, lost) and agreement(labels.clusters, truth) > 0.95
    assert told(model) == [] and f"{sentinel:.7g} in 'a' is read as no value" in model.notes[0]


def test_a_listed_number_among_its_like_is_a_value(random):
    pressure = np.round(1005 + 5 * random.normal(size=(COUNT, 1)), 1)
    assert (pressure == 999.9).sum() > 5 and not MDSC().label_many(pressure).missing.any()


def test_one_spike_does_not_make_a_sentinel_look_usual():
    assert encoded(MDSC(), [1, 2, 1, 1e6, 2, 9999, 1]) == [1, 2, 1, 1e6, 2, None, 1]


def test_a_feature_that_is_said_to_be_a_number_is_read_as_it_is():
    readings = [*range(300), -9999]
    assert encoded(MDSC(kind={"*": "number"}), readings) == readings


@ENGINES
@pytest.mark.parametrize("name", ["d", "packets_total"])
def test_a_counter_is_found_and_leaves_the_clusters_alone(engine, name, blobs, truth, random):
    model = engine()
    labels = model.learn_many(blobs.assign(**{name: np.cumsum(random.poisson(20, COUNT)) % 25_000}))
    assert agreement(labels, truth) > 0.95 and f"{name!r} is read as a counter" in model.notes[0]
    assert [centre[name] for centre in model.centers.values()] == pytest.approx([20] * 3, abs=1.5)
    assert [event.causes for event in told(model)] == [("feature_kind",)] * (name == "d")


@pytest.mark.parametrize(
    ("readings", "times", "rates"),
    [
        ([10, 12, None, 18], None, [None, 2, None, 3]),
        ([10, 30, 70], [0, 10, 50], [None, 2, 1]),
        ([900, 910, 4, 14], None, [None, 10, None, 10]),  # a reset
        ([900, 910, 0, 0, 940, 950], None, [None, 10, None, 0, None, 10]),  # misread
        ([10, 30, 20, 40], [0, 20, 10, 30], [None, 1, 1, 1]),  # out of order
        ([10, 20, 21, 30], [0, 10, 10, 20], [None, 1, None, 1]),
        ([5000.1, 5000.2, 5000.3, 5000.4], None, [None, 0.1, 0.1, 0.1]),
        ([10, 20, -9999, 40], None, [None, 10, None, 10]),
    ],
)
def test_a_counter_is_read_as_its_rate(readings, times, rates):
    assert encoded(MDSC(kind={"x": "counter"}), readings, times) == rates


@pytest.mark.parametrize(
    "values",
    [
        np.arange(COUNT) % 24,
        100 - 90 * np.cos(np.arange(COUNT) / 50),
        np.arange(COUNT) + 3 * np.random.default_rng(1).normal(size=COUNT) + 50,
    ],
)
def test_what_only_rises_for_a_while_is_no_counter(values):
    assert MDSC().partial_fit(values[:, None]).notes == []


def test_a_counter_that_is_disproved_is_a_number_again_and_ids_are_not_used_twice(blobs, random):
    level = np.minimum(np.arange(COUNT), 700.0)
    level[700:] += random.normal(size=COUNT - 700)
    model = MDSC()
    labels = model.learn_many(blobs.assign(oven=level))
    events = model.take_events()
    last = [event for event in events if event.type == "data.joined"][-1]
    assert (last.summary, model.notes) == ("oven is now read as a number, so the model starts again.", [])
    assert {*labels[: last.at.offset]} & {*labels[last.at.offset :]} == {-1}
    assert not any(each.offset < last.at.offset for each in model._model.event_log.open.values())


def test_an_old_model_is_not_started_again_by_a_feature_that_joins(blobs):
    model = MDSC().partial_fit(blobs)
    ids = {*model.clusters}
    model.learn_many(blobs[:100].assign(requests_total=np.arange(100)))
    assert model.notes == [] and ids <= {*model.clusters}


@ENGINES
def test_an_angle_wraps(engine, noise, truth, random):
    model = engine()
    labels = model.learn_many(noise.assign(wind_direction=random.normal(120 * truth, 10) % 360))
    assert agreement(labels, truth) > 0.95 and model.features == [*"abc", "wind_direction"]
    north = model.clusters[pd.Series(labels[truth == 0][-100:]).mode()[0]]
    assert abs((north.centre["wind_direction"] + 180) % 360 - 180) < 4
    assert north.description == "wind_direction near 0°" and 7 < north.spread["wind_direction"] < 18


@pytest.mark.parametrize(
    ("name", "top"), [("wind_direction", 6.28), ("wind_dir_std", 90), ("x", 360), ("wd", 3600)]
)
def test_a_doubtful_angle_is_a_number(name, top, random):
    assert MDSC().partial_fit(pd.DataFrame({name: top * random.random(200)})).notes == []


@pytest.mark.parametrize("engine", [MDSC])
def test_a_category_makes_clusters_and_is_told_in_its_own_words(engine, noise, truth):
    model = engine(kind={"mode": "category"})
    labels = model.label_many(noise.assign(mode=MODES[truth]))
    assert agreement(labels.clusters, truth) > 0.95 and not labels.missing.any()
    idle = model.clusters[model.predict_one({"a": 0, "b": 0, "c": 0, "mode": "idle"})]
    assert idle.description.startswith("mode=idle") and model.features == [*"abc", "mode"]
    assert [idle.centre[f"mode={mode}"] for mode in MODES] == pytest.approx([1, 0, 0], abs=0.02)


@ENGINES
def test_a_light_category_or_an_aimless_angle_leaves_the_clusters_alone(engine, blobs, truth, random):
    model = engine(kind={"sector": "category"}, weight={"sector": 0.1})
    assert agreement(model.learn_many(blobs.assign(sector=random.integers(16, size=COUNT))), truth) > 0.95
    assert agreement(engine().learn_many(blobs.assign(wd=360 * random.random(COUNT))), truth) > 0.95


def test_a_category_of_endless_values_has_bounded_state():
    model = MDSC(kind={"user": "category"})
    model.learn_many(pd.DataFrame({"user": [f"u{number}" for number in range(2000)]}))
    assert len(model._model.names) == MOST_VALUES + 1 and "has over 24 values" in model.notes[0]


def test_a_frozen_model_takes_on_no_value_and_finds_a_new_one_unusual(noise, truth):
    model = (
        MDSC(kind={"mode": "category"}).partial_fit(noise.assign(mode=MODES[truth])).set_params(freeze=True)
    )
    names = [*model._model.names]
    assert model.learn_one({"a": 0, "b": 0, "c": 0, "mode": "new"}).status == "outlier"
    assert model._model.names == names


def test_text_needs_a_kind():
    with pytest.raises(DriftnestError, match="set the feature's kind to category"):
        MDSC().learn_one({"mode": "idle"})
    with pytest.raises(DriftnestError, match="Choose from number, category, angle, counter"):
        MDSC(kind={"mode": "text"})


def test_a_new_kind_in_the_settings_starts_the_model_again_but_the_same_one_does_not(blobs, random):
    table = blobs.assign(heading=360 * random.random(COUNT))[:1000]
    model = MDSC().partial_fit(table).set_params(kind={"heading": "angle"})
    assert model.learn_one(table.iloc[0]).status != "warming_up"
    assert model.set_params(kind={"a": "counter"}).learn_one(table.iloc[1]).status == "warming_up"
    assert model.n_clusters == 0 and told(model)[-1].feature == "a"


def test_batches_and_snapshots_change_nothing(blobs, truth, random):
    table = blobs.assign(
        a=blobs.a.mask(random.random(COUNT) < 0.05, -999),
        mode=np.where(np.arange(COUNT) % 400 == 399, "rare", MODES[truth]),
        wd=random.normal(0, 20, COUNT) % 360,
        meter=np.cumsum(random.random(COUNT)),
        other=np.cumsum(random.random(COUNT)),
    )[:900]
    whole, parts, labels, events = MDSC(kind={"mode": "category"}), MDSC(kind={"mode": "category"}), [], []
    expected = whole.learn_many(table, HOURS[:900])
    for row, point in enumerate(table.to_dict("records")):
        labels.append(parts.learn_one(point, HOURS[row]).cluster or -1)
        events += parts.take_events()
        parts = MDSC.from_bytes(parts.to_bytes()) if row < 30 or row % 10 == 0 else parts
    assert (labels, events, parts.notes) == (expected.tolist(), whole.take_events(), whole.notes)
    assert len(whole.notes) == 4
