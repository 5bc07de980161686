"""What a worker asks of Kafka every few seconds while it labels. Every call blocks."""

import logging
import time
from collections.abc import Mapping, Sequence

from confluent_kafka import KafkaError, KafkaException

from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.runtime.admin import TIMEOUT_SECONDS, KafkaAdmin
from driftnest.worker.runtime.topics import AppTopics
from driftnest.worker.settings.kafka import KafkaSettings

log = logging.getLogger(__name__)


class TopicWatch:
    """It has a client of its own, which it can replace while a recovery is under way."""

    def __init__(self, kafka: KafkaSettings, app: str) -> None:
        self._admin, self._warned = KafkaAdmin(kafka, app), False
        self._purged: dict[TopicPartition, int] = {}
        self.asked_at: float | None = None  # on the monotonic clock, while `has_news` awaits an answer

    def has_news(self, app_topics: AppTopics, unused: Sequence[TopicPartition]) -> bool:
        """Whether a topic has changed, or an unused partition has come into use.

        It raises only if no broker answers. An admin client puts its questions to one broker, and goes on
        waiting for that one when it is lost.
        """
        admin, self.asked_at = self._admin, time.monotonic()
        try:
            return not app_topics.are_unchanged(admin) or app_topics.any_in_use(admin, unused)
        except KafkaException:
            admin.reconnect()
            admin.client.list_topics(admin.changelog, TIMEOUT_SECONDS / 2)
            return False
        finally:
            self.asked_at = None

    def purge(self, snapshot_offsets: Mapping[TopicPartition, int]) -> None:
        """Delete the records of repartition topics that no recovery can need, as Kafka Streams does."""
        moved = {tp: offset for tp, offset in snapshot_offsets.items() if offset != self._purged.get(tp, 0)}
        if not moved:
            return
        self._purged |= moved  # What cannot be deleted now goes with a later snapshot's records.
        try:
            self._admin.purge(moved)
        except KafkaException as failure:
            if failure.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED and not self._warned:
                self._warned = True
                log.warning(
                    "This login may not delete the records of %s that are done with, so it keeps growing. "
                    "Allow it Delete on that topic.",
                    min(moved).topic,
                )
