"""Run one Apache Kafka node on loopback, to try things out.

It stays in the foreground until Ctrl-C. Kafka is fetched on first use, and needs no Java of yours.
"""

import contextlib
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from driftnest.worker.children import interrupt_on_signals
from driftnest.worker.settings.kafka import DEFAULT_PORT


@dataclass(frozen=True, kw_only=True)
class BrokerSettings:
    """Broker"""

    port: Annotated[int, "the port for clients; 0 takes a free one"] = DEFAULT_PORT
    data_dir: Annotated[Path | None, "where topics are kept (default: a folder that is removed at exit)"] = (
        None
    )


def main(settings: BrokerSettings) -> int:
    from driftnest.worker.kafka.broker import KAFKA_VERSION, Broker

    interrupt_on_signals()
    with (
        contextlib.suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="driftnest-") as scratch,
        Broker(settings.data_dir or Path(scratch), settings.port) as broker,
    ):
        print(f"Apache Kafka {KAFKA_VERSION} is ready at {broker.address}. Ctrl-C stops it.", flush=True)
        broker.process.wait()
        broker.check_running()
    return 0
