"""The `run` command."""

import gzip
import json
import subprocess
import sys

import pytest

from tests.files.reading import driftnest, hours, output, parquet, recorded, save, station

FILES = [
    "assignments.jsonl",
    "catalog.jsonl",
    "clusters.jsonl",
    "dead-letters.jsonl",
    "drift.jsonl",
    "report.html",
]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_each_row_is_one_assignment_or_dead_letter_and_the_summary_says_so(tmp_path, out, capsys):
    assert driftnest("run", *save(tmp_path, station() + "torn,row\n"), "--out", out) == 0
    assignments, (letter,) = output(out, "assignments"), output(out, "dead-letters")
    assert [(each["offset"], each["time"]) for each in assignments] == [*enumerate(hours(600))]
    assert (letter["offset"], letter["value"]) == (600, b"torn,row")
    assert {each["cluster"] for each in assignments} - {None} <= {
        each["cluster"] for each in output(out, "catalog")
    }
    assert sorted(contents(out)) == FILES
    printed = capsys.readouterr().out
    for part in (
        "Features (2): ozone, no2",
        "time zone UTC",
        "Points: 600",
        "Dead letters: 1",
        "high",
        "Report: ",
    ):
        assert part in printed


def test_a_gzipped_pipe_gives_what_the_file_gives_and_shows_no_progress(tmp_path, out):
    text = station(30_000)
    driftnest("run", *save(tmp_path, text), "--out", out)
    command = [sys.executable, "-m", "driftnest.worker", "run", "-", "--out", tmp_path / "piped"]
    done = subprocess.run(command, input=gzip.compress(text.encode(), 1), capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert contents(tmp_path / "piped")["assignments.jsonl"] == contents(out)["assignments.jsonl"]


def test_parquet_can_come_through_a_pipe(tmp_path, out):
    command = [sys.executable, "-m", "driftnest.worker", "run", "-", "--out", out]
    subprocess.run(command, input=parquet(x=[1.5, 7, 2]), check=True)
    assert len(output(out, "assignments")) == 3


def test_json_lines_go_on_past_a_torn_first_line(tmp_path, out):
    lines = ["{", *(json.dumps({"features": {"a": at % 5}}) for at in range(20)), ""]
    assert driftnest("run", *save(tmp_path, "\n".join(lines)), "--out", out, "--rename", "a=b") == 0
    assert [each["offset"] for each in output(out, "assignments")] == [*range(1, 21)]
    assert [each["value"] for each in output(out, "dead-letters")] == [b"{"]


def test_renaming_a_field_costs_a_long_id_no_digit(tmp_path, out):
    lines = [json.dumps({"id": 10**25 + at, "features": {"a": at / 7}}) for at in range(3)]
    assert driftnest("run", *save(tmp_path, "\n".join(lines)), "--out", out, "--rename", "a=b") == 0
    assert [each["id"] for each in output(out, "assignments")] == [10**25 + at for at in range(3)]


def test_a_recording_has_a_model_for_each_partition_and_keeps_its_order(tmp_path, out):
    lines = [recorded(at % 3, json.dumps({"id": at, "features": [at % 7]})) for at in range(30)]
    lines[4] = recorded(1, None)
    assert driftnest("run", *save(tmp_path, "".join(lines) + '{"topic":"a'), "--out", out) == 0
    expected = [(at, f"air/{at % 3}", at // 3) for at in range(30) if at != 4]
    assert [(each["id"], each["model"], each["offset"]) for each in output(out, "assignments")] == expected
    letters = [(each["partition"], each["reason"]) for each in output(out, "dead-letters")]
    assert letters == [(1, "tombstone"), (2, "undecodable")]


def test_files_with_keys_of_their_own_get_the_labels_they_would_get_alone(tmp_path, out):
    north, south = save(tmp_path, station(), station(name="south", seed=1))
    driftnest("run", north, south, "--fixed-key", "n", "--fixed-key", "s", "--out", out)
    together = [each["cluster"] for each in output(out, "assignments") if each["model"] == "points/0/s"]
    driftnest("run", south, "--out", out)
    assert together == [each["cluster"] for each in output(out, "assignments")]


def test_if_every_record_is_rejected_it_fails_and_leaves_nothing_stale(tmp_path, out, capsys):
    good, bad = save(tmp_path, station(), '{"air": {"ozone": 1}}\n{"air": {"ozone": 2}}\n')
    driftnest("run", good, "--out", out)
    assert driftnest("run", bad, "--out", out) == 1
    assert "Every record was rejected (2" in capsys.readouterr().err
    assert [name for name, content in contents(out).items() if content] == ["dead-letters.jsonl"]


def test_a_run_that_fails_midway_leaves_the_earlier_one_whole(tmp_path, out):
    good, torn = save(tmp_path, station(), gzip.compress(station(60_000).encode(), 1)[:-50])
    driftnest("run", good, "--out", out)
    before = contents(out)
    assert driftnest("run", torn, "--out", out) == 1
    assert contents(out) == before


def test_an_input_is_never_overwritten(tmp_path, capsys):
    (path := tmp_path / "drift.jsonl").write_text('{"features": [1]}\n')
    assert driftnest("run", path, "--out", tmp_path) == 1
    assert "is an input" in capsys.readouterr().err
    assert contents(tmp_path) == {"drift.jsonl": b'{"features": [1]}\n'}


def test_names_cannot_steer_the_terminal(tmp_path, out, capsys):
    driftnest("run", *save(tmp_path, station().replace("ozone", "\x1b[2Jozone")), "--out", out)
    printed = capsys.readouterr().out
    assert "\x1b" not in printed and r"\x1b[2Jozone" in printed


def test_a_weight_for_a_feature_that_is_not_there_is_refused(tmp_path, out, capsys):
    assert driftnest("run", *save(tmp_path, station()), "--out", out, "--weight", "ozon=2") == 1
    assert "Did you mean 'ozone'" in capsys.readouterr().err
