"""Turns documents into points, a column at a time.

Each step takes the whole batch. A record that fails a step is noted once, and goes on as an empty
point until all the bad ones are taken out together.
"""

import contextlib
import functools
import itertools
import math
import operator
import reprlib
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, NotRequired, TypedDict

import numpy as np

from driftnest.core.batch import MAX_FEATURES, NO_TIME, Batch, Rows, codes_of, positional_names
from driftnest.core.compiled import F64, I64
from driftnest.schemas.dead_letters import DeadLetter, Rejection
from driftnest.schemas.documents import Parser, parse_json
from driftnest.schemas.records import MAX_ID_LENGTH, MAX_NAME_LENGTH, Points, Records
from driftnest.schemas.settings import FieldSettings
from driftnest.schemas.times import join_time, parse_time

Problems = dict[int, Rejection]
Names = tuple[str, ...]
_NONE = type(None)
_NUMBERS = {float, int, _NONE}
_ABSENT: Any = object()


class Point(TypedDict):
    """A point that needs no settings. Other fields are ignored."""

    id: NotRequired[Annotated[str | float | None, "Copied to the assignment."]]
    time: NotRequired[Annotated[str | float | None, "ISO 8601, or a number since 1970 in s, ms, µs or ns."]]
    features: Annotated[dict[str, float | None] | list[float | None], "In your own units. null is missing."]


class PointDecoder:
    def __init__(self, settings: FieldSettings, parse: Parser = parse_json) -> None:
        self._settings, self._parse, self._zone = settings, parse, settings.zone()
        self._wanted = tuple(
            name for name in dict.fromkeys(settings.features) if name not in settings.exclude
        )
        self._missing_words = {"NaN", *settings.missing}
        self._missing_numbers = missing_numbers(settings.missing)

    def decode(self, records: Records) -> Points:
        documents = self._parse(records)
        problems: Problems = {}
        if set(map(type, documents)) != {dict}:
            documents = _each(_as_object, documents, problems, {})
        layouts, flat, positional = self._features(documents, problems)
        lengths = np.fromiter(map(len, layouts), np.int64, len(layouts))
        values = self._numbers(flat, layouts, lengths, problems)
        times, ids = self._times(documents, problems), self._ids(documents, problems)
        model_keys = self._model_keys(documents, records, problems)
        names, code_starts = _name_table(layouts, problems)

        kept = np.ones(len(documents), bool)
        kept[list(problems)] = False
        only_kept: Callable[[Any], Any] = lambda column: column  # noqa: E731
        if problems:
            values, flags = values[np.repeat(kept, lengths)], kept.tolist()
            only_kept = functools.partial(_compress, flags)
        starts = np.zeros(len(documents) - len(problems) + 1, np.int64)
        np.cumsum(only_kept(lengths), out=starts[1:])
        columns = map(only_kept, (code_starts, positional, times, records.offsets))
        rows = Rows(values, starts, codes_of(names), *columns, np.zeros(len(starts) - 1, np.int64))  # type: ignore[call-arg]
        rejected = [
            DeadLetter(
                int(records.offsets[at]), records.keys[at], records.values[at], why.reason, why.message
            )
            for at, why in sorted(problems.items())
        ]
        originals = only_kept(records.values)
        return Points(
            Batch(rows, names),
            originals.__getitem__,
            *map(only_kept, (ids, records.keys, model_keys)),
            rejected,
        )

    def _features(self, documents: list[Any], problems: Problems) -> tuple[list[Names], list[Any], Any]:
        """Each record's names, all values end to end, and which records are arrays."""
        count, positional = len(documents), np.zeros(len(documents), np.uint8)
        if self._settings.features:
            rows = _each(self._wanted_values, documents, problems, [None] * len(self._wanted))
            return [self._wanted] * count, list(itertools.chain.from_iterable(rows)), positional
        holders = _field(documents, "features")
        kinds = set(map(type, holders))
        if kinds == {list} and not self._settings.exclude and min(map(len, holders)) > 0:
            layouts = _each(_array_names, holders, problems, ())
            if problems:
                holders = [holder[: len(names)] for holder, names in zip(holders, layouts, strict=True)]
            return layouts, list(itertools.chain.from_iterable(holders)), positional + 1
        if kinds != {dict} or self._settings.exclude:
            positional[:] = [type(holder) is list for holder in holders]
            holders = _each(self._named_values, holders, problems, {})
        flat = list(itertools.chain.from_iterable(map(dict.values, holders)))
        return list(map(tuple, holders)), flat, positional

    def _named_values(self, holder: Any) -> dict[str, Any]:
        if type(holder) is list and holder:
            holder = dict(zip(_array_names(holder), holder, strict=True))
        if type(holder) is not dict:
            raise Rejection(
                "wrong_shape",
                f"features is {_shown(holder)}, not an object or array of numbers. "
                "Send that field, or name the fields to use in the features setting.",
            )
        return {name: value for name, value in holder.items() if name not in self._settings.exclude}

    def _wanted_values(self, document: dict[str, Any]) -> list[Any]:
        """Named fields are looked for in the record itself, then among its `features`."""
        holder, names = document.get("features"), self._settings.features
        if type(holder) is list:
            if len(holder) != len(names):
                raise Rejection(
                    "wrong_length",
                    f"The point has {len(holder)} values, but the features setting names {len(names)}. "
                    "Send one for each, with null for a missing value.",
                )
            holder = dict(zip(names, holder, strict=True))
        inner = holder if type(holder) is dict else {}
        return [
            document[name] if name in document else inner[name] if name in inner else _follow(document, name)
            for name in self._wanted
        ]

    def _numbers(self, flat: list[Any], layouts: list[Names], lengths: I64, problems: Problems) -> F64:
        if not set(map(type, flat)) <= _NUMBERS:
            words = self._missing_words
            numbers = [
                value
                if type(value) in _NUMBERS
                else None
                if type(value) is str and value in words
                else math.inf
                for value in flat
            ]
        else:
            numbers = flat
        values = np.array(numbers, np.float64)
        ends = np.cumsum(lengths)
        for entry in np.flatnonzero(np.isinf(values)).tolist():
            record = int(np.searchsorted(ends, entry, "right"))
            name = layouts[record][entry - ends[record]]
            message = (
                f"Feature {_shown(name)} is {_shown(flat[entry])}, not a finite number. "
                "Send a number, or null for no value; or list it in the exclude or missing setting."
            )
            problems.setdefault(record, Rejection("bad_value", message))
        if self._missing_numbers:
            values[np.isin(values, self._missing_numbers)] = np.nan
        return values

    def _times(self, documents: list[Any], problems: Problems) -> I64:
        fields = self._settings.time
        if len(fields) > 1:
            given = _each(self._joined_time, documents, problems, None)
        else:
            given = _field(
                documents, fields[0] if fields else "time", _field(documents, "time") if fields else None
            )
        if given.count(None) == len(given):
            return np.full(len(given), NO_TIME)
        # Text in UTC is by far the commonest form, and has a quicker way to the same numbers.
        with contextlib.suppress(TypeError, ValueError):
            moments = list(map(datetime.fromisoformat, given))
            if set(map(operator.attrgetter("tzinfo"), moments)) == {UTC}:
                seconds = np.fromiter(map(datetime.timestamp, moments), np.float64, len(moments))
                if np.abs(seconds).max() < 2**31:  # Past this, a float loses microseconds.
                    return np.rint(seconds * 1e6).astype(np.int64)
        return np.array(_each(self._time, given, problems, NO_TIME), np.int64)

    def _joined_time(self, document: dict[str, Any]) -> Any:
        parts = [_follow(document, name) for name in self._settings.time]
        try:
            return join_time(parts) or document.get("time")
        except (TypeError, ValueError, OverflowError):
            raise _bad_time(parts) from None

    def _time(self, value: Any) -> int:
        try:
            return parse_time(value, self._zone)
        except (ValueError, OverflowError):
            raise _bad_time(value) from None

    def _ids(self, documents: list[Any], problems: Problems) -> list[Any] | None:
        ids = _field(documents, "id")
        if self._settings.id:
            ids = _field(documents, self._settings.id, ids)
        kinds = set(map(type, ids))
        if kinds <= {_NONE}:
            return None
        plain = kinds <= _NUMBERS or (kinds == {str} and max(map(len, ids)) <= MAX_ID_LENGTH)
        return ids if plain else _each(_checked_id, ids, problems, None)

    def _model_keys(self, documents: list[Any], records: Records, problems: Problems) -> list[Any] | None:
        if self._settings.key is None:
            return None
        return _each(_as_key, _field(documents, self._settings.key, records.keys), problems, None)


def missing_numbers(spellings: Sequence[str]) -> list[float]:
    """Those spellings of "no value" that are numbers."""
    numbers = []
    for spelling in spellings:
        with contextlib.suppress(ValueError):
            numbers.append(float(spelling))
    return numbers


def _each(read: Callable[[Any], Any], items: Sequence[Any], problems: Problems, instead: Any) -> list[Any]:
    results = []
    for at, item in enumerate(items):
        try:
            results.append(read(item))
        except Rejection as rejection:
            problems.setdefault(at, rejection.with_traceback(None))
            results.append(instead)
    return results


def _compress(flags: list[bool], column: Any) -> Any:
    if isinstance(column, np.ndarray):
        return column[flags]
    return None if column is None else list(itertools.compress(column, flags))


def _field(documents: list[Any], name: str, otherwise: Sequence[Any] | None = None) -> list[Any]:
    if "." not in name:
        return list(map(dict.get, documents, itertools.repeat(name), otherwise or itertools.repeat(None)))
    defaults = otherwise or itertools.repeat(None)
    return [_follow(document, name, default) for document, default in zip(documents, defaults, strict=False)]


def _follow(document: Any, path: str, default: Any = None) -> Any:
    """The value at a dotted path. At each level, the longest literal name wins."""
    if type(document) is list and path.partition(".")[0].isdecimal():
        document = {str(index): value for index, value in enumerate(document)}
    if type(document) is not dict:
        return default
    if path in document:
        return document[path]
    head = path
    while head := head.rpartition(".")[0]:
        if (found := _follow(document.get(head), path[len(head) + 1 :], _ABSENT)) is not _ABSENT:
            return found
    return default


def _name_table(layouts: list[Names], problems: Problems) -> tuple[Names, I64]:
    """The distinct lists of names end to end, and where each record's begins."""
    uniform = bool(layouts) and layouts.count(layouts[0]) == len(layouts)
    starts: dict[Names, int] = {}
    names: list[str] = []
    for layout in layouts[:1] if uniform else dict.fromkeys(layouts):
        starts[layout] = -1 if _names_problem(layout) else len(names)
        names += layout if starts[layout] >= 0 else ()
    found = (
        np.full(len(layouts), starts[layouts[0]])
        if uniform
        else np.array([*map(starts.get, layouts)], np.int64)
    )
    for at in np.flatnonzero(found < 0).tolist():
        problems.setdefault(at, _names_problem(layouts[at]))  # type: ignore[arg-type]
    return tuple(names), found


def _names_problem(names: Names) -> Rejection | None:
    if len(names) > MAX_FEATURES:
        return _too_many(len(names))
    if max(map(len, names), default=0) > MAX_NAME_LENGTH:
        return Rejection("wrong_shape", f"A feature's name is over {MAX_NAME_LENGTH} characters. Shorten it.")
    return None


def _array_names(holder: list[Any]) -> Names:
    if len(holder) > MAX_FEATURES:
        raise _too_many(len(holder))
    return positional_names(len(holder))


def _too_many(count: int) -> Rejection:
    message = f"The point has {count} features, over the limit of {MAX_FEATURES}. Reduce them before sending."
    return Rejection("too_many_features", message)


def _as_object(document: Any) -> dict[str, Any]:
    if isinstance(document, Rejection):
        raise document
    if type(document) is not dict:
        message = f'The record is {_shown(document)}, not an object. Send one like {{"features": [1, 2]}}.'
        raise Rejection("wrong_shape", message)
    return document


def _checked_id(value: Any) -> Any:
    if type(value) in _NUMBERS or (type(value) is str and len(value) <= MAX_ID_LENGTH):
        return value
    message = f"The id is {_shown(value)}. Send a number, or text of at most {MAX_ID_LENGTH} characters."
    raise Rejection("bad_id", message)


def _as_key(value: Any) -> bytes | None:
    if value is None or type(value) is bytes:
        return value
    if type(value) not in (str, int):
        raise Rejection("bad_key", f"The key field is {_shown(value)}. Send text or a whole number.")
    return str(value).encode()


def _bad_time(value: Any) -> Rejection:
    return Rejection(
        "bad_time",
        f"The time is {_shown(value)}, which cannot be read. "
        "Send ISO 8601, such as 2015-01-01T01:00:00Z, or a number since 1970.",
    )


def _shown(value: Any) -> str:
    return "absent" if value is None else reprlib.repr(value)
