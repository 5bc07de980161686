"""Turns a batch of records into points, a column at a time."""

import contextlib
import itertools
import operator
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Any, NotRequired, TypedDict

import numpy as np
import orjson

from driftnest.core.compiled import I64
from driftnest.core.interface.batch import NO_TIME, Batch, Rows, codes_of
from driftnest.schemas.columns import Problems, column, each, follow, shown
from driftnest.schemas.dead_letters import DeadLetter, Rejection
from driftnest.schemas.documents import Parser, parse_exactly, parse_json
from driftnest.schemas.features import FeatureReader
from driftnest.schemas.records import MAX_ID_LENGTH, Points, Records
from driftnest.schemas.settings import FieldSettings
from driftnest.schemas.times import join_time, parse_time


class Point(TypedDict):
    """A point that needs no settings. Other fields are ignored."""

    id: NotRequired[Annotated[str | float | None, "Copied to the assignment."]]
    time: NotRequired[Annotated[str | float | None, "ISO 8601, or a number since 1970 in s, ms, µs or ns."]]
    features: Annotated[dict[str, float | None] | list[float | None], "In your own units. null is missing."]


class PointDecoder:
    """Where a record lacks the field that a setting names, the default field is used."""

    def __init__(self, settings: FieldSettings, parse: Parser = parse_json) -> None:
        self._settings, self._parse, self._zone = settings, parse, settings.zone()
        self._features = FeatureReader(settings)

    def decode(self, records: Records) -> Points:
        documents = self._parse(records)
        problems: Problems = {}
        if set(map(type, documents)) != {dict}:
            documents = each(_as_object, documents, problems, {})
        features = self._features.read(documents, problems)
        times, ids = self._times(documents, problems), self._ids(documents, records, problems)
        model_keys = self._model_keys(documents, records, problems)

        good = np.ones(len(documents), bool)
        good[list(problems)] = False

        def kept(values: Any) -> Any:
            if not problems or values is None:
                return values
            return values[good] if isinstance(values, np.ndarray) else [*itertools.compress(values, good)]

        rows = Rows(
            values=features.values[np.repeat(good, features.lengths)] if problems else features.values,
            starts=np.concatenate([[0], np.cumsum(kept(features.lengths))]),
            codes=codes_of(features.names),
            code_starts=kept(features.name_starts),
            positional=kept(features.positional),
            times=kept(times),
            offsets=kept(np.array(records.offsets, np.int64)),
            sources=np.zeros(len(documents) - len(problems), np.int64),
        )
        rejected = [
            DeadLetter(
                int(records.offsets[at]), records.keys[at], records.values[at], why.reason, why.message
            )
            for at, why in sorted(problems.items())
        ]
        original = kept(records.values).__getitem__
        return Points(
            Batch(rows, features.names), original, kept(ids), kept(records.keys), kept(model_keys), rejected
        )

    def _times(self, documents: list[Any], problems: Problems) -> I64:
        given, fields = column(documents, "time"), self._settings.time
        if len(fields) > 1:
            given = each(self._joined_time, documents, problems, None)
        elif fields:
            given = column(documents, fields[0], given)
        if not any(given) and given.count(None) == len(given):
            return np.full(len(given), NO_TIME)
        # Text in UTC is by far the commonest form, and has a quicker way to the same numbers.
        with contextlib.suppress(TypeError, ValueError, AttributeError):
            moments = given if type(given[0]) is datetime else list(map(datetime.fromisoformat, given))
            if set(map(operator.attrgetter("tzinfo"), moments)) == {UTC}:
                seconds = np.fromiter(map(datetime.timestamp, moments), np.float64, len(moments))
                if np.abs(seconds).max() < 2**31:  # Past this, a float loses microseconds.
                    return np.rint(seconds * 1e6).astype(np.int64)
        return np.array(each(self._time, given, problems, NO_TIME), np.int64)

    def _joined_time(self, document: dict[str, Any]) -> Any:
        parts = [follow(document, name) for name in self._settings.time]
        try:
            return join_time(parts) or document.get("time")
        except (TypeError, ValueError, OverflowError):
            raise _bad_time(parts) from None

    def _time(self, value: Any) -> int:
        try:
            return parse_time(value, self._zone)
        except (ValueError, OverflowError):
            raise _bad_time(value) from None

    def _ids(self, documents: list[Any], records: Records, problems: Problems) -> list[Any] | None:
        ids = column(documents, "id")
        if self._settings.id:
            ids = column(documents, self._settings.id, ids)
        kinds = set(map(type, ids))
        if kinds <= {type(None)}:
            return None
        if kinds == {str} and max(map(len, ids)) <= MAX_ID_LENGTH:
            return ids
        if kinds == {int} and min(ids) >= -(2**63) and max(ids) < 2**64:
            return ids
        return each(_checked_id, _unrounded(ids, records, self._settings.id or "id", "id"), problems, None)

    def _model_keys(self, documents: list[Any], records: Records, problems: Problems) -> list[Any] | None:
        if self._settings.key is None:
            return None
        keys = column(documents, self._settings.key, records.keys)
        return each(_as_key, _unrounded(keys, records, self._settings.key), problems, None)


def _as_object(document: Any) -> dict[str, Any]:
    if isinstance(document, Rejection):
        raise document
    if type(document) is not dict:
        message = f'The record is {shown(document)}, not an object. Send one like {{"features": [1, 2]}}.'
        raise Rejection("wrong_shape", message)
    return document


def _unrounded(values: list[Any], records: Records, *fields: str) -> list[Any]:
    """A column, in which each float that has lost digits is read again from the first field that has it."""
    if float in set(map(type, values)):
        for row in [row for row, value in enumerate(values) if type(value) is float]:
            document = parse_exactly(records.values[row])
            found = (follow(document, name) for name in fields)
            exact = next((each for each in found if type(each) in (int, Decimal)), None)
            if exact is not None and (type(exact) is int or exact != Decimal(repr(values[row]))):
                values[row] = exact
    return values


def _checked_id(value: Any) -> Any:
    if type(value) in (int, Decimal) and len(digits := str(value)) <= MAX_ID_LENGTH:
        return orjson.Fragment(digits)
    if value is None or type(value) is float or (type(value) is str and len(value) <= MAX_ID_LENGTH):
        return value
    message = f"The id is {shown(value)}. Send a number, or text of at most {MAX_ID_LENGTH} characters."
    raise Rejection("bad_id", message)


def _as_key(value: Any) -> bytes | None:
    if value is None or type(value) is bytes:
        return value
    if type(value) not in (str, int):
        raise Rejection("bad_key", f"The key field is {shown(value)}. Send text or a whole number.")
    return str(value).encode()


def _bad_time(value: Any) -> Rejection:
    return Rejection(
        "bad_time",
        f"The time is {shown(value)}, which cannot be read. "
        "Send ISO 8601, such as 2015-01-01T01:00:00Z, or a number since 1970.",
    )
