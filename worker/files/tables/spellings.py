"""One date, or one time of day, as people and instruments write it. Results are in microseconds."""

import calendar
import functools
import re
from datetime import date

from driftnest.core.settings import SECOND
from driftnest.worker.settings.files import DateForm

DAY = 86_400 * SECOND
BAD, NO_ZONE = 2**60, 2**59
ORDERS: tuple[DateForm, ...] = ("day-first", "month-first", "year-first")

_EPOCH_DAY = date(1970, 1, 1).toordinal()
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
def date_in(text: str, form: DateForm) -> int:
    """Its midnight since 1970, or BAD. `form` matters only where the text leaves the order open."""
    text = re.sub(r"^(19\d\d|20\d\d)(\d\d)(\d\d)$", r"\1-\2-\3", text.strip(' "').lower())
    if not (match := _DATE.fullmatch(f"{text}-01" if re.fullmatch(r"\d{4}-\d\d", text) else text)):
        return BAD
    first, second, third = match.groups()
    if first.isalpha():
        month, day, year = first, second, third
    elif len(first) == 4 or (form == "year-first" and len(third) < 4):
        year, month, day = first, second, third
    elif form == "month-first" and second.isdigit():
        month, day, year = first, second, third
    else:
        day, month, year = first, second, third
    try:
        century = {2: 2000 if int(year) < 69 else 1900, 4: 0}[len(year)]
        found = date(century + int(year), _MONTH_NUMBERS.get(month) or int(month), int(day))
    except (KeyError, ValueError):
        return BAD
    return (found.toordinal() - _EPOCH_DAY) * DAY


@functools.lru_cache(maxsize=2**17)
def clock_in(text: str) -> tuple[int, int]:
    """The time since midnight (a whole day for 24:00) or BAD, and the offset from UTC or NO_ZONE."""
    if not (match := _CLOCK.fullmatch(text.strip(' "').lower())):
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
