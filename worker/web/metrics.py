"""Prometheus metrics. Labels name a partition, never a key or a cluster, so their number is bounded."""

import time
from typing import Any, get_args

import numpy as np
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)

from driftnest.core.interface.batch import MEMBER, OUTLIER, STATUS_NAMES
from driftnest.core.interface.events import ClusterEventType, DriftEventType
from driftnest.schemas.dead_letters import DeadLetter, Reason
from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.pipeline import Outputs
from driftnest.worker.pipeline.overviews import UNREAD, Rows
from driftnest.worker.web.progress import Progress

RECENT_POINTS = 1000  # about how far back the outlier ratio looks

_EVENT_TYPES = get_args(ClusterEventType) + get_args(DriftEventType)
# Each partition's series: kind, name, help, and a further label if it has one.
_SERIES: list[tuple[Any, ...]] = [
    (Counter, "points", "Points labelled.", "status"),
    (Counter, "late_points", "Points too late to be learned."),
    (Counter, "dead_letters", "Records rejected.", "reason"),
    (Counter, "passed_over", "Records that the settings leave out."),
    (Counter, "events", "Cluster, drift and data events.", "type"),
    (Counter, "recoveries", "Times that state was loaded and replayed."),
    (Counter, "commit_failures", "Transactions that failed or had an uncertain end."),
    (Gauge, "lag_records", "Input records not yet read."),
    (Gauge, "outlier_ratio", "Share of outliers among recent points."),
    (Gauge, "models", "Models held."),
    (Gauge, "clusters", "Live clusters, over all models."),
    (Gauge, "open_drift_episodes", "Suspected drifts that await a verdict."),
    (Gauge, "open_gaps", "Features and keys that are not reporting."),
    (Gauge, "last_record_age_seconds", "Time since the last record was read, or since assignment."),
    (Gauge, "recovery_seconds", "Length of the latest recovery."),
    (Histogram, "commit_seconds", "Time to commit a transaction."),
    (Histogram, "snapshot_seconds", "Time to store a snapshot."),
]


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()
        self.registry = CollectorRegistry()
        self.meters: dict[TopicPartition, Meter] = {}
        ProcessCollector(registry=self.registry)
        common: dict[str, Any] = {"namespace": "driftnest", "registry": self.registry}
        Gauge("partitions", "Input partitions held.", **common).set_function(lambda: len(self.meters))
        self.ready = Gauge("ready", "1 once the worker has joined its group and recovered.", **common)
        self._families = {
            name: kind(name, text, ["topic", "partition", *further], **common)
            for kind, name, text, *further in _SERIES
        }

    def hold(self, topic: str, partition: int) -> "Meter":
        """Start a partition's series, or go on with them."""
        if (tp := TopicPartition(topic, partition)) not in self.meters:
            self.meters[tp] = Meter(self._families, tp)
        return self.meters[tp]

    def release(self, topic: str, partition: int) -> None:
        """End a partition's series, so that only its new owner reports them."""
        self.meters.pop(TopicPartition(topic, partition), None)
        for family in self._families.values():
            family.remove_by_labels({"topic": topic, "partition": str(partition)})


class Meter:
    """One partition's series. Counters start at 0, so that `increase` sees their first step."""

    def __init__(self, families: dict[str, Any], tp: TopicPartition) -> None:
        self.progress = Progress()
        self._series = {name: families[name].labels(*tp) for _, name, _, *further in _SERIES if not further}
        self._points = [families["points"].labels(*tp, status) for status in STATUS_NAMES]
        self._rejected = {why: families["dead_letters"].labels(*tp, why) for why in get_args(Reason)}
        self._events = {kind: families["events"].labels(*tp, kind) for kind in _EVENT_TYPES}
        self._held_since = time.monotonic()
        self._recent_points = self._recent_outliers = 0.0
        self._series["last_record_age_seconds"].set_function(
            lambda: time.monotonic() - (self.progress.read_at or self._held_since)
        )
        self._series["outlier_ratio"].set_function(lambda: self._recent_outliers / (self._recent_points or 1))

    def count(self, outputs: Outputs) -> None:
        self.progress.count_batch(outputs.offsets, outputs.passed_over)
        counts = np.bincount(outputs.labels.statuses, minlength=len(STATUS_NAMES)).tolist()
        for counter, count in zip(self._points, counts, strict=False):
            if count:
                counter.inc(count)
        if late := np.count_nonzero(outputs.labels.late):
            self._series["late_points"].inc(int(late))
        if outputs.passed_over:
            self._series["passed_over"].inc(outputs.passed_over)
        labelled = counts[MEMBER] + counts[OUTLIER]
        kept = (1 - 1 / RECENT_POINTS) ** labelled
        self._recent_points = self._recent_points * kept + labelled
        self._recent_outliers = self._recent_outliers * kept + counts[OUTLIER]
        self.count_dead_letters(outputs.dead_letters, outputs.offsets.max(initial=-1))
        for message in outputs.messages:
            if message.stream != "catalog":
                self._events[message.body["type"]].inc()

    def count_dead_letters(self, letters: list[DeadLetter], last_point: int = -1) -> None:
        self.progress.count_rejections(letters, last_point)
        for letter in letters:
            self._rejected[letter.reason].inc()

    def count_models(self, rows: Rows) -> None:
        self._series["models"].set(len(rows))
        if (rows["events"] != UNREAD).all():
            self._series["clusters"].set(rows["clusters"].sum())
            self._series["open_drift_episodes"].set(rows["suspected"].sum())
            self._series["open_gaps"].set(rows["gaps"].sum())

    def recovered(self, seconds: float) -> None:
        self._series["recoveries"].inc()
        self._series["recovery_seconds"].set(seconds)

    def committed(self, seconds: float) -> None:
        self._series["commit_seconds"].observe(seconds)

    def commit_failed(self) -> None:
        self._series["commit_failures"].inc()

    def snapshotted(self, seconds: float) -> None:
        self._series["snapshot_seconds"].observe(seconds)

    def lag(self, records: int) -> None:
        self.progress.note_lag(max(records, 0))
        self._series["lag_records"].set(self.progress.lag)
