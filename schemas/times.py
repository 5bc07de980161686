"""The one grammar of times, for records and tables. Inside, a time is microseconds since 1970 UTC.

Text is read as a pair: the time as written, or BAD, and its offset from UTC, or NO_ZONE.
"""

import calendar
import contextlib
import functools
import re
from datetime import UTC, date, datetime, tzinfo
from typing import Any

import numpy as np

from driftnest.core.compiled import I64
from driftnest.core.interface.batch import NO_TIME
from driftnest.core.interface.wording import EARLIEST, EPOCH, LATEST, MICROSECOND, as_datetime
from driftnest.core.settings import SECOND
from driftnest.schemas.settings import DateForm

ORDERS: tuple[DateForm, ...] = ("day-first", "month-first", "year-first")
DAY = 86_400 * SECOND
BAD, NO_ZONE = 2**60, 2**59
SPREADSHEET_1970 = 25_569  # in days since its own day 0
# Arrow applies these two to whole columns, so they keep to the syntax that it shares with Python.
COMPACT = r"^(\d{8})((?:\d\d){1,3})$"
DATE_AND_CLOCK = r"^(?P<date>\d{8}|.*?)(?P<clock>[Tt\s,_]+\d\d?[:.h]\d\d.*|[Tt]\d.*|)$"

# A number counts seconds up to the year 5138, and past that milliseconds, microseconds or nanoseconds.
_EPOCH_UNITS = ((1e11, 1_000_000, 1), (1e14, 1000, 1), (1e17, 1, 1), (9.2e18, 1, 1000))
_COUNT = re.compile(r"1[0-8]\d{8}(\d{3}){0,3}(\.\d+)?")  # Protobuf's JSON writes a 64-bit number as text.
_ISO = re.compile(r"(?P<written>\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,9})?)(Z|[-+]\d\d:\d\d)?", re.ASCII)
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_MONTH_NUMBERS = {
    name[:length].lower(): at for at, name in enumerate(calendar.month_name[1:], 1) for length in (3, 4, 9)
}
_DATE = re.compile(
    r"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?[ ])?
    (\d{1,4}|[a-z]+) (?:st|nd|rd|th|\.0)? [-/., ]+
    (\d{1,2}|[a-z]+) (?:st|nd|rd|th|\.0)? [-/., ]+
    (\d{1,4}) (?:\.0? | [ t]00:00(?::00(?:\.0+)?)?)?""",
    re.ASCII | re.VERBOSE,
)
_CLOCK = re.compile(
    r"""(?P<hour>\d\d??) (?:\.0(?=:|$))?
    (?: [:.h]? (?P<minute>\d\d|(?<=:)\d) (?:\.0(?=:|$))?
        (?: [:.]? (?P<second>\d\d|(?<=:)\d) (?:[.,](?P<fraction>\d+))? )? )?
    \s* (?:(?P<half>[ap])\.?m\.?)?
    \s* (?P<utc>z|utc|gmt)? (?:(?P<sign>[-+]) (?P<east>\d\d?) :? (?P<more>[0-5]\d)?)?""",
    re.ASCII | re.VERBOSE,
)


@functools.lru_cache(maxsize=2**14)
def date_in(text: str, form: DateForm | None) -> int:
    """Its midnight, or BAD. `form` is needed only where the text leaves the order open."""
    if form and len(text) == 5 and text.isdecimal():
        return (int(text) - SPREADSHEET_1970) * DAY
    text = re.sub(r"^(19\d\d|20\d\d)(\d\d)(\d\d)$", r"\1-\2-\3", text.strip(' "').lower())
    if not (match := _DATE.fullmatch(f"{text}-01" if re.fullmatch(r"\d{4}-\d\d", text) else text)):
        return BAD
    first, second, third = match.groups()
    if first.isalpha() or (form == "month-first" and second.isdigit() and len(first) < 4):
        month, day, year = first, second, third
    elif len(first) == 4 or (form == "year-first" and len(third) < 4):
        year, month, day = first, second, third
    elif form in ORDERS or (second.isalpha() and len(third) == 4):
        day, month, year = first, second, third
    else:
        return BAD
    try:
        century = {2: 2000 if int(year) < 69 else 1900, 4: 0}[len(year)]
        found = date(century + int(year), _MONTH_NUMBERS.get(month) or int(month), int(day))
    except (KeyError, ValueError):
        return BAD
    return (found - EPOCH.date()).days * DAY


@functools.lru_cache(maxsize=2**17)
def clock_in(text: str) -> tuple[int, int]:
    """The time since midnight, which is a whole day for 24:00, and the offset."""
    if not (match := _CLOCK.fullmatch(text.lower().strip(' "').lstrip("t\t ,_"))):
        return BAD, NO_ZONE
    hour, minute, second, east, more = (
        int(part or 0) for part in match.group("hour", "minute", "second", "east", "more")
    )
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] == "p") if hour <= 12 else 25
    fraction = int((match["fraction"] or "")[:6].ljust(6, "0"))
    clock = (3600 * hour + 60 * minute + second) * SECOND + fraction
    if minute > 59 or second > 60 or clock > DAY or east > 18:
        return BAD, NO_ZONE
    offset = (3600 * east + 60 * more) * SECOND * (-1 if match["sign"] == "-" else 1)
    return clock, offset if match["sign"] or match["utc"] else NO_ZONE


@functools.lru_cache(maxsize=2**12)
def formatted_in(text: str, time_format: str) -> tuple[int, int]:
    """The time and the offset, by the `time-format` setting."""
    try:
        moment = datetime.strptime(text.strip(), time_format)
    except ValueError:
        return BAD, NO_ZONE
    offset = moment.utcoffset()
    written = (moment.replace(tzinfo=UTC) - EPOCH) // MICROSECOND
    return written, NO_ZONE if offset is None else offset // MICROSECOND


def counted(numbers: Any, form: DateForm | None) -> I64:
    """An array of numbers as times, or BAD: days as a spreadsheet counts them, or else time since 1970."""
    times, sizes = np.full(len(numbers), BAD), np.abs(numbers.astype(float))
    if form == "spreadsheet":
        seconds = np.rint((numbers[sizes < 3e6] - SPREADSHEET_1970) * (DAY // SECOND))
        times[sizes < 3e6] = seconds.astype(np.int64) * SECOND
    else:
        for limit, factor, divisor in _EPOCH_UNITS:
            within = (sizes < limit) & (times == BAD)
            scaled = numbers[within] * factor
            times[within] = (np.rint(scaled) if scaled.dtype.kind == "f" else scaled).astype(int) // divisor
    return np.where((times < EARLIEST) | (times > LATEST), BAD, times)


def parse_time(value: Any, zone: tzinfo, form: DateForm | None = None, time_format: str | None = None) -> int:
    """A record's time: text, a datetime, a number, or a tuple of parts. Raises ValueError otherwise."""
    if time_format and type(value) in (str, int, tuple):
        text = " ".join(map(_digits, value)) if type(value) is tuple else str(value)
        value = _as_datetime(*formatted_in(text, time_format))
    elif type(value) is tuple:
        value = _from_parts([*map(_digits, value)], form)
    elif type(value) is str:
        value = _from_text(value, form)
    if isinstance(value, datetime):
        time = ((value if value.tzinfo else value.replace(tzinfo=zone)) - EPOCH) // MICROSECOND
    elif type(value) in (int, float) and abs(value) < 2**63:
        time = int(counted(np.array([value]), form)[0])
    elif value is None:
        return NO_TIME
    else:
        raise ValueError(value)
    if not EARLIEST <= time <= LATEST:
        raise ValueError(value)
    return time


def parse_alike(texts: list[Any], zone: tzinfo) -> I64:
    """As `parse_time` of each, but far quicker. Raises unless all are ISO 8601 of one form and offset."""
    match = _ISO.fullmatch(first := texts[0])
    if not match or (match.end("written") == len(first) and zone.utcoffset(None) is None):
        raise ValueError(first)
    lines, width = "\n".join([*texts, ""]).encode(), match.end("written")
    table = np.frombuffer(lines, [("written", f"S{width}"), ("offset", f"S{len(first) + 1 - width}")])
    forms = lines.translate(_DIGITS_AS_ZEROS)
    if forms != forms[: table.itemsize] * len(texts) or (table["offset"] != table["offset"][0]).any():
        raise ValueError(first)
    written = table["written"].astype("datetime64[us]").view(np.int64)
    times: I64 = written + (parse_time(first, zone) - written[0])
    if min(written.min(), times.min()) < EARLIEST or max(written.max(), times.max()) > LATEST:
        raise ValueError(first)
    return times


def as_count(text: str) -> int | float | None:
    """The number since 1970 that this text spells, if it does."""
    return (float(text) if "." in text else int(text)) if _COUNT.fullmatch(text) else None


def format_time(time: int | None) -> str | None:
    return None if time is None else as_datetime(time).isoformat().replace("+00:00", "Z")


def _from_text(text: str, form: DateForm | None) -> datetime | int | float:
    if count := as_count(text):
        return count
    with contextlib.suppress(ValueError):
        moment = datetime.fromisoformat(text)
        # Python lets any character part a date from its time, even a digit or the sign of an offset.
        if moment.tzinfo or len(text) <= 10 or not (text.isdecimal() or text[10] in "+-"):
            return moment
    if len(text) > 100 or not (parts := re.match(DATE_AND_CLOCK, re.sub(COMPACT, r"\1T\2", text.strip()))):
        raise ValueError(text)
    return _from_parts([parts["date"], parts["clock"] or "0"], form)


def _from_parts(parts: list[str], form: DateForm | None) -> datetime:
    """A date, or year, month and day; and then a time of day, or its parts."""
    if len(parts[0]) <= len("2015"):
        parts, form = ["-".join(parts[:3]), *parts[3:]], "year-first"
    clock, offset = clock_in(":".join(parts[1:])[:100] or "0")
    return _as_datetime(date_in(parts[0][:100], form) + clock, offset)


def _as_datetime(written: int, offset: int) -> datetime:
    if not EARLIEST <= written <= LATEST:
        raise ValueError(written)
    return as_datetime(written).replace(tzinfo=None) if offset == NO_ZONE else as_datetime(written - offset)


def _digits(part: Any) -> str:
    return str(int(part) if type(part) is float and part.is_integer() else part)
