"""What a name and a mute do to a pipeline's outputs."""

import orjson
import pytest

from driftnest.core.errors import DriftnestError
from driftnest.schemas.commands import Mute, Name, decode_control, encode_command, read_time
from driftnest.worker.pipeline import Pipeline
from driftnest.worker.pipeline.naming import is_for, name_cluster
from driftnest.worker.report.story import story_of
from driftnest.worker.web.state import state_of
from tests.pipeline.driving import drive, hour, labels, pipeline, points
from tests.pipeline.test_keys import data_events, stations


def mute(first, stop, *keys, cancel=False):
    return Mute(keys, read_time(hour(first)), read_time(hour(stop)), cancel)


def muted(*mutes, **settings):
    subject = pipeline(**settings)
    for each in mutes:
        subject.mutes.add(each)
    return subject


def restored(subject):
    snapshot = subject.snapshot()
    return Pipeline.restore(snapshot.head, dict(snapshot.models).__getitem__)


def test_muted_points_are_labelled_but_teach_nothing_and_raise_nothing():
    stream = points(3000)
    for document in stream[1500:2100]:
        document["features"]["a"] += 100
    assert "drift.sustained" in {each["type"] for each in drive(pipeline(), stream)["drift"]}
    seen = drive(restored(muted(mute(1500, 2100))), stream)
    assert [each["offset"] for each in seen["assignments"] if each.get("muted")] == list(range(1500, 2100))
    assert {each["status"] for each in seen["assignments"][1500:2100]} == {"outlier"}
    assert seen["drift"] == []
    without = drive(pipeline(), stream[:1500] + stream[2100:])["assignments"]
    assert labels(seen["assignments"][2100:]) == labels(without[1500:])
    assert drive(muted(mute(1500, 2100)), stream, size=37) == seen


def test_a_mute_holds_only_for_its_keys_and_the_later_command_counts():
    documents, keys = stations(100)
    mutes = mute(0, 50, "a", "c"), mute(10, 90, "c", cancel=True)
    seen = drive(muted(*mutes, model_per="key"), documents, keys)["assignments"]
    found = [(each["model"][-1], each["offset"] // 3) for each in seen if each.get("muted")]
    assert sorted(found) == [("a", row) for row in range(50)] + [("c", row) for row in range(10)]
    assert {each["status"] for each in seen if each.get("muted")} == {"warming_up"}


@pytest.mark.parametrize(("silent_until", "events"), [(500, []), (900, ["data.gap"])])
def test_a_muted_key_may_fall_silent_but_must_come_back(silent_until, events):
    documents, keys = stations(900, silent=range(300, silent_until))
    seen = drive(muted(mute(295, 505, "c"), model_per="key"), documents, keys)
    assert data_events(seen) == [(each, "points/0/c") for each in events]
    assert all(each["time"] > hour(505) for each in seen["drift"])
    assert drive(muted(mute(295, 505, "c"), model_per="key"), documents, keys, size=7) == seen


def test_a_name_is_in_every_output_and_outlasts_a_snapshot():
    subject, stream = pipeline(), points(3000)
    cluster = drive(subject, stream[:1000])["assignments"][-1]["cluster"]
    entry = name_cluster(subject, Name("points/0", 0, cluster, 'rush "hour"'))
    assert (entry.key, orjson.loads(entry.value)["name"]) == (b"points/0/0/%d" % cluster, 'rush "hour"')
    subject = restored(subject)
    (model,) = subject.entries()
    assert story_of(model, subject.model(model.key))["clusterNames"] == {str(cluster): 'rush "hour"'}
    shown = state_of(model, subject.model(model.key))["clusters"]
    assert {each["cluster"] for each in shown if each.get("name")} == {cluster}

    others = [
        each for each in stream[1000:] if each["features"] != pytest.approx(stream[999]["features"], abs=6)
    ]
    seen = drive(subject, stream[1000:1100] + others[100:], first_offset=1000)
    assert {(each["cluster"] == cluster, each.get("name")) for each in seen["assignments"]} == {
        (True, 'rush "hour"'),
        (False, None),
    }
    told = [each for each in seen["clusters"] if each["cluster"] == cluster]
    assert told and all(each["name"] in each["summary"] for each in told)
    assert "name" not in name_cluster(subject, Name("points/0", None, cluster, "")).body


def test_a_name_for_what_is_not_there_is_refused():
    subject = pipeline()
    drive(subject, points(1000))
    assert not is_for(subject, Name("points/01", None, 0, "x"))
    for command, why in [
        (Name("points/0/key", None, 0, "x"), "no model called"),
        (Name("points/0", 1, 0, "x"), "of generation 0"),
        (Name("points/0", None, 99, "x"), "has no cluster 99"),
    ]:
        with pytest.raises(DriftnestError, match=why):
            name_cluster(subject, command)
    assert subject.entries()[0].cluster_names == {}


@pytest.mark.parametrize("command", [Name("a/0/é", None, 3, "calm"), mute(0, 1, "a", cancel=True)])
def test_a_command_survives_the_wire(command):
    assert decode_control(encode_command(command)) == command


@pytest.mark.parametrize(
    "value",
    [
        None,
        b"\xff",
        b"[]",
        b'{"type": "name", "model": "a/0", "cluster": "3", "name": "x"}',
        b'{"type": "name", "model": "a/0", "cluster": 3, "name": "two\\nlines"}',
        b'{"type": "mute", "keys": [], "start": "soon", "end": "later"}',
        b'{"type": "mute", "keys": [], "start": "2024-01-02", "end": "2024-01-01"}',
    ],
)
def test_anything_else_in_the_control_topic_is_refused(value):
    with pytest.raises(DriftnestError):
        decode_control(value)
