"""Records as topics hold them: flat, in envelopes, in lists, and among others."""

import dataclasses

import numpy as np
import orjson
import pytest

from driftnest.core.errors import DriftnestError
from driftnest.schemas.points import PointDecoder
from driftnest.schemas.records import Records
from driftnest.schemas.settings import FieldSettings
from driftnest.schemas.times import format_time
from driftnest.worker.pipeline import Pipeline
from tests.pipeline.driving import drive, hour, pipeline, points

AT, WEATHER = 1420070400, {"temp": 1.5, "hum": 70}


def decoded(*documents, timestamps=None, **chosen):
    values = [*map(orjson.dumps, documents)]
    records = Records(np.arange(len(values)), [None] * len(values), values, timestamps=timestamps)
    return PointDecoder(FieldSettings(**chosen)).decode(records)


@pytest.mark.parametrize(
    ("document", "chosen"),
    [
        ({"device": "a", "time": hour(0), "ok": True, "seq": 3, "siteId": 7, "lat": 51.5} | WEATHER, {}),
        ({"timestamp": AT, "battery": 3, "gone": None} | WEATHER, {"exclude": ("battery",)}),
        (
            {"name": "cpu", "fields": WEATHER, "tags": {"rack": 4}, "timestamp": AT},
            {"features": ("fields.*",)},
        ),
        (
            {"payload": {"after": {"id": 9, "ts": AT * 10**6} | WEATHER, "ts_ms": 5}},
            {"features": ("payload.after.*",)},
        ),
        ({"time": AT, "features": WEATHER | {"wind": 2}}, {"features": ("t*", "hum")}),
        ({"device": "a", "readings": [{"time": AT} | WEATHER]}, {"each": "readings"}),
        ({"level": 1.0, "time": AT} | WEATHER, {"where": ("level=1", "level=2")}),
        ({"at": "01/01/15 12 AM"} | WEATHER, {"time": ("at",), "time_format": "%d/%m/%y %I %p"}),
        ({"time": "31/12/2014 24:00"} | WEATHER, {"dates": "day-first"}),
        ({"time": "Thu, 1 Jan 2015 00:00:00 GMT"} | WEATHER, {}),
        (WEATHER, {"time": ("kafka.timestamp",)}),
    ],
)
def test_every_shape_gives_the_same_point(document, chosen):
    batch = decoded(document, timestamps=[AT * 1000], **chosen).batch
    assert dict(zip(batch.names_of(0), batch.rows.values, strict=True)) == WEATHER
    assert format_time(int(batch.rows.times[0])) == hour(0)


def test_names_keep_what_tells_them_apart_and_a_listed_path_keeps_its_name():
    document = {"m": {"cpu": {"used": 1, "idle": 2}, "disk": {"used": 3}}}
    assert decoded(document, features=("m.cpu.*", "m.disk.*")).batch.names == (
        "cpu.used",
        "cpu.idle",
        "disk.used",
    )
    assert decoded(document, features=("m.cpu.used", "m.cpu.*")).batch.names == ("m.cpu.used", "idle")


@pytest.mark.parametrize(
    ("document", "remedy"),
    [
        ({"parameter": "no2", "value": 3, "locationId": 7}, "Set measure to parameter and value to value"),
        ({"fields": WEATHER, "timestamp": AT}, "'fields.*'"),
        ({"schema": {}, "payload": {"source": {"lsn": 9}, "after": WEATHER}}, "'payload.after.*'"),
        ({"time": "01/02/2015"} | WEATHER, "dates"),
    ],
)
def test_a_record_that_needs_a_setting_names_it(document, remedy):
    (letter,) = decoded(document).rejected
    assert remedy in letter.message


def test_a_point_s_own_time_is_never_looked_for_under_other_names():
    assert drive(pipeline(), [{"timestamp": "soon", "features": [1]}])["assignments"][0]["time"] is None


@pytest.mark.parametrize("size", [1, 9])
def test_the_first_point_settles_whether_a_flat_record_is_a_stray(size):
    flat, point = {"uptime": 5}, {"features": {"a": 1}}
    subject = pipeline()
    assert [each.offset for each in drive(subject, [{}, point, flat], size=size)["dead-letters"]] == [0, 2]
    assert drive(Pipeline.restore(subject.snapshot().head, None), [flat])["dead-letters"]
    assert drive(pipeline(), [flat, point, flat], size=size)["dead-letters"] == []


def test_each_record_is_used_rejected_or_passed_over_as_a_whole():
    good, other = {"kind": "air", "x": 1}, {"kind": "heartbeat", "x": 2}
    lists = [[good, other, good], [other], [], [good, good | {"time": "?"}], None]
    subject = pipeline(each="items", where=("kind=air",))
    seen = drive(subject, [{"kind": "air", "items": each} for each in lists] + [b"torn", {"kind": "other"}])
    assert [(each["offset"], each["element"]) for each in seen["assignments"]] == [(0, 0), (0, 2)]
    assert [(each.offset, each.reason) for each in seen["dead-letters"]] == [
        (3, "bad_time"),
        (4, "wrong_shape"),
        (5, "undecodable"),
    ]
    assert subject.intake.passed_over == 3


def test_the_events_of_one_record_s_points_have_ids_of_their_own():
    seen = drive(pipeline(each="items"), [{"items": [{"a": 1}, {"b": 1}, {"c": 1}]}])
    assert len({each["event_id"] for each in seen["drift"]}) == len(seen["drift"])
    seen = drive(
        pipeline(each="items"), [{"items": points(2000) + [{"features": {name: 1}} for name in "xyz"]}]
    )
    events = seen["drift"] + seen["clusters"]
    assert len({each["event_id"] for each in events}) == len(events) > 3


def test_a_key_may_have_several_fields():
    documents = [
        {"site": site, "rack": rack, "x": 1}
        for site, rack in [("a", 1), ("a", 2), ("a/1", None), (None, None)]
    ]
    seen = drive(pipeline(key=("site", "rack")), documents, [b"own"] * 4)
    assert [each["model"][9:] for each in seen["assignments"]] == ["a/1", "a/2", "a%2F1/", "own"]


def test_missing_matches_a_32_bit_float():
    assert np.isnan(decoded({"x": float(np.float32(-999.9))}, missing=("-999.9",)).batch.rows.values[0])


@pytest.mark.parametrize(
    ("stored", "change"),
    [
        (("a.b.*",), {"features": ("a.b.*", "a.c.*")}),
        (("a.x", "a.y"), {"features": ("a.x", "a.*")}),
        ((), {"measure": ("name",), "value": "x"}),
    ],
)
def test_a_stored_model_s_features_are_never_renamed(stored, change):
    subject = pipeline(features=stored)
    with pytest.raises(DriftnestError, match="driftnest reset"):
        subject.configure(dataclasses.replace(subject.settings, **change))


def test_a_pattern_still_selects_the_features_that_it_named():
    settings = pipeline(features=("a.*", "b.y"), exclude=("a.old",)).settings
    assert settings.deselected(["x", "old", "b.y"]) == [1]


def test_a_change_event_that_deletes_is_passed_over():
    found = decoded({"after": WEATHER}, {"after": None}, {"other": 1}, features=("after.*",))
    assert (found.batch.rows.offsets.tolist(), found.passed_over) == ([0, 2], 1)


@pytest.mark.parametrize(
    ("documents", "remedy", "cured"),
    [
        ([{"tags": {"host": host}, "x": 1} for host in "ab"], "`key tags.host`", {"key": ("tags.host",)}),
        ([{"type": name, name: 1} for name in "ab"], "`where type=VALUE`", {"where": ("type=a",)}),
    ],
)
def test_sites_and_types_are_not_pooled_in_silence(caplog, documents, remedy, cured):
    drive(pipeline(**cured), documents)
    assert not caplog.text
    drive(pipeline(), documents * 2, size=1)
    assert caplog.text.count(remedy) == 1
