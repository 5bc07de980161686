"""`driftnest`, with traps that spring at an exact step. A fault at a random time seldom lands in one.

    python -m benchmarks.rig.traps TRAP_FILE worker ...

Writing "STEP ACTION" to the file sets a trap. The file is removed as it springs.
The steps are agent, offsets, outputs, commit, committed, snapshot and disk.
"""

import functools
import os
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def _fail() -> None:
    from aiokafka.errors import RequestTimedOutError

    raise RequestTimedOutError


ACTIONS: dict[str, Callable[[], Any]] = {
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "freeze": lambda: os.kill(os.getpid(), signal.SIGSTOP),
    "fail": _fail,
    "crash": lambda: 1 / 0,
    "hang": lambda: time.sleep(3600),
}


def lay_traps(file: Path) -> None:
    from aiokafka import AIOKafkaProducer

    from driftnest.worker.runtime.outbox import Outbox
    from driftnest.worker.runtime.topic_watch import TopicWatch
    from driftnest.worker.state.snapshots import Snapshots
    from driftnest.worker.state.table import PartitionStore

    snapshots_in_flight: list[bool] = []

    def reach(step: str) -> None:
        wanted, _, action = file.read_text().partition(" ") if file.exists() else ("", "", "")
        if wanted == step:
            file.unlink()
            ACTIONS[action]()

    def before_commit() -> None:
        reach("commit")
        if snapshots_in_flight:
            snapshots_in_flight.clear()
            reach("snapshot")

    _before(Outbox, "add_records", lambda: reach("agent"))
    _before(Snapshots, "write", lambda: snapshots_in_flight.append(True))
    _before(AIOKafkaProducer, "send_offsets_to_transaction", lambda: reach("offsets"))
    _before(AIOKafkaProducer, "send_batch", lambda: reach("outputs"))
    _before(PartitionStore, "advance", lambda: reach("disk"))
    TopicWatch.purge = lambda *_: None  # type: ignore[method-assign]  # The audit reads the whole topic.
    commit = AIOKafkaProducer.commit_transaction

    async def commit_between_traps(producer: AIOKafkaProducer) -> None:
        before_commit()
        await commit(producer)
        reach("committed")

    AIOKafkaProducer.commit_transaction = commit_between_traps


def _before(owner: type, name: str, first: Callable[[], None]) -> None:
    method = getattr(owner, name)

    @functools.wraps(method)
    def wrapped(*arguments: Any, **options: Any) -> Any:
        first()
        return method(*arguments, **options)

    setattr(owner, name, wrapped)


if __name__ == "__main__":
    from driftnest.worker.cli import main

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    lay_traps(Path(sys.argv[1]))
    sys.exit(main(sys.argv[2:]))
