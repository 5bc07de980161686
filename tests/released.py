"""The files of the last release, which upgrades start from."""

import io
import subprocess
import tarfile
from pathlib import Path

from tests.kafka_fixtures import missing

COMMIT = "f9658af"


def extract(folder, *paths, prefix=""):
    command = ["git", "archive", f"--prefix={prefix}", COMMIT, *paths]
    archive = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True)
    if archive.returncode:
        missing(f"The commit {COMMIT} is not in this clone: {archive.stderr.decode()}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extraction_filter = getattr(tarfile, "data_filter", None)
        files.extractall(folder)
    return folder
