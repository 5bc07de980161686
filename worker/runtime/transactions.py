"""One transactional producer for all of a worker's partitions."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from typing import Any

import aiokafka
from aiokafka import AIOKafkaProducer, OffsetAndMetadata, errors

from driftnest.core.errors import DriftnestError
from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.runtime.hooks.client import (
    BulkBatch,
    Membership,
    abandon,
    abort_transaction,
    fresh_metadata,
)
from driftnest.worker.runtime.outbox import Outbox

REQUEST_TIMEOUT_SECONDS = 30  # for Kafka's next answer
TRANSACTION_TIMEOUT_SECONDS = 300  # for a whole transaction, which may carry gigabytes of models


def transactional_id(app: str, tp: TopicPartition) -> str:
    return f"{app}.{tp.topic}.{tp.partition}"


class Transactions:
    """After any failure it cannot be used again, and the last commit may or may not have succeeded."""

    def __init__(self, producer: AIOKafkaProducer, membership: Membership) -> None:
        self._producer, self._membership = producer, membership

    async def commit(self, outbox: Outbox) -> dict[TopicPartition, int]:
        """Returns the offset after the last record written, for each partition written to.

        The offsets go first: a worker that has lost its partitions is then refused before it writes
        anything that readers would have to wait for.
        """
        # confluent-kafka reads metadata as a C string, and would run past one that has no NUL.
        offsets = {
            aiokafka.TopicPartition(*tp): OffsetAndMetadata(checkpoint.offset, checkpoint.encode() + "\0")
            for tp, checkpoint in outbox.checkpoints.items()
        }
        batches = outbox.batches()
        async with asyncio.timeout(REQUEST_TIMEOUT_SECONDS) as deadline:
            await self._producer.begin_transaction()
            await self._producer.send_offsets_to_transaction(offsets, self._membership)
            sending = [asyncio.create_task(self._send(*each, deadline)) for each in batches.items()]
            try:
                ends = await asyncio.gather(*sending)
            finally:
                for task in sending:
                    task.cancel()
            await self._producer.commit_transaction()
        return dict(zip(batches, ends, strict=True))

    async def partition_counts(self, topics: Collection[str]) -> dict[str, int]:
        """As a broker has them now."""
        if not topics:
            return {}
        async with asyncio.timeout(REQUEST_TIMEOUT_SECONDS):
            cluster = await fresh_metadata(self._producer, topics)
        return {topic: len(cluster.partitions_for_topic(topic) or ()) for topic in topics}

    async def _send(
        self, target: TopicPartition, batches: Iterable[BulkBatch], deadline: asyncio.Timeout
    ) -> int:
        end = 0
        for batch in batches:
            try:
                written = await (
                    await self._producer.send_batch(batch, target.topic, partition=target.partition)
                )
            except (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError):
                raise DriftnestError(
                    f"{target.topic} refused a batch of {batch.size()} bytes as too large. Nothing is lost: "
                    "raise the topic's max.message.bytes above that, and start the worker again."
                ) from None
            end = max(end, written.offset + batch.record_count())
            if not deadline.expired():
                deadline.reschedule(asyncio.get_running_loop().time() + REQUEST_TIMEOUT_SECONDS)
        return end


@contextlib.asynccontextmanager
async def fenced(
    connection: dict[str, Any], membership: Membership, tps: Sequence[TopicPartition]
) -> AsyncIterator[Transactions]:
    """Abort what earlier owners of these partitions left open, and open a producer.

    A worker uses the transactional id of its first partition. So whichever ids were in use before a
    rebalance, each is aborted at once, and no reader waits for a transaction to time out.
    """
    own, *others = (transactional_id(membership, tp) for tp in sorted(tps))
    producer = AIOKafkaProducer(
        **connection,
        transactional_id=own,
        transaction_timeout_ms=TRANSACTION_TIMEOUT_SECONDS * 1000,
        retry_backoff_ms=20,
    )
    try:
        async with asyncio.timeout(REQUEST_TIMEOUT_SECONDS):
            await producer.start()
            await asyncio.gather(
                *(abort_transaction(producer, each, TRANSACTION_TIMEOUT_SECONDS) for each in others)
            )
        yield Transactions(producer, membership)
    finally:
        await abandon(producer)
