"""Finds columns by name."""

import re
from collections.abc import Mapping, Sequence
from datetime import timedelta, timezone

from driftnest.core.errors import DriftnestError
from driftnest.core.settings import matcher
from driftnest.worker.files.names import folded, numbered, readable, unknown_name

_STATED_ZONE = re.compile(r"(?:utc|gmt)(?:([-+])([01]?\d):?([0-5]\d)?)?[)\]]?$")


class Header:
    """A table's columns under the names that are printed. Any of a column's spellings finds it."""

    def __init__(self, published: Sequence[str], renames: Mapping[str, str], file_name: str) -> None:
        self.published, self.file_name = published, file_name
        self.names = numbered(readable(name) or f"column {at + 1}" for at, name in enumerate(published))
        self._columns: dict[str, int] = {}
        self._index()
        for old, new in renames.items():
            if (column := self.find(old)) is not None:
                self.names[column] = new
        self._index()
        for name in {name for name in renames.values() if self.names.count(name) > 1}:
            raise DriftnestError(f"{file_name} would have two columns {name!r}. Check --rename.")

    def find(self, name: str) -> int | None:
        return self._columns.get(readable(name), self._columns.get(f"~{folded(name)}"))

    def matching(self, names: Sequence[str]) -> set[int | None]:
        """The columns of these names and patterns."""
        matches = matcher([name for name in names if "*" in name]).fullmatch
        return {*map(self.find, names), *(at for at, name in enumerate(self.names) if matches(name))} - {None}

    def require(self, setting: str, name: str) -> int:
        if (column := self.find(name)) is None:
            raise unknown_name(setting, name, self.names, self.file_name)
        return column

    def match_exactly(self, column: int) -> None:
        """Other spellings of this column's name now find the next column that has one, or none."""
        fold = folded(self.names[column])
        others = [at for at, name in enumerate(self.names) if at != column and folded(name) == fold]
        self._columns.pop(f"~{fold}", None)
        self._columns |= {f"~{fold}": at for at in others[:1]}

    def stated_zone(self, column: int) -> timezone | None:
        """As in 'Time (UTC)' or 'Date, GMT-05:00'."""
        if not (match := _STATED_ZONE.search(folded(self.names[column]))):
            return None
        east = timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0))
        return timezone(-east if match[1] == "-" else east)

    def _index(self) -> None:
        for column, name in reversed([*enumerate(self.names)]):
            self._columns[f"~{folded(name)}"] = self._columns[readable(name)] = column
