"""The names of an app's topics and partitions."""

import typing

from driftnest.schemas.events import Stream

STREAMS: tuple[Stream, ...] = typing.get_args(Stream)


class TopicPartition(typing.NamedTuple):
    topic: str
    partition: int

    def __str__(self) -> str:
        return f"{self.topic}[{self.partition}]"


def topic_of(app: str, stream: Stream) -> str:
    return f"{app}.{stream}"


def output_topics(app: str) -> dict[Stream, str]:
    return {stream: topic_of(app, stream) for stream in STREAMS}
