"""Protobuf records as plain documents, by classes that are made from the registry's descriptors."""

import functools
import io
import operator
from collections.abc import Callable
from datetime import UTC
from typing import Any

from confluent_kafka.schema_registry import Schema
from confluent_kafka.schema_registry.serde import SchemaId
from google.protobuf.message_factory import GetMessageClass

from driftnest.worker.kafka.registry.client import Registry
from driftnest.worker.kafka.registry.descriptors import load_file
from driftnest.worker.kafka.registry.readers import Reader, decimal_number, read_each

Converter = Callable[[Any], Any]


def protobuf_reader(registry: Registry, schema: Schema, frame_bytes: int) -> Reader:
    """After the frame, a list of indexes says which of the file's messages a record is."""
    file, pool = load_file(registry, schema)

    @functools.cache
    def kind_at(*indexes: int) -> Any:
        if min(indexes) < 0:
            raise IndexError
        path, messages = [file.package], file.message_type
        for index in indexes:
            path.append(messages[index].name)
            messages = messages[index].nested_type
        return GetMessageClass(pool.FindMessageTypeByName(".".join(path).lstrip(".")))

    def read(value: bytes) -> Any:
        if value[frame_bytes] == 0:  # short for the first message
            return _document(kind_at(0).FromString(value[frame_bytes + 1 :]))
        schema_id = SchemaId("PROTOBUF")
        payload = schema_id.from_bytes(io.BytesIO(value)).read()
        return _document(kind_at(*schema_id.message_indexes or ()).FromString(payload))

    return functools.partial(read_each, read)


def _document(message: Any) -> Any:
    return _converter(message.DESCRIPTOR)(message)


@functools.lru_cache(4096)
def _converter(kind: Any) -> Converter:
    """An unset field is None if Protobuf can tell that it is unset. Otherwise it is a real zero."""
    if kind.file.name == "google/protobuf/wrappers.proto":
        return operator.attrgetter("value")
    if kind.full_name in _WELL_KNOWN:
        return _WELL_KNOWN[kind.full_name]
    fields = [(field.name, field.has_presence, _field_converter(field)) for field in kind.fields]

    def convert(message: Any) -> dict[str, Any]:
        return {
            name: None
            if optional and not message.HasField(name)
            else convert_field(getattr(message, name))
            if convert_field
            else getattr(message, name)
            for name, optional, convert_field in fields
        }

    return convert


def _field_converter(field: Any) -> Converter | None:
    if field.message_type and field.message_type.GetOptions().map_entry:
        convert = _value_converter(field.message_type.fields_by_name["value"])
        return functools.partial(_sorted_map, convert or (lambda value: value))
    convert = _value_converter(field)
    if field.is_repeated:
        return (lambda items: list(map(convert, items))) if convert else list
    return convert


def _value_converter(field: Any) -> Converter | None:
    if field.enum_type:
        names = {value.number: value.name for value in field.enum_type.values}
        return lambda number: names.get(number, number)
    return _document if field.message_type else None


def _sorted_map(convert: Converter, entries: Any) -> dict[str, Any]:
    """A map's own order differs from one process to the next, and a model's features keep their order."""
    return {str(key): convert(entries[key]) for key in sorted(entries)}


def _any_value(message: Any) -> Any:
    name = message.WhichOneof("kind")
    if name in (None, "null_value"):
        return None
    return (
        _document(getattr(message, name))
        if name in ("struct_value", "list_value")
        else getattr(message, name)
    )


_WELL_KNOWN: dict[str, Converter] = {
    "google.protobuf.Timestamp": lambda message: message.ToDatetime(UTC),
    "google.protobuf.Struct": lambda message: _sorted_map(_any_value, message.fields),
    "google.protobuf.ListValue": lambda message: list(map(_any_value, message.values)),
    "google.protobuf.Value": _any_value,
    "confluent.type.Decimal": lambda message: decimal_number(message.value, message.scale),
}
