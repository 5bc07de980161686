"""CPU time to turn Schema Registry records into documents, beside Confluent's deserializers."""

import argparse
import functools
import json
import sys
import time
import timeit
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any

import numpy as np
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pool, json_format, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto

from benchmarks.tables import print_table
from driftnest.worker.kafka.registry import parser_for
from driftnest.worker.settings.kafka import RegistrySettings
from tests.kafka.formats import avro_serializer, client_of, record, records_of, serialize
from tests.kafka.mock_registry import MockRegistry

Form = tuple[str, Any, Callable[[bytes], Any]]  # a name, one record, and Confluent's way to read it
_CONTEXT = SerializationContext("points", MessageField.VALUE)
_REPEATS = 3


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=2000, help="in a batch")
    parser.add_argument("--features", type=int, nargs="+", default=[8, 256])
    options = parser.parse_args(arguments)
    headings = ["format", "features", "ours, µs a record", "Confluent's", "ratio"]
    print_table(headings, _rows(options.records, options.features), "Registry formats")


def _rows(count: int, widths: list[int]) -> Iterator[list[object]]:
    with MockRegistry() as registry:
        parse = parser_for(RegistrySettings(schema_registry=registry.url))
        for width in widths:
            features = {
                f"f{at}": value for at, value in enumerate(np.random.default_rng(0).random(width).tolist())
            }
            for form in (_avro, _protobuf, _json_schema):
                name, value, reference = form(registry, features)
                records = records_of(*[value] * count)
                assert len(parse(records)[0]["features"]) == len(reference(value)["features"]) == width
                ours = _seconds(functools.partial(parse, records)) / count
                theirs = _seconds(functools.partial(_one_by_one, reference, records.values)) / count
                yield [name, width, ours * 1e6, theirs * 1e6, theirs / ours]


def _one_by_one(read: Callable[[bytes], Any], values: Any) -> list[Any]:
    return list(map(read, values))


def _seconds(job: Callable[[], Any]) -> float:
    return min(timeit.repeat(job, timer=time.process_time, number=1, repeat=_REPEATS))


def _avro(registry: Any, features: dict[str, float]) -> Form:
    schema = record(
        "Point",
        id="string",
        time={"type": "long", "logicalType": "timestamp-millis"},
        features=record("Features", **dict.fromkeys(features, ["null", "double"])),  # noqa: RUF024
    )
    point = {"id": "a17", "time": datetime(2015, 1, 1, tzinfo=UTC), "features": features}
    read = AvroDeserializer(client_of(registry))
    return "Avro", serialize(avro_serializer(registry, schema), point)[0], lambda value: read(value, _CONTEXT)


def _protobuf(registry: Any, features: dict[str, float]) -> Form:
    file, types = FileDescriptorProto(name="point.proto"), FieldDescriptorProto
    point, inner = file.message_type.add(name="Point"), file.message_type.add(name="Features")
    point.field.add(name="id", number=1, type=types.TYPE_STRING)
    point.field.add(name="time", number=2, type=types.TYPE_INT64)
    point.field.add(name="features", number=3, type_name="Features")
    for number, name in enumerate(features, 1):
        inner.field.add(name=name, number=number, type=types.TYPE_DOUBLE)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    kind = message_factory.GetMessageClass(pool.FindMessageTypeByName("Point"))
    message = kind(id="a17", time=1_420_070_400, features=features)
    value, read = (
        serialize(ProtobufSerializer(kind, client_of(registry)), message)[0],
        ProtobufDeserializer(kind),
    )
    return "Protobuf", value, lambda value: json_format.MessageToDict(read(value, _CONTEXT))


def _json_schema(registry: Any, features: dict[str, float]) -> Form:
    schema = json.dumps({"title": "Point", "type": "object"})
    point = {"id": "a17", "time": "2015-01-01T00:00:00Z", "features": features}
    value = serialize(JSONSerializer(schema, client_of(registry)), point)[0]
    read = JSONDeserializer(schema, conf={"validate": False})
    return "JSON Schema", value, lambda value: read(value, _CONTEXT)


if __name__ == "__main__":
    main(sys.argv[1:])
