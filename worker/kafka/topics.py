"""The names of an app's topics and partitions."""

import typing
from collections.abc import Collection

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


def control_topic(app: str) -> str:
    return f"{app}.control"


def repartition_topic(app: str, topic: str) -> str:
    """The topic through which an input is regrouped."""
    return f"{app}.repartition.{topic}"


def input_of(app: str, tp: TopicPartition) -> TopicPartition:
    """The topic and partition that name the models of a partition, which may be a repartition topic's."""
    return TopicPartition(tp.topic.removeprefix(repartition_topic(app, "")), tp.partition)


def with_models(app: str, tps: Collection[TopicPartition]) -> dict[TopicPartition, TopicPartition]:
    """Those of `tps` that are not only forwarded, by the topic and partition that name their models."""
    topics = {tp.topic for tp in tps}
    return {input_of(app, tp): tp for tp in tps if repartition_topic(app, tp.topic) not in topics}
