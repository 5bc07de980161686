"""Compares what a read_committed consumer sees with a run in which nothing failed."""

import bisect
import hashlib
import itertools
import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any, NamedTuple, cast

import confluent_kafka
import numpy as np
from confluent_kafka import KafkaError, KafkaException

from benchmarks.rig.stage import Stage
from driftnest.core.errors import DriftnestError
from driftnest.schemas.commands import Command, Mute, Name, decode_control
from driftnest.schemas.documents import Parser, parse_json
from driftnest.schemas.records import Records
from driftnest.schemas.settings import PipelineSettings
from driftnest.worker.kafka import clients
from driftnest.worker.kafka.topics import TopicPartition, control_topic, output_topics, repartition_topic
from driftnest.worker.pipeline import Outputs, Pipeline
from driftnest.worker.pipeline.naming import name_cluster
from driftnest.worker.pipeline.regrouping import process_regrouped
from driftnest.worker.runtime.envelopes import unwrap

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


def journal(stage: Stage) -> dict[TopicPartition, list[tuple[int, Command]]]:
    """The commands that each partition applied, with the offset where it did."""
    entries, applied = {}, defaultdict(list)
    for message in itertools.chain.from_iterable(read(stage, control_topic(stage.app), 0)):
        with suppress(DriftnestError):
            entry = entries[message.offset()] = decode_control(message.value())
            if isinstance(entry, dict) and entry["type"] == "applied":
                command = cast(Command, entries[entry["command"]])
                applied[TopicPartition(entry["topic"], entry["partition"])].append((entry["offset"], command))
    return applied


def undisturbed(stage: Stage, settings: PipelineSettings, parse: Parser = parse_json) -> Run:
    """What one pipeline, in this process, makes of each partition of the first input topic.

    If that has been regrouped from the start, its repartition topic is read, and must not have been purged.
    """
    regrouped = repartition_topic(stage.app, stage.topic)
    found = stage.until(lambda: stage.admin.topics([stage.topic, regrouped, control_topic(stage.app)]))
    topic = regrouped if regrouped in found else stage.topic
    applied = journal(stage) if control_topic(stage.app) in found else {}
    for partition in range(found[topic].partitions):
        pipeline = Pipeline(settings, stage.topic, partition, parse=parse)
        for step in _in_order(
            read(stage, topic, partition), applied.get(TopicPartition(topic, partition), [])
        ):
            if isinstance(step, Mute):
                pipeline.mutes.add(step)
            elif isinstance(step, Name):
                entry = name_cluster(pipeline, step)
                yield entry.stream, partition, [(entry.key, entry.value, entry.headers(stage.app))]
            elif topic == regrouped:
                outputs = process_regrouped(pipeline, *unwrap(replace(step, topic=stage.topic)))
                yield from written(stage.app, pipeline, outputs)
            else:
                yield from written(stage.app, pipeline, pipeline.process(step))


def _in_order(
    batches: Iterator[list[Any]], applied: list[tuple[int, Command]]
) -> Iterator[Records | Command]:
    commands = deque(applied)
    for messages in batches:
        while messages:
            while commands and commands[0][0] <= messages[0].offset():
                yield commands.popleft()[1]
            before = commands[0][0] if commands else math.inf
            count = bisect.bisect_left(messages, before, key=lambda each: each.offset())
            yield as_records(messages[:count])
            messages = messages[count:]
    yield from (command for _, command in commands)


def misforwarded(stage: Stage) -> list[int]:
    """The input partitions whose records are not in the repartition topic once each, unchanged."""
    regrouped = repartition_topic(stage.app, stage.topic)
    balance = [0] * stage.partitions  # sums of hashes, which do not depend on order
    for partition in range(stage.until(lambda: stage.admin.topics([regrouped]))[regrouped].partitions):
        for messages in filter(None, read(stage, regrouped, partition)):
            records, partitions, offsets = unwrap(as_records(messages))
            for source, *record in zip(
                partitions.tolist(), offsets.tolist(), records.keys, records.values, strict=True
            ):
                balance[source] += hash(tuple(record))
    for partition in range(stage.partitions):
        for messages in read(stage, stage.topic, partition):
            balance[partition] -= sum(hash((each.offset(), each.key(), each.value())) for each in messages)
    return [partition for partition, total in enumerate(balance) if total]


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
