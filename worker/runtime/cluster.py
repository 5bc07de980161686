"""Questions to Kafka about an app's topics and offsets. Every call blocks, and may raise KafkaException."""

import time
from collections.abc import Collection, Iterable, Mapping
from concurrent import futures
from typing import Any, NamedTuple

from confluent_kafka import (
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
_RETRY_SECONDS = 0.05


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
        self.admin = clients.admin(self.kafka, {"reconnect.backoff.max.ms": 1000})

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
        progress = self.committed(places)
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

    def committed(self, places: Collection[Place], stable: bool = True) -> dict[Place, Progress]:
        """If `stable`, it waits for any transaction that is about to move one of the offsets."""
        request = [ConsumerGroupTopicPartitions(self.app, [TopicPartition(*place) for place in places])]
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            asked = self.admin.list_consumer_group_offsets(
                request, require_stable=stable, request_timeout=PATIENCE_SECONDS
            )
            offsets = self.answer(asked[self.app]).topic_partitions
            error = next((each.error for each in offsets if each.error), None)
            if error is None:
                return {Place(each.topic, each.partition): _progress_of(each) for each in offsets}
            if error.code() != KafkaError.UNSTABLE_OFFSET_COMMIT:
                raise KafkaException(error)
            if time.monotonic() > deadline:
                raise OpenTransaction(f"the offsets of the group {self.app}")
            time.sleep(_RETRY_SECONDS)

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


def _progress_of(committed: TopicPartition) -> Progress:
    offset = committed.offset if committed.offset >= 0 else None
    try:
        return Progress(offset, Checkpoint.decode(committed.metadata))
    except UnicodeDecodeError:  # Another program's metadata.
        return Progress(offset, None)
