"""The parts of a Faust app that the worker replaces through Faust's own settings."""

from typing import Any

import faust
from faust.assignor import PartitionAssignor
from faust.assignor.client_assignment import ClientMetadata
from faust.tables import TableManager
from faust.types import TP
from yarl import URL

from driftnest.worker.kafka.topics import TopicPartition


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
    """Lets a static member come back at another URL.

    Kafka hands it its old assignment, in which Faust insists on finding the member's own URL.
    """

    _assigned_url: URL | None = None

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
