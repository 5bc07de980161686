"""Cells as numbers. NaN is a missing value, and infinity marks a cell that is neither."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftnest.core.compiled import F64
from driftnest.core.interface.categories import encode_category
from driftnest.schemas.features import MissingNumbers
from driftnest.worker.files.tables.sheet import texts_of, trimmed
from driftnest.worker.settings.files import DecimalMark

ENOUGH_CELLS = 20

_USUAL_BLANKS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "null", "NULL", "None", "No data", "NoData", "-", "?")
NO_VALUE = frozenset(spelling.casefold() for spelling in _USUAL_BLANKS)

_LIST = re.compile(r"[1-9]\d\d(,[1-9]\d\d){2,}")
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
        self._no_category = {"NA", "NaN", *missing}
        self._blanks = pa.array([*_USUAL_BLANKS, *missing])
        self._blank_words = NO_VALUE | {spelling.strip().casefold() for spelling in missing}
        self._blank_numbers = MissingNumbers([spelling.replace(",", ".") for spelling in missing])

    def is_blank(self, text: str) -> bool:
        return text.strip(' \t"\xa0').casefold() in self._blank_words

    def filled(self, cells: pa.Array) -> pa.Array:
        """The cells that are not plainly blank."""
        return (
            cells.filter(pc.invert(pc.is_in(cells, self._blanks))).drop_null()
            if _is_text(cells)
            else cells.drop_null()
        )

    def read(self, columns: Sequence[pa.Array], decimal: DecimalMark) -> F64:
        """One row for each column. Clean text is converted in one call, however many columns it has."""
        values = self._plain(pa.concat_arrays(columns), decimal) if all(map(_is_text, columns)) else None
        if values is None:
            values = np.concatenate([self._column(cells, decimal) for cells in columns])
        return self._blank_numbers.blanked(values).reshape(len(columns), -1)

    def categories(self, cells: pa.Array, words: dict[float, str]) -> F64:
        """Their codes. 'None' and '-' may be values here, so fewer spellings are missing."""
        spellings = trimmed(cells).dictionary_encode()
        texts = texts_of(spellings.dictionary)
        codes = [math.nan if text in self._no_category else encode_category(text, words) for text in texts]
        return self._blank_numbers.blanked(np.array(codes))[spellings.indices.to_numpy()]

    def _column(self, cells: pa.Array, decimal: DecimalMark) -> F64:
        values = self._plain(cells := trimmed(cells), decimal) if _is_text(cells) else _floats(cells)
        if values is not None:
            return values
        plain = pc.match_substring_regex(cells, rf"^-?\d+([{_MARKS[decimal][0]}]\d+)?$")
        values = np.array(self._plain(pc.if_else(plain, cells, None), decimal))
        spellings = cells.filter(pc.invert(plain)).dictionary_encode()
        found = (
            math.nan if self.is_blank(text) else number_in(text, decimal)
            for text in texts_of(spellings.dictionary)
        )
        meanings = np.array([math.inf if number is None else number for number in found])
        values[~plain.to_numpy(zero_copy_only=False)] = meanings[spellings.indices.to_numpy()]
        return values

    def _plain(self, cells: pa.Array, decimal: DecimalMark) -> F64 | None:
        if (blank := pc.is_in(cells, self._blanks)).true_count:
            cells = pc.if_else(blank, None, cells)
        if decimal == "comma":  # A point that was there already makes its cell no plain number.
            cells = pc.replace_substring(pc.replace_substring(cells, ".", "'"), ",", ".")
        try:
            _floats(cells[:16])  # A cast that fails goes on to the end, slowly.
            return _floats(cells)
        except pa.ArrowInvalid:
            return None


class ColumnStats:
    """Whether a column holds numbers, and with which decimal mark."""

    def __init__(self) -> None:
        self._numbers, self._words, self.cells = Counter[str](), Counter[str](), 0
        self.marks: Counter[DecimalMark] = Counter()  # of cells that read only one way
        self.ambiguous = ""  # a cell that reads both ways, such as 1,234

    @property
    def is_numeric(self) -> bool:
        """Mostly numbers, or many different ones beside a word or two such as 'offline'."""
        # In numbers such as 119,111,118, one group in ten starts with a 0. In a list of codes, none does.
        if len(self._numbers) > ENOUGH_CELLS and all(map(_LIST.fullmatch, self._numbers)):
            return len({text[:3] for text in self._numbers}) == 1
        return (
            self._numbers.total() >= max(1, self._words.total())
            or len(self._numbers) > 4 * len(self._words) > 0
        )

    def add(self, cells: pa.Array, numbers: Numbers, most: int) -> None:
        cells = numbers.filled(cells)
        sample = texts_of(cells.take(np.linspace(0, len(cells) - 1, min(most, len(cells)), dtype=np.int64)))
        for text, count in Counter(text for text in sample if not numbers.is_blank(text)).items():
            bare = text.strip(" <>~()").rstrip("-")  # '<0.5' is a bad cell in a column of numbers.
            by_point = number_in(bare, "point")
            by_comma = number_in(bare, "comma") if "," in text or "." in text else by_point
            is_word, self.cells = by_point is None and by_comma is None, self.cells + count
            (self._words if is_word else self._numbers)[text] += count
            if not is_word and (by_point is None or by_comma is None or not _is_text(cells)):
                self.marks["comma" if by_point is None else "point"] += count
            elif by_point != by_comma:
                self.ambiguous = text


def _is_text(cells: pa.Array) -> bool:
    return pa.types.is_string(cells.type)


def _floats(cells: pa.Array) -> F64:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
