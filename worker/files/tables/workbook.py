"""A sheet of an .xlsx workbook as CSV, so that it is read by the same rules as any table."""

import csv
import io

from python_calamine import CalamineError, CalamineWorkbook

from driftnest.core.errors import DriftnestError
from driftnest.worker.files.names import listing, unknown_name
from driftnest.worker.files.source import Source


def sheet_as_csv(source: Source, name: str | None) -> bytes:
    try:
        with source.seekable() as file:
            file.seek(0)
            book = CalamineWorkbook.from_filelike(file)
        sheets = {
            each: book.get_sheet_by_name(each, load_merged_cells=False)
            for each in book.sheet_names
            if name in (None, each)
        }
    except CalamineError:
        raise DriftnestError(f"{source.name} is no workbook, or a damaged one. Unpack an archive.") from None
    if name is not None and not sheets:
        raise unknown_name("sheet", name, book.sheet_names, source.name)
    if len(filled := [each for each in sheets if sheets[each].height]) > 1:
        raise DriftnestError(f"{source.name} has the sheets {listing(filled)}. Choose one with --sheet.")
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(
        [repr(cell).removesuffix(".0") if type(cell) is float else cell for cell in row]
        for each in filled
        for row in sheets[each].iter_rows()
    )
    return text.getvalue().encode()
