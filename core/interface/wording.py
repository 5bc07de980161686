"""Numbers and times as they read in a sentence."""

import math
from datetime import UTC, datetime, timedelta

from driftnest.core.interface.events import Moment

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
# The times that can be written, in any zone.
EARLIEST, LATEST = ((datetime(year, 1, 2, tzinfo=UTC) - EPOCH) // MICROSECOND for year in (1, 9999))
_MONTHS = "January February March April May June July August September October November December"


def as_datetime(time: int) -> datetime:
    return EPOCH + timedelta(microseconds=time)


def change(before: float, after: float) -> str:
    """'from 21 to 58', with as many digits as tell the two apart."""
    gap = abs(after - before)
    return f"from {number(before, gap)} to {number(after, gap)}"


def number(value: float, resolution: float) -> str:
    """`value`, with the decimals that show `resolution` to two digits."""
    if not 1e-6 < resolution < math.inf or abs(value) >= 1e15:
        return f"{value:.6g}"
    return f"{value:z.{max(0, 1 - math.floor(math.log10(resolution)))}f}"


def duration(microseconds: int) -> str:
    """'28 days', '5 hours' or '90 seconds', to the nearest of the largest unit that it holds twice."""
    seconds = microseconds / 1e6
    units = (("days", 86_400), ("hours", 3600), ("minutes", 60))
    unit, length = next((each for each in units if seconds >= 2 * each[1]), ("seconds", 1))
    return f"{seconds / length:,.0f} {unit}"


def when(moment: Moment) -> str:
    """'3 March 2015 08:00 UTC', or 'offset 4711' for a point with no time."""
    if moment.time is None:
        return f"offset {moment.offset}"
    time = as_datetime(moment.time)
    return f"{time.day} {_MONTHS.split()[time.month - 1]} {time.year} {time:%H:%M} UTC"
