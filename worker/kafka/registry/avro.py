"""Avro records as plain documents, decoded by fastavro.

fastavro refuses a record that nests too deeply, or that counts more items than its bytes can hold.
"""

import contextlib
import functools
import io
import json
import uuid
from collections.abc import Callable
from typing import Any

import fastavro
from confluent_kafka.schema_registry import Schema
from fastavro.read import LOGICAL_READERS

from driftnest.worker.kafka.registry.client import Registry
from driftnest.worker.kafka.registry.readers import Reader, decimal_number, read_each

_TIMESTAMPS = ("timestamp-millis", "timestamp-micros", "local-timestamp-millis", "local-timestamp-micros")
_STRUCTURE = ("type", "name", "namespace", "symbols", "size")
_PRIMITIVES = ("null", "boolean", "int", "long", "float", "double", "bytes", "string")
_SMALLEST_LONG = b"\xff" * 9 + b"\x01"


def avro_reader(registry: Registry, schema: Schema, frame_bytes: int) -> Reader:
    named_types: dict[str, Any] = {}
    for referenced in registry.references(schema).values():
        fastavro.parse_schema(_essentials(json.loads(referenced.schema_str or "")), named_types)
    # fastavro keeps the named types only in a record, and the schema may be a union.
    field = {"name": "value", "type": _essentials(json.loads(schema.schema_str or ""))}
    wrapper = fastavro.parse_schema({"type": "record", "name": "__Wrapper", "fields": [field]}, named_types)

    def read(value: bytes) -> Any:
        stream = io.BytesIO(value[frame_bytes:])
        document: Any = fastavro.schemaless_reader(stream, wrapper)
        if stream.read(1) and _SMALLEST_LONG in value:
            raise OverflowError  # fastavro takes a block of -2**63 items for an empty one, and stops early.
        return document["value"]

    return functools.partial(read_each, read)


def _essentials(schema: Any) -> Any:
    """The parts of a schema that say how its records are encoded.

    Registries accept defaults, aliases and logical types that fastavro would refuse. A record is read
    by its writer's schema, so it needs no defaults or aliases, and Avro ignores an invalid logical type.
    """
    if isinstance(schema, list):
        return list(map(_essentials, schema))
    if not isinstance(schema, dict):
        return schema
    kind, essentials = schema["type"], {name: schema[name] for name in _STRUCTURE if name in schema}
    if kind in ("record", "error"):
        fields = [{"name": field["name"], "type": _essentials(field["type"])} for field in schema["fields"]]
        return essentials | {"fields": fields}
    if kind == "array":
        return essentials | {"items": _essentials(schema["items"])}
    if kind == "map":
        return essentials | {"values": _essentials(schema["values"])}
    if kind in ("enum", "fixed", *_PRIMITIVES):
        return essentials | _logical_type(schema)
    return _essentials(kind)


def _logical_type(schema: dict[str, Any]) -> dict[str, Any]:
    """Timestamps become datetimes. Other logical types become numbers and text, as they would be in JSON."""
    name = schema.get("logicalType")
    if name in _TIMESTAMPS:
        return {"logicalType": name}
    if f"{schema['type']}-plain-{name}" in LOGICAL_READERS:
        with contextlib.suppress(TypeError, ValueError):
            return {"logicalType": f"plain-{name}", "scale": int(schema.get("scale", 0))}
    return {}


def _decimal(data: bytes, schema: Any, _reader_schema: Any) -> float:
    return decimal_number(data, schema["scale"])


def _uuid(data: str | bytes, *_schemas: Any) -> str | bytes:
    try:
        return str(uuid.UUID(data) if isinstance(data, str) else uuid.UUID(bytes=data))
    except ValueError:  # Java's serializer does not check it.
        return data


def _as_text(name: str) -> Callable[..., str]:
    read = LOGICAL_READERS[name]
    return lambda *arguments: str(read(*arguments))


# fastavro's way to add logical types. Each name is the underlying type and then the logical one.
LOGICAL_READERS.update(
    {
        "bytes-plain-decimal": _decimal,
        "fixed-plain-decimal": _decimal,
        "string-plain-uuid": _uuid,
        "fixed-plain-uuid": _uuid,
        "int-plain-date": _as_text("int-date"),
        "int-plain-time-millis": _as_text("int-time-millis"),
        "long-plain-time-micros": _as_text("long-time-micros"),
    }
)
