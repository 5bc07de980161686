"""Finds the features of records that do not list them in `features`: flat ones, patterns and readings."""

import functools
import itertools
import operator
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from types import NoneType
from typing import Any

import numpy as np

from driftnest.core.settings import matcher
from driftnest.schemas.columns import Problems, column, each, follow, row_by_row, shared_fields, shown
from driftnest.schemas.dead_letters import Rejection
from driftnest.schemas.roles import folded, reading_among, role_of
from driftnest.schemas.settings import FieldSettings, envelope_of

MOST_DEPTH = 8

Types = tuple[type, ...]
Table = tuple[list[tuple[str, ...]], Iterable[Iterable[Any]]]  # each record's names, and all values in runs

_ABSENT = object()
_NUMBER, _CATEGORY = (float, int), (float, int, str, bool)
_BOOKKEEPING = re.compile(r"seq|sequence(number)?|index|(schema)?version|(ts|@?timestamp|epoch)([mun]?s)?")


class FlatFields:
    """The numbers at the top of a record."""

    def __init__(self, settings: FieldSettings) -> None:
        self._settings, self._taken = settings, settings.fields_in_use()
        self._plan = functools.lru_cache(256)(self._new_plan)
        self._nested = PatternFields(["*"], settings)

    def read(self, document: dict[str, Any]) -> dict[str, Any]:
        names, reading = self._plan(tuple(document))
        if reading and type(document[reading[0]]) is str:
            raise Rejection(
                "wrong_shape",
                "The record seems to hold one reading, which must not be pooled with others. Set measure "
                f"to {reading[0]} and value to {reading[1]} to join them, or name the features.",
            )
        found = {name: value for name, types in names.items() if type(value := document[name]) in types}
        if not found and not any(document[name] is None for name in names):
            raise Rejection(
                "wrong_shape",
                "The record has no field features, and no measurements at its top. Name them in the features "
                f"setting, which takes patterns such as {shown(self._likely_pattern(document))}, "
                "or set each to their list.",
            )
        return found

    def _likely_pattern(self, document: dict[str, Any]) -> str:
        """That of the inner object which holds the most measurements, and is in no list."""
        counts = Counter(name.rpartition(".")[0] for name in self._nested.read(document))
        paths = (path for path, _ in counts.most_common() if not any(map(str.isdigit, path.split("."))))
        return next(paths, "fields") + ".*"

    def read_alike(self, documents: list[Any]) -> Table | None:
        """The same as `read` of each but far quicker, if they all have the same features."""
        if (fields := shared_fields(documents)) is None or "features" in fields:
            return None
        names, reading = self._plan(fields)
        return None if reading else _table(documents, {name: (name, types) for name, types in names.items()})

    def _new_plan(self, fields: tuple[str, ...]) -> tuple[dict[str, Types], tuple[str, str] | None]:
        """The fields that may be features, and the measure and value if there seem to be such."""
        free = [name for name in fields if name not in self._taken]
        names = {name: types for name in free if (types := _types_of(name, name, self._settings))}
        return names, reading_among({folded(name): name for name in free})


class PatternFields:
    """The numbers whose paths match, named without the envelope that all the patterns share."""

    def __init__(self, patterns: Sequence[str], settings: FieldSettings) -> None:
        self._settings, self._matches = settings, matcher(patterns).fullmatch
        self._taken = settings.fields_in_use() | {*(() if settings.measure else settings.features)}
        self._envelope = envelope_of(patterns)
        self._roots = [*dict.fromkeys(envelope_of([each]) for each in patterns)]
        self._name_of = functools.lru_cache(2**14)(self._new_name)

    def read(self, document: dict[str, Any]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        document = self._merged(document)
        for root in self._roots:
            self._collect(follow(document, root[:-1]) if root else document, root, found, MOST_DEPTH)
        return found

    def read_alike(self, documents: list[Any]) -> Table | None:
        """The same as `read` of each but far quicker, if they all have the same features in one object."""
        root = self._roots[0]
        if len(self._roots) > 1:
            return None
        if dict in set(map(type, column(documents, "features"))):
            documents = list(map(self._merged, documents))
        nodes = column(documents, root[:-1]) if root else documents
        if set(map(type, nodes)) != {dict} or (fields := shared_fields(nodes)) is None:
            return None
        return _table(nodes, {field: self._name_of(root, field) for field in fields}, nested=(dict, list))

    def _merged(self, document: dict[str, Any]) -> dict[str, Any]:
        """The fields inside `features` count as the record's own, unless a pattern names that object."""
        if type(document.get("features")) is not dict or "features." in self._roots:
            return document
        merged = document.copy()
        merged.update(merged.pop("features"))
        return merged

    def _collect(self, node: Any, path: str, found: dict[str, Any], depth: int) -> None:
        if depth and type(node) in (dict, list):
            for field, value in node.items() if type(node) is dict else enumerate(node):
                name, types = self._name_of(path, field)
                if type(value) in types:
                    found[name] = value
                else:
                    self._collect(value, f"{path}{field}.", found, depth - 1)

    def _new_name(self, path: str, field: str | int) -> tuple[str, Types]:
        name = (whole := f"{path}{field}").removeprefix(self._envelope)
        wanted = self._matches(whole) and self._taken.isdisjoint((whole, name))
        return name, _types_of(name, str(field), self._settings) if wanted else ()


class Readings:
    """What a record adds to its point: its value under its measure's name, if that is a wanted feature."""

    def __init__(self, settings: FieldSettings) -> None:
        self._settings, value = settings, settings.value or ""
        self._values = PatternFields([value], settings) if "*" in value else None
        self._matches = matcher(settings.features or ["*"]).fullmatch
        self._kind_of = functools.lru_cache(2**14)(settings.kind_of)
        self._names_of: Any = functools.lru_cache(2**14)(lambda name: (name,) if self.is_wanted(name) else ())

    def read(self, documents: list[Any], problems: Problems) -> Table:
        parts = [_names_in(documents, field, problems) for field in self._settings.measure]
        measures = parts[0] if len(parts) == 1 else list(map(".".join, zip(*parts, strict=True)))
        if self._values:
            found = [
                {
                    full: value
                    for name, value in own.items()
                    if self._names_of(full := f"{measure}.{name}")
                    and (type(value) in _NUMBER or self._kind_of(full) == "category")
                }
                for measure, own in zip(measures, map(self._values.read, documents), strict=True)
            ]
            return list(map(tuple, found)), map(dict.values, found)
        field, names = self._settings.value or "", list(map(self._names_of, measures))
        values = column(documents, field, [_ABSENT] * len(documents))
        absent = map(operator.is_, values, itertools.repeat(_ABSENT))
        for row in itertools.compress(itertools.count(), absent):
            if names[row]:
                problems.setdefault(row, _not_a_reading(field, None))
        return names, [itertools.compress(values, names)]

    def is_wanted(self, name: str) -> bool:
        return bool(self._matches(name)) and name not in self._settings.exclude


def _table(nodes: list[Any], plan: dict[str, tuple[str, Types]], nested: Types = ()) -> Table | None:
    """None unless each field of the plan is a feature wherever it is not null, or else nowhere.

    The nodes must share their fields, and a field must never be `nested`.
    """
    values, chosen = list(itertools.chain.from_iterable(map(dict.values, nodes))), {}
    has_nulls = False
    for at, field in enumerate(nodes[0]):
        name, types = plan.get(field, ("", ()))
        items = values[at :: len(nodes[0])] if types or nested else []
        if (found := set(map(type, items))).intersection(types + nested):
            if not found.issubset([*types, NoneType]):
                return None
            chosen[name], has_nulls = items, has_nulls or NoneType in found
    if not chosen:
        return None
    name_lists, flat = [tuple(chosen)] * len(nodes), row_by_row([*chosen.values()])
    if not has_nulls:
        return name_lists, [flat]
    given = list(map(operator.is_not, flat, itertools.repeat(None)))
    by_row = np.frombuffer(bytes(given), bool).reshape(len(nodes), -1)
    for row in np.flatnonzero(~by_row.all(axis=1)).tolist():
        name_lists[row] = tuple(itertools.compress(chosen, by_row[row].tolist()))
    return name_lists, [itertools.compress(flat, given)]


def _names_in(documents: list[Any], field: str, problems: Problems) -> list[str]:
    def checked(name: Any) -> str:
        if type(name) not in (str, int) or name == "":
            raise _not_a_reading(field, name)
        return str(name)

    names = column(documents, field)
    return names if set(map(type, names)) == {str} and all(names) else each(checked, names, problems, "")


def _types_of(name: str, field: str, settings: FieldSettings) -> Types:
    """What a field must hold to be the feature of this name. None will do if it is no measurement."""
    if name not in settings.kind and (role_of(field) or _BOOKKEEPING.fullmatch(folded(field))):
        return ()
    # A reading's name begins with its measure, so `Readings` decides.
    kinds = settings.kind.values() if settings.measure else [settings.kind_of(name)]
    return _CATEGORY if "category" in kinds else _NUMBER


def _not_a_reading(field: str, found: Any) -> Rejection:
    return Rejection(
        "wrong_shape",
        f"The record is not a reading: {field} is {shown(found)}. "
        "Check the measure and value settings, or pass over such records with where.",
    )
