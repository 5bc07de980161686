"""How each of a partition's models stands, kept up without reading them all again."""

import time
from typing import NamedTuple

from driftnest.worker.pipeline import Pipeline
from driftnest.worker.report.standing import Standing

SLICE_SECONDS = 0.02  # the longest that one call holds up the partition


class Tally(NamedTuple):
    standings: dict[str, Standing | None]  # by model name; None where it has not been read yet
    complete: bool


class Census:
    """A standing changes only with an event, so a model is read again only after one."""

    def __init__(self) -> None:
        self._known: dict[str, Standing | None] = {}

    def forget(self, name: str) -> None:
        self._known.pop(name, None)

    def take(self, pipeline: Pipeline) -> Tally:
        """Call it between batches, and again until it is complete."""
        entries = pipeline.entries()
        known = self._known = {entry.name: self._known.get(entry.name) for entry in entries}
        deadline = time.monotonic() + SLICE_SECONDS
        for entry in entries:
            if known[entry.name] is None:
                if time.monotonic() > deadline:
                    return Tally(dict(known), complete=False)
                known[entry.name] = Standing.of(pipeline.model(entry.key))
        return Tally(dict(known), complete=True)
