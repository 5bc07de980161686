"""The names of an app's topics."""

import typing

from driftnest.schemas.events import Stream

STREAMS: tuple[Stream, ...] = typing.get_args(Stream)


def topic_of(app: str, stream: Stream) -> str:
    return f"{app}.{stream}"


def output_topics(app: str) -> dict[Stream, str]:
    return {stream: topic_of(app, stream) for stream in STREAMS}
