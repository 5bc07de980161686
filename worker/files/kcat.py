"""The format of `kcat -J`: a line of JSON for each record, with bytes that are not UTF-8 left as they are."""

import contextlib
import itertools
import json
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson

from driftnest.core.compiled import I64
from driftnest.core.interface.batch import NO_TIME
from driftnest.core.interface.wording import LATEST
from driftnest.schemas.records import Headers

_TIMESTAMP_TYPES = ("unknown", "create", "logappend")


class Recorded(NamedTuple):
    """Each column has one item for each record."""

    topics: Sequence[str]
    partitions: Sequence[int]
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    headers: Sequence[Headers | None]
    stamps: Sequence[Any]

    def times(self) -> I64:
        """Kafka's timestamps, in microseconds."""
        latest = LATEST // 1000
        return np.array([1000 * ms if type(ms) is int and 0 < ms < latest else NO_TIME for ms in self.stamps])


def parse_lines(lines: Sequence[bytes]) -> Recorded | None:
    """None unless every line is a recorded record."""
    try:
        records = _documents(lines)
        topics, partitions, values = (
            [*map(operator.itemgetter(name), records)] for name in ("topic", "partition", "payload")
        )
        keys, headers, stamps = (
            [*map(dict.get, records, itertools.repeat(name))] for name in ("key", "headers", "ts")
        )
        if set(map(type, partitions)) != {int} or min(partitions) < 0 or max(partitions) >= 2**31:
            return None
        "".join(set(topics)).encode()  # Each is well-formed text.
        headers = [_headers(each) if each else None for each in headers]
        return Recorded(topics, partitions, _all_bytes(keys), _all_bytes(values), headers, stamps)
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


def _documents(lines: Sequence[bytes]) -> list[Any]:
    try:
        return [*map(orjson.loads, lines)]
    except orjson.JSONDecodeError:
        return [json.loads(line.decode(errors="surrogateescape")) for line in lines]


def _all_bytes(values: list[Any]) -> list[Any]:
    with contextlib.suppress(TypeError, UnicodeEncodeError):
        return [*map(str.encode, values)]
    return values if values.count(None) == len(values) else [*map(_bytes, values)]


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
