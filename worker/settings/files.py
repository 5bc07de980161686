"""Which files to read, and the little about them that they cannot show."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from driftnest.core.errors import DriftnestError
from driftnest.worker.settings.kinds import POSITIONAL

DecimalMark = Literal["point", "comma"]


@dataclass(frozen=True, kw_only=True)
class FileSettings:
    """Files"""

    files: Annotated[
        tuple[Path, ...],
        "CSV, TSV, .xlsx, JSON Lines, Parquet or kcat -J files; - is standard input",
        POSITIONAL,
    ] = ()
    order: Annotated[
        Literal["given", "time"] | None,
        "how several files become one stream (default: as given, or by time if keyed files overlap)",
    ] = None
    fixed_key: Annotated[tuple[str, ...], "the key of every record: one for all files, or one for each"] = ()
    rename: Annotated[Mapping[str, str], "OLD=NEW: give a column or field another name"] = field(
        default_factory=dict
    )
    sheet: Annotated[str | None, "a workbook's sheet (default: its only one)"] = None
    decimal: Annotated[DecimalMark | None, "a table's decimal mark (default: found from the file)"] = None

    def __post_init__(self) -> None:
        if len(self.fixed_key) not in (0, 1, len(self.files)):
            raise DriftnestError(
                f"There are {len(self.fixed_key)} fixed keys for {len(self.files)} files. "
                "Give --fixed-key once, or once for each file in the files' order."
            )
        if self.files.count(Path("-")) > 1:
            raise DriftnestError("Standard input can be read only once. Give - once.")


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """Output"""

    out: Annotated[Path, "the folder for the outputs and report.html"]
    save_model: Annotated[Path | None, "a file to store every model in at the end, for start-from"] = None


@dataclass(frozen=True, kw_only=True)
class ReplaySettings:
    """Replay"""

    topic: Annotated[str, "the topic to send to, which is created if need be"]
    speed: Annotated[
        float | None, "a multiple of event time: 3600 sends an hour each second (default: flat out)"
    ] = None
    partitions: Annotated[int, "partitions of a new topic; a recording gets as many as it needs"] = 1

    def __post_init__(self) -> None:
        if self.speed is not None and not self.speed >= 0:
            raise DriftnestError(f"speed is {self.speed}. Give a positive number, or 0 for flat out.")
        if self.partitions < 1:
            raise DriftnestError(f"partitions is {self.partitions}. Give 1 or more.")


@dataclass(frozen=True, kw_only=True)
class RecordSettings:
    """Recording"""

    file: Annotated[Path, "where to save it: gzipped if it ends in .gz; - is standard output", POSITIONAL]
    topic: Annotated[str, "the topic to save"]
    follow: Annotated[bool, "go on past the topic's present end, until interrupted"] = False
    overwrite: Annotated[bool, "replace the file if it exists"] = False
