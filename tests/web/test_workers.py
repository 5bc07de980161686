"""Two real workers on the real broker, each with one partition, asked over HTTP and by a browser."""

import os
import sys
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import quote

import orjson
import pytest

from driftnest.worker.children import Child
from tests.kafka_fixtures import create_topic, produce, read, unique, wait_until
from tests.pipeline.driving import points
from tests.report.browser import Tab, chromium
from tests.report.streams import MARKUP, eventful
from tests.web.client import get, metric, samples

TOKEN = "a-token-for-this-test"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
CALM, KEY = 600, MARKUP.encode()


def log_of(worker):
    return [orjson.loads(line) for line in worker.output().split("\n")[:-1]]


def address_of(worker):
    assert worker.running, worker.last_words()
    return next((line["url"] for line in log_of(worker) if "url" in line), None)


def send(group, partition, documents):
    values = [orjson.dumps(each) for each in documents]
    produce(group.kafka, group.topic, values, [KEY] * len(values), partition)


def settled(group):
    for worker in group.workers:
        assert worker.running, worker.last_words()
    held = [metric(samples(url), "partitions") for url in group.urls]
    return held == [1, 1] and all(get(f"{url}/readyz").status == 200 for url in group.urls)


@pytest.fixture(scope="module")
def group(kafka, tmp_path_factory):
    group = SimpleNamespace(kafka=kafka, app=unique(), topic=create_topic(kafka, partitions=2), workers=[])
    command = [sys.executable, "-m", "driftnest.worker", "worker", "--brokers", kafka, "--app", group.app]
    command += ["--topic", group.topic, "--port", "0", "--period", "100", "--model-per", "key"]
    command += ["--session-timeout", "6"]
    with ExitStack() as stack:
        for _ in range(2):
            folder = tmp_path_factory.mktemp("worker")
            environment = os.environ | {"DRIFTNEST_API_TOKEN": TOKEN}
            group.workers.append(
                Child([*command, "--data-dir", folder / "data"], folder / "log", environment)
            )
            stack.callback(group.workers[-1].kill)
        group.urls = [wait_until(lambda worker=worker: address_of(worker)) for worker in group.workers]
        wait_until(lambda: settled(group), timeout=240)
        send(group, 0, [*points(CALM), "no point"])
        send(group, 1, eventful(MARKUP)[:2000])
        read(kafka, f"{group.app}.assignments", at_least=CALM + 2000)
        group.names = [f"{group.topic}/{partition}/{MARKUP}" for partition in range(2)]
        yield group


def test_the_workers_metrics_add_up_to_what_was_sent(group):
    def scrape():
        return [sample for url in group.urls for sample in samples(url)]

    wait_until(lambda: metric(scrape(), "lag_records") == 0)
    found = scrape()
    assert (metric(found, "points_total", partition="0"), metric(found, "dead_letters_total")) == (CALM, 1)
    assert (metric(found, "clusters", partition="0"), metric(found, "ready")) == (3, 2)
    for name in ("commit_seconds_count", "recovery_seconds", "last_record_age_seconds"):
        assert metric(found, name) > 0


def test_either_worker_answers_for_every_model(group):
    catalog = [orjson.loads(each.value()) for each in read(group.kafka, f"{group.app}.catalog")]
    for url in group.urls:
        listing = get(f"{url}/api/models", **BEARER).json()
        assert ([each["name"] for each in listing["models"]], listing["unavailable"]) == (group.names, [])
        for name in group.names:
            address = f"{url}/api/models/{quote(name, safe='')}"
            state = get(address, **BEARER).json()
            published = {each["cluster"] for each in catalog if each["model"] == name}
            assert {each["cluster"] for each in state["clusters"]} == published != set()
            assert get(address).status == 401


def test_the_live_view_follows_the_stream_through_the_worker_that_does_not_hold_it(group):
    url = next(url for url in group.urls if any(each.labels.get("partition") == "0" for each in samples(url)))
    with chromium() as browser:
        credentials = {"username": "anyone", "password": TOKEN}
        tab = Tab(browser, f"{url}/#{quote(group.names[1], safe='')}", http_credentials=credentials)
        assert (tab.text(".model"), "no lasting change" in tab.text("h1")) == (group.names[1], True)
        send(group, 1, eventful(MARKUP)[2000:])
        tab.page.wait_for_selector("h1:has-text('1 lasting change')")
        assert MARKUP in tab.text("h1")
        assert (tab.count("img"), tab.problems) == (0, [])


def test_the_log_is_json_and_never_holds_the_token(group):
    lines = [line for worker in group.workers for line in log_of(worker)]
    assert any(line["level"] == "warning" and "dead letter" in line["message"] for line in lines)
    assert TOKEN not in str(lines)
