"""A partition's records as points: decoded, keyed, joined and counted. Its state is part of each snapshot."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from driftnest.schemas.columns import ranges
from driftnest.schemas.documents import Parser, parse_json
from driftnest.schemas.keys import KeyDecoder, is_framed
from driftnest.schemas.points import PointDecoder
from driftnest.schemas.records import Points, Records
from driftnest.schemas.settings import PipelineSettings, envelope_of
from driftnest.worker.pipeline.joining import Joiner, Readings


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
            "join": self.joiner.to_bytes(),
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

    def _as_points(self, joined: Points) -> Points:
        return joined if self._settings.each else dataclasses.replace(joined, elements=None)


def _readings(points: Points) -> Readings:
    """One for each value. A record has several if `value` is a pattern."""
    rows, lengths = points.batch.rows, np.diff(points.batch.rows.starts)
    owners = np.repeat(np.arange(len(lengths)), lengths)
    record_keys = np.fromiter(points.keys or (), object)[owners]
    keys = np.fromiter(points.model_keys, object)[owners] if points.model_keys else record_keys
    measures = np.array(points.batch.names, object)[ranges(rows.code_starts, lengths)]
    elements = np.zeros_like(owners) if points.elements is None else points.elements[owners]
    sensors = zip(keys.tolist(), measures.tolist(), strict=True)
    return Readings(
        sensors,
        rows.times[owners],
        rows.values,
        rows.offsets[owners],
        elements,
        record_keys,
        points.batch.words,
    )
