"""Writes report.html: the overview of all models, and the stories of as many as fit, the worst first."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from driftnest.core.explain.trace import LEAST_STEPS, MOST_STEPS
from driftnest.worker.pipeline import Pipeline
from driftnest.worker.pipeline.overviews import joined
from driftnest.worker.report.document import document, embeddable
from driftnest.worker.report.fleet import Query, fleet_of
from driftnest.worker.report.neighbourhood import Neighbourhood
from driftnest.worker.report.story import story_of
from driftnest.worker.report.text import SENTENCE_LETTERS, clipped

# With the page's own 0.6 MB, these keep a report under 5 MB.
STORY_BYTES, LISTING_BYTES = 3_200_000, 1_100_000
FINE_STORIES, MOST_STORIES, MOST_LISTED = 10, 250, 20_000


class Input(NamedTuple):
    """What the models cannot say of the records that they came from."""

    title: str
    units: Mapping[str, str] = {}  # by feature
    points: int = 0
    rejected: int = 0
    example: str = ""  # of the commonest reason for a rejection


def write_report(pipelines: Sequence[Pipeline], path: Path, source: Input) -> None:
    """A page that needs no network, about every model of these pipelines."""
    fleet = fleet_of(joined(pipeline.overviews() for pipeline in pipelines), Query(MOST_LISTED))
    stories = _stories(pipelines, fleet["models"][:MOST_STORIES], source.units)
    contents = {
        "input": {
            "points": source.points,
            "rejected": source.rejected,
            "example": clipped(source.example, SENTENCE_LETTERS),
        },
        "fleet": fleet | {"models": list(_as_many_as_fit(fleet["models"], LISTING_BYTES))},
        "stories": list(_as_many_as_fit(stories, STORY_BYTES)),
    }
    path.write_bytes(document(clipped(source.title, SENTENCE_LETTERS), embeddable(contents)))


def _stories(pipelines: Sequence[Pipeline], models: list[Any], units: Mapping[str, str]) -> Iterator[Any]:
    """After the first few, they have coarser traces, so that more of them fit."""
    found = {entry.name: (pipeline, entry) for pipeline in pipelines for entry in pipeline.entries()}
    around = functools.lru_cache(maxsize=16)(Neighbourhood)
    for rank, model in enumerate(models):
        pipeline, entry = found[model["name"]]
        steps = MOST_STEPS if rank < FINE_STORIES else LEAST_STEPS
        yield story_of(entry, pipeline.model(entry.key), around(pipeline), units, most_steps=steps)


def _as_many_as_fit(items: Iterable[object], room: int) -> Iterator[orjson.Fragment]:
    for item in items:
        data = embeddable(item)
        room -= len(data) + 1
        if room < 0:
            return
        yield orjson.Fragment(data)
