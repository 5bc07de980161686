"""Sends input files to a topic. Records get the time of sending, or retention could delete them at once."""

import functools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from confluent_kafka import KafkaError, KafkaException

from driftnest.core.errors import DriftnestError
from driftnest.core.interface.batch import NO_TIME
from driftnest.core.settings import SECOND
from driftnest.schemas.settings import KAFKA_TIME
from driftnest.worker.files.chunks import Chunk, listed
from driftnest.worker.files.inputs import InputFiles
from driftnest.worker.files.payloads import as_values
from driftnest.worker.files.topic import TIMEOUT_SECONDS, ensure_topic
from driftnest.worker.kafka import clients
from driftnest.worker.kafka.check import check_connection
from driftnest.worker.settings.files import ReplaySettings
from driftnest.worker.settings.kafka import KafkaSettings

BY_KEY = -1  # in place of a partition

_PRODUCER = {
    "compression.type": "lz4",
    "linger.ms": 20,
    "delivery.report.only.error": True,
    "enable.gapless.guarantee": True,
    "message.timeout.ms": 4000 * TIMEOUT_SECONDS,
    "message.max.bytes": 2**26,  # The topic's own limit is the one that counts.
    "queue.buffering.max.kbytes": 2**16,
}


@dataclass
class Sent:
    records: int = 0
    bad_rows: int = 0  # of tables, among the records


def replay(inputs: InputFiles, kafka: KafkaSettings, settings: ReplaySettings, quiet: bool = False) -> Sent:
    """Returns once the brokers have every record."""
    check_connection(kafka)
    needed = inputs.partition_count()
    if (present := ensure_topic(kafka, settings.topic, max(needed, settings.partitions))) < needed:
        raise DriftnestError(
            f"The records need {needed} partitions, but {settings.topic} has {present}. "
            "Replay to a new topic."
        )
    sender, sent = (
        _Sender(kafka, settings.topic, keeps_timestamps=inputs.fields.time == (KAFKA_TIME,)),
        Sent(),
    )
    chunks = inputs.chunks(timed=bool(settings.speed) or inputs.hides_keys, quiet=quiet)
    for chunk in paced(chunks, settings.speed, sender.wait) if settings.speed else chunks:
        sender.send(chunk, as_values(chunk, inputs.features))
        sent.records += len(chunk)
        sent.bad_rows += int((~chunk.good()).sum())
    sender.finish()
    return sent


def paced(
    chunks: Iterator[Chunk],
    speed: float,
    wait: Callable[[float], None],
    now: Callable[[], float] = time.monotonic,
) -> Iterator[Chunk]:
    """The records, each when it is due. One with no time, or an old one, follows the one before."""
    start, first, latest = now(), None, NO_TIME
    for chunk in chunks:
        assert chunk.times is not None
        times = np.maximum.accumulate(np.maximum(chunk.times, latest))
        if (latest := times[-1]) == NO_TIME:
            raise DriftnestError("speed is set, but the records have no times. Name them with --time.")
        first = times[times != NO_TIME][0] if first is None else first
        due, done = (np.maximum(times, first) - first) / SECOND / speed, 0
        while done < len(chunk):
            wait(max(0.0, start + due[done] - now()))
            reached = max(done + 1, int(np.searchsorted(due, now() - start, "right")))
            yield chunk[done:reached]
            done = reached


class _Sender:
    def __init__(self, kafka: KafkaSettings, topic: str, keeps_timestamps: bool) -> None:
        self._topic, self._keeps_timestamps = topic, keeps_timestamps
        self._failures: list[KafkaError] = []
        report = {"on_delivery": lambda error, _: self._failures.append(error)}
        self._producer = clients.producer(kafka, _PRODUCER | report)

    def send(self, chunk: Chunk, values: list[Any]) -> None:
        """A row without a key goes to partition 0, which keeps a table in order."""
        keys = listed(chunk.keys) or [None] * len(chunk)
        if chunk.partitions is None:
            partitions = [0 if key is None else BY_KEY for key in keys]
        else:
            partitions = chunk.partitions.tolist()
        produce = functools.partial(self._producer.produce, self._topic)
        headers = listed(chunk.headers) or [None] * len(chunk)
        stamps = listed(chunk.timestamps) if self._keeps_timestamps else None
        for value, key, partition, extra, stamp in zip(
            values, keys, partitions, headers, stamps or [0] * len(chunk), strict=True
        ):
            while True:
                try:
                    if extra or stamp:
                        produce(value, key, partition, headers=extra, timestamp=stamp or 0)
                    else:
                        produce(value, key, partition)
                    break
                except BufferError:
                    self.wait(0.02)
                except KafkaException as error:
                    raise self._failure(error.args[0]) from None
        self.wait(0)

    def wait(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while True:
            try:
                self._producer.poll(min(max(0, end - time.monotonic()), 0.2))
            except KafkaException as error:
                raise self._failure(error.args[0]) from None
            if self._failures:
                raise self._failure(self._failures[0])
            if time.monotonic() >= end:
                return

    def finish(self) -> None:
        while len(self._producer):
            self.wait(0.01)
        self.wait(0)

    def _failure(self, error: KafkaError) -> DriftnestError:
        error = self._failures[0] if self._failures else error
        too_large = "too large" in error.str().lower()
        remedy = (
            "Raise the topic's max.message.bytes" if too_large else "Check the brokers and your rights to it"
        )
        return DriftnestError(
            f"A record could not be sent to {self._topic} ({error.str()}); earlier ones may be there. "
            f"{remedy}, then replay to a new topic."
        )
