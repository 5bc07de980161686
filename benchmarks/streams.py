"""Public labelled streams, read from a data folder. docs/evaluating.md says what the folder holds."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pyarrow import Table, csv, string

from driftnest.core.compiled import F64
from driftnest.core.synthetic.labelled import NOISE, Labelled
from driftnest.schemas.settings import FieldSettings
from driftnest.worker.files.inputs import InputFiles
from driftnest.worker.settings.files import FileSettings


def add_data_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="a folder with streams/NAME.csv.gz and air/*.csv")


def load_stream(data: Path, name: str, rows: int | None = None) -> Labelled:
    """The first `rows` rows of streams/NAME.csv.gz, in their own units. Classes are numbered by name."""
    return _labelled(_read(_path(data, name)).slice(0, rows))


def read_labelled(path: Path) -> Labelled:
    """A file of feature columns and `label`. Rows labelled `noise` belong to no class."""
    table = _read(path)
    values, truth = _labelled(table)
    return Labelled(values, np.where(np.array(table["label"]) == "noise", NOISE, truth))


def read_features(path: Path, names: Sequence[str]) -> F64:
    return np.column_stack([column.to_numpy() for column in csv.read_csv(path).select(names).columns])


def _labelled(table: Table) -> Labelled:
    columns = [table[name].to_numpy() for name in table.column_names if name not in ("time", "label")]
    truth = np.unique(table["label"].to_numpy(), return_inverse=True)[1]
    return Labelled(np.ascontiguousarray(np.column_stack(columns), np.float64), truth)


def class_names(data: Path, name: str, rows: int | None = None) -> list[str]:
    return sorted(_read(_path(data, name)).slice(0, rows)["label"].unique().to_pylist())


def load_aberdeen(data: Path) -> tuple[list[str], F64]:
    """The pollutants' names, and their hourly values in 2015 and 2016."""
    years = tuple(data / "air" / f"aurn_ABD_{year}.csv" for year in (2015, 2016))
    with InputFiles(FileSettings(files=years), FieldSettings()) as feed:
        return feed.features, np.vstack([chunk.values for chunk in feed.chunks() if chunk.values is not None])


def _path(data: Path, name: str) -> Path:
    return data / "streams" / f"{name}.csv.gz"


def _read(path: Path) -> Table:
    labels_as_text = csv.ConvertOptions(column_types={"label": string()})
    return csv.read_csv(path, convert_options=labels_as_text)
