"""Finds the columns that hold a table's time, by their names and by what is in them."""

import itertools
import re
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from driftnest.worker.files.names import folded
from driftnest.worker.files.tables.roles import PARTS, TIME_WORDS, WHOLE_TIMES, Header
from driftnest.worker.files.tables.sheet import Block, texts_of
from driftnest.worker.files.tables.spellings import BAD, ORDERS, date_in

SAMPLED_ROWS = 500

# 'HR' may be a heart rate and 'DD' a wind direction, so a short name needs values that fit the part.
_SHORT_NAMES = {
    "year": (("yyyy", "yr", "yy"), range(2200)),
    "month": (("mnth", "mon", "mo", "mm"), range(1, 13)),
    "day": (("dd", "dy"), range(1, 32)),
    "hour": (("hr", "hh", "hourending", "hourofday"), range(25)),
    "minute": (("min", "mn", "mm"), range(60)),
    "second": (("sec", "ss"), range(61)),
}
_DATE = re.compile(r"\d{1,4}([-/.])\w{1,3}\1\d{2,4}(?![.\d])|\d\d? [A-Za-z]{3,9} \d{4}\b")
_CLOCK = re.compile(r"\d\d?:\d\d")
_EPOCH_NAME, _EPOCH = re.compile(r"t|ts|(epoch|unix).*"), re.compile(r"1\d{9}(\d{3})*(\.\d+)?$")
_INTERVAL = r"(\d\d?:\d\d) ?[-–] ?(\d\d?:\d\d) *$"  # noqa: RUF001


@dataclass(frozen=True)
class TimeColumns:
    """The columns of a time, and what the last needs before each of its cells can be read alone."""

    columns: list[int] = field(default_factory=list)
    digits: int = 0  # of a time of day kept as a number, where 15 is 00:15
    intervals: bool = False  # such as 01:00-02:00, which is not an offset from UTC

    def cells(self, block: Block) -> list[pa.Array]:
        cells = [block.cells[column] for column in self.columns]
        if self.digits:
            texts = pc.ascii_trim_whitespace(cells[-1].cast(pa.string()))
            cells[-1] = pc.if_else(pc.ascii_is_decimal(texts), pc.ascii_lpad(texts, self.digits, "0"), texts)
        if self.intervals:
            cells[-1] = pc.replace_substring_regex(cells[-1], _INTERVAL, r"\1")
        return cells


class TimeFinder:
    """Judges by a table's first rows. Columns that are `taken` have another use."""

    def __init__(self, header: Header, block: Block, taken: Set[int | None]) -> None:
        self._header, self._block, self._taken = header, block, taken
        self._parts: dict[str, int] = {}
        for part in PARTS:
            column = header.find(part)
            if (column := self._short_named(part) if column is None else column) is not None:
                self._parts[part] = column

    def is_calendar(self, column: int) -> bool:
        """Whether a column tells the time or a part of it, and so is no measurement."""
        return (
            folded(self._header.names[column]) in TIME_WORDS
            or column in self._parts.values()
            or pa.types.is_timestamp(self._block.cells[column].type)
            or self._counts_from_1970(column)
        )

    def by_name(self) -> list[list[int]]:
        """Sets of columns that are named like a time, the likeliest first."""
        *wholes, date = map(self._header.find_time, WHOLE_TIMES)
        clock, day, hours = wholes[0], [*map(self._parts.get, PARTS[:3])], self._hours()
        choices = [[date, clock], [*day, clock], *([whole] for whole in wholes)]
        if hours or clock is None:
            choices += [[date, *hours], [*day, *hours], [date]]
        return [
            self._with_time_of_day([column for column in choice if column is not None])
            for choice in choices
            if None not in choice and self._taken.isdisjoint(choice)
        ]

    def by_content(self) -> Iterator[list[int]]:
        """Columns of dates, whatever they are called, or of times since 1970 under a name like 'ts'."""
        for column in self._block.cells:
            if column not in self._taken and (
                self._mostly(_DATE.match, column) or self._counts_from_1970(column)
            ):
                yield self._with_time_of_day([column])

    def timing(self, columns: list[int]) -> TimeColumns:
        texts = self._texts(columns[-1])
        is_time_of_day = len(columns) in (2, 4)  # after a date, or after a year, month and day
        return TimeColumns(columns, _clock_digits(texts) if is_time_of_day else 0, _are_intervals(texts))

    def _with_time_of_day(self, columns: list[int]) -> list[int]:
        """Rows that share a bare date take their hours from the next column that has any."""
        dates = ["-".join(parts) for parts in zip(*map(self._texts, columns), strict=False)]
        distinct = set(dates)
        bare = sum(any(date_in(date, form) != BAD for form in ORDERS) for date in distinct)
        if 2 * len(distinct) > len(dates) or 2 * bare <= len(distinct):
            return columns
        if hours := self._hours():
            return [*columns, *hours]
        for column in sorted(self._block.cells, key=lambda column: column < columns[-1]):
            if column not in {*columns, *self._taken} and self._mostly(_CLOCK.match, column):
                return [*columns, column]
        return columns

    def _hours(self) -> list[int]:
        """The hour, minute and second, as far as there are columns for them."""
        columns = (self._parts.get(part, -1) for part in PARTS[3:])
        return [*itertools.takewhile(lambda column: column >= 0 and column not in self._taken, columns)]

    def _short_named(self, part: str) -> int | None:
        words, values = _SHORT_NAMES[part]
        before = PARTS[PARTS.index(part) - 1]
        if part in PARTS[4:] and (before not in self._parts or self._header.find("max") is not None):
            return None
        spellings = {spelling for value in values for spelling in (str(value), f"{value:02}")}
        for column, name in enumerate(self._header.names):
            if folded(name) in words and column not in self._parts.values():
                fitting = [text in spellings for text in self._texts(column)]
                if sum(fitting) > 0.98 * len(fitting):
                    return column
        return None

    def _counts_from_1970(self, column: int) -> bool:
        name = folded(self._header.names[column])
        return bool(_EPOCH_NAME.fullmatch(name)) and self._mostly(_EPOCH.match, column)

    def _mostly(self, fits: Callable[[str], object], column: int) -> bool:
        texts = self._texts(column, 9)
        return 2 * sum(map(bool, map(fits, texts))) > len(texts)

    def _texts(self, column: int, rows: int = SAMPLED_ROWS) -> list[str]:
        """The first cells that are not empty."""
        return [*filter(None, map(str.strip, texts_of(self._block.cells[column][:rows])))]


def _clock_digits(texts: list[str]) -> int:
    """4 for numbers such as 930, 6 for such as 93000, and 0 for plain hours or anything else."""
    lengths = sorted(len(text) for text in texts if text.isdecimal()) or [0]
    return {3: 4, 4: 4, 5: 6, 6: 6}.get(lengths[len(lengths) * 9 // 10], 0)


def _are_intervals(texts: list[str]) -> bool:
    """Intervals each have an end of their own, where the next begins. An offset from UTC repeats."""
    spans = [*dict.fromkeys(span.groups() for text in texts if (span := re.search(_INTERVAL, text)))]
    adjoining = sum(one[1] == other[0] for one, other in itertools.pairwise(spans))
    return 2 * adjoining >= len(spans) and 2 * len({end for _, end in spans}) > len(spans)
