"""Tells a file's format from its first bytes."""

import itertools
import re
from codecs import BOM_UTF8

from driftnest.core.errors import DriftnestError
from driftnest.schemas.documents import Parser
from driftnest.schemas.settings import FieldSettings
from driftnest.worker.files.chunks import Reader
from driftnest.worker.files.documents import JsonLines
from driftnest.worker.files.kcat import parse_lines
from driftnest.worker.files.merging import runs_backwards
from driftnest.worker.files.recording import Recording
from driftnest.worker.files.source import Source
from driftnest.worker.files.tables.delimited import Delimited
from driftnest.worker.files.tables.shapes import open_table
from driftnest.worker.settings.files import FileSettings

_JSON_SUFFIXES = {".jsonl", ".ndjson", ".json"}
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1a]")


def open_reader(source: Source, fields: FieldSettings, files: FileSettings, parse: Parser) -> Reader:
    head = source.head(4096).removeprefix(BOM_UTF8)
    if head.startswith(b"PAR1"):
        from driftnest.worker.files.tables.parquet import Parquet  # slow to import

        return open_table(Parquet(source), fields, files)
    if head.startswith(b"PK\x03\x04"):
        from driftnest.worker.files.tables.workbook import sheet_as_csv

        source.substitute(sheet_as_csv(source, files.sheet))
    elif not head.startswith(b"{"):  # JSON is UTF-8, and a recording's bytes must stay as they are.
        source.detect_encoding()
    lines = [line.strip() for line in next(source.lines(), [])[:100] if line.strip()]
    if not lines:
        raise DriftnestError(f"{source.name} is empty. Give a file with records in it.")
    head = b"".join(lines)[:4096]
    if any(parse_lines([line]) for line in lines[:10]):
        return Recording(source, fields, files.rename, parse)
    objects = sum(line.startswith(b"{") and line.endswith(b"}") for line in lines)
    mostly_objects = 2 * objects >= len(lines)
    if not mostly_objects and (lines[0] in (b"[", b"{") or lines[0].startswith((b"[{", b"[ {"))):
        raise DriftnestError(
            f"{source.name} is JSON, but not one object on each line. "
            "Convert it with `jq -c '.[]'` if it is an array, or else with `jq -c .`"
        )
    if 2 * sum(line.startswith(b"[") and line.endswith(b"]") for line in lines) > len(lines):
        raise DriftnestError(
            f"{source.name} has a JSON array on each line, not an object. "
            "Convert it with `jq -c '{features: .}'`"
        )
    if not mostly_objects and len(_CONTROL.findall(head)) > len(head) // 100:
        raise DriftnestError(
            f"{source.name} is not text, gzip, .xlsx or Parquet. Unpack an archive, or save it as CSV."
        )
    if mostly_objects or _JSON_SUFFIXES & {suffix.lower() for suffix in source.path.suffixes[-2:]}:
        reader = JsonLines(source, fields, files.rename, parse)
        for first in itertools.islice(reader.chunks(timed=True), files.order != "given"):
            reader.newest_first = first.times is not None and runs_backwards(first.times)
        return reader
    return open_table(Delimited(source), fields, files)
