"""Infers which columns hold the time, the id, the key and the features, and how they are written."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

import numpy as np

from driftnest.core.errors import DriftnestError
from driftnest.schemas.roles import TIME_PARTS, folded, role_of
from driftnest.schemas.settings import DateForm, FieldSettings
from driftnest.schemas.times import BAD, ORDERS
from driftnest.worker.files.names import kind_of
from driftnest.worker.files.tables.header import Header
from driftnest.worker.files.tables.numbers import ENOUGH_CELLS, ColumnStats, Numbers
from driftnest.worker.files.tables.sheet import Block, text_of
from driftnest.worker.files.tables.times import is_known, read_times
from driftnest.worker.files.tables.timing import TimeColumns, TimeFinder, date_order
from driftnest.worker.settings.files import DecimalMark

SAMPLED_CELLS = 4000  # of a block

_COUNTER = re.compile(r"no\.?|nr|n|#|row|index|idx|seq|record|unnamed:0|indexlevel0")
_HEIGHT = re.compile(r"(site|station)?(elevation|altitude).*")

Blocks = Callable[[Sequence[int]], Iterator[Block]]


class Schema:
    """Reads the first block, or more while a column's type, decimal mark or date order is undecided."""

    def __init__(self, header: Header, fields: FieldSettings, first: Block, blocks: Blocks) -> None:
        self._header, self._fields, self._first, self._blocks = header, fields, first, blocks
        self._numbers, excluded = Numbers(fields.missing), set(map(header.find, fields.exclude))
        self.id = self._columns("id", [fields.id] if fields.id else [])
        self.key = self._columns("key", fields.key)
        self.measure = [header.require("measure", name) for name in fields.measure]
        self.taken = {*self.id, *self.key, *self.measure, *excluded, *map(header.find, fields.conditions())}
        self._finder = TimeFinder(header, first, self.taken)
        self.time, self.dates = self._choose_time()
        self.taken.update(self.time.columns)
        self.features: dict[int, DecimalMark | Literal["category"]] = {}
        self.left_out: dict[int, str] = {}  # columns that could have been features, and why they are not

    def choose_features(self, decimal: DecimalMark | None, separator: str) -> None:
        """The last step, after which the first block is let go: thousands of files may be open at once."""
        header, stats = self._header, {column: ColumnStats() for column in self._candidates()}
        named = set(map(header.find, self._fields.features or [self._fields.value or ""]))
        awaited = [seen for column, seen in stats.items() if header.published[column] and column not in named]
        marks, most = Counter[DecimalMark](), max(ENOUGH_CELLS, SAMPLED_CELLS // (len(stats) or 1))
        for block in self._from_first([*stats]) if stats else ():
            for column, seen in stats.items():
                if seen.cells < ENOUGH_CELLS or (seen.is_numeric and not marks):
                    seen.add(block.cells[column], self._numbers, most)
            marks = sum((seen.marks for seen in stats.values() if seen.is_numeric), Counter())
            unsure = separator != "," or any("," in seen.ambiguous for seen in stats.values())
            if (decimal or marks or not unsure) and all(seen.cells >= ENOUGH_CELLS for seen in awaited):
                break
        for column, seen in stats.items():
            counts, may_be_comma = seen.marks or marks, "," in seen.ambiguous or separator == ";"
            if kind_of(self._fields, header.names[column]) == "category":
                self.features[column] = "category"
            elif not seen.is_numeric and column not in named:
                if seen.cells or header.published[column]:
                    self.left_out[column] = "text" if seen.cells else "empty"
            elif seen.ambiguous and may_be_comma and not (decimal or counts):
                raise DriftnestError(
                    f"Column {header.names[column]!r} of {header.file_name} holds {seen.ambiguous!r}, whose "
                    "mark may set off decimals or thousands, and no other number settles it. "
                    "Give --decimal point or --decimal comma."
                )
            else:
                self.features[column] = decimal or ("comma" if counts["comma"] > counts["point"] else "point")
        del self._first, self._finder

    def _from_first(self, columns: Sequence[int]) -> Iterator[Block]:
        return itertools.chain([self._first], itertools.islice(self._blocks(columns), 1, None))

    def _columns(self, setting: str, names: Sequence[str]) -> list[int]:
        """The columns that a setting names, or else the one named after the setting."""
        usual = {self._header.find(setting)} - {*map(self._header.find, self._fields.exclude)}
        return [self._header.require(setting, name) for name in names] or [
            at for at in usual if at is not None
        ]

    def _candidates(self) -> list[int]:
        """The columns that are named as features, then those of the rest that may be measurements."""
        header, fields = self._header, self._fields
        for column, name in enumerate(header.names):
            # The row counter 'No' must not match 'NO', which is nitric oxide.
            if column not in self.taken and _COUNTER.fullmatch(folded(name)) and self._counts_rows(column):
                header.match_exactly(column)
        wanted = [fields.value] if fields.value else fields.features or ["*"]
        excluded = {None, *map(header.find, fields.exclude)}
        found: list[Any] = [at for at in dict.fromkeys(map(header.find, wanted)) if at not in excluded]
        others = header.matching(wanted) - self.taken - {*found}
        is_located = "coordinate" in map(role_of, header.names)
        for column, name in (each for each in enumerate(header.names) if each[0] in others):
            if column in map(header.find, fields.kind):
                found.append(column)
            elif role := role_of(name):
                self.left_out[column] = role
            elif is_located and _HEIGHT.fullmatch(folded(name)):
                self.left_out[column] = "coordinate"
            elif self._finder.is_calendar(column):
                self.left_out[column] = "time"
            elif name == "row name" or self._counts_rows(column):
                self.left_out[column] = "row counter"
            else:
                found.append(column)
        return found

    def _counts_rows(self, column: int) -> bool:
        """Whether whole numbers rise by one from row to row, or never fall under a name like 'index'."""
        named_so = _COUNTER.fullmatch(folded(self._header.published[column]) or "index")
        values = self._numbers.read([self._first.cells[column][:200]], "point")[0]
        steps = np.diff(values := values[np.isfinite(values)])
        if len(steps) < (1 if named_so else 9) or (values % 1).any():
            return False
        if named_so and len(steps) >= ENOUGH_CELLS and steps.min() == 0 and np.count_nonzero(steps) > 2:
            return True  # Several stations' rows, each with its own count, sorted by time.
        return bool(
            np.mean(steps > 0 if named_so else abs(steps) == 1) >= 0.9 and abs(np.sign(steps).mean()) >= 0.8
        )

    def _choose_time(self) -> tuple[TimeColumns, DateForm]:
        header, fields, order = self._header, self._fields, ("date", *TIME_PARTS, "time")
        given = [header.require("time", name) for name in fields.time]
        if not fields.time_format and all(folded(header.names[column]) in order for column in given):
            given.sort(key=lambda column: order.index(folded(header.names[column])))
        named = [given] if given else self._finder.by_name()
        for choice in named or self._finder.by_content():
            timing = TimeColumns(choice) if fields.time_format else self._finder.timing(choice)
            if form := self._form_of(timing, f"Column {header.names[choice[0]]!r} of {header.file_name}"):
                return timing, form
        if named or fields.time_format:
            names = " and ".join(repr(header.names[column]) for column in [*named, []][0]) or "no column"
            example = " ".join(
                text_of(self._first.cells[at], len(self._first.raw) // 2) for at in [*named, []][0]
            )
            raise DriftnestError(
                f"The time in {header.file_name} is taken from {names}, but {example[:80]!r} is not a date "
                "and time. Name its columns with --time or its form with --time-format, or --exclude these."
            )
        return TimeColumns(), ORDERS[0]

    def _form_of(self, timing: TimeColumns, where: str) -> DateForm | None:
        """The form in which most of these columns' cells are times, if there is one."""
        sample = [cells[:: max(1, len(cells) // 200)] for cells in timing.cells(self._first)]
        given, time_format = self._fields.dates, self._fields.time_format

        def fits(form: DateForm) -> bool:
            times = read_times(sample, form, time_format)[0]
            return bool(is_known(times).sum() >= (times == BAD).sum())

        if time_format or (given in ("epoch", "spreadsheet") and len(sample) == 1):
            return given or ORDERS[0] if fits(given or ORDERS[0]) else None
        if any(map(fits, ORDERS)):
            return given or date_order(map(timing.cells, self._from_first(timing.columns)), where)
        if len(sample) > 1 or not fits("epoch"):
            return None
        counts = self._numbers.read(sample, "point")[0]
        if ((counts < 25_569) | (counts >= 60_000))[np.isfinite(counts)].any():  # as days, from 1970 to 2064
            return "epoch"
        if "date" in self._header.names[timing.columns[0]].casefold():
            return "spreadsheet"
        raise DriftnestError(
            f"{where} holds {text_of(sample[0], 0)!r}, which may count days, as a spreadsheet does, or "
            "seconds. Give --dates spreadsheet or --dates epoch."
        )
