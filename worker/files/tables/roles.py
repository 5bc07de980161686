"""What a column's name says about its part in a point."""

from collections.abc import Iterator, Mapping, Sequence

from driftnest.worker.files.names import folded, numbered, readable

PARTS = ("year", "month", "day", "hour", "minute", "second")

_WHOLE_TIMES = ("time", "timestamp", "datetime", "date/time", "eventtime", "date")
_ZONE_MARKS = ("utc", "(utc)", "gmt", "(gmt)")
_CALENDAR = ("week", "weekday", "dayofweek", "dayofyear", "weekofyear", "quarter", "yr", "hr")
TIME_WORDS = frozenset((*_WHOLE_TIMES, *PARTS, *_CALENDAR))
COUNTER_WORDS = frozenset(
    ("no", "no.", "nr", "n", "#", "row", "index", "idx", "seq", "unnamed:0", "indexlevel0")
)


class Header:
    """A table's columns under the names that are printed. Any of a column's spellings finds it."""

    def __init__(self, published: Sequence[str], renames: Mapping[str, str]) -> None:
        self._published = published
        self.names = numbered(readable(name) or f"column {at + 1}" for at, name in enumerate(published))
        self._places: dict[str, int] = {}
        self._learn(self.names)
        for old, new in renames.items():
            if (column := self.find(old)) is not None:
                self.names[column] = new
        self._learn(self.names)

    def find(self, name: str) -> int | None:
        return self._places.get(readable(name), self._places.get(f"~{folded(name)}"))

    def is_unnamed(self, column: int) -> bool:
        return not self._published[column]

    def time_choices(self) -> Iterator[list[int]]:
        """Sets of columns that are named like a time, the likeliest first."""
        wholes = [self._find_time(word) for word in _WHOLE_TIMES]
        clock, date, parts = wholes[0], wholes[-1], [self.find(part) for part in PARTS]
        unbroken = parts[: max(3, [*parts, None].index(None))]
        choices = [[date, clock], [*parts[:3], clock], *([whole] for whole in wholes[:-1]), [date, parts[3]]]
        choices += [unbroken, [date]] if len(unbroken) > 3 else [[date], unbroken] * (clock is None)
        for choice in choices:
            if None not in choice:
                yield [column for column in choice if column is not None]

    def in_time_order(self, columns: list[int]) -> list[int]:
        """Parts that say what they are may be named in any order."""
        order = ("date", *PARTS, "time")
        words = {column: folded(self.names[column]) for column in columns}
        known = set(words.values()) <= set(order)
        return sorted(columns, key=lambda column: order.index(words[column])) if known else columns

    def states_utc(self, column: int) -> bool:
        return folded(self.names[column]).endswith(_ZONE_MARKS)

    def _find_time(self, word: str) -> int | None:
        found = (self.find(word + mark) for mark in ("", *_ZONE_MARKS))
        return next((column for column in found if column is not None), None)

    def _learn(self, names: list[str]) -> None:
        for column, name in reversed([*enumerate(names)]):
            self._places[f"~{folded(name)}"] = self._places[readable(name)] = column
