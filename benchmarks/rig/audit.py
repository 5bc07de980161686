"""Compares what a read_committed consumer sees with a run in which nothing failed."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any, NamedTuple

import confluent_kafka
import numpy as np
from confluent_kafka import KafkaError, KafkaException

from benchmarks.rig.stage import Stage
from driftnest.schemas.documents import Parser, parse_json
from driftnest.schemas.records import Records
from driftnest.schemas.settings import PipelineSettings
from driftnest.worker.kafka import clients
from driftnest.worker.kafka.topics import TopicPartition, output_topics
from driftnest.worker.pipeline import Outputs, Pipeline

Record = tuple[bytes | None, bytes | None, Any]  # key, value and headers
Run = Iterator[tuple[str, int, list[Record]]]  # a stream, a partition and its next records


class Tally(NamedTuple):
    records: int
    sha256: str


def read(stage: Stage, topic: str, partition: int) -> Iterator[list[Any]]:
    """Everything in a partition that is committed, once its open transactions have ended."""
    span = stage.until(lambda: stage.admin.offset_ranges([TopicPartition(topic, partition)]))[
        TopicPartition(topic, partition)
    ]
    if not span:
        return
    properties = {"enable.partition.eof": True, "fetch.wait.max.ms": 10, "fetch.queue.backoff.ms": 10}
    with closing(clients.consumer(stage.kafka, properties)) as consumer:
        consumer.assign([confluent_kafka.TopicPartition(topic, partition, span.start)])
        while True:
            messages = stage.until(lambda: consumer.consume(5000, 0.01))
            yield [each for each in messages if each.error() is None]
            for each in messages:
                if (error := each.error()) and error.code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(error)
            if (messages[-1].offset() or 0) + (not messages[-1].error()) >= span.stop:
                return


def as_records(messages: list[Any]) -> Records:
    offsets = np.array([each.offset() for each in messages], np.int64)
    keys, values = [each.key() for each in messages], [each.value() for each in messages]
    return Records(
        offsets,
        keys,
        values,
        [each.headers() for each in messages],
        messages[0].topic(),
        [each.timestamp()[1] for each in messages],
    )


def committed(stage: Stage) -> Run:
    for stream, topic in output_topics(stage.app).items():
        for partition in range(stage.partitions):
            for messages in read(stage, topic, partition):
                yield stream, partition, [(each.key(), each.value(), each.headers()) for each in messages]


def undisturbed(stage: Stage, settings: PipelineSettings, parse: Parser = parse_json) -> Run:
    """What one pipeline, in this process, makes of each partition of the first input topic."""
    for partition in range(stage.partitions):
        pipeline = Pipeline(settings, stage.topic, partition, parse=parse)
        for messages in filter(None, read(stage, stage.topic, partition)):
            yield from written(stage.app, pipeline, pipeline.process(as_records(messages)))


def written(app: str, pipeline: Pipeline, outputs: Outputs) -> Run:
    values, partition = outputs.assignments.split(), pipeline.partition
    keys = outputs.keys or [None] * len(values)
    yield "assignments", partition, [(key, value, None) for key, value in zip(keys, values, strict=True)]
    for message in outputs.messages:
        yield message.stream, partition, [(message.key, message.value, message.headers(app))]
    yield (
        "dead-letters",
        partition,
        [each.as_record(pipeline.topic, partition) for each in outputs.dead_letters],
    )


def tally(run: Iterable[tuple[str, int, list[Record]]]) -> dict[tuple[str, int], Tally]:
    """Equal tallies mean the same records, byte for byte, in the same order."""
    counts: dict[tuple[str, int], int] = defaultdict(int)
    hashes: dict[tuple[str, int], Any] = defaultdict(hashlib.sha256)
    for stream, partition, records in run:
        counts[stream, partition] += len(records)
        hashes[stream, partition].update("".join(map(repr, records)).encode())
    return {lane: Tally(count, hashes[lane].hexdigest()) for lane, count in counts.items() if count}
