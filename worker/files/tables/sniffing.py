"""Finds the table in a text file: its separator, its header, and the titles above it."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from driftnest.core.errors import DriftnestError
from driftnest.schemas.records import MAX_RECORD_BYTES
from driftnest.worker.files.names import folded
from driftnest.worker.files.tables.numbers import NO_VALUE
from driftnest.worker.files.tables.roles import TIME_WORDS

SAMPLE_LINES, SAMPLE_BYTES = 400, 2**16
FEWEST_LINES = 30
MOST_COLUMNS_JUDGED = 200  # for the separator

_SEPARATORS = "\t;|,"
_VALUE = re.compile(
    r"""[-+\u2212]?[.,]?\d[\d\s.,:/+\-TZe]*  # a number, or a date or time in digits
    | .{0,24} (\d[.:/-]\d\d[.:/-]\d | \d:\d\d) .{0,24}
    | (\d\d?[ -][a-z]{3,9}\.? | [a-z]{3,9}\.?[ ]\d\d?,?) [ -]\d\d(\d\d)?  # a date with its month's name
    """,
    re.IGNORECASE | re.VERBOSE,
)
_UNIT = re.compile(
    r"[\[(].*[\])]|.{0,9}[/%°µμ].{0,9}|[umn]g ?m-3|pp[mbt]v?|[hk]?pa|m?bar|deg ?.?|units?|[cfkmsvw]|mm", re.I
)
_STATES_UTC = re.compile(r"all data (GMT|UTC)\b(?! ?[-+]\d)", re.I)

Row = list[str]

csv.field_size_limit(MAX_RECORD_BYTES)


@dataclass(frozen=True)
class TextFormat:
    separator: str
    names: list[str]  # one for each cell of a usual data row
    header_width: int  # a trailing separator may make it differ from the rows'
    skipped: int  # lines before the data
    states_utc: bool


def split(line: str, separator: str) -> Row:
    cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def sniff_format(head: Sequence[bytes], name: str) -> TextFormat:
    lines = [line[:MAX_RECORD_BYTES].decode(errors="replace") for line in _sample(head)]
    separator = _separator(lines)
    lines = _unbroken(lines, separator)
    rows = [split(line, separator) for line in lines]
    if not any(map(any, rows)):
        raise DriftnestError(f"{name} is empty. Give a file with a header and rows.")
    body = _body(rows)
    width = Counter(map(len, body)).most_common(1)[0][0]
    valued = _valued_columns([row for row in body if len(row) == width])
    at = _header_row(rows, valued)
    states_utc = any(map(_STATES_UTC.search, lines[:at]))
    if at is None:
        first = next(number for number, row in enumerate(rows) if _is_data(row, valued))
        return TextFormat(
            separator, [f"x{column}" for column in range(width)], width, first, states_utc=False
        )
    header = rows[at]
    if "\ufffd" in lines[at]:
        raise DriftnestError(
            f"The header of {name} (line {at + 1}) is not UTF-8. Save the file as CSV UTF-8."
        )
    named = max(column for column, cell in enumerate(header) if cell) + 1
    if width < named or any(column >= len(header) for column in valued):
        width = len(header)
    names = _with_sites((header + [""] * width)[:width], rows[:at])
    units = at + 1 < len(rows) and _is_units(rows[at + 1], header, valued)
    return TextFormat(separator, names, len(header), at + 1 + units, states_utc)


def _sample(head: Sequence[bytes]) -> Sequence[bytes]:
    sizes = itertools.accumulate(map(len, head[:SAMPLE_LINES]))
    return head[: max(FEWEST_LINES, sum(size < SAMPLE_BYTES for size in sizes))]


def _separator(lines: list[str]) -> str:
    """Spaces serve only where most rows have them, and none has another separator."""
    later = [line.strip() for line in lines[len(lines) // 2 :] if line.strip()]
    spaced = 2 * sum(" " in line for line in later) > len(later)
    if spaced and set(_SEPARATORS).isdisjoint("".join(later)) and _fit(lines, " ")[0]:
        return " "
    return max(reversed(_SEPARATORS), key=lambda each: _fit(lines, each))


def _fit(lines: list[str], separator: str) -> tuple[int, int, int]:
    """The right separator leaves the most numbers and dates, and the longest. Or else the most cells."""
    rows = [split(line, separator) for line in [line for line in lines if line.strip()][-FEWEST_LINES:]]
    cells = [cell for row in rows if len(row) > 1 for cell in row[:MOST_COLUMNS_JUDGED]]
    values = [cell for cell in cells if _VALUE.fullmatch(cell) and not re.search("[\t;|]", cell)]
    return len(values), sum(map(len, values)), len(cells)


def _unbroken(lines: list[str], separator: str) -> list[str]:
    """A header with line breaks in its names moves to its last line, so that lines keep their numbers."""
    lines, opens = [*lines], re.compile(f'(^|[{separator}])"[^"]*$')
    for at in range(len(lines) - 1):
        line = lines[at]
        if line.count('"') % 2 and opens.search(line) and '"' in lines[at + 1]:
            lines[at : at + 2] = "", f"{line} {lines[at + 1]}"
    return lines


def _body(rows: list[Row]) -> list[Row]:
    """The later rows that hold values, which titles are least likely to be among."""
    filled = [row for row in rows if any(map(_VALUE.fullmatch, row))] or [row for row in rows if any(row)]
    return filled[len(filled) // 2 :]


def _valued_columns(rows: list[Row]) -> list[int]:
    """Columns in which values outnumber words."""
    return [
        column
        for column, cells in enumerate(zip(*rows[-FEWEST_LINES:], strict=True))
        if sum(map(bool, map(_VALUE.fullmatch, cells))) > sum(map(_is_word, cells))
    ]


def _is_word(cell: str) -> bool:
    return not _VALUE.fullmatch(cell) and cell.casefold() not in NO_VALUE


def _is_data(row: Row, valued: list[int]) -> bool:
    """Values where the body has them, with a few words at most, and never in the first such place."""
    if not valued or len(row) <= valued[-1]:
        return False
    cells = [row[column] for column in valued]
    values = sum(map(bool, map(_VALUE.fullmatch, cells)))
    return values > sum(map(_is_word, cells)) and not _is_word(cells[0])


def _header_row(rows: list[Row], valued: list[int]) -> int | None:
    """Of the rows above the data, the one that names most columns. None if there is no header."""
    first = next((number for number, row in enumerate(rows) if _is_data(row, valued)), len(rows))
    timed = next((at for at, row in enumerate(rows) if _names_time(row) and _covers(row, valued)), -1)
    first = max(first, timed + 1)  # A title can look like data: 'Latitude,,56.47'.
    above = [number for number in range(first) if any(rows[number])]
    if not above:
        return first if _has_numbers_for_names(rows[first:]) else None

    def score(number: int) -> tuple[bool, bool, bool, int, bool, int]:
        row = rows[number]
        words, adjoins_data = len(set(filter(_is_word, row))), all(map(any, rows[number:first]))
        is_remark = row[0].startswith("# ") or row[0].endswith(":")
        return _covers(row, valued), _names_time(row), not is_remark, words, adjoins_data, -number

    return max(above, key=score)


def _has_numbers_for_names(rows: list[Row]) -> bool:
    """Whether the first row is a header such as '0,1,2' or 'id,400,410'."""
    cells = [cell for cell in rows[0] if cell]
    named = {"id", "key", "label"}.intersection(map(folded, cells)).difference(*rows[1:])
    return bool(named) or (len(cells) > 1 and cells == [*map(str, range(len(cells)))])


def _covers(row: Row, valued: list[int]) -> bool:
    """Whether it names the columns that have values. One may go unnamed, as an index does."""
    return sum(bool(row[column]) for column in valued if column < len(row)) >= max(1, len(valued) - 1)


def _names_time(row: Row) -> bool:
    return not any(map(_VALUE.fullmatch, row)) and not TIME_WORDS.isdisjoint(map(folded, row))


def _is_units(row: Row, header: Row, valued: list[int]) -> bool:
    """Units such as 'µg/m³', or only dashes where a row of data would at least have its time."""
    cells = [row[column] for column in valued if column < len(row)]
    words = [*filter(_is_word, cells)]
    if not cells or any(map(_VALUE.fullmatch, cells)):
        return False
    if not words:
        return "-" in cells and _names_time(header)
    return 2 * sum(bool(_UNIT.fullmatch(word)) for word in words) >= len(words)


def _with_sites(names: Row, titles: list[Row]) -> Row:
    """Where a name repeats, a title row gives each column's site, as in a UK-AIR export of several sites."""
    spanning = [row for row in titles if sum(map(bool, row[1:])) > 1]
    measured = [name for name in names if folded(name) not in ("", "status", "unit")]
    if not spanning or len(set(measured)) == len(measured):
        return names
    sites = next((row for row in spanning if folded(row[0]) == "sitename"), spanning[-1])
    site, named = "", []
    for name, above in zip(names, ["", *sites[1:], *[""] * len(names)], strict=False):
        site = above or site
        named.append(f"{site}: {name}" if site and name else name)
    return named
