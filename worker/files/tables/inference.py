"""Infers which columns hold the time, the id, the key and the features, and how they are written."""

from collections import Counter
from dataclasses import dataclass

from driftnest.core.errors import DriftnestError
from driftnest.schemas.settings import FieldSettings
from driftnest.worker.files.names import folded, unknown_name
from driftnest.worker.files.tables.detection import (
    ENOUGH_CELLS,
    ColumnStats,
    DateOrderDetector,
    counts_rows,
    forms_that_fit,
)
from driftnest.worker.files.tables.numbers import Numbers
from driftnest.worker.files.tables.roles import COUNTER_WORDS, PARTS, Header
from driftnest.worker.files.tables.sheet import Block, Sheet, text_of
from driftnest.worker.files.tables.spellings import ORDERS
from driftnest.worker.files.tables.timing import TimeColumns, TimeFinder
from driftnest.worker.settings.files import DateForm, DecimalMark, FileSettings

SAMPLED_CELLS = 4000  # of a block


@dataclass(frozen=True)
class TableSchema:
    time: TimeColumns
    dates: DateForm
    id: int | None
    key: int | None
    features: dict[int, DecimalMark]
    left_out: dict[int, str]  # columns that could have been features, and why they are not
    sentinel: int | None  # a number that seems to mean no value


class SchemaInference:
    """Reads one block, or more while a column's type, decimal mark or date order is undecided."""

    def __init__(self, sheet: Sheet, header: Header, fields: FieldSettings, files: FileSettings) -> None:
        self._sheet, self._header, self._fields, self._files = sheet, header, fields, files
        self._file_name, self._numbers = sheet.source.name, Numbers(fields.missing)
        self._excluded = set(map(header.find, fields.exclude))
        self._id, self._key = self._column("id", fields.id), self._column("key", fields.key)
        self._time = TimeColumns(self._named_time())
        self._dates, self._date_order = files.dates, DateOrderDetector()
        self._columns: dict[int, ColumnStats] = {}
        self._left_out: dict[int, str] = {}

    def infer(self) -> TableSchema:
        for number, block in enumerate(self._sheet.blocks(range(len(self._header.names)))):
            if number == 0:
                finder = TimeFinder(self._header, block, {self._id, self._key, *self._excluded})
                self._choose_time(block, finder)
                self._columns = {column: ColumnStats() for column in self._candidates(block, finder)}
            if self._learn(block):
                break
        if not (dates := self._dates or self._date_order.best_order(at_end=True)):
            raise self._date_order.error(self._header.names[self._time.columns[0]], self._file_name)
        features = {}
        for column, seen in self._columns.items():
            if seen.is_numeric or self._fields.features:
                features[column] = self._decimal_of(column)
            elif seen.words or not self._header.is_unnamed(column):
                self._left_out[column] = "text" if seen.words else "empty"
        sentinels = Counter(self._columns[column].sentinel for column in features)
        sentinel = next((value for value, _ in sentinels.most_common() if value), None)
        return TableSchema(self._time, dates, self._id, self._key, features, self._left_out, sentinel)

    def _column(self, setting: str, name: str | None) -> int | None:
        """The column that a setting names, or else the one named after the setting."""
        column = self._header.find(name or setting)
        if name and column is None:
            raise unknown_name(setting, name, self._header.names, self._file_name)
        return None if not name and column in self._excluded else column

    def _named_time(self) -> list[int]:
        columns = [self._column("time", name) for name in self._fields.time]
        if len(columns) > len(PARTS):
            raise DriftnestError(f"--time names {len(columns)} columns. Name at most {', '.join(PARTS)}.")
        return self._header.in_time_order([column for column in columns if column is not None])

    def _choose_time(self, block: Block, finder: TimeFinder) -> None:
        named = [self._time.columns] if self._time.columns else finder.by_name()
        for choice in named or finder.by_content():
            timing = finder.timing(choice)
            cells = timing.cells(block)
            given = self._files.dates
            counted = given in ("epoch", "spreadsheet") and len(choice) == 1
            if counted or (forms := forms_that_fit(cells, self._header.names[choice[0]], self._file_name)):
                self._time, self._dates = timing, given if counted or forms == ORDERS else forms[0]
                return
        if named:
            names = " and ".join(repr(self._header.names[column]) for column in named[0])
            row = len(block.raw) // 2
            example = " ".join(text_of(block.cells[column], row) for column in named[0])
            raise DriftnestError(
                f"The time in {self._file_name} is taken from {names}, but {example[:80]!r} is not a date "
                "and time. Name its columns with --time, or go without times by giving these to --exclude."
            )

    def _candidates(self, block: Block, finder: TimeFinder) -> list[int]:
        header = self._header
        for column, cells in block.cells.items():
            # The row counter 'No' must not match 'NO', which is nitric oxide.
            is_free = column not in self._excluded and folded(header.names[column]) in COUNTER_WORDS
            if is_free and counts_rows(cells, self._numbers, named_so=True):
                header.match_exactly(column)
        if self._fields.features:
            found = dict.fromkeys(map(header.find, self._fields.features))
            return [column for column in found if column is not None and column not in self._excluded]
        candidates = []
        for column, cells in block.cells.items():
            word = folded(header.names[column])
            if column in self._excluded or column in (self._id, self._key, *self._time.columns):
                continue
            if word in ("label", "id", "key"):
                self._left_out[column] = word
            elif finder.is_calendar(column):
                self._left_out[column] = "time"
            elif counts_rows(cells, self._numbers, word in COUNTER_WORDS or header.is_unnamed(column)):
                self._left_out[column] = "row counter"
            else:
                candidates.append(column)
        return candidates

    def _learn(self, block: Block) -> bool:
        """Take in a block, and say whether that is enough."""
        if self._time.columns and not self._dates:
            self._date_order.add(self._time.cells(block))
            self._dates = self._date_order.best_order(at_end=False)
        mark_is_unknown = self._mark_is_unknown()
        for column, seen in self._columns.items():
            if not seen.has_enough_cells or (mark_is_unknown and seen.is_numeric):
                seen.add(
                    block.cells[column], self._numbers, max(ENOUGH_CELLS, SAMPLED_CELLS // len(self._columns))
                )
        header, named = self._header, bool(self._fields.features)
        waiting = any(
            not (seen.has_enough_cells or named or header.is_unnamed(column))
            for column, seen in self._columns.items()
        )
        return not (waiting or self._mark_is_unknown() or (self._time.columns and not self._dates))

    def _marks(self) -> Counter[DecimalMark]:
        return sum((seen.marks for seen in self._columns.values() if seen.is_numeric), Counter())

    def _mark_is_unknown(self) -> bool:
        if self._files.decimal or self._marks():
            return False
        return self._sheet.separator != "," or any(
            "," in (each.ambiguous or "") for each in self._columns.values()
        )

    def _decimal_of(self, column: int) -> DecimalMark:
        seen = self._columns[column]
        if self._files.decimal:
            return self._files.decimal
        if marks := seen.marks or self._marks():
            return marks.most_common(1)[0][0]
        if seen.ambiguous and ("," in seen.ambiguous or self._sheet.separator == ";"):
            raise DriftnestError(
                f"Column {self._header.names[column]!r} of {self._file_name} holds {seen.ambiguous!r}, whose "
                "mark may set off decimals or thousands, and no other number settles it. "
                "Give --decimal point or --decimal comma."
            )
        return "point"
