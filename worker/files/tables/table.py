"""A table's rows as points."""

import functools
import reprlib
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftnest.core.compiled import F64, I64
from driftnest.core.errors import DriftnestError
from driftnest.core.interface.batch import NO_TIME
from driftnest.schemas.columns import Problems
from driftnest.schemas.dead_letters import Rejection
from driftnest.schemas.keys import compose
from driftnest.schemas.records import MAX_ID_LENGTH
from driftnest.schemas.settings import FieldSettings
from driftnest.schemas.times import BAD
from driftnest.worker.files.chunks import Chunk, Objects, objects, repeated
from driftnest.worker.files.names import kind_of, listing, readable
from driftnest.worker.files.tables.header import Header
from driftnest.worker.files.tables.inference import Schema
from driftnest.worker.files.tables.numbers import Numbers
from driftnest.worker.files.tables.presets import with_defaults
from driftnest.worker.files.tables.sheet import Block, Sheet, bytes_in, text_of, texts_of, trimmed
from driftnest.worker.files.tables.times import WallClock, read_times
from driftnest.worker.files.tables.units import column_units, measure_units
from driftnest.worker.settings.files import FileSettings


class Table:
    """With `measure`, its chunks hold readings, and have their measures' names for ids."""

    def __init__(self, sheet: Sheet, fields: FieldSettings, files: FileSettings) -> None:
        self.source, self.sheet, self.newest_first, self.passed_over = sheet.source, sheet, False, 0
        self.fields = fields = with_defaults(fields, sheet.layout, files)
        self.header = header = Header(sheet.layout.names, files.rename, sheet.source.name)
        self._conditions = {header.require("where", name): each for name, each in fields.conditions().items()}
        if (first := next(self.blocks(range(len(header.names))), None)) is None:
            remedy = "Check the values of --where" if fields.where else "Give a file with some"
            raise DriftnestError(f"{sheet.source.name} has a header but no rows to read. {remedy}.")
        self.schema, self.first = Schema(header, fields, first, self.blocks), first
        self.schema.choose_features(files.decimal, sheet.layout.separator)
        self.features = [*self.schema.features]
        self.units = column_units(sheet.layout, first, self.features)
        measure = self.schema.measure
        self.measure_units = measure_units(sheet.layout, first, _names(first, measure)) if measure else {}
        stated = filter(None, map(header.stated_zone, self.schema.time.columns))
        self._stated_zone = next(stated, sheet.layout.zone)
        self._zone, self._numbers = self._stated_zone or fields.zone(), Numbers(fields.missing)
        self.notes: list[str] = []

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        """The rows that meet `where`, or that cannot be split."""
        self.passed_over = 0
        for block in self.sheet.blocks(sorted({*columns, *self._conditions}) or [0]):
            for column, values in self._conditions.items():
                kept = np.isin(texts_of(trimmed(block.cells[column])), [*values])
                kept[[*block.problems]] = True
                self.passed_over += int(np.sum(~kept))
                block = block.take(np.flatnonzero(kept))
            if len(block.raw):
                yield block

    def chunks(self, timed: bool) -> Iterator[Chunk]:
        schema, clock = self.schema, WallClock(self._zone)
        blocks = self.blocks(schema.time.columns + schema.id + schema.key + schema.measure + self.features)
        if self.newest_first:
            blocks = (block.take(np.arange(len(block.raw))[::-1]) for block in reversed([*blocks]))
        for block in blocks:
            problems, keys = dict(block.problems), labels(block, schema.key)
            times, words = self._times(block, clock, problems), dict[float, str]()
            measures = _names(block, schema.measure) if schema.measure else None
            values = self._values(block, measures, words, problems)
            ids = _ids(block, schema.id, problems) if measures is None else measures
            rejections = repeated(None, len(times))
            for row, rejection in problems.items():
                rejections[row], block.raw[row] = rejection, self.sheet.bytes_of(block, row)
            shared = repeated(words, len(times)) if words else None
            yield Chunk(block.raw, keys, times, values, shared, ids, rejections if problems else None)

    def first_times(self) -> I64:
        """Of the first block, as they are written."""
        if not (columns := self.schema.time.cells(self.first)):
            return np.full(len(self.first.raw), NO_TIME)
        times = read_times(columns, self.schema.dates, self.fields.time_format)[0]
        return np.where(times == BAD, NO_TIME, times)

    def describe(self) -> list[str]:
        schema, names, layout = self.schema, self.header.names, self.sheet.layout
        stated = "as the file states" if self._stated_zone else "unless a time states its own"
        time = listing([names[column] for column in schema.time.columns])
        lines = [f"Layout: {layout.publisher}"] * bool(layout.publisher)
        lines.append(f"Time: {time}; time zone {self._zone}, {stated}" if time else "Time: none")
        lines += ["Each time is the start of its interval."] * schema.time.intervals
        for role, columns in (("Id", schema.id), ("Key", schema.key)):
            lines += [f"{role}: {listing([names[column] for column in columns])}"] * bool(columns)
        for why in dict.fromkeys(schema.left_out.values()):
            left = (layout.names[at] or names[at] for at, each in schema.left_out.items() if each == why)
            lines.append(f"Left out ({why}): {listing([*dict.fromkeys(map(readable, left))])}")
        return lines + ["Numbers have decimal commas."] * ("comma" in schema.features.values()) + self.notes

    def _times(self, block: Block, clock: WallClock, problems: Problems) -> I64:
        if not (columns := self.schema.time.cells(block)):
            return np.full(len(block.raw), NO_TIME)
        series = functools.partial(labels, block, self.schema.key + self.schema.measure)
        times = clock.to_utc(*read_times(columns, self.schema.dates, self.fields.time_format), series)
        for row in np.flatnonzero((times == BAD) | ((times == NO_TIME) & bool(self.schema.measure))).tolist():
            shown = reprlib.repr(" ".join(text_of(cells, row) for cells in columns))
            message = f"The time is {shown}, which cannot be read. Write it as the other rows do."
            problems.setdefault(row, Rejection("bad_time", message))
            times[row] = NO_TIME
        return times

    def _values(
        self, block: Block, measures: Objects | None, words: dict[float, str], problems: Problems
    ) -> F64:
        columns, marks = np.array([*self.schema.features], int), np.array([*self.schema.features.values()])
        values = np.empty((len(block.raw), len(columns)))
        for mark in {each for each in self.schema.features.values() if each != "category"}:
            read = self._numbers.read([block.cells[column] for column in columns[marks == mark]], mark)
            values[:, marks == mark] = read.T
        for at in np.flatnonzero(marks == "category"):
            values[:, at] = self._numbers.categories(block.cells[columns[at]], words)
        if measures is not None and len(columns):
            named = [name for name in {*measures} if kind_of(self.fields, name) == "category"]
            rows = np.flatnonzero(np.isin(measures, named))
            values[rows, 0] = self._numbers.categories(block.cells[columns[0]].take(rows), words)
        for row in np.flatnonzero(np.isinf(values).any(axis=1)).tolist():
            column = columns[np.isinf(values[row]).argmax()]
            name, shown = self.header.names[column], reprlib.repr(text_of(block.cells[column], row))
            message = (
                f"Column {name!r} holds {shown}, not a finite number. "
                "Mend it, give it to --missing, or make the column a category with --kind."
            )
            problems.setdefault(row, Rejection("bad_value", message))
        return values


def labels(block: Block, columns: Sequence[int]) -> Objects | None:
    """Each row's cells in these columns, as one key."""
    spellings = [trimmed(block.cells[column]).dictionary_encode() for column in columns]
    parts = [
        objects(cell or None for cell in bytes_in(each.dictionary))[each.indices.to_numpy()]
        for each in spellings
    ]
    return objects(map(compose, zip(*parts, strict=True))) if len(parts) > 1 else next(iter(parts), None)


def _names(block: Block, columns: Sequence[int]) -> Objects:
    names = pc.binary_join_element_wise(
        *(trimmed(block.cells[at]) for at in columns), "."
    ).dictionary_encode()
    return objects(texts_of(names.dictionary))[names.indices.to_numpy()]


def _ids(block: Block, columns: Sequence[int], problems: Problems) -> Objects | None:
    if not columns or pa.types.is_integer((cells := block.cells[columns[0]]).type):
        return objects(cells.to_pylist()) if columns else None
    for row in pc.indices_nonzero(
        pc.greater(pc.utf8_length(cells := trimmed(cells)), MAX_ID_LENGTH)
    ).to_pylist():
        problems.setdefault(
            row, Rejection("bad_id", f"The id is over {MAX_ID_LENGTH} characters. Shorten it.")
        )
    return objects([text or None for text in texts_of(cells)])
