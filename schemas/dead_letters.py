"""Records that were rejected, and why."""

import base64
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, TypedDict

import orjson

# Room for headers and the key is left under Kafka's default limit of 1 MB a record.
KEPT_VALUE_BYTES, KEPT_KEY_BYTES = 512 * 1024, 64 * 1024
_ERRORS, _TRUNCATED = "__connect.errors.", "driftnest.truncated"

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


class DeadLetterLine(TypedDict):
    """A rejected record, as a line of dead-letters.jsonl."""

    topic: str
    partition: int
    offset: int
    reason: Reason
    error: Annotated[str, "What is wrong, and what to do."]
    key: Annotated[str | None, "The record's key, in base64."]
    value: Annotated[str | None, "The record's bytes, in base64."]
    truncated: Annotated[bool, "Whether the key or the bytes were cut to fit."]


@dataclass(frozen=True, slots=True)
class DeadLetter:
    offset: int
    key: bytes | None
    value: bytes | None
    reason: Reason
    message: str
    cut: bool = False  # the key or the value is already shorter than the record's

    @classmethod
    def from_record(cls, key: bytes | None, value: bytes | None, headers: Iterable[Any]) -> Self:
        """The inverse of `as_record`."""
        found = {name.removeprefix(_ERRORS): text.decode() for name, text in headers}
        reason, message = found["exception.class.name"], found["exception.message"]
        return cls(int(found["offset"]), key, value, reason, message, _TRUNCATED in found)

    def kept(self) -> tuple[bytes | None, bytes | None, bool]:
        """The key and the value, cut to fit a topic, and whether they were."""
        key, value = self.key and self.key[:KEPT_KEY_BYTES], self.value and self.value[:KEPT_VALUE_BYTES]
        return key, value, self.cut or (key, value) != (self.key, self.value)

    def as_record(
        self, topic: str, partition: int
    ) -> tuple[bytes | None, bytes | None, list[tuple[str, bytes]]]:
        """Key, value and Kafka Connect's error headers."""
        key, value, truncated = self.kept()
        errors = {
            "topic": topic,
            "partition": partition,
            "offset": self.offset,
            "connector.name": "driftnest",
            "stage": "VALUE_CONVERTER",
            "exception.class.name": self.reason,
            "exception.message": self.message,
        }
        headers = [(_ERRORS + name, str(text).encode()) for name, text in errors.items()]
        return key, value, headers + [(_TRUNCATED, b"true")] * truncated

    def as_line(self, topic: str, partition: int) -> bytes:
        key, value, truncated = self.kept()
        line = DeadLetterLine(
            topic=topic,
            partition=partition,
            offset=self.offset,
            reason=self.reason,
            error=self.message,
            key=_base64(key),
            value=_base64(value),
            truncated=truncated,
        )
        return orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)


def _base64(data: bytes | None) -> str | None:
    return None if data is None else base64.b64encode(data).decode()
