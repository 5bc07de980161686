"""aiokafka's records, column by column."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from driftnest.schemas.records import Records

OFFSET, _KEY, _VALUE = map(operator.attrgetter, ("offset", "key", "value"))


class _LazyColumn(Sequence[Any]):
    """An attribute of each fetched record that few settings need, such as its headers."""

    def __init__(self, records: list[Any], name: str) -> None:
        self._records, self._read = records, operator.attrgetter(name)

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, row: Any) -> Any:
        found = self._records[row]
        return list(map(self._read, found)) if isinstance(row, slice) else self._read(found)

    def __iter__(self) -> Iterator[Any]:
        return map(self._read, self._records)


def records_of(fetched: list[Any], topic: str) -> Records:
    offsets = np.fromiter(map(OFFSET, fetched), np.int64, len(fetched))
    headers, timestamps = _LazyColumn(fetched, "headers"), _LazyColumn(fetched, "timestamp")
    return Records(offsets, list(map(_KEY, fetched)), list(map(_VALUE, fetched)), headers, topic, timestamps)
