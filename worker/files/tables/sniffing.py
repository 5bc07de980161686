"""Finds the table in a text file: its separator, its header, and the titles above it."""

import csv
import re
from collections import Counter

from driftnest.core.errors import DriftnestError
from driftnest.schemas.records import MAX_RECORD_BYTES
from driftnest.schemas.roles import TIME_WORDS, folded
from driftnest.worker.files.tables.numbers import NO_VALUE
from driftnest.worker.files.tables.sheet import Layout

JUDGED_ROWS, JUDGED_COLUMNS = 30, 200

_SEPARATORS = ",|;\t"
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

Row = list[str]

csv.field_size_limit(MAX_RECORD_BYTES)


def split(line: str, separator: str) -> Row:
    cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def sniff_layout(lines: list[str], file_name: str) -> Layout:
    separator = _separator(lines)
    rows = [split(line, separator) for line in _unbroken(lines, separator)]
    # Titles are least likely to be among the later rows that hold values.
    filled = [row for row in rows if any(map(_VALUE.fullmatch, row))] or [*filter(any, rows)]
    if not (body := filled[len(filled) // 2 :]):
        raise DriftnestError(f"{file_name} is empty. Give a file with a header and rows.")
    width = Counter(map(len, body)).most_common(1)[0][0]
    columns = zip(*[row for row in body if len(row) == width][-JUDGED_ROWS:], strict=True)
    valued = [at for at, cells in enumerate(columns) if _mostly_values([*cells])]
    first = next((number for number, row in enumerate(rows) if _is_data(row, valued)), len(rows))
    if (at := _header_row(rows, first, valued)) is None:
        return Layout([f"x{column}" for column in range(width)], separator, first)
    header, below = rows[at], rows[at + 1 : at + 2]
    if width == len(header) + 1 and all(header) and all(row[-1] for row in body if len(row) == width):
        header = ["row name", *header]  # as R writes them
    if any(header[width:]) or any(column >= len(header) for column in valued):
        width = len(header)
    units = next((row for row in below if _is_units(row, header, valued)), [])
    return Layout((header + [""] * width)[:width], separator, at + 1 + bool(units), len(header), units)


def _separator(lines: list[str]) -> str:
    """The one that leaves the most numbers and dates, and the longest. Or else the most cells."""
    filled = [line.strip() for line in lines if line.strip()]

    def fit(separator: str) -> tuple[int, int, int]:
        rows = [split(line, separator) for line in filled[-JUDGED_ROWS:]]
        cells = [cell for row in rows if len(row) > 1 for cell in row[:JUDGED_COLUMNS]]
        values = [cell for cell in cells if _VALUE.fullmatch(cell) and not re.search("[\t;|]", cell)]
        return len(values), sum(map(len, values)), len(cells)

    later = filled[len(filled) // 2 :]
    spaced = 2 * sum(" " in line for line in later) > len(later) and set(_SEPARATORS).isdisjoint(
        "".join(later)
    )
    return " " if spaced and fit(" ")[0] else max(_SEPARATORS, key=fit)


def _unbroken(lines: list[str], separator: str) -> list[str]:
    """A header with line breaks in its names moves to its last line, so that lines keep their numbers."""
    lines, opens = [*lines], re.compile(f'(^|[{separator}])"[^"]*$')
    for at in range(len(lines) - 1):
        if lines[at].count('"') % 2 and opens.search(lines[at]) and '"' in lines[at + 1]:
            lines[at : at + 2] = "", f"{lines[at]} {lines[at + 1]}"
    return lines


def _is_word(cell: str) -> bool:
    return not _VALUE.fullmatch(cell) and cell.casefold() not in NO_VALUE


def _mostly_values(cells: Row) -> bool:
    return sum(map(bool, map(_VALUE.fullmatch, cells))) > sum(map(_is_word, cells))


def _is_data(row: Row, valued: list[int]) -> bool:
    """Values where the body has them, with a few words at most, and never in the first such place."""
    cells = [row[column] for column in valued if column < len(row)]
    return len(cells) == len(valued) and _mostly_values(cells) and not _is_word(cells[0])


def _header_row(rows: list[Row], first: int, valued: list[int]) -> int | None:
    """Of the rows above the data, the one that names most columns. None if there is no header."""

    def covers(row: Row) -> bool:  # One column may go unnamed, as an index does.
        return sum(bool(row[column]) for column in valued if column < len(row)) >= max(1, len(valued) - 1)

    def score(number: int) -> tuple[bool, bool, bool, int, bool, int]:
        row = rows[number]
        words, adjoins_data = len(set(filter(_is_word, row))), all(map(any, rows[number:first]))
        is_remark = row[0].startswith("# ") or row[0].endswith(":")
        return covers(row), _names_time(row), not is_remark, words, adjoins_data, -number

    # A title can look like data: 'Latitude,,56.47'.
    first = max(first, next((at + 1 for at, row in enumerate(rows) if covers(row) and _names_time(row)), 0))
    if above := [number for number in range(first) if any(rows[number])]:
        return max(above, key=score)
    cells = [*filter(None, rows[first])]  # They may be a header such as '0,1,2' or 'id,400,410'.
    named = {"id", "key", "label"}.intersection(map(folded, cells)).difference(*rows[first + 1 :])
    return first if named or (len(cells) > 1 and cells == [*map(str, range(len(cells)))]) else None


def _names_time(row: Row) -> bool:
    named = any(folded(cell) in TIME_WORDS or cell.casefold().endswith((" date", "_date")) for cell in row)
    return named and not any(map(_VALUE.fullmatch, row))


def _is_units(row: Row, header: Row, valued: list[int]) -> bool:
    """Units such as 'µg/m³', or only dashes where a row of data would at least have its time."""
    cells = [row[column] for column in valued if column < len(row)]
    words = [*filter(_is_word, cells)]
    if any(map(_VALUE.fullmatch, cells)):
        return False
    units = sum(map(bool, map(_UNIT.fullmatch, words)))
    return 2 * units >= len(words) if words else "-" in cells and _names_time(header)
