import logging

import numpy as np
import pytest

from driftnest.core.settings import Span
from driftnest.worker.pipeline import routing
from tests.pipeline.driving import drive, labels, pipeline, points


def stations(hours, silent=range(0)):
    """Three hourly stations, of which c skips the `silent` hours."""
    feeds = {key: points(hours, seed) for seed, key in enumerate([b"a", b"b", b"c"])}
    rows = [
        (key, feed[row])
        for row in range(hours)
        for key, feed in feeds.items()
        if key != b"c" or row not in silent
    ]
    return [document for _, document in rows], [key for key, _ in rows]


def data_events(seen):
    return [(each["type"], each["model"]) for each in seen["drift"] if each["type"].startswith("data.")]


@pytest.mark.parametrize("engine", ["mdsc", "uiclust"])
def test_each_key_gets_the_labels_it_would_get_alone(engine):
    feeds = {b"k%d" % seed: points(500, seed) for seed in range(12)}
    for document in feeds[b"k3"]:
        document["features"] = {"other": document["features"]["c"], "a": document["features"]["a"]}
    keys = [key for key in feeds for _ in range(500)]
    np.random.default_rng(0).shuffle(keys)
    readers = {key: iter(feed) for key, feed in feeds.items()}
    seen = drive(
        pipeline(engine=engine, model_per="key"), [next(readers[key]) for key in keys], keys, size=777
    )
    for key, feed in feeds.items():
        own = [each for each in seen["assignments"] if each["model"] == f"points/0/{key.decode()}"]
        assert labels(own) == labels(drive(pipeline(engine=engine), feed)["assignments"])
    assert seen["keys"] == keys


def test_a_key_field_means_a_model_per_key_and_outputs_keep_the_records_key():
    documents = [{"site": site, "features": [1]} for site in ("<Leeds>", 7, None, 1.5)]
    seen = drive(pipeline(key=("site",)), documents, keys=[b"r0", b"r1", b"r2", b"r3"])
    assert [each["model"] for each in seen["assignments"]] == ["points/0/<Leeds>", "points/0/7"]
    assert seen["keys"] == [b"r0", b"r1"]
    assert [each.reason for each in seen["dead-letters"]] == ["bad_key", "bad_key"]


def test_keys_past_the_limit_are_refused_and_known_ones_go_on(monkeypatch):
    monkeypatch.setattr(routing, "MAX_KEYS", 2)
    seen = drive(pipeline(model_per="key"), points(5), keys=[b"a", b"b", b"c", b"a", b"k" * 2000])
    assert [(each.offset, each.reason) for each in seen["dead-letters"]] == [
        (2, "too_many_keys"),
        (4, "bad_key"),
    ]


def test_a_key_that_falls_silent_raises_one_gap_and_its_end():
    documents, keys = stations(700, silent=range(300, 500))
    seen = drive(pipeline(model_per="key"), documents, keys)
    assert data_events(seen) == [("data.gap", "points/0/c"), ("data.restored", "points/0/c")]
    gap, restored = (each for each in seen["drift"] if each["type"].startswith("data."))
    assert gap["episode"] == restored["episode"]
    assert gap["since_time"] == points(300)[-1]["time"]
    assert drive(pipeline(model_per="key"), documents, keys, size=7) == seen


def test_a_few_missed_hours_are_no_gap_and_a_silence_of_all_keys_is_one_outage():
    documents, keys = stations(700, silent=range(300, 310))
    assert data_events(drive(pipeline(model_per="key"), documents, keys)) == []
    documents, keys = stations(700)
    seen = drive(pipeline(model_per="key"), documents[:600] + documents[1500:], keys)
    assert [each["causes"] for each in seen["drift"]] == [["outage"]] * 2
    assert data_events(seen) == [("data.gap", "points/0"), ("data.restored", "points/0")]
    assert drive(pipeline(model_per="key"), documents[:600] + documents[1500:], keys, size=7) == seen


def test_an_outage_of_one_key_is_its_own():
    documents, keys = stations(700, silent=range(300, 335))
    seen = drive(pipeline(model_per="key"), documents, keys)
    assert data_events(seen) == [("data.gap", "points/0/c"), ("data.restored", "points/0/c")]


def test_an_abandoned_key_is_dropped_and_comes_back_in_a_new_generation():
    documents, keys = stations(900, silent=range(300, 800))
    settings = {"model_per": "key", "key_retention": Span.parse("10d")}
    seen = drive(pipeline(**settings), documents, keys)
    generations = [each["generation"] for each in seen["assignments"] if each["model"] == "points/0/c"]
    assert generations == [0] * 300 + [1] * 100
    states = {
        each["cluster"]: each["state"]
        for each in seen["catalog"]
        if each["model"] == "points/0/c" and not each["generation"]
    }
    assert states and "live" not in states.values()
    assert drive(pipeline(**settings), documents, keys, size=7) == seen


def timed(*rows):
    """Documents and keys, from pairs of a key and seconds."""
    return [{"time": 1.5e9 + seconds, "features": [1]} for _, seconds in rows], [key for key, _ in rows]


@pytest.mark.parametrize(("apart", "burst"), [(60, 1), (60, 3), (0.5, 1), (7200, 1)])
def test_keys_that_send_once_or_in_a_burst_are_dropped(apart, burst):
    retention = 60 * min(apart, 60)
    rows = [(b"%d" % key, key * apart + each / 1000) for key in range(300) for each in range(burst)]
    subject = pipeline(model_per="key", key_retention=Span.parse(f"{retention:g}s"))
    drive(subject, *timed(*rows))
    assert retention / apart <= len(subject.entries()) <= max(1.2 * retention / apart, 12)


def test_a_partition_that_is_full_of_keys_frees_its_room_and_does_not_advise_what_is_set(monkeypatch):
    monkeypatch.setattr(routing, "MAX_KEYS", 20)
    rows = timed(*((b"%d" % key, 60 * key) for key in range(200)))
    settings = {"model_per": "key", "key_retention": Span.parse("1h")}
    seen = drive(pipeline(**settings), *rows)
    assert len(seen["assignments"]) >= 55
    assert all("shorten key-retention" in each.message for each in seen["dead-letters"])
    assert drive(pipeline(**settings), *rows, size=7) == seen
    untimed = drive(pipeline(**settings), [{"features": [1]}] * 21, rows[1][:21])
    assert "give the points times" in untimed["dead-letters"][0].message


def test_an_outage_or_a_device_with_a_wild_clock_drops_no_key_and_stops_no_retention():
    rows, year = [(b"slow", 0), (b"once", 0)], 365 * 86_400
    for minute in range(1, 300):
        now = 60 * minute + (year if minute > 150 else 0)
        rows += [(b"quick", now), (b"quick", now + 1), *[(b"slow", now)] * (minute % 40 == 0)]
        rows += [(b"wild", 9 * year + each // 2 * year) for each in range(4)] * (minute % 10 == 0)
    subject = pipeline(model_per="key", key_retention=Span.parse("1h"))
    seen = drive(subject, *timed(*rows))
    assert {entry.key for entry in subject.entries()} == {b"quick", b"slow", b"wild"}
    assert {each["generation"] for each in seen["assignments"]} == {0}


def test_the_log_mentions_model_per_key_once(caplog):
    with caplog.at_level(logging.WARNING):
        drive(pipeline(), *stations(700), size=50)
        drive(pipeline(), points(2000), [b"%d" % row for row in range(2000)], size=50)
    assert caplog.text.count("model-per key") == 1


def test_an_empty_key_is_no_key():
    seen = drive(pipeline(model_per="key"), points(2), [b"", b"a"])
    assert [(each.offset, each.reason) for each in seen["dead-letters"]] == [(0, "bad_key")]
