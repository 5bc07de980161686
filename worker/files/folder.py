"""The folder that `run` writes. It holds one run's files: the earlier run's, until this one is whole."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from driftnest.core.errors import DriftnestError
from driftnest.schemas.events import Stream
from driftnest.worker.files.inputs import InputFiles
from driftnest.worker.kafka.topics import STREAMS

REPORT = "report.html"
FILE_NAMES = (*(f"{stream}.jsonl" for stream in STREAMS), REPORT)


@contextlib.contextmanager
def output_folder(out: Path, inputs: InputFiles) -> Iterator[tuple[dict[Stream, IO[bytes]], Path]]:
    """Gives a file for each stream, and the path for the report."""
    for path in filter(inputs.reads, (out / name for name in FILE_NAMES)):
        raise DriftnestError(f"{path} is an input, and would be replaced. Give --out another folder.")
    if out.exists() and not out.is_dir():
        raise DriftnestError(f"{out} is a file. Give --out a folder.")
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=out) as name:
        staging = Path(name)
        with contextlib.ExitStack() as files:
            opened = {each: files.enter_context((staging / f"{each}.jsonl").open("wb")) for each in STREAMS}
            yield opened, staging / REPORT  # type: ignore[misc]
        for file_name in FILE_NAMES:
            (out / file_name).unlink(missing_ok=True)
        for path in [*staging.iterdir()]:
            path.replace(out / path.name)
