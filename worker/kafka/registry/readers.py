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
            documents.append(undecodable("The record does not match its schema", error))
    return documents


def undecodable(fact: str, error: Exception) -> Rejection:
    """Names only the kind of error: its text may hold an address, and outputs must repeat exactly."""
    return Rejection("undecodable", f"{fact} ({type(error).__name__}). Check its producer's serializer.")
