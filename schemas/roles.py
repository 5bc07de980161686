"""What a field's or a column's name says that it holds. Records and tables are judged alike."""

import functools
import re
import unicodedata
from collections.abc import Mapping

TIME_PARTS = ("year", "month", "day", "hour", "minute", "second")
WHOLE_TIMES = ("time", "timestamp", "datetime", "date/time", "eventtime", "date")
_CALENDAR = ("week", "weekday", "dayofweek", "dayofyear", "weekofyear", "quarter", "dow", "doy")
TIME_WORDS = frozenset((*WHOLE_TIMES, *TIME_PARTS, *_CALENDAR))

# Where each record or row holds one reading, these name what was measured, and the number.
_MEASURES = (
    *("parameter", "parametername", "measure", "metric", "metricname", "series", "variable", "pollutant"),
    *("species", "field", "tagname", "tag", "channel", "signal", "measurement", "sensor", "name"),
)
_VALUES = ("value", "val", "reading", "concentration", "result", "samplemeasurement")

_SITE = re.compile(
    r"(site|station|location|device|host|machine|entity|sensor(?=.))(id|code|name|no\.?|nr|num|number)?"
)
_CODE_WORDS = frozenset(("id", "uuid", "code", "cd", "zip", "zipcode", "postcode", "fips", "poc", "serial"))
# 'lat' may also be a latency and 'long' a length, so the short forms count only where nothing else is said.
_COORDINATE = re.compile(
    r".*(latitude|longitude|easting|northing).*|(site|station|gps|geo)?(lat|lon|lng|long)"
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*|[^\W_]")


@functools.lru_cache(maxsize=2**14)
def folded(name: str) -> str:
    """The same for all the ways that people write one name."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name).casefold())


def is_site(name: str) -> bool:
    """As in 'station', 'Site ID' or 'deviceName'."""
    return bool(_SITE.fullmatch(folded(name)))


def reading_among(names: Mapping[str, str]) -> tuple[str, str] | None:
    """The measure and the value, if these names, by their folded forms, have both."""
    measures, values = ([names[word] for word in words if word in names] for words in (_MEASURES, _VALUES))
    return (measures[0], values[0]) if measures and values else None


def role_of(name: str) -> str | None:
    """What a number of this name is, if it is not a measurement."""
    word = folded(name)
    if word in ("label", "id", "key"):
        return word
    if word in TIME_WORDS:
        return "time"
    if is_site(name) or _CODE_WORDS.intersection(each.lower() for each in _WORD.findall(name)[-1:]):
        return "id or code"
    return "coordinate" if _COORDINATE.fullmatch(word) else None
