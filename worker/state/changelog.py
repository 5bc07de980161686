"""Reads the committed records of the state table's changelog."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from driftnest.worker.kafka import clients
from driftnest.worker.settings.kafka import KafkaSettings
from driftnest.worker.state.snapshots import Entries

TIMEOUT_SECONDS = 20
_READER = {"enable.partition.eof": True, "fetch.wait.max.ms": 20, "fetch.queue.backoff.ms": 10}


class OpenTransaction(Exception):
    """A transaction that has not ended hides what is to be read."""


def changelog_topic(app: str) -> str:
    return f"{app}.changelog"


def read_changelog(
    kafka: KafkaSettings, app: str, offset_ranges: Mapping[int, range]
) -> Iterator[tuple[int, Entries, int]]:
    """A partition, its next entries and the offset after them, until each partition's span is read.

    Entries from beyond a span's end may be among them.
    """
    behind = {partition for partition, offset_range in offset_ranges.items() if offset_range}
    if not behind:
        return
    with closing(clients.consumer(kafka, _READER | {"group.id": app})) as consumer:
        consumer.assign(
            [TopicPartition(changelog_topic(app), each, offset_ranges[each].start) for each in behind]
        )
        deadline = time.monotonic() + TIMEOUT_SECONDS
        blocked: set[int] = set()  # at an end short of the span's
        while behind:
            entries: dict[int, Entries] = defaultdict(dict)
            positions: dict[int, int] = {}
            for message in consumer.consume(200, 0.02):
                partition, offset, error = message.partition() or 0, message.offset() or 0, message.error()
                if error is None:
                    entries[partition][message.key() or b""] = message.value()
                elif error.code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(error)
                else:
                    blocked.add(partition)
                positions[partition] = offset + (error is None)
            for partition, position in positions.items():
                yield partition, entries[partition], position
                deadline = time.monotonic() + TIMEOUT_SECONDS
                if position >= offset_ranges[partition].stop:
                    behind.discard(partition)
            if time.monotonic() > deadline:
                if behind <= blocked:
                    raise OpenTransaction(f"{changelog_topic(app)}[{min(behind)}]")
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "the changelog stopped arriving"))
