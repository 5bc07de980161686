"""Turns a batch of records into points, a column at a time."""

import itertools
from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated, Any, NotRequired, TypedDict

import numpy as np
import orjson

from driftnest.core.compiled import I64
from driftnest.core.interface.batch import NO_TIME, Batch, Rows, codes_of
from driftnest.schemas.columns import Problems, column, each, follow, shown
from driftnest.schemas.dead_letters import DeadLetter, Rejection
from driftnest.schemas.documents import Parser, parse_exactly, parse_json
from driftnest.schemas.features import FeatureReader, Features
from driftnest.schemas.keys import compose
from driftnest.schemas.record_times import TimeReader
from driftnest.schemas.records import MAX_ID_LENGTH, Points, Records
from driftnest.schemas.selection import select
from driftnest.schemas.settings import KAFKA_TIME, FieldSettings, envelope_of


class Point(TypedDict):
    """A point that needs no settings. Other fields are ignored."""

    id: NotRequired[Annotated[str | float | None, "Copied to the assignment."]]
    time: NotRequired[Annotated[str | float | None, "ISO 8601, or a number since 1970 in s, ms, µs or ns."]]
    features: Annotated[
        dict[str, float | str | bool | None] | list[float | str | bool | None],
        "In your own units. null is missing. Only a category may be anything but a number.",
    ]


class PointDecoder:
    """Where a record lacks the field that a setting names, the default field is used."""

    def __init__(self, settings: FieldSettings, parse: Parser = parse_json, needs_keys: bool = False) -> None:
        """With `needs_keys`, a reading that has none is rejected before it can be joined."""
        self._settings, self._parse, self._needs_keys = settings, parse, needs_keys
        self._conditions, self._times = settings.conditions(), TimeReader(settings)
        self.features, self._finds_features = (
            FeatureReader(settings),
            not (settings.features or settings.measure),
        )
        has_patterns_only = all("*" in name for name in settings.features) and not settings.measure
        self._envelope = envelope_of(settings.features).removesuffix(".") if has_patterns_only else ""

    def decode(self, records: Records, with_features: bool = True) -> Points:
        """Points, or with `measure` the readings for them. One bad element rejects its whole record."""
        documents, count, elements = self._parse(records), len(records.values), None
        documents, records, rejected = _only_objects(documents, records)
        problems: Problems = {}
        if selecting := self._settings.each or self._conditions:
            documents, chosen, elements, problems = select(documents, self._settings.each, self._conditions)
            records = records.take(chosen.tolist())
        features = self.features.read(documents, problems) if with_features else Features.none(len(documents))
        all_points = self._finds_features and self.features.takes_flat is False
        times = self._times.read(documents, records, problems, all_points)
        ids = self._ids(documents, records, problems)
        model_keys = self._model_keys(documents, records, problems)

        offsets, good = np.array(records.offsets, np.int64), np.ones(len(documents), bool)
        if self._settings.measure and with_features:
            self._check_readings(times, model_keys or records.keys, features.lengths > 0, problems)
            good = features.lengths > 0
        if self._envelope:  # It is null in a change event that deletes a row.
            good &= np.array(
                [found is not None for found in column(documents, self._envelope, documents)], bool
            )
        if problems:
            good &= ~np.isin(offsets, offsets[list(problems)])
        all_good = good.all()

        def kept(values: Any) -> Any:
            if all_good or values is None:
                return values
            return values[good] if isinstance(values, np.ndarray) else [*itertools.compress(values, good)]

        rows = Rows(
            values=features.values if all_good else features.values[np.repeat(good, features.lengths)],
            starts=np.concatenate([[0], np.cumsum(kept(features.lengths))]),
            codes=codes_of(features.names),
            code_starts=kept(features.name_starts),
            positional=kept(features.positional),
            times=kept(times),
            offsets=kept(offsets),
            sources=np.zeros(np.count_nonzero(good), np.int64),
        )
        rejected = sorted(rejected + _letters(records, problems), key=lambda letter: letter.offset)
        used = len(np.unique(rows.offsets)) if selecting else len(rows.offsets)
        return Points(
            Batch(rows, features.names, features.words),
            kept(records.values).__getitem__,
            kept(ids),
            kept(records.keys),
            kept(model_keys),
            rejected=rejected,
            passed_over=count - used - len(rejected),
            elements=kept(elements) if self._settings.each else None,
        )

    def _check_readings(
        self, times: I64, keys: Sequence[bytes | None], wanted: Any, problems: Problems
    ) -> None:
        for at in np.flatnonzero((times == NO_TIME) & wanted).tolist():
            message = f"The reading has no time to be joined by. Set time to its field, or to {KAFKA_TIME}."
            problems.setdefault(at, Rejection("bad_time", message))
        for at in np.flatnonzero(wanted).tolist() if self._needs_keys and not all(keys) else ():
            if not keys[at]:
                message = "The reading has no key, and each key gets a model. Key it, or name the key field."
                problems.setdefault(at, Rejection("bad_key", message))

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
        """A record that has no part of the key keeps its own."""
        parts = []
        for name in self._settings.key:
            found = column(documents, name, records.keys if len(self._settings.key) == 1 else None)
            if set(map(type, found)) <= {str, int}:
                parts.append([*map({key: _as_key(key) for key in set(found)}.__getitem__, found)])
            else:
                parts.append(each(_as_key, _unrounded(found, records, name), problems, None))
        if len(parts) < 2:
            return parts[0] if parts else None
        return [
            compose(found) or own for found, own in zip(zip(*parts, strict=True), records.keys, strict=True)
        ]


def _only_objects(documents: list[Any], records: Records) -> tuple[list[Any], Records, list[DeadLetter]]:
    """Those that are objects, and a dead letter for each of the rest."""
    if set(map(type, documents)) == {dict}:
        return documents, records, []
    each(_as_object, documents, problems := Problems(), None)
    rows = [row for row in range(len(documents)) if row not in problems]
    return [documents[row] for row in rows], records.take(rows), _letters(records, problems)


def _letters(records: Records, problems: Problems) -> list[DeadLetter]:
    """One for each record, with the first problem among its elements."""
    firsts = {int(records.offsets[row]): row for row in sorted(problems, reverse=True)}
    return [
        DeadLetter(
            offset, records.keys[row], records.values[row], problems[row].reason, problems[row].message
        )
        for offset, row in firsts.items()
    ]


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
