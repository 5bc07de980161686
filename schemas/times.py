"""Event times on the wire. Inside, a time is microseconds since 1970 UTC."""

from datetime import datetime, timedelta, tzinfo
from typing import Any

from driftnest.core.batch import NO_TIME
from driftnest.core.prose import EPOCH, as_datetime

MICROSECOND = timedelta(microseconds=1)
EARLIEST, LATEST = ((datetime(year, 1, 2, tzinfo=EPOCH.tzinfo) - EPOCH) // MICROSECOND for year in (1, 9999))
# A number counts seconds up to the year 5138, and past that milliseconds, microseconds or nanoseconds.
EPOCH_UNITS = ((1e11, 1_000_000, 1), (1e14, 1000, 1), (1e17, 1, 1), (1e19, 1, 1000))


def parse_time(value: Any, zone: tzinfo) -> int:
    """Read ISO 8601 text, a datetime, or a number since 1970. Raises ValueError otherwise."""
    kind = type(value)
    if kind is str:
        midnight = value[11:16] == "24:00" and not value[16:19].strip(":0Z+-")
        value = datetime.fromisoformat(f"{value[:11]}00{value[13:]}" if midnight else value)
        value += timedelta(days=midnight)
    if isinstance(value, datetime):
        time = ((value if value.tzinfo else value.replace(tzinfo=zone)) - EPOCH) // MICROSECOND
    elif kind in (int, float) and abs(value) < EPOCH_UNITS[-1][0]:
        factor, divisor = next(unit[1:] for unit in EPOCH_UNITS if abs(value) < unit[0])
        time = round(value * factor) // divisor
    elif value is None:
        return NO_TIME
    else:
        raise ValueError(value)
    if not EARLIEST <= time <= LATEST:
        raise ValueError(value)
    return time


def join_time(parts: list[Any]) -> Any:
    """One value from a date and a time of day, or from year, month, day and so on."""
    if all(part is None for part in parts):
        return None
    if len(parts) == 2:
        return f"{parts[0]}T{parts[1]:02}" if type(parts[1]) is int else f"{parts[0]}T{parts[1]}"
    year, month, day, hour, minute, second = (int(part) for part in [*parts, 0, 0, 0][:6])
    return f"{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}"


def format_time(time: int | None) -> str | None:
    return None if time is None else as_datetime(time).isoformat().replace("+00:00", "Z")
