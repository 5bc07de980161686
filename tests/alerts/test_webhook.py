import base64
import json
import sys
import threading
import time
from types import SimpleNamespace
from unittest import mock

import pytest

from driftnest.core.settings import Span
from driftnest.worker.alerts import relay
from driftnest.worker.children import Child
from driftnest.worker.kafka import clients
from tests.alerts.app import YEAR, event, told
from tests.kafka.web_server import WebServer
from tests.kafka_fixtures import settings_for, wait_until


def test_only_fresh_sustained_drift_and_gaps_page_and_each_ends(app, hook, caplog):
    app.emit(
        event("drift.sustained", "backfill", episode=9, age=10 * YEAR),
        event("cluster.created"),
        event("drift.suspected"),
        event("drift.temporary"),
        event("drift.suspected", episode=2),
        sustained := event("drift.sustained", "NO2 rose", episode=2),
        event("data.gap", "O3 stopped", feature="O3", age=None),
        event("data.restored", "another feature is back", feature="PM10"),
        restored := event("data.restored", "O3 is back", feature="O3"),
        event("drift.sustained", "NO2 fell back", episode=3, reverts=2),
    )
    app.watch(webhook=hook.url, alert_label={"team": "air"})
    assert told(hook) == [
        ("firing", "NO2 rose"),
        ("firing", "O3 stopped"),
        ("resolved", "O3 is back"),
        ("resolved", "NO2 fell back"),
        ("firing", "NO2 fell back"),
    ]
    first, gap, end = (request.json() for request in hook.requests[:3])
    assert (first["event"], first["app"], first["labels"]) == (sustained, app.name, {"team": "air"})
    assert (end["event"], end["ended_by"]) == (gap["event"], restored)
    assert caplog.text.count("older than max-age") == 1


def test_a_restart_repeats_nothing_and_still_ends_what_was_firing(app, hook):
    app.emit(event("data.gap", "O3 stopped"), event("drift.sustained", "NO2 rose", age=3600), partition=1)
    app.watch(webhook=hook.url)
    app.watch(webhook=hook.url)
    app.emit(event("data.restored", "O3 is back"), partition=1)
    app.watch(webhook=hook.url)
    assert told(hook) == [("firing", "O3 stopped"), ("firing", "NO2 rose"), ("resolved", "O3 is back")]
    for _ in range(2):
        app.watch(webhook=hook.url, max_age=Span.parse("30m"))
    assert told(hook)[3:] == [("resolved", "This alert has expired: NO2 rose")]


def test_failures_and_redirects_are_retried_in_order(app, hook, monkeypatch, caplog):
    monkeypatch.setattr(relay, "LONGEST_RETRY_SECONDS", 0.01)
    refusals = [(500, {}), (429, {}, {"Retry-After": 1}), (302, {}, {"Location": "/login"}), (404, {})]
    answers = iter(refusals)
    hook.answer = lambda request: next(answers, (200, {}))
    app.emit(event("data.gap", "first"), event("drift.sustained", "second"))
    app.watch(webhook=hook.url.replace("//", "//me:p%40ss@") + "/s3cret")
    assert [summary for _, summary in told(hook)] == ["first"] * 5 + ["second"]
    assert {(each.method, each.path) for each in hook.requests} == {("POST", "/s3cret")}
    assert hook.requests[0].headers["Authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"
    assert caplog.text.count("did not take an alert") == len(refusals)
    assert "s3cret" not in caplog.text and "p%40ss" not in caplog.text


def test_an_alert_that_expires_untaken_pages_nobody_and_holds_up_no_other(app, hook, monkeypatch, caplog):
    """The clock jumps two hours at the first attempt, and the outage ends after five."""
    clock = SimpleNamespace(time=lambda: time.time() + 7200 * bool(hook.requests))
    monkeypatch.setattr(relay, "time", clock)
    monkeypatch.setattr(relay, "LONGEST_RETRY_SECONDS", 0.01)
    hook.answer = lambda request: (503 if len(hook.requests) < 5 else 200, {})
    app.emit(event("drift.sustained", "stuck", age=47 * 3600), event("drift.sustained", "fresh", episode=2))
    app.watch(webhook=hook.url)
    ends = [("resolved", "This alert has expired: stuck")] * 5
    assert told(hook) == [("firing", "stuck"), *ends, ("firing", "fresh")]
    assert "never took this firing alert, which has now expired: 'stuck'" in caplog.text


@pytest.mark.parametrize("status", [400, 413])
def test_a_refused_alert_holds_up_no_other_and_is_tried_again(app, hook, monkeypatch, caplog, status):
    monkeypatch.setattr(relay, "REFUSED_RETRY_SECONDS", 0.3)
    taken = []

    def refuse_until_another_is_taken(request):
        if request.json()["summary"] == "odd" and not taken:
            return status, {}
        taken.append(request.json()["summary"])
        return 200, {}

    hook.answer = refuse_until_another_is_taken
    app.emit(event("data.gap", "odd"), event("drift.sustained", "next"))
    with app.watching(webhook=hook.url):
        wait_until(lambda: len(taken) == 2)
    assert taken == ["next", "odd"]
    assert caplog.text.count("refused an alert") == len(hook.requests) - 2


def test_a_severe_suspicion_pages_at_once_and_severity_filters(app, hook):
    app.emit(
        event("drift.suspected", "slight", episode=1, severity="medium"),
        event("drift.sustained", "slight lasted", episode=1, severity="low"),
        event("drift.suspected", "gross", episode=2, severity="high"),
        event("drift.temporary", "gross passed", episode=2, severity="low"),
    )
    app.watch(webhook=hook.url)
    assert told(hook) == [("firing", "slight lasted"), ("firing", "gross"), ("resolved", "gross passed")]
    assert [each.json()["severity"] for each in hook.requests] == ["low", "high", "high"]
    app.watch(webhook=hook.url, severity="medium")
    assert told(hook)[3:] == [("firing", "gross"), ("resolved", "gross passed")]


def test_a_gap_fires_until_it_is_restored(app, hook):
    app.emit(event("data.gap", "O3 stopped"))
    app.watch(webhook=hook.url)
    with mock.patch.object(relay, "time", SimpleNamespace(time=lambda: time.time() + YEAR)):
        app.watch(webhook=hook.url)
        assert (told(hook), hook.requests[0].json()["expires"]) == ([("firing", "O3 stopped")], None)
        app.emit(event("data.restored", "O3 is back"))
        app.watch(webhook=hook.url)
    assert told(hook)[1:] == [("resolved", "O3 is back")]


def test_a_named_group_keeps_its_place_when_another_destination_is_added(app, hook):
    app.emit(event("data.gap", "O3 stopped"))
    app.watch(webhook=hook.url, group=app.name)
    with WebServer() as alertmanager:
        app.watch(webhook=hook.url, alertmanager=f"{alertmanager.url}/am/?tenant=air", group=app.name)
    assert told(hook) == [("firing", "O3 stopped")]
    assert {each.path for each in alertmanager.requests} == {"/am/api/v2/alerts?tenant=air"}


def test_an_alert_in_flight_at_a_sigkill_is_sent_again(app, hook, tmp_path):
    arrived, killed = threading.Event(), threading.Event()

    def hang_on_the_second(request):
        if request.json()["summary"] == "second" and not killed.is_set():
            arrived.set()
            killed.wait()
        return 200, {}

    hook.answer = hang_on_the_second
    app.emit(event("data.gap", "first"), event("drift.sustained", "second"))
    flags = ["--brokers", app.kafka, "--app", app.name, "--webhook", hook.url]
    child = Child([sys.executable, "-m", "driftnest.worker", "watch", *flags], tmp_path / "log")
    assert arrived.wait(60), child.output()
    child.kill()
    killed.set()
    app.watch(webhook=hook.url)
    assert [summary for _, summary in told(hook)] == ["first", "second", "second"]


def test_a_destination_that_is_down_holds_up_no_other_and_loses_nothing(app, hook):
    app.emit(event("data.gap", "O3 stopped"))
    with WebServer(lambda request: (503, {})) as alertmanager:
        with app.watching(webhook=hook.url, alertmanager=alertmanager.url):
            wait_until(lambda: hook.requests and alertmanager.requests)
        alertmanager.answer, alertmanager.requests = lambda request: (200, {}), []
        app.watch(webhook=hook.url, alertmanager=alertmanager.url)
    assert told(hook) == [("firing", "O3 stopped")]
    assert alertmanager.requests[0].json()[0]["annotations"]["summary"] == "O3 stopped"


def test_slack_text_is_escaped(app, hook):
    app.emit(event("data.gap", "<!channel> & <https://x|y>\n*stopped*", model="points/0/<@U1>"))
    app.watch(webhook=hook.url, webhook_format="slack", webhook_token="t0ken")
    [request] = hook.requests
    assert request.json()["text"] == (
        f"[FIRING] data.gap (low) in {app.name}, points/0/&lt;@U1&gt;: "
        r"&lt;!channel&gt; &amp; &lt;https://x|y&gt;\n*stopped*"
    )
    assert (request.json()["mrkdwn"], request.headers["Authorization"]) == (False, "Bearer t0ken")


def test_an_aborted_event_pages_nobody(app, hook):
    producer = clients.producer(settings_for(app.kafka), {"transactional.id": app.name})
    producer.init_transactions()
    for summary, end in (("aborted", producer.abort_transaction), ("committed", producer.commit_transaction)):
        producer.begin_transaction()
        producer.produce(f"{app.name}.drift", json.dumps(event("data.gap", summary)), partition=0)
        producer.flush()
        end()
    with app.watching(webhook=hook.url):
        wait_until(lambda: hook.requests)
    assert told(hook) == [("firing", "committed")]
