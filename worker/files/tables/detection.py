"""Detects from its cells whether a column holds numbers, its decimal mark, and the order of its dates."""

import re
import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from driftnest.core.compiled import I64
from driftnest.core.errors import DriftnestError
from driftnest.core.interface.batch import NO_TIME
from driftnest.schemas.times import format_time
from driftnest.worker.files.tables.numbers import Numbers, number_in
from driftnest.worker.files.tables.sheet import is_text, text_of, texts_of
from driftnest.worker.files.tables.spellings import BAD, DAY, ORDERS
from driftnest.worker.files.tables.times import SPREADSHEET_1970, is_known, read_times
from driftnest.worker.settings.files import DateForm, DecimalMark

ENOUGH_CELLS = 20

_AMBIGUOUS_DATE = re.compile(r"\W*\d\d?[-/ ]\d")
_DOTTED = re.compile(r"\W*\d\d?\.\d")
_SENTINELS = (-99, -200, -999, -9999)  # what instruments write for no value


class ColumnStats:
    """Whether a column holds numbers, and with which decimal mark."""

    def __init__(self) -> None:
        self.numbers: Counter[str] = Counter()
        self.words: Counter[str] = Counter()
        self.marks: Counter[DecimalMark] = Counter()  # of cells that read only one way
        self.ambiguous: str | None = None  # a cell that reads both ways, such as 1,234
        self.sentinel: int | None = None

    @property
    def has_enough_cells(self) -> bool:
        return self.numbers.total() + self.words.total() >= ENOUGH_CELLS

    @property
    def is_numeric(self) -> bool:
        """Mostly numbers, or many different ones beside a word or two such as 'offline'."""
        most = self.numbers.total() >= max(1, self.words.total())
        return most or len(self.numbers) > 4 * len(self.words) > 0

    def add(self, cells: pa.Array, numbers: Numbers, most: int) -> None:
        cells = numbers.filled(cells)
        sample = cells.take(np.linspace(0, len(cells) - 1, min(most, len(cells)), dtype=np.int64))
        for text, count in Counter(texts_of(sample)).items():
            if numbers.is_blank(text):
                continue
            bare = text.strip(" <>~()").rstrip("-")  # '<0.5' is a bad cell in a column of numbers.
            by_point = number_in(bare, "point")
            by_comma = number_in(bare, "comma") if "," in text or "." in text else by_point
            if by_point is None and by_comma is None:
                self.words[text] += count
                continue
            self.numbers[text] += count
            if by_point is None or by_comma is None or not is_text(cells):
                self.marks["comma" if by_point is None else "point"] += count
            elif by_point != by_comma:
                self.ambiguous = text
            if count > 1 and (value := by_point or by_comma) in _SENTINELS:
                self.sentinel = int(value or 0)


def counts_rows(cells: pa.Array, numbers: Numbers, named_so: bool) -> bool:
    """Whether whole numbers rise by one from row to row, or never fall under a name like 'index'."""
    values = numbers.read([cells[:200]], "point")[0]
    values = values[np.isfinite(values)]
    steps = np.diff(values)
    if len(steps) < (1 if named_so else 9) or (values % 1).any():
        return False
    if named_so and len(steps) >= ENOUGH_CELLS and steps.min() == 0 and np.count_nonzero(steps) > 2:
        return True  # Several stations' rows, each with its own count, sorted by time.
    return bool(
        np.mean(steps > 0 if named_so else np.abs(steps) == 1) >= 0.9 and abs(np.sign(steps).mean()) >= 0.8
    )


def forms_that_fit(columns: Sequence[pa.Array], name: str, file_name: str) -> tuple[DateForm, ...]:
    """The ways in which most of these cells are times. Empty cells fit any."""
    sample = [cells[:: max(1, len(cells) // 200)] for cells in columns]
    if any(_mostly_read(sample, form) for form in ORDERS):
        return ORDERS
    if len(columns) > 1 or not _mostly_read(sample, "epoch"):
        return ()
    days = read_times(sample, "spreadsheet")[0]
    days = days[days != NO_TIME]
    if not ((days >= 0) & (days < (60_000 - SPREADSHEET_1970) * DAY)).all():
        return ("epoch",)
    if "date" in name.casefold():
        return ("spreadsheet",)
    raise DriftnestError(
        f"Column {name!r} of {file_name} holds {text_of(sample[0], 0)!r}, which may count days, as a "
        "spreadsheet does, or seconds. Give --dates spreadsheet or --dates epoch."
    )


def _mostly_read(columns: Sequence[pa.Array], form: DateForm) -> bool:
    times = read_times(columns, form)[0]
    return bool(is_known(times).sum() >= (times == BAD).sum())


class _OrderStats:
    """How a file's times run if its dates are read in one order."""

    def __init__(self) -> None:
        self.failures = self.short_steps = self.date_changes = self.longest_step = 0
        self.last = np.zeros(0, np.int64)
        self.checksum = 0  # equal for orders that have given the same times

    def add(self, times: I64) -> None:
        self.failures += int((times == BAD).sum())
        self.checksum = zlib.crc32(times.tobytes(), self.checksum)
        times = np.concatenate([self.last, times[is_known(times)]])
        steps = np.abs(np.diff(times))
        self.short_steps += int((steps < DAY).sum())
        self.date_changes += int(np.count_nonzero(np.diff(times // DAY)))
        self.longest_step = max(self.longest_step, int(steps.max(initial=0)))
        self.last = times[-1:]


class DateOrderDetector:
    """Whether 01/02/03 has its day, its month or its year first."""

    def __init__(self) -> None:
        self._by_order = {form: _OrderStats() for form in ORDERS}
        self._example = ""
        self._is_ambiguous = True  # until a date shows four digits or a month's name in front
        self._is_dotted = False  # Those who write 01.02.2024 mostly put the day first.

    def add(self, columns: Sequence[pa.Array]) -> None:
        times = {form: read_times(columns, form)[0] for form in self._by_order}
        for form, stats in self._by_order.items():
            stats.add(times[form])
        first = times["day-first"]
        if is_known(first).any():
            text = text_of(columns[0], int(is_known(first).argmax()))
            self._is_ambiguous, self._is_dotted = bool(_AMBIGUOUS_DATE.match(text)), bool(_DOTTED.match(text))
        for other in times.values():
            differing = np.flatnonzero((first != other) & is_known(first) & is_known(other))
            if len(differing) and not self._example:
                row = int(differing[0])
                one, two = (str(format_time(int(each[row])))[:10] for each in (first, other))
                self._example = f"{text_of(columns[0], row)!r}, which may be {one} or {two}"

    def best_order(self, at_end: bool) -> DateForm | None:
        """By most steps under a day, then fewest invalid dates, then the smallest leap."""
        by_order = self._by_order
        if self._is_ambiguous and not at_end and len({each.checksum for each in by_order.values()}) == 1:
            return None
        best = max((each.short_steps, -each.failures) for each in by_order.values())
        left = [form for form, each in by_order.items() if (each.short_steps, -each.failures) == best]
        if self._is_dotted and "day-first" in left:
            left = [form for form in left if form != "month-first"]
        steps = sorted({by_order[form].longest_step for form in left})
        if len(steps) > 1 and by_order[left[0]].date_changes > 12 and 4 * steps[0] < steps[1]:
            left = [form for form in left if by_order[form].longest_step == steps[0]]
        return left[0] if len({by_order[form].checksum for form in left}) == 1 else None

    def error(self, name: str, file_name: str) -> DriftnestError:
        return DriftnestError(
            f"Column {name!r} of {file_name} holds {self._example}, and no other date settles it. "
            "Give --dates day-first, --dates month-first or --dates year-first."
        )
