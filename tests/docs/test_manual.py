import contextlib
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from driftnest.worker.children import Child
from tests.docs import settings_page
from tests.kafka_fixtures import wait_until

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_settings_page_is_current():
    assert settings_page.PAGE.read_text() == settings_page.render(), "run python -m tests.docs.settings_page"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


@pytest.mark.parametrize(
    "example",
    [
        pytest.param(example, id=f"{page.stem}-{number}")
        for page in PAGES
        if page.stem in ("library", "architecture")
        for number, example in enumerate(examples(page, "python"))
    ],
)
def test_the_python_examples_hold(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "assert " in example
    Path("example.py").write_text(example)
    subprocess.run([sys.executable, "example.py"], check=True)


def test_the_walk_through_leads_to_the_same_alert_from_a_file_and_from_a_topic_of_readings(
    kafka, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for name, value in {"BROKERS": kafka, "DATA_DIR": "state", "PORT": "0"}.items():
        monkeypatch.setenv(f"DRIFTNEST_{name}", value)
    lines = "".join(examples(ROOT / "docs" / "air-quality.md", "sh")).splitlines()
    with contextlib.ExitStack() as stack:
        for line in lines:
            _, name, *arguments = shlex.split(line, comments=True)
            command = [sys.executable, "-m", "driftnest.worker", name, *arguments]
            if "keeps running" not in line:
                subprocess.run(command, check=True)
            elif name != "broker":  # The test has one already.
                watcher = Child(command, tmp_path / f"{name}.log")
                stack.callback(watcher.kill)
        events = map(json.loads, (tmp_path / "results" / "drift.jsonl").read_text().splitlines())
        (sustained,) = (event for event in events if event["type"] == "drift.sustained")
        assert sustained["features"][0]["name"] == "NO2"
        assert "mostly 07-09 and 16-18 h" in (tmp_path / "results" / "catalog.jsonl").read_text()
        wait_until(lambda: sustained["summary"] in watcher.output())
