"""Column names: made readable, told apart, and found again from what a user types."""

import difflib
import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from driftnest.core.errors import DriftnestError
from driftnest.core.settings import FeatureKinds, Kind
from driftnest.schemas import roles

MOST_LISTED = 12

_CLUTTER = re.compile(r"</?su[bp]>|(?<= )\(Hourly measured\)", re.IGNORECASE)


def readable(name: str) -> str:
    """Without the tags and the remark that UK-AIR leaves in, and with plain spaces."""
    return " ".join(unicodedata.normalize("NFC", _CLUTTER.sub("", name)).split())


@functools.cache
def folded(name: str) -> str:
    return roles.folded(readable(name))


def kind_of(settings: FeatureKinds, column: str) -> Kind | None:
    """By any spelling of its name."""
    spelt = (kind for name, kind in settings.kind.items() if folded(name) == folded(column))
    return settings.kind_of(column) or next(spelt, None)


def numbered(names: Iterable[str]) -> list[str]:
    """Repeats of a name become 'name (2)' and so on."""
    seen: Counter[str] = Counter()
    result = []
    for name in names:
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return result


def listing(names: Sequence[str], most: int = MOST_LISTED) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def unknown_name(setting: str, name: str, known: Sequence[str], where: str) -> DriftnestError:
    by_fold = {folded(each): each for each in known}
    close = difflib.get_close_matches(folded(name), by_fold, 5)
    near = [
        by_fold[each] for each in dict.fromkeys(close + [fold for fold in by_fold if folded(name) in fold])
    ]
    remedy = f"Did you mean {listing([*map(repr, near)])}?" if near else f"There are: {listing(known, 40)}."
    return DriftnestError(f"--{setting} names {name!r}, which is not in {where}. {remedy}")
