"""Does to a recording of several partitions what a worker's repartition topic does."""

import functools
from collections import Counter
from dataclasses import replace

import numpy as np

from driftnest.core.compiled import I64
from driftnest.core.errors import DriftnestError
from driftnest.schemas.documents import Parser
from driftnest.schemas.settings import PipelineSettings
from driftnest.worker.files.chunks import Chunk
from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.pipeline.regrouping import Partitioner


class ChunkRegrouper:
    def __init__(self, settings: PipelineSettings, partitions: int, parse: Parser) -> None:
        width = 1 if settings.in_one_partition else partitions
        self._partitioner = functools.cache(lambda topic: Partitioner(settings, topic, width, parse))
        self._counts: Counter[TopicPartition] = Counter()

    def regroup(self, chunk: Chunk) -> tuple[Chunk, I64, I64]:
        """The records in their models' partitions, then the partition and offset that each had."""
        if chunk.partitions is None:
            raise DriftnestError(
                "A recording of several partitions is regrouped, which cannot be done beside other kinds "
                "of file. Run it by itself."
            )
        offsets, targets = np.zeros((2, len(chunk)), np.int64)
        for tp, rows in chunk.rows_by_partition().items():
            offsets[rows] = self._counts[tp] + np.arange(len(rows))
            self._counts[tp] += len(rows)
            targets[rows] = self._partitioner(tp.topic).routes(chunk[rows].records(offsets[rows])).targets
        # One that goes nowhere is rejected by any pipeline.
        return replace(chunk, partitions=targets.clip(0)), chunk.partitions, offsets
