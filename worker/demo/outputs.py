"""Reads back from Kafka what the worker wrote: its outputs, and its models as it last stored them."""

import functools
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import IO, Any

import confluent_kafka
import numpy as np
import orjson
from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException

from driftnest.core.interface.batch import STATUS_NAMES
from driftnest.schemas.dead_letters import DeadLetter
from driftnest.schemas.events import Message, Stream
from driftnest.worker.files.chunks import TOPIC
from driftnest.worker.files.summary import Summary
from driftnest.worker.kafka import clients
from driftnest.worker.kafka.topics import TopicPartition, topic_of
from driftnest.worker.pipeline import Pipeline
from driftnest.worker.runtime.admin import KafkaAdmin
from driftnest.worker.state.changelog import read_changelog
from driftnest.worker.state.snapshots import Entries, Snapshots

_BATCH, _POLL_SECONDS = 10_000, 0.02
_READER = {"enable.partition.eof": True, "fetch.wait.max.ms": 20, "fetch.queue.backoff.ms": 10}


def collect_outputs(
    admin: KafkaAdmin, tps: list[TopicPartition], files: Mapping[Stream, IO[bytes]], summary: Summary
) -> None:
    """Write each output topic to its file, as `run` would have, and count it into the summary."""
    for stream, file in files.items():
        for records in _read(admin, topic_of(admin.app, stream), len(tps)):
            if stream == "dead-letters":
                file.writelines(_dead_letter_line(record, summary) for record in records)
                continue
            file.writelines(record.value() + b"\n" for record in records)
            bodies = [orjson.loads(record.value()) for record in records]
            if stream == "assignments":
                statuses = np.array([STATUS_NAMES.index(body["status"]) for body in bodies], np.int64)
                summary.count(statuses, sum("late" in body for body in bodies))
            else:
                for body in bodies:
                    summary.count_event(Message(stream, None, body))


def model_partitions(admin: KafkaAdmin, tps: list[TopicPartition]) -> list[TopicPartition]:
    """Those of the input, or of its repartition topic if it has one."""
    checkpoint = admin.progress(tps[:1])[tps[0]].checkpoint
    return (checkpoint and checkpoint.forwarded_to(admin.app, TOPIC)) or tps


def stored_pipelines(admin: KafkaAdmin, tps: list[TopicPartition]) -> list[Pipeline]:
    """Of a worker that has stopped cleanly, so that its snapshots are up to date."""
    tables: dict[int, Entries] = {tp.partition: {} for tp in tps}
    for partition, entries, _ in read_changelog(admin.kafka, admin.app, admin.changelog_ranges(tps)):
        tables[partition].update(entries)
    pipelines = []
    for tp, (_, checkpoint) in sorted(admin.progress(model_partitions(admin, tps)).items()):
        if checkpoint and checkpoint.snapshot:
            snapshots = Snapshots(TOPIC, tables[tp.partition].get)
            head = snapshots.head(checkpoint.snapshot)
            pipelines.append(Pipeline.restore(head.pipeline, functools.partial(snapshots.model, head)))
    return pipelines


def _read(admin: KafkaAdmin, topic: str, partitions: int) -> Iterator[list[Any]]:
    with closing(clients.consumer(admin.kafka, _READER)) as consumer:
        behind = set(range(partitions))
        consumer.assign([confluent_kafka.TopicPartition(topic, each, OFFSET_BEGINNING) for each in behind])
        while behind:
            messages = consumer.consume(_BATCH, _POLL_SECONDS)
            for message in messages:
                if error := message.error():
                    if error.code() != KafkaError._PARTITION_EOF:
                        raise KafkaException(error)
                    behind.discard(message.partition() or 0)
            yield [message for message in messages if not message.error()]


def _dead_letter_line(record: Any, summary: Summary) -> bytes:
    letter = DeadLetter.from_record(record.key(), record.value(), record.headers())
    summary.reject(letter)
    return letter.as_line(TOPIC, record.partition())
