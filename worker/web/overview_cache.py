"""Caches the overview of each of a partition's models."""

import time
from typing import NamedTuple

from driftnest.worker.pipeline import Pipeline
from driftnest.worker.report.overview import ModelOverview

SLICE_SECONDS = 0.02  # the longest that one call holds up the partition


class PartitionOverview(NamedTuple):
    models: dict[str, ModelOverview | None]  # by model name; None where it has not been read yet
    complete: bool


class OverviewCache:
    """An overview changes only with an event, so a model is read again only after one."""

    def __init__(self) -> None:
        self._known: dict[str, ModelOverview | None] = {}

    def forget(self, name: str) -> None:
        self._known.pop(name, None)

    def refresh(self, pipeline: Pipeline) -> PartitionOverview:
        """Call it between batches, and again until it is complete."""
        entries = pipeline.entries()
        known = self._known = {entry.name: self._known.get(entry.name) for entry in entries}
        deadline = time.monotonic() + SLICE_SECONDS
        for entry in entries:
            if known[entry.name] is None:
                if time.monotonic() > deadline:
                    return PartitionOverview(dict(known), complete=False)
                known[entry.name] = ModelOverview.of(pipeline.model(entry.key))
        return PartitionOverview(dict(known), complete=True)
