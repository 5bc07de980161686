"""What the web server needs from the worker that it runs in."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Protocol, TypeVar

from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.pipeline import Pipeline

T = TypeVar("T")


class NotHeld(Exception):
    """This worker does not hold the partition, or is still recovering it."""


class WorkerView(Protocol):
    """The server calls these from a thread of its own, so none may block."""

    def fault(self) -> str | None:
        """Why the process should be restarted, such as a dead or stuck agent. None while it is well."""

    def waiting_for(self) -> str | None:
        """Why the worker is not ready. None once it has joined its group and recovered."""

    def kafka_silence(self) -> float:
        """For how many seconds Kafka has left a question unanswered. It tells before `waiting_for` does."""

    def owners(self) -> Mapping[TopicPartition, str]:
        """The URL of the group member that holds each input partition, this worker's included."""

    def read(self, tp: TopicPartition, reader: Callable[[Pipeline], T]) -> Future[T]:
        """Call `reader` between two batches. The future fails with NotHeld, or with what `reader` raises."""
