"""Time columns as microseconds since 1970 UTC: NO_TIME where empty, and BAD where unreadable."""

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
from driftnest.schemas.times import EPOCH_UNITS
from driftnest.worker.files.chunks import Objects
from driftnest.worker.files.tables.numbers import Numbers
from driftnest.worker.files.tables.sheet import is_text, texts_of
from driftnest.worker.files.tables.spellings import BAD, DAY, NO_ZONE, clock_in, date_in
from driftnest.worker.settings.files import DateForm

SPREADSHEET_1970 = 25_569  # in days since its own day 0

_DATE_AND_CLOCK = r"^(?P<date>\d{8}|.*?)(?:[T\s,_]+(?P<clock>\d\d?[:.h]\d\d.*)|T(?P<hour>\d.*))?$"
_YEAR, _DATE = r"^\d{2,4}(\.0)?$", r"^\d{5}|\w[-/., ]+\w+[-/., ]+\d"
_COMPACT = r"^(\d{8})((?:\d\d){1,3})$"
_QUARTER_HOUR = 900 * SECOND  # clocks change only on these
_NUMBERS = Numbers(())


def read_times(columns: Sequence[pa.Array], form: DateForm) -> tuple[I64, I64]:
    """Each row's time as written, and its offset from UTC or NO_ZONE.

    The columns are a whole time; or else a date, or year, month and day, and then a time of day or its parts.
    """
    if len(columns) == 1:
        return _whole(columns[0], form)
    texts = [pc.ascii_trim_whitespace(cells.cast(pa.string())).fill_null("") for cells in columns]
    if len(texts) == 2 or _holds_dates(texts[0]):
        dates, hours = texts[0], texts[1:]
    else:
        dates, hours, form = pc.binary_join_element_wise(*texts[:3], "-"), texts[3:], "year-first"
    clocks = pc.binary_join_element_wise(*hours, ":") if hours else pa.repeat("0", len(dates))
    times, offsets = _from_parts(dates, clocks, form, serials=True)
    times[np.logical_and.reduce([_is_empty(cells) for cells in texts])] = NO_TIME
    return times, offsets


def is_known(times: I64) -> Any:
    return (times != NO_TIME) & (times != BAD)


def _holds_dates(texts: pa.Array) -> bool:
    """Whole dates, and not years."""
    sample = texts.filter(pc.not_equal(texts, ""))[:200]
    years, dates = (pc.match_substring_regex(sample, form).true_count for form in (_YEAR, _DATE))
    return bool(dates > years)


def _whole(cells: pa.Array, form: DateForm) -> tuple[I64, I64]:
    if pa.types.is_timestamp(cells.type):
        return _stamps(cells)
    if form in ("epoch", "spreadsheet"):
        return _counted(cells, form)
    cells = pc.ascii_trim_whitespace(cells.cast(pa.string())).fill_null("")
    for zone in ("UTC", None):
        with contextlib.suppress(pa.ArrowInvalid):
            cells[:1].cast(pa.timestamp("us", zone))
            return _stamps(cells.cast(pa.timestamp("us", zone)))
    if pc.match_substring_regex(cells[:16], _COMPACT).true_count:
        cells = pc.replace_substring_regex(cells, _COMPACT, r"\1T\2")
    parts = pc.extract_regex(cells, _DATE_AND_CLOCK)
    dates, clocks, hours = (part.fill_null("?") for part in parts.flatten())
    clocks = pc.binary_join_element_wise(clocks, hours, "")
    times, offsets = _from_parts(dates, pc.if_else(pc.equal(clocks, ""), "0", clocks), form)
    times[_is_empty(cells)] = NO_TIME
    return times, offsets


def _stamps(cells: pa.Array) -> tuple[I64, I64]:
    counts = cells.view(pa.int64()).fill_null(0).to_numpy()
    per_second = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[cells.type.unit]
    times = counts // (per_second // SECOND) if per_second > SECOND else counts * (SECOND // per_second)
    times[(counts / per_second < EARLIEST / SECOND) | (counts / per_second > LATEST / SECOND)] = BAD
    times[cells.is_null().to_numpy(zero_copy_only=False)] = NO_TIME
    return times, np.full(len(times), NO_ZONE if cells.type.tz is None else 0)


def _counted(cells: pa.Array, form: DateForm) -> tuple[I64, I64]:
    """Numbers: days as a spreadsheet counts them, or time since 1970 as a Point gives it."""
    numbers: Any = _NUMBERS.read(
        [pc.replace_substring(cells, ",", ".") if is_text(cells) else cells], "point"
    )[0]
    known = np.abs(numbers) < (3e6 if form == "spreadsheet" else 9e18)
    times = np.where(np.isnan(numbers), NO_TIME, BAD)
    if form == "spreadsheet":
        times[known] = (
            np.rint((numbers[known] - SPREADSHEET_1970) * (DAY // SECOND)).astype(np.int64) * SECOND
        )
    elif known.any():
        with contextlib.suppress(pa.ArrowInvalid):  # A float has too few digits for nanoseconds.
            numbers = cells.cast(pa.int64()).fill_null(0).to_numpy()
        times[known] = _since_1970(numbers[known])
    times[known & ((times < EARLIEST) | (times > LATEST))] = BAD
    return times, np.full(len(times), NO_ZONE if form == "spreadsheet" else 0)


def _since_1970(numbers: Any) -> I64:
    times = np.full(len(numbers), BAD)
    for limit, factor, divisor in reversed(EPOCH_UNITS):
        within = np.abs(numbers) < limit
        scaled = numbers[within] * factor
        times[within] = (np.rint(scaled) if scaled.dtype.kind == "f" else scaled) // divisor
    return times


def _from_parts(dates: pa.Array, clocks: pa.Array, form: DateForm, serials: bool = False) -> tuple[I64, I64]:
    """With `serials`, five digits are a spreadsheet's count of days."""

    def midnight(text: str) -> int:
        is_serial = serials and len(text) == 5 and text.isdecimal()
        return (int(text) - SPREADSHEET_1970) * DAY if is_serial else date_in(text, form)

    midnights = _each_spelling(dates, midnight)
    since_midnight, offsets = _each_spelling(clocks, clock_in).T
    times = midnights + since_midnight
    times[(times < EARLIEST) | (times > LATEST)] = BAD
    return times, offsets


def _each_spelling(cells: pa.Array, read: Callable[[str], Any]) -> I64:
    """A column has few distinct dates or times of day, and each is read once."""
    spellings = cells.dictionary_encode()
    return np.array([*map(read, texts_of(spellings.dictionary))], np.int64)[spellings.indices.to_numpy()]


def _is_empty(cells: pa.Array) -> Any:
    return pc.is_in(cells, pa.array(["", "NA", "NaT"])).to_numpy(zero_copy_only=False)


class WallClock:
    """Turns one file's times into UTC. The hour that repeats in autumn is told apart by row order."""

    def __init__(self, zone: tzinfo) -> None:
        self._zone = zone
        self._latest: dict[bytes | None, int] = {}  # each key's last time within a repeated hour

    def to_utc(self, times: I64, offsets: I64, keys: Objects | None) -> I64:
        known = is_known(times)
        local = np.flatnonzero(known & (offsets == NO_ZONE) & (str(self._zone) != "UTC"))
        result = times - np.where(known & (offsets != NO_ZONE), offsets, 0)
        if len(local):
            quarters, which = np.unique(times[local] // _QUARTER_HOUR, return_inverse=True)
            before, after = np.array([*map(self._offsets, quarters.tolist())])[which].T
            result[local] -= before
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
