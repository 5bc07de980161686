"""Writes report.html: the overview of all models, and the stories of as many as fit, the worst first."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from driftnest.worker.pipeline import Pipeline
from driftnest.worker.pipeline.overviews import joined
from driftnest.worker.report.document import document, embeddable
from driftnest.worker.report.fleet import Query, fleet_of
from driftnest.worker.report.story import neighbours_in, story_of
from driftnest.worker.report.text import SENTENCE_LETTERS, clipped

# With the page's own 0.6 MB, these keep a report under 5 MB.
STORY_BYTES, LISTING_BYTES = 3_200_000, 1_100_000
MOST_STORIES, MOST_LISTED = 250, 20_000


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
    stories = _stories(pipelines, [model["name"] for model in fleet["models"][:MOST_STORIES]], source.units)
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


def _stories(pipelines: Sequence[Pipeline], names: list[str], units: Mapping[str, str]) -> Iterator[Any]:
    found = {entry.name: (pipeline, entry) for pipeline in pipelines for entry in pipeline.entries()}
    for pipeline, entry in map(found.__getitem__, names):
        yield story_of(entry, pipeline.model(entry.key), neighbours_in(pipeline, entry), units)


def _as_many_as_fit(items: Iterable[object], room: int) -> Iterator[orjson.Fragment]:
    for item in items:
        data = embeddable(item)
        room -= len(data) + 1
        if room < 0:
            return
        yield orjson.Fragment(data)
