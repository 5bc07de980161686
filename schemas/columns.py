"""Reading one field from every document of a batch.

A record that fails a step is noted once in `Problems`, and goes on as an empty point until all the
bad ones are taken out together.
"""

import contextlib
import itertools
import operator
import reprlib
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from driftnest.core.compiled import I64
from driftnest.schemas.dead_letters import Rejection

T = TypeVar("T")
Problems = dict[int, Rejection]
NUMBERS = {float, int, type(None)}
_ABSENT: Any = object()


def each(read: Callable[[Any], Any], items: Sequence[Any], problems: Problems, instead: Any) -> list[Any]:
    """`read` of each item, or `instead` where it is rejected."""
    results = []
    for at, item in enumerate(items):
        try:
            results.append(read(item))
        except Rejection as rejection:
            problems.setdefault(at, rejection.with_traceback(None))
            results.append(instead)
    return results


def column(documents: list[Any], name: str, otherwise: Sequence[Any] | None = None) -> list[Any]:
    """Each document's value at a name or a dotted path."""
    with contextlib.suppress(KeyError):
        return list(map(operator.itemgetter(name), documents))
    head, _, rest = name.partition(".")
    if rest:
        # A level at a time is far quicker, and the same unless some name has a dot in it.
        inner = list(map(dict.get, documents, itertools.repeat(head)))
        dotted = list(itertools.accumulate(name.split("."), "{}.{}".format))[1:]
        literal = any(any(map(operator.contains, documents, itertools.repeat(each))) for each in dotted)
        if set(map(type, inner)) == {dict} and not literal:
            return column(inner, rest, otherwise)
    read: Any = follow if "." in name else dict.get
    return list(map(read, documents, itertools.repeat(name), otherwise or itertools.repeat(None)))


class Numbering(dict[T, int]):
    """Numbers items from 0, in the order that they first appear."""

    def __missing__(self, item: T) -> int:
        self[item] = number = len(self)
        return number

    def of(self, items: Sequence[T]) -> I64:
        if items and items[0] == items[-1] and items.count(items[0]) == len(items):
            return np.full(len(items), self[items[0]])
        return np.fromiter(map(self.__getitem__, items), np.int64, len(items))


def shared_fields(objects: list[dict[str, Any]]) -> tuple[str, ...] | None:
    """The names of the fields, if every object has the same in the same order."""
    if objects and list(itertools.chain.from_iterable(objects)) == list(objects[0]) * len(objects):
        return tuple(objects[0])
    return None


def row_by_row(columns: Sequence[list[Any]]) -> list[Any]:
    """The first item of each column, then the second of each, and so on."""
    flat: list[Any] = [None] * sum(map(len, columns))
    for at, items in enumerate(columns):
        flat[at :: len(columns)] = items
    return flat


def ranges(starts: I64, lengths: I64) -> I64:
    """The ranges with these starts and lengths, end to end."""
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


def follow(document: Any, path: str, default: Any = None) -> Any:
    """The value at a dotted path. At each level, the longest literal name wins."""
    if type(document) is list and (index := path.partition(".")[0]).isdecimal():
        document = {index: document[int(index)]} if int(index) < len(document) else None
    if type(document) is not dict:
        return default
    if path in document:
        return document[path]
    head = path
    while head := head.rpartition(".")[0]:
        if (found := follow(document.get(head), path[len(head) + 1 :], _ABSENT)) is not _ABSENT:
            return found
    return default


def shown(value: Any) -> str:
    """A user's value, shortened and escaped for an error message."""
    return "absent" if value is None else reprlib.repr(value)[:200]
