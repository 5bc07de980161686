"""Infers which columns hold the time, the id, the key and the features, and how they are written."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from driftnest.core.errors import DriftnestError
from driftnest.schemas.roles import TIME_PARTS, folded, role_of
from driftnest.schemas.settings import DateForm, FieldSettings, matcher
from driftnest.schemas.times import BAD, ORDERS
from driftnest.worker.files.tables.header import Header
from driftnest.worker.files.tables.numbers import ENOUGH_CELLS, ColumnStats, Numbers
from driftnest.worker.files.tables.sheet import Block, text_of
from driftnest.worker.files.tables.times import is_known, read_times
from driftnest.worker.files.tables.timing import TimeColumns, TimeFinder, date_order
from driftnest.worker.settings.files import DecimalMark

SAMPLED_CELLS = 4000  # of a block

_COUNTER_WORDS = (
    "no",
    "no.",
    "nr",
    "n",
    "#",
    "row",
    "index",
    "idx",
    "seq",
    "record",
    "unnamed:0",
    "indexlevel0",
)


class Schema:
    """Reads the first block, or more while a column's type, decimal mark or date order is undecided."""

    def __init__(
        self,
        header: Header,
        fields: FieldSettings,
        blocks: Callable[[Sequence[int]], Iterator[Block]],
        first: Block,
    ) -> None:
        self._header, self._fields, self._blocks, self.first = header, fields, blocks, first
        self._numbers, excluded = Numbers(fields.missing), set(map(header.find, fields.exclude))
        self.id, self.key = (
            [header.require(setting, name) for name in names]
            or [at for at in {header.find(setting)} - excluded if at is not None]
            for setting, names in (("id", [fields.id] if fields.id else []), ("key", fields.key))
        )
        self.measure = [header.require("measure", name) for name in fields.measure]
        self.taken = {*self.id, *self.key, *self.measure, *excluded, *map(header.find, fields.conditions())}
        self.finder = TimeFinder(header, first, self.taken)
        self.time, self.dates = self._choose_time()
        self.taken.update(self.time.columns)
        self.features: dict[int, DecimalMark] = {}
        self.left_out: dict[int, str] = {}  # columns that could have been features, and why they are not

    def choose_features(self, decimal: DecimalMark | None, separator: str) -> None:
        header, named = self._header, self._named_features()
        stats = {column: ColumnStats() for column in named}
        later = itertools.islice(self._blocks([*stats]), 1, None)
        marks: Counter[DecimalMark] = Counter()
        for block in itertools.chain([self.first], later) if stats else ():
            for column, seen in stats.items():
                if seen.cells < ENOUGH_CELLS or (seen.is_numeric and not marks):
                    seen.add(
                        block.cells[column], self._numbers, max(ENOUGH_CELLS, SAMPLED_CELLS // len(stats))
                    )
            marks = sum((seen.marks for seen in stats.values() if seen.is_numeric), Counter())
            unsure = separator != "," or any("," in seen.ambiguous for seen in stats.values())
            sparse = (
                seen.cells < ENOUGH_CELLS and header.published[at] and not named[at]
                for at, seen in stats.items()
            )
            if (decimal or marks or not unsure) and not any(sparse):
                break
        for column, seen in stats.items():
            if not (seen.is_numeric or named[column]):
                if seen.cells or header.published[column]:
                    self.left_out[column] = "text" if seen.cells else "empty"
            elif (
                not (decimal or seen.marks or marks)
                and seen.ambiguous
                and ("," in seen.ambiguous or separator == ";")
            ):
                raise DriftnestError(
                    f"Column {header.names[column]!r} of {header.file_name} holds {seen.ambiguous!r}, whose "
                    "mark may set off decimals or thousands, and no other number settles it. "
                    "Give --decimal point or --decimal comma."
                )
            else:
                counts = seen.marks or marks
                self.features[column] = decimal or ("comma" if counts["comma"] > counts["point"] else "point")

    def _named_features(self) -> dict[int, bool]:
        """The columns that may be features, each with whether a setting names it outright."""
        header, fields = self._header, self._fields
        for column, name in enumerate(header.names):
            if column not in self.taken and folded(name) in _COUNTER_WORDS and self._counts_rows(column):
                header.match_exactly(
                    column
                )  # The row counter 'No' must not match 'NO', which is nitric oxide.
        wanted = [fields.value] if fields.value else fields.features or ["*"]
        named = [header.find(name) for name in wanted if name not in fields.exclude]
        found = {at: True for at in named if at is not None and at not in map(header.find, fields.exclude)}
        matches = matcher([name for name in wanted if "*" in name]).fullmatch
        for column, name in enumerate(header.names):
            if column not in self.taken and column not in found and matches(name):
                why = role_of(name) or (self.finder.is_calendar(column) and "time")
                if why := why or ((name == "row name" or self._counts_rows(column)) and "row counter"):
                    self.left_out[column] = why
                else:
                    found[column] = False
        return found

    def _counts_rows(self, column: int) -> bool:
        """Whether whole numbers rise by one from row to row, or never fall under a name like 'index'."""
        named_so = folded(self._header.published[column]) in ("", *_COUNTER_WORDS)
        values = self._numbers.read([self.first.cells[column][:200]], "point")[0]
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
        named = [given] if given else self.finder.by_name()
        for choice in named or self.finder.by_content():
            timing = TimeColumns(choice) if fields.time_format else self.finder.timing(choice)
            if form := self._form_of(timing, f"Column {header.names[choice[0]]!r} of {header.file_name}"):
                return timing, form
        if named or fields.time_format:
            names = " and ".join(repr(header.names[column]) for column in [*named, []][0]) or "no column"
            example = " ".join(
                text_of(self.first.cells[at], len(self.first.raw) // 2) for at in [*named, []][0]
            )
            raise DriftnestError(
                f"The time in {header.file_name} is taken from {names}, but {example[:80]!r} is not a date "
                "and time. Name its columns with --time or its form with --time-format, or --exclude these."
            )
        return TimeColumns(), ORDERS[0]

    def _form_of(self, timing: TimeColumns, where: str) -> DateForm | None:
        """The form in which most of these columns' cells are times, if there is one."""
        sample = [cells[:: max(1, len(cells) // 200)] for cells in timing.cells(self.first)]
        given, time_format = self._fields.dates, self._fields.time_format

        def fits(form: DateForm) -> bool:
            times = read_times(sample, form, time_format)[0]
            return bool(is_known(times).sum() >= (times == BAD).sum())

        if time_format or (given in ("epoch", "spreadsheet") and len(sample) == 1):
            return given or ORDERS[0] if fits(given or ORDERS[0]) else None
        if any(map(fits, ORDERS)):
            later = itertools.islice(self._blocks(timing.columns), 1, None)
            return given or date_order(map(timing.cells, itertools.chain([self.first], later)), where)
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
