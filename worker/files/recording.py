"""A topic as `kcat -J` or `record` saved it."""

import contextlib
import dataclasses
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from driftnest.core.batch import NO_TIME
from driftnest.worker.files.chunks import TOPIC, Chunk, objects
from driftnest.worker.files.documents import JsonLines, filled_lines
from driftnest.worker.files.kcat import Recorded, parse_line
from driftnest.worker.files.merging import by_time
from driftnest.worker.files.source import Source


class Recording(JsonLines):
    """A damaged line stands for itself, in the partition of the line before."""

    _takes_key_from_field = False  # Its records keep the keys they had.
    _has_event_times = False
    _latest = Recorded(TOPIC, 0, None, None, None, NO_TIME)

    def chunks(self, timed: bool) -> Iterator[Chunk]:
        return self._interleaved() if timed else super().chunks(timed)

    def describe(self) -> list[str]:
        return ["A recording: keys, partitions and headers are kept.", *super().describe()]

    def partition_count(self) -> int:
        return 1 + max(partition for chunk in self._as_stored() for _, partition in chunk.rows_by_partition())

    def _interleaved(self) -> Iterator[Chunk]:
        """A consumer gets long runs of one partition, so the partitions are parted and merged by time."""
        with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as resources:
            paths: dict[tuple[str, int], Path] = defaultdict(lambda: Path(folder, str(len(paths))))
            for lines in filled_lines(self.source):
                for place, rows in self._chunk(lines).rows_by_partition().items():
                    with paths[place].open("ab") as file:
                        file.writelines(lines[row] + b"\n" for row in rows)
            parts = [filled_lines(Source(path, resources, len(paths))) for path in paths.values()]
            yield from by_time([self._prepared(map(self._chunk, part), timed=True) for part in parts])

    def _with_times_and_keys(self, chunk: Chunk) -> Chunk:
        """Kafka's timestamps serve for records that have no times of their own."""
        timed = super()._with_times_and_keys(chunk)
        self._has_event_times |= bool(np.any(timed.times != NO_TIME))
        return timed if self._has_event_times else dataclasses.replace(timed, times=chunk.times)

    def _chunk(self, lines: list[bytes]) -> Chunk:
        records: list[Any] = [*map(parse_line, lines)]
        if None in records:
            near = next(filter(None, records), self._latest)
            for at, record in enumerate(records):
                records[at] = near = record or near._replace(key=None, value=lines[at], headers=None)
        self._latest = records[-1]
        topics, partitions, keys, values, headers, times = zip(*records, strict=True)
        return Chunk(
            objects(values),
            objects(keys),
            np.array(times),
            topics=objects(topics),
            partitions=np.array(partitions),
            headers=objects(headers) if any(headers) else None,
        )
