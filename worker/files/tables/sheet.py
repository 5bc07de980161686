"""What every format of table has in common: named columns, read a block of cells at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.compute as pc

from driftnest.core.compiled import I64
from driftnest.schemas.columns import Problems
from driftnest.worker.files.chunks import Objects
from driftnest.worker.files.source import Source


@dataclass(frozen=True)
class Block:
    cells: dict[int, pa.Array]  # by column number
    raw: Objects  # each row's bytes, if the format has any
    problems: Problems  # rows that could not be split; their cells are empty

    def take(self, rows: I64) -> "Block":
        places = enumerate(rows.tolist() if self.problems else ())
        problems = {at: self.problems[row] for at, row in places if row in self.problems}
        return Block({at: cells.take(rows) for at, cells in self.cells.items()}, self.raw[rows], problems)


@dataclass(frozen=True)
class Layout:
    names: list[str]  # as published; empty for a column with no name
    separator: str = ""
    skipped: int = 0  # lines before the data
    header_width: int = 0  # where a trailing separator makes it differ from the rows'
    units: Sequence[str] = ()  # of the first columns, if a row states them
    publisher: str = ""  # whose preset gave the rest
    zone: tzinfo | None = None
    defaults: Mapping[str, Any] = field(default_factory=dict)  # for field settings that are not set


class Sheet(Protocol):
    source: Source
    layout: Layout

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        """Every data row, with the cells of at least these columns."""

    def bytes_of(self, block: Block, row: int) -> bytes:
        """A row, for its dead letter."""


def text_of(cells: pa.Array, row: int) -> str:
    return texts_of(cells.slice(row, 1))[0]


def texts_of(cells: pa.Array) -> list[str]:
    return [cell.decode("utf-8", "replace") if cell else "" for cell in bytes_in(cells)]


def bytes_in(cells: pa.Array) -> list[bytes | None]:
    return cells.cast(pa.string()).view(pa.binary()).to_numpy(zero_copy_only=False).tolist()


def trimmed(cells: pa.Array) -> pa.Array:
    return pc.ascii_trim(cells.cast(pa.string()), ' \t"').fill_null("")
