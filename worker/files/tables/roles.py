"""Finds columns by name, and the names that mark a time or a row counter."""

import re
from collections.abc import Mapping, Sequence
from datetime import timedelta, timezone

from driftnest.worker.files.names import folded, numbered, readable

PARTS = ("year", "month", "day", "hour", "minute", "second")
WHOLE_TIMES = ("time", "timestamp", "datetime", "date/time", "eventtime", "date")

_STATED_ZONE = re.compile(r"(?:utc|gmt)(?:([-+])([01]?\d):?([0-5]\d)?)?[)\]]?$")
_ZONE_MARKS = ("utc", "(utc)", "gmt", "(gmt)")
_CALENDAR = ("week", "weekday", "dayofweek", "dayofyear", "weekofyear", "quarter", "dow", "doy")
TIME_WORDS = frozenset((*WHOLE_TIMES, *PARTS, *_CALENDAR))
COUNTER_WORDS = frozenset(
    ("no", "no.", "nr", "n", "#", "row", "index", "idx", "seq", "unnamed:0", "indexlevel0")
)


class Header:
    """A table's columns under the names that are printed. Any of a column's spellings finds it."""

    def __init__(self, published: Sequence[str], renames: Mapping[str, str]) -> None:
        self._published = published
        self.names = numbered(readable(name) or f"column {at + 1}" for at, name in enumerate(published))
        self._columns: dict[str, int] = {}
        self._index(self.names)
        for old, new in renames.items():
            if (column := self.find(old)) is not None:
                self.names[column] = new
        self._index(self.names)

    def find(self, name: str) -> int | None:
        return self._columns.get(readable(name), self._columns.get(f"~{folded(name)}"))

    def match_exactly(self, column: int) -> None:
        """Other spellings of this column's name now find the next column that has one, or none."""
        fold = folded(self.names[column])
        others = [at for at, name in enumerate(self.names) if at != column and folded(name) == fold]
        self._columns.pop(f"~{fold}", None)
        self._columns |= {f"~{fold}": at for at in others[:1]}

    def is_unnamed(self, column: int) -> bool:
        return not self._published[column]

    def find_time(self, word: str) -> int | None:
        """The column of this name, which may have UTC or GMT after it."""
        found = (self.find(word + mark) for mark in ("", *_ZONE_MARKS))
        return next((column for column in found if column is not None), None)

    def in_time_order(self, columns: list[int]) -> list[int]:
        """Parts that say what they are may be named in any order."""
        order = ("date", *PARTS, "time")
        words = {column: folded(self.names[column]) for column in columns}
        known = set(words.values()) <= set(order)
        return sorted(columns, key=lambda column: order.index(words[column])) if known else columns

    def stated_zone(self, column: int) -> timezone | None:
        """As in 'Time (UTC)' or 'Date, GMT-05:00'."""
        if not (match := _STATED_ZONE.search(folded(self.names[column]))):
            return None
        east = timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0))
        return timezone(-east if match[1] == "-" else east)

    def _index(self, names: list[str]) -> None:
        for column, name in reversed([*enumerate(names)]):
            self._columns[f"~{folded(name)}"] = self._columns[readable(name)] = column
