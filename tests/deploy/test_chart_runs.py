"""The real worker and relay, started as the chart renders them, on a real broker."""

import base64
import json
import re
from datetime import UTC, datetime

import orjson
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from driftnest.worker.runtime.admin import KafkaAdmin
from tests.deploy import eventful
from tests.deploy.chart import CHART, Release
from tests.deploy.containers import start_pod
from tests.deploy.monitoring import panel_queries, rules
from tests.deploy.tools import run
from tests.kafka.mock_registry import MockRegistry
from tests.kafka.secured import PASSWORD, USER, SecuredKafka
from tests.kafka.web_server import WebServer
from tests.kafka_fixtures import create_topic, produce, read, settings_for, unique, wait_until

_RESOURCES = {"topic": "TOPIC", "group": "GROUP", "transactionalId": "TRANSACTIONAL_ID"}


@pytest.fixture(scope="module")
def secured(local_kafka, tmp_path_factory):
    """TLS, logins, and only the ACLs of the Strimzi example's user."""
    admin = SecuredKafka(tmp_path_factory.mktemp("secured"))
    admin.start()
    user = yaml.safe_load((CHART / "examples" / "strimzi-user.yaml").read_text())
    for rule in user["spec"]["authorization"]["acls"]:
        resource = rule["resource"]
        name = resource["name"] + "*" * (resource["patternType"] == "prefix")
        operations = [re.sub(r"(?<=.)([A-Z])", r"_\1", each).upper() for each in rule["operations"]]
        admin.allow(_RESOURCES[resource["type"]], name, *operations)
    create_topic(admin.address, "points")
    yield admin
    admin.stop()


class Installed:
    """The Strimzi example with a relay, after it has read a stream that ends now in a lasting change."""

    def __init__(self, secured, webhook):
        settings = {
            "brokers": secured.broker.addresses["LOGIN"],
            "period": eventful.PERIOD,
            "session-timeout": 3,
        }
        relay = {"enabled": True, "secrets": {"webhook": {"name": "hook", "key": "url"}}}
        self.values, self.webhook = {"settings": settings, "relay": relay}, webhook
        self.release = Release(self.values, "strimzi")
        self.token = base64.b64decode(self.release.one("Secret")["data"]["token"]).decode()
        self.secrets = {
            "driftnest": {"password": PASSWORD},
            "my-cluster-cluster-ca-cert": {"ca.crt": (secured.folder / "ca.pem").read_text()},
            "hook": {"url": webhook.url},
        }


@pytest.fixture(scope="module")
def installed(secured):
    with WebServer() as webhook:
        yield Installed(secured, webhook)


@pytest.fixture(scope="module")
def worker(secured, installed, tmp_path_factory):
    points, now = eventful.lasting_change(), datetime.now(UTC).timestamp()
    fresh = [each | {"time": now - len(points) + row} for row, each in enumerate(points)]
    produce(secured.address, "points", [*map(orjson.dumps, fresh), b"not JSON"])
    with start_pod(
        tmp_path_factory.mktemp("pod"), installed.release, "StatefulSet", installed.secrets
    ) as pod:
        pod.wait_for(lambda: 'reason="undecodable",topic="points"} 1.0' in pod.get("/metrics")[1])
        assert len(read(secured.address, "driftnest.assignments", len(points))) == len(points)
        yield pod


@pytest.mark.parametrize("probe", ["startupProbe", "livenessProbe", "readinessProbe"])
def test_each_probe_passes(installed, worker, probe):
    assert worker.get(installed.release.container()[probe]["httpGet"]["path"])[0] == 200


def test_models_need_the_charts_token(installed, worker):
    assert [worker.get(path)[0] for path in ("/", "/api/models")] == [401, 401]
    status, body = worker.get("/api/models", installed.token)
    assert status == 200
    assert "points/0" in body


def test_live_metrics_pass_promtool_and_hold_all_that_the_dashboard_and_rules_ask(worker):
    text = worker.get("/metrics")[1]
    run("promtool", "check", "metrics", input=text)
    labels = {}
    for sample in (sample for family in text_string_to_metric_families(text) for sample in family.samples):
        labels[sample.name] = {"job", "namespace", "instance", *sample.labels}
    for query in [*panel_queries(), *(rule["expr"] for rule in rules())]:
        for name, matchers in re.findall(r"\b(driftnest_\w+|process_\w+)\{([^}]*)", query):
            grouped = re.findall(
                r"\w+", " ".join(re.findall(r"(?:by|without) \((.*?)\) \([\w(]*" + name, query))
            )
            assert {*re.findall(r"(\w+)[=!]", matchers), *grouped} <= labels[name], query


def test_the_relay_gets_a_lasting_change_to_a_webhook(installed, worker, tmp_path):
    with start_pod(tmp_path, installed.release, "Deployment", installed.secrets) as relay:
        relay.wait_for(lambda: installed.webhook.requests)
    assert "drift.sustained" in installed.webhook.requests[0].body.decode()
    assert PASSWORD not in relay.child.output() + worker.child.output()


def test_the_confluent_cloud_example_logs_in_and_uses_the_registry(secured, tmp_path):
    app, topic = unique("driftnest.cloud"), create_topic(secured.address, unique("driftnest.input"))
    secured.allow("GROUP", app, "READ")
    produce(secured.address, topic, [b"\0\0\0\0\7 of an unknown schema"])
    keys = {"kafka-key": USER, "kafka-secret": PASSWORD, "registry-key": "me", "registry-secret": "mine"}
    with MockRegistry(login="me:mine") as registry:
        settings = {
            "brokers": secured.broker.addresses["LOGIN"],
            "tls-ca": str(secured.folder / "ca.pem"),
            "schema-registry": registry.url,
            "app": app,
            "topic": topic,
        }
        release = Release({"settings": settings}, "confluent-cloud")
        with start_pod(tmp_path, release, "StatefulSet", {"confluent": keys}) as pod:
            pod.wait_for(lambda: f'reason="unknown_schema",topic="{topic}"}} 1.0' in pod.get("/metrics")[1])


def test_the_worker_stops_in_time_and_the_reset_job_starts_it_afresh(secured, installed, worker, tmp_path):
    """Last, as it stops the worker that the others share."""
    worker.child.stop(installed.release.pod()["spec"]["terminationGracePeriodSeconds"])
    assert worker.child.process.returncode == 0
    assert all(json.loads(line) for line in worker.child.output().splitlines())
    admin = KafkaAdmin(settings_for(secured.address), "driftnest")
    wait_until(lambda: not admin.members())
    release = Release(installed.values | {"reset": {"from": "start"}}, "strimzi")
    with start_pod(tmp_path, release, "Job", installed.secrets) as job:
        assert "starts afresh at offset 0, as generation 1" in job.finish()
