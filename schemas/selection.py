"""`each` and `where`: which documents a batch of records gives."""

from collections.abc import Mapping, Sequence, Set
from typing import Any, NamedTuple

import numpy as np
import orjson

from driftnest.core.compiled import I64
from driftnest.schemas.columns import Problems, column, ranges, shown
from driftnest.schemas.dead_letters import Rejection

_PLAIN = (int, float, bool, type(None))


class Selection(NamedTuple):
    """Documents that are to be points or readings. A record that lacks its list has one, with a problem."""

    documents: list[Any]
    rows: I64  # of each one's record in the batch
    elements: I64  # its place in its record's list
    problems: Problems


def select(documents: list[Any], each: str | None, conditions: Mapping[str, Set[str]]) -> Selection:
    """A condition may be on a record's field or on an element's."""
    lengths, listless = np.ones(len(documents), np.int64), {}
    if each:
        lists = column(documents, each)
        listless = {row: found for row, found in enumerate(lists) if type(found) is not list}
        lists = [found if type(found) is list else [None] for found in lists]
        lengths = np.fromiter(map(len, lists), np.int64, len(lists))
        documents = [
            {**document, each: element, **element} if type(element) is dict else {**document, each: element}
            for document, found in zip(documents, lists, strict=True)
            for element in found
        ]
    rows = np.repeat(np.arange(len(lengths)), lengths)
    elements = ranges(np.zeros_like(lengths), lengths)
    if conditions:
        meets = [_are_among(column(documents, field), values) for field, values in conditions.items()]
        kept = np.flatnonzero(np.logical_and.reduce(meets))
        documents, rows, elements = [documents[at] for at in kept.tolist()], rows[kept], elements[kept]
    troubled = np.flatnonzero(np.isin(rows, [*listless]))
    found = {
        at: _no_list(each, listless[row])
        for at, row in zip(troubled.tolist(), rows[troubled].tolist(), strict=True)
    }
    return Selection(documents, rows, elements, found)


def _are_among(found: Sequence[Any], values: Set[str]) -> list[bool]:
    """Text is compared as it is, and numbers, true, false and null as JSON writes them. 1 matches 1.0."""
    if set(map(type, found)) == {str}:
        return list(map(values.__contains__, found))
    written = {each.encode() for value in values for each in (value, f"{value}.0")}
    return [
        each in values if type(each) is str else type(each) in _PLAIN and orjson.dumps(each) in written
        for each in found
    ]


def _no_list(each: str | None, found: Any) -> Rejection:
    return Rejection(
        "wrong_shape",
        f"{each} is {shown(found)}, not a list. Check the each setting, or pass it over with where.",
    )
