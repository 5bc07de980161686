"""Saves a topic's committed records in the format of `kcat -J`."""

import contextlib
import gzip
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition

from driftnest.core.errors import DriftnestError
from driftnest.worker.files.kcat import format_line
from driftnest.worker.files.terminal import progress_bar
from driftnest.worker.files.topic import TIMEOUT_SECONDS, explained, partition_count
from driftnest.worker.kafka import clients
from driftnest.worker.kafka.check import check_connection
from driftnest.worker.settings.files import RecordSettings
from driftnest.worker.settings.kafka import KafkaSettings

_CONSUMER = {
    "enable.partition.eof": True,
    "fetch.wait.max.ms": 100,
    "fetch.queue.backoff.ms": 10,
    "queued.max.messages.kbytes": 2**14,
}


def record(kafka: KafkaSettings, settings: RecordSettings) -> int:
    """Returns how many records were saved. An interrupt is how a followed recording ends."""
    if settings.file.is_file() and settings.file.stat().st_size and not settings.overwrite:
        raise DriftnestError(f"{settings.file} exists. Name another file, or give --overwrite.")
    check_connection(kafka)
    count = 0
    with contextlib.closing(clients.consumer(kafka, _CONSUMER)) as consumer, explained(settings.topic):
        spans = _assign(consumer, settings.topic)
        ends = None if settings.follow else {partition: span.stop for partition, span in spans.items()}
        with (
            _opened(settings.file, settings.follow) as file,
            progress_bar((ends and sum(map(len, spans.values()))) or None, " records") as reach,
            contextlib.suppress(*[KeyboardInterrupt] * settings.follow),
        ):
            for messages in _batches(consumer, settings.topic, ends):
                file.write(b"".join(map(format_line, messages)))
                file.flush()
                count += len(messages)
                reach(count)
    return count


def _assign(consumer: Consumer, topic: str) -> dict[int, range]:
    """Start at the beginning of each partition, and give the offsets that each has now."""
    if not (count := partition_count(consumer, topic)):
        raise DriftnestError(f"There is no topic {topic!r}. Check its name, and the brokers.")
    partitions = [TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in range(count)]
    spans = {
        each.partition: range(*consumer.get_watermark_offsets(each, TIMEOUT_SECONDS)) for each in partitions
    }
    consumer.assign(partitions)
    return spans


def _batches(consumer: Consumer, topic: str, ends: dict[int, int] | None) -> Iterator[list[Any]]:
    """Messages up to each partition's end, or for ever if there are no `ends`."""
    unfinished, heard = set(ends or ()), time.monotonic()
    while ends is None or unfinished:
        messages, kept = consumer.consume(5000, 0.1), []
        for message in messages:
            partition, error = message.partition() or 0, message.error()
            if error and error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                continue  # Assigned partitions are read without the group.
            if error and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            if error or (ends and (message.offset() or 0) >= ends[partition]):
                unfinished.discard(partition)
            else:
                kept.append(message)
        if messages:
            heard = time.monotonic()
            yield kept
        elif ends and time.monotonic() - heard > TIMEOUT_SECONDS:
            raise DriftnestError(f"{topic} has sent nothing for {TIMEOUT_SECONDS} s. Check the brokers.")


@contextlib.contextmanager
def _opened(path: Path, endless: bool) -> Iterator[IO[bytes] | gzip.GzipFile]:
    """A recording that has an end gets its name only once it is whole."""
    if str(path) == "-":
        yield sys.stdout.buffer
        return
    in_place = endless or (path.exists() and not path.is_file())
    unfinished = path if in_place else path.with_name(f"{path.name}.unfinished")
    with gzip.open(unfinished, "wb", 3) if path.suffix == ".gz" else unfinished.open("wb") as file:
        yield file
    if not in_place:
        unfinished.replace(path)
