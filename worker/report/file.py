"""Writes report.html: as many models as fit, the most eventful first."""

import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import orjson

from driftnest.worker.pipeline import Pipeline
from driftnest.worker.pipeline.model_store import ModelEntry
from driftnest.worker.report.document import document, embeddable
from driftnest.worker.report.overview import ModelOverview
from driftnest.worker.report.story import story_of
from driftnest.worker.report.timeline import SENTENCE_LETTERS, clipped

# With the page's own 0.55 MB, these keep a report under 5 MB.
STORY_BYTES, LISTING_BYTES = 4_000_000, 300_000
MOST_STORIES, MOST_LISTED = 100, 2000


class _Candidate(NamedTuple):
    pipeline: Pipeline
    entry: ModelEntry
    overview: ModelOverview

    def priority(self) -> tuple[int, ...]:
        return self.overview.sustained, self.overview.drift == "suspected", self.overview.gaps


def write_report(pipelines: Iterable[Pipeline], path: Path, title: str) -> None:
    """A page that needs no network, about every model of these pipelines. `title` names the input."""
    candidates = [
        _Candidate(pipeline, entry, ModelOverview.of(pipeline.model(entry.key)))
        for pipeline in pipelines
        for entry in pipeline.entries()
    ]
    candidates.sort(key=_Candidate.priority, reverse=True)
    listing = (
        {"name": each.entry.name, **dataclasses.asdict(each.overview)} for each in candidates[:MOST_LISTED]
    )
    stories = (story_of(entry, pipeline.model(entry.key)) for pipeline, entry, _ in candidates[:MOST_STORIES])
    contents = {
        "total": len(candidates),
        "changed": sum(each.overview.sustained > 0 for each in candidates),
        "models": list(_as_many_as_fit(listing, LISTING_BYTES)),
        "stories": list(_as_many_as_fit(stories, STORY_BYTES)),
    }
    path.write_bytes(document(clipped(title, SENTENCE_LETTERS), embeddable(contents)))


def _as_many_as_fit(items: Iterable[object], room: int) -> Iterator[orjson.Fragment]:
    for item in items:
        data = embeddable(item)
        room -= len(data) + 1
        if room < 0:
            return
        yield orjson.Fragment(data)
