import logging
import time

import pytest
from aiokafka.partitioner import DefaultPartitioner

from driftnest.core.errors import DriftnestError
from driftnest.schemas.documents import parse_json
from driftnest.worker.cli import main
from driftnest.worker.kafka import clients
from driftnest.worker.kafka.registry import parser_for
from driftnest.worker.kafka.repeats import Repeats
from driftnest.worker.kafka.tokens import token_source
from driftnest.worker.settings import Secret
from driftnest.worker.settings.kafka import AppSettings, KafkaSettings, RegistrySettings
from tests.kafka.web_server import WebServer
from tests.kafka_fixtures import create_topic, produce, read

LOGIN = {"sasl_mechanism": "PLAIN", "sasl_username": "me", "sasl_password": Secret("hunter2")}
OAUTH = {"sasl_mechanism": "OAUTHBEARER"}
REGISTRY = {"schema_registry": "https://registry"}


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
        (KafkaSettings, OAUTH, "a source of tokens"),
        (KafkaSettings, {"tls_ca": "ca.pem", "security_protocol": "PLAINTEXT"}, "would ignore"),
        (KafkaSettings, {"tls_cert": "client.pem"}, "tls-key"),
        (KafkaSettings, {"client_property": {"isolation.level": "read_uncommitted"}}, "cannot set"),
        (KafkaSettings, {"client_property": {"sasl.password=hunter2": ""}}, "cannot set 'sasl.password'"),
        (AppSettings, {"app": "../air"}, "cannot start a topic's name"),
        (RegistrySettings, {"schema_registry": "https://me:hunter2@registry"}, "holds a login"),
        (RegistrySettings, {"schema_registry": "registry:8081"}, "not a URL"),
        (RegistrySettings, REGISTRY | {"schema_registry_username": "me"}, "go together"),
        (RegistrySettings, REGISTRY | {"schema_registry_key": "key.pem"}, "needs its certificate"),
        (RegistrySettings, {"schema_registry_password": Secret("hunter2")}, "would be a dead letter"),
    ],
)
def test_settings_that_cannot_work_are_refused(group, given, said):
    with pytest.raises(DriftnestError, match=said) as refusal:
        group(**given)
    assert "hunter2" not in str(refusal.value)


def test_an_empty_registry_url_means_plain_json():
    assert parser_for(RegistrySettings(schema_registry="")) is parse_json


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


def test_a_token_is_renewed_at_half_of_its_life_and_outlasts_an_outage(monkeypatch, caplog):
    def token_at(seconds):
        monkeypatch.setattr(time, "time", lambda: start + seconds)
        return token_source(settings).current().text

    with WebServer(
        lambda _: (200, {"access_token": f"t{len(service.requests)}", "expires_in": 100})
    ) as service:
        client = {"oauth_client_id": "me", "oauth_client_secret": Secret("hunter2")}
        url = f"{service.url}/token?key=hunter2"
        start, settings = time.time(), KafkaSettings(**OAUTH, oauth_token_url=url, **client)
        assert list(map(token_at, (0, 49, 51))) == ["t0", "t0", "t1"]
        service.answer = lambda _: (503, {})
        assert token_at(150) == "t1"
        with pytest.raises(DriftnestError, match="503") as refusal:
            token_at(152)
    assert "503" in caplog.text and "hunter2" not in caplog.text + str(refusal.value)


def test_an_empty_token_file_is_named(tmp_path):
    (tmp_path / "token").write_text("\n")
    with pytest.raises(DriftnestError, match="the token is empty"):
        clients.admin(KafkaSettings(**OAUTH, oauth_token_file=tmp_path / "token"))


def test_an_outage_is_logged_once_in_a_while():
    repeats = Repeats()
    lines = [(0, "FAIL a"), (1, "FAIL b"), (2, "REQTMOUT c"), (29, "FAIL d"), (31, "FAIL e")]
    records = [logging.makeLogRecord({"created": 1000 + at, "msg": text}) for at, text in lines]
    assert [record.msg for record in records if repeats.filter(record)] == ["FAIL a", "REQTMOUT c", "FAIL e"]
