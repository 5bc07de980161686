"""The control topic: an operator's commands, and the workers' receipts for them."""

from dataclasses import dataclass
from datetime import UTC, tzinfo
from typing import Annotated, Literal, NotRequired, TypedDict

import orjson

from driftnest.core.errors import DriftnestError
from driftnest.schemas.records import MAX_NAME_LENGTH
from driftnest.schemas.times import format_time, parse_time


@dataclass(frozen=True)
class Name:
    """Gives a cluster a name. An empty one takes its name away."""

    model: str
    generation: int | None  # None for whichever the model has
    cluster: int
    name: str

    def __post_init__(self) -> None:
        if len(self.name) > MAX_NAME_LENGTH or not self.name.isprintable():
            raise DriftnestError(
                f"The name is too long, or cannot be printed. Use up to {MAX_NAME_LENGTH} plain characters."
            )


@dataclass(frozen=True)
class Mute:
    """Marks a span of event time as maintenance, or with `cancel` takes that mark away."""

    keys: tuple[str, ...]  # none for every point
    start: int  # microseconds since 1970 UTC
    end: int  # the first moment after the span
    cancel: bool = False

    def __post_init__(self) -> None:
        if self.end <= self.start:
            raise DriftnestError(
                f"The span would end at {format_time(self.end)}, which is not after its start at "
                f"{format_time(self.start)}. Check start and end."
            )


Command = Name | Mute


class Receipt(TypedDict):
    """Written in the transaction in which a partition took a command."""

    type: Literal["applied", "refused"]
    command: Annotated[int, "The command's offset in the control topic."]
    topic: Annotated[str, "The input topic, or its repartition topic."]
    partition: int
    offset: Annotated[int, "The first record of that partition to be read after it."]
    error: NotRequired[Annotated[str, "Why it was refused."]]


def encode_command(command: Command) -> bytes:
    if isinstance(command, Name):
        return orjson.dumps({"type": "name", **vars(command)})
    span = {"start": format_time(command.start), "end": format_time(command.end)}
    return orjson.dumps({"type": "mute", **vars(command), **span})


def decode_control(value: bytes | None) -> Command | Receipt:
    """Raises DriftnestError for anything else."""
    try:
        match fields := orjson.loads(value or b""):
            case {"type": "applied" | "refused", "command": int()}:
                return fields
            case {"type": "name", "model": str(model), "cluster": int(cluster), "name": str(name)}:
                return Name(model, fields.get("generation"), cluster, name)
            case {"type": "mute", "keys": [*keys], "start": str(start), "end": str(end)}:
                return Mute(
                    tuple(map(str, keys)), read_time(start), read_time(end), fields.get("cancel") is True
                )
    except ValueError as error:
        raise DriftnestError(f"It cannot be read ({error}).") from None
    raise DriftnestError("It is not a command that this release knows.")


def read_time(text: str, zone: tzinfo = UTC) -> int:
    try:
        return parse_time(text, zone)
    except ValueError:
        raise DriftnestError(f"{text!r} is not a time. Write one such as 2024-05-03T09:00.") from None
