"""Installed outside the checkout, with freshly resolved dependencies. The wheel's way is the image's."""

import os
import platform
import shutil
import sys
from pathlib import Path

import orjson
import pytest
import uv

from driftnest.core.compiled import cache_folder
from driftnest.worker.children import Child
from tests.deploy import eventful
from tests.deploy.containers import image_variables, instructions
from tests.deploy.tools import ROOT, run
from tests.kafka_fixtures import create_topic, produce, read, unique

WARM_UP = "driftnest.worker.warmup"
TELL_OPENED = """
import runpy, sys
sys.addaudithook(lambda event, details: event == "open" and print(details[0]))
runpy.run_module(sys.argv[1], run_name="__main__")
"""
PROCESSOR = """
import numba, numpy
add = numba.njit(lambda values: values + 1)
add(numpy.zeros(1))
print(*add.targetctx.codegen().magic_tuple()[1:], "ymm" in add.inspect_asm(add.signatures[0]), sep="|")
"""


def install(folder, requirement):
    run(uv.find_uv_bin(), "venv", "--python", sys.executable, folder, cwd=folder.parent)
    run(uv.find_uv_bin(), "pip", "install", "--upgrade", "--python", folder, requirement, cwd=folder)
    return folder / "bin"


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    """Built from only what the Dockerfile copies."""
    folder = tmp_path_factory.mktemp("wheel")
    (folder / "source").mkdir()
    copied = [name for words in instructions("COPY") if not words[0].startswith("--") for name in words[:-1]]
    assert {f"!{name}" for name in copied} <= set((ROOT / ".dockerignore").read_text().split())
    for name in copied:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / "source" / name)
    run(
        uv.find_uv_bin(),
        "build",
        "--wheel",
        "--python",
        sys.executable,
        "--out-dir",
        folder,
        cwd=folder / "source",
    )
    (wheel,) = folder.glob("*.whl")
    return install(folder / "venv", f"{wheel}[registry]")


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    """The last commit, with no extras."""
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return install(tmp_path_factory.mktemp("git") / "venv", f"git+{ROOT.as_uri()}")


def environment(cache=None):
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return variables | {"NUMBA_CACHE_DIR": str(cache or cache_folder().parents[1])}


def written(folder):
    return {(path.name, path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


def check_run_and_worker(programs, kafka, folder, variables, engine="mdsc"):
    values = list(map(orjson.dumps, eventful.lasting_change()))
    (folder / "points.jsonl").write_bytes(b"\n".join(values))
    settings = [f"--engine={engine}", f"--period={eventful.PERIOD}"]
    run(programs / "driftnest", "run", "points.jsonl", "--out", engine, *settings, cwd=folder, env=variables)
    by_run = (folder / engine / "assignments.jsonl").read_bytes().splitlines()
    assert "no2" in (folder / engine / "report.html").read_text()

    app, topic = unique(), create_topic(kafka)
    produce(kafka, topic, values)
    places = [
        f"--brokers={kafka}",
        f"--app={app}",
        f"--topic={topic}",
        f"--data-dir={folder / app}",
        "--port=0",
    ]
    worker = Child([programs / "driftnest", "worker", *places, *settings], folder / "log", variables)
    try:
        by_worker = [each.value() for each in read(kafka, f"{app}.assignments", len(values))]
    finally:
        worker.stop(30)
        print(worker.output())
    assert worker.process.returncode == 0
    clusters = [[orjson.loads(line)["cluster"] for line in lines] for lines in (by_run, by_worker)]
    assert len(by_run) == len(values)
    assert clusters[0] == clusters[1]


def test_run_and_worker_work_from_a_git_url(from_git, kafka, tmp_path):
    check_run_and_worker(from_git, kafka, tmp_path, environment(), "uiclust")


def test_run_and_worker_work_from_a_wheel_on_only_the_kernels_that_the_image_compiles(
    from_wheel, kafka, tmp_path
):
    """Compiling afresh is slow, so the step runs on the shared cache, and only what it opens is copied."""
    assert ["python", "-m", WARM_UP] in instructions("RUN")
    opened = run(from_wheel / "python", "-c", TELL_OPENED, WARM_UP, cwd=tmp_path, env=environment())
    shared, cache = cache_folder().parents[1], tmp_path / "cache"
    for path in set(map(Path, opened.splitlines())):
        if path.is_relative_to(cache_folder()) and path.is_file():
            copy = cache / path.relative_to(shared)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
    before = written(cache)
    assert before
    check_run_and_worker(from_wheel, kafka, tmp_path, environment(cache))
    assert not written(cache) - before, "worker/warmup.py has to reach each kernel that Python calls."


def test_the_wheel_has_the_published_schemas_and_the_registry_formats(from_wheel, tmp_path):
    script = "import driftnest.worker.kafka.registry.parser, driftnest.schemas as s; print(s.__path__[0])"
    folder = Path(run(from_wheel / "python", "-c", script, cwd=tmp_path, env=environment()).strip())
    assert folder.is_relative_to(from_wheel.parent)
    assert sorted(os.listdir(folder / "published")) == sorted(os.listdir(ROOT / "schemas" / "published"))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="for x86-64 images")
def test_the_images_kernels_use_avx2_and_nothing_else_of_the_machine_that_builds_them():
    processor = dict(words[0].split("=") for words in instructions("ARG"))["X86_CPU"]
    pinned = {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": image_variables()["NUMBA_CPU_FEATURES"]}
    assert run(sys.executable, "-c", PROCESSOR, env=os.environ | pinned).strip() == "x86-64-v3||True"
