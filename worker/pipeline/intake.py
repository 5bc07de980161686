"""A partition's records as points: decoded, keyed, joined and counted. Its state is part of each snapshot."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import orjson

from driftnest.core.interface.batch import Batch, Rows, codes_of
from driftnest.core.interface.categories import encode_category
from driftnest.schemas.documents import Parser, parse_json
from driftnest.schemas.features import name_places, name_table
from driftnest.schemas.keys import KeyDecoder, is_framed
from driftnest.schemas.points import PointDecoder
from driftnest.schemas.records import Points, Records
from driftnest.schemas.settings import PipelineSettings, envelope_of
from driftnest.schemas.times import format_time
from driftnest.worker.pipeline.joining import Joiner, Moment, Reading


class Intake:
    def __init__(self, settings: PipelineSettings, parse: Parser, topic: str) -> None:
        self._settings, self._parse = settings, parse
        self._decoder = PointDecoder(settings, parse, settings.per_key)
        self._keys, self._decodes_keys = KeyDecoder(parse, topic), True
        self.joiner = Joiner(settings.join_wait)
        self.passed_over = 0  # records, in all

    def configure(self, settings: PipelineSettings) -> None:
        before, self._decoder = self._decoder, PointDecoder(settings, self._parse, settings.per_key)
        self._decoder.features.takes_flat = before.features.takes_flat
        self._settings, self.joiner.wait = settings, settings.join_wait

    @property
    def regroups(self) -> bool:
        """Whether a record may give anything but one point or one dead letter."""
        return bool(
            self._settings.measure
            or self._settings.each
            or self._settings.where
            or envelope_of(self._settings.features)
        )

    @property
    def finds_fields(self) -> bool:
        """Whether the records are something other than Points, or fields that the settings list."""
        return self.regroups or bool(self._decoder.features.takes_flat)

    def points(self, records: Records) -> Points:
        """If the registry cannot be reached, this raises and leaves the state as it was."""
        decoded = records.keys
        if self._parse is not parse_json and self._decodes_keys and self._settings.per_key:
            decoded = self._keys.decode(records.keys)
        points = self._decoder.decode(records)
        if decoded is not records.keys:
            meanings = dict(zip(records.keys, decoded, strict=True))
            keys = points.model_keys or points.keys or []
            points = dataclasses.replace(points, model_keys=list(map(meanings.get, keys, keys)))
        self.passed_over += points.passed_over
        if not self._settings.measure:
            return points
        joined = self._as_points(self.joiner.add(_readings(points)))
        return dataclasses.replace(joined, rejected=points.rejected, passed_over=points.passed_over)

    def finish(self) -> Points:
        """The points that still wait for readings."""
        return self._as_points(self.joiner.finish())

    def as_metadata(self) -> dict[str, Any]:
        return {
            "takes_flat": self._decoder.features.takes_flat,
            "decodes_keys": self._decodes_keys,
            "passed_over": self.passed_over,
            "join": self.joiner.as_metadata(),
        }

    def restore(self, metadata: dict[str, Any] | None, model_keys: Sequence[bytes]) -> None:
        """Format 1 has no such metadata. Its models go on with the fields and keys they were built on."""
        if metadata is None:
            self._decoder.features.takes_flat = False if model_keys else None
            self._decodes_keys = not any(map(is_framed, model_keys))
            return
        self._decoder.features.takes_flat = metadata["takes_flat"]
        self._decodes_keys, self.passed_over = metadata["decodes_keys"], metadata["passed_over"]
        self.joiner.restore(metadata["join"])

    def _as_points(self, joined: list[Moment]) -> Points:
        columns: Any = zip(*joined, strict=True) if joined else [()] * len(Moment._fields)
        offsets, elements, record_keys, keys, times, values, sources = columns
        names, name_starts, lengths = name_table(list(map(tuple, values)), {})
        flat, words = [*itertools.chain.from_iterable(map(dict.values, values))], dict[float, str]()
        if str in set(map(type, flat)):
            flat = [encode_category(value, words) for value in flat]
        rows = Rows(
            values=np.array(flat, np.float64),
            starts=np.concatenate([[0], np.cumsum(lengths)]),
            codes=codes_of(names),
            code_starts=name_starts,
            positional=np.zeros(len(joined), np.uint8),
            times=np.array(times, np.int64),
            offsets=np.array(offsets, np.int64),
            sources=np.zeros(len(joined), np.int64),
        )
        return Points(
            Batch(rows, names, words),
            lambda at: orjson.dumps({"time": format_time(times[at]), "features": values[at]}),
            keys=record_keys,
            model_keys=keys,
            elements=np.array(elements, np.int64) if self._settings.each else None,
            joined_from=[sorted(set(each)) for each in sources],
            closed_at=self.joiner.closed_at,
        )


def _readings(points: Points) -> Iterable[Reading]:
    """One for each value. A record has several if `value` is a pattern."""
    rows, lengths = points.batch.rows, np.diff(points.batch.rows.starts)
    owners = np.repeat(np.arange(len(lengths)), lengths)
    places = name_places(rows.code_starts, lengths)
    keys, record_keys = (
        map((each or []).__getitem__, owners.tolist())
        for each in (points.model_keys or points.keys, points.keys)
    )
    elements = np.zeros_like(lengths) if points.elements is None else points.elements
    times, offsets, parts = (each[owners].tolist() for each in (rows.times, rows.offsets, elements))
    measures = map(points.batch.names.__getitem__, places.tolist())
    values = rows.values.tolist()
    if words := points.batch.words:  # A category waits as text, since its point may close in a later batch.
        values = [*map(words.get, values, values)]
    return zip(keys, times, measures, values, offsets, parts, record_keys, strict=True)
