"""Kinds of feature in records and tables. What a model makes of them is tested with the library."""

import numpy as np
import pytest

from driftnest.worker.pipeline import Pipeline
from tests.files.reading import driftnest, output, save
from tests.pipeline.driving import drive, hour, labels, pipeline

RANDOM = np.random.default_rng(0)
MODES = RANDOM.choice(["idle", "run, fast", "3"], 600).tolist()
TEMPS = RANDOM.normal(size=600).round(3).tolist()
ROWS = [{"time": hour(at), "temp": TEMPS[at], "mode": MODES[at]} for at in range(600)]
CATEGORY = {"kind": {"mode": "category"}}
READINGS = [
    {"time": row["time"], "name": name, "value": row[name]} for row in ROWS for name in ("temp", "mode")
]


def as_point(row):
    return {"time": row["time"], "features": {"temp": row["temp"], "mode": row["mode"]}}


@pytest.fixture(scope="module")
def expected():
    seen = drive(pipeline(**CATEGORY), [*map(as_point, ROWS)])
    assert {each["description"].split(",")[0] for each in seen["catalog"]} >= {"mode=idle", "mode=3"}
    return seen


@pytest.mark.parametrize(
    ("documents", "settings"),
    [
        (ROWS, {}),
        ([row | {"mode": 3} if row["mode"] == "3" else row for row in ROWS], {}),
        (ROWS, {"features": ("temp", "mode")}),
        ([{"time": row["time"], "in": as_point(row)["features"]} for row in ROWS], {"features": ("in.*",)}),
    ],
)
def test_a_category_is_the_same_in_any_shape_of_record(expected, documents, settings):
    assert drive(pipeline(**CATEGORY, **settings), documents, size=77) == expected


def test_a_category_keeps_its_words_while_its_reading_waits_in_a_snapshot(expected):
    subject, catalog, stored = pipeline(**CATEGORY, measure=("name",), value="value"), [], {}
    for start, stop in ((0, 2), (2, 6), (6, len(READINGS))):
        catalog += drive(subject, READINGS[start:stop], first_offset=start)["catalog"]
        snapshot = subject.snapshot()
        stored |= dict(snapshot.models)
        subject = Pipeline.restore(snapshot.head, stored.get)
    assert catalog[0]["centre"] == expected["catalog"][0]["centre"]


def test_a_category_may_be_one_of_a_reading_s_several_values():
    fields = [{"temp": row["temp"], "mode": row["mode"], "remark": "text"} for row in ROWS]
    readings = [{"time": hour(at), "name": "pump", "in": each} for at, each in enumerate(fields)]
    seen = drive(pipeline(kind={"pump.mode": "category"}, measure=("name",), value="in.*"), readings)
    assert {*seen["catalog"][-1]["centre"]} == {"pump.temp", *(f"pump.mode={mode}" for mode in MODES)}


@pytest.mark.parametrize("rows", [ROWS, READINGS], ids=["wide", "long"])
def test_a_table_s_category_gives_the_labels_of_the_same_records(tmp_path, expected, rows):
    text = "".join("\t".join(map(str, row)) + "\n" for row in [rows[0], *map(dict.values, rows)])
    flags = ["--kind", "Mode=category", "--period", "100", "--enrich", "--out", tmp_path]
    assert driftnest("run", *save(tmp_path, text), *flags) == 0
    assignments = output(tmp_path, "assignments")
    assert labels(assignments) == labels(expected["assignments"])
    assert [each["record"]["features"]["mode"] for each in assignments] == MODES


def test_only_a_category_may_be_text_and_its_blanks_are_missing():
    values = [True, "", "none", None, ["run"]]
    points = [{"features": {"temp": 1, "mode": value}} for value in values] + [{"features": {"temp": "run"}}]
    seen = drive(pipeline(**CATEGORY, missing=("none",)), points)
    assert [each.get("missing") for each in seen["assignments"]] == [None, 1, 1, 1]
    assert [each.reason for each in seen["dead-letters"]] == ["bad_value"] * 2


@pytest.mark.parametrize("value", [-12.3, -12.300000190734863, -12.3000002])
def test_missing_matches_a_32_bit_float_however_it_was_printed(value):
    seen = drive(pipeline(missing=("-12.3",)), [{"features": [value, -12.30001]}])
    assert seen["assignments"][0]["missing"] == 1


def test_an_unusual_angle_is_told_once_and_in_degrees():
    points = [
        {"features": {"temp": temp, "vane": (350 + 3 * TEMPS[-at]) % 360}} for at, temp in enumerate(TEMPS)
    ]
    seen = drive(pipeline(kind={"vane": "angle"}), [*points, {"features": {"temp": 0, "vane": 130}}])
    assert seen["assignments"][-1]["unusual"] == [
        {"name": "vane", "value": 130, "usual": pytest.approx(350, abs=2)}
    ]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("features", [(), ("*",)])
def test_flat_records_give_the_same_points_whether_or_not_a_batch_s_are_alike(seed, features):
    random, odd = np.random.default_rng(seed), [None, "text", True, 7, {"inner": 1}]
    documents = [
        {
            name: odd[random.integers(5)] if random.random() < 0.03 else usual
            for name, usual in row.items()
            if name != "time"
        }
        for row in ROWS[:200]
    ]
    assert drive(pipeline(features=features), documents, size=4) == drive(
        pipeline(features=features), documents
    )
