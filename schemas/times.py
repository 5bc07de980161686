"""Event times on the wire. Inside, a time is microseconds since 1970 UTC."""

import re
from datetime import datetime, timedelta, tzinfo
from typing import Any

from driftnest.core.interface.batch import NO_TIME
from driftnest.core.interface.wording import EARLIEST, EPOCH, LATEST, MICROSECOND, as_datetime

# A number counts seconds up to the year 5138, and past that milliseconds, microseconds or nanoseconds.
EPOCH_UNITS = ((1e11, 1_000_000, 1), (1e14, 1000, 1), (1e17, 1, 1), (1e19, 1, 1000))

_COUNT = re.compile(r"1[0-8]\d{8}(\d{3}){0,3}(\.\d+)?")  # Protobuf's JSON writes a 64-bit number as text.
_END_OF_DAY = re.compile(r"(?<=^.{10}[T ])24(?=(:00){0,2}(\.0+)?([Z+-]|$))")
_ONE_DIGIT = re.compile(r"(?<![^:])\d(?![^:])")


def parse_time(value: Any, zone: tzinfo) -> int:
    """Read ISO 8601 text, a datetime, or a number since 1970. Raises ValueError otherwise."""
    if type(value) is str:
        value = _from_text(value)
    if isinstance(value, datetime):
        time = ((value if value.tzinfo else value.replace(tzinfo=zone)) - EPOCH) // MICROSECOND
    elif type(value) in (int, float) and abs(value) < EPOCH_UNITS[-1][0]:
        factor, divisor = next(unit[1:] for unit in EPOCH_UNITS if abs(value) < unit[0])
        time = round(value * factor) // divisor
    elif value is None:
        return NO_TIME
    else:
        raise ValueError(value)
    if not EARLIEST <= time <= LATEST:
        raise ValueError(value)
    return time


def _from_text(text: str) -> datetime | int | float:
    if _COUNT.fullmatch(text):
        return float(text) if "." in text else int(text)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        plain, days = _END_OF_DAY.subn("00", text.upper().replace(" UTC", "Z"))
        moment = datetime.fromisoformat(plain) + timedelta(days)
    # Python lets any character part a date from its time, even a digit or the sign of an offset.
    if moment.tzinfo is None and len(text) > 10 and (text.isdecimal() or text[10] in "+-"):
        raise ValueError(text)
    return moment


def join_time(parts: list[Any]) -> Any:
    """One value from a date, or year, month and day, and then a time of day or its parts."""
    if all(part is None for part in parts):
        return None
    date, *clock = (str(int(part) if type(part) is float and part.is_integer() else part) for part in parts)
    if len(date) <= len("2015"):
        month, day, *clock = clock
        date = f"{int(date):04}-{int(month):02}-{int(day):02}"
    return f"{date}T{_ONE_DIGIT.sub(lambda digit: '0' + digit[0], ':'.join(clock) or '00')}"


def format_time(time: int | None) -> str | None:
    return None if time is None else as_datetime(time).isoformat().replace("+00:00", "Z")
