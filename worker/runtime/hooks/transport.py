"""Faust's aiokafka driver, changed so that an agent gets one event for each fetched batch.

Faust drops events around a rebalance, and seeks on its own. So here it keeps no offsets:
before each fetch it asks the `FetchControl` for every partition's next offset.
"""

import asyncio
from collections.abc import AsyncIterator, Mapping
from typing import Any, Protocol

import aiokafka
from aiokafka import AIOKafkaConsumer
from aiokafka.errors import KafkaError, NoOffsetForPartitionError
from faust.transport import producer
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage

from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.runtime.hooks import client
from driftnest.worker.runtime.hooks.client import Fetched, Membership

_NEVER_MS = 2**31 - 1
_REBALANCE_MS = 60_000
_IDLE_FETCH_SECONDS = 0.5
_WORTHWHILE_BYTES = 2**18
_MAX_PIECES = 12  # of decompressed records, in memory at once


class FetchControl(Protocol):
    """The consumer's view of the worker. It finds one at `app.fetch_control`."""

    linger: float  # how long a busy partition's records may gather at the broker

    async def positions(self) -> Mapping[TopicPartition, int]:
        """The next offset of each partition that can take records, in the order to serve them."""

    async def delivered(self, batches: int) -> None:
        """Wait for the agents to take the round's batches."""

    def fetch_failed(self, error: KafkaError) -> None: ...


def connection(app: Any) -> dict[str, Any]:
    """Keyword arguments for an aiokafka client."""
    conf = app.conf
    return {
        "bootstrap_servers": driver.server_list(conf.broker, Transport.default_port),
        "client_id": conf.broker_client_id,
        **driver.credentials_to_aiokafka_auth(conf.broker_credentials),
    }


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    membership: Membership

    def _create_worker_consumer(self, transport: "Transport") -> AIOKafkaConsumer:
        conf, session_ms = self.app.conf, round(self.app.conf.broker_session_timeout * 1000)
        self._positions: dict[aiokafka.TopicPartition, int] = {}
        return AIOKafkaConsumer(
            **connection(self.app),
            group_id=conf.id,
            group_instance_id=conf.consumer_group_instance_id,
            partition_assignment_strategy=[self.app.assignor],
            isolation_level="read_committed",
            enable_auto_commit=False,
            auto_offset_reset="none",
            fetch_max_bytes=2**24,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(1000, session_ms // 4),
            rebalance_timeout_ms=_REBALANCE_MS,
            request_timeout_ms=_REBALANCE_MS + 5000,
            max_poll_interval_ms=_NEVER_MS,  # The watchdog ends a worker that stops polling.
            metadata_max_age_ms=10_000,
        )

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        self._positions.clear()
        self.membership = Membership.of(self._consumer)
        await super().on_partitions_assigned(assigned, generation_id)

    async def fetch(
        self, positions: Mapping[TopicPartition, int], linger: float
    ) -> dict[aiokafka.TopicPartition, list[Fetched]]:
        consumer = self._ensure_consumer()
        consumer._coordinator.check_errors()
        wanted = [each for each in consumer.assignment() if each in positions]
        for each in wanted:
            if self._positions.get(each) != positions[each]:
                consumer.seek(each, positions[each])
                self._positions[each] = positions[each]
        if not wanted:
            return {}
        try:
            fetched = await consumer.getmany(
                *wanted, timeout_ms=_IDLE_FETCH_SECONDS * 1000, max_records=_MAX_PIECES
            )
        except NoOffsetForPartitionError:  # A rebalance came between the seek and the fetch.
            self._positions.clear()
            return {}
        self._positions.update({each: pieces[-1].end for each, pieces in fetched.items()})
        client.pace_fetches(consumer, *((_WORTHWHILE_BYTES, linger) if fetched else (1, _IDLE_FETCH_SECONDS)))
        return fetched


class Consumer(driver.Consumer):
    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    @property
    def membership(self) -> Membership:
        """The group generation and member id of the latest assignment."""
        return self._thread.membership

    def rejoin(self) -> None:
        self._thread.thread_loop.call_soon_threadsafe(client.rejoin, self._thread._consumer)

    def end_offset(self, tp: TopicPartition) -> int | None:
        """The last stable offset, as of the last fetch."""
        try:
            return self._thread._consumer.last_stable_offset(aiokafka.TopicPartition(*tp))
        except (AssertionError, AttributeError):  # It has just been revoked.
            return None

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, ConsumerMessage]]:
        control: FetchControl = self.app.fetch_control
        positions = await control.positions()
        fetching = self._thread.fetch(positions, control.linger)
        try:
            fetched = await asyncio.wrap_future(
                asyncio.run_coroutine_threadsafe(fetching, self._thread.thread_loop)
            )
        except KafkaError as error:
            control.fetch_failed(error)
            await self.sleep(_IDLE_FETCH_SECONDS)
            return
        generation = self.app.consumer_generation_id
        batches = [(*tp, batch) for tp in positions for batch in fetched.get(tp, ())]
        for topic, partition, batch in batches:
            # The offset is constant because Faust drops an event whose offset is below one it has seen.
            message = ConsumerMessage(
                topic, partition, 0, 0.0, 0, None, None, batch, None, 0, 0, generation_id=generation
            )
            yield message.tp, message
        await control.delivered(len(batches))


class Transport(driver.Transport):
    Consumer = Consumer
    Producer = producer.Producer  # never started: Faust cannot put outputs in a transaction

    def __init__(self, *arguments: Any, **options: Any) -> None:
        client.install()
        super().__init__(*arguments, **options)
