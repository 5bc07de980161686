"""Finds the columns that hold a table's time, and the order of day and month in its dates."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftnest.core.compiled import I64
from driftnest.core.errors import DriftnestError
from driftnest.schemas.roles import TIME_PARTS, WHOLE_TIMES, folded
from driftnest.schemas.settings import DateForm
from driftnest.schemas.times import BAD, DAY, ORDERS, date_in, format_time
from driftnest.worker.files.tables.header import Header
from driftnest.worker.files.tables.sheet import Block, text_of, texts_of, trimmed
from driftnest.worker.files.tables.times import is_known, read_times

# 'HR' may be a heart rate and 'DD' a wind direction, so a short name needs values that fit the part.
_SHORT_NAMES = {
    "year": (("yyyy", "yr", "yy"), range(2200)),
    "month": (("mnth", "mon", "mo", "mm"), range(1, 13)),
    "day": (("dd", "dy"), range(1, 32)),
    "hour": (("hr", "hh", "hourending", "hourofday"), range(25)),
    "minute": (("min", "mn", "mm"), range(60)),
    "second": (("sec", "ss"), range(61)),
}
_MINUTE = DAY // 1440
_ZONE_MARKS = ("", "utc", "(utc)", "gmt", "(gmt)")
_DATE = re.compile(r"\d{1,4}([-/.])\w{1,3}\1\d{2,4}(?![.\d])|\d\d? [A-Za-z]{3,9} \d{4}\b")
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
            texts = trimmed(cells[-1])
            cells[-1] = pc.if_else(pc.ascii_is_decimal(texts), pc.ascii_lpad(texts, self.digits, "0"), texts)
        if self.intervals:
            cells[-1] = pc.replace_substring_regex(cells[-1], _INTERVAL, r"\1")
        return cells


class TimeFinder:
    """Judges by a table's first rows. Columns that are `taken` have another use."""

    def __init__(self, header: Header, block: Block, taken: Set[int | None]) -> None:
        self._header, self._block, self._taken = header, block, taken
        self._parts: dict[str, int | None] = {}
        for part in TIME_PARTS:
            self._parts[part] = self._short_named(part) if header.find(part) is None else header.find(part)
        hours = [*self._parts.values()][3:]
        self._hours: list[Any] = [*itertools.takewhile(lambda column: column not in {None, *taken}, hours)]

    def is_calendar(self, column: int) -> bool:
        """Whether a column's cells tell the time or a part of it, and so are no measurement."""
        is_stamp = pa.types.is_timestamp(self._block.cells[column].type)
        return is_stamp or column in self._parts.values() or self._counts_from_1970(column)

    def by_name(self) -> list[list[int]]:
        """Sets of columns that are named like a time, the likeliest first."""
        found = ([self._header.find(word + mark) for mark in _ZONE_MARKS] for word in WHOLE_TIMES)
        *wholes, date = (next((at for at in each if at is not None), None) for each in found)
        clock, day = wholes[0], [*self._parts.values()][:3]
        choices = [[date, clock], [*day, clock], *([whole] for whole in wholes)]
        if self._hours or clock is None:
            choices += [[date, *self._hours], [*day, *self._hours], [date]]
        return [self._with_time_of_day(each) for each in choices if {None, *self._taken}.isdisjoint(each)]

    def by_content(self) -> Iterator[list[int]]:
        """Columns of dates, whatever they are called, or of times since 1970 under a name like 'ts'."""
        for column in sorted(self._block.cells.keys() - self._taken):
            if self._mostly(_DATE.match, column) or self._counts_from_1970(column):
                yield self._with_time_of_day([column])

    def timing(self, columns: list[int]) -> TimeColumns:
        texts = self._texts(columns[-1])
        lengths = sorted(len(text) for text in texts if text.isdecimal() and len(columns) in (2, 4)) or [0]
        # Intervals each have an end of their own, where the next begins. An offset from UTC repeats.
        spans = [*dict.fromkeys(span.groups() for text in texts if (span := re.search(_INTERVAL, text)))]
        adjoining = sum(one[1] == other[0] for one, other in itertools.pairwise(spans))
        intervals = 2 * adjoining >= len(spans) and 2 * len({end for _, end in spans}) > len(spans)
        return TimeColumns(
            columns, {3: 4, 4: 4, 5: 6, 6: 6}.get(lengths[len(lengths) * 9 // 10], 0), intervals
        )

    def _with_time_of_day(self, found: Iterable[int | None]) -> list[int]:
        """Rows that share a bare date take their hours from the next column that has any."""
        columns = [column for column in found if column is not None]
        dates = ["-".join(parts) for parts in zip(*map(self._texts, columns), strict=False)]
        bare = [any(date_in(date, form) != BAD for form in ORDERS) for date in set(dates)]
        if 2 * len(bare) > len(dates) or 2 * sum(bare) <= len(bare):
            return columns
        others = sorted(
            self._block.cells.keys() - {*columns, *self._taken}, key=lambda at: (at < columns[-1], at)
        )
        clocks = (column for column in others if self._mostly(re.compile(r"\d\d?:\d\d").match, column))
        return [*columns, *(self._hours or itertools.islice(clocks, 1))]

    def _short_named(self, part: str) -> int | None:
        words, values = _SHORT_NAMES[part]
        follows_on = [*self._parts.values(), 0][-2:][0] is not None and self._header.find("max") is None
        for column, name in enumerate(self._header.names if part in TIME_PARTS[:4] or follows_on else ()):
            if folded(name) in words and column not in self._parts.values():
                fitting = [text.isdecimal() and int(text[:9]) in values for text in self._texts(column)]
                if sum(fitting) > 0.98 * len(fitting):
                    return column
        return None

    def _counts_from_1970(self, column: int) -> bool:
        return bool(_EPOCH_NAME.fullmatch(folded(self._header.names[column]))) and self._mostly(
            _EPOCH.match, column
        )

    def _mostly(self, fits: Callable[[str], object], column: int) -> bool:
        texts = self._texts(column, 9)
        return 2 * sum(map(bool, map(fits, texts))) > len(texts)

    def _texts(self, column: int, rows: int = 500) -> list[str]:
        """The first cells that are not empty."""
        return [*filter(None, map(str.strip, texts_of(self._block.cells[column][:rows])))]


def date_order(blocks: Iterable[list[pa.Array]], where: str) -> DateForm:
    """Whether 01/02/03 has its day, its month or its year first. Reads on until that is settled."""
    seen, example, best = np.zeros((len(ORDERS), 0), np.int64), "", [0]
    for columns in blocks:
        found = np.array([read_times(columns, form)[0] for form in ORDERS])
        known = is_known(found)
        text = text_of(columns[0], int(known.any(axis=0).argmax()))
        if known.any() and not re.match(r"\W*\d\d?[-/. ]", text):
            break  # The year or a month's name comes first.
        if not example and (differs := known[0] & (known & (found != found[0])).any(axis=0)).any():
            dates = {str(format_time(int(time)))[:10] for time in found[:, differs.argmax()] if time != BAD}
            example = f"{text_of(columns[0], differs.argmax())!r}, which may be {' or '.join(sorted(dates))}"
        seen = np.hstack([seen, found[:, np.r_[True, np.diff(found // _MINUTE).any(axis=0)]]])
        best = _best_orders(seen, is_dotted=bool(re.match(r"\W*\d\d?\.\d", text)))
        if (seen[best] == seen[best[0]]).all() and (seen != seen[0]).any():
            break
    if example and (seen[best] != seen[best[0]]).any():
        raise DriftnestError(
            f"{where} holds {example}, and no other date settles it. "
            "Give --dates day-first, --dates month-first or --dates year-first."
        )
    return ORDERS[best[0]]


def _best_orders(times: I64, is_dotted: bool) -> list[int]:
    """Of a row of times for each order: most steps under a day, then fewest bad dates, then no great leap."""
    steps = [np.abs(np.diff(row[is_known(row)])) for row in times]
    scores = [
        (np.count_nonzero(steps[at][steps[at] < DAY]), -np.sum(row == BAD)) for at, row in enumerate(times)
    ]
    best = [at for at, score in enumerate(scores) if score == max(scores)]
    if is_dotted and best[:2] == [0, 1]:
        best.remove(1)  # Those who write 01.02.2024 mostly put the day first.
    leaps = {at: steps[at].max() for at in best if np.sum(steps[at] >= DAY) > 12}
    return [at for at in best if leaps.get(at, 0) <= 4 * min(leaps.values(), default=0)]
