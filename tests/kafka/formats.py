"""Records written by Confluent's own serializers."""

import json

import numpy as np
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from driftnest.schemas.records import Records

IN_HEADER = {"schema.id.serializer": header_schema_id_serializer}


def record(name, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": field, "type": kind} for field, kind in fields.items()],
    }


AVRO_POINT = record(
    "Point",
    id="string",
    time={"type": "long", "logicalType": "timestamp-millis"},
    features=record("Features", no2=["null", "double"], o3=["null", "double"]),
)


def client_of(registry):
    return SchemaRegistryClient({"url": registry.url})


def avro_serializer(registry, schema=AVRO_POINT, conf=None):
    return AvroSerializer(client_of(registry), json.dumps(schema), conf=conf)


def serialize(serializer, document):
    """A value and its headers."""
    context = SerializationContext("points", MessageField.VALUE, [])
    return serializer(document, context), context.headers


def records_of(*items, topic=None):
    """Each item is a value, or a value and its headers."""
    values, headers = zip(*(item if isinstance(item, tuple) else (item, None) for item in items), strict=True)
    return Records(np.arange(len(values)), [None] * len(values), values, headers, topic)
