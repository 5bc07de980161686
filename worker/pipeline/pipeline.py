"""Decode, label, detect drift, encode. A pure function of a partition's input, wherever batches end."""

import itertools
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from driftnest.core.compiled import I64
from driftnest.core.errors import DriftnestError
from driftnest.core.interface.batch import FIRST_REFUSAL, Labels, Rows
from driftnest.core.interface.events import ModelEvent
from driftnest.core.model.model import Model
from driftnest.core.model.snapshot import ALGORITHM_VERSION, pack, unpacking
from driftnest.core.preprocess.key_silence import FREE, KeySilenceMonitor
from driftnest.schemas.assignments import Lines, encode_assignments, with_sources
from driftnest.schemas.dead_letters import DeadLetter, Rejection
from driftnest.schemas.documents import Parser, parse_json
from driftnest.schemas.enrichment import Originals, enrichment_of
from driftnest.schemas.events import Message, encode_event
from driftnest.schemas.records import Points, Records
from driftnest.schemas.settings import PipelineSettings
from driftnest.worker.pipeline.episodes import episodes_in
from driftnest.worker.pipeline.input_warnings import InputWarnings
from driftnest.worker.pipeline.intake import Intake
from driftnest.worker.pipeline.model_store import PARTITION_MODEL, Changes, Loader, ModelEntry, ModelStore
from driftnest.worker.pipeline.mutes import Mutes
from driftnest.worker.pipeline.neighbours import Neighbours
from driftnest.worker.pipeline.origins import Origins
from driftnest.worker.pipeline.overviews import Overviews
from driftnest.worker.pipeline.routing import BatchRouter
from driftnest.worker.pipeline.saved_models import Owner, saved_models

# Points labelled between two looks at the time. One that adds a feature to a wide model takes milliseconds.
FIRST_STEP, LARGEST_STEP = 64, 1024
_AFTER_ALL = 2**62  # the rank of the first event that the end of the input raises


@dataclass(frozen=True)
class Outputs:
    assignments: Lines
    keys: Sequence[bytes | None] | None  # of each assignment; None if no record had one
    messages: list[Message]  # events and catalog entries, in order
    dead_letters: list[DeadLetter]
    labels: Labels  # for counting; a point that a model refused has a status past STATUS_NAMES
    offsets: I64  # of each assignment
    passed_over: int  # records
    stopped_at: int | None = None  # the first offset that was left for the next batch, if time ran out

    @classmethod
    def join(cls, parts: Sequence[Self], stopped_at: int | None) -> Self:
        if len(parts) == 1:
            return replace(parts[0], stopped_at=stopped_at)
        ends = np.cumsum([0, *(len(part.assignments.data) for part in parts)])
        bounds = [part.assignments.bounds[1:] + end for part, end in zip(parts, ends[:-1], strict=True)]
        return cls(
            Lines(np.concatenate([part.assignments.data for part in parts]), np.concatenate([[0], *bounds])),
            [key for part in parts for key in part.keys or [None] * len(part.assignments)],
            [message for part in parts for message in part.messages],
            [letter for part in parts for letter in part.dead_letters],
            Labels._make(map(np.concatenate, zip(*(part.labels for part in parts), strict=True))),
            np.concatenate([part.offsets for part in parts]),
            sum(part.passed_over for part in parts),
            stopped_at,
        )


@dataclass(frozen=True)
class Snapshot:
    """The pipeline's own state, and the models that changed. The rest are as in earlier snapshots."""

    head: bytes
    models: Changes  # since the last snapshot; take them all, once, before the next batch


def _nothing_stored(key: bytes) -> bytes:
    raise LookupError(key)


class Pipeline:
    def __init__(
        self,
        settings: PipelineSettings,
        topic: str,
        partition: int,
        generation: int = 0,
        parse: Parser = parse_json,
        load: Loader = _nothing_stored,
    ) -> None:
        self.topic, self.partition, self._parse = topic, partition, parse
        self.algorithm_version = ALGORITHM_VERSION  # after `restore`, the one that wrote the snapshot
        self.settings, self.intake = settings, Intake(settings, parse, topic)
        self._models = ModelStore(f"{topic}/{partition}", settings, generation, load)
        self._models.seed = self._saved_model
        self.origins, self.mutes = Origins(partition), Mutes()
        self._monitor = KeySilenceMonitor()
        self.neighbours: Neighbours | None = None  # with `compare-keys`
        self._step = FIRST_STEP
        self._warnings = InputWarnings(f"{topic}[{partition}]")
        self.configure(settings)

    def configure(self, settings: PipelineSettings) -> None:
        """Use these settings from the next record on, or refuse if the models cannot take them."""
        settings.check_can_follow(self.settings)
        self.settings = settings
        self.intake.configure(settings)
        self._models.configure(settings)
        if settings.compare_keys:
            self.neighbours = self.neighbours or Neighbours(settings, self._models)
            self.neighbours.comparison.configure(settings)
        else:
            self.neighbours = None
        self._models.as_told = self.neighbours.as_told if self.neighbours else None
        monitor = self._monitor
        monitor.period_points, monitor.period_span = settings.period.points, settings.period.span
        monitor.retention = settings.key_retention or 0

    def process(self, records: Records, out_of_time: Callable[[], bool] | None = None) -> Outputs:
        """Once `out_of_time` says so, it stops early, as if the batch had ended at `Outputs.stopped_at`."""
        if out_of_time and self.intake.regroups:
            outputs = self._process_in_steps(records, out_of_time)
        else:
            outputs = self.label(self._points(records), out_of_time)
        if self.intake.finds_fields:
            self._warnings.check_fields(self.settings, records)
        if outputs.dead_letters and (headers := records.headers):
            rows = np.searchsorted(records.offsets, [each.offset for each in outputs.dead_letters]).tolist()
            outputs.dead_letters[:] = [
                replace(letter, headers=own) if letter.closed_at is None and (own := headers[row]) else letter
                for letter, row in zip(outputs.dead_letters, rows, strict=True)
            ]
        return outputs

    def finish(self) -> Outputs:
        """The input has ended: label the points that wait for readings, and tell the drift that waits."""
        outputs = self.label(self.intake.finish())
        for rank, (entry, event) in enumerate(
            self.neighbours.finish() if self.neighbours else (), _AFTER_ALL
        ):
            outputs.messages.append(_message(event, entry, entry.key or None, rank))
        return outputs

    def _saved_model(self, key: bytes) -> Model | None:
        owner = Owner(self.topic, self.partition, key)
        model = saved_models(self.settings).model_for(owner) if self.settings.start_from else None
        if model is None and self.settings.freeze:
            self._warnings.frozen_without_model()
        return model

    def _points(self, records: Records) -> Points:
        if not self.settings.enrich or self.settings.measure:
            return self.intake.points(records)
        originals = Originals(records, self._parse, self.settings.each)
        points = self.intake.points(records)
        return replace(points, enrichment=originals.fields(points))

    def _process_in_steps(self, records: Records, out_of_time: Callable[[], bool]) -> Outputs:
        """Where records and points are not one to one, a batch can end only between records."""
        parts, count, done = list[Outputs](), len(records.offsets), 0
        for stop in self._steps(count, count, out_of_time):
            try:
                points = self._points(records if stop - done == count else records.span(done, stop))
            except DriftnestError:  # The registry is away. What is done already must still go out.
                if not parts:
                    raise
                break
            parts, done = [*parts, self.label(points)], stop
        return Outputs.join(parts, int(records.offsets[done]) if done < count else None)

    def _steps(self, count: int, largest: int, out_of_time: Callable[[], bool] | None) -> Iterator[int]:
        """Where each step of a batch ends. Steps grow until time runs out, and then start small again."""
        if not (out_of_time and count):
            yield count
            return
        done = 0
        while done < count:
            yield (done := min(count, done + min(self._step, largest)))
            if out_of_time():
                self._step = FIRST_STEP
                return
            self._step = max(self._step, 3 * done)

    def label(self, points: Points, out_of_time: Callable[[], bool] | None = None) -> Outputs:
        rows, model_keys = points.batch.rows, points.model_keys or points.keys
        router = BatchRouter(
            self._models,
            points.batch,
            model_keys,
            self.mutes,
            self.settings.period.span > 0,
            bool(self.neighbours),
        )
        count = self._route(router, rows, model_keys, out_of_time)
        stopped_at = int(rows.offsets[count]) if count < len(rows.offsets) else None
        labels = Labels._make(column[:count] for column in router.labels)
        keys, ids = points.keys and points.keys[:count], points.ids and points.ids[:count]
        if self.settings.enrich and self.settings.measure:  # The joined point stands for its records.
            points = replace(points, enrichment=[enrichment_of(points.original(at)) for at in range(count)])
        lines = encode_assignments(
            *with_sources(
                router.line_prefixes, router.prefix_of[:count], self.origins.trace_readings(points)
            ),
            self.topic,
            *self.origins.of(rows.offsets[:count]),
            ids,
            rows.times,
            labels,
            router.unusual_names,
        )
        dead_letters = [each for each in points.rejected if stopped_at is None or each.offset < stopped_at]
        dead_letters += _refused(points, {at: why for at, why in router.rejections.items() if at < count})
        # A joined point's letters stand where it closed, which does not depend on where batches end.
        dead_letters.sort(key=lambda letter: letter.offset if letter.closed_at is None else letter.closed_at)
        dead_letters = self.origins.trace_letters(dead_letters)
        # The points of one record share its offset, so their events are told apart by rank.
        first_ranks = np.zeros(count, np.int64) if points.elements is None else points.elements << 32
        events = self.neighbours.follow(points.batch, router, count) if self.neighbours else router.events
        messages = [
            _message(event, entry, self._key_of(entry, points, point), rank)
            for point, raised in itertools.groupby(events, key=lambda item: item[0])
            for rank, (_, entry, event) in enumerate(raised, int(first_ranks[point]))
        ]
        self._warnings.check(self.settings, model_keys, labels, dead_letters)
        accepted = labels.statuses < FIRST_REFUSAL
        if keys and router.rejections:
            keys = list(itertools.compress(keys, accepted.tolist()))
        offsets = rows.offsets[:count][accepted]
        return Outputs(lines, keys, messages, dead_letters, labels, offsets, points.passed_over, stopped_at)

    def _route(
        self,
        router: BatchRouter,
        rows: Rows,
        keys: Sequence[bytes | None] | None,
        out_of_time: Callable[[], bool] | None,
    ) -> int:
        """Label points until all are done or time is out. Returns how many are done."""
        if not self.settings.per_key:
            _hash_keys(keys, rows.sources)
        for done in self._steps(len(rows.offsets), LARGEST_STEP, out_of_time):
            if self.settings.per_key:
                router.by_key(self._monitor, done)
            else:
                router.to_one_model(done)
        return done

    def _key_of(self, entry: ModelEntry, points: Points, point: int) -> bytes | None:
        """An event keeps its point's key, unless it is about another key's model."""
        model_keys = points.model_keys or points.keys
        if self.settings.per_key and model_keys and model_keys[point] != entry.key:
            return entry.key or None
        return points.keys[point] if points.keys else None

    @property
    def model_count(self) -> int:
        return len(self._models.entries)

    def entries(self) -> list[ModelEntry]:
        return list(self._models.entries.values())

    def model(self, key: bytes) -> Model:
        """A model to read, between batches."""
        return self._models.told(self._models.indexes[key])

    def overviews(self, out_of_time: Callable[[], bool] = bool) -> Overviews:
        """Every model's present state. If time runs out, some may still be called learning, or unread."""
        self._models.update_overviews(out_of_time, unread=True)
        if self.settings.per_key or not self.model_count:
            offset, time = self._monitor.last_offsets.max().item(), self._monitor.gap_clock.newest
        else:
            event_time = self.model(PARTITION_MODEL).chain.event_time
            offset, time = event_time.last_offset, event_time.last_time
        shared = episodes_in(self.neighbours.group_log) if self.neighbours else []
        return self._models.overviews.copy()._replace(offset=offset, time=time, shared=shared)

    def reset_model(self, key: bytes) -> None:
        """Forget one model. Its key's next point starts the next generation."""
        index = self._models.indexes[key]
        if self.neighbours:
            self.neighbours.forget(self._models.entries[index])
        self._models.drop(index)
        self._monitor.states[index] = FREE

    def newest_generation(self) -> int:
        return self._models.newest_generation()

    def snapshot(self) -> Snapshot:
        metadata = {
            "algorithm": ALGORITHM_VERSION,
            "topic": self.topic,
            "partition": self.partition,
            "settings": self.settings.as_metadata(),
            "fleet": self._models.as_metadata(),
            "intake": self.intake.as_metadata(),
            "origins": self.origins.as_metadata(),
            "mutes": self.mutes.as_metadata(),
            "neighbours": self.neighbours and self.neighbours.to_bytes(),
        }
        return Snapshot(pack(metadata, self._monitor), self._models.take_changes())

    def release(self, snapshots: int) -> None:
        """Free the memory of models unchanged for this many snapshots. `load` must have their bytes."""
        self._models.release(snapshots)

    @classmethod
    def restore(cls, head: bytes, load: Loader, parse: Parser = parse_json) -> Self:
        """The pipeline as it was, with the settings it had. Models are loaded when points need them."""
        with unpacking(head) as (metadata, monitor):
            settings = PipelineSettings.from_metadata(metadata["settings"])
            pipeline = cls(settings, metadata["topic"], metadata["partition"], parse=parse, load=load)
            pipeline.algorithm_version = metadata["algorithm"]
            pipeline._models.restore(metadata["fleet"])
            pipeline.intake.restore(metadata.get("intake"), [*pipeline._models.indexes])
            pipeline.origins.restore(metadata.get("origins"))
            pipeline.mutes.restore(metadata.get("mutes", []))
            if pipeline.neighbours:
                pipeline.neighbours.restore(metadata["neighbours"])
            pipeline._monitor = monitor.restore(KeySilenceMonitor, KeySilenceMonitor.migrate)
            return pipeline


def _message(event: ModelEvent, entry: ModelEntry, key: bytes | None, rank: int) -> Message:
    return encode_event(event, entry.name, entry.generation, key, rank, entry.cluster_names)


def _refused(points: Points, reasons: dict[int, Rejection]) -> list[DeadLetter]:
    """A dead letter for each record of these points."""
    letters = []
    for at, why in sorted(reasons.items()):
        offset, key = int(points.batch.rows.offsets[at]), points.keys[at] if points.keys else None
        letter = DeadLetter(offset, key, points.original(at), why.reason, why.message)
        if points.joined_from is not None and points.closed_at is not None:
            letters += [
                replace(letter, offset=each, closed_at=points.closed_at[at])
                for each in points.joined_from[at]
            ]
        elif not letters or letters[-1].offset != offset:
            letters.append(letter)
    return letters


def _hash_keys(keys: Sequence[bytes | None] | None, sources: I64) -> None:
    if keys and any(keys):
        present = [key or b"" for key in keys] if None in keys else keys
        sources[:] = np.fromiter(map(zlib.crc32, present), np.int64, len(keys))  # type: ignore[arg-type]
