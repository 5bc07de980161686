"""Record values as Python objects. JSON is here; other formats plug in as a `Parser`."""

import json
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import orjson

from driftnest.schemas.dead_letters import Rejection
from driftnest.schemas.records import MAX_RECORD_BYTES, Records

Parser = Callable[[Records], list[Any]]
"""Gives each record's document, or a Rejection in its place."""

# Python's own json module writes a missing float as a bare NaN, which JSON does not allow.
_STRING_OR_NAN = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN')
_FRAME_BYTES = 5  # of Schema Registry's: a zero and a schema's id


def parse_json(records: Records) -> list[Any]:
    values: Any = records.values
    if max(map(len, filter(None, values)), default=0) > MAX_RECORD_BYTES:
        return list(map(parse_one, values))
    documents, parsed = list[Any](), map(orjson.loads, values)
    while len(documents) < len(values):
        try:
            documents.extend(parsed)
        except orjson.JSONDecodeError:  # The documents before this record are kept.
            documents.append(parse_one(values[len(documents)]))
    return documents


def rejection_of(value: bytes | None) -> Rejection | None:
    """Why a value cannot be a point in any format."""
    if value is None:
        return Rejection(
            "tombstone", "The record has no value (a tombstone). Send only points to this topic."
        )
    if len(value) > MAX_RECORD_BYTES:
        message = (
            f"The record has {len(value)} bytes, over the limit of {MAX_RECORD_BYTES}. Send less in each."
        )
        return Rejection("too_large", message)
    return None


def without_nan(value: bytes) -> bytes:
    """The same JSON, with null for each bare NaN."""
    return _STRING_OR_NAN.sub(lambda match: match[1] or b"null", value) if b"NaN" in value else value


def parse_one(value: bytes | None) -> Any:
    if value is None or len(value) > MAX_RECORD_BYTES:
        return rejection_of(value)
    try:
        return orjson.loads(without_nan(value))
    except orjson.JSONDecodeError as error:
        if value.startswith(b"\0"):
            remedy = "It starts like a Schema Registry record: set schema-registry if it is one."
        else:
            remedy = "Send one whole JSON object in UTF-8, with finite numbers."
        return Rejection("undecodable", f"The record is not JSON ({error.msg}, at {error.pos}). {remedy}")


def parse_exactly(value: bytes | None) -> Any:
    """JSON with every digit of its numbers, as ints and Decimals. None if it is not JSON.

    orjson is far quicker, but rounds to a float whatever does not fit in 64 bits.
    """
    try:
        unframed = value[_FRAME_BYTES:] if value and value[0] == 0 else value
        return json.loads(unframed or b"", parse_float=Decimal)
    except (ValueError, ArithmeticError, RecursionError):
        return None
