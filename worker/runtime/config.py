"""All of a worker's settings."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import orjson
import platformdirs

from driftnest.core.model.snapshot import ALGORITHM_VERSION
from driftnest.schemas.documents import Parser
from driftnest.schemas.settings import PipelineSettings
from driftnest.worker.runtime.exits import Watchdog
from driftnest.worker.settings.kafka import KafkaSettings
from driftnest.worker.settings.worker import WorkerSettings
from driftnest.worker.state.checkpoint import fingerprint


@dataclass(frozen=True)
class WorkerConfig:
    app: str
    kafka: KafkaSettings
    worker: WorkerSettings
    pipeline: PipelineSettings
    parse: Parser

    @property
    def data_dir(self) -> Path:
        return (self.worker.data_dir or platformdirs.user_data_path("driftnest") / self.app).absolute()

    @cached_property
    def watchdog(self) -> Watchdog:
        return Watchdog(self.worker.stuck_timeout)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the algorithm version and the settings. Equal ones give equal output for equal input."""
        fields = [ALGORITHM_VERSION, self.pipeline.as_metadata()]
        return fingerprint(orjson.dumps(fields, option=orjson.OPT_SORT_KEYS))

    @cached_property
    def grouping(self) -> str:
        """A hash of the settings that say which partition of a repartition topic a record goes to."""
        return fingerprint(orjson.dumps([self.pipeline.in_one_partition, self.pipeline.key]))
