"""report.html in a real browser."""

import pytest

from driftnest.worker.report import write_report
from tests.pipeline.driving import points
from tests.report.browser import Tab, chromium
from tests.report.streams import MARKUP, eventful, fed

SECTIONS = ["headline", "shares", "lifelines", "profiles", "means", "trails", "hours", "events"]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report. It must raise no error, break no policy and fetch nothing."""
    tabs, path = [], tmp_path / "report.html"

    def show(*pipelines, title="feed.csv", width=1200):
        write_report(pipelines, path, title)
        tabs.append(Tab(browser, path.as_uri(), width))
        return tabs[-1]

    yield show
    for tab in tabs:
        assert (tab.problems, tab.requests, tab.text("#status")) == ([], [path.as_uri()], "")
        tab.page.close()


@pytest.fixture(scope="module")
def changed():
    return fed(eventful())


def test_the_headline_tells_of_the_change_before_any_chart(show, changed):
    tab = show(changed)
    assert tab.page.locator("section").evaluate_all("all => all.map(each => each.id)") == SECTIONS
    assert "1 lasting change, in b from 15 Apr 2015" in tab.text("h1")
    assert "Sustained drift: a lasting change" in tab.text("#shares")
    assert "Data gap" in tab.text("#shares")
    assert "gap, in c" in tab.text("#headline")
    assert "drift.sustained" in tab.text("#events li")


def test_a_cluster_has_one_colour_and_its_description_everywhere(show, changed):
    tab = show(changed)
    clusters = [each for each in changed.model(b"").catalog().clusters() if each.state == "live"]
    colours = set()
    for cluster in clusters:
        swatch = tab.page.locator(f"#focus-{cluster.id} .swatch")
        colour = swatch.evaluate("node => d3.color(node.style.background).formatHex()")
        colours.add(colour)
        for section in ("shares", "lifelines", "means", "trails", "hours"):
            assert tab.count(f"#{section} svg :is([fill='{colour}'], [stroke='{colour}'])"), section
        for section in ("legend", "profiles", "hours"):
            assert f"Cluster {cluster.id} {cluster.description}" in tab.text(f"#{section}")
        assert f"Cluster {cluster.id} ({cluster.description})" in tab.text("#lifelines")
    assert len(colours) == len(clusters) >= 3


def test_markup_in_names_keys_and_the_title_stays_text(show):
    documents = eventful(MARKUP)
    keys = [MARKUP.encode()] * len(documents)
    tab = show(fed([*documents, documents[-1]], [*keys, b"other"], model_per="key"), title=MARKUP)
    assert tab.page.title() == MARKUP
    for place in (
        "#title",
        "#models",
        "h1",
        ".model",
        "#legend",
        "#profiles thead",
        "#trails svg",
        "#events",
    ):
        assert MARKUP in tab.text(place), place
    for mark in ("#shares [aria-label=rect] rect", "#shares circle", "#trails [aria-label=dot] circle"):
        assert MARKUP in tab.tooltip(mark), mark
    assert tab.count("img") == 0


def test_the_policy_refuses_a_script_that_is_not_the_pages_own(browser, tmp_path):
    path = tmp_path / "report.html"
    write_report([], path, "empty")
    path.write_text(path.read_text().replace("</body>", "<script>document.title = 'ran'</script></body>"))
    tab = Tab(browser, path.as_uri())
    assert (tab.page.title(), tab.text("h1")) == ("empty", "No points yet")
    assert "Content Security Policy" in tab.problems[0]


def test_the_reader_chooses_the_features_of_the_trails_and_a_cluster_to_pick_out(show, changed):
    tab = show(changed)
    tab.page.select_option("#axis1", label="c")
    assert tab.text("#trails [aria-label='y-axis label']").endswith("c")
    assert not tab.count("#shares rect[fill-opacity='0.15']")
    tab.page.click("#focus-1")
    assert tab.count("#shares rect[fill-opacity='0.15']")
    assert tab.text("#trails [aria-label='y-axis label']").endswith("c")


def test_each_key_has_a_story_and_the_eventful_one_comes_first(show):
    documents = [each for pair in zip(points(4000, seed=1), eventful(), strict=True) for each in pair]
    tab = show(fed(documents, [b"calm", b"../changed"] * 4000, model_per="key"))
    assert "1 had a lasting change" in tab.text("#models")
    assert tab.text(".model") == "points/0/../changed"
    tab.page.fill("#models input", "CALM")
    tab.page.wait_for_selector("text=1 matching model")
    tab.page.click("#models a")
    tab.page.wait_for_selector("h1:has-text('3 patterns, and no lasting change')")


def test_a_stream_without_times_is_drawn_by_offset(show):
    tab = show(fed([{"features": each["features"]} for each in eventful()]))
    assert "from offset 2,500" in tab.text("h1")
    assert "have no times" in tab.text("#hours")


@pytest.mark.parametrize(
    ("count", "words"),
    [(5, "Still warming up"), (40, "No pattern has formed"), (120, "too few points to judge")],
)
def test_a_short_stream_is_not_called_calm(show, count, words):
    tab = show(fed(points(count)))
    assert words in tab.text("h1")
    assert "No drift was found" not in tab.text("main")


def test_constant_empty_huge_and_tiny_features_are_drawn(show):
    documents = points(800)
    for each in documents:
        a, b, _ = each["features"].values()
        each["features"] = {"huge": 1e9 + a, "tiny": b * 1e-9, "constant": 7, "empty": None}
    tab = show(fed(documents))
    assert "1,000,000,0" in tab.text("#profiles")
    assert "e-8" in tab.text("#profiles")
    assert "NaN" not in tab.page.inner_html("main")


def test_a_narrow_window_needs_no_sideways_scrolling(show):
    tab = show(fed(eventful("a long name " * 20)), width=360)
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 360
