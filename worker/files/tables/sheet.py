"""What CSV and Parquet have in common: named columns, read a block of cells at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa

from driftnest.schemas.dead_letters import Rejection
from driftnest.worker.files.chunks import Objects
from driftnest.worker.files.source import Source


@dataclass(frozen=True)
class Block:
    cells: dict[int, pa.Array]  # by column number
    raw: Objects  # each row's bytes, if the format has any
    problems: dict[int, Rejection]  # rows that could not be split; their cells are empty


class Sheet(Protocol):
    source: Source
    names: list[str]  # as published; empty for a column with no name
    separator: str | None
    states_utc: bool

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        """Every data row, with the cells of these columns."""

    def bytes_of(self, block: Block, row: int) -> bytes:
        """A row, for its dead letter."""


def text_of(cells: pa.Array, row: int) -> str:
    return texts_of(cells.slice(row, 1))[0]


def texts_of(cells: pa.Array) -> list[str]:
    return [cell.decode("utf-8", "replace") if cell else "" for cell in bytes_in(cells)]


def bytes_in(cells: pa.Array) -> list[bytes | None]:
    return cells.cast(pa.string()).view(pa.binary()).to_numpy(zero_copy_only=False).tolist()


def is_text(cells: pa.Array) -> bool:
    return pa.types.is_string(cells.type)
