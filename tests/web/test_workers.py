"""Two real workers on the real broker, each with one partition, asked over HTTP and by a browser."""

from urllib.parse import quote

import orjson
import pytest

from benchmarks.rig.stage import Stage
from tests.kafka_fixtures import read, wait_until
from tests.pipeline.driving import points
from tests.report.browser import Tab, chromium
from tests.report.streams import MARKUP, eventful
from tests.web.client import get, metric, samples

TOKEN = "a-token-for-this-test"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
SETTINGS = {"period": 100, "model_per": "key", "api_token": TOKEN, "log_format": None}
CALM = 600


def send(group, partition, documents):
    group.send(([MARKUP.encode()] * len(documents), list(map(orjson.dumps, documents))), partition)
    group.drain(*group.processes)


def log_of(worker):
    return [orjson.loads(line) for line in worker.output().split("\n")[:-1]]


def addresses(group):
    return [line["url"] for worker in group.processes for line in log_of(worker) if "url" in line]


def catalog_of(group):
    return [orjson.loads(each.value()) for each in read(group.kafka, f"{group.app}.catalog")]


def settled(group):
    urls = addresses(group)
    held = [metric(samples(url), "partitions") for url in urls]
    return held == [1, 1] and all(get(f"{url}/readyz").status == 200 for url in urls)


@pytest.fixture(scope="module")
def group(kafka, tmp_path_factory):
    with Stage(
        kafka, tmp_path_factory.mktemp("workers"), partitions=2, session_timeout=6, **SETTINGS
    ) as group:
        group.until(lambda: settled(group), group.start("first"), group.start("second"))
        send(group, 0, [*points(CALM), "no point"])
        send(group, 1, eventful(MARKUP)[:2000])
        group.urls = addresses(group)
        group.names = [f"{group.topic}/{partition}/{MARKUP}" for partition in range(2)]
        yield group


def test_the_workers_metrics_add_up_to_what_was_sent(group):
    def scrape():
        return [sample for url in group.urls for sample in samples(url)]

    wait_until(lambda: metric(scrape(), "lag_records") == 0)
    found = scrape()
    assert (metric(found, "points_total", partition="0"), metric(found, "dead_letters_total")) == (CALM, 1)
    states = {each["cluster"]: each["state"] for each in catalog_of(group) if each["model"] == group.names[0]}
    assert metric(found, "clusters", partition="0") == list(states.values()).count("live") > 0
    assert metric(found, "ready") == 2
    for name in ("commit_seconds_count", "recovery_seconds", "last_record_age_seconds"):
        assert metric(found, name) > 0


def test_either_worker_answers_for_every_model(group):
    catalog = catalog_of(group)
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
        assert (tab.text(".model b"), "no lasting change" in tab.text("h1")) == (MARKUP, True)
        send(group, 1, eventful(MARKUP)[2000:])
        tab.page.wait_for_selector("h1:has-text('1 lasting change')")
        assert MARKUP in tab.text("h1")
        assert (tab.count("img"), tab.problems) == (0, [])


def test_the_log_is_json_and_never_holds_the_token(group):
    lines = [line for worker in group.processes for line in log_of(worker)]
    assert any(line["level"] == "warning" and "dead letter" in line["message"] for line in lines)
    assert TOKEN not in str(lines)
