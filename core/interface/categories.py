"""A category's values as numbers, so that they travel in the same arrays as measurements."""

import contextlib
import functools
import hashlib
import math
from collections.abc import Mapping

MAX_WORD_LENGTH = 100

Words = Mapping[float, str]
"""The text behind some codes. A code that is not among them stands for itself."""


def encode_category(value: str | float, words: dict[float, str]) -> float:
    """The code of text, a truth value or a number. Its text is noted in `words`."""
    if not isinstance(value, str | bool):
        return value
    if value == "":
        return math.nan
    code, word = _coded(value if isinstance(value, str) else str(value).lower())
    words[code] = word
    return code


def word_of(code: float, words: Words) -> str:
    return words.get(code) or _number_text(code)


@functools.lru_cache(maxsize=2**12)
def _coded(text: str) -> tuple[float, str]:
    """'3' is the same value as 3. Other text is hashed to a number that no one would use as a code."""
    with contextlib.suppress(ValueError):
        if abs(number := float(text)) < 2**53 and _number_text(number) == text:
            return number, text
    data = text.encode(errors="replace")
    digest = hashlib.blake2b(data, digest_size=6).hexdigest()
    word = data.decode() if len(text) <= MAX_WORD_LENGTH else f"{data.decode()[:MAX_WORD_LENGTH]}… {digest}"
    return (2**48 + int(digest, 16)) * 2.0**900, word


def _number_text(number: float) -> str:
    return repr(float(number) + 0.0).removesuffix(".0")
