import logging
import time

import pytest
from aiokafka.partitioner import DefaultPartitioner

from driftnest.core.errors import DriftnestError
from driftnest.worker.cli import main
from driftnest.worker.kafka import clients
from driftnest.worker.kafka.repeats import Repeats
from driftnest.worker.kafka.tokens import TokenSource
from driftnest.worker.settings import Secret
from driftnest.worker.settings.kafka import AppSettings, KafkaSettings, RegistrySettings
from tests.kafka.web_server import WebServer
from tests.kafka_fixtures import create_topic, produce, read

LOGIN = {"sasl_mechanism": "PLAIN", "sasl_username": "me", "sasl_password": Secret("hunter2")}


@pytest.mark.parametrize(
    ("given", "protocol"),
    [
        ({}, "PLAINTEXT"),
        ({"tls_ca": "ca.pem"}, "SSL"),
        (LOGIN, "SASL_SSL"),
        (LOGIN | {"security_protocol": "SASL_PLAINTEXT"}, "SASL_PLAINTEXT"),
    ],
)
def test_a_login_uses_tls_unless_told_not_to(given, protocol):
    settings = KafkaSettings(**given)
    assert settings.protocol == protocol and "hunter2" not in repr(settings)


def test_addresses_are_taken_as_other_tools_write_them():
    settings = KafkaSettings(brokers=("a:1, SASL_SSL://b.example:2", "c", "[::1]:3"))
    assert settings.addresses() == ["a:1", "b.example:2", "c:9092", "[::1]:3"]


@pytest.mark.parametrize(
    ("group", "given", "said"),
    [
        (KafkaSettings, {"brokers": ("me:hunter2@a:1",)}, "HOST:PORT"),
        (KafkaSettings, {"brokers": ("a:99999",)}, "HOST:PORT"),
        (KafkaSettings, LOGIN | {"sasl_mechanism": None}, "sasl-mechanism is not set"),
        (KafkaSettings, LOGIN | {"sasl_password": None}, "sasl-password"),
        (KafkaSettings, LOGIN | {"security_protocol": "SSL"}, "take none"),
        (KafkaSettings, {"sasl_mechanism": "OAUTHBEARER"}, "a source of tokens"),
        (KafkaSettings, {"tls_ca": "ca.pem", "security_protocol": "PLAINTEXT"}, "would ignore"),
        (KafkaSettings, {"tls_cert": "client.pem"}, "tls-key"),
        (KafkaSettings, {"client_property": {"isolation.level": "read_uncommitted"}}, "cannot set"),
        (KafkaSettings, {"client_property": {"sasl.password=hunter2": ""}}, "cannot set 'sasl.password'"),
        (AppSettings, {"app": "../air"}, "cannot start a topic's name"),
        (RegistrySettings, {"schema_registry": "https://me:hunter2@registry"}, "holds a login"),
        (RegistrySettings, {"schema_registry": "registry:8081"}, "not a URL"),
        (RegistrySettings, {"schema_registry_username": "me"}, "go together"),
    ],
)
def test_settings_that_cannot_work_are_refused(group, given, said):
    with pytest.raises(DriftnestError, match=said) as refusal:
        group(**given)
    assert "hunter2" not in str(refusal.value)


def test_a_tuning_property_reaches_the_client():
    with pytest.raises(DriftnestError, match=r"compression\.(type|codec)"):
        clients.producer(KafkaSettings(client_property={"compression.type": "rar"}))


def test_help_shows_no_secret(monkeypatch, capsys):
    for name in ("SASL_PASSWORD", "WEBHOOK", "OAUTH_CLIENT_SECRET"):
        monkeypatch.setenv(f"DRIFTNEST_{name}", "hunter2")
    with pytest.raises(SystemExit):
        main(["watch", "--help"])
    shown = capsys.readouterr().out
    assert "--sasl-password-file" in shown and "hunter2" not in shown


def test_keys_land_where_java_clients_put_them(kafka):
    topic, keys = create_topic(kafka, partitions=5), [f"station-{at}".encode() for at in range(30)]
    produce(kafka, topic, keys, keys, partition=-1)
    partitions = list(range(5))
    assert {message.key(): message.partition() for message in read(kafka, topic)} == {
        key: DefaultPartitioner()(key, partitions, partitions) for key in keys
    }


def test_a_token_is_reused_for_half_of_its_life(monkeypatch):
    with WebServer() as service:
        service.answer = lambda request: (
            200,
            {"access_token": f"t{len(service.requests)}", "expires_in": 100},
        )
        client = {"oauth_client_id": "me", "oauth_client_secret": Secret("hunter2")}
        tokens = TokenSource(
            KafkaSettings(sasl_mechanism="OAUTHBEARER", oauth_token_url=service.url, **client)
        )
        start, seen = time.time(), []
        for elapsed in (0, 49, 51):
            monkeypatch.setattr(time, "time", lambda now=start + elapsed: now)
            seen.append(tokens.current().text)
    assert seen == ["t0", "t0", "t1"]


def test_an_outage_is_logged_once_in_a_while():
    repeats = Repeats()
    lines = [(0, "FAIL a"), (1, "FAIL b"), (2, "REQTMOUT c"), (29, "FAIL d"), (31, "FAIL e")]
    records = [logging.makeLogRecord({"created": 1000 + at, "msg": text}) for at, text in lines]
    assert [record.msg for record in records if repeats.filter(record)] == ["FAIL a", "REQTMOUT c", "FAIL e"]
