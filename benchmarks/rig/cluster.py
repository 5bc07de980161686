"""Several Kafka nodes on loopback that are one KRaft cluster, with every partition on all of them."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

from driftnest.worker.kafka.broker import Broker

HEAP_MEGABYTES = 300


class Cluster:
    """A cluster of one node is the local broker as it is."""

    def __init__(self, folder: Path, size: int) -> None:
        self.nodes = [Broker(folder / f"node-{number}") for number in range(1, size + 1)]
        self.address = ",".join(node.address for node in self.nodes)
        voters = [f"{number}@{node.addresses['CONTROLLER']}" for number, node in enumerate(self.nodes, 1)]
        for number, node in enumerate(self.nodes if size > 1 else (), 1):
            node.cluster_id, node.heap_megabytes = self.nodes[0].cluster_id, HEAP_MEGABYTES
            node.properties = {
                "node.id": number,
                "controller.quorum.voters": ",".join(voters),
                "controller.quorum.election.timeout.ms": 1000,
                "controlled.shutdown.enable": "true",
                "default.replication.factor": size,
                "min.insync.replicas": size - 1,
                "offsets.topic.replication.factor": size,
                "offsets.topic.num.partitions": size,
                "transaction.state.log.replication.factor": size,
                "transaction.state.log.min.isr": size - 1,
                "transaction.state.log.num.partitions": size,
            }

    def __enter__(self) -> Self:
        """No node is ready before most of them run."""
        try:
            with ThreadPoolExecutor(len(self.nodes)) as starting:
                list(starting.map(Broker.start, self.nodes))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for node in self.nodes:
            node.kill()
