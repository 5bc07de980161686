"""The features of several tables, lined up by name."""

import dataclasses
import reprlib
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from driftnest.core.errors import DriftnestError
from driftnest.core.interface.batch import MAX_FEATURES
from driftnest.schemas.records import MAX_NAME_LENGTH
from driftnest.worker.files.chunks import Chunk, Reader
from driftnest.worker.files.names import listing, readable
from driftnest.worker.files.tables.long import LongTable
from driftnest.worker.files.tables.table import Table


class AlignedFeatures:
    def __init__(self, tables: Sequence[Table | LongTable], named: Sequence[str]) -> None:
        self._tables, self._indexes = tables, dict[str, int]()
        self._places: dict[Reader, dict[int, int]] = {table: {} for table in tables}  # of each one's columns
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

    def _place(self, name: str) -> None:
        for table in self._tables:
            column = table.header.find(name)
            if column is not None and column in table.features and column not in self._places[table]:
                self._places[table][column] = self._indexes.setdefault(name, len(self._indexes))
