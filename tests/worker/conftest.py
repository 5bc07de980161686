import contextlib

import pytest

from benchmarks.rig.stage import Stage
from driftnest.worker.warmup import compile_kernels

# A snapshot is taken with the first commit and at a clean stop. With this interval there is no other,
# so a worker that is killed always leaves records to replay.
DEFAULTS = {"session_timeout": 2, "snapshot_interval": 3600}


@contextlib.contextmanager
def staging(address, folder):
    compile_kernels("mdsc")
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(Stage(address, folder, **DEFAULTS | options))


@pytest.fixture
def new_stage(kafka, tmp_path):
    with staging(kafka, tmp_path) as make:
        yield make


@pytest.fixture(scope="module")
def new_shared_stage(kafka, tmp_path_factory):
    with staging(kafka, tmp_path_factory.mktemp("stages")) as make:
        yield make
