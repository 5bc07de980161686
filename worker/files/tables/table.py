"""Tables as points, with the features of several files lined up by name."""

import reprlib
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftnest.core.compiled import F64, I64
from driftnest.core.errors import DriftnestError
from driftnest.core.interface.batch import MAX_FEATURES, NO_TIME
from driftnest.schemas.columns import Problems
from driftnest.schemas.dead_letters import Rejection
from driftnest.schemas.records import MAX_ID_LENGTH, MAX_NAME_LENGTH
from driftnest.schemas.settings import FieldSettings
from driftnest.worker.files.chunks import Chunk, Objects, objects, repeated
from driftnest.worker.files.names import listing, readable
from driftnest.worker.files.tables.inference import SchemaInference
from driftnest.worker.files.tables.numbers import Numbers
from driftnest.worker.files.tables.roles import Header
from driftnest.worker.files.tables.sheet import Block, Sheet, bytes_in, text_of, texts_of
from driftnest.worker.files.tables.spellings import BAD
from driftnest.worker.files.tables.times import WallClock, read_times
from driftnest.worker.settings.files import DecimalMark, FileSettings


class Table:
    def __init__(self, sheet: Sheet, fields: FieldSettings, files: FileSettings) -> None:
        self.source, self._sheet, self._numbers = sheet.source, sheet, Numbers(fields.missing)
        self.header = Header(sheet.names, files.rename)
        for name, count in Counter(self.header.names).items():
            if count > 1:
                raise DriftnestError(f"{self.source.name} would have two columns {name!r}. Check --rename.")
        self.schema = SchemaInference(sheet, self.header, fields, files).infer()
        stated = [*map(self.header.stated_zone, self.schema.time.columns), UTC if sheet.states_utc else None]
        self._stated_zone = next(filter(None, stated), None)
        self._zone = self._stated_zone or fields.zone()
        self.feature_indexes: dict[
            int, int
        ] = {}  # where each feature's column goes among the stream's features
        self.width = 0

    def chunks(self, timed: bool) -> Iterator[Chunk]:
        schema, clock = self.schema, WallClock(self._zone)
        needed = {*schema.time.columns, schema.id, schema.key, *self.feature_indexes}
        for block in self._sheet.blocks(sorted(column for column in needed if column is not None) or [0]):
            problems = dict(block.problems)
            keys = None if schema.key is None else _keys(block.cells[schema.key])
            times, values = self._times(block, clock, keys, problems), self._values(block, problems)
            ids = None if schema.id is None else _ids(block.cells[schema.id], problems)
            yield Chunk(block.raw, keys, times, values, ids, self._rejections(block, problems))

    def describe(self) -> list[str]:
        schema, names = self.schema, self.header.names
        stated = "as the file states" if self._stated_zone else "unless a time states its own"
        time = listing([names[column] for column in schema.time.columns])
        lines = [f"Time: {time}; time zone {self._zone}, {stated}" if time else "Time: none"]
        if schema.time.intervals:
            lines.append("Each time is the start of its interval.")
        lines += [
            f"{role}: {names[at]}" for role, at in (("Id", schema.id), ("Key", schema.key)) if at is not None
        ]
        for why in dict.fromkeys(schema.left_out.values()):
            left = (self._sheet.names[at] or names[at] for at, each in schema.left_out.items() if each == why)
            lines.append(f"Left out ({why}): {listing([*dict.fromkeys(map(readable, left))])}")
        if "comma" in schema.features.values():
            lines.append("Numbers have decimal commas.")
        if schema.sentinel:
            lines.append(
                f"{schema.sentinel} recurs. If it stands for no value, give --missing={schema.sentinel}."
            )
        return lines

    def _rejections(self, block: Block, problems: Problems) -> Objects | None:
        if not problems:
            return None
        rejections = repeated(None, len(block.raw))
        for row, rejection in problems.items():
            rejections[row], block.raw[row] = rejection, self._sheet.bytes_of(block, row)
        return rejections

    def _times(self, block: Block, clock: WallClock, keys: Objects | None, problems: Problems) -> I64:
        columns = self.schema.time.cells(block)
        if not columns:
            return np.full(len(block.raw), NO_TIME)
        times = clock.to_utc(*read_times(columns, self.schema.dates), keys)
        for row in np.flatnonzero(times == BAD).tolist():
            shown = reprlib.repr(" ".join(text_of(cells, row) for cells in columns))
            message = f"The time is {shown}, which cannot be read. Write it as the other rows do."
            problems.setdefault(row, Rejection("bad_time", message))
            times[row] = NO_TIME
        return times

    def _values(self, block: Block, problems: Problems) -> F64:
        values = np.full((len(block.raw), self.width), np.nan)
        mark: DecimalMark
        for mark in set(self.schema.features.values()):
            columns = [column for column in self.feature_indexes if self.schema.features[column] == mark]
            read = self._numbers.read([block.cells[column] for column in columns], mark)
            values[:, [self.feature_indexes[column] for column in columns]] = read.T
            bad = np.isinf(read)
            for row in np.flatnonzero(bad.any(axis=0)).tolist():
                column = columns[bad[:, row].argmax()]
                shown = reprlib.repr(text_of(block.cells[column], row))
                message = (
                    f"Column {self.header.names[column]!r} holds {shown}, not a finite number. "
                    "Mend it, or give it to --missing if it means no value."
                )
                problems.setdefault(row, Rejection("bad_value", message))
        return values


def align_features(tables: Sequence[Table], fields: FieldSettings) -> list[str]:
    """The stream's features. Each table is told where its columns go."""
    feature_indexes: dict[str, int] = {}
    excluded = set(map(readable, fields.exclude))
    wanted = [name for name in dict.fromkeys(map(readable, fields.features)) if name not in excluded]
    for name in wanted:
        _assign_index(name, tables, feature_indexes)
    for table in tables:
        for column in table.schema.features:
            if column not in table.feature_indexes:
                _assign_index(table.header.names[column], tables, feature_indexes)
    for table in tables:
        table.width = len(feature_indexes)
    if len(feature_indexes) > MAX_FEATURES:
        raise DriftnestError(
            f"There are {len(feature_indexes):,} features, over the limit of {MAX_FEATURES:,}. "
            "Choose some with --features."
        )
    for name in feature_indexes:
        if len(name) > MAX_NAME_LENGTH:
            raise DriftnestError(
                f"The name {reprlib.repr(name)} is over {MAX_NAME_LENGTH} characters. "
                "Shorten it with --rename."
            )
    return [*feature_indexes]


def _assign_index(name: str, tables: Sequence[Table], feature_indexes: dict[str, int]) -> None:
    for table in tables:
        column = table.header.find(name)
        if column is not None and column in table.schema.features and column not in table.feature_indexes:
            table.feature_indexes[column] = feature_indexes.setdefault(name, len(feature_indexes))


def _trimmed(cells: pa.Array) -> pa.Array:
    return pc.ascii_trim(cells.cast(pa.string()), ' \t"')


def _keys(cells: pa.Array) -> Objects:
    spellings = _trimmed(cells).fill_null("").dictionary_encode()
    return objects(key or None for key in bytes_in(spellings.dictionary))[spellings.indices.to_numpy()]


def _ids(cells: pa.Array, problems: Problems) -> Objects:
    if pa.types.is_integer(cells.type):
        return objects(cells.to_pylist())
    cells = _trimmed(cells)
    for row in pc.indices_nonzero(pc.greater(pc.utf8_length(cells), MAX_ID_LENGTH)).to_pylist():
        problems.setdefault(
            row, Rejection("bad_id", f"The id is over {MAX_ID_LENGTH} characters. Shorten it.")
        )
    return objects([text or None for text in texts_of(cells)])
