"""Records that were rejected, and why."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NotRequired, Self, TypedDict

import orjson

# Room for headers and the key is left under Kafka's default limit of 1 MB a record.
KEPT_VALUE_BYTES, KEPT_KEY_BYTES, KEPT_HEADER_BYTES = 512 * 1024, 64 * 1024, 64 * 1024
_HEADER_OVERHEAD = 24
_ERRORS, _TRUNCATED = "__connect.errors.", "driftnest.truncated"

Header = tuple[str, bytes | None]

Reason = Literal[
    "tombstone",
    "too_large",
    "undecodable",
    "unknown_schema",
    "wrong_shape",
    "bad_value",
    "bad_time",
    "bad_id",
    "bad_key",
    "wrong_length",
    "too_many_features",
    "too_many_keys",
]


class Rejection(Exception):
    """Why one record cannot be a point. The message gives the fact and the remedy."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason, self.message = reason, message


class HeaderLine(TypedDict):
    name: str
    value: Annotated[str | None, "In base64."]


class DeadLetterLine(TypedDict):
    """A rejected record, as a line of dead-letters.jsonl."""

    topic: str
    partition: int
    offset: int
    reason: Reason
    error: Annotated[str, "What is wrong, and what to do."]
    key: Annotated[str | None, "The record's key, in base64."]
    value: Annotated[str | None, "The record's bytes, in base64."]
    truncated: Annotated[bool, "Whether the key, the bytes or the headers were cut to fit."]
    headers: NotRequired[Annotated[list[HeaderLine], "The record's headers, if it had any."]]


@dataclass(frozen=True, slots=True)
class DeadLetter:
    offset: int
    key: bytes | None
    value: bytes | None
    reason: Reason
    message: str
    headers: Sequence[Header] = ()
    truncated: bool = False  # the key, the value or the headers are already shorter than the record's
    closed_at: int | None = None  # for a reading of a refused point, the offset that closed the point
    origin: tuple[int, int] | None = (
        None  # if the record was regrouped, its partition and offset in the input
    )

    @classmethod
    def from_record(cls, key: bytes | None, value: bytes | None, headers: Sequence[Any]) -> Self:
        """The inverse of `as_record`."""
        found = {name.removeprefix(_ERRORS): text.decode() for name, text in headers if _is_ours(name)}
        reason, message = found["exception.class.name"], found["exception.message"]
        own = [each for each in headers if not _is_ours(each[0])]
        origin = int(found["partition"]), int(found["offset"])
        return cls(origin[1], key, value, reason, message, own, _TRUNCATED in found, origin=origin)

    def kept(self) -> tuple[bytes | None, bytes | None, list[Header], bool]:
        """The key, the value and the headers, cut to fit a topic, and whether they were.

        A dead letter that was sent in again loses the error headers of its earlier rejection.
        """
        key, value = self.key and self.key[:KEPT_KEY_BYTES], self.value and self.value[:KEPT_VALUE_BYTES]
        own, headers, room = [each for each in self.headers if not _is_ours(each[0])], [], KEPT_HEADER_BYTES
        for name, data in own:
            if (size := len(name.encode()) + len(data or b"") + _HEADER_OVERHEAD) <= room:
                headers.append((name, data))
                room -= size
        return key, value, headers, self.truncated or (key, value, headers) != (self.key, self.value, own)

    def as_record(self, topic: str, partition: int) -> tuple[bytes | None, bytes | None, list[Header]]:
        """The key, the value, and the record's own headers followed by Kafka Connect's error headers."""
        key, value, headers, truncated = self.kept()
        partition, offset = self.origin or (partition, self.offset)
        errors = {
            "topic": topic,
            "partition": partition,
            "offset": offset,
            "connector.name": "driftnest",
            "stage": "VALUE_CONVERTER",
            "exception.class.name": self.reason,
            "exception.message": self.message,
        }
        headers += [(_ERRORS + name, str(text).encode()) for name, text in errors.items()]
        return key, value, headers + [(_TRUNCATED, b"true")] * truncated

    def as_line(self, topic: str, partition: int) -> bytes:
        key, value, headers, truncated = self.kept()
        partition, offset = self.origin or (partition, self.offset)
        line = DeadLetterLine(
            topic=topic,
            partition=partition,
            offset=offset,
            reason=self.reason,
            error=self.message,
            key=_base64(key),
            value=_base64(value),
            truncated=truncated,
        )
        if headers:
            line["headers"] = [HeaderLine(name=name, value=_base64(data)) for name, data in headers]
        return orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)


def _is_ours(header: str) -> bool:
    return header.startswith(_ERRORS) or header == _TRUNCATED


def _base64(data: bytes | None) -> str | None:
    return None if data is None else base64.b64encode(data).decode()
