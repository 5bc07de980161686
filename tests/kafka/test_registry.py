import json
import ssl
from datetime import UTC, datetime

import pytest
import trustme
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from google.protobuf import (
    descriptor_pool,
    message_factory,
    struct_pb2,
    text_format,
    timestamp_pb2,
    wrappers_pb2,
)
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from driftnest.schemas.settings import PipelineSettings
from driftnest.worker.kafka.registry import RegistryUnavailable, parser_for
from driftnest.worker.pipeline import Pipeline
from driftnest.worker.settings import Secret
from driftnest.worker.settings.kafka import RegistrySettings
from tests.kafka.formats import AVRO_POINT, IN_HEADER, avro_serializer, client_of, records_of, serialize
from tests.kafka.mock_registry import MockRegistry

TIME = datetime(2015, 1, 1, 1, tzinfo=UTC)
POINT = {"id": "a17", "time": TIME, "features": {"no2": 0.0, "o3": None}}
AS_JSON = POINT | {"time": "2015-01-01T01:00:00Z"}
PROTO_FILES = [
    """name: "features.proto" package: "air" syntax: "proto3" dependency: "google/protobuf/wrappers.proto"
    message_type { name: "Features"
      field { name: "no2" number: 1 type: TYPE_DOUBLE }
      field { name: "o3" number: 2 type: TYPE_MESSAGE type_name: ".google.protobuf.DoubleValue" } }""",
    """name: "point.proto" package: "air" syntax: "proto3"
    dependency: ["features.proto", "google/protobuf/timestamp.proto", "google/protobuf/struct.proto"]
    message_type { name: "Point"
      field { name: "id" number: 1 type: TYPE_STRING }
      field { name: "time" number: 2 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
      field { name: "features" number: 3 type: TYPE_MESSAGE type_name: ".air.Features" } }
    message_type { name: "Outer"
      nested_type { name: "Rich"
        field { name: "levels" number: 1 label: LABEL_REPEATED type_name: ".air.Outer.Rich.LevelsEntry" }
        field { name: "vector" number: 2 label: LABEL_REPEATED type: TYPE_FLOAT }
        field { name: "site" number: 3 type: TYPE_ENUM type_name: ".air.Site" }
        field { name: "count" number: 4 type: TYPE_INT64 oneof_index: 0 proto3_optional: true }
        field { name: "extra" number: 5 type: TYPE_MESSAGE type_name: ".google.protobuf.Struct" }
        oneof_decl { name: "_count" }
        nested_type { name: "LevelsEntry" options { map_entry: true }
          field { name: "key" number: 1 type: TYPE_STRING }
          field { name: "value" number: 2 type: TYPE_DOUBLE } } } }
    enum_type { name: "Site" value { name: "URBAN" number: 0 } value { name: "RURAL" number: 1 } }""",
]
FEATURES_TEXT = """syntax = "proto3"; package air; import "google/protobuf/wrappers.proto";
message Features { double no2 = 1; google.protobuf.DoubleValue o3 = 2; }"""
POINT_TEXT = """syntax = "proto3"; package air;
import "features.proto"; import "google/protobuf/timestamp.proto";
message Point { string id = 1; google.protobuf.Timestamp time = 2; Features features = 3; }"""


def protobuf_class(name):
    pool = descriptor_pool.DescriptorPool()
    for module in (struct_pb2, timestamp_pb2, wrappers_pb2):
        pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
    for text in PROTO_FILES:
        pool.Add(text_format.Parse(text, FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def avro(registry, conf=None):
    return serialize(avro_serializer(registry, conf=conf), POINT)


def protobuf(registry, conf=None, name="air.Point", fields=POINT):
    kind = protobuf_class(name)
    return serialize(ProtobufSerializer(kind, client_of(registry), conf), kind(**fields))


def json_schema(registry, conf=None):
    schema = json.dumps({"title": "Point", "type": "object"})
    return serialize(JSONSerializer(schema, client_of(registry), conf=conf), AS_JSON)


def test_every_format_on_one_topic_gives_the_assignments_of_plain_json(registry, parse):
    text = json.dumps(AS_JSON).encode()
    written = [write(registry, conf) for conf in (None, IN_HEADER) for write in (avro, protobuf, json_schema)]
    assert [bool(headers) for _, headers in written] == [False] * 3 + [True] * 3
    mixed = Pipeline(PipelineSettings(), "points", 0, parse=parse).process(records_of(*written, text))
    plain = Pipeline(PipelineSettings(), "points", 0).process(records_of(*[text] * 7))
    assert mixed.dead_letters == []
    assert mixed.assignments.split() == plain.assignments.split()


def test_a_protobuf_zero_is_a_reading_and_an_unset_wrapper_is_missing(registry, parse):
    assert parse(records_of(protobuf(registry))) == [POINT]


@pytest.mark.parametrize("conf", [None, IN_HEADER])
def test_a_nested_protobuf_message_is_read_with_its_maps_in_order(registry, parse, conf):
    levels = {name: float(at) for at, name in enumerate("qwertyuiop")}
    fields = {"levels": levels, "vector": [0.5, 2], "site": "RURAL", "extra": {"a": [1, None, {"b": "c"}]}}
    [document] = parse(records_of(protobuf(registry, conf, "air.Outer.Rich", fields)))
    assert document == fields | {"count": None}
    assert list(document["levels"]) == sorted(levels)


def test_a_schema_is_fetched_once(registry, parse):
    records = records_of(avro(registry), protobuf(registry), json_schema(registry))
    parse(records)
    registry.failure = 500, {}
    assert parse(records) == [POINT, POINT, AS_JSON]


def test_each_bad_record_is_rejected_alone(registry, parse):
    good, _ = avro(registry)
    cases = [
        (b"\0\0\0\0\x63abc", "unknown_schema"),
        (b"\0\xff\xff\xff\xffabc", "unknown_schema"),
        ((b"abc", [("__value_schema_id", b"\1" + b"\7" * 16)]), "unknown_schema"),
        ((b"abc", [("__value_schema_id", b"\x09x")]), "undecodable"),
        (b"\0\0", "undecodable"),
        (b"", "undecodable"),
        (good[:8], "undecodable"),
        (protobuf(registry)[0][:-1], "undecodable"),
        (protobuf(registry)[0][:5] + b"\2\x12", "undecodable"),
        (json_schema(registry)[0][:-1], "undecodable"),
        (None, "tombstone"),
        (good + bytes(5 * 2**20), "too_large"),
    ]
    first, *rejections, last = parse(records_of(good, *(value for value, _ in cases), good))
    assert first == last == POINT
    assert [rejection.reason for rejection in rejections] == [reason for _, reason in cases]


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ({"schema": '{"type": "nonsense"}'}, "schema 1, but it cannot be used.*nonsense"),
        ({"schema": "message Point { optional int32 }", "schemaType": "PROTOBUF"}, "Expected field name"),
        ({"schema": '"A"', "references": [{"name": "A", "subject": "gone", "version": 1}]}, "'gone'"),
    ],
)
def test_a_schema_that_cannot_be_used_costs_no_record(registry, parse, body, complaint):
    stored, records = registry.register("points-value", body), records_of(b"\0\0\0\0\1\6")
    with pytest.raises(RegistryUnavailable, match=complaint):
        parse(records)
    stored.update(schema='"int"', schemaType="AVRO", references=[])
    assert parse(records) == [3]


def test_protobuf_is_read_from_the_text_of_its_schema(registry, parse):
    registry.serializes = False
    registry.register("features", {"schemaType": "PROTOBUF", "schema": FEATURES_TEXT})
    references = [{"name": "features.proto", "subject": "features", "version": 1}]
    text = POINT_TEXT.replace("import", 'import "confluent/meta.proto"; import', 1)
    stored = registry.register("point", {"schemaType": "PROTOBUF", "schema": text, "references": references})
    value = protobuf_class("air.Point")(**POINT).SerializeToString()
    assert parse(records_of(b"\0" + stored["id"].to_bytes(4) + b"\0" + value)) == [POINT]


def test_an_id_is_looked_up_under_its_topics_subject_and_then_under_any(registry, parse):
    for subject, kind in [("other-value", "long"), ("points-value", "boolean")]:
        registry.register(subject, {"schema": json.dumps(kind)})["id"] = 7  # as in two contexts
    read = {topic: parse(records_of(b"\0\0\0\0\7\2", topic=topic)) for topic in ("points", "other", "third")}
    assert repr(read) == repr({"points": [True], "other": [1], "third": [1]})


def test_an_id_works_as_soon_as_it_is_registered(registry, parse):
    with MockRegistry() as other:
        records = records_of(avro(other))
    assert parse(records)[0].reason == "unknown_schema"
    avro(registry)
    assert parse(records) == [POINT]


def test_a_batch_of_many_ids_is_given_back_until_each_has_been_asked_for_once(registry):
    records = records_of(avro(registry), *(b"\0" + number.to_bytes(4) + b"abc" for number in range(50, 55)))
    parse, registry.requests = parser_for(RegistrySettings(schema_registry=registry.url), timeout=0), []
    for tries in range(1, 7):
        with pytest.raises(RegistryUnavailable, match="6 schema ids"):
            parse(records)
        assert len(registry.requests) == tries
    point, *rejections = parse(records)
    assert (point, [each.reason for each in rejections]) == (POINT, ["unknown_schema"] * 5)
    assert len(registry.requests) == 6


def test_a_registry_too_old_for_guids_does_not_block_the_partition(registry, parse):
    records = records_of(avro(registry, IN_HEADER))
    registry.knows_guids = False
    assert parse(records)[0].reason == "unknown_schema"


@pytest.mark.parametrize(
    "failure",
    [
        (500, {"error_code": 50001, "message": "Error in the backend data store"}),
        (503, "no healthy upstream"),
        (429, {}),
        (403, {"error_code": 40301, "message": "Forbidden"}),
        (404, "default backend"),
        (404, {"error_code": 404, "message": "HTTP 404 Not Found"}),
        (200, "a login page"),
        (200, {}),
    ],
)
@pytest.mark.parametrize("conf", [None, IN_HEADER])
def test_an_outage_rejects_nothing_and_the_same_batch_works_afterwards(registry, parse, failure, conf):
    records, registry.failure = records_of(avro(registry, conf)), failure
    with pytest.raises(RegistryUnavailable, match=registry.url):
        parse(records)
    registry.failure = None
    assert parse(records) == [POINT]


def test_an_outage_while_a_reference_is_fetched_rejects_nothing(registry, parse):
    records, answer = records_of(protobuf(registry)), registry.answer
    registry.answer = lambda request: (502, {}) if "subjects" in request.path else answer(request)
    with pytest.raises(RegistryUnavailable, match=r"features\.proto"):
        parse(records)


def test_a_stopped_registry_is_an_outage():
    with MockRegistry() as registry:
        records = records_of(avro(registry))
    with pytest.raises(RegistryUnavailable, match="refused"):
        parser_for(RegistrySettings(schema_registry=registry.url))(records)


def test_a_secured_registry_needs_its_ca_and_login(registry, tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    records = records_of(avro(registry))
    with MockRegistry("reader:s3:cret", context) as secured:
        secured.register("points-value", {"schema": json.dumps(AVRO_POINT)})

        def read(password, ca):
            settings = RegistrySettings(
                schema_registry=secured.url,
                schema_registry_username="reader",
                schema_registry_password=Secret(password),
                schema_registry_ca=ca,
            )
            return parser_for(settings)(records)

        assert read("s3:cret", tmp_path / "ca.pem") == [POINT]
        with pytest.raises(RegistryUnavailable, match="certificate verify failed"):
            read("s3:cret", None)
        with pytest.raises(RegistryUnavailable, match="schema-registry-username") as refusal:
            read("hunter2", tmp_path / "ca.pem")
        assert "hunter2" not in str(refusal.value)
        system = ssl.get_default_verify_paths()._replace(cafile=str(tmp_path / "ca.pem"))
        monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: system)
        assert read("s3:cret", None) == [POINT]
