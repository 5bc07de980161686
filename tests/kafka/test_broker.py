import functools
import os
import re
import signal
import socket
import sys

import psutil
import pytest
from jgo.maven import MavenContext

from driftnest.core.errors import DriftnestError
from driftnest.worker.children import Child
from driftnest.worker.kafka.broker import Broker, KafkaUnavailable, distribution
from tests.kafka.web_server import WebServer
from tests.kafka_fixtures import create_topic, has_ended, produce, read, wait_until


def start_command(folder):
    """With no Java or Maven on the path."""
    command = [sys.executable, "-m", "driftnest.worker", "broker", "--port=0", f"--data-dir={folder}/dätä 1"]
    child = Child(command, folder / "log", {**os.environ, "PATH": "", "JAVA_HOME": "", "LC_ALL": "C.UTF-8"})
    ready = wait_until(lambda: re.search(r"ready at (\S+)\.", child.output()) or not child.running)
    assert child.running, child.output()
    [java] = [each for each in psutil.Process(child.process.pid).children() if each.name() == "java"]
    return child, ready[1], java


def test_the_command_keeps_its_data_stays_on_loopback_and_never_outlives_its_parent(local_kafka, tmp_path):
    child, address, java = start_command(tmp_path)
    assert {each.laddr.ip for each in java.net_connections() if each.status == "LISTEN"} == {"127.0.0.1"}
    topic = create_topic(address)
    produce(address, topic, [b"kept"])
    child.stop(60)
    assert (child.process.returncode, has_ended(java)) == (0, True)

    child, address, java = start_command(tmp_path)
    assert [message.value() for message in read(address, topic)] == [b"kept"]
    child.kill()
    wait_until(lambda: has_ended(java))


def test_a_port_in_use_is_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(DriftnestError, match="another port"):
        Broker(tmp_path, taken.getsockname()[1])


def test_a_bad_property_fails_with_kafkas_reason(local_kafka, tmp_path):
    with pytest.raises(DriftnestError, match=r"num\.partitions"):
        Broker(tmp_path, properties={"num.partitions": "many"}).start()


def test_a_failed_fetch_is_explained_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(distribution.platformdirs, "user_cache_path", lambda _: tmp_path)
    with WebServer(lambda request: (404, {})) as repository:
        elsewhere = functools.partial(MavenContext, remote_repos={"central": repository.url})
        monkeypatch.setattr("jgo.maven.MavenContext", elsewhere)
        with pytest.raises(KafkaUnavailable, match="cannot be fetched"):
            distribution.java_command()
    assert repository.requests and not list(tmp_path.iterdir())


def test_a_closed_terminal_leaves_no_data_behind(local_kafka, tmp_path):
    (tmp_path / "temp").mkdir()
    program = "import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL); import driftnest.worker.__main__"
    environment = os.environ | {"TMPDIR": str(tmp_path / "temp")}
    child = Child([sys.executable, "-c", program, "broker", "--port=0"], tmp_path / "log", environment)
    wait_until(lambda: list(tmp_path.glob("temp/*/kafka.log")))
    child.process.send_signal(signal.SIGHUP)
    assert child.process.wait(60) == 0, child.output()
    child.kill()
    assert not list((tmp_path / "temp").iterdir())
