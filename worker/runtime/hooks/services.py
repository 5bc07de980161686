"""The parts of a Faust app that the worker replaces through Faust's own settings."""

from typing import Any

import faust
from faust.assignor import PartitionAssignor
from faust.assignor.client_assignment import ClientMetadata
from faust.tables import TableManager
from faust.types import TP
from yarl import URL

from driftnest.worker.kafka.topics import TopicPartition, repartition_topic


class App(faust.App):
    class BootStrategy(faust.App.BootStrategy):
        enable_kafka_producer = False


class Batches(faust.Schema):
    """Hands a fetched batch to the agent as it is."""

    def loads_value(self, app: faust.App, message: Any, **_: Any) -> Any:
        return message.value


class Tables(TableManager):
    """Leaves recovery to the worker.

    Faust's own runs only after a rebalance, cannot tell where a changelog of transactions ends,
    and does not verify the data on disk.
    """

    async def on_start(self) -> None:
        for table in self.values():
            await table.maybe_start()
        self._tables_registered.set()
        await self.app._fetcher.maybe_start()

    async def on_rebalance(self, assigned: set[TP], *_: Any) -> None:
        self.app.flow_control.resume()
        self.app.consumer.resume_flow()
        self.app.on_rebalance_end()


class Assignor(PartitionAssignor):
    """Gives all of a regrouped input to one member, and lets a static member come back at another URL.

    Kafka hands such a member its old assignment, in which Faust insists on finding the member's own URL.
    """

    _assigned_url: URL | None = None
    _regrouped: dict[str, set[int]]  # the partitions of each input that has a repartition topic

    def _get_copartitioned_groups(self, topics: set[str], cluster: Any, subscriptions: Any) -> Any:
        present = {topic: found for topic in topics if (found := cluster.partitions_for_topic(topic))}
        self._regrouped = {
            topic: each
            for topic, each in present.items()
            if repartition_topic(self.app.conf.id, topic) in present
        }
        return super()._get_copartitioned_groups(present.keys() - self._regrouped, cluster, subscriptions)

    def _global_table_standby_assignments(self, assignments: Any, _: Any) -> Any:
        """Faust's last step in assigning. An input goes with partition 0 of its repartition topic."""
        for member in assignments.values():
            for topic, partitions in self._regrouped.items():
                if 0 in member.actives.get(repartition_topic(self.app.conf.id, topic), ()):
                    member.actives[topic] = sorted(partitions)
        return assignments

    @property
    def _url(self) -> URL:
        return self._assigned_url or self.app.conf.canonical_url

    def on_assignment(self, assignment: Any) -> None:
        self._assigned_url = ClientMetadata.loads(self._decompress(assignment.user_data)).url
        try:
            super().on_assignment(assignment)
        finally:
            self._assigned_url = None

    def owners(self) -> dict[TopicPartition, str]:
        """The canonical URL of the member that holds each partition."""
        return {TopicPartition(*each): url for each, url in self._external_tps_url.items()}
