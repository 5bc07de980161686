"""Keys of several parts, and keys that were written through Schema Registry."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from driftnest.schemas.dead_letters import Rejection
from driftnest.schemas.documents import Parser
from driftnest.schemas.records import MAX_KEY_BYTES, Records

_SHORTEST = 6  # a zero, a schema's id and a byte of data


@functools.lru_cache(maxsize=2**14)
def compose(parts: tuple[bytes | None, ...]) -> bytes | None:
    """The parts with slashes between. Their own are escaped, so different parts never give one key."""
    if len(parts) == 1 or not any(parts):
        return parts[0] if len(parts) == 1 else None
    return b"/".join((part or b"").replace(b"%", b"%25").replace(b"/", b"%2F") for part in parts)


def is_framed(key: bytes | None) -> bool:
    """Whether it starts with a zero and a schema's id. That is never 0, as in a small 64-bit integer."""
    return bool(key and _SHORTEST <= len(key) <= MAX_KEY_BYTES and key[0] == 0 and any(key[1:5]))


class KeyDecoder:
    """A framed key stands for its value, or its fields in order. One that is undecodable stays as it is."""

    def __init__(self, parse: Parser, topic: str) -> None:
        self._parse, self._topic = parse, topic
        self._decoded = functools.lru_cache(maxsize=2**17)(self._decode)

    def decode(self, keys: Sequence[bytes | None]) -> Sequence[bytes | None]:
        framed = {key: self._decoded(key) for key in set(keys) if is_framed(key)}
        return list(map(framed.get, keys, keys)) if framed else keys

    def _decode(self, key: bytes | None) -> bytes | None:
        (document,) = self._parse(
            Records(np.zeros(1, np.int64), [None], [key], None, self._topic, part="key")
        )
        return key if isinstance(document, Rejection) else compose(_parts(document)) or key


def _parts(value: Any) -> tuple[bytes | None, ...]:
    if type(value) is dict:
        return tuple(part for each in value.values() for part in _parts(each))
    return (value if value is None or type(value) is bytes else str(value).encode(),)
