"""The live view in a real browser: it says what is true, and a refresh leaves the reader alone."""

import orjson
import pytest

from benchmarks.rig.stage import Stage
from driftnest.worker.kafka.broker import Broker
from driftnest.worker.web import api, partition_reader
from tests.pipeline.driving import pipeline, points
from tests.report.browser import Tab, chromium
from tests.report.streams import eventful
from tests.web.fake_worker import PLACE, FakeWorker


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def watch(browser):
    """The browser logs each refused request, and must have nothing else to say."""
    tabs = []

    def watch(url):
        tabs.append(Tab(browser, url))
        return tabs[-1]

    yield watch
    for tab in tabs:
        assert [each for each in tab.problems if not each.startswith("Failed to load resource")] == []
        tab.page.close()


def values(documents):
    return list(map(orjson.dumps, documents))


def says(tab, status, notice=""):
    tab.refresh()
    tab.wait_for("#status", status)
    assert notice in tab.text("#notices")
    assert tab.count("#status.live") == (status == "Live")
    assert 0 <= tab.page.locator("#status").bounding_box()["y"] < 50


def test_with_no_model_to_show_it_says_why(serve, watch):
    host = FakeWorker(step="recovering its partitions")
    tab = watch(serve(host))
    assert tab.text("main > *").split("\n") == ["Not ready", "The worker is recovering its partitions."]
    host.step, host.pipeline = None, pipeline()
    host.metrics.hold(*PLACE)
    says(tab, "waiting for a record")
    assert tab.text("h1") == "No points yet"
    host.feed([b"{"] * 30)
    says(tab, "Rejecting every record", "Every record read so far (30) was rejected")
    assert tab.text("h1") == "Rejecting every record"
    assert "JSON" in tab.text("main")
    host.feed(values(points(300)))
    says(tab, "Live", "30 records were rejected, and 300 points accepted")
    tab.wait_for("#headline")
    host.feed(values(points(3000, first_hour=300)))
    host.metrics.hold(*PLACE).progress.rejected_at -= 3600
    says(tab, "Live")
    assert tab.text("#notices") == ""


def test_it_is_called_live_only_while_it_is(serve, watch, monkeypatch):
    host = FakeWorker(pipeline())
    host.feed(values(points(600)))
    tab = watch(serve(host))
    tab.page.locator("#events").scroll_into_view_if_needed()
    says(tab, "Live")
    host.silence = 4
    says(tab, "Waiting for Kafka", "Kafka has not answered the worker for 4 seconds.")
    host.silence = 0
    subject, host.pipeline, host.step = host.pipeline, None, "recovering from a failure (no broker answers)"
    says(tab, "Not ready", "no broker answers")
    assert "What is shown is from" in tab.text("#notices") and tab.count("#headline")
    host.pipeline, host.step = subject, None
    with monkeypatch.context() as patch:
        patch.setattr(api, "LISTING_SECONDS", 0.1)
        patch.setattr(partition_reader, "READ_SECONDS", 0.2)
        host.busy = True
        says(tab, "Stuck", "its agents have not answered")
        host.busy = False
    meter = host.metrics.hold(*PLACE)
    meter.lag(50_000)
    says(tab, "Catching up, 50,000 records behind")
    meter.progress.waiting_since -= 120
    says(tab, "Stuck", "50,000 records have waited for 2 minutes")
    meter.lag(0)
    meter.progress.read_at -= 7200
    says(tab, "no record for 2 hours")
    host.feed([*values(points(1, first_hour=600)), *[b"{"] * 25])
    says(tab, "Rejecting records", "The last 25 records")
    host.feed(values(points(1, first_hour=601)))
    tab.page.route("**/api/**", lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"))
    says(tab, "Not updating", "a proxy before it, gave no data (HTTP 502).")
    tab.page.route("**/api/**", lambda route: route.abort())
    says(tab, "Not updating", "The worker does not answer.")
    tab.page.unroute("**/api/**")
    says(tab, "Live")


def test_a_refresh_changes_the_data_and_nothing_else(serve, watch):
    host, documents = FakeWorker(pipeline()), values(eventful())
    host.feed(documents[:2400])
    tab = watch(serve(host))
    page, chart = tab.page, tab.page.locator("#means .chart").first

    def state():
        return page.evaluate("""() => ({
            top: Math.round(document.querySelector("#means").getBoundingClientRect().top),
            selected: getSelection().toString(),
            axes: [axis0.value, axis1.value],
            domain: document.querySelector("#means .chart").scales.y.domain,
            tip: !tip.hidden,
        })""")

    assert tab.tooltip("#means [aria-label=line] path")
    page.locator("#means .note").evaluate("node => getSelection().selectAllChildren(node)")
    before, headline = state(), page.locator("#headline").bounding_box()
    host.feed(documents[2400:3600])
    tab.refresh()
    assert "1 lasting change" in tab.text("h1")  # under a resting pointer
    assert page.locator("#headline").bounding_box()["height"] != headline["height"]
    assert state() == before | {"tip": True, "top": pytest.approx(before["top"], abs=1)}

    page.click("#axis0")
    page.wait_for_selector("#axis0:open")
    host.feed(documents[3600:3800])
    tab.refresh()
    assert "up to offset 3,799" in tab.text("footer") and tab.count("#axis0:open")
    page.keyboard.press("Escape")

    chart.focus()
    page.keyboard.press("+")
    tab.wait_for("#zoom")
    frames = tab.frames()
    host.feed(documents[3800:])
    tab.refresh()
    assert (tab.frames(), tab.count("#means .chart:focus")) == (frames, 1)


def test_back_never_leaves_one_key_under_anothers_address(serve, watch):
    host = FakeWorker(pipeline(model_per="key"))
    host.feed(values(points(600)), [b"north", b"south"] * 300)
    tab = watch(serve(host))
    tab.page.type("#search", "sou")
    tab.wait_for("#models h2", "1 matching")
    host.feed(values(points(1, first_hour=600)), [b"southern"])
    tab.refresh()
    assert (tab.text("#models h2"), tab.count("#search:focus")) == ("2 matching models", 1)
    tab.page.click("#models tbody a")
    tab.wait_for("#headline")
    tab.page.evaluate("location.hash = 'points/0/nobody'")
    tab.wait_for("main p", "There is no model called 'points/0/nobody'")
    assert not tab.count("#headline")
    tab.page.go_back()
    tab.wait_for("footer", "points/0/south.")
    tab.page.go_back()
    tab.wait_for("#models h2", "2 matching")


@pytest.mark.slow
def test_a_real_worker_with_no_topic_then_only_bad_records_then_no_kafka(watch, local_kafka, tmp_path):
    broker = Broker(tmp_path / "kafka")
    broker.start()
    try:
        with Stage(broker.address, tmp_path, topic_wait=300) as stage:
            stage.topics[0] = stage.topic = "not-there-yet"
            worker = stage.start("only")
            stage.until(lambda: worker.url, worker)
            tab = watch(worker.url)
            tab.page.set_default_timeout(120_000)
            tab.wait_for("main", "waiting for the topic not-there-yet to be created")
            stage.create_topic(stage.topic, 1)
            stage.send(([None] * 50, [b"{"] * 50))
            tab.wait_for("h1", "Rejecting every record")
            stage.send(([None] * 600, values(points(600))))
            tab.wait_for("#status.live")
            with worker.frozen():
                tab.wait_for("#notices", "The worker does not answer")
            tab.wait_for("#status:not(.failed)")
            broker.kill()
            tab.wait_for("#status.failed", "Waiting for Kafka")
            tab.wait_for("#notices", "Kafka cannot be reached")
            assert tab.count("#headline")
    finally:
        broker.kill()
