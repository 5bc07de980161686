"""Starts and stops the node."""

import base64
import json
import subprocess
import time
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from driftnest.core.errors import DriftnestError
from driftnest.worker.children import LOOPBACK, Child, free_port
from driftnest.worker.kafka.broker.distribution import java_command

START_SECONDS, STOP_SECONDS = 180, 30

_ONE_NODE = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
    # A lone node's controlled shutdown leaves its partitions without a leader. Kafka then drops their
    # commit markers, and a transaction hangs for good.
    "controlled.shutdown.enable": "false",
}
_LIGHT_AND_QUICK = {
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "group.coordinator.threads": 1,
    "controller.quorum.election.timeout.ms": 200,
    "broker.heartbeat.interval.ms": 500,
    "num.network.threads": 1,
    "num.io.threads": 2,
    "background.threads": 2,
    "log.cleaner.dedupe.buffer.size": 16 * 2**20,
}


class Broker:
    """A KRaft node that is ready for transactions. It can stop and start again on the same data and port.

    `properties` win over the defaults here. `listeners` adds to the plain one, each name with its
    security protocol; `addresses` then tells where they are.
    """

    def __init__(
        self,
        data_dir: Path,
        port: int = 0,
        properties: Mapping[str, object] | None = None,
        listeners: Mapping[str, str] | None = None,
    ) -> None:
        self._directory, self.properties = Path(data_dir).absolute(), properties or {}
        self.cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        self.heap_megabytes = 1024
        self._protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self._child: Child | None = None
        try:
            ports = {name: free_port(port if name == "PLAINTEXT" else 0) for name in self._protocols}
        except (OSError, OverflowError) as error:
            raise DriftnestError(f"Port {port} cannot be used ({error}). Choose another port.") from None
        self.addresses = {name: f"{LOOPBACK}:{number}" for name, number in ports.items()}
        self.address = self.addresses["PLAINTEXT"]
        self.log_file = self._directory / "kafka.log"

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def process(self) -> subprocess.Popen[bytes]:
        assert self._child, "The broker was never started."
        return self._child.process

    def check_running(self) -> None:
        if self.process.poll() is not None:
            raise self._failure("stopped by itself")

    def start(self) -> None:
        """Return once it takes clients."""
        java, config = [*java_command(), f"-Xmx{self.heap_megabytes}m"], self._write_config()
        try:
            if not (self._directory / "logs" / "meta.properties").exists():
                self._format(java, config)
            self._child = child = Child([*java, "kafka.Kafka", config], self.log_file)
            deadline = time.monotonic() + START_SECONDS
            while "Kafka Server started" not in child.output():
                if not child.running or time.monotonic() > deadline:
                    raise self._failure("did not start")
                time.sleep(0.05)
        except BaseException:
            self.kill()
            raise

    def stop(self) -> None:
        if self._child:
            self._child.stop(STOP_SECONDS)

    def kill(self) -> None:
        if self._child:
            self._child.kill()

    def restart(self) -> None:
        self.stop()
        self.start()

    def _failure(self, what: str) -> DriftnestError:
        said = self._child.log_tail() if self._child else ""
        return DriftnestError(f"Kafka {what}. Its log, {self.log_file}, ends:\n{said}")

    def _format(self, java: list[str], config: Path) -> None:
        tool = ["kafka.tools.StorageTool", "format", f"--cluster-id={self.cluster_id}", f"--config={config}"]
        self._child = Child([*java, *tool], self.log_file)
        if self._child.process.wait():
            raise self._failure("could not format its data directory")
        self._child.kill()

    def _write_config(self) -> Path:
        endpoints = {name: f"{name}://{address}" for name, address in self.addresses.items()}
        properties = {
            **_ONE_NODE,
            **_LIGHT_AND_QUICK,
            "log.dirs": self._directory / "logs",
            "listeners": ",".join(endpoints.values()),
            "advertised.listeners": ",".join(endpoints.values()),
            "listener.security.protocol.map": ",".join(map(":".join, self._protocols.items())),
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            **self.properties,
        }
        self._directory.mkdir(parents=True, exist_ok=True)
        config = self._directory / "server.properties"
        config.write_text("".join(f"{name}={_escaped(value)}\n" for name, value in properties.items()))
        return config


def _escaped(value: object) -> str:
    """A Java properties file is Latin-1, with the same escapes as JSON."""
    return json.dumps(str(value))[1:-1]
