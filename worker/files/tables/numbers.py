"""Cells as numbers. NaN is a missing value, and infinity marks a cell that is neither."""

import math
import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftnest.core.compiled import F64
from driftnest.schemas.features import missing_numbers
from driftnest.worker.files.tables.sheet import is_text, texts_of
from driftnest.worker.settings.files import DecimalMark

_USUAL_BLANKS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "null", "NULL", "None", "No data", "NoData", "-", "?")
NO_VALUE = frozenset(spelling.casefold() for spelling in _USUAL_BLANKS)

_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_MARKS: dict[DecimalMark, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
_FORMS = {
    name: re.compile(
        rf"""[-+]?
        ( ( [1-9]\d?\d? (?P<gap>[{other} '\u2019]) \d\d\d ((?P=gap)\d\d\d)* | \d+ ) ([{mark}]\d*)?
          | [{mark}]\d+ )
        ([eE][-+]?\d+)?""",
        re.ASCII | re.VERBOSE,
    )
    for name, (mark, other) in _MARKS.items()
}


def number_in(text: str, decimal: DecimalMark) -> float | None:
    """A number as people write it, with thousands marked or a typographic minus."""
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-").strip(' \t"')
    if not (match := _FORMS[decimal].fullmatch(text)):
        return None
    return float((text.replace(match["gap"], "") if match["gap"] else text).replace(",", "."))


class Numbers:
    def __init__(self, missing: Sequence[str]) -> None:
        self._blanks = pa.array([*_USUAL_BLANKS, *missing])
        self._blank_words = NO_VALUE | {spelling.strip().casefold() for spelling in missing}
        self._blank_numbers = missing_numbers([spelling.replace(",", ".") for spelling in missing])

    def is_blank(self, text: str) -> bool:
        return text.strip(' \t"\xa0').casefold() in self._blank_words

    def filled(self, cells: pa.Array) -> pa.Array:
        """The cells that are not plainly blank."""
        cells = cells.drop_null()
        return cells.filter(pc.invert(pc.is_in(cells, self._blanks))) if is_text(cells) else cells

    def read(self, columns: Sequence[pa.Array], decimal: DecimalMark) -> F64:
        """One row for each column. Clean text is converted in one call, however many columns it has."""
        values = self._plain(pa.concat_arrays(columns), decimal) if all(map(is_text, columns)) else None
        if values is None:
            values = np.concatenate([self._column(cells, decimal) for cells in columns])
        if self._blank_numbers:
            values = np.where(np.isin(values, self._blank_numbers), np.nan, values)
        return values.reshape(len(columns), -1)

    def _column(self, cells: pa.Array, decimal: DecimalMark) -> F64:
        if not is_text(cells):
            return _floats(cells)
        if (values := self._plain(cells, decimal)) is not None:
            return values
        cells = pc.ascii_trim_whitespace(cells).fill_null("")
        pointed = _with_points(cells, decimal)
        plain = pc.match_substring_regex(pointed, _PLAIN)
        values = _floats(pc.if_else(plain, pointed, None)).copy()
        odd = pc.invert(plain)
        spellings = cells.filter(odd).dictionary_encode()
        meanings = np.array([self._meaning(text, decimal) for text in texts_of(spellings.dictionary)])
        values[odd.to_numpy(zero_copy_only=False)] = meanings[spellings.indices.to_numpy()]
        return values

    def _plain(self, cells: pa.Array, decimal: DecimalMark) -> F64 | None:
        blank = pc.is_in(cells, self._blanks)
        cells = _with_points(pc.if_else(blank, None, cells) if blank.true_count else cells, decimal)
        try:
            _floats(cells[:16])  # A cast that fails goes on to the end, slowly.
            return _floats(cells)
        except pa.ArrowInvalid:
            return None

    def _meaning(self, text: str, decimal: DecimalMark) -> float:
        if self.is_blank(text):
            return math.nan
        number = number_in(text, decimal)
        return math.inf if number is None else number


def _with_points(cells: pa.Array, decimal: DecimalMark) -> pa.Array:
    """Decimal commas as points. A point that was there already makes its cell no plain number."""
    if decimal == "point":
        return cells
    return pc.replace_substring(pc.replace_substring(cells, ".", "'"), ",", ".")


def _floats(cells: pa.Array) -> F64:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
