"""Prints the demo's events as sentences."""

import heapq
import math
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any, Self

import orjson

from driftnest.worker.alerts.consumer import EventConsumer
from driftnest.worker.alerts.terminal import sentence, show
from driftnest.worker.settings.kafka import KafkaSettings
from driftnest.worker.settings.watch import EVENT_TYPES


class EventPrinter:
    """Follows the app's topics on a thread, as `driftnest watch` would."""

    def __init__(self, kafka: KafkaSettings, app: str, with_model: bool) -> None:
        self._consumer, self._with_model = (
            EventConsumer(kafka, app, EVENT_TYPES, None, skip_history=False),
            with_model,
        )
        self._pool = ThreadPoolExecutor(1)
        self._printed, self._total = 0, math.inf

    def __enter__(self) -> Self:
        self._following = self._pool.submit(self._follow)
        return self

    def __exit__(self, *_: object) -> None:
        self._total = 0
        self._pool.shutdown()

    def finish(self, total: int) -> None:
        """Return once this many events have been printed."""
        self._total = total
        self._following.result()

    def _follow(self) -> None:
        with closing(self._consumer):
            while self._printed < self._total:
                events = [record.event for record in self._consumer.poll()]
                print_events(events, self._with_model)
                self._printed += len(events)


def print_from_files(out: Path, with_model: bool) -> None:
    with (out / "clusters.jsonl").open("rb") as clusters, (out / "drift.jsonl").open("rb") as drift:
        streams = map(orjson.loads, clusters), map(orjson.loads, drift)
        print_events(heapq.merge(*streams, key=lambda event: event["offset"]), with_model)


def print_events(events: Iterable[Mapping[str, Any]], with_model: bool) -> None:
    for event in events:
        show(sentence(event, with_model))
