"""Runs input files through the pipeline, with no broker: one pipeline for each partition they have."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from driftnest.core.compiled import I64
from driftnest.core.errors import DriftnestError
from driftnest.core.model.model import Model
from driftnest.schemas.enrichment import enrichment_of
from driftnest.schemas.events import Stream
from driftnest.schemas.records import Points
from driftnest.schemas.settings import PipelineSettings
from driftnest.worker.files.chunks import Chunk
from driftnest.worker.files.folder import output_folder
from driftnest.worker.files.inputs import InputFiles
from driftnest.worker.files.payloads import as_points, as_values
from driftnest.worker.files.regrouping import ChunkRegrouper
from driftnest.worker.files.summary import Summary
from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.pipeline import Outputs, Pipeline
from driftnest.worker.pipeline.regrouping import process_regrouped
from driftnest.worker.pipeline.saved_models import Owner, save_models, saved_models
from driftnest.worker.warmup import compile_kernels


def settings_for(inputs: InputFiles, settings: PipelineSettings) -> PipelineSettings:
    """Files with keys of their own get a model each, and a table's features match in any spelling."""
    if settings.model_per is None and inputs.has_own_keys:
        settings = dataclasses.replace(settings, model_per="key")
    by_name: Any = {
        setting: {
            inputs.feature_called(name, setting): value for name, value in getattr(settings, setting).items()
        }
        for setting in ("scale", "weight", "kind")
    }
    settings = dataclasses.replace(settings, **by_name)
    if settings.start_from:
        saved_models(settings)
    elif settings.freeze:
        raise DriftnestError("freeze is set, but there are no models to freeze. Give them with --start-from.")
    return settings


class Runner:
    """Offsets count each partition's records from 0, as they would on a new topic."""

    def __init__(self, inputs: InputFiles, settings: PipelineSettings) -> None:
        self._inputs, self._settings = inputs, settings_for(inputs, settings)
        self.pipelines: dict[TopicPartition, Pipeline] = {}
        self._counts: Counter[TopicPartition] = Counter()
        self._regrouper = None
        if self._settings.regroups and (partitions := inputs.partition_count()) > 1:
            self._regrouper = ChunkRegrouper(self._settings, partitions, inputs.parse)

    def outputs(self) -> Iterator[list[tuple[Pipeline, Any, Outputs]]]:
        """Those of each chunk, and last those that the end of the input brings."""
        for chunk in self._inputs.chunks(timed=self._regrouper is not None):
            yield [*self.process(chunk)]
        for tp in sorted(self.pipelines):
            yield [(self.pipelines[tp], None, self.pipelines[tp].finish())]

    def process(self, chunk: Chunk) -> Iterator[tuple[Pipeline, Any, Outputs]]:
        """For each partition in the chunk: its pipeline, the row of each assignment, and its outputs."""
        origins: list[I64] = []
        if self._regrouper:
            chunk, *origins = self._regrouper.regroup(chunk)
        for tp, rows in chunk.rows_by_partition().items():
            if tp not in self.pipelines:
                self.pipelines[tp] = Pipeline(self._settings, *tp, parse=self._inputs.parse)
            pipeline, first = self.pipelines[tp], self._counts[tp]
            part, offsets = chunk if len(rows) == len(chunk) else chunk[rows], first + np.arange(len(rows))
            self._counts[tp] += len(rows)
            if origins:
                outputs = process_regrouped(
                    pipeline, part.records(offsets), origins[0][rows], origins[1][rows]
                )
            elif part.values is None:
                outputs = pipeline.process(part.records(offsets))
            else:
                outputs = pipeline.label(self._table_points(part, offsets))
            yield pipeline, rows[np.maximum.accumulate((outputs.offsets - first).clip(0))], outputs

    def _table_points(self, rows: Chunk, offsets: I64) -> Points:
        """A row's record is the Point that `replay` would send."""
        points = as_points(rows, self._inputs.features, offsets)
        if not self._settings.enrich:
            return points
        records = as_values(rows[rows.good()], self._inputs.features)
        return dataclasses.replace(points, enrichment=list(map(enrichment_of, records)))


def run(inputs: InputFiles, settings: PipelineSettings, out: Path, model_file: Path | None = None) -> Summary:
    """Write every output and the report to `out`. If no record is accepted, that is an error."""
    runner, summary = Runner(inputs, settings), Summary(out)
    if model_file:
        _check_model_file(model_file, inputs)
    with output_folder(out, inputs) as (files, report):
        compile_kernels(settings.engine)
        for results in runner.outputs():
            write_outputs(results, files)
            for _, _, outputs in results:
                summary.add(outputs)
        summary.pipelines = [runner.pipelines[tp] for tp in sorted(runner.pipelines)]
        if summary.points:
            summary.write_report(report, inputs)
        if summary.points and model_file:
            save_models(model_file, settings.engine, _models(summary.pipelines))
            summary.model_file = model_file
    if not summary.points:
        raise DriftnestError(summary.failure())
    return summary


def _check_model_file(path: Path, inputs: InputFiles) -> None:
    """Before the work is done."""
    if path.is_dir() or inputs.reads(path):
        fact = "a folder" if path.is_dir() else "an input, and would be replaced"
        raise DriftnestError(f"{path} is {fact}. Give --save-model another file.")
    path.parent.mkdir(parents=True, exist_ok=True)


def _models(pipelines: list[Pipeline]) -> Iterator[tuple[Owner, Model]]:
    """Keys of `start-from` that sent nothing keep their models."""
    keys, settings = set[bytes](), pipelines[0].settings
    for pipeline in pipelines:
        for entry in pipeline.entries():
            keys.add(entry.key)
            yield Owner(pipeline.topic, pipeline.partition, entry.key), pipeline.model(entry.key)
    if settings.start_from and settings.per_key:
        yield from saved_models(settings).others(keys)


def write_outputs(results: list[tuple[Pipeline, Any, Outputs]], files: Mapping[Stream, IO[bytes]]) -> None:
    for pipeline, _, outputs in results:
        for message in outputs.messages:
            files[message.stream].write(message.value + b"\n")
        for letter in outputs.dead_letters:
            files["dead-letters"].write(letter.as_line(pipeline.topic, pipeline.partition))
    if len(results) == 1:
        files["assignments"].write(results[0][2].assignments.data.data)
        return
    lines = [line for _, _, outputs in results for line in outputs.assignments.split()]
    input_order = np.argsort(np.concatenate([rows for _, rows, _ in results]), kind="stable").tolist()
    files["assignments"].write(b"\n".join([*map(lines.__getitem__, input_order), b""]))
