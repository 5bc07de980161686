"""JSON Lines, whose records go to the pipeline or a topic as they are."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Set
from decimal import Decimal
from typing import Any

import numpy as np
import orjson

from driftnest.core.errors import DriftnestError
from driftnest.core.interface.batch import NO_TIME
from driftnest.core.settings import matcher
from driftnest.schemas.columns import follow
from driftnest.schemas.documents import Parser, parse_exactly, parse_one
from driftnest.schemas.points import PointDecoder
from driftnest.schemas.settings import FieldSettings, envelope_of
from driftnest.schemas.times import format_time
from driftnest.worker.files.chunks import Chunk, objects, repeated
from driftnest.worker.files.names import listing
from driftnest.worker.files.source import Source

_LONG_NUMBER = re.compile(rb"[\d.]{17}")  # orjson may round it
_SLICE = 2000  # records to decode at once: more make the garbage collector slow


class JsonLines:
    _takes_key_from_field = True

    def __init__(
        self, source: Source, fields: FieldSettings, renames: Mapping[str, str], parse: Parser
    ) -> None:
        self.source, self._fields, self._renames, self._parse = source, fields, renames, parse
        self._decoder, self.newest_first = PointDecoder(fields, parse), False

    def chunks(self, timed: bool) -> Iterator[Chunk]:
        chunks = self._as_stored()
        if self.newest_first:
            chunks = (chunk[::-1] for chunk in reversed([*chunks]))
        return self._prepared(chunks, timed)

    def _prepared(self, chunks: Iterator[Chunk], timed: bool) -> Iterator[Chunk]:
        for chunk in chunks:
            if self._renames:
                chunk = dataclasses.replace(chunk, raw=objects(map(self._renamed, chunk.raw)))
            yield self._with_times_and_keys(chunk) if timed else chunk

    def describe(self) -> list[str]:
        """By its first records. Nothing if they give no point: a worker may have the settings for them."""
        first = next(self._prepared(self._as_stored(), timed=False), None)
        points = first and PointDecoder(self._fields, self._parse).decode(
            first[:100].records(np.arange(len(first[:100])))
        )
        if not points or not points.batch.names:
            return []
        found = (f"from {format_time(int(each))}" for each in points.batch.rows.times if each != NO_TIME)
        time = ", ".join(self._fields.time) or next(found, None)
        zone = f"time zone {self._fields.timezone}, unless a time states its own"
        return [
            f"Features of the first records: {listing([*dict.fromkeys(points.batch.names)], 40)}",
            f"Time: {time}; {zone}" if time else "Time: none",
        ]

    def unseen(self, names: set[str], of_features: Set[str]) -> tuple[set[str], set[str]]:
        """Those of `names` that no record has, and the fields that some do. Stops once all are seen.

        An array's elements answer to any names `of_features`.
        """
        seen, each, envelope = set[str](), self._fields.each, envelope_of(self._fields.features)
        for chunk in self._as_stored():
            for document in self._parse(chunk.records(np.arange(len(chunk)))):
                seen.update(_paths(document))
                if type(elements := each and follow(document, each)) is list:
                    seen.update(
                        at + path
                        for element in elements
                        for path in _paths(element)
                        for at in ("", f"{each}.")
                    )
                if type(document) is dict and (inner := document.get("features")):
                    seen.update(of_features if type(inner) is list else _paths(inner))
                if not (names := {name for name in names if not _is_among(name, seen, envelope)}):
                    return set(), seen
        return names, seen

    def _as_stored(self) -> Iterator[Chunk]:
        return (Chunk(objects(lines)) for lines in filled_lines(self.source))

    def _with_times_and_keys(self, chunk: Chunk) -> Chunk:
        points = self._decoder.decode(chunk.records(np.arange(len(chunk))), with_features=False)
        rows, times, keys = points.batch.rows, np.full(len(chunk), NO_TIME), chunk.keys
        times[rows.offsets] = rows.times
        if points.model_keys and self._takes_key_from_field:
            keys = repeated(None, len(chunk))
            keys[rows.offsets] = objects(points.model_keys)
        return dataclasses.replace(chunk, times=times, keys=keys)

    def _renamed(self, value: bytes | None) -> bytes | None:
        document = parse_one(value)
        if type(document) is not dict:
            return value
        exact = _LONG_NUMBER.search(value or b"") and parse_exactly(value)
        document = self._with_new_names(exact or document)
        if type(document.get("features")) is dict:
            document["features"] = self._with_new_names(document["features"])
        try:
            return orjson.dumps(_as_written(document) if exact else document)
        except (orjson.JSONEncodeError, RecursionError):  # It is nested too deeply.
            return value

    def _with_new_names(self, fields: dict[str, Any]) -> dict[str, Any]:
        renamed = {self._renames.get(name, name): value for name, value in fields.items()}
        if len(renamed) < len(fields):
            twice = Counter(self._renames.get(name, name) for name in fields).most_common(1)[0][0]
            raise DriftnestError(
                f"A record of {self.source.name} would have two fields {twice!r}. Check --rename."
            )
        return renamed


def filled_lines(source: Source) -> Iterator[list[bytes]]:
    for lines in source.lines():
        filled = [line for line in lines if line and not line.isspace()]
        for start in range(0, len(filled), _SLICE):
            yield filled[start : start + _SLICE]


def _as_written(value: Any) -> Any:
    """A document whose numbers orjson will write digit for digit."""
    if type(value) is dict:
        return {name: _as_written(each) for name, each in value.items()}
    if type(value) is list:
        return list(map(_as_written, value))
    return orjson.Fragment(str(value)) if type(value) in (int, Decimal) else value


def _is_among(name: str, paths: set[str], envelope: str) -> bool:
    return (
        any(map(matcher([name]).fullmatch, paths))
        if "*" in name
        else name in paths or envelope + name in paths
    )


def _paths(document: Any, depth: int = 8) -> Iterator[str]:
    if depth and type(document) in (dict, list):
        for name, value in document.items() if type(document) is dict else enumerate(document):
            yield str(name)
            yield from (f"{name}.{path}" for path in _paths(value, depth - 1))
