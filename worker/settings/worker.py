"""What the worker reads, where it keeps state and how it paces itself; and what `reset` forgets."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from driftnest.core.errors import DriftnestError

_KAFKA_NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")
_SECONDS = {
    "topic-wait": (0, 10**9),
    "session-timeout": (1, 1800),
    "commit-interval": (0.01, 10),
    "snapshot-interval": (0.01, 3600),
    "stuck-timeout": (2, 86_400),
}


@dataclass(frozen=True, kw_only=True)
class InputSettings:
    """Input"""

    topic: Annotated[tuple[str, ...], "a topic of points"]

    def __post_init__(self) -> None:
        for topic in self.topic:
            _check_name("topic", topic)

    @property
    def topics(self) -> list[str]:
        return sorted(set(self.topic))


@dataclass(frozen=True, kw_only=True)
class WorkerSettings(InputSettings):
    """Worker"""

    data_dir: Annotated[
        Path | None, "this worker's own folder for its copy of the state (default: in your data folder)"
    ] = None
    instance_id: Annotated[
        str | None, "a name of its own that outlasts restarts, for static group membership"
    ] = None
    compression: Annotated[Literal["zstd", "lz4", "snappy", "gzip", "none"], "of the outputs"] = "zstd"
    topic_wait: Annotated[float, "seconds to wait for an input topic to be created"] = 20
    session_timeout: Annotated[float, "seconds of silence after which others take over its partitions"] = 30
    commit_interval: Annotated[float, "seconds between transactions"] = 0.1
    snapshot_interval: Annotated[float, "the least seconds between a partition's snapshots"] = 5
    stuck_timeout: Annotated[float, "seconds without progress after which it exits"] = 120

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.instance_id is not None:
            _check_name("instance-id", self.instance_id)
        for name, (low, high) in _SECONDS.items():
            if not low <= (value := getattr(self, name.replace("-", "_"))) <= high:
                raise DriftnestError(
                    f"{name} is {value:g}, which is out of range. Set it from {low} to {high} seconds."
                )


@dataclass(frozen=True, kw_only=True)
class ResetSettings(InputSettings):
    """Reset"""

    model: Annotated[
        str | None, "the one model to reset, as topic/partition or topic/partition/key (default: all)"
    ] = None
    from_: Annotated[
        Literal["committed", "start", "now"],
        "where new models begin: where the app stopped, at the topic's first record, or at its end",
    ] = "committed"


def _check_name(setting: str, name: str) -> None:
    if not _KAFKA_NAME.fullmatch(name):
        raise DriftnestError(
            f"{setting} {name!r} is not a name that Kafka takes. "
            "Use up to 249 letters, digits, dots, dashes and underscores."
        )
