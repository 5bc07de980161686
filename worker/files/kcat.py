"""The format of `kcat -J`: a line of JSON for each record, with bytes that are not UTF-8 left as they are."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson

from driftnest.core.batch import NO_TIME
from driftnest.schemas.records import Headers
from driftnest.schemas.times import LATEST

_TIMESTAMP_TYPES = ("unknown", "create", "logappend")


class Recorded(NamedTuple):
    topic: str
    partition: int
    key: bytes | None
    value: bytes | None
    headers: Headers | None
    time: int  # Kafka's timestamp, in microseconds


def parse_line(line: bytes) -> Recorded | None:
    """None if the line is not a recorded record."""
    try:
        try:
            fields = orjson.loads(line)
        except orjson.JSONDecodeError:
            fields = json.loads(line.decode(errors="surrogateescape"))
        topic, partition, headers = fields["topic"], fields["partition"], fields.get("headers")
        if type(topic) is not str or type(partition) is not int or not 0 <= partition < 2**31:
            return None
        topic.encode()
        stamp = fields.get("ts")
        time = 1000 * stamp if type(stamp) is int and 0 < stamp < LATEST // 1000 else NO_TIME
        key, value = _bytes(fields.get("key")), _bytes(fields["payload"])
        return Recorded(topic, partition, key, value, _headers(headers) if headers else None, time)
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError):
        return None


def format_line(message: Any) -> bytes:
    """A confluent-kafka message, with its newline."""
    timestamp_type, timestamp = message.timestamp()
    fields = {
        "topic": message.topic(),
        "partition": message.partition(),
        "offset": message.offset(),
        "tstype": _TIMESTAMP_TYPES[timestamp_type],
        "ts": timestamp,
    }
    if headers := message.headers():
        fields["headers"] = [part for name, value in headers for part in (name, _text(value))]
    fields["key"], fields["payload"] = _text(message.key()), _text(message.value())
    try:
        return orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE)
    except orjson.JSONEncodeError:
        text = json.dumps(fields, ensure_ascii=False, separators=(",", ":"))
        return f"{text}\n".encode(errors="surrogateescape")


def _headers(given: Sequence[Any] | dict[str, Any]) -> Headers:
    """kcat writes names and values in one flat array, though its help shows an object."""
    pairs = given.items() if isinstance(given, dict) else zip(given[::2], given[1::2], strict=True)
    return [(name.encode().decode(), _bytes(value)) for name, value in pairs]


def _bytes(value: Any) -> bytes | None:
    """A value that kcat decoded, as with `-s avro`, is JSON of its own."""
    if type(value) is str:
        return value.encode(errors="surrogateescape")
    return None if value is None else orjson.dumps(value)


def _text(data: bytes | None) -> str | None:
    return None if data is None else data.decode(errors="surrogateescape")
