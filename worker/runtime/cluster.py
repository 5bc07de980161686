"""Questions to Kafka about an app's topics and offsets. Every call blocks, and may raise KafkaException."""

from collections.abc import Collection, Iterable, Mapping
from concurrent import futures
from contextlib import closing, suppress
from typing import Any, NamedTuple

from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import ConfigResource, OffsetSpec, ResourceType

from driftnest.worker.kafka import clients
from driftnest.worker.settings.kafka import KafkaSettings
from driftnest.worker.state.changelog import OpenTransaction, changelog_topic, read_changelog
from driftnest.worker.state.checkpoint import Checkpoint, Place, checkpoint_key

PATIENCE_SECONDS = 10
_QUICK_RETRIES = {"retry.backoff.ms": 20, "retry.backoff.max.ms": 200, "reconnect.backoff.max.ms": 1000}


class Topic(NamedTuple):
    id: str
    partitions: int


class Progress(NamedTuple):
    """What Kafka remembers of a partition."""

    offset: int | None  # the group's, which an operator may have moved or deleted
    checkpoint: Checkpoint | None


class Cluster:
    def __init__(self, kafka: KafkaSettings, app: str) -> None:
        self.kafka, self.app = kafka, app
        self.changelog = changelog_topic(app)
        self.reconnect()

    def reconnect(self) -> None:
        """For after a failure. An admin client can go on asking a leader that has gone."""
        self.admin = clients.admin(self.kafka, _QUICK_RETRIES)

    def answer(self, future: futures.Future[Any]) -> Any:
        """Polling lets the client log, and renew its login."""
        admin = self.admin
        for _ in range(2 * PATIENCE_SECONDS):
            admin.poll(0)
            if futures.wait([future], 1).done:
                return future.result()
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT))

    def topics(self, names: Iterable[str]) -> dict[str, Topic]:
        """Those that exist."""
        found = {}
        asked = self.admin.describe_topics(TopicCollection(list(names)), request_timeout=PATIENCE_SECONDS)
        for name, future in asked.items():
            try:
                topic = self.answer(future)
                found[name] = Topic(str(topic.topic_id), len(topic.partitions))
            except KafkaException as failure:
                error = failure.args[0]
                if error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                    raise KafkaException(KafkaError(error.code(), f"{name}: {error.str()}")) from None
        return found

    def cleanup_policies(self, names: Iterable[str]) -> dict[str, str]:
        """Of those topics whose configuration this login may read."""
        policies = {}
        resources = [ConfigResource(ResourceType.TOPIC, name) for name in names]
        for resource, future in self.admin.describe_configs(
            resources, request_timeout=PATIENCE_SECONDS
        ).items():
            try:
                policies[resource.name] = self.answer(future)["cleanup.policy"].value
            except KafkaException as failure:
                if failure.args[0].code() != KafkaError.TOPIC_AUTHORIZATION_FAILED:
                    raise
        return policies

    def spans(self, places: Collection[Place]) -> dict[Place, range]:
        """The offsets that each partition holds, those of open transactions included."""
        starts, ends = (
            self._offsets(places, OffsetSpec.earliest()),
            self._offsets(places, OffsetSpec.latest()),
        )
        return {place: range(starts[place], ends[place]) for place in places}

    def changelog_spans(self, places: Iterable[Place]) -> dict[int, range]:
        """Of those of the changelog's partitions that serve these places and exist."""
        count = sum(topic.partitions for topic in self.topics([self.changelog]).values())
        spans = self.spans(
            {Place(self.changelog, place.partition) for place in places if place.partition < count}
        )
        return {place.partition: span for place, span in spans.items()}

    def progress(self, places: Collection[Place]) -> dict[Place, Progress]:
        """Where the group's offset carries no checkpoint, the changelog's last one stands in."""
        progress = self._committed(places)
        bare = [place for place in places if progress[place].checkpoint is None]
        for partition, entries, _ in read_changelog(self.kafka, self.app, self.changelog_spans(bare)):
            for place in bare:
                if place.partition == partition and (text := entries.get(checkpoint_key(place.topic))):
                    progress[place] = Progress(progress[place].offset, Checkpoint.decode(text))
        return progress

    def members(self) -> int:
        asked = self.admin.describe_consumer_groups([self.app], request_timeout=PATIENCE_SECONDS)
        return len(self.answer(asked[self.app]).members)

    def overwrite(self, checkpoints: Mapping[Place, Checkpoint]) -> None:
        """Kafka refuses this while the group has members."""
        offsets = [TopicPartition(*place, each.offset, each.encode()) for place, each in checkpoints.items()]
        request = [ConsumerGroupTopicPartitions(self.app, offsets)]
        asked = self.admin.alter_consumer_group_offsets(request, request_timeout=PATIENCE_SECONDS)
        for each in self.answer(asked[self.app]).topic_partitions:
            if each.error:
                raise KafkaException(each.error)

    def offset_reader(self, stable: bool) -> Consumer:
        """If `stable`, it waits for any transaction that is about to move an offset.

        The admin client could ask too, but crashes the process when the group's coordinator has moved.
        """
        isolation = "read_committed" if stable else "read_uncommitted"
        return clients.consumer(
            self.kafka, _QUICK_RETRIES | {"group.id": self.app, "isolation.level": isolation}
        )

    def _committed(self, places: Collection[Place]) -> dict[Place, Progress]:
        with suppress(KafkaException), closing(self.offset_reader(stable=True)) as reader:
            return read_offsets(reader, places)
        with closing(self.offset_reader(stable=False)) as reader:
            read_offsets(reader, places)  # Any other cause of that failure shows here again.
        raise OpenTransaction(f"the offsets of the group {self.app}")

    def _offsets(self, places: Collection[Place], which: OffsetSpec) -> dict[Place, int]:
        if not places:
            return {}
        asked = self.admin.list_offsets(
            {TopicPartition(*place): which for place in places},
            isolation_level=IsolationLevel.READ_UNCOMMITTED,
            request_timeout=PATIENCE_SECONDS,
        )
        return {
            Place(each.topic, each.partition): self.answer(future).offset for each, future in asked.items()
        }


def read_offsets(reader: Consumer, places: Iterable[Place]) -> dict[Place, Progress]:
    offsets = reader.committed([TopicPartition(*place) for place in places], PATIENCE_SECONDS)
    return {Place(each.topic, each.partition): _progress_of(each) for each in offsets}


def _progress_of(committed: TopicPartition) -> Progress:
    if committed.error:
        raise KafkaException(committed.error)
    offset = committed.offset if committed.offset >= 0 else None
    try:
        return Progress(offset, Checkpoint.decode(committed.metadata))
    except UnicodeDecodeError:  # Another program's metadata.
        return Progress(offset, None)
