import json
import os
import re
from contextlib import ExitStack

import pytest

from driftnest.worker.children import free_port
from driftnest.worker.kafka.broker import KAFKA_VERSION, Broker
from tests.deploy.containers import Container
from tests.deploy.tools import ROOT, run
from tests.kafka_fixtures import read


@pytest.fixture(scope="module")
def services():
    text = run(
        "docker-compose",
        "--profile",
        "monitoring",
        "config",
        "--format",
        "json",
        env=os.environ | {"DRIFTNEST_SPEED": "1e9"},
    )
    return json.loads(text)["services"]


def kafka_properties(service, folder):
    """What the image makes of its variables, on free ports; then the stack's address and the host's."""
    addresses = {port: f"127.0.0.1:{free_port()}" for port in ("19092", "9092", "9093")}
    properties = {
        name.removeprefix("KAFKA_").lower().replace("_", "."): re.sub(
            r"[\w.]*:(\d+)", lambda match: addresses[match[1]], value
        )
        for name, value in service["environment"].items()
    }
    return properties | {"log.dirs": folder}, addresses["19092"], addresses["9092"]


def test_ports_open_on_loopback_only(services):
    ports = [port for each in services.values() for port in each.get("ports", [])]
    assert {(port["host_ip"], port["target"]) for port in ports} == {
        ("127.0.0.1", number) for number in (9092, 6066, 9090, 3000)
    }


def test_monitoring_starts_only_with_its_profile_and_mounts_files_that_exist(services):
    assert set(run("docker-compose", "config", "--services").split()) == services.keys() - {
        "prometheus",
        "grafana",
    }
    mounts = [
        mount for each in services.values() for mount in each.get("volumes", []) if mount["type"] == "bind"
    ]
    assert all((ROOT / mount["source"]).is_file() and mount["read_only"] for mount in mounts)
    assert {str(path) for path in (ROOT / "helm" / "files").iterdir()} <= {
        mount["source"] for mount in mounts
    }


def test_our_containers_have_a_read_only_root(services):
    assert [name for name, each in services.items() if "build" in each and each["read_only"]] == [
        "alerts",
        "feed",
        "worker",
    ]


def test_the_stack_turns_its_feed_into_an_alert_and_feeds_it_once(services, local_kafka, tmp_path):
    assert services["kafka"]["image"] == f"apache/kafka:{KAFKA_VERSION}"
    properties, inside, outside = kafka_properties(services["kafka"], tmp_path / "kafka" / "logs")
    with ExitStack() as stack:
        broker = Broker(tmp_path / "kafka", properties=properties)
        stack.callback(broker.kill)
        broker.start()

        def start(name):
            service = services[name]
            command = [*(service["entrypoint"] or ["driftnest"]), *service["command"]]
            container = Container(
                tmp_path / name, command, service["environment"], addresses={"kafka:19092": inside}
            )
            return stack.enter_context(container)

        worker, feed, alerts = map(start, ("worker", "feed", "alerts"))
        alerts.wait_for(lambda: "drift.sustained" in alerts.child.output())
        feed.finish()
        sent = len(read(outside, "air"))
        assert len(read(outside, "driftnest.assignments", sent)) == sent
        start("feed").finish()
        assert len(read(outside, "air")) == sent
        _, *check = services["worker"]["healthcheck"]["test"]
        assert Container(tmp_path / "check", [worker.moved(word) for word in check], {}).finish() == ""
        assert "air/0" in worker.get("/api/models")[1]
