"""Reads a table beside the assignments that its rows were given."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.json

from driftnest.core.compiled import F64, I64
from driftnest.core.errors import DriftnestError
from driftnest.schemas.settings import FieldSettings
from driftnest.worker.files.chunks import listed
from driftnest.worker.files.inputs import InputFiles
from driftnest.worker.settings.files import FileSettings

_FIELDS = pa.schema(
    {"model": pa.string(), "generation": pa.int64(), "offset": pa.int64(), "cluster": pa.int64()}
)


class Outcome(NamedTuple):
    """One item for each row that is scored."""

    offsets: I64
    values: F64
    truth: I64 | None
    clusters: I64  # -1 for none. No two models share a number.


def read_outcome(
    files: FileSettings, fields: FieldSettings, assignments: Path, label: str | None, ignored: Sequence[str]
) -> Outcome:
    """A row that became a dead letter is left out, and so is one with an ignored class or none."""
    if any(path == Path("-") or path.is_fifo() for path in files.files):
        raise DriftnestError("A table is read twice for scoring, which a pipe does not allow. Give a file.")
    offsets, clusters = _read_assignments(assignments)
    values, good = _read_values(files, fields, label)
    if not np.array_equal(offsets, np.flatnonzero(good)):
        raise DriftnestError(
            f"The table has {good.sum():,} rows that can be points, and the {len(offsets):,} assignments "
            "are not theirs. Give the files and field settings that run had."
        )
    classes = _read_classes(files, fields, label, required=bool(label or ignored))
    if classes is None:
        return Outcome(offsets, values[offsets], None, clusters)
    numbers = {name: number for number, name in enumerate(dict.fromkeys(classes))}
    truth = np.array([numbers[name] for name in classes], np.int64)[offsets]
    kept = ~np.isin(truth, [numbers[name] for name in (None, *ignored) if name in numbers])
    return Outcome(offsets[kept], values[offsets[kept]], truth[kept], clusters[kept])


def _read_assignments(path: Path) -> tuple[I64, I64]:
    path = path / "assignments.jsonl" if path.is_dir() else path
    options = pyarrow.json.ParseOptions(explicit_schema=_FIELDS, unexpected_field_behavior="ignore")
    try:
        table = pyarrow.json.read_json(path, parse_options=options)
    except pa.ArrowInvalid as error:
        raise DriftnestError(
            f"{path} does not hold assignments ({error}). Give the folder that run wrote."
        ) from None
    models = table["model"].combine_chunks().fill_null("").dictionary_encode().indices.to_numpy()
    offsets, generations, ids = (
        table[name].fill_null(-1).to_numpy() for name in ("offset", "generation", "cluster")
    )
    clusters = models.astype(np.int64)
    for part in (generations, ids):
        numbers = np.unique(part, return_inverse=True)[1]
        clusters = np.unique(clusters * len(numbers) + numbers, return_inverse=True)[1]
    return offsets, np.where(ids < 0, -1, clusters)


def _read_values(files: FileSettings, fields: FieldSettings, label: str | None) -> tuple[F64, np.ndarray]:
    """Every row's features, and whether it can be a point."""
    with InputFiles(files, fields) as inputs:
        columns = [index for index, name in enumerate(inputs.features) if name != label]
        parts = [(chunk.values, chunk.good()) for chunk in inputs.chunks()]
    tables = [values[:, columns] for values, _ in parts if values is not None]
    if not parts or len(tables) < len(parts):
        raise DriftnestError("Only the rows of tables can be scored. Give CSV, TSV or Parquet files.")
    return np.concatenate(tables), np.concatenate([good for _, good in parts])


def _read_classes(
    files: FileSettings, fields: FieldSettings, label: str | None, required: bool
) -> list[str | None] | None:
    """The label column as text, which the reader gives when that column is taken for the rows' ids."""
    try:
        inputs = InputFiles(files, dataclasses.replace(fields, id=label or "label"))
    except DriftnestError:
        if not required:
            return None
        raise DriftnestError(
            f"{label or 'label'!r} is not a column of every file. Give --label the column of true classes."
        ) from None
    with inputs:
        cells = (cell for chunk in inputs.chunks() for cell in listed(chunk.ids) or [None] * len(chunk))
        return [None if cell is None else str(cell) for cell in cells]
