"""Avro records as plain documents."""

import datetime
import functools
import io
import uuid
from decimal import Decimal
from typing import Any

import fastavro
from confluent_kafka.schema_registry import Schema
from confluent_kafka.schema_registry.avro import AvroDeserializer

from driftnest.worker.kafka.registry.avro_program import Unsupported, compile_schema
from driftnest.worker.kafka.registry.avro_transcoder import Transcoder
from driftnest.worker.kafka.registry.client import Registry
from driftnest.worker.kafka.registry.readers import Reader, read_each


def avro_reader(registry: Registry, schema: Schema, frame_bytes: int) -> Reader:
    """Confluent's deserializer resolves the schema. It also reads the records, if the schema is recursive."""
    deserializer = AvroDeserializer(_Holding(registry, schema))
    try:
        program = compile_schema(deserializer._get_parsed_schema(schema))
    except Unsupported:
        return functools.partial(read_each, lambda value: plain(deserializer(value)))
    leaves = [fastavro.parse_schema(leaf) for leaf in program.leaves]
    return Transcoder(
        program,
        frame_bytes,
        lambda code, data: plain(fastavro.schemaless_reader(io.BytesIO(data), leaves[code])),
    )


def plain(value: Any) -> Any:
    """Logical types become numbers and text, as they would be in JSON. Datetimes stay."""
    kind = type(value)
    if kind is dict:
        return {name: plain(item) for name, item in value.items()}
    if kind is list:
        return list(map(plain, value))
    if kind is Decimal:
        return float(value)
    return str(value) if kind in (datetime.date, datetime.time, uuid.UUID) else value


class _Holding:
    """A registry that needs no request for its one schema, so that reading a record never waits on HTTP."""

    def __init__(self, registry: Registry, schema: Schema) -> None:
        self.get_version = registry.get_version
        self.get_schema = self.get_schema_by_guid = lambda *_: schema
