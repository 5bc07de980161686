"""report.html in a real browser."""

import re

import numpy as np
import pytest

from driftnest.schemas.commands import Mute
from driftnest.worker.cli import main
from driftnest.worker.report import Input, write_report
from tests.pipeline.driving import CENTRES, START, drive, hour, pipeline, points
from tests.pipeline.test_neighbours import ONSET, as_records, calm
from tests.report.browser import Tab, chromium
from tests.report.streams import CHANGE_HOUR, DRIFTED, MARKUP, eventful, fed, fleet
from tests.snapshots.keeping import STORED, stream
from tests.snapshots.test_earlier_formats import opened

HOUR = 3_600_000
SECTIONS = ["headline", "shares", "lifelines", "profiles", "means", "trails", "hours", "events"]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report, by default a run's. It must raise no error, break no policy and fetch nothing."""
    tabs, path = [], tmp_path / "report.html"

    def show(*pipelines, title="feed.csv", width=1200, address=""):
        if pipelines:
            write_report(pipelines, path, Input(title))
        tabs.append(Tab(browser, path.as_uri() + address, width))
        return tabs[-1]

    yield show
    for tab in tabs:
        assert (tab.problems, tab.requests, tab.text("#status")) == ([], [path.as_uri()], "")
        tab.page.close()


def hours_in(frame):
    return [(end - START.timestamp() * 1000) / HOUR for end in frame]


@pytest.fixture(scope="module")
def changed():
    return fed(eventful())


def test_the_headline_tells_of_the_change_before_any_chart(show, changed):
    tab = show(changed)
    assert tab.page.locator("section").evaluate_all("all => all.map(each => each.id)") == SECTIONS
    assert "1 lasting change, in b from 15 Apr 2015" in tab.text("h1")
    assert "Lasting change" in tab.text("#shares")
    assert "Missing or stuck data" in tab.text("#shares")
    assert "gap, in c" in tab.text("#headline")
    assert "Lasting change" in tab.text("#events li")
    assert not re.search(r"points/0|(drift|data|cluster)\.[a-z]", tab.text("header, nav, section"))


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
    for place in ("#title", "#models tbody th", "#models td"):
        assert MARKUP in tab.text(place), place
    tab.page.click("#models tbody a")
    tab.page.click("#headline a")
    tab.wait_for("#close-up")
    for place in ("h1", ".model", "#close-up table", "#legend", "#profiles thead", "#trails svg", "#events"):
        assert MARKUP in tab.text(place), place
    for mark in ("#shares .shares rect", "#shares circle", "#trails [aria-label=dot] circle"):
        assert MARKUP in tab.tooltip(mark), mark
    assert tab.count("img") == 0


def test_the_policy_refuses_a_script_that_is_not_the_pages_own(browser, tmp_path):
    path = tmp_path / "report.html"
    write_report([], path, Input("empty"))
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


def test_the_few_sensors_that_drifted_come_first_and_each_stands_beside_its_neighbours(show):
    tab = show(fed(*fleet(), period="24", model_per="key"))

    def listed(count):
        return tab.text("#models tbody th").split("\n")[:count]

    assert tab.text("h1") == "3 of 210 models need attention"
    assert listed(3) == list(DRIFTED)
    assert "NO2 rose from 40" in tab.text("#models tbody tr:first-child")
    assert (tab.text("#state-learning b"), tab.text("#state-stable b")) == ("5", "202")
    bars = "#timeline rect[fill='#b3261e']"
    tips = [tab.tooltip(f"{bars} >> nth={each}") for each in range(tab.count(bars))]
    assert sum(int(re.fullmatch(r"19 Jan.*:\d\d(\d) Lasting change", tip)[1]) for tip in tips) == 3

    tab.page.click("#state-learning")
    tab.wait_for("#models h2", "5 matching")
    assert "Stable" not in tab.text("#models")
    tab.page.click("#state-all")
    tab.page.click("#models thead :text('Model')")
    tab.wait_for("[aria-sort=ascending]")
    tab.page.click("#more")
    tab.page.click("#more")
    tab.wait_for("#models tbody tr:nth-child(210)")
    assert listed(210) == [f"sensor {number:03}" for number in range(210)]

    tab.page.type("#search", "OR 20")
    tab.wait_for("#models h2", "10 matching")
    tab.page.click("text=sensor 207")
    tab.page.focus("#neighbours .chart")
    tab.page.keyboard.press("End")
    own, others = map(float, re.findall(r"(?:NO2|Other keys): ([\d.]+)", tab.text("#tip")))
    assert (own, others) == pytest.approx((40 + DRIFTED["sensor 207"], 40), abs=3)

    tab.page.evaluate("location.hash = 'points/0/sensor 000'")
    tab.wait_for(".model b", "sensor 000")
    tab.page.go_back()
    tab.wait_for("h1", "1 lasting change")
    assert tab.text(".model b") == "sensor 207"
    tab.page.go_back()
    tab.wait_for("#models h2", "10 matching")
    assert (tab.page.input_value("#search"), tab.count("#headline")) == ("OR 20", 0)


def test_a_shared_change_that_has_passed_is_listed_and_needs_no_attention(show):
    values = calm()
    values[ONSET : ONSET + 96, :, 0] *= 4
    tab = show(fed(*as_records(values), period="7d", compare_keys=True))
    assert tab.text("h1") == "All 5 models are stable" and "has passed" in tab.text("#shared")


def test_compared_keys_show_only_the_drift_that_was_told_and_the_neighbours_level(show):
    values = calm()
    values[ONSET:, 2, 1] *= 2
    values[-60:, :, 0] *= 4
    tab = show(fed(*as_records(values), period="7d", compare_keys=True))
    assert (tab.text("h1"), tab.text("#models tr:has(.severity) th")) == (
        "1 of 5 models needs attention",
        "c",
    )
    assert "pm rose at 5 of 5 keys" in tab.text("#shared")
    tab.page.click("#models tbody a")
    tab.page.locator("#neighbours [data-key=compared] .chart").last.focus()
    tab.page.keyboard.press("End")
    own, others = map(float, re.findall(r"(?:no2|Other keys): ([\d.]+)", tab.text("#tip")))
    day = values[-48:-24, :, 1].mean(axis=0)  # The last is still open.
    assert (own, others) == pytest.approx((day[2], np.median(np.delete(day, 2))), abs=0.6)
    tab.page.click("#headline a")
    tab.wait_for("#close-up")
    before, after, their_before, their_after = map(float, tab.text("#close-up td").split())
    assert (after / their_after) / (before / their_before) == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize("address", ["#points/0/nobody", "#100%", "#%E0%A4?from=x"])
def test_an_address_that_names_no_model_gets_a_sentence_and_no_other_model(show, changed, address):
    tab = show(changed, address=address)
    assert re.fullmatch(r"This file has no charts for \S+\.", tab.text("main p"))
    assert not tab.count("section")


def test_an_episode_opens_close_up_with_its_features_before_and_after(show, changed):
    tab = show(changed)
    (whole,) = tab.frames()
    tab.page.click("#shares circle", force=True)
    tab.wait_for("#close-up", "Lasting change")
    (frame,) = tab.frames()
    start, end = hours_in(frame)
    assert start < CHANGE_HOUR < end < start + 1500
    before, after = map(float, tab.text("#close-up tr:has(th:text-is('b')) td").split())
    assert (before, after) == pytest.approx((CENTRES[:, 1].mean(), CENTRES[:, 1].mean() + 40), abs=2)
    steps = tab.page.locator("#close-up .chart").first.evaluate("chart => chart.targets.map(each => each.y)")
    assert len(steps) > 50
    assert np.mean(steps[-10:]) - np.mean(steps[:10]) == pytest.approx(40, abs=5)
    assert 0 <= tab.page.locator("#close-up").bounding_box()["y"] < 300
    tab.page.go_back()
    tab.page.wait_for_selector("#close-up", state="detached")
    assert tab.frames() == {whole}


def test_a_drag_narrows_every_chart(show, changed):
    tab = show(changed)
    chart = tab.page.locator("#shares .chart").last
    chart.scroll_into_view_if_needed()
    box = chart.bounding_box()
    tab.page.mouse.move(box["x"] + 44 + (box["width"] - 56) / 4, box["y"] + 100)
    tab.page.mouse.down()
    tab.page.mouse.move(box["x"] + 44 + (box["width"] - 56) / 2, box["y"] + 100, steps=2)
    tab.page.mouse.up()
    tab.wait_for("#zoom")
    (frame,) = tab.frames()
    assert hours_in(frame) == pytest.approx([1000, 2000], abs=10)
    assert "Data stopped" in tab.text("#events") and "Lasting change" not in tab.text("#events")
    tab.page.click("#whole")
    tab.page.wait_for_selector("#zoom", state="detached")


def test_every_chart_works_by_keyboard(show, changed):
    tab = show(changed)
    keyboard, charts = tab.page.keyboard, tab.page.locator(".chart").all()
    for chart in charts:
        chart.focus()
        tips = set()
        for key in ("Home", "ArrowRight", "ArrowDown"):
            keyboard.press(key)
            tips.add(tab.text("#tip:visible"))
        assert len(tips) > 1 and all(tips), chart.get_attribute("aria-label")
    tab.page.locator("#legend button").last.focus()
    keyboard.press("Tab")
    assert "Lasting change" in tab.text("#tip:visible")
    keyboard.press("Enter")
    tab.wait_for("#close-up .chart:focus")
    ((start, end),) = tab.frames()
    keyboard.press("+")
    tab.page.wait_for_function(f"currentAddress().to - currentAddress().from < {end - start}")


@pytest.mark.parametrize("absent", ["rows", "values"])
def test_months_with_no_data_are_left_blank(show, absent):
    documents = points(1030) + points(3650, first_hour=1030) + points(1000, seed=1, first_hour=4680)
    documents[1030:4680] = [each | {"features": dict.fromkeys("abc")} for each in documents[1030:4680]] * (
        absent == "values"
    )
    tab = show(fed(documents))
    assert "no data for 5 months, from 12 Feb 2015 to 15 Jul 2015" in tab.text("#headline")
    marks = """all => all.filter(mark => {
        const { x } = mark.closest(".chart").scales, box = mark.getBBox();
        return box.x < x.apply(Date.UTC(2015, 6, 1)) && box.x + box.width > x.apply(Date.UTC(2015, 2, 1));
    }).length"""
    drawn = tab.page.locator("#shares .shares rect, #means [aria-label=line] path")
    assert (drawn.count() > 20, drawn.evaluate_all(marks)) == (True, 0)
    assert "no data" in tab.text("#shares svg")


def test_a_muted_stretch_is_not_called_missing(show):
    subject, first = pipeline(), int(START.timestamp()) * 10**6
    subject.mutes.add(Mute((), start=first + 300 * HOUR * 1000, end=first + 600 * HOUR * 1000))
    drive(subject, points(900))
    tab = show(subject)
    assert "muted" in tab.text("#shares svg") and "no data" not in tab.text("main")


def test_warm_up_is_not_counted_as_fitting_no_cluster(show):
    subject = pipeline("250", engine="uiclust")
    statuses = [each["status"] for each in drive(subject, points(600))["assignments"]]
    assert statuses.count("warming_up") > 100
    said = show(subject).text("#headline")
    counted, share, warm_up = map(
        int, re.search(r"(\d+) points.*?(\d+)% of points fit no cluster. (\d+) came", said).groups()
    )
    assert share == pytest.approx(100 * statuses.count("outlier") / counted, abs=0.5)
    assert warm_up == statuses.count("warming_up") - (600 - counted)  # less those that set the scale


def test_a_files_units_and_rejected_rows_are_shown(show, tmp_path, capsys):
    rows = [
        f"{each['time'] if row < 200 or row % 2 else 'noon'},{each['features']['a']},{each['features']['b']}"
        for row, each in enumerate(points(1200))
    ]
    (tmp_path / "air.csv").write_text("\n".join(["time,NO2,wind", ",µg/m³,m/s", *rows]))
    main(["run", str(tmp_path / "air.csv"), "--out", str(tmp_path)])
    tab = show()
    assert "500 records were rejected, and 700 points accepted" in tab.text("#notices")
    assert "The time is 'noon'" in tab.text("#notices")
    for place in ("#profiles thead", "#means figcaption", "#trails svg"):
        assert "NO2 (µg/m³)" in tab.text(place) and "wind (m/s)" in tab.text(place)


def test_the_headline_has_the_most_severe_change_and_the_most_extreme_cluster(show):
    random = np.random.default_rng(0)
    values = random.normal(size=(4000, 3))
    values[1200:, 0] += 30
    values[2800:, 1] += 3
    values[random.random(4000) < 0.06, 2] += 200
    tab = show(
        fed(
            [
                {"time": hour(row), "features": dict(zip("abc", each, strict=True))}
                for row, each in enumerate(values.tolist())
            ]
        )
    )
    assert "lasting changes, the most severe in a from 20 Feb 2015" in tab.text("h1")
    assert "a rose" in tab.text("#headline li:has(.number)").split("\n")[0]
    assert re.search(r"with \d% of points. c averages (199|200)", tab.text(".extreme"))


def test_wide_data_opens_on_the_features_that_tell_its_clusters_apart(show):
    random = np.random.default_rng(0)
    values, groups = random.normal(size=(2500, 60)), random.integers(3, size=2500)
    values[:, 41] += 30 * (groups == 1)
    values[:, 57] += 30 * (groups == 2)
    tab = show(fed([{"features": row} for row in values.round(2).tolist()], weight={"x41": 8, "x57": 8}))
    assert set(tab.text("#profiles thead th").split("\n")[1:3]) == {"x41", "x57"}
    assert "36 features less telling" in tab.text(".left-out")


def test_angles_counters_and_categories_are_shown_as_what_they_are(show):
    documents = points(600)
    for row, each in enumerate(documents):
        each["features"] |= {
            "wind": (350 + row % 21) % 360,
            "energy": 7 * row,
            "mode": "idle" if row % 4 else "run",
        }
    tab = show(fed(documents, kind={"wind": "angle", "energy": "counter", "mode": "category"}))
    headings, values = (
        tab.text(f"#profiles {each}").split("\n") for each in ("thead th", "tbody:last-child td")
    )
    shown = dict(zip(headings, values, strict=True))
    assert shown["wind (°)"] in ("0", "360")
    assert float(shown["energy (per hour)"]) == pytest.approx(7)
    assert float(shown["mode=idle (% of points)"]) == pytest.approx(75, abs=1)


def test_state_of_the_first_release_is_drawn_from_its_start(show):
    subject = opened("v1-mdsc")[0]
    documents, keys = stream()
    for more in (0, 200):
        drive(subject, documents[STORED : STORED + more], keys[STORED : STORED + more], first_offset=STORED)
        tab = show(subject, address="#points/0/steady")
        steps = "chart => chart.targets.filter(each => each.row === 'everything').map(each => each.x)"
        places = tab.page.locator("#means .chart").first.evaluate(steps)
        ((start, end),) = tab.frames()
        assert places == sorted(places)
        assert places[-1] - places[0] > 0.7 * (end - start)


def test_a_stream_without_times_is_drawn_by_offset(show):
    tab = show(fed([{"features": each["features"]} for each in eventful()]))
    assert "from offset 2,500" in tab.text("h1")
    assert "have no times" in tab.text("#hours")


@pytest.mark.parametrize(
    ("count", "words"),
    [(5, "Still warming up"), (40, "No pattern has formed"), (64, "too few points to judge")],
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
