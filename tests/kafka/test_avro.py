"""Our Avro reader gives what Confluent's deserializer gives."""

import datetime
import decimal
import io
import itertools
import json
import random
import uuid

import fastavro
import pytest
from confluent_kafka.schema_registry.avro import AvroDeserializer

from driftnest.schemas.dead_letters import Rejection
from driftnest.schemas.settings import PipelineSettings
from driftnest.worker.pipeline import Pipeline
from tests.kafka.formats import avro_serializer, client_of, record, records_of, serialize

EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
LEAVES = [
    ("null", lambda chance: None),
    ("boolean", lambda chance: chance.random() < 0.5),
    ("int", lambda chance: chance.randint(-(2**31), 2**31 - 1)),
    ("long", lambda chance: chance.choice([-(2**63), 2**63 - 1, -1, 0, chance.getrandbits(50)])),
    ("float", lambda chance: chance.uniform(-1e6, 1e6)),
    ("double", lambda chance: chance.choice([chance.gauss(0, 1e9), float("inf"), -0.0])),
    ("string", lambda chance: "µg/m³" * chance.randrange(70)),
    ("bytes", lambda chance: chance.randbytes(chance.randrange(300))),
    (
        {"type": "long", "logicalType": "timestamp-millis"},
        lambda chance: EPOCH + datetime.timedelta(milliseconds=chance.randint(-(10**12), 10**13)),
    ),
    (
        {"type": "long", "logicalType": "timestamp-micros"},
        lambda chance: EPOCH + datetime.timedelta(microseconds=chance.randint(-(10**15), 10**15)),
    ),
    ({"type": "int", "logicalType": "date"}, lambda chance: datetime.date(2015, 3, chance.randint(1, 31))),
    ({"type": "int", "logicalType": "time-millis"}, lambda chance: datetime.time(chance.randrange(24), 5)),
    ({"type": "string", "logicalType": "uuid"}, lambda chance: uuid.UUID(int=chance.getrandbits(128))),
    (
        {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        lambda chance: decimal.Decimal(chance.randint(-99999, 99999)) / 100,
    ),
]


def plain(value):
    """Logical types as they would be in JSON. Datetimes stay."""
    if type(value) is dict:
        return {name: plain(item) for name, item in value.items()}
    if type(value) is list:
        return list(map(plain, value))
    if type(value) is decimal.Decimal:
        return float(value)
    return str(value) if type(value) in (datetime.date, datetime.time, uuid.UUID) else value


def random_schema(chance, names, depth):
    """A schema, and a function that makes a value of it."""
    kind = chance.choice(["record", "record", "array", "map", "union", "enum", "fixed", "leaf", "leaf"])
    name = f"T{next(names)}"
    if depth == 0 or kind == "leaf":
        return chance.choice(LEAVES)
    if kind == "enum":
        return {"type": kind, "name": name, "symbols": ["A", "B", "C"]}, lambda chance: chance.choice("ABC")
    if kind == "fixed":
        return {"type": kind, "name": name, "size": 3}, lambda chance: chance.randbytes(3)
    if kind == "record":
        parts = {f"f{at}": random_schema(chance, names, depth - 1) for at in range(chance.randrange(6))}
        schema = record(name, **{field: part[0] for field, part in parts.items()})
        return schema, lambda chance: {field: part[1](chance) for field, part in parts.items()}
    inner, make = random_schema(chance, names, depth - 1)
    if kind == "array":
        return {"type": kind, "items": inner}, lambda chance: [
            make(chance) for _ in range(chance.randrange(4))
        ]
    if kind == "map":
        return {"type": kind, "values": inner}, lambda chance: {
            key: make(chance) for key in "zay"[: chance.randrange(4)]
        }
    if inner == "null" or isinstance(inner, list):
        return inner, make
    return ["null", inner], lambda chance: chance.choice([None, make(chance)])


def frame_for(registry, schema, **more):
    return b"\0" + registry.register("points-value", {"schema": json.dumps(schema), **more})["id"].to_bytes(4)


def encoded(schema, value):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, value)
    return out.getvalue()


def random_records(registry, seed):
    chance = random.Random(seed)
    inner, make = random_schema(chance, itertools.count(), 4)
    schema = record("Top", id="long", value=inner)
    frame = frame_for(registry, schema)
    return [frame + encoded(schema, {"id": at, "value": make(chance)}) for at in range(10)]


def test_random_schemas_read_as_confluents_deserializer_reads_them(registry, parse):
    reference = AvroDeserializer(client_of(registry))
    for seed in range(150):
        values = random_records(registry, seed)
        assert repr(parse(records_of(*values))) == repr([plain(reference(value)) for value in values]), seed


def test_damaged_records_are_read_as_alone_and_harm_no_neighbour(registry, parse):
    chance, rejected = random.Random(1), 0
    for seed in range(60):
        good, *others = random_records(registry, seed)
        damaged = [value[: chance.randrange(5, len(value))] for value in others]
        assert {document.reason for document in parse(records_of(*damaged))} == {"undecodable"}
        for value in others:
            at = chance.randrange(5, len(value))
            damaged.append(
                value[:at] + chance.choice([b"\xff" * 9, b""]) + chance.randbytes(2) + value[at + 1 :]
            )
        batch = [each for value in damaged for each in (value, good)]
        together = parse(records_of(*batch))
        assert list(map(repr, together)) == [repr(parse(records_of(value))[0]) for value in batch]
        rejected += sum(isinstance(document, Rejection) for document in together)
    assert rejected > 600


def test_blocks_that_state_their_size_are_read(registry, parse):
    frame = frame_for(registry, record("Point", features={"type": "array", "items": "int"}))
    assert parse(records_of(frame + bytes([3, 4, 2, 4, 2, 6, 0]))) == [{"features": [1, 2, 3]}]


@pytest.mark.parametrize("items", ["double", "null", record("Empty")])
@pytest.mark.parametrize("count", [2**25, 2**62, -(2**63)])
def test_a_count_that_no_record_could_hold_is_refused(registry, parse, count, items):
    frame = frame_for(registry, record("Point", features={"type": "array", "items": items}))
    assert parse(records_of(frame + encoded("long", count) + bytes(80)))[0].reason == "undecodable"


def test_references_and_named_types_are_followed(registry, parse):
    reading = record("air.Reading", value="double")
    registry.register("reading", {"schema": json.dumps(reading)})
    references = [{"name": "air.Reading", "subject": "reading", "version": 1}]
    frame = frame_for(registry, record("Point", no2="air.Reading", o3="air.Reading"), references=references)
    value = frame + encoded("double", 1.5) + encoded("double", 2.5)
    assert parse(records_of(value)) == [{"no2": {"value": 1.5}, "o3": {"value": 2.5}}]


def test_a_recursive_schema_is_read(registry, parse):
    serializer = avro_serializer(registry, record("Link", level="double", rest=["null", "Link"]))
    document = {"level": 1.0, "rest": {"level": 2.0, "rest": None}}
    value, _ = serialize(serializer, document)
    whole, cut = parse(records_of(value, value[:-3]))
    assert (whole, cut.reason) == (document, "undecodable")
    assert parse(records_of(value[:5] + (bytes(8) + b"\2") * 100_000))[0].reason == "undecodable"


def test_a_union_of_references_that_share_a_reference_is_read(registry, parse):
    def refer(name, schema, *references):
        registry.register(name, {"schema": json.dumps(schema), "references": list(references)})
        return {"name": name, "subject": name, "version": 1}

    level = refer("air.Level", record("air.Level", value="double"))
    both = [refer(f"air.{name}", record(f"air.{name}", **{name: "Level"}), level) for name in ("no2", "o3")]
    frame = frame_for(registry, ["air.no2", "air.o3"], references=both)
    assert parse(records_of(frame + b"\2" + encoded("double", 2.5))) == [{"o3": {"value": 2.5}}]


@pytest.mark.parametrize(
    ("field", "written", "read"),
    [
        ({"type": "double", "default": None}, ("double", 1.5), 1.5),
        ({"type": ["null", "int"], "default": "null", "aliases": "old"}, (["null", "int"], 3), 3),
        ({"type": {"type": "enum", "name": "E", "symbols": ["A"], "default": "B"}}, ("int", 0), "A"),
        ({"type": {"type": {"type": "double"}}}, ("double", 1.5), 1.5),
        ({"type": {"type": "double", "logicalType": "decimal"}}, ("double", 1.5), 1.5),
        ({"type": {"type": "bytes", "logicalType": "decimal", "scale": 2}}, ("bytes", b"\x7d"), 1.25),
        ({"type": {"type": "bytes", "logicalType": "decimal", "scale": "x"}}, ("bytes", b"a"), b"a"),
        ({"type": {"type": "string", "logicalType": "timestamp-millis"}}, ("string", "noon"), "noon"),
        ({"type": {"type": "string", "logicalType": "uuid"}}, ("string", "a17"), "a17"),
        ({"type": {"type": "int", "logicalType": {"name": "odd"}}}, ("int", 7), 7),
    ],
)
def test_an_invalid_default_or_logical_type_costs_no_record(registry, parse, field, written, read):
    frame = frame_for(registry, {"type": "record", "name": "Point", "fields": [{"name": "a", **field}]})
    assert parse(records_of(frame + encoded(*written))) == [{"a": read}]


def test_a_long_decimal_id_keeps_every_digit(registry, parse):
    decimal_id = {"type": "bytes", "logicalType": "decimal", "precision": 38}
    schema, number = record("Point", id=decimal_id, features=record("Features", a=decimal_id)), 10**37 + 1
    value = frame_for(registry, schema) + encoded("bytes", number.to_bytes(16)) * 2
    outputs = Pipeline(PipelineSettings(), "points", 0, parse=parse).process(records_of(value))
    assert json.loads(outputs.assignments.split()[0])["id"] == number
