"""One partition's records in, its outputs out. `worker` and `run` both use it."""

from driftnest.worker.pipeline.model_store import PARTITION_MODEL
from driftnest.worker.pipeline.pipeline import Outputs, Pipeline, Snapshot

__all__ = ["PARTITION_MODEL", "Outputs", "Pipeline", "Snapshot"]
