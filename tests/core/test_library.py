import doctest
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from driftnest.core import MDSC, DriftnestError, UIClust, library

VALUES = np.random.default_rng(0).normal(size=(1500, 2)) + np.arange(1500)[:, None] % 2 * 12
HOURS = np.datetime64("2020-01-01T00") + np.arange(len(VALUES))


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
        (lambda model: model.learn_one([[1, 2], [3, 4]]), "learn_many"),
        (lambda model: model.learn_one([1, 10**400]), "not a number"),
        (lambda model: model.learn_many([[1, 2j]]), "not a number"),
        (lambda model: model.learn_one({"no2": 1, "o3": 2}), "none of these features"),
        (lambda model: model.predict(pd.DataFrame(VALUES, columns=["a", "b"])), "none of these features"),
        (lambda model: model.learn_many(pd.DataFrame(VALUES, columns=["x0", "x0"])), "Two features"),
        (lambda model: model.learn_one([1, 2], time=5), "not a time"),
        (lambda model: model.learn_one([1, 2], time=datetime.max), "9999"),
        (lambda model: model.learn_one([1, 2], time=np.datetime64("12000-01-01")), "9999"),
        (lambda model: model.learn_many(VALUES, times=HOURS + np.arange(1500) // 1499 * 10**8), "9999"),
        (lambda model: model.learn_many([[1, 2]], times=[np.datetime64(2**64 // 10**6, "s")]), "9999"),
        (lambda model: model.learn_many([[1, 2]], times=[np.datetime64("-0005-01-01")]), "9999"),
        (lambda model: model.fit([[1, np.inf]]), "infinite"),
        (lambda model: model.set_params(horizon=2.5), "whole number"),
        (lambda _: MDSC(sensitivity="high"), "Give a number"),
        (lambda _: MDSC(scale=[1, 2]), "dictionary"),
        (lambda _: MDSC(horizn=3), "no setting 'horizn'"),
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


@pytest.fixture
def busy_threads():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(3) as pool:
        yield pool
    sys.setswitchinterval(usual)


def test_threads_that_predict_get_their_own_answers(busy_threads):
    model = UIClust().partial_fit(VALUES)

    def ask(point):
        many = [model.predict(np.tile(point, (5000, 1))) for _ in range(20)]
        return {*np.unique(many), *(model.predict_one(point) for _ in range(5000))}

    points = [[0, 0], [12, 12], [99, 99]]
    first, second, _ = model.predict(points)
    assert list(busy_threads.map(ask, points)) == [{first}, {second}, {-1, None}]


def test_threads_that_learn_lose_no_point(busy_threads, tmp_path):
    model = UIClust()

    def teach(thread):
        for turn in range(10):
            model.learn_many(VALUES)
            for x0, x1 in VALUES[:100]:
                model.learn_one({"x0": x0, "x1": x1, f"new {thread} {turn}": None})
            model.save(tmp_path / "model")

    list(busy_threads.map(teach, range(3)))
    assert UIClust.load(tmp_path / "model")._model.chain.next_offset == 3 * 10 * 1600
    assert (len(model.features), model.n_clusters) == (32, 2)


@pytest.mark.parametrize("method", ["partial_fit", "fit_predict", "fit"])
@pytest.mark.parametrize(
    "times",
    [HOURS, HOURS.tolist(), list(HOURS), pd.Series(HOURS.astype("M8[ns]")).dt.tz_localize("UTC")],
    ids=["array", "datetimes", "list", "series"],
)
def test_the_second_argument_may_be_times(method, times):
    model = UIClust(period="7d")
    getattr(model, method)(VALUES, times)
    assert model.to_bytes() == UIClust(period="7d").partial_fit(VALUES, times=HOURS).to_bytes()


def test_a_time_that_is_masked_or_nat_is_no_time():
    expected = UIClust().partial_fit(VALUES, times=[None, *HOURS[1:].tolist()]).to_bytes()
    for times in (np.ma.array(HOURS, mask=HOURS[0] == HOURS), [pd.NaT, *HOURS[1:].tolist()]):
        assert UIClust().partial_fit(VALUES, times=times).to_bytes() == expected


def test_masked_values_and_na_are_missing():
    mask = np.random.default_rng(0).random(VALUES.shape) < 0.2
    masked, with_nan = np.ma.array(np.where(mask, -999, VALUES), mask=mask), np.where(mask, np.nan, VALUES)
    expected, single = UIClust().label_many(with_nan), UIClust()
    for X in (masked, list(masked), pd.DataFrame(with_nan).astype("Float64")):
        labels = UIClust().label_many(X)
        assert np.array_equal([labels.clusters, labels.missing], [expected.clusters, mask.sum(axis=1)])
    assert [single.learn_one(row).missing for row in masked] == mask.sum(axis=1).tolist()
    assert single.learn_one({"x0": pd.NA, "x1": 3}).missing == 1


@pytest.mark.parametrize("table", [pd.DataFrame, pa.table])
def test_an_array_after_named_columns_is_in_their_order(table):
    values, model = VALUES * [1, -5], UIClust()
    named = table({"no2": values[:, 0], "o3": values[:, 1]})
    assert model.predict_one(values[0]) is None
    expected = model.partial_fit(named).predict(named)
    assert model.predict_one(values[0]) == expected[0] > 0
    assert model.predict(values).tolist() == expected.tolist()
    assert model.partial_fit(values).features == ["no2", "o3"]
    model.learn_one({"no2": 0, "o3": 0, "pm": 1})
    with pytest.raises(DriftnestError, match="2 values and no names"):
        model.predict_one(values[0])


def test_settings_may_be_numpy_values():
    scale = {np.str_("x0"): np.float32(2)}
    model = UIClust(
        np.int64(100), clusters=np.int64(2), horizon=np.uint8(5), sensitivity=np.half(2), scale=scale
    )
    plain = UIClust(100, clusters=2, horizon=5, sensitivity=2, scale={"x0": 2})
    assert model.partial_fit(VALUES).to_bytes() == plain.partial_fit(VALUES).to_bytes()
    assert repr(UIClust(np.timedelta64(7, "D"), weight=pd.Series({"a": 2}))) == (
        "UIClust(period='7d', weight={'a': 2.0})"
    )
