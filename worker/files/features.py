"""The features of several tables, lined up by name, and the stand-ins for no value among their numbers."""

import dataclasses
import reprlib
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from driftnest.core.compiled import F64
from driftnest.core.errors import DriftnestError
from driftnest.core.interface.batch import MAX_FEATURES
from driftnest.schemas.records import MAX_NAME_LENGTH
from driftnest.worker.files.chunks import Chunk, Reader
from driftnest.worker.files.names import listing, readable
from driftnest.worker.files.tables.long import LongTable
from driftnest.worker.files.tables.table import Table

_SENTINELS = np.array(
    [-99, -99.9, -200, -999, -999.9, -9999, -99999, -32768, 999.9, 9999, 9999.9, 99999, 65535], np.float32
)


class AlignedFeatures:
    def __init__(self, tables: Sequence[Table | LongTable], named: Sequence[str]) -> None:
        self._tables, self._indexes = tables, dict[str, int]()
        self._places: dict[Reader, dict[int, int]] = {table: {} for table in tables}  # of each one's columns
        self._sentinels: dict[float, dict[str, None]] = defaultdict(dict)  # and the features that have each
        for name in map(readable, named):
            self._place(name)
        for table in tables:
            for column in table.features:
                if column not in self._places[table]:
                    self._place(table.header.names[column])
        self.names = [*self._indexes]
        if len(self.names) > MAX_FEATURES:
            raise DriftnestError(
                f"There are {len(self.names):,} features, over the limit of {MAX_FEATURES:,}. "
                "Choose some with --features."
            )
        if len(longest := max(self.names, key=len, default="")) > MAX_NAME_LENGTH:
            raise DriftnestError(
                f"The name {reprlib.repr(longest)} is over {MAX_NAME_LENGTH} characters. "
                "Shorten it with --rename."
            )

    def aligned(self, table: Table | LongTable, chunk: Chunk) -> Chunk:
        """The chunk with a column for each of the stream's features."""
        assert chunk.values is not None
        places = [self._places[table][column] for column in table.features]
        self._note_sentinels(chunk.values, places)
        if places != [*range(len(self.names))]:
            values = np.full((len(chunk), len(self.names)), np.nan)
            values[:, places] = chunk.values
            chunk = dataclasses.replace(chunk, values=values)
        return chunk

    def units(self) -> dict[str, str]:
        """Those that the tables state, and do not disagree on."""
        stated: dict[str, set[str]] = defaultdict(set)
        for table in self._tables:
            for column, unit in table.units.items():
                stated[self.names[self._places[table][column]]] |= {unit} - {""}
        return {name: units.pop() for name, units in stated.items() if len(units) == 1}

    def gaps(self) -> Iterator[str]:
        for table in self._tables:
            held = set(self._places[table].values())
            if lacking := [name for at, name in enumerate(self.names) if at not in held]:
                yield f"{table.source.name} has no values for {listing(lacking)}."

    def sentinels(self) -> Iterator[str]:
        """Of the rows that have been read."""
        for value, names in self._sentinels.items():
            yield f"{value:g} recurs in {listing([*names])}. If it means no value, give --missing={value:g}."

    def _place(self, name: str) -> None:
        for table in self._tables:
            column = table.header.find(name)
            if column is not None and column in table.features and column not in self._places[table]:
                self._places[table][column] = self._indexes.setdefault(name, len(self._indexes))

    def _note_sentinels(self, values: F64, places: list[int]) -> None:
        """What instruments write for no value lies beyond every true one."""
        for ends in (np.fmin.reduce(values), np.fmax.reduce(values)):
            for column in np.flatnonzero(np.isin(np.float32(ends.clip(-1e9, 1e9)), _SENTINELS)).tolist():
                if np.count_nonzero(values[:, column] == ends[column]) > 1:
                    self._sentinels[round(ends[column], 1)][self.names[places[column]]] = None
