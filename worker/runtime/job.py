"""What a worker is to do."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import orjson
import platformdirs

from driftnest.core.model.snapshot import ALGORITHM_VERSION
from driftnest.schemas.documents import Parser
from driftnest.schemas.settings import PipelineSettings
from driftnest.worker.settings.kafka import KafkaSettings
from driftnest.worker.settings.worker import WorkerSettings
from driftnest.worker.state.checkpoint import fingerprint


@dataclass(frozen=True)
class Job:
    app: str
    kafka: KafkaSettings
    worker: WorkerSettings
    pipeline: PipelineSettings
    parse: Parser

    @property
    def data_dir(self) -> Path:
        return (self.worker.data_dir or platformdirs.user_data_path("driftnest") / self.app).absolute()

    @cached_property
    def recipe(self) -> str:
        """Workers with one recipe make the same of the same records."""
        facts = [ALGORITHM_VERSION, self.pipeline.as_facts()]
        return fingerprint(orjson.dumps(facts, option=orjson.OPT_SORT_KEYS))
