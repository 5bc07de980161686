import gzip
import json
import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from driftnest.worker.cli import main


@pytest.fixture
def command(capfd):
    def call(*arguments, code=0):
        capfd.readouterr()
        assert main([*map(str, arguments)]) == code
        return capfd.readouterr()[code != 0]

    return call


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    """A generated stream with noise, and the folder of its run."""
    folder = tmp_path_factory.mktemp("noisy")
    assert main(["generate", "B0.03C4D3", "--noise", "0.05", "--out", str(folder / "in.csv.gz")]) == 0
    assert main(["run", str(folder / "in.csv.gz"), "--engine", "uiclust", "--out", str(folder / "out")]) == 0
    return folder / "in.csv.gz", "--assignments", folder / "out"


def write_pair(folder, table, clusters, models="a"):
    """A table, and assignments by offset."""
    (folder / "in.csv").write_text(table)
    lines = (
        json.dumps({"model": models[offset % len(models)], "offset": offset, "cluster": cluster})
        for offset, cluster in clusters.items()
    )
    (folder / "assignments.jsonl").write_text("\n".join(lines))
    return folder / "in.csv", "--assignments", folder, "--window", 4, "--json"


@pytest.mark.parametrize(
    ("stream", "header", "rows"),
    [
        ("B0.07C3D2", "x0,x1,label", 7000),
        ("SDWCD", "x0,x1,label", 1500),
        ("air", "time,NO,NO2,O3,PM2.5,PM10", 17_472),
    ],
)
def test_generate_writes_a_table_that_its_seed_repeats(command, stream, header, rows):
    text = command("generate", stream)
    assert (text.splitlines()[0], text.count("\n")) == (header, rows + 1)
    assert text == command("generate", stream) != command("generate", stream, "--seed", 1)


def test_generate_stops_quietly_when_its_reader_does():
    arguments = [sys.executable, "-m", "driftnest.worker", "generate", "B9999C3D2"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"x0,x1,label\n"
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["B2C10"], "no stream called"),
        (["B1C0D2"], "No stream has this shape"),
        (["air", "--noise", "0.1"], "fixed recipe"),
        (["20d", "--noise", "nan"], "out of range"),
    ],
)
def test_generate_refuses_before_it_touches_the_file(command, tmp_path, arguments, message):
    assert message in command("generate", *arguments, "--out", tmp_path / "kept.csv", code=1)
    assert not (tmp_path / "kept.csv").exists()


def test_evaluate_scores_a_run_against_the_truth(command, noisy):
    with gzip.open(noisy[0], "rt") as file:
        truth = np.loadtxt(file, delimiter=",", skiprows=1)[:, -1]
    lines = (noisy[2] / "assignments.jsonl").read_text().splitlines()
    clusters = [json.loads(line)["cluster"] or -1 - row for row, line in enumerate(lines)]
    scores = json.loads(command("evaluate", *noisy, "--json"))
    assert scores["identity"] == pytest.approx(adjusted_rand_score(truth[100:], clusters[100:]))
    real = json.loads(command("evaluate", *noisy, "--json", "--ignore=-1", "--window", 500))
    assert (real["ids"], real["ari"] > 0.99, real["silhouette"] > 0.7) == (4, True, True)


def test_evaluate_prints_the_whole_stream_or_each_window(command, noisy):
    assert command("evaluate", *noisy).splitlines()[-1].split() == ["ids", "4"]
    heading, *rows = command("evaluate", *noisy, "--by-window", "--window", 1000).splitlines()
    assert heading.split()[:3] == ["offset", "ari", "coverage"]
    assert [row.split()[0] for row in rows] == ["1000", "2000"]


def test_evaluate_without_classes_gives_the_measures_that_need_none(command, tmp_path):
    pair = write_pair(tmp_path, "a\n" + "0.5\n9.5\n" * 6, {row: row % 2 for row in range(12)})
    scores = json.loads(command("evaluate", *pair))
    assert (scores["ari"], scores["silhouette"], scores["sse"]) == (None, 1, 0)
    assert "'kind' is not a column" in command("evaluate", *pair, "--label", "kind", code=1)


def test_evaluate_skips_dead_letters_and_keeps_models_apart(command, tmp_path):
    table = "a,kind\n" + "0.5,cat\n9.5,dog\n" * 20 + "inf,cat\n"
    pair = write_pair(tmp_path, table, dict.fromkeys(range(40), 1), models="ab")
    assert json.loads(command("evaluate", *pair, "--label", "kind"))["ari"] == 1


def test_evaluate_refuses_assignments_of_something_else(command, tmp_path):
    pair = write_pair(tmp_path, "a\n" + "0.5\n9.5\n" * 6, dict.fromkeys(range(11), 1))
    assert "are not theirs" in command("evaluate", *pair, code=1)
    (tmp_path / "assignments.jsonl").write_text("a,b\n")
    assert "does not hold assignments" in command("evaluate", *pair, code=1)
