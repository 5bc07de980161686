import logging

import numpy as np
import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftnest.core.interface.batch import MAX_FEATURES
from driftnest.schemas.dead_letters import KEPT_VALUE_BYTES, DeadLetter
from driftnest.schemas.records import MAX_RECORD_BYTES, Records
from tests.pipeline.driving import drive, labels, pipeline, points

BAD = {
    "invalid UTF-8": (b'{"id": "\xff\xfe", "features": {"a": 1}}', "undecodable"),
    "cut off": (b'{"features": {"a": 1', "undecodable"),
    "empty": (b"", "undecodable"),
    "tombstone": (None, "tombstone"),
    "deep nesting": (b'{"features":' + b"[" * 100_000 + b"]" * 100_000 + b"}", "undecodable"),
    "infinity": (b'{"features": {"a": Infinity}}', "undecodable"),
    "overflow": (b'{"features": {"a": 1e999}}', "undecodable"),
    "not an object": (b"[1, 2, 3]", "wrong_shape"),
    "no features": (b'{"id": 1}', "wrong_shape"),
    "empty array": (b'{"features": []}', "wrong_shape"),
    "text value": (b'{"features": {"z": 1, "a": "12"}}', "bad_value"),
    "true": (b'{"features": {"a": true}}', "bad_value"),
    "nested value": (b'{"features": [[1], 2]}', "bad_value"),
    "bad time": (b'{"time": "31st of never", "features": {"z": 1}}', "bad_time"),
    "time out of range": (b'{"time": 1e30, "features": {"z": 1}}', "bad_time"),
    "bad id": (b'{"id": {}, "features": {"z": 1}}', "bad_id"),
    "long name": (orjson.dumps({"features": {"n" * 300: 1}}), "wrong_shape"),
    "too wide": (orjson.dumps({"features": [0] * (MAX_FEATURES + 1)}), "too_many_features"),
    "too large": (b" " * MAX_RECORD_BYTES + b'{"features": {"a": 1}}', "too_large"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_record_is_one_dead_letter_and_changes_no_label(case):
    value, reason = BAD[case]
    good = points(400)
    seen = drive(pipeline(), [value, *good[:200], value, *good[200:]])
    assert [(each.offset, each.reason, each.value) for each in seen["dead-letters"]] == [
        (0, reason, value),
        (201, reason, value),
    ]
    assert labels(seen["assignments"]) == labels(drive(pipeline(), good)["assignments"])


def test_the_first_well_formed_array_fixes_the_length():
    arrays = [
        {"features": [1, "x"]},
        {"features": [1, 2, 3]},
        {"features": [1, 2]},
        {"features": [1, 2, 3, 4]},
    ]
    seen = drive(pipeline(), [*arrays, {"features": [4, None, 6]}], keys=[b"0", b"1", b"2", b"3", b"4"])
    assert [each.reason for each in seen["dead-letters"]] == ["bad_value", "wrong_length", "wrong_length"]
    assert [each["offset"] for each in seen["assignments"]] == [1, 4]
    assert seen["keys"] == [b"1", b"4"]


def test_a_model_takes_the_most_features_and_refuses_one_more():
    widest = {"features": {f"f{index}": index for index in range(MAX_FEATURES)}}
    seen = drive(pipeline(), [widest, {"features": {"more": 1}}, {"features": {"f7": 1}}])
    assert [each.reason for each in seen["dead-letters"]] == ["too_many_features"]
    assert [each.get("missing") for each in seen["assignments"]] == [None, MAX_FEATURES - 1]


def test_a_span_period_needs_times():
    seen = drive(pipeline("7d"), [{"features": [1]}, {"time": 5, "features": [1, 2]}])
    assert [(each.offset, each.reason) for each in seen["dead-letters"]] == [(0, "bad_time")]
    assert len(seen["assignments"]) == 1


def test_a_large_dead_letter_is_cut_and_flagged():
    (letter,) = drive(pipeline(), [b"x" * 2_000_000])["dead-letters"]
    _, value, headers = letter.as_record("points", 3)
    assert value == b"x" * KEPT_VALUE_BYTES
    assert dict(headers)["driftnest.truncated"] == b"true"
    assert dict(headers)["__connect.errors.partition"] == b"3"
    assert orjson.loads(letter.as_line("points", 3))["truncated"] is True


def test_a_dead_letter_keeps_the_headers_that_fit_and_drops_those_of_an_earlier_rejection():
    own = [("trace", b"\xff1"), ("trace", None), ("offset", b"x")]
    headers = [[("a", b"1")], [*own, ("__connect.errors.offset", b"99")], None, [("big", bytes(2**20)), *own]]
    values = [b'{"features": [1]}', b"not JSON", b"not JSON", b'{"features": [1, 2]}']
    letters = pipeline().process(Records(np.array([3, 5, 6, 9]), [None] * 4, values, headers)).dead_letters
    again = [DeadLetter.from_record(*each.as_record("points", 0)) for each in letters]
    assert [(each.offset, each.headers, each.truncated) for each in again] == [
        (5, own, False),
        (6, [], False),
        (9, own, True),
    ]
    assert orjson.loads(letters[0].as_line("points", 0))["headers"][:2] == [
        {"name": "trace", "value": "/zE="},
        {"name": "trace", "value": None},
    ]


def test_the_log_gives_each_reason_once(caplog):
    with caplog.at_level(logging.WARNING):
        drive(pipeline(), [b"not JSON"] * 5000)
    assert len(caplog.records) == 1
    assert "points[0]@0" in caplog.text


def test_the_log_says_once_why_a_healthy_stream_has_gone_bad(caplog):
    stray, flood = {"features": {"a": "stray"}}, {"features": {"a": "offline"}}
    with caplog.at_level(logging.WARNING):
        drive(pipeline(), [stray, *points(1500), *[flood] * 5000], size=300)
    assert [("stray" in line, "offline" in line) for line in caplog.messages] == [
        (True, False),
        (False, True),
    ]


ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats() | st.text(max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc."), inner, max_size=3),
    max_leaves=6,
)
NEARLY_POINTS = st.fixed_dictionaries(
    {}, optional=dict.fromkeys(["id", "time", "features", "a", "b"], ANYTHING)
)
RECORDS = st.lists(st.none() | st.binary(max_size=20) | NEARLY_POINTS.map(orjson.dumps), max_size=12)
SETTINGS = st.sampled_from(
    [
        {},
        {"features": ("a", "b.c")},
        {"exclude": ("a", "x0")},
        {"key": "a", "id": "b"},
        {"time": ("a", "b", "id")},
    ]
)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(RECORDS, SETTINGS)
def test_any_record_gives_exactly_one_output_wherever_batches_end(records, chosen):
    seen = drive(pipeline(**chosen), records)
    offsets = [each["offset"] for each in seen["assignments"]] + [
        each.offset for each in seen["dead-letters"]
    ]
    assert sorted(offsets) == list(range(len(records)))
    assert drive(pipeline(**chosen), records, size=1) == seen


@pytest.mark.parametrize("chosen", [{}, {"model_per": "key"}, {"period": "7d"}])
def test_a_batch_that_runs_out_of_time_goes_on_from_where_it_stopped(chosen):
    bad = [b"not JSON", b'{"features": {"a": 1}}', b'{"time": 5, "features": {"new": 1}}']
    values = [bad[at % 3] if at % 7 == 0 else orjson.dumps(each) for at, each in enumerate(points(600))]
    keys = [b"%d" % (at % 2 + at // 300) if at % 50 else None for at in range(600)]

    def written(subject, start, out_of_time):
        records = Records(np.arange(start, 600), keys[start:], values[start:])
        outputs = subject.process(records, out_of_time)
        lines = [*zip(outputs.keys, outputs.assignments.split(), strict=True)]
        return outputs.stopped_at, (lines, outputs.messages, outputs.dead_letters)

    subject, start, parts = pipeline(**chosen), 0, []
    while start is not None:
        start, part = written(subject, start, lambda: True)
        parts.append(part)
    joined = tuple([each for part in stream for each in part] for stream in zip(*parts, strict=True))
    assert len(parts) > 5 and (None, joined) == written(pipeline(**chosen), 0, None)
