"""Reads the names and values of features from a batch of documents."""

import contextlib
import functools
import math
import operator
import struct
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from driftnest.core.compiled import F32, F64, I64, U8
from driftnest.core.interface.batch import MAX_FEATURES, positional_names
from driftnest.core.interface.categories import Words, encode_category
from driftnest.schemas.columns import (
    NUMBERS,
    Numbering,
    Problems,
    column,
    each,
    follow,
    ranges,
    row_by_row,
    shared_fields,
    shown,
)
from driftnest.schemas.dead_letters import Rejection
from driftnest.schemas.discovery import FlatFields, PatternFields, Readings, Table
from driftnest.schemas.records import MAX_NAME_LENGTH
from driftnest.schemas.settings import FieldSettings

Names = tuple[str, ...]


class Features(NamedTuple):
    values: F64  # every record's values, end to end
    lengths: I64
    names: Names  # the distinct lists of names, end to end
    name_starts: I64
    positional: U8
    words: Words

    @classmethod
    def none(cls, count: int) -> "Features":
        return cls(
            np.zeros(0),
            np.zeros(count, np.int64),
            (),
            np.zeros(count, np.int64),
            np.zeros(count, np.uint8),
            {},
        )


class FeatureReader:
    def __init__(self, settings: FieldSettings) -> None:
        # Set by a partition's first point. Among Points, a record without `features` is a stray.
        self.takes_flat: bool | None = None
        patterns = [name for name in settings.features if "*" in name]
        self._named = tuple(name for name in settings.features if name not in patterns)
        self._excluded, self._flat = frozenset(settings.exclude), FlatFields(settings)
        self._patterns = PatternFields(patterns, settings) if patterns else None
        self._readings = Readings(settings) if settings.measure else None
        self._wanted = tuple(name for name in dict.fromkeys(self._named) if name not in self._excluded)
        self._wanted_set = frozenset(self._wanted)
        self._has_paths = any(name.startswith("features.") for name in self._wanted)
        self._missing_words = {"NaN", *settings.missing}
        self._missing_numbers = MissingNumbers(settings.missing)
        self._has_categories = "category" in settings.kind.values()
        self._kind_of = functools.lru_cache(2**14)(settings.kind_of)

    def read(self, documents: list[Any], problems: Problems) -> Features:
        positional = np.zeros(len(documents), np.uint8)
        rows: Iterable[Any]
        if table := self._read_alike(documents):
            name_lists, rows = table
        elif self._readings:
            name_lists, rows = self._readings.read(documents, problems)
        elif self._patterns:
            found = each(self._matching, documents, problems, {})
            name_lists, rows = list(map(tuple, found)), map(dict.values, found)
        elif self._named:
            rows = each(self._wanted_values, documents, problems, [None] * len(self._wanted))
            name_lists = [self._wanted] * len(documents)
        else:
            name_lists, rows = self._found(self._containers(documents, problems), positional, problems)
        names, name_starts, lengths = _name_table(name_lists, problems)
        flat, words = functools.reduce(operator.iadd, rows, list[Any]()), dict[float, str]()
        if self._has_categories and names:
            is_category = np.array([self._kind_of(name) == "category" for name in names])
            entries = np.flatnonzero(is_category.take(ranges(name_starts, lengths), mode="clip"))
            self._encode_categories(flat, entries.tolist(), words)
        values = self._numbers(flat, name_lists, lengths, problems)
        return Features(values, lengths, names, name_starts, positional, words)

    def _read_alike(self, documents: list[Any]) -> Table | None:
        if self._readings or (self._named and self._patterns):
            return None
        if self._named:
            return self._wanted_table(documents)
        if self._patterns:
            return self._patterns.read_alike(documents)
        return self._flat.read_alike(documents) if self.takes_flat else None

    def _encode_categories(self, flat: list[Any], entries: list[int], words: dict[float, str]) -> None:
        codes: dict[Any, float] = dict.fromkeys(self._missing_words, math.nan)
        for entry in entries:
            if type(value := flat[entry]) in (str, bool):
                flat[entry] = codes.get(value) or codes.setdefault(value, encode_category(value, words))

    def _containers(self, documents: list[Any], problems: Problems) -> list[Any]:
        """Each record's `features`, or what stands for them in a flat record."""
        containers = column(documents, "features")
        for row, container in enumerate(containers):
            if self.takes_flat is False:
                break
            if type(container) in (dict, list):
                self.takes_flat = bool(self.takes_flat)
                continue
            try:
                containers[row], self.takes_flat = self._flat.read(documents[row]), True
            except Rejection as rejection:
                containers[row] = {}
                problems.setdefault(row, rejection.with_traceback(None))
        return containers

    def _matching(self, document: dict[str, Any]) -> dict[str, Any]:
        assert self._patterns is not None
        found = self._patterns.read(document)
        return (
            dict(zip(self._wanted, self._wanted_values(document), strict=True)) | found
            if self._wanted
            else found
        )

    def _found(self, containers: list[Any], positional: U8, problems: Problems) -> tuple[list[Names], Any]:
        """The names and values inside each record's `features`."""
        kinds = set(map(type, containers))
        if kinds == {list} and not self._excluded:
            lengths = set(map(len, containers))
            if len(lengths) == 1 and 0 < min(lengths) <= MAX_FEATURES:
                positional[:] = True
                return [positional_names(min(lengths))] * len(containers), containers
        if kinds != {dict} or self._excluded:
            positional[:] = [type(container) is list for container in containers]
            containers = each(self._by_name, containers, problems, {})
        shared = shared_fields(containers)
        name_lists = [shared] * len(containers) if shared else list(map(tuple, containers))
        return name_lists, map(dict.values, containers)

    def _by_name(self, container: Any) -> dict[str, Any]:
        if type(container) is list and container:
            _check_count(len(container))
            container = dict(zip(positional_names(len(container)), container, strict=True))
        if type(container) is not dict:
            raise Rejection(
                "wrong_shape",
                f"features is {shown(container)}, not an object or array of numbers. "
                "Send that field, name the fields to use in the features setting, or pass over such "
                "records with where.",
            )
        if self._excluded.isdisjoint(container):
            return container
        return {name: value for name, value in container.items() if name not in self._excluded}

    def _wanted_table(self, documents: list[Any]) -> Table | None:
        """The same as `_wanted_values` of each but quicker, if `features` is always an object or absent."""
        containers = column(documents, "features")
        if (kinds := set(map(type, containers))) == {dict}:
            documents = list(map(operator.or_, documents, containers))
        elif kinds != {type(None)}:
            return None
        values = row_by_row([column(documents, name) for name in self._wanted])
        return [self._wanted] * len(documents), [values]

    def _wanted_values(self, document: dict[str, Any]) -> list[Any]:
        """Named fields are looked for among the record's `features`, then in the record itself."""
        container = document.get("features")
        if type(container) is list and not (self._has_paths or document.keys() >= self._wanted_set):
            if len(container) != len(self._named):
                raise Rejection(
                    "wrong_length",
                    f"The point has {len(container)} values, but the features setting names "
                    f"{len(self._named)}. Send one for each, with null for a missing value.",
                )
            container = dict(zip(self._named, container, strict=True))
        fields = document | container if type(container) is dict else document
        if fields.keys() >= self._wanted_set:
            return [fields[name] for name in self._wanted]
        return [follow(fields, name) for name in self._wanted]

    def _numbers(self, flat: list[Any], name_lists: list[Names], lengths: I64, problems: Problems) -> F64:
        values = self._floats(flat)
        entries = np.flatnonzero(np.isinf(values))
        if len(entries):
            ends = np.cumsum(lengths)
            records, firsts = np.unique(np.searchsorted(ends, entries, "right"), return_index=True)
            for record, entry in zip(records.tolist(), entries[firsts].tolist(), strict=True):
                name = name_lists[record][entry - ends[record]]
                message = (
                    f"Feature {shown(name)} is {shown(flat[entry])}, "
                    "not a finite number. Send a number or null, or use the exclude, missing or kind setting."
                )
                problems.setdefault(record, Rejection("bad_value", message))
        return self._missing_numbers.blanked(values)

    def _floats(self, flat: list[Any]) -> F64:
        values = np.empty(len(flat))
        with contextlib.suppress(struct.error):
            struct.Struct(f"{len(flat)}d").pack_into(values.data, 0, *flat)
            # true and false pack as 1 and 0, so only those entries need their type looked at.
            maybe_bool = np.flatnonzero((values == 0) | (values == 1)).tolist()
            if bool not in set(map(type, map(flat.__getitem__, maybe_bool))):
                return values
        return np.array(
            flat if set(map(type, flat)) <= NUMBERS else list(map(self._number, flat)), np.float64
        )

    def _number(self, value: Any) -> Any:
        """Infinity stands for whatever is neither a number nor missing."""
        if type(value) in NUMBERS:
            return value
        return None if type(value) is str and value in self._missing_words else math.inf


class MissingNumbers:
    """Those spellings of "no value" that are numbers."""

    def __init__(self, spellings: Sequence[str]) -> None:
        numbers = []
        for spelling in spellings:
            with contextlib.suppress(ValueError):
                numbers.append(float(spelling))
        # -999.9 may have been through a 32-bit float, and then printed to any length. A count is exact.
        inexact = [each for each in numbers if not each.is_integer() or abs(each) >= 2**63]
        self._exact, self._narrow = (
            numbers,
            [each for each in _narrowed(np.array(inexact)) if 0 < abs(each) < np.inf],
        )

    def blanked(self, values: F64) -> F64:
        if not self._exact:
            return values
        return np.where(
            np.isin(values, self._exact) | np.isin(_narrowed(values), self._narrow), np.nan, values
        )


@np.errstate(over="ignore")
def _narrowed(values: F64) -> F32:
    return values.astype(np.float32)


def _name_table(name_lists: list[Names], problems: Problems) -> tuple[Names, I64, I64]:
    """The distinct lists of names end to end, then where each record's begins, and its length."""
    which = (distinct := Numbering[Names]()).of(name_lists)
    accepted = each(_checked, [*distinct], refused := Problems(), ())
    for row in np.flatnonzero(np.isin(which, [*refused])).tolist() if refused else ():
        problems.setdefault(row, refused[which[row]])
    starts = np.cumsum([0, *map(len, accepted)])
    return (
        tuple(chain.from_iterable(accepted)),
        starts[which],
        np.fromiter(map(len, distinct), np.int64)[which],
    )


def _checked(names: Names) -> Names:
    _check_count(len(names))
    if max(map(len, names), default=0) > MAX_NAME_LENGTH:
        raise Rejection("wrong_shape", f"A feature's name is over {MAX_NAME_LENGTH} characters. Shorten it.")
    return names


def _check_count(count: int) -> None:
    if count > MAX_FEATURES:
        message = (
            f"The point has {count} features, over the limit of {MAX_FEATURES}. Reduce them before sending."
        )
        raise Rejection("too_many_features", message)
