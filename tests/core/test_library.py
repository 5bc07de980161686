import doctest
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from driftnest.core import MDSC, DriftnestError, UIClust
from driftnest.core.model import library

VALUES = np.random.default_rng(0).normal(size=(1500, 2)) + np.arange(1500)[:, None] % 2 * 12


def test_the_docstring_examples_run():
    results = doctest.testmod(library)
    assert (results.failed, results.attempted > 0) == (0, True)


def test_dictionaries_name_the_features():
    model = MDSC()
    for no2, o3 in VALUES:
        model.learn_one({"no2": no2, "o3": o3})
    cluster = model.predict_one({"o3": 12, "unknown": 3})
    assert model.features == ["no2", "o3"]
    assert model.centers[cluster] == pytest.approx({"no2": 12, "o3": 12}, abs=0.5)


def test_save_and_load(tmp_path):
    model = MDSC(period=100, horizon=6).partial_fit(VALUES[:700])
    model.save(tmp_path / "model")
    assert (
        MDSC.load(tmp_path / "model").learn_many(VALUES[700:]).tolist()
        == model.learn_many(VALUES[700:]).tolist()
    )
    with pytest.raises(DriftnestError, match="holds a mdsc model"):
        UIClust.load(tmp_path / "model")


def test_times_may_be_datetimes_or_an_array():
    times = [datetime(2020, 1, 1, tzinfo=UTC) + timedelta(hours=row) for row in range(len(VALUES))]
    first, second = MDSC(period="7d"), MDSC(period=timedelta(days=7))
    first.partial_fit(VALUES, times=times)
    second.partial_fit(VALUES, times=np.datetime64("2020-01-01T00") + np.arange(len(VALUES)))
    assert first.to_bytes() == second.to_bytes()
    assert first.learn_one([0, 0], time=times[0]).late


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda model: model.learn_one([1, 2, 3]), "3 values"),
        (lambda model: model.learn_one([]), "no values"),
        (lambda model: model.learn_one([1, np.inf]), "infinite"),
        (lambda model: model.learn_one({"x0": "high"}), "not a number"),
        (lambda model: model.learn_many([[1, 2], [np.inf, 0]]), "infinite"),
        (lambda model: model.learn_many([1, 2]), "one row for each point"),
        (lambda model: model.predict([[1, 2, 3]]), "3 values"),
        (lambda model: model.learn_many([[1, 2]], times=[1]), "datetimes"),
        (lambda _: MDSC(period="7d").learn_one([1]), "no time"),
        (lambda _: MDSC(period=3), "10 to"),
        (lambda _: MDSC(clusters=3), "only the uiclust engine"),
    ],
)
def test_bad_input_is_refused_clearly_and_teaches_nothing(call, words):
    model, untouched = MDSC().partial_fit(VALUES[:700]), MDSC().partial_fit(VALUES[:700])
    with pytest.raises(DriftnestError, match=words):
        call(model)
    assert model.learn_many(VALUES[700:]).tolist() == untouched.learn_many(VALUES[700:]).tolist()


def test_neighbours_with_the_same_traits_are_told_apart():
    random = np.random.default_rng(0)
    model = MDSC().partial_fit(random.normal(size=(4000, 1)) + random.choice([0, 0, 0, 40, 52], (4000, 1)))
    middle, top = model.predict_one([40]), model.predict_one([52])
    assert model.clusters[middle].description == f"high x0, less x0 than cluster {top}"
    assert model.clusters[top].description == f"high x0, more x0 than cluster {middle}"
