"""Writes schemas/published/ from the definitions that the code uses: `python -m deploy.publish_schemas`."""

import json
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    NotRequired,
    TypedDict,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

import msgspec
import yaml

from driftnest.schemas.assignments import Assignment
from driftnest.schemas.dead_letters import DeadLetterLine, Reason
from driftnest.schemas.events import CatalogEntry, ClusterEvent, DriftEvent, Stream
from driftnest.schemas.points import Point
from driftnest.worker.kafka.topics import topic_of
from driftnest.worker.settings.kafka import AppSettings

FOLDER = Path(__file__).parents[1] / "schemas" / "published"
SCHEMA_FILES: dict[type, str] = {
    Point: "point.schema.json",
    Assignment: "assignment.schema.json",
    ClusterEvent: "cluster-event.schema.json",
    DriftEvent: "drift-event.schema.json",
    CatalogEntry: "catalog-entry.schema.json",
    DeadLetterLine: "dead-letter-line.schema.json",
}

Truncated = Annotated[Literal["true"], "The key, or a dead letter's value or headers, was cut to fit."]
AssignmentHeaders = TypedDict("AssignmentHeaders", {"driftnest.truncated": NotRequired[Truncated]})
CatalogHeaders = TypedDict("CatalogHeaders", {"content-type": Literal["application/json"]})
CloudEventHeaders = TypedDict(
    "CloudEventHeaders",
    {
        "content-type": Literal["application/json"],
        "ce_specversion": Literal["1.0"],
        "ce_id": Annotated[str, "The event_id."],
        "ce_source": Annotated[str, "/driftnest/ and the app's name."],
        "ce_type": Annotated[str, "The event's type."],
        "ce_subject": Annotated[str, "The model, with U+FFFD for each character that cannot be printed."],
        "ce_time": NotRequired[Annotated[str, "The event's time, if it has one."]],
        "driftnest.truncated": NotRequired[Truncated],
    },
)
DeadLetterHeaders = TypedDict(
    "DeadLetterHeaders",
    {
        "__connect.errors.topic": Annotated[str, "The topic that the record came from."],
        "__connect.errors.partition": Annotated[str, "Its partition there, in decimal."],
        "__connect.errors.offset": Annotated[str, "Its offset there, in decimal."],
        "__connect.errors.connector.name": Literal["driftnest"],
        "__connect.errors.stage": Literal["VALUE_CONVERTER"],
        "__connect.errors.exception.class.name": Annotated[Reason, "Why it was rejected."],
        "__connect.errors.exception.message": Annotated[str, "What is wrong, and what to do."],
        "driftnest.truncated": NotRequired[Truncated],
    },
)


class Channel(NamedTuple):
    message: str
    about: str
    key: str
    payload: type | None  # None for bytes that are passed on as they came
    headers: type | None = None


_EVENT_KEY = "That of the point that raised the event, or of the model if the event is about another key."
INPUT = Channel("Point", "Your points.", "Optional, unless each key has a model.", Point)
OUTPUTS: dict[Stream, Channel] = {
    "assignments": Channel(
        "Assignment", "One record for each accepted point.", "The point's.", Assignment, AssignmentHeaders
    ),
    "clusters": Channel(
        "ClusterEvent", "Each step in a cluster's life.", _EVENT_KEY, ClusterEvent, CloudEventHeaders
    ),
    "drift": Channel("DriftEvent", "Drift, and gaps in the data.", _EVENT_KEY, DriftEvent, CloudEventHeaders),
    "catalog": Channel(
        "CatalogEntry",
        "Compacted: what each cluster id means now.",
        "model/generation/cluster",
        CatalogEntry,
        CatalogHeaders,
    ),
    "dead-letters": Channel(
        "DeadLetter", "Each rejected record, as it came.", "The record's.", None, DeadLetterHeaders
    ),
}


def documents() -> dict[str, str]:
    """The text of each published file, by its name."""
    schemas = {
        name: json.dumps(json_schema(message), indent=2, ensure_ascii=False) + "\n"
        for message, name in SCHEMA_FILES.items()
    }
    return schemas | {"asyncapi.yaml": yaml.safe_dump(asyncapi(), sort_keys=False, allow_unicode=True)}


def json_schema(message: type) -> dict[str, Any]:
    parts = _definitions([message], "#/$defs/{name}")
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **parts.pop(message.__name__)}
    return schema | ({"$defs": parts} if parts else {})


def asyncapi() -> dict[str, Any]:
    channels = {"points": INPUT} | {str(stream): channel for stream, channel in OUTPUTS.items()}
    shapes = [shape for each in channels.values() for shape in (each.payload, each.headers) if shape]
    app = {"description": "The app setting.", "default": AppSettings().app}
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "driftnest",
            "version": version("driftnest"),
            "description": "Outputs keep their input's partition number, and are written in transactions: "
            "read them with isolation.level=read_committed. Later versions may add fields.",
        },
        "defaultContentType": "application/json",
        "channels": {
            "points": _channel(INPUT, "{topic}", topic={"description": "The topic setting."}),
            **{name: _channel(each, topic_of("{app}", name), app={**app}) for name, each in OUTPUTS.items()},
        },
        "operations": {
            name: {"action": "receive" if each is INPUT else "send", "channel": _link("channels", name)}
            for name, each in channels.items()
        },
        "components": {
            "messages": {each.message: _message(each) for each in channels.values()},
            "schemas": _definitions(shapes, "#/components/schemas/{name}"),
        },
    }


def _channel(channel: Channel, address: str, **parameters: dict[str, str]) -> dict[str, Any]:
    return {
        "address": address,
        "description": channel.about,
        "parameters": parameters,
        "messages": {channel.message: _link("components/messages", channel.message)},
    }


def _message(channel: Channel) -> dict[str, Any]:
    message: dict[str, Any] = {"name": channel.message}
    if channel.headers:
        message["headers"] = _link("components/schemas", channel.headers.__name__)
    if channel.payload:
        message["payload"] = _link("components/schemas", channel.payload.__name__)
    else:
        message["contentType"] = "application/octet-stream"
        message["payload"] = {"type": ["string", "null"], "format": "binary"}
    return message | {
        "bindings": {"kafka": {"key": {"type": ["string", "null"], "description": channel.key}}}
    }


def _link(section: str, name: str) -> dict[str, str]:
    return {"$ref": f"#/{section}/{name}"}


def _definitions(shapes: list[type], ref_template: str) -> dict[str, Any]:
    """msgspec's schemas, with fields in their declared order and `Annotated` text as descriptions."""
    _, schemas = msgspec.json.schema_components(shapes, ref_template=ref_template)
    for shape in {part for each in shapes for part in _parts(each) if is_typeddict(part)}:
        fields = schemas[shape.__name__]["properties"]
        for name, hint in get_type_hints(shape, include_extras=True).items():
            hint = get_args(hint)[0] if get_origin(hint) is NotRequired else hint
            described = {"description": get_args(hint)[1]} if get_origin(hint) is Annotated else {}
            fields[name] = described | fields.pop(name)
    return schemas


def _parts(hint: Any) -> Iterator[Any]:
    yield hint
    for inner in get_type_hints(hint).values() if is_typeddict(hint) else get_args(hint):
        yield from _parts(inner)


if __name__ == "__main__":
    for file_name, text in documents().items():
        (FOLDER / file_name).write_text(text, encoding="utf-8")
