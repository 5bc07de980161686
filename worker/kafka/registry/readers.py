"""What the readers of all formats share."""

from collections.abc import Callable, Sequence
from typing import Any

from driftnest.schemas.dead_letters import Rejection

Reader = Callable[[Sequence[bytes]], list[Any]]
"""Takes framed values of one schema. Gives each one's document, or a Rejection in its place."""


def read_each(read: Callable[[Any], Any], values: Sequence[Any]) -> list[Any]:
    documents = []
    for value in values:
        try:
            documents.append(read(value))
        except Exception as error:  # Decoders raise all kinds on bad bytes.
            # Only the kind of error is named: its text may hold an address, and outputs must repeat exactly.
            fact = f"The record does not match its schema ({type(error).__name__})"
            documents.append(Rejection("undecodable", f"{fact}. Check its producer's serializer."))
    return documents


def decimal_number(unscaled: bytes, scale: int) -> float:
    """A float, unless it is a whole number that a float would round, as a database's long ids are."""
    whole = int.from_bytes(unscaled, signed=True)
    return whole if scale == 0 and 2**53 < abs(whole) < 2**1000 else float(f"{whole}e{-scale}")
