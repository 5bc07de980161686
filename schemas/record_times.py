"""Reads the time of every document in a batch."""

import contextlib
import operator
from datetime import UTC, datetime
from typing import Any

import numpy as np

from driftnest.core.compiled import I64
from driftnest.core.interface.batch import NO_TIME
from driftnest.schemas.columns import Problems, column, shown
from driftnest.schemas.dead_letters import Rejection
from driftnest.schemas.records import Records
from driftnest.schemas.settings import KAFKA_TIME, FieldSettings, envelope_of
from driftnest.schemas.times import BAD, as_count, counted, parse_alike, parse_time

USUAL_NAMES = ("time", "timestamp", "ts", "@timestamp", "datetime", "date")


class TimeReader:
    def __init__(self, settings: FieldSettings) -> None:
        self._settings, self._zone = settings, settings.zone()
        # Where the features are found and not listed, so is the time.
        finding = settings.measure or not settings.features or any("*" in name for name in settings.features)
        names = [where + name for where in (envelope_of(settings.features), "") for name in USUAL_NAMES]
        self._usual = [*dict.fromkeys(names)] if finding and not settings.time else []

    def read(self, documents: list[Any], records: Records, problems: Problems, all_points: bool) -> I64:
        """`all_points` says that no record without the field `features` will be used."""
        given = self._given(documents, records, all_points)
        if not any(given) and given.count(None) == len(given):
            return np.full(len(given), NO_TIME)
        for quick_way in () if self._settings.time_format else (self._read_alike, _read_in_utc):
            with contextlib.suppress(TypeError, ValueError, AttributeError):
                return quick_way(given)
        times = self._times(given)
        for row in np.flatnonzero(times == BAD).tolist():
            message = (
                f"The time is {shown(given[row])}, which cannot be read. Send ISO 8601, such as "
                "2015-01-01T01:00:00Z, or a number since 1970; or use the time, dates or time-format setting."
            )
            problems.setdefault(row, Rejection("bad_time", message))
        return times

    def _given(self, documents: list[Any], records: Records, all_points: bool) -> list[Any]:
        given, fields = column(documents, "time"), self._settings.time
        if len(fields) > 1:
            rows = zip(zip(*(column(documents, name) for name in fields), strict=True), given, strict=True)
            return [whole if parts.count(None) == len(parts) else parts for parts, whole in rows]
        if fields == (KAFKA_TIME,) and records.timestamps is not None:
            given = [*map(_from_kafka, records.timestamps)]
        if fields:
            return column(documents, fields[0], given)
        if self._usual and not all_points and None in given:
            flat: list[Any] = [{} if "features" in document else document for document in documents]
            for name in self._usual:
                if None in given and (found := column(flat, name)).count(None) < len(found):
                    given = [new if old is None else old for old, new in zip(given, found, strict=True)]
        return given

    def _read_alike(self, given: list[Any]) -> I64:
        return parse_alike(given, self._zone)

    def _times(self, given: list[Any]) -> I64:
        """Numbers are converted together, whole ones apart from the others so that they keep every digit."""
        if self._settings.time_format:
            return np.array([*map(self._time, given)], np.int64)
        if set(map(type, given)) == {int} and -(2**63) < min(given) <= max(given) < 2**63:
            return counted(np.array(given), self._settings.dates)
        given = [as_count(value) or value if type(value) is str else value for value in given]
        kinds = [
            type(value) if type(value) in (int, float) and abs(value) < 2**63 else None for value in given
        ]
        times = np.array([0 if kind else self._time(each) for each, kind in zip(given, kinds, strict=True)])
        for kind in filter(None, set(kinds)):
            rows = [row for row, each in enumerate(kinds) if each is kind]
            times[rows] = counted(np.array([given[row] for row in rows]), self._settings.dates)
        return times

    def _time(self, value: Any) -> int:
        try:
            return parse_time(value, self._zone, self._settings.dates, self._settings.time_format)
        except (ValueError, OverflowError):
            return BAD


def _read_in_utc(given: list[Any]) -> I64:
    """Datetimes, or text whose form varies. Raises unless all are in UTC."""
    moments = given if type(given[0]) is datetime else list(map(datetime.fromisoformat, given))
    if set(map(operator.attrgetter("tzinfo"), moments)) == {UTC}:
        seconds = np.fromiter(map(datetime.timestamp, moments), np.float64, len(moments))
        if np.abs(seconds).max() < 2**31:  # Past this, a float loses microseconds.
            return np.rint(seconds * 1e6).astype(np.int64)
    raise ValueError(given[0])


def _from_kafka(milliseconds: int | None) -> datetime | None:
    """Kafka writes -1 for no timestamp."""
    with contextlib.suppress(TypeError, ValueError, OverflowError, OSError):
        return datetime.fromtimestamp(milliseconds / 1000, UTC) if milliseconds > 0 else None  # type: ignore[operator]
    return None
