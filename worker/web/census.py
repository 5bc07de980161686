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
        members = pipeline.members()
        known = self._known = {member.name: self._known.get(member.name) for member in members}
        deadline = time.monotonic() + SLICE_SECONDS
        for member in members:
            if known[member.name] is None:
                if time.monotonic() > deadline:
                    return Tally(dict(known), complete=False)
                known[member.name] = Standing.of(pipeline.model(member.key))
        return Tally(dict(known), complete=True)
