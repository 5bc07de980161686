"""Every command against a secured broker, with only the ACLs that docs/connections.md lists."""

import functools
import json
import re
import sys
from pathlib import Path

import pytest

from driftnest.worker.children import Child
from driftnest.worker.cli import main
from driftnest.worker.kafka import check
from driftnest.worker.kafka.topics import TopicPartition, control_topic, repartition_topic
from driftnest.worker.runtime.admin import KafkaAdmin
from driftnest.worker.runtime.topics import CONTROL, REPARTITION, own_topics
from tests.alerts.app import App, event, told, watch_command
from tests.kafka.secured import PASSWORD, SecuredKafka, token
from tests.kafka.web_server import WebServer
from tests.kafka_fixtures import create_topic, produce, read, settings_for, unique, wait_until

SCRAM, MUTUAL = "SCRAM-SHA-512", "mutual TLS"
POINTS = [json.dumps({"features": [at % 2, at % 3]}) for at in range(50)]
ACL_ROW = re.compile(r"^\| (`.*`) \| (topic|group|transactional id) \| `(.*)` \| ([\w, ]+) \|$", re.MULTILINE)


@pytest.fixture(scope="module")
def secured(local_kafka, tmp_path_factory):
    kafka = SecuredKafka(tmp_path_factory.mktemp("secured"))
    with kafka.tokens:
        kafka.start()
        yield kafka
        kafka.stop()


def allow_as_documented(secured, command, app, topic):
    manual = (Path(__file__).parents[2] / "docs" / "connections.md").read_text()
    rows = [row for row in ACL_ROW.findall(manual) if f"`{command}`" in row[0]]
    assert rows
    for _, kind, name, operations in rows:
        name = name.replace("APP", app).replace("TOPIC", topic)
        secured.allow(
            kind.upper().replace(" ", "_"),
            name,
            *operations.upper().replace("CONFIGS", "_CONFIGS").split(", "),
        )


def deployed(secured, command, with_topics=True):
    """A new app and its input topic, open to one command."""
    app, topic = unique("app"), create_topic(secured.address, unique("points"))
    for name, config in own_topics(app).items() if with_topics else ():
        create_topic(secured.address, name, config=config)
    allow_as_documented(secured, command, app, topic)
    return app, topic


def start_worker(folder, app, topic, *flags):
    own = [f"--app={app}", f"--topic={topic}", f"--data-dir={folder}/state", "--port=0"]
    return Child([sys.executable, "-m", "driftnest.worker", "worker", *own, *flags], folder / "log")


@pytest.mark.parametrize("login", [SCRAM, "OAUTHBEARER", MUTUAL, "PLAIN"])
def test_the_worker_runs_and_logs_no_secret_even_at_debug(secured, tmp_path, login):
    app, topic = deployed(secured, "worker")
    produce(secured.address, topic, POINTS)
    worker = start_worker(tmp_path, app, topic, *secured.flags(login), "--log-level=debug")
    try:
        wait_until(lambda: not worker.running or read(secured.address, f"{app}.assignments"), 240)
        assert worker.running, worker.log_tail()
        assert len(read(secured.address, f"{app}.assignments", len(POINTS))) == len(POINTS)
    finally:
        worker.stop(30)
    assert worker.process.returncode == 0
    assert read(secured.address, f"{app}.changelog")
    assert PASSWORD not in worker.output() and token()[:30] not in worker.output()
    if login == SCRAM:
        assert main(["reset", f"--app={app}", f"--topic={topic}", *secured.flags(login)]) == 0


def test_regrouping_and_commands_run_with_the_documented_acls(secured, tmp_path, capsys):
    app, topic = unique("app"), create_topic(secured.address, unique("points"), 2)
    regrouped = TopicPartition(repartition_topic(app, topic), 0)
    for name, config in own_topics(app).items():
        create_topic(secured.address, name, 2, config)
    create_topic(secured.address, regrouped.topic, config=REPARTITION)
    create_topic(secured.address, control_topic(app), config=CONTROL)
    allow_as_documented(secured, "mute", app, topic)
    mute = ["mute", "--all-keys", "--for=1h", f"--app={app}", *secured.flags(SCRAM)]
    assert main([*mute, "--wait=0"]) == 0

    allow_as_documented(secured, "worker", app, topic)
    produce(secured.address, topic, POINTS, partition=1)
    worker = start_worker(tmp_path, app, topic, *secured.flags(SCRAM), "--model-per=topic")
    try:
        admin = KafkaAdmin(settings_for(secured.address), app)
        wait_until(lambda: not worker.running or admin.offset_ranges([regrouped])[regrouped].start > 0)
        assert main(mute) == 0 and "Workers have it" in capsys.readouterr().out
    finally:
        worker.stop(30)
    assert worker.process.returncode == 0 and "warning" not in worker.output().lower(), worker.output()
    assert main(["reset", f"--app={app}", f"--topic={topic}", *secured.flags(SCRAM)]) == 0
    assert f"{regrouped.topic} is deleted" in capsys.readouterr().out


def test_the_worker_names_the_topics_that_it_may_not_create(secured, tmp_path):
    app, topic = deployed(secured, "worker", with_topics=False)
    worker = start_worker(tmp_path, app, topic, *secured.flags(SCRAM))
    assert worker.process.wait(60) == 1
    worker.kill()
    assert "cannot be created" in worker.output()
    assert all(name in worker.output() for name in own_topics(app))


def test_replay_and_record_run(secured, tmp_path):
    (tmp_path / "in.jsonl").write_text("\n".join(POINTS))
    _, topic = deployed(secured, "replay")
    assert main(["replay", str(tmp_path / "in.jsonl"), f"--topic={topic}", *secured.flags(SCRAM)]) == 0
    assert len(read(secured.address, topic)) == len(POINTS)

    _, topic = deployed(secured, "record")
    produce(secured.address, topic, POINTS)
    assert main(["record", str(tmp_path / "out.jsonl"), f"--topic={topic}", *secured.flags(SCRAM)]) == 0
    assert [json.loads(line)["payload"] for line in (tmp_path / "out.jsonl").open()] == POINTS


def test_watch_says_which_acls_it_lacks_and_runs_with_them(secured, capsys):
    app = App(secured.address).create_topics()
    app.emit(event("data.gap", "O3 stopped"))
    flags = [f"--app={app.name}", "--no-follow", *secured.flags("SCRAM-SHA-256")]
    assert watch_command(*flags) == 1
    assert f"needs Read on {app.name}.clusters and {app.name}.drift" in capsys.readouterr().err
    allow_as_documented(secured, "watch", app.name, "")
    with WebServer() as hook:
        assert [watch_command(*flags, f"--webhook={hook.url}") for _ in range(2)] == [0, 0]
    assert told(hook) == [("firing", "O3 stopped")]


def mistakes(secured):
    folder, ports = secured.folder, secured.broker.addresses
    (folder / "expired").write_text(token(life=-100))
    stranger, no_tls = folder / "stranger.pem", {"tls_ca": None, "tls_cert": None, "tls_key": None}
    return [
        (SCRAM, {"sasl_password": "hunter2"}, "invalid credentials.*Check the login"),
        ("PLAIN", {"sasl_password": "hunter2"}, "Invalid username or password"),
        ("OAUTHBEARER", {"oauth_client_secret": "hunter2"}, "No OAuth token .*401"),
        ("OAUTHBEARER", {"oauth_token_file": folder / "expired"}, "invalid_token"),
        (SCRAM, {"tls_ca": folder / "other-ca.pem"}, "certificate verify failed.*Set tls-ca"),
        (SCRAM, {"tls_ca": None}, "certificate verify failed"),
        (SCRAM, {"tls_ca": folder / "absent"}, "No such file"),
        (SCRAM, {"brokers": ports["LOGIN"].replace("127.0.0.1", "localhost")}, "a host name that it holds"),
        (SCRAM, {"brokers": secured.nowhere}, "Connection refused.*Check brokers"),
        (SCRAM, {"brokers": ports["PLAINTEXT"]}, "security-protocol is the one"),
        (
            SCRAM,
            {"brokers": ports["PLAINTEXT"], "security_protocol": "SASL_PLAINTEXT", **no_tls},
            "takes no login",
        ),
        (MUTUAL, {"brokers": ports["LOGIN"], **no_tls}, "security-protocol is the one"),
        (MUTUAL, {"tls_cert": stranger, "tls_key": stranger}, "wants a client certificate"),
        (MUTUAL, {"tls_key_password": "hunter2"}, "the key's password"),
        (MUTUAL, {"brokers": ports["ASTRAY"], **no_tls}, f"advertises itself as {secured.nowhere}"),
    ]


def test_a_wrong_password_certificate_or_address_ends_with_its_cause(secured, capfd, monkeypatch):
    assert check.TIMEOUT_SECONDS < 30
    for login, changes, cause in mistakes(secured):
        waited_out = any(sign in cause for sign in ("refused", "security-protocol", "advertises"))
        timeout = 3 if waited_out else check.TIMEOUT_SECONDS
        with monkeypatch.context() as patch:
            patch.setattr(
                check, "check_connection", functools.partial(check.check_connection, timeout=timeout)
            )
            assert watch_command(*secured.flags(login, **changes)) == 1
        [line] = capfd.readouterr().err.splitlines()
        assert re.search(cause, line) and "hunter2" not in line and PASSWORD not in line


@pytest.mark.parametrize("command", ["worker", "reset", "replay", "record"])
def test_every_command_checks_its_login_first(secured, tmp_path, command):
    (tmp_path / "in.jsonl").write_text(POINTS[0])
    own = {
        "worker": [f"--data-dir={tmp_path}/state", "--port=0"],
        "replay": [tmp_path / "in.jsonl"],
        "record": [tmp_path / "out.jsonl"],
    }
    flags = [*own.get(command, []), "--topic=points", *secured.flags(SCRAM, sasl_password="hunter2")]
    child = Child([sys.executable, "-m", "driftnest.worker", command, *flags], tmp_path / "log")
    assert child.process.wait(120) == 1
    child.kill()
    assert "invalid credentials" in child.output() and "hunter2" not in child.output()
