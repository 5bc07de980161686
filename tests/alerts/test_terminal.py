import json
import subprocess
import sys
from pathlib import Path

import pytest
from confluent_kafka.admin import NewPartitions

from driftnest.core.interface.events import FeatureChange
from driftnest.worker.children import Child
from driftnest.worker.kafka import clients
from tests.alerts.app import YEAR, App, event, watch_command
from tests.kafka_fixtures import produce, settings_for, wait_until

HOSTILE = "a\x1b[2J\x9b\r\nb\u202e"


@pytest.fixture
def watch(app, capsys):
    def run(*flags):
        assert watch_command("--brokers", app.kafka, "--app", app.name, "--no-follow", *flags) == 0
        return capsys.readouterr().out.splitlines()

    return run


def test_events_of_both_topics_are_sentences_in_order_of_time(app, watch):
    app.emit(event("drift.suspected", "NO2 rose.") | {"time": "2015-03-03T08:00:00Z"})
    app.emit(event("cluster.created", "Cluster 0 appeared.") | {"time": "2015-01-08T00:00:00Z"})
    app.emit(event("data.gap", "O3 stopped.", age=None) | {"offset": 77})
    assert watch() == [
        "2015-01-08 00:00  cluster.created   points/0  Cluster 0 appeared.",
        "2015-03-03 08:00  drift.suspected   points/0  NO2 rose.",
        "offset 77         data.gap          points/0  O3 stopped.",
    ]


def test_filters_take_names_and_patterns(app, watch):
    north, odd = event("drift.sustained", model="points/0/north-1"), event("data.gap", model="points/0/[x]")
    app.emit(
        north,
        event("drift.sustained", model="points/0/south"),
        odd,
        event("data.joined", model="points/0/[x]"),
    )
    flags = ["--type=drift.*", "--type=data.gap", "--model=*/north-*", "--model=points/0/[x]"]
    assert list(map(json.loads, watch("--json", *flags))) == [north, odd]


def test_control_characters_stay_inert(app, watch):
    sent = event("data.gap", HOSTILE, model=f"points/0/{HOSTILE}")
    app.emit(sent)
    [text], [line] = watch(), watch("--json")
    assert text.isprintable() and text.count(r"a\x1b[2J\x9b\r\nb\u202e") == 2
    assert line.isprintable() and json.loads(line) == sent


def test_records_that_are_not_events_are_skipped_and_logged_as_json(app, capsys):
    junk = [b"{", None, b"[]", b'{"type": 1}', json.dumps(event("data.gap") | {"time": "soon"})]
    produce(app.kafka, f"{app.name}.drift", junk)
    app.emit(event("data.gap"))
    assert watch_command("--brokers", app.kafka, "--app", app.name, "--no-follow") == 0
    printed, logged = (text.splitlines() for text in capsys.readouterr())
    assert len(printed) == 1
    skips = [line for line in map(json.loads, logged) if "is not a driftnest event" in line["message"]]
    assert [line["level"] for line in skips] == ["warning"] * len(junk)


def test_a_rebalance_prints_nothing_again(app, capsys):
    lines = []

    def await_line(summary):
        wait_until(lambda: lines.extend(capsys.readouterr().out.splitlines()) or summary in "".join(lines))

    app.emit(event("data.gap", "first"))
    with app.watching():
        await_line("first")
        topic, admin = f"{app.name}.drift", clients.admin(settings_for(app.kafka))
        admin.create_partitions([NewPartitions(topic, 3)])[topic].result()
        wait_until(lambda: len(admin.list_topics(topic).topics[topic].partitions) == 3)
        app.emit(event("data.gap", "second"), partition=2)
        await_line("second")
        app.emit(event("data.gap", "third"))
        await_line("third")
    assert [line.split()[-1] for line in lines] == ["first", "second", "third"]


def test_a_group_resumes_and_history_is_skipped_only_once(app, watch):
    app.emit(event("data.gap", "first"))
    assert watch("--skip-history", "--group", app.name) == []
    app.emit(event("data.gap", "second"))
    assert [line.split()[-1] for line in watch("--skip-history", "--group", app.name)] == ["second"]
    assert watch("--group", app.name) == []


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--type", "drift.sustain"], "drift.sustained"),
        (["--webhook", "hooks.example/s3cret"], "webhook is not a URL"),
        (["--alertmanager", "http://127.0.0.1:1,http://a b/s3cret"], "alertmanager is not a URL"),
        (["--webhook", "http://127.0.0.1:1", "--webhook-token", "s3cret\nX: y"], "cannot go in a header"),
        (["--webhook-token", "s3cret"], "nothing would be sent"),
        (["--alertmanager", "http://127.0.0.1:1", "--alert-label", "app=air"], "Use another name"),
        (["--alert-label", "a-b=c"], "alert-label"),
        (["--app", "nobody"], "There is no topic nobody."),
    ],
)
def test_mistakes_are_explained_without_showing_secrets(kafka, capsys, flags, said):
    assert watch_command("--brokers", kafka, "--no-follow", *flags) == 1
    error = capsys.readouterr().err
    assert said in error and "s3cret" not in error


def test_it_waits_for_the_workers_topics_and_ends_cleanly_on_sigterm(kafka, tmp_path):
    app = App(kafka)
    child = Child(
        [
            sys.executable,
            "-m",
            "driftnest.worker",
            "watch",
            "--skip-history",
            f"--brokers={kafka}",
            f"--app={app.name}",
        ],
        tmp_path / "log",
    )
    try:
        wait_until(lambda: "Waiting for it" in child.output())
        app.create_topics().emit(event("drift.sustained", "NO2 rose.", age=YEAR))
        wait_until(lambda: "NO2 rose." in child.output())
    finally:
        child.stop(20)
    assert child.process.returncode == 0


def test_the_example_consumer_acts_on_sustained_drift(app):
    sustained = event("drift.sustained", features=(FeatureChange("NO2", 21, 58),))
    app.emit(event("drift.suspected"), sustained)
    example = Path(__file__).parents[2] / "examples" / "consumer.py"
    with subprocess.Popen([sys.executable, example, app.kafka, app.name], stdout=subprocess.PIPE) as consumer:
        try:
            line = consumer.stdout.readline().decode()
        finally:
            consumer.kill()
    assert line == f"Retrain 'points/0' from offset {sustained['since_offset']}: ['NO2'] changed\n"
