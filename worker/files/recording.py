"""A topic as `kcat -J` or `record` saved it."""

import contextlib
import dataclasses
import itertools
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from driftnest.core.interface.batch import NO_TIME
from driftnest.worker.files.chunks import TOPIC, Chunk, objects
from driftnest.worker.files.documents import JsonLines, filled_lines
from driftnest.worker.files.kcat import Recorded, parse_lines
from driftnest.worker.files.merging import by_time
from driftnest.worker.files.source import Source

_NOWHERE = Recorded([TOPIC], [0], [None], [None], [None], [None])
_PARTITION = re.compile(rb'"partition"\s*:\s*(\d{1,10})')


class Recording(JsonLines):
    """A damaged line becomes the value of a record, in the partition of the line before."""

    _takes_key_from_field = False  # Its records keep the keys they had.
    _has_event_times = False

    def chunks(self, timed: bool) -> Iterator[Chunk]:
        return self._interleaved() if timed else super().chunks(timed)

    def describe(self) -> list[str]:
        return ["A recording: keys, partitions and headers are kept.", *super().describe()]

    def partition_count(self) -> int:
        """Only lines that seem to name a higher partition need to be parsed."""
        highest = 0
        for lines in filled_lines(self.source):
            if max(map(int, set(_PARTITION.findall(b"".join(lines)))), default=0) > highest:
                highest = max(highest, *_recorded(lines, None).partitions)
        return highest + 1

    def _interleaved(self) -> Iterator[Chunk]:
        """A consumer gets long runs of one partition, so the partitions are separated and merged by time."""
        with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as resources:
            paths: dict[tuple[str, int], Path] = defaultdict(lambda: Path(folder, str(len(paths))))
            for lines, chunk in _read(self.source):
                for tp, rows in chunk.rows_by_partition().items():
                    with paths[tp].open("ab") as file:
                        file.writelines(lines[row] + b"\n" for row in rows)
            parts = [
                _read(Source(path, resources, len(paths)), stamped=True) for _, path in sorted(paths.items())
            ]
            yield from by_time([self._prepared((chunk for _, chunk in part), timed=True) for part in parts])

    def _with_times_and_keys(self, chunk: Chunk) -> Chunk:
        """Kafka's timestamps serve for records that have no times of their own."""
        timed = super()._with_times_and_keys(chunk)
        self._has_event_times |= bool(np.any(timed.times != NO_TIME))
        return timed if self._has_event_times else dataclasses.replace(timed, times=chunk.times)

    def _as_stored(self) -> Iterator[Chunk]:
        return (chunk for _, chunk in _read(self.source))


def _read(source: Source, stamped: bool = False) -> Iterator[tuple[list[bytes], Chunk]]:
    """Lines, and the records that they are. If `stamped`, these have Kafka's timestamps for times."""
    records = None
    for lines in filled_lines(source):
        records = _recorded(lines, records)
        chunk = Chunk(
            objects(records.values),
            objects(records.keys),
            records.times() if stamped else None,
            topics=objects(records.topics),
            partitions=np.array(records.partitions),
            headers=objects(records.headers) if any(records.headers) else None,
            timestamps=objects(ms if type(ms) is int and 0 < ms < 2**53 else None for ms in records.stamps),
        )
        yield lines, chunk


def _recorded(lines: list[bytes], before: Recorded | None) -> Recorded:
    if records := parse_lines(lines):
        return records
    found = [parse_lines([line]) for line in lines]
    near, rows = before or next(filter(None, found), _NOWHERE), []
    for line, record in zip(lines, found, strict=True):
        near = record or Recorded(
            near.topics[-1:], near.partitions[-1:], [None], [line], [None], near.stamps[-1:]
        )
        rows.append(near)
    return Recorded(*([*itertools.chain(*column)] for column in zip(*rows, strict=True)))
