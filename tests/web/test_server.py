"""The web server, over hosts that can be put in states that are hard to hold a real worker in."""

import base64
import socket
from contextlib import ExitStack
from urllib.parse import quote, urlsplit

import orjson
import psutil
import pytest

from driftnest.core.errors import DriftnestError
from driftnest.worker.children import free_port
from driftnest.worker.settings import Secret
from driftnest.worker.settings.web import WebSettings
from driftnest.worker.web import Metrics, WebServer, server
from tests.pipeline.driving import drive, pipeline, points
from tests.report.streams import eventful, fed
from tests.web.client import get, metric, samples
from tests.web.fake_worker import PLACE, FakeWorker


def until_suspicion():
    """The eventful stream up to the point that raises its last suspicion, and that event."""
    *_, suspicion = (
        each for each in drive(pipeline(), eventful())["drift"] if each["type"] == "drift.suspected"
    )
    return eventful()[: suspicion["offset"] + 1], suspicion


def test_probes_give_the_reason_for_a_failure(serve):
    host = FakeWorker(step="compiling kernels")
    url = serve(host)
    assert urlsplit(url).hostname == "127.0.0.1"
    assert get(f"{url}/healthz").status == 200
    assert get(f"{url}/readyz")[::2] == (503, "compiling kernels\n")
    host.step, host.problem = None, "an agent has failed"
    assert get(f"{url}/healthz")[::2] == get(f"{url}/readyz")[::2] == (503, "an agent has failed\n")


def test_a_busy_partition_does_not_stop_a_scrape(serve, monkeypatch):
    monkeypatch.setattr(server, "OVERVIEW_SECONDS", 0.1)
    assert metric(samples(serve(FakeWorker(pipeline(), busy=True))), "partitions") == 1


def test_metrics_follow_the_outputs_and_end_with_the_partition(serve):
    host = FakeWorker(pipeline())
    url = serve(host)
    assert metric(samples(url), "events_total", type="drift.sustained") == 0
    documents, _ = until_suspicion()
    outputs = host.feed([b"{", *map(orjson.dumps, documents[:1450])])
    catalog = {each.key: each.body["state"] for each in outputs.messages if each.stream == "catalog"}
    live = list(catalog.values()).count("live")
    found = samples(url)
    assert metric(found, "points_total") == 1450
    assert metric(found, "dead_letters_total", reason="undecodable") == 1
    assert [metric(found, name) for name in ("models", "clusters", "open_gaps")] == [1, live, 1]
    host.feed(list(map(orjson.dumps, documents[1450:])))
    found = samples(url)
    assert [metric(found, name) for name in ("open_gaps", "open_drift_episodes")] == [0, 1]
    assert 0 < metric(found, "outlier_ratio") < 1
    host.metrics.release(*PLACE)
    assert not [each for each in samples(url) if "partition" in each.labels]


def test_the_drift_state_names_the_episode_of_the_events(serve):
    documents, suspicion = until_suspicion()
    drift = get(f"{serve(FakeWorker(fed(documents)))}/api/models/points/0").json()["drift"]
    assert drift["state"] == "suspected"
    assert [drift["latest"][name] for name in ("type", "episode", "summary")] == [
        suspicion[name] for name in ("type", "episode", "summary")
    ]


def test_many_models_are_listed_a_page_at_a_time_and_add_no_series(serve):
    keys = [f"station {number:03}".encode() for number in range(300)]
    url = serve(FakeWorker(fed(points(300), keys, model_per="key")))
    first = get(f"{url}/api/models?limit=200").json()
    rest = get(f"{url}/api/models?limit=200&after={quote(first['models'][-1]['name'])}").json()
    assert [each["name"] for each in first["models"] + rest["models"]] == [
        f"points/0/{key.decode()}" for key in keys
    ]
    assert get(f"{url}/api/models?contains=ION+29").json()["total"] == 10
    assert get(f"{url}/api/models?limit=0").status == 400
    assert metric(samples(url), "models") == 300
    assert "station" not in get(f"{url}/metrics").text


@pytest.mark.parametrize(
    "key", [b"a/b", b"..", b"100%2F", b"two\nlines", b"\xff", "é?#".encode(), b"%" * 1000]
)
def test_any_key_can_be_asked_for_through_another_worker(serve, key):
    owner = serve(FakeWorker(fed(points(5), [key] * 5, model_per="key")))
    url = serve(FakeWorker(group={PLACE: owner}))
    (listed,) = get(f"{url}/api/models").json()["models"]
    assert get(f"{url}/api/models/{quote(listed['name'], safe='')}").json()["model"] == listed["name"]


def test_workers_that_each_name_the_other_do_not_loop(serve):
    one, other = FakeWorker(), FakeWorker()
    other.group[PLACE] = url = serve(one)
    one.group[PLACE] = serve(other)
    answer = get(f"{url}/api/models/points/0")
    assert (answer.status, answer.headers["Retry-After"], one.reads, other.reads) == (503, "2", 1, 1)
    assert get(f"{url}/api/models").json()["unavailable"] == ["points/0"]


def test_an_owner_that_has_gone_is_named(serve):
    with WebServer(WebSettings(port=0), FakeWorker(), Metrics()) as gone:
        url = serve(FakeWorker(group={PLACE: gone.url}))
    answer = get(f"{url}/api/models/points/0")
    assert (answer.status, gone.url in answer.json()["error"]) == (502, True)


@pytest.mark.parametrize("name", ["points/0/nobody", "points/7", "other/0", "points", "points/" + "9" * 40])
def test_an_unknown_model_is_not_found(serve, name):
    host = FakeWorker(fed(points(5)))
    host.group[PLACE] = url = serve(host)
    assert get(f"{url}/api/models/{name}").status == 404


def test_model_data_needs_the_token_but_probes_and_metrics_do_not(serve):
    url = serve(FakeWorker(fed(points(5))), api_token=Secret("open sésame"))
    basic = "Basic " + base64.b64encode("anyone:open sésame".encode()).decode()
    for path in (
        "/",
        "/api/models",
        "/api/models/points/0",
        "/api/stories/points/0",
        "/api/fleet",
        "/api/status",
    ):
        for wrong in ("", "Bearer", "Bearer open", "Basic !", "Bearer \xff"):
            assert get(url + path, Authorization=wrong).status == 401
        assert get(url + path, Authorization=basic).status == 200
        assert get(url + path, Authorization="Bearer open sésame".encode()).status == 200
    assert [get(url + path).status for path in ("/healthz", "/readyz", "/metrics")] == [200] * 3


def test_a_worker_without_the_token_is_no_way_round_it(serve):
    url = serve(FakeWorker(group={PLACE: serve(FakeWorker(fed(points(5))), api_token=Secret("secret"))}))
    assert get(f"{url}/api/models/points/0").status == 401
    assert get(f"{url}/api/models").json()["models"] == []


def test_loopback_gives_model_data_only_under_its_own_name_and_only_to_read(serve):
    url = serve(FakeWorker(fed(points(5))))
    assert get(f"{url}/api/models", Host="elsewhere.example").status == 403
    assert get(f"{url}/api/models", Host="localhost:8000").status == 200
    assert get(f"{url}/api/models/points/0", "DELETE").status == 405


def test_a_containers_port_that_is_published_on_loopback_is_guarded_too(serve, monkeypatch):
    """The socket itself stays on loopback."""
    port, listen = free_port(), server._listen
    monkeypatch.setattr(server, "_listen", lambda _: listen(WebSettings(port=port)))
    url = serve(FakeWorker(), bind="0.0.0.0", advertise=f"http://127.0.0.1:{port}")
    assert [get(f"{url}/", Host=name).status for name in ("localhost", "elsewhere.example")] == [
        200,
        403,
    ]


def test_a_taken_port_is_refused_with_the_remedy(serve):
    settings = WebSettings(port=urlsplit(serve(FakeWorker())).port)
    with pytest.raises(DriftnestError, match="set port"), WebServer(settings, FakeWorker(), Metrics()):
        pass


@pytest.mark.parametrize(
    "given",
    [
        {"port": 70_000},
        {"advertise": "worker-0:6066"},
        {"advertise": "http://a:b"},
        {"advertise": "http://:hunter2@a"},
        {"bind": ""},
        {"api_token": Secret("")},
    ],
)
def test_unusable_settings_are_refused(given):
    with pytest.raises(DriftnestError, match=next(iter(given)).replace("_", "-")):
        WebSettings(**given)


def test_idle_clients_neither_keep_a_probe_out_nor_hold_the_workers_files(serve):
    url, process = serve(FakeWorker()), psutil.Process()
    before, count = process.num_fds(), 3 * server.MAX_CONNECTIONS
    with ExitStack() as clients:
        for at in range(count):
            client = clients.enter_context(socket.create_connection(("127.0.0.1", urlsplit(url).port)))
            client.sendall([b"", b"GET /healthz HTT", b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"][at % 3])
            if at % 50 == 0:
                assert get(f"{url}/healthz").status == 200
        assert get(f"{url}/healthz").status == get(f"{url}/readyz").status == 200
        assert process.num_fds() - before - count <= server.MAX_CONNECTIONS + 5
