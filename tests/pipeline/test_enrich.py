import numpy as np
import orjson
import pytest

from driftnest.schemas.records import Records
from driftnest.schemas.settings import PipelineSettings
from driftnest.worker.files.inputs import InputFiles
from driftnest.worker.files.run import run
from driftnest.worker.pipeline import Pipeline
from driftnest.worker.settings.files import FileSettings
from tests.pipeline.driving import drive, hour, pipeline, points


def test_an_assignment_says_where_its_record_is():
    subject = Pipeline(PipelineSettings(model_per="key"), "air.raw", 12)
    (assignment,) = drive(subject, points(1), [b"a/b"], first_offset=7)["assignments"]
    assert (assignment["topic"], assignment["partition"], assignment["offset"]) == ("air.raw", 12, 7)
    assert "record" not in assignment


@pytest.mark.parametrize("size", [1, 1000])
def test_each_assignment_has_its_own_record_and_the_same_label(size):
    good = points(300)
    documents = [*good[:5], b"{", None, b"[1]", {"features": {"a": "x"}}, *good[5:]]
    enriched = drive(pipeline(enrich=True), documents, size=size)["assignments"]
    assert [each.pop("record") for each in enriched] == good
    assert all(each.pop("headers") == [] for each in enriched)
    assert enriched == drive(pipeline(), documents)["assignments"]


def test_a_record_keeps_its_digits_and_headers_and_stays_on_one_line():
    value = b'{\r\n "serial": 123456789012345678901234567890, "note": "NaN\\n",\n "features": [1.10, NaN]}\n'
    headers = [("trace", "é".encode()), ("trace", None), ("raw", b"\xff\0")]
    (line,) = (
        pipeline(enrich=True).process(Records(np.arange(1), [None], [value], [headers])).assignments.split()
    )
    assert b'123456789012345678901234567890, "note": "NaN\\n", "features": [1.10, null]}' in line
    assert orjson.loads(line)["headers"] == [
        {"name": "trace", "value": "é"},
        {"name": "trace", "value": None},
        {"name": "raw", "value": None, "base64": "/wA="},
    ]


def test_a_record_that_would_not_fit_a_topic_is_left_out():
    (assignment,) = drive(pipeline(enrich=True), [{"features": [1], "note": "x" * 600_000}])["assignments"]
    assert (assignment["record"], assignment["truncated"]) == (None, True)


def test_a_registry_record_is_given_decoded():
    def parse(records):
        return [{"features": [1.5], "blob": b"\xff"} for _ in records.values]

    subject = Pipeline(PipelineSettings(enrich=True), "points", 0, parse=parse)
    seen = drive(subject, [b"\0\0\0\0\1avro", b"{avro"])["assignments"]
    assert [each["record"] for each in seen] == [{"features": [1.5], "blob": "/w=="}] * 2


def test_an_element_comes_without_the_rest_of_its_list():
    subject = pipeline(enrich=True, each="rows", features=("a",), where=("kind=ok",))
    rows = [{"a": 1, "kind": "other"}, {"a": 2, "kind": "ok"}]
    (assignment,) = drive(subject, [{"site": "x", "rows": rows}])["assignments"]
    assert assignment["record"] == {"site": "x", "rows": rows[1], **rows[1]}


def test_readings_come_as_their_joined_point():
    readings = [{"time": hour(at), "name": name, "value": at} for at in range(5) for name in "ab"]
    seen = drive(pipeline(enrich=True, measure=("name",), value="value"), readings, size=3)["assignments"]
    assert seen[1]["record"] == {"time": hour(1), "features": {"a": 1, "b": 1}}


def test_a_row_comes_as_the_point_that_replay_sends(tmp_path):
    path, settings = tmp_path / "air.csv", PipelineSettings(enrich=True, features=("no2",))
    path.write_text(f"time,no2\n{hour(0)},4\n{hour(1)},broken\n{hour(2)},6.5\n")
    with InputFiles(FileSettings(files=(path,)), settings) as inputs:
        run(inputs, settings, tmp_path / "out")
    lines = (tmp_path / "out" / "assignments.jsonl").read_bytes().splitlines()
    assert [orjson.loads(line)["record"] for line in lines] == [
        {"time": hour(0), "features": {"no2": 4}},
        {"time": hour(2), "features": {"no2": 6.5}},
    ]
