"""Admin requests about an app's topics and offsets. Every call blocks, and may raise KafkaException."""

from collections.abc import Collection, Iterable, Mapping
from concurrent import futures
from contextlib import closing, suppress
from typing import Any, NamedTuple

import confluent_kafka
from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
)
from confluent_kafka.admin import ConfigResource, OffsetSpec, ResourceType

from driftnest.core.errors import DriftnestError, SnapshotError
from driftnest.worker.kafka import clients
from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.settings.kafka import KafkaSettings
from driftnest.worker.state.changelog import OpenTransaction, changelog_topic, read_changelog
from driftnest.worker.state.checkpoint import BlobRef, Checkpoint, checkpoint_key
from driftnest.worker.state.snapshots import Entries, SnapshotHead, Snapshots

TIMEOUT_SECONDS = 10
_QUICK_RETRIES = {"retry.backoff.ms": 20, "retry.backoff.max.ms": 200, "reconnect.backoff.max.ms": 1000}


class TopicInfo(NamedTuple):
    id: str
    partitions: int


class Progress(NamedTuple):
    """A partition's committed offset and checkpoint."""

    offset: int | None  # the group's, which an operator may have moved or deleted
    checkpoint: Checkpoint | None


class KafkaAdmin:
    def __init__(self, kafka: KafkaSettings, app: str) -> None:
        self.kafka, self.app = kafka, app
        self.changelog = changelog_topic(app)
        self.awaited = ""  # the input topics that it is waiting for, while it does
        self.reconnect()

    def reconnect(self) -> None:
        """Call this after a failure, as an admin client can keep asking a leader that has gone."""
        self.client = clients.admin(self.kafka, _QUICK_RETRIES)

    def result_of(self, future: futures.Future[Any]) -> Any:
        """Wait for a request's result. The client is polled meanwhile, so it can log and renew its login."""
        client = self.client
        for _ in range(2 * TIMEOUT_SECONDS):
            client.poll(0)
            if futures.wait([future], 1).done:
                return future.result()
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT))

    def topics(self, names: Iterable[str]) -> dict[str, TopicInfo]:
        """The id and partition count of each of these topics that exists."""
        found = {}
        asked = self.client.describe_topics(TopicCollection(list(names)), request_timeout=TIMEOUT_SECONDS)
        for name, future in asked.items():
            try:
                topic = self.result_of(future)
                found[name] = TopicInfo(str(topic.topic_id), len(topic.partitions))
            except KafkaException as failure:
                error = failure.args[0]
                if error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                    raise KafkaException(KafkaError(error.code(), f"{name}: {error.str()}")) from None
        return found

    def cleanup_policies(self, names: Iterable[str]) -> dict[str, str]:
        policies = {}
        resources = [ConfigResource(ResourceType.TOPIC, name) for name in names]
        asked = self.client.describe_configs(resources, request_timeout=TIMEOUT_SECONDS)
        for resource, future in asked.items():
            try:
                policies[resource.name] = self.result_of(future)["cleanup.policy"].value
            except KafkaException as failure:
                if failure.args[0].code() != KafkaError.TOPIC_AUTHORIZATION_FAILED:
                    raise
                raise DriftnestError(
                    f"This login may not read the cleanup.policy of {resource.name}, so the worker cannot "
                    "tell whether Kafka will keep what a recovery needs. Allow it DescribeConfigs on the "
                    f"input topics and on {self.changelog}."
                ) from None
        return policies

    def offset_ranges(self, tps: Collection[TopicPartition]) -> dict[TopicPartition, range]:
        """The offsets that each partition holds, those of open transactions included."""
        starts, ends = (
            self._offsets(tps, OffsetSpec.earliest()),
            self._offsets(tps, OffsetSpec.latest()),
        )
        return {tp: range(starts[tp], ends[tp]) for tp in tps}

    def changelog_ranges(self, tps: Iterable[TopicPartition]) -> dict[int, range]:
        """The offsets in each existing changelog partition that serves these input partitions."""
        count = sum(topic.partitions for topic in self.topics([self.changelog]).values())
        offset_ranges = self.offset_ranges(
            {TopicPartition(self.changelog, tp.partition) for tp in tps if tp.partition < count}
        )
        return {tp.partition: offset_range for tp, offset_range in offset_ranges.items()}

    def progress(self, tps: Collection[TopicPartition]) -> dict[TopicPartition, Progress]:
        """Where the group's offset carries no checkpoint, the last one in the changelog is used."""
        progress = self._committed(tps)
        copies = self.changelog_checkpoints([tp for tp in tps if progress[tp].checkpoint is None])
        return progress | {tp: Progress(progress[tp].offset, each) for tp, each in copies.items()}

    def changelog_checkpoints(
        self, tps: Collection[TopicPartition]
    ) -> dict[TopicPartition, Checkpoint | None]:
        found = {}
        for partition, entries, _ in read_changelog(self.kafka, self.app, self.changelog_ranges(tps)):
            for tp in tps:
                if tp.partition == partition and (text := entries.get(checkpoint_key(tp.topic))):
                    found[tp] = Checkpoint.decode(text)
        return found

    def has_records(self, tp: TopicPartition, start: int) -> bool:
        """Whether any committed record lies at or after this offset."""
        properties = {"group.id": self.app, "enable.partition.eof": True, "fetch.wait.max.ms": 20}
        with closing(clients.consumer(self.kafka, properties)) as reader:
            reader.assign([confluent_kafka.TopicPartition(*tp, start)])
            message = reader.poll(TIMEOUT_SECONDS)
        error = KafkaError(KafkaError._TIMED_OUT) if message is None else message.error()
        if error and error.code() != KafkaError._PARTITION_EOF:
            raise KafkaException(error)
        return error is None

    def stored_head(self, tp: TopicPartition, blob: BlobRef) -> SnapshotHead:
        """A snapshot's head, read from the changelog. Raises SnapshotError if it is not there."""
        available = self.changelog_ranges([tp])[tp.partition]
        wanted = {tp.partition: range(max(blob.min_offset, available.start), available.stop)}
        pieces: Entries = {}
        snapshots = Snapshots(tp.topic, pieces.get)
        for _, entries, _ in read_changelog(self.kafka, self.app, wanted):
            pieces.update({key: value for key, value in entries.items() if snapshots.is_head(key)})
            with suppress(SnapshotError):
                return snapshots.head(blob)
        return snapshots.head(blob)

    def last_committed(self, tps: Collection[TopicPartition]) -> dict[TopicPartition, Progress]:
        """The group's offsets, without waiting for transactions that are about to move them."""
        if not tps:
            return {}
        with closing(self.offset_reader(stable=False)) as reader:
            return read_offsets(reader, tps)

    def purge(self, before: Mapping[TopicPartition, int]) -> None:
        """Delete each partition's records before an offset."""
        offsets = [confluent_kafka.TopicPartition(*tp, offset) for tp, offset in before.items()]
        for future in self.client.delete_records(offsets, request_timeout=TIMEOUT_SECONDS).values():
            self.result_of(future)

    def members(self) -> int:
        asked = self.client.describe_consumer_groups([self.app], request_timeout=TIMEOUT_SECONDS)
        return len(self.result_of(asked[self.app]).members)

    def overwrite(self, checkpoints: Mapping[TopicPartition, Checkpoint]) -> None:
        """Set the group's offsets and their checkpoints. Kafka refuses while the group has members."""
        offsets = [
            confluent_kafka.TopicPartition(*tp, each.offset, each.encode())
            for tp, each in checkpoints.items()
        ]
        request = [ConsumerGroupTopicPartitions(self.app, offsets)]
        asked = self.client.alter_consumer_group_offsets(request, request_timeout=TIMEOUT_SECONDS)
        for each in self.result_of(asked[self.app]).topic_partitions:
            if each.error:
                raise KafkaException(each.error)

    def offset_reader(self, stable: bool) -> Consumer:
        """A client to read the group's offsets. If `stable`, it waits for transactions that commit them.

        The admin client could ask too, but crashes the process when the group's coordinator has moved.
        """
        isolation = "read_committed" if stable else "read_uncommitted"
        return clients.consumer(
            self.kafka, _QUICK_RETRIES | {"group.id": self.app, "isolation.level": isolation}
        )

    def _committed(self, tps: Collection[TopicPartition]) -> dict[TopicPartition, Progress]:
        with suppress(KafkaException), closing(self.offset_reader(stable=True)) as reader:
            return read_offsets(reader, tps)
        self.last_committed(tps)  # Any other cause of that failure shows here again.
        raise OpenTransaction(f"the offsets of the group {self.app}")

    def _offsets(self, tps: Collection[TopicPartition], which: OffsetSpec) -> dict[TopicPartition, int]:
        if not tps:
            return {}
        asked = self.client.list_offsets(
            {confluent_kafka.TopicPartition(*tp): which for tp in tps},
            isolation_level=IsolationLevel.READ_UNCOMMITTED,
            request_timeout=TIMEOUT_SECONDS,
        )
        return {
            TopicPartition(each.topic, each.partition): self.result_of(future).offset
            for each, future in asked.items()
        }


def read_offsets(reader: Consumer, tps: Iterable[TopicPartition]) -> dict[TopicPartition, Progress]:
    offsets = reader.committed([confluent_kafka.TopicPartition(*tp) for tp in tps], TIMEOUT_SECONDS)
    return {TopicPartition(each.topic, each.partition): _progress_of(each) for each in offsets}


def _progress_of(committed: confluent_kafka.TopicPartition) -> Progress:
    if committed.error:
        raise KafkaException(committed.error)
    offset = committed.offset if committed.offset >= 0 else None
    try:
        return Progress(offset, Checkpoint.decode(committed.metadata))
    except UnicodeDecodeError:  # Another program's metadata.
        return Progress(offset, None)
