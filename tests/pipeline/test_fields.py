import re
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftnest.core.errors import DriftnestError
from driftnest.schemas.points import PointDecoder
from driftnest.schemas.records import Records
from driftnest.schemas.settings import FieldSettings, PipelineSettings
from tests.pipeline.driving import drive, labels, pipeline, points


def read(document, **chosen):
    value = document if isinstance(document, bytes) else orjson.dumps(document)
    batch = PointDecoder(FieldSettings(**chosen)).decode(Records(np.arange(1), [None], [value])).batch
    values = [None if np.isnan(value) else value for value in batch.rows.values]
    return dict(zip(batch.names_of(0), values, strict=True))


def test_dotted_paths_reach_any_shape_and_a_literal_name_wins():
    document = {"PM2.5": 1, "PM2": {"5": 2}, "air": {"no.2": 3, "list": [4, 5]}, "features": {"o3": 6}}
    names = ("PM2.5", "air.no.2", "air.list.1", "o3", "absent")
    assert read(document, features=names) == dict(zip(names, [1, 3, 5, 6, None], strict=True))


def test_the_features_setting_names_an_array():
    assert read({"features": [1, 2, 3]}, features=("a", "b", "c"), exclude=("b",)) == {"a": 1, "c": 3}


def test_a_point_s_feature_wins_over_a_field_of_the_same_name():
    assert read({"id": "a17", "features": {"id": 3}}, features=("id",)) == {"id": 3}


def test_a_record_of_another_shape_may_use_the_word_features_for_something_else():
    assert read({"x": 1, "y": 2, "features": ["gps"]}, features=("x", "y")) == {"x": 1, "y": 2}


def test_an_excluded_field_may_hold_anything():
    assert read({"features": {"site": "Leeds", "a": 1}}, exclude=("site",)) == {"a": 1}


def test_every_spelling_of_no_value_is_missing():
    value = b'{"features": {"a": null, "b": NaN, "c": "NaN", "d": -200.0, "e": "n/a", "NaN": 0}}'
    assert read(value, missing=("-200", "n/a")) == dict.fromkeys("abcde") | {"NaN": 0}


@pytest.mark.parametrize(
    ("document", "chosen"),
    [
        ({"time": "2015-07-02T00:00:00Z"}, {}),
        ({"time": "2015-07-02T02:00:00+02:00"}, {}),
        ({"time": "2015-07-01T24:00:00Z"}, {}),
        ({"time": "2015-07-02 01:00"}, {"timezone": "Europe/London"}),
        ({"time": "2015-07-01T24:00+00:00"}, {}),
        ({"time": "2015-07-02 00:00:00 UTC"}, {}),
        ({"time": "1435795200000"}, {}),
        ({"day": "2015-07-01", "hour": 24}, {"time": ("day", "hour")}),
        ({"d": "2015-07-02", "h": 5.0, "m": "30"}, {"time": tuple("dhm"), "timezone": "Asia/Kolkata"}),
        ({"y": 2015, "m": 7, "d": 2, "t": "0:00"}, {"time": tuple("ymdt")}),
        ({"time": 1435795200}, {}),
        ({"time": 1435795200_000}, {}),
        ({"time": 1435795200_000_000_000}, {}),
        ({"at": {"when": "2015-07-02"}}, {"time": ("at.when",)}),
        ({"day": "2015-07-01", "hour": "24:00"}, {"time": ("day", "hour")}),
        ({"y": 2015, "m": 7, "d": 2, "h": 8}, {"time": tuple("ymdh"), "timezone": "Asia/Shanghai"}),
    ],
)
def test_times_come_out_in_utc(document, chosen):
    (assignment,) = drive(pipeline(**chosen), [document | {"features": [1]}])["assignments"]
    assert assignment["time"] == "2015-07-02T00:00:00Z"


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("1701011200123", "2023-11-26T15:06:40.123000Z"),
        ("2015-01-01T24:00+01:00", "2015-01-01T23:00:00Z"),
        ("2015-01-01T24:00:00.5", None),
        ("2015-01-01+01:00", None),
        ("20150101010", None),
    ],
)
def test_text_that_only_resembles_iso_8601_is_not_misread(text, time):
    assignments = drive(pipeline(), [{"time": text, "features": [1]}])["assignments"]
    assert [each["time"] for each in assignments] == ([time] if time else [])


IDS = st.none() | st.text(max_size=8) | st.sampled_from(['","', "\\", "]\n"]) | st.integers(0, 2**60)
TIMES = st.datetimes(datetime(1, 2, 1), datetime(9998, 1, 1)) | st.datetimes(
    datetime(1990, 1, 1), datetime(2037, 1, 1)
)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.tuples(IDS, TIMES), min_size=1, max_size=5))
def test_ids_and_times_are_echoed_exactly(pairs):
    documents = [{"id": name, "time": f"{time.isoformat()}Z", "features": [1]} for name, time in pairs]
    echoed = drive(pipeline(), documents)["assignments"]
    assert [(each["id"], each["time"]) for each in echoed] == [
        (each["id"], each["time"]) for each in documents
    ]


def test_the_order_of_names_in_a_record_does_not_matter():
    plain = points(400)
    shuffled = [plain[0]] + [
        each | {"features": dict(reversed(each["features"].items()))} for each in plain[1:]
    ]
    assert labels(drive(pipeline(), shuffled)["assignments"]) == labels(
        drive(pipeline(), plain)["assignments"]
    )


def test_a_new_feature_joins_and_is_reported_once():
    documents = points(1200)
    for row, document in enumerate(documents[400:]):
        document["features"]["d"] = 50 + row % 7
    seen = drive(pipeline(), documents)
    joined = [each for each in seen["drift"] if each["type"] == "data.joined"]
    assert [(each["feature"], each["offset"]) for each in joined] == [("d", 400)]
    assert seen["catalog"][-1]["centre"]["d"] == pytest.approx(53, abs=2)


def test_a_description_names_what_sets_a_cluster_apart_and_its_local_hours():
    random, documents = np.random.default_rng(1), points(4000)
    for row, document in enumerate(documents):
        rush = (datetime(2015, 1, 1) + timedelta(hours=row + 8)).hour in (7, 8, 9)
        nox, o3 = random.normal([90, 10] if rush else [20, 60], 3)
        document["features"] = {"NOx": nox, "O3": o3, "wind": random.normal()}
    documents = orjson.loads(orjson.dumps(documents, option=orjson.OPT_SERIALIZE_NUMPY))
    catalog = drive(pipeline("168", timezone="Asia/Shanghai"), documents)["catalog"]
    rush_hour = [each for each in catalog if each["centre"]["NOx"] > 80][-1]
    assert rush_hour["description"] == "high NOx, low O3, mostly 07-09 h"


LONG_NUMBERS = ["123456789012345678901234567890", "-9223372036854775809", "1433145600.123456789", "7", "0.5"]


@pytest.mark.parametrize("others", [b"1", b'"text"', b"null"])
@pytest.mark.parametrize("number", LONG_NUMBERS)
def test_a_numeric_id_keeps_every_digit(number, others):
    values = [b'{"meta": {"n": %b}, "features": [NaN]}' % each for each in (number.encode(), others)]
    lines = pipeline(id="meta.n").process(Records(np.arange(2), [None] * 2, values)).assignments.split()
    assert [re.search(rb'"id":(.*?),', line)[1] for line in lines] == [number.encode(), others]


def test_long_numeric_keys_that_differ_in_their_last_digit_get_two_models():
    values = [b'{"device": %d, "features": [1]}' % (10**25 + each) for each in (1, 2)]
    models = [each["model"] for each in drive(pipeline(key=("device",)), values)["assignments"]]
    assert models == [f"points/0/{10**25 + each}" for each in (1, 2)]


@pytest.mark.parametrize("fewer", [{"features": ("a", "b")}, {"exclude": ("c", "dead")}])
def test_a_model_goes_on_with_fewer_features_and_back_with_its_ids_and_no_alert(fewer):
    documents = points(3000)
    for document in documents[:600]:
        document["features"]["dead"] = document["features"]["a"]
    subject = pipeline()
    before = drive(subject, documents[:1000])
    (gap,) = before["drift"]
    settings, ids = subject.settings, {each["cluster"] for each in before["assignments"][-100:]} - {None}

    subject.configure(replace(settings, **fewer))
    during = drive(subject, documents[1000:2000], first_offset=1000)
    subject.configure(settings)
    after = drive(subject, documents[2000:], first_offset=2000)
    ended = [(each["type"], each["episode"], each["offset"]) for each in during["drift"] + after["drift"]]
    assert ended == [("data.restored", gap["episode"], 1000)]
    assert len(ids) == 3
    assert np.mean([each["cluster"] in ids for each in during["assignments"] + after["assignments"]]) > 0.97


def test_features_that_share_none_with_the_stored_ones_are_refused():
    with pytest.raises(DriftnestError, match=r"built with features \['a'\]"):
        pipeline(features=("a",)).configure(PipelineSettings(features=("b",)))
