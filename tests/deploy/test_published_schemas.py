import json
import re
from typing import get_args

import numpy as np
import orjson
import pytest
import yaml
from jsonschema import Draft202012Validator, ValidationError

from deploy.publish_schemas import FOLDER, OUTPUTS, SCHEMA_FILES, documents
from driftnest.core.cluster.mdsc.mixture import MOST
from driftnest.core.interface.batch import STATUS_NAMES
from driftnest.core.interface.events import ClusterEventType, DriftEventType
from driftnest.schemas.dead_letters import KEPT_VALUE_BYTES, DeadLetterLine, Reason
from driftnest.schemas.points import Point
from driftnest.schemas.records import Records
from tests.deploy import eventful
from tests.deploy.tools import ROOT, attempt, run
from tests.kafka_fixtures import missing
from tests.pipeline.driving import drive, pipeline, points

REJECTED = [None, b"\xff", b"x" * (KEPT_VALUE_BYTES + 1)]
DIAGNOSE = """
const { Parser } = require("@asyncapi/parser");
const text = require("fs").readFileSync(0, "utf8");
new Parser().validate(text).then((found) => console.log(JSON.stringify(found)));
"""


def closed(schema):
    """The published schemas let later versions add fields. This one takes only those declared."""
    if not isinstance(schema, dict):
        return schema
    parts = {name: closed(part) for name, part in schema.items()}
    return parts | ({"additionalProperties": False} if "properties" in schema else {})


def validator(message):
    return Draft202012Validator(closed(json.loads((FOLDER / SCHEMA_FILES[message]).read_text())))


def check_headers(stream, headers):
    document = closed(yaml.safe_load((FOLDER / "asyncapi.yaml").read_text()))
    schema = document["components"]["messages"][OUTPUTS[stream].message]["headers"]
    check = Draft202012Validator(schema | {"components": document["components"]})
    for each in headers:
        check.validate({name: value.decode() for name, value in each})


@pytest.fixture(scope="module")
def outputs():
    values = [*map(orjson.dumps, eventful.documents()), *REJECTED]
    records = Records(np.arange(len(values)), [b"leeds"] * len(values), values)
    found = {
        engine: pipeline(str(eventful.PERIOD), engine=engine).process(records)
        for engine in ("mdsc", "uiclust")
    }
    # More levels than a model can have clusters.
    random = np.random.default_rng(0)
    levels = np.repeat(50 * random.normal(size=(MOST + 200, 6)), 24, axis=0)
    values = [orjson.dumps({"features": row}) for row in random.normal(levels, 0.01).tolist()]
    crowded = pipeline(horizon=1000).process(Records(np.arange(len(values)), [None] * len(values), values))
    return found | {"crowded": crowded}


def test_the_published_files_are_current():
    published = {path.name: path.read_text(encoding="utf-8") for path in FOLDER.iterdir()}
    assert published == documents(), "Run `python -m deploy.publish_schemas`."


@pytest.mark.parametrize("message", SCHEMA_FILES)
def test_each_schema_is_valid_and_refuses_a_wrong_message(message):
    Draft202012Validator.check_schema(validator(message).schema)
    with pytest.raises(ValidationError):
        validator(message).validate({"undeclared": 1})


def test_the_asyncapi_parser_finds_no_fault():
    if attempt("node", "--eval", 'require.resolve("@asyncapi/parser")').returncode:
        missing("@asyncapi/parser is not on NODE_PATH; `source .ci/tools` installs it")
    found = json.loads(run("node", "--eval", DIAGNOSE, input=(FOLDER / "asyncapi.yaml").read_text()))
    assert [each for each in found if each["code"] != "asyncapi-latest-version"] == []


@pytest.mark.parametrize("engine", ["mdsc", "uiclust"])
def test_assignments_of_every_shape_fit_their_schema(outputs, engine):
    assignments = map(orjson.loads, outputs[engine].assignments.split())
    shapes = {(each["status"], *each, *map(type, each.values())): each for each in assignments}.values()
    for each in shapes:
        validator(OUTPUTS["assignments"].payload).validate(each)
    assert {each["status"] for each in shapes} == set(STATUS_NAMES)
    assert {name for each in shapes for name in each} >= {"late", "missing"}


@pytest.mark.parametrize("feed", ["mdsc", "uiclust", "crowded"])
@pytest.mark.parametrize("stream", ["clusters", "drift", "catalog"])
def test_events_and_their_headers_fit_their_schemas(outputs, feed, stream):
    messages = [each for each in outputs[feed].messages if each.stream == stream][:2000]
    assert messages
    check = validator(OUTPUTS[stream].payload)
    for each in messages:
        check.validate(orjson.loads(each.value))
    check_headers(stream, [each.headers("air") for each in messages])


def test_those_outputs_hold_every_type_of_event(outputs):
    bodies = [message.body for each in outputs.values() for message in each.messages]
    assert {each.get("type") for each in bodies} >= {*get_args(ClusterEventType), *get_args(DriftEventType)}
    assert any("reverts" in each for each in bodies)


def test_a_silent_keys_events_fit_the_schema():
    feed = [
        (key, point) for row, point in enumerate(points(400)) for key in (b"a", b"b")[: 1 + (row // 100 != 2)]
    ]
    events = drive(pipeline(model_per="key"), [point for _, point in feed], [key for key, _ in feed])["drift"]
    assert [each["type"] for each in events if "silent_key" in each["causes"]] == [
        "data.gap",
        "data.restored",
    ]
    for each in events:
        validator(OUTPUTS["drift"].payload).validate(each)


def test_dead_letters_fit_their_schemas_as_lines_and_as_records(outputs):
    letters = outputs["mdsc"].dead_letters
    assert [each.value for each in letters] == REJECTED
    for each in letters:
        validator(DeadLetterLine).validate(orjson.loads(each.as_line("points", 0)))
    check_headers("dead-letters", [each.as_record("points", 0)[2] for each in letters])


def test_accepted_points_fit_their_schema():
    for each in [*eventful.documents()[-3:], {"time": 1_420_070_400, "features": [1, None]}]:
        validator(Point).validate(each)


def test_the_manuals_examples_fit_their_schemas_and_it_names_every_reason_and_type():
    page = (ROOT / "docs" / "messages.md").read_text()
    for message, file_name in SCHEMA_FILES.items():
        example = re.search(rf"{re.escape(file_name)}.*?```json\n(.*?)```", page, re.DOTALL)[1]
        validator(message).validate(json.loads(example))
    words = [*get_args(Reason), *get_args(ClusterEventType), *get_args(DriftEventType), *STATUS_NAMES]
    assert [word for word in words if f"`{word}`" not in page] == []
