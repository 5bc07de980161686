"""Changes to aiokafka, so that it reads and writes records in bulk, and fences by group generation."""

import asyncio
import functools
import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import aiokafka.client
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, codec, errors
from aiokafka.client import CoordinationType
from aiokafka.cluster import ClusterMetadata
from aiokafka.consumer import fetcher
from aiokafka.producer import sender
from aiokafka.producer.message_accumulator import BatchBuilder
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.transaction import InitProducerIdRequest
from aiokafka.protocol.types import CompactArray, CompactString, Int16, Int32, Int64, Schema, TaggedFields

_CODECS = ("none", "gzip", "snappy", "lz4", "zstd")  # in the order of Kafka's own numbers
_COMPRESSION_LEVEL = 1
_UNLIMITED = 2**30
PIECE_BYTES = 2**22  # A Fetched ends with the producer's batch that takes it past this, decompressed.
_RECORD_OVERHEAD = 128
_KEY, _VALUE, _HEADERS = map(operator.attrgetter, ("key", "value", "headers"))


def install() -> None:
    """The worker's two clients are the only users of aiokafka in its process."""
    fetcher.PartitionRecords = _WholeFetch
    sender.TxnOffsetCommitRequest = _FencedCommitRequest
    # Otherwise a topic that is deleted comes back at once, with the broker's defaults.
    aiokafka.client.MetadataRequest = functools.partial(MetadataRequest, allow_auto_topic_creation=False)
    # aiokafka has no setting for the level, and its 9 for lz4 would cost more than labelling does.
    codec.zstd_encode.__defaults__ = codec.lz4_encode.__defaults__ = (_COMPRESSION_LEVEL,)


class Fetched(NamedTuple):
    """Every committed record of a partition from offset `start` up to `end`. There may be none."""

    start: int
    end: int
    records: list[Any]  # each has an offset, a key, a value and headers

    def slices(self, size: int) -> Iterator["Fetched"]:
        start = self.start
        for first in range(0, len(self.records) or 1, size):
            stop = first + size
            end = self.records[stop].offset if stop < len(self.records) else self.end
            yield Fetched(start, end, self.records[first:stop])
            start = end


class _WholeFetch(fetcher.PartitionRecords):
    """Yields a Fetched at a time, where aiokafka would take several Python calls over each record.

    A fetch is limited in its compressed bytes, so it is decompressed only as far as it is asked for.
    """

    next_fetch_offset: int

    def _unpack_records(self) -> Iterator[Fetched]:
        yield self._next_piece()
        while self._records.has_next():
            yield self._next_piece()

    def _next_piece(self) -> Fetched:
        start = end = self.next_fetch_offset
        records: list[Any] = []
        decompressed = 0
        while self._records.has_next() and decompressed < PIECE_BYTES:
            batch = self._records.next_batch()
            if not batch.validate_crc():
                raise errors.CorruptRecordException(f"{self._tp} fails its checksum after {end}")
            found = list(batch)
            if batch.producer_id is None:  # an old format, with no transactions and no stated end
                end, decompressed = found[-1].offset + 1, decompressed + _memory_of(found)
            else:
                end = batch.next_offset
                found = self._committed(batch, found)
                decompressed += _memory_of(found) if batch.compression_type else 0
            records += found
        if records and records[0].offset < start:
            records = [record for record in records if record.offset >= start]
        self.next_fetch_offset = max(start, end)
        return Fetched(start, self.next_fetch_offset, records)

    def _committed(self, batch: Any, records: list[Any]) -> list[Any]:
        self._consume_aborted_up_to(batch.next_offset - 1)
        if batch.is_control_batch:
            if records and fetcher.ControlRecord.parse(records[0].key) == fetcher.ABORT_MARKER:
                self._aborted_producers.discard(batch.producer_id)
            return []
        return [] if batch.is_transactional and batch.producer_id in self._aborted_producers else records


def _memory_of(records: list[Any]) -> int:
    headers = itertools.chain.from_iterable(
        itertools.chain.from_iterable(filter(None, map(_HEADERS, records)))
    )
    parts = itertools.chain(map(_KEY, records), map(_VALUE, records), headers)
    return sum(map(len, filter(None, parts))) + _RECORD_OVERHEAD * len(records)


def pace_fetches(consumer: AIOKafkaConsumer, least_bytes: int, most_seconds: float) -> None:
    """From the next fetch on, the broker answers once it has this much, or after this long."""
    consumer._fetcher._fetch_min_bytes = least_bytes
    consumer._fetcher._fetch_max_wait_ms = round(most_seconds * 1000)


class BulkBatch(BatchBuilder):
    """A batch for `send_batch`, filled with no Python call for each record. It has no size limit."""

    def __init__(self, compression: str) -> None:
        super().__init__(_UNLIMITED, _CODECS.index(compression), is_transactional=True)

    def extend(
        self,
        milliseconds: int,
        keys: Iterable[bytes | None],
        values: Sequence[bytes | None],
        headers: Sequence[list[Any]] = (),
    ) -> None:
        """`headers` has each record's, unless none has any."""
        first, self._relative_offset = self.record_count(), self.record_count() + len(values)
        times, each = itertools.repeat(milliseconds), headers or itertools.repeat(list[Any]())
        all(map(self._builder.append, range(first, self._relative_offset), times, keys, values, each))


class Membership(str):
    """A group's name, with the generation and member id under which some partitions were assigned.

    Given as the group of a transaction's offsets, it makes Kafka refuse them once the group has moved on.
    """

    generation: int
    member_id: str

    @classmethod
    def of(cls, consumer: AIOKafkaConsumer) -> Self:
        coordinator = consumer._coordinator
        membership = cls(coordinator.group_id)
        membership.generation, membership.member_id = coordinator.generation, coordinator.member_id
        return membership


def rejoin(consumer: AIOKafkaConsumer) -> None:
    consumer._client.force_metadata_update()
    consumer._coordinator.request_rejoin()


async def abort_transaction(producer: AIOKafkaProducer, transactional_id: str, timeout_seconds: int) -> None:
    """Abort whatever another transactional id has open, and fence its producer."""
    while True:
        try:
            node = await producer.client.coordinator_lookup(CoordinationType.TRANSACTION, transactional_id)
            request = InitProducerIdRequest(transactional_id, timeout_seconds * 1000)
            error = errors.for_code((await producer.client.send(node, request)).error_code)
            if error not in (errors.NoError, errors.ConcurrentTransactions):
                raise error(transactional_id)
            return
        except errors.KafkaError as error:
            if not error.retriable:
                raise
            await asyncio.sleep(0.1)


async def fresh_metadata(producer: AIOKafkaProducer, topics: Iterable[str]) -> ClusterMetadata:
    """From a request that is sent after this call. `force_metadata_update` may join an earlier one."""
    cluster = ClusterMetadata()
    while not await producer.client._metadata_update(cluster, list(topics)):
        await asyncio.sleep(0.1)
    return cluster


async def abandon(producer: AIOKafkaProducer) -> None:
    """Stop a producer at once. Its own `stop` waits for the sender, for as long as the broker is away."""
    task = producer._sender.sender_task
    while task and not task.done():
        task.cancel()
        await asyncio.sleep(0)
    await producer.client.close()
    await producer.stop()


_TEXT, _TAGS = CompactString("utf-8"), ("tags", TaggedFields)


class _FencedCommitResponse(Response):
    API_KEY, API_VERSION = 28, 3
    _PARTITIONS = CompactArray(("partition", Int32), ("error_code", Int16), _TAGS)
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("topics", CompactArray(("topic", _TEXT), ("partitions", _PARTITIONS), _TAGS)),
        _TAGS,
    )

    @property
    def errors(self) -> list[tuple[str, list[tuple[int, int]]]]:
        return [(topic, [each[:2] for each in partitions]) for topic, partitions, _ in self.topics]


class _FencedCommit(RequestStruct):
    """TxnOffsetCommit version 3 (KIP-447, Kafka 2.5). aiokafka has only version 0, which names no member."""

    API_KEY, API_VERSION, FLEXIBLE_VERSION, RESPONSE_TYPE = 28, 3, True, _FencedCommitResponse
    _PARTITIONS = CompactArray(
        ("partition", Int32), ("offset", Int64), ("leader_epoch", Int32), ("metadata", _TEXT), _TAGS
    )
    SCHEMA = Schema(
        ("transactional_id", _TEXT),
        ("group_id", _TEXT),
        ("producer_id", Int64),
        ("producer_epoch", Int16),
        ("generation_id", Int32),
        ("member_id", _TEXT),
        ("group_instance_id", _TEXT),
        ("topics", CompactArray(("topic", _TEXT), ("partitions", _PARTITIONS), _TAGS)),
        _TAGS,
    )


class _FencedCommitRequest(Request[_FencedCommit]):
    API_KEY = 28

    def __init__(self, *, group_id: Membership, topics: list[Any], **producer: Any) -> None:
        member = {"group_id": group_id, "generation_id": group_id.generation, "member_id": group_id.member_id}
        offsets: list[Any] = [
            (topic, [(partition, offset, -1, metadata, {}) for partition, offset, metadata in partitions], {})
            for topic, partitions in topics
        ]
        self._fields = producer | member | {"group_instance_id": None, "topics": offsets, "tags": {}}

    def build(self, request_struct_class: type[_FencedCommit]) -> _FencedCommit:
        return request_struct_class(**self._fields)
