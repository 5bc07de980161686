import itertools

import pytest

from driftnest.worker.pipeline import PARTITION_MODEL
from tests.pipeline.driving import drive, hour, labels, pipeline, points

PERIODS = pytest.mark.parametrize("period", ["168", "7d"])
FAR_FUTURE = 700_000


def late_ids(seen):
    return [each["id"] for each in seen["assignments"] if each.get("late")]


def periods_ended(subject):
    return subject.model(PARTITION_MODEL).chain.event_time.periods


@PERIODS
def test_resent_readings_are_labelled_and_marked_but_not_learned(period):
    stream = points(3000)
    resent = [each | {"id": "resent"} for each in points(600, seed=5)]
    seen = drive(pipeline(period), stream[:2000] + resent + stream[2000:])
    assert late_ids(seen) == ["resent"] * 600
    assert sum(each["status"] == "member" for each in seen["assignments"][2000:2600]) > 550
    on_time = [each for each in seen["assignments"] if not each.get("late")]
    assert labels(on_time) == labels(drive(pipeline(period), stream)["assignments"])


@PERIODS
def test_points_a_little_out_of_order_are_not_late(period):
    stream = points(1000)
    stream[500:510] = reversed(stream[500:510])
    assert late_ids(drive(pipeline(period), stream)) == []


@PERIODS
@pytest.mark.parametrize(("first", "count"), [(0, 1), (1, 1), (700, 1), (700, 20)])
def test_wild_timestamps_make_nothing_late_and_age_nothing(period, first, count):
    stream, subject = points(2000), pipeline(period)
    for row in range(first, first + count):
        stream[row]["time"] = hour(FAR_FUTURE + row)
    seen = drive(subject, stream)
    assert late_ids(seen) == []
    assert 11 <= periods_ended(subject) <= 14
    assert not [each for each in seen["clusters"] if each["type"] == "cluster.expired"]


@PERIODS
def test_a_long_silence_ages_nothing(period):
    seen = drive(pipeline(period), points(1000) + points(1000, seed=1, first_hour=50_000))
    assert late_ids(seen) == []
    later = [each for each in seen["clusters"] + seen["drift"] if each["offset"] >= 1000]
    assert [each.get("causes") for each in later] == [["outage"], ["outage"]]


@PERIODS
def test_readings_resent_months_after_an_outage_are_late(period):
    stream = points(500) + points(4000, first_hour=900)
    resent = [each | {"id": "resent"} for each in points(900, first_hour=400)]
    assert late_ids(drive(pipeline(period), stream + resent)) == ["resent"] * 900


def test_lateness_is_judged_within_a_key():
    ahead, behind = points(500, first_hour=20_000), points(500, seed=1)
    mixed = [each for pair in zip(ahead, behind, strict=True) for each in pair]
    assert late_ids(drive(pipeline(), mixed, keys=[b"live", b"backfill"] * 500)) == []


def take_turns(feeds, burst):
    turns = (feed[start : start + burst] for start in range(0, len(feeds[0]), burst) for feed in feeds)
    return [*itertools.chain.from_iterable(turns)]


@PERIODS
@pytest.mark.parametrize("burst", [1, 5, 100, 500])
@pytest.mark.parametrize("first_hours", [(3600, 0), (0, 3600), (3600, 0, 9000)])
def test_producers_without_keys_whose_clocks_differ_are_all_learned_from(period, burst, first_hours):
    feeds = [points(6000, seed, first) for seed, first in enumerate(first_hours)]
    for document in feeds[first_hours.index(0)][4000:]:
        document["features"]["c"] += 6
    seen = drive(pipeline(period), take_turns(feeds, burst))
    assert not any(each.get("late") for each in seen["assignments"][1000 * len(feeds) :])
    sustained = [each["offset"] for each in seen["drift"] if each["type"] == "drift.sustained"]
    assert sustained and sustained[0] > 4000 * len(feeds)


@PERIODS
def test_a_backfill_beside_live_points_and_a_poll_that_overlaps_are_late(period):
    live, old = points(3000, first_hour=20_000), [each | {"id": "old"} for each in points(4000, seed=1)]
    mixed = [
        each for row in range(1000) for each in (*live[2000 + row : 2001 + row] * 2, *old[4 * row :][:2])
    ]
    assert late_ids(drive(pipeline(period), live[:2000] + mixed)) == ["old"] * 2000
    polls = [
        each
        for end in range(2000, 3000, 250)
        for each in [again | {"id": "old"} for again in live[end - 600 : end - 200]] + live[end : end + 250]
    ]
    assert late_ids(drive(pipeline(period), live[:2000] + polls)) == ["old"] * 1600


def test_each_of_many_keys_keeps_its_own_clock():
    keys = [b"station %d" % number for number in range(300)]
    stream = [{"time": hour(5000 + step), "features": [step]} for step in range(6) for _ in keys]
    stream += [{"id": "old", "time": hour(0), "features": [1]} for _ in keys]
    assert late_ids(drive(pipeline(), stream, keys=keys * 7)) == ["old"] * 300


def test_a_span_ends_periods_by_time_not_by_count():
    subject = pipeline("2d")
    drive(subject, points(24 * 21))
    assert periods_ended(subject) == 10
