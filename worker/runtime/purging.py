"""Deletes the records of a repartition topic that no recovery can need, as Kafka Streams does."""

import logging
from collections.abc import Mapping

from confluent_kafka import KafkaError, KafkaException

from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.runtime.admin import KafkaAdmin

log = logging.getLogger(__name__)


class Purger:
    def __init__(self, admin: KafkaAdmin) -> None:
        self._admin, self._warned = admin, False
        self._asked: dict[TopicPartition, int] = {}

    def purge(self, snapshot_offsets: Mapping[TopicPartition, int]) -> None:
        """It blocks. What cannot be deleted now goes with a later snapshot's records."""
        moved = {tp: offset for tp, offset in snapshot_offsets.items() if offset != self._asked.get(tp, 0)}
        if not moved:
            return
        self._asked |= moved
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
