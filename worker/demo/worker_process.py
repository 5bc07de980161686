"""The real `driftnest worker`, run as a child process against the demo's broker."""

import contextlib
import json
import os
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from driftnest.core.errors import DriftnestError
from driftnest.worker.children import Child
from driftnest.worker.demo.outputs import model_partitions
from driftnest.worker.files.chunks import TOPIC
from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.runtime.admin import KafkaAdmin
from driftnest.worker.settings.kinds import Secret, settings_of

STOP_SECONDS = 30
_POLL_SECONDS = 0.1


class DemoWorker:
    """`groups` are settings to hand on. None of the user's own reach it, as they may name a real cluster."""

    def __init__(
        self, admin: KafkaAdmin, tps: list[TopicPartition], folder: Path, port: int, *groups: Any
    ) -> None:
        self._admin, self._tps = admin, tps
        flags = {
            "brokers": admin.kafka.brokers[0],
            "app": admin.app,
            "topic": TOPIC,
            "data-dir": folder / "state",
            "port": port,
            "log-format": "json",
        }
        command = [sys.executable, "-P", "-m", "driftnest.worker", "worker"]
        environment = {name: text for name, text in os.environ.items() if not name.startswith("DRIFTNEST_")}
        for group in groups:
            environment.update(_as_variables(group))
        command += [f"--{name}={value}" for name, value in flags.items()]
        self.child = Child(command, folder / "worker.log", environment)

    def await_start(self) -> str:
        """Gives the live view's address, once the worker has joined its group."""
        url = self._await(lambda: next((line["url"] for line in self._log() if "url" in line), None))
        self._await(lambda: _is_ready(url))
        return url

    def await_progress(self, records: int) -> None:
        def committed(tps: list[TopicPartition]) -> int:
            return sum(each.offset or 0 for each in self._admin.progress(tps).values())

        self._await(lambda: committed(self._tps) >= records)
        if (labelled := model_partitions(self._admin, self._tps)) != self._tps:
            forwarded = sum(each.stop for each in self._admin.offset_ranges(labelled).values())
            self._await(lambda: committed(labelled) >= forwarded)

    def check_running(self) -> None:
        if not self.child.running:
            raise self._failure()

    def stop(self) -> None:
        """It writes its last snapshot as it goes."""
        self.child.stop(STOP_SECONDS)
        if self.child.process.returncode:
            raise self._failure()

    def _await(self, condition: Callable[[], Any]) -> Any:
        while not (result := condition()):
            self.check_running()
            time.sleep(_POLL_SECONDS)
        return result

    def _log(self) -> Iterator[dict[str, Any]]:
        lines = self.child.output().split("\n")[:-1]
        return (json.loads(line) for line in lines if line.startswith('{"'))

    def _failure(self) -> DriftnestError:
        errors = [line["message"] for line in self._log() if line["level"] in ("error", "critical")]
        said = errors[-1] if errors else f"Its log ends:\n{self.child.log_tail()}"
        return DriftnestError(f"The demo's worker ended with code {self.child.process.returncode}. {said}")


def _is_ready(url: str) -> bool:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with contextlib.suppress(OSError), direct.open(f"{url}/readyz", timeout=STOP_SECONDS):
        return True
    return False


def _as_variables(group: Any) -> Iterator[tuple[str, str]]:
    for setting in settings_of(type(group)):
        value = getattr(group, setting.field)
        if isinstance(value, Mapping):
            value = tuple(f"{name}={each}" for name, each in value.items())
        if value not in (None, ()):
            text = value.reveal() if isinstance(value, Secret) else value
            yield setting.variable, json.dumps(text) if setting.shape else str(text)
