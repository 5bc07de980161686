"""Applies the grammar of times to whole columns. A time is NO_TIME where empty, and BAD where unreadable."""

import contextlib
from collections.abc import Callable, Sequence
from datetime import timedelta, tzinfo
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftnest.core.compiled import I64
from driftnest.core.interface.batch import NO_TIME
from driftnest.core.interface.wording import EARLIEST, LATEST, MICROSECOND, as_datetime
from driftnest.core.settings import SECOND
from driftnest.schemas import times as grammar
from driftnest.schemas.settings import DateForm
from driftnest.schemas.times import BAD, NO_ZONE
from driftnest.worker.files.chunks import Objects
from driftnest.worker.files.tables.numbers import Numbers
from driftnest.worker.files.tables.sheet import texts_of, trimmed

_YEAR, _DATE = r"^\d{2,4}(\.0)?$", r"^\d{5}|\w[-/., ]+\w+[-/., ]+\d"
_QUARTER_HOUR = 900 * SECOND  # clocks change only on these


def read_times(
    columns: Sequence[pa.Array], form: DateForm, time_format: str | None = None
) -> tuple[I64, I64]:
    """Each row's time as written, and its offset from UTC or NO_ZONE.

    The columns are a whole time; or else a date, or year, month and day, and then a time of day or its parts.
    """
    texts = (
        columns if len(columns) == 1 and pa.types.is_timestamp(columns[0].type) else [*map(trimmed, columns)]
    )
    if time_format:
        times, offsets = _formatted(pc.binary_join_element_wise(*map(trimmed, texts), " "), time_format)
    else:
        times, offsets = _whole(texts[0], form) if len(texts) == 1 else _from_parts(texts, form)
    times[(times < EARLIEST) | (times > LATEST)] = BAD
    failed = np.flatnonzero(times == BAD)
    blank = [np.isin(texts_of(cells.take(failed)), ["", "NA", "NaT", "NaN"]) for cells in texts]
    times[failed[np.logical_and.reduce(blank)]] = NO_TIME
    return times, offsets


def is_known(times: I64) -> Any:
    return (times != NO_TIME) & (times != BAD)


def _formatted(texts: pa.Array, time_format: str) -> tuple[I64, I64]:
    """Arrow is quick but lenient, so its reading stands only where writing it gives the same text."""
    if "%z" not in time_format.lower():
        with contextlib.suppress(pa.ArrowInvalid):
            stamps = pc.strptime(texts, time_format, "s")
            if pc.strftime(stamps, time_format).equals(texts):
                return _whole(stamps, "epoch")
    times, offsets = _each_spelling(texts, lambda text: grammar.formatted_in(text, time_format)).T
    return times, offsets


def _whole(cells: pa.Array, form: DateForm) -> tuple[I64, I64]:
    if pa.types.is_timestamp(cells.type):
        times = cells.cast(pa.timestamp("us", cells.type.tz), safe=False).view(pa.int64()).fill_null(BAD)
        return times.to_numpy().copy(), np.full(len(cells), NO_ZONE if cells.type.tz is None else 0)
    if form in ("epoch", "spreadsheet"):
        numbers = Numbers(()).read([pc.replace_substring(cells, ",", ".")], "point")[0]
        with contextlib.suppress(pa.ArrowInvalid):  # A float has too few digits for nanoseconds.
            numbers = cells.cast(pa.int64()).to_numpy()
        return grammar.counted(numbers, form), np.full(len(cells), NO_ZONE if form == "spreadsheet" else 0)
    for zone in ("UTC", None):
        with contextlib.suppress(pa.ArrowInvalid):
            cells[:1].cast(pa.timestamp("us", zone))  # A cast that fails goes on to the end, slowly.
            return _whole(cells.cast(pa.timestamp("us", zone)), form)
    if pc.match_substring_regex(cells[:16], grammar.COMPACT).true_count:
        cells = pc.replace_substring_regex(cells, grammar.COMPACT, r"\1T\2")
    dates, clocks = (
        part.fill_null("?") for part in pc.extract_regex(cells, grammar.DATE_AND_CLOCK).flatten()
    )
    # Five digits may also be seconds.
    alone = pc.if_else(pc.match_substring_regex(dates, r"^\d{5}$"), "?", "0")
    return _from_parts([dates, pc.if_else(pc.equal(clocks, ""), alone, clocks)], form)


def _from_parts(texts: Sequence[pa.Array], form: DateForm) -> tuple[I64, I64]:
    dates, *hours = texts
    years, whole = (pc.match_substring_regex(dates[:200], each).true_count for each in (_YEAR, _DATE))
    if len(texts) > 2 and years >= whole:
        dates, hours, form = pc.binary_join_element_wise(*texts[:3], "-"), hours[2:], "year-first"
    clocks = pc.binary_join_element_wise(*hours, ":") if hours else pa.repeat("0", len(dates))
    since_midnight, offsets = _each_spelling(clocks, grammar.clock_in).T
    return _each_spelling(dates, lambda text: grammar.date_in(text, form)) + since_midnight, offsets


def _each_spelling(cells: pa.Array, read: Callable[[str], Any]) -> I64:
    """A column has few distinct dates or times of day, and each is read once."""
    spellings = cells.dictionary_encode()
    return np.array([*map(read, texts_of(spellings.dictionary))], np.int64)[spellings.indices.to_numpy()]


class WallClock:
    """Turns one file's times into UTC. The hour that repeats in autumn is told apart by row order."""

    def __init__(self, zone: tzinfo) -> None:
        self._zone = zone
        self._latest: dict[bytes | None, int] = {}  # each key's last time within a repeated hour

    def to_utc(self, times: I64, offsets: I64, keys_of: Callable[[], Objects | None]) -> I64:
        known = is_known(times)
        local = np.flatnonzero(known & (offsets == NO_ZONE) & (str(self._zone) != "UTC"))
        result = times - np.where(known & (offsets != NO_ZONE), offsets, 0)
        if len(local):
            quarters, which = np.unique(times[local] // _QUARTER_HOUR, return_inverse=True)
            before, after = np.array([*map(self._offsets, quarters.tolist())])[which].T
            result[local] -= before
            keys = keys_of() if (before > after).any() else None
            for row, shift in zip(local[before > after], (before - after)[before > after], strict=True):
                key = None if keys is None else keys[row]
                if result[row] <= self._latest.get(key, NO_TIME) < result[row] + 2 * shift:
                    result[row] += shift
                self._latest[key] = result[row]
        return result

    def _offsets(self, quarter: int) -> list[int]:
        """From UTC, the first and the second time that clocks show this."""
        shown = as_datetime(quarter * _QUARTER_HOUR).replace(tzinfo=self._zone)
        return [(shown.replace(fold=fold).utcoffset() or timedelta()) // MICROSECOND for fold in (0, 1)]
