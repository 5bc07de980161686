"""Run the Faust worker: points in; assignments, cluster events and drift events out."""

from driftnest.schemas.settings import PipelineSettings
from driftnest.worker.settings.kafka import AppSettings, KafkaSettings, RegistrySettings
from driftnest.worker.settings.memory import MemorySettings
from driftnest.worker.settings.web import LogSettings, WebSettings
from driftnest.worker.settings.worker import WorkerSettings

LOOK_UP_SECONDS = 3  # that one batch may hold up the agents while it asks for schemas


def main(
    worker: WorkerSettings,
    app: AppSettings,
    kafka: KafkaSettings,
    pipeline: PipelineSettings,
    registry: RegistrySettings,
    memory: MemorySettings,
    web: WebSettings,
    logs: LogSettings,
) -> int:
    from driftnest.worker.logs import configure_logs
    from driftnest.worker.runtime.exits import exit_on_signals

    configure_logs(logs)
    exit_on_signals()

    from driftnest.worker.kafka.registry import parser_for
    from driftnest.worker.pipeline.memory import BUDGET
    from driftnest.worker.pipeline.saved_models import saved_models
    from driftnest.worker.runtime.config import WorkerConfig
    from driftnest.worker.runtime.process import run_worker

    if pipeline.start_from:
        saved_models(pipeline)  # A file that cannot be used is refused before the worker joins its group.
    config = WorkerConfig(app.app, kafka, worker, pipeline, parser_for(registry, timeout=LOOK_UP_SECONDS))
    BUDGET.configure(memory, config.data_dir)
    return run_worker(config, web)
