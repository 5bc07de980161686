"""What a report holds: the right numbers, in bounded room."""

import re
from collections import Counter, defaultdict

import numpy as np
import orjson
import pytest

from driftnest.core.explain.event_log import LogEntry
from driftnest.core.interface.batch import MAX_FEATURES, NO_TIME
from driftnest.worker.pipeline import Pipeline
from driftnest.worker.report import Input, write_report
from driftnest.worker.report.axis import Axis
from driftnest.worker.report.binned_history import MOST_BINS
from driftnest.worker.report.feature_choice import MOST_FEATURES, separating
from driftnest.worker.report.story import story_of
from tests.pipeline.driving import START, drive, hour, pipeline, points
from tests.report.streams import fed

LIMIT = 5_000_000


def only_story(subject):
    (entry,) = subject.entries()
    return story_of(entry, subject.model(entry.key))


def contents(subject, folder):
    path = folder / "report.html"
    write_report([subject], path, Input("feed"))
    assert path.stat().st_size < LIMIT
    return orjson.loads(re.search('id="contents">(.*?)</script>', path.read_text())[1])


@pytest.mark.parametrize(("engine", "count"), [("mdsc", 1234), ("uiclust", 1234), ("mdsc", 60_020)])
def test_counts_and_means_are_those_of_the_assignments(engine, count):
    documents, subject = points(count), pipeline("50", engine=engine)
    entries = defaultdict(list)
    for document, assignment in zip(documents, drive(subject, documents)["assignments"], strict=True):
        entries[assignment["cluster"]].append(list(document["features"].values()))
    story = only_story(subject)
    assert len(story["edges"]) <= MOST_BINS + 1
    assert {each["id"] for each in story["clusters"]} >= entries.keys() - {None}
    for cluster in (each for each in story["clusters"] if each["id"] in entries):
        assert sum(cluster["counts"]) == sum(cluster["hours"]) == len(entries[cluster["id"]])
        assert cluster["mean"] == pytest.approx(np.mean(entries[cluster["id"]], axis=0), abs=0.01)


def test_many_clusters_born_in_one_period_are_all_counted():
    random = np.random.default_rng(0)
    values = 40 * np.eye(20)[random.integers(20, size=4000)] + random.normal(size=(4000, 20))
    subject = pipeline("1000")
    assigned = drive(subject, [{"features": row} for row in values.tolist()])["assignments"]
    expected = Counter(each["cluster"] for each in assigned if each["cluster"])
    assert len(expected) > 8
    assert +Counter({each["id"]: sum(each["counts"]) for each in only_story(subject)["clusters"]}) == expected


def test_a_restored_pipeline_tells_the_same_story(tmp_path):
    subject = fed(points(1234))
    snapshot = subject.snapshot()
    restored = Pipeline.restore(snapshot.head, dict(snapshot.models).__getitem__)
    assert contents(restored, tmp_path) == contents(subject, tmp_path)


def test_of_very_many_features_the_telling_ones_are_shown(tmp_path):
    values = np.random.default_rng(0).normal(size=(300, MAX_FEATURES)).round(2)
    values[200:, 4000] += 50
    (story,) = contents(fed([{"features": row} for row in values.tolist()], period="50"), tmp_path)["stories"]
    assert "x4000" in [each["name"] for each in story["features"]]
    assert story["featuresLeftOut"] == MAX_FEATURES - MOST_FEATURES


def test_the_feature_that_parts_two_near_clusters_is_not_lost_among_those_of_a_far_one():
    centres = np.zeros((3, 100), np.float32)
    centres[0, :50], centres[2, 77] = 100, 4
    assert 77 in list(separating(centres, np.ones_like(centres)))[:2]


def test_the_features_that_a_reader_sees_keep_their_places():
    subject = fed([{"features": row} for row in np.random.default_rng(0).normal(size=(300, 60)).tolist()])
    kept = list(range(59, 59 - MOST_FEATURES, -1))
    story = story_of(subject.entries()[0], subject.model(b""), kept=kept)
    assert [each["id"] for each in story["features"]] == kept


@pytest.mark.parametrize("count", [90, 1000, 7001])
def test_the_trace_has_the_means_of_its_points(count):
    documents = points(count)
    for each in documents[::3]:
        each["features"]["b"] = None
    trace = only_story(fed(documents))["trace"]
    values = np.array([list(each["features"].values()) for each in documents], float)
    starts = np.rint((trace["edges"][:-1] - START.timestamp() * 1000) / 3_600_000).astype(int)
    (stride,) = set(np.diff(starts))
    assert stride >= 4 and len(starts) > min(count / 8, 700)
    for start, means in zip(starts, trace["means"], strict=True):
        step = values[start : start + stride]
        assert [means[0], means[2]] == pytest.approx(step[:, ::2].mean(axis=0), abs=0.01)
        assert np.isnan(means[1]) == np.isnan(step[:, 1]).all()


@pytest.mark.parametrize("wild", [[500], [500, 501]])
def test_wrong_times_make_no_silence(wild):
    documents = points(1000)
    for row in wild:
        documents[row]["time"] = hour(row + 300)
    assert only_story(fed(documents))["silences"] == []


def test_ten_thousand_models_are_counted_but_not_all_shown(tmp_path):
    keys = [b"<" * 200 + str(number).encode() for number in range(10_000)]
    report = contents(fed(points(10_000), keys, model_per="key"), tmp_path)
    assert 0 < len(report["stories"]) <= len(report["fleet"]["models"]) < report["fleet"]["total"] == 10_000


def test_diaries_full_of_long_markup_still_fit(tmp_path):
    subject = fed(points(1200), [b"a", b"b", b"c"] * 400, model_per="key")
    for entry in subject.entries():
        entry.model.event_log.entries += [LogEntry("cluster.moved", 9, None, "<" * 5000, 1)] * 5000
    report = contents(subject, tmp_path)
    assert 0 < len(report["stories"]) < report["fleet"]["total"]
    assert report["stories"][0]["eventsLeftOut"] > 4000


@pytest.mark.parametrize("at", [0, 4, 9])
@pytest.mark.parametrize("wild", [NO_TIME, 0, 4 * 10**15])
def test_one_wild_time_does_not_bend_the_axis(at, wild):
    offsets = np.arange(10) * 100
    times = 1_420_000_000_000_000 + offsets * 3_600_000_000
    axis = Axis(offsets, np.where(np.arange(10) == at, wild, times))
    assert axis.timed
    assert axis.edges == pytest.approx(times / 1000, abs=1)


@pytest.mark.parametrize("times", [[7] * 8, [1, 2, 3, 4] * 2, range(8, 0, -1), [NO_TIME] * 8])
def test_times_that_do_not_run_forward_give_way_to_offsets(times):
    axis = Axis(np.arange(8), np.array(times))
    assert (axis.timed, axis.edges.tolist()) == (False, list(range(8)))
