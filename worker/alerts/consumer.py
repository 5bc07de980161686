"""Events from an app's topics, read as a member of a consumer group."""

import heapq
import logging
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import UTC
from typing import Any

import confluent_kafka
import orjson
from confluent_kafka import KafkaError, KafkaException

from driftnest.core.errors import DriftnestError
from driftnest.core.interface.batch import NO_TIME
from driftnest.core.settings import SECOND
from driftnest.schemas.events import Stream
from driftnest.schemas.times import parse_time
from driftnest.worker.kafka import clients
from driftnest.worker.kafka.topics import TopicPartition, topic_of
from driftnest.worker.settings.kafka import KafkaSettings

log = logging.getLogger(__name__)

POLL_SECONDS, TIMEOUT_SECONDS = 0.25, 30
_PROPERTIES = {
    "enable.partition.eof": True,
    "session.timeout.ms": 6000,  # so that a restart after a kill soon takes over
    "heartbeat.interval.ms": 1500,
    "topic.metadata.refresh.interval.ms": 3000,
}
_FORBIDDEN = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)
_TEXT_FIELDS = ("type", "event_id", "model", "summary")


@dataclass(frozen=True)
class EventRecord:
    """An event, and where it was read. Times are in seconds since 1970."""

    event: dict[str, Any]
    tp: TopicPartition
    offset: int
    written: float
    happened: float  # the event's own time, or `written` if it has none or a later one


class EventConsumer:
    """With no `group` it reads alone, and keeps its offsets only in memory.

    `on_assign` gets the partitions that this member takes on, each with the metadata last committed for it.
    """

    def __init__(
        self,
        kafka: KafkaSettings,
        app: str,
        types: Collection[str],
        group: str | None,
        skip_history: bool,
        on_assign: Callable[[dict[TopicPartition, str | None]], None] = lambda metadata_by_tp: None,
    ) -> None:
        streams: set[Stream] = {"clusters" if name.startswith("cluster.") else "drift" for name in types}
        self._topics = sorted(topic_of(app, stream) for stream in streams)
        self._group, self._resumes = group or f"{app}.watch-{uuid.uuid4().hex}", group is not None
        self._skip_history, self._on_assign, self._started = skip_history, on_assign, time.time()
        self._behind: set[TopicPartition] | None = None
        self._polled: dict[TopicPartition, list[EventRecord]] = {}
        self._read_to: dict[TopicPartition, int] = {}
        self.missing_topic: DriftnestError | None = None
        self._consumer = clients.consumer(kafka, {**_PROPERTIES, "group.id": self._group})
        self._consumer.subscribe(self._topics, on_assign=self._assigned, on_revoke=self._revoked)

    def close(self) -> None:
        self._consumer.close()

    @property
    def caught_up(self) -> bool:
        return self._behind == set() and not self.missing_topic

    def at_end(self, tp: TopicPartition) -> bool:
        return self._behind is not None and tp not in self._behind

    def poll(self) -> list[EventRecord]:
        """Each partition's events stay in their order, and partitions are merged by time."""
        polled = self._polled = defaultdict(list)
        deadline = time.monotonic() + POLL_SECONDS
        while (left := deadline - time.monotonic()) > 0:
            if (message := self._consumer.poll(left)) is None:
                break
            tp = TopicPartition(message.topic() or "", message.partition() or 0)
            if error := message.error():
                self._on_error(error, tp)
            elif record := _parse_record(message, tp):
                polled[tp].append(record)
        self._read_to |= {tp: run[-1].offset + 1 for tp, run in polled.items()}
        return list(heapq.merge(*polled.values(), key=lambda record: record.happened))

    def commit(self, tp: TopicPartition, offset: int, metadata: str = "") -> None:
        """If this fails, as it does in a rebalance, some events are only seen twice."""
        if not self._resumes:
            return
        try:
            self._consumer.commit(
                offsets=[confluent_kafka.TopicPartition(*tp, offset, metadata)], asynchronous=False
            )
        except KafkaException as error:
            log.warning("The place in %s[%s] was not saved (%s).", *tp, error.args[0].str())

    def _assigned(self, consumer: Any, positions: list[confluent_kafka.TopicPartition]) -> None:
        try:
            if self._resumes and positions:
                positions = consumer.committed(positions, TIMEOUT_SECONDS)
            for position in positions:
                tp = TopicPartition(position.topic, position.partition)
                if not self._resumes:  # A broker's restart or a new partition must not repeat the past.
                    position.offset = self._read_to.get(tp, position.offset)
                if position.offset < 0 and self._skip_history:
                    # Saved at once, or a restart would also skip what came in between.
                    position.offset = self._first_since_start(position)
                    self.commit(tp, position.offset)
        except KafkaException as error:
            raise DriftnestError(
                f"The place of group {self._group} cannot be read ({error.args[0].str()}). Try again."
            ) from None
        consumer.assign(positions)
        metadata_by_tp = {
            TopicPartition(position.topic, position.partition): position.metadata for position in positions
        }
        self._behind = set(metadata_by_tp)
        if {position.topic for position in positions} == set(self._topics):
            self.missing_topic = None
        self._on_assign(metadata_by_tp)

    def _first_since_start(self, position: confluent_kafka.TopicPartition) -> int:
        """Not simply the end: a partition may have been created, and written to, since we started."""
        end = self._consumer.get_watermark_offsets(position, TIMEOUT_SECONDS)[1]
        start = confluent_kafka.TopicPartition(
            position.topic, position.partition, round(self._started * 1000)
        )
        [found] = self._consumer.offsets_for_times([start], TIMEOUT_SECONDS)
        return found.offset if found.offset >= 0 else end

    def _revoked(self, _consumer: Any, _partitions: list[confluent_kafka.TopicPartition]) -> None:
        self._polled.clear()  # Their next owner reads them from the committed offset.
        self._behind = None
        self._on_assign({})

    def _on_error(self, error: KafkaError, tp: TopicPartition) -> None:
        if error.code() == KafkaError._PARTITION_EOF:
            self._behind = self._behind and self._behind - {tp}
        elif error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            self.missing_topic = DriftnestError(
                f"There is no topic {tp.topic} yet. Check app, and that its worker has started."
            )
        elif error.code() in _FORBIDDEN or error.fatal():
            raise DriftnestError(
                f"Kafka will not give the events ({error.str()}). "
                f"This login needs Read on {' and '.join(self._topics)}, and on the group {self._group}."
            )
        else:
            clients.log.warning("%s %s", error.name(), error.str())


def _parse_record(message: Any, tp: TopicPartition) -> EventRecord | None:
    written = message.timestamp()[1] / 1000
    try:
        event = orjson.loads(message.value())
        stamp = parse_time(event.get("time"), UTC)
        named = [event.get(name, "") for name in ("episode", "reverts")]
        if all(type(text) is str for text in [*named, *map(event.get, _TEXT_FIELDS)]):
            happened = written if stamp == NO_TIME else min(written, stamp / SECOND)
            return EventRecord(event, tp, message.offset(), written, happened)
    except (ValueError, OverflowError, AttributeError):
        pass
    log.warning("%s[%s]@%s is not a driftnest event, and is skipped.", *tp, message.offset())
    return None
