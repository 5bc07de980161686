"""What `enrich` adds to an assignment: the record that it labels, and that record's headers."""

import base64
from typing import Annotated, Any, NotRequired, TypedDict

import numpy as np
import orjson

from driftnest.schemas.dead_letters import KEPT_VALUE_BYTES, Header
from driftnest.schemas.documents import Parser, parse_json, without_nan
from driftnest.schemas.records import Headers, Points, Records
from driftnest.schemas.selection import select

_TOO_LARGE = b'"record":null,"truncated":true,'


class RecordHeader(TypedDict):
    name: str
    value: Annotated[str | None, "As text. null if it has none, or is not UTF-8."]
    base64: NotRequired[Annotated[str, "The bytes of a value that is not UTF-8."]]


class Originals:
    """A batch's records as JSON. If the registry cannot be reached, making this raises."""

    def __init__(self, records: Records, parse: Parser, each: str | None) -> None:
        self._records, values = records, records.values
        # With no registry, any other record is rejected, and so is never asked for.
        self._plain = [True] * len(values) if parse is parse_json else list(map(_is_plain_json, values))
        self._documents: dict[tuple[int, int], Any] = {}  # by row and element, of what cannot be copied
        if each or not all(self._plain):
            documents = [found if type(found) is dict else {} for found in parse(records)]
            documents, rows, elements, _ = select(documents, each, {})
            places = zip(rows.tolist(), elements.tolist(), strict=True)
            self._documents = dict(zip(places, documents, strict=True))

    def fields(self, points: Points) -> list[bytes]:
        """What each point's assignment gains."""
        records, fields = self._records, []
        rows = np.searchsorted(records.offsets, points.batch.rows.offsets).tolist()
        for at, row in enumerate(rows):
            value = records.values[row]
            if value and points.elements is None and self._plain[row]:
                # A copy keeps every digit. In JSON, a line break can only be white space.
                record = without_nan(value).translate(None, b"\r\n")
            else:
                element = 0 if points.elements is None else int(points.elements[at])
                record = orjson.dumps(self._documents[row, element], default=_as_text)
            fields.append(enrichment_of(record, (records.headers and records.headers[row]) or ()))
        return fields


def enrichment_of(record: bytes | None, headers: Headers = ()) -> bytes:
    """The fields for one record in JSON, each followed by a comma."""
    fields = b'"record":%b,"headers":%b,' % (record or b"null", orjson.dumps(list(map(_header, headers))))
    return fields if len(fields) <= KEPT_VALUE_BYTES else _TOO_LARGE


def _is_plain_json(value: bytes | None) -> bool:
    """Avro and Protobuf, whose schema may be named in a header, can begin with any byte."""
    if not value or not value.lstrip().startswith(b"{"):
        return False
    try:
        orjson.loads(without_nan(value))
    except orjson.JSONDecodeError:
        return False
    return True


def _header(header: Header) -> RecordHeader:
    name, value = header
    try:
        return RecordHeader(name=name, value=None if value is None else value.decode())
    except UnicodeDecodeError:
        return RecordHeader(name=name, value=None, base64=_as_text(value))


def _as_text(value: Any) -> str:
    """What JSON has no type for, such as Avro's bytes and decimals."""
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)
