"""The outside programs that check the deployment files. `.ci/tools` installs them."""

import shutil
import subprocess
from pathlib import Path

from tests.kafka_fixtures import missing

ROOT = Path(__file__).parents[2]


def attempt(program, *arguments, **options):
    if shutil.which(program) is None:
        missing(f"{program} is not on PATH; `source .ci/tools` installs it")
    options.setdefault("cwd", ROOT)
    return subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, **options)


def run(program, *arguments, **options):
    """The standard output of a command that has to succeed."""
    result = attempt(program, *arguments, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
