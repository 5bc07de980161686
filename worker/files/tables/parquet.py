"""Parquet. Structs and lists of numbers are spread into columns, so a table of Points reads as one."""

from collections.abc import Iterator, Sequence

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from driftnest.core.errors import DriftnestError
from driftnest.core.interface.batch import positional_names
from driftnest.schemas.dead_letters import Rejection
from driftnest.worker.files.chunks import repeated
from driftnest.worker.files.source import BLOCK_BYTES, Source
from driftnest.worker.files.tables.sheet import Block, Layout, text_of

CELLS_IN_A_BLOCK = 2**18


class Parquet:
    def __init__(self, source: Source) -> None:
        self.source, self._lengths = source, {}
        self.names: list[str] = []
        if (first := next(self._tables(), None)) is None:
            raise DriftnestError(f"{source.name} has no rows. Give a file with some.")
        for name, cells in zip(first.column_names, first.columns, strict=True):
            if _is_vector(cells.type):
                modes = pc.mode(pc.list_value_length(cells))
                self._lengths[name] = modes[0]["mode"].as_py() if len(modes) else 0
        self.names = [name.removeprefix("features.") for name, _ in self._columns(first)]
        self.layout = Layout(self.names)

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        for table in self._tables():
            cells = dict(enumerate(cells for _, cells in self._columns(table)))
            yield Block(cells, repeated(None, len(table)), dict(self._wrong_lengths(table)))

    def bytes_of(self, block: Block, row: int) -> bytes:
        """The row as JSON, with what JSON has no form for as text."""
        plain = {self.names[column]: _plain(cells, row) for column, cells in block.cells.items()}
        return orjson.dumps(plain)

    def _tables(self) -> Iterator[pa.Table]:
        try:
            with self.source.seekable() as stored:
                file = pyarrow.parquet.ParquetFile(stored, buffer_size=BLOCK_BYTES // 16, pre_buffer=False)
                width = max(file.metadata.num_columns, len(self.names), 1)
                rows, done = max(1024, CELLS_IN_A_BLOCK // width), 0
                for batch in file.iter_batches(rows, use_threads=False):
                    table, done = pa.table(batch), done + len(batch)
                    while any(map(pa.types.is_struct, table.schema.types)):
                        table = table.flatten()
                    self.source.position = (self.source.size or 0) * done // file.metadata.num_rows
                    yield table
        except (pa.ArrowException, OSError) as error:
            raise DriftnestError(
                f"{self.source.name} is a damaged Parquet file ({error}). Fetch or write it again."
            ) from None

    def _columns(self, table: pa.Table) -> Iterator[tuple[str, pa.Array]]:
        for name, chunked in zip(table.column_names, table.columns, strict=True):
            cells = chunked.combine_chunks()
            if name not in self._lengths:
                yield name, _simplified(cells)
                continue
            length = self._lengths[name]
            fitting = pc.fill_null(pc.equal(pc.list_value_length(cells), length), False)
            cells = cells.take(pc.if_else(fitting, np.arange(len(cells)), None))
            names = (
                positional_names(length) if name == "features" else [f"{name}.{at}" for at in range(length)]
            )
            for at, element in enumerate(names):
                yield element, pc.list_element(cells, at)

    def _wrong_lengths(self, table: pa.Table) -> Iterator[tuple[int, Rejection]]:
        for name, length in self._lengths.items():
            lengths = pc.fill_null(pc.list_value_length(table[name]), length).to_numpy()
            for row in np.flatnonzero(lengths != length).tolist():
                message = f"{name!r} has {lengths[row]} values, but most rows have {length}. Mend the row."
                yield row, Rejection("wrong_length", message)


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def _is_vector(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType) and _is_number(
        kind.value_type
    )


def _simplified(cells: pa.Array) -> pa.Array:
    """Numbers, timestamps or text."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if _is_number(cells.type) or pa.types.is_timestamp(cells.type):
        return cells
    try:
        return cells.cast(pa.string(), safe=False)
    except pa.ArrowNotImplementedError:
        return pa.repeat(f"a {cells.type}", len(cells))


def _plain(cells: pa.Array, row: int) -> object:
    value = cells[row].as_py() if _is_number(cells.type) else text_of(cells, row)
    return str(value) if value in (np.inf, -np.inf) else value
