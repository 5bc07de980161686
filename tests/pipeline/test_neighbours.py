"""`compare-keys`, from records to messages."""

import functools

import numpy as np
import orjson
import pytest

from driftnest.core.errors import DriftnestError
from driftnest.core.settings import Span
from driftnest.worker.cli import main
from driftnest.worker.pipeline import Pipeline
from tests.pipeline.driving import drive, hour, pipeline

KEYS = [b"a", b"b", b"c", b"d", b"e"]
DAYS, ONSET = 64, 36 * 24


def calm(seed=0, days=DAYS):
    """By hour, key and feature."""
    random, fading = np.random.default_rng(seed), np.exp(-np.arange(48) / 8)
    shocks = random.normal(0, 0.15, (2, days * 24 + 47))
    city = np.column_stack([np.convolve(each, fading / np.linalg.norm(fading), "valid") for each in shocks])
    sites = random.normal(3, 0.3, (len(KEYS), 2))
    return np.exp(sites + city[:, None] + random.normal(0, 0.1, (days * 24, len(KEYS), 2))).round(2)


def as_records(values):
    documents = [
        {"time": hour(at), "features": {"pm": pm, "no2": no2}}
        for at, row in enumerate(values.tolist())
        for pm, no2 in row
    ]
    return documents, KEYS * len(values)


def drift_of(values, **settings):
    return drive(pipeline("7d", compare_keys=True, **settings), *as_records(values))["drift"]


def outline(events):
    return [(each["model"], each["type"], each["features"][0]["name"]) for each in events]


@functools.cache
def eventful():
    """Smog at every key, and later one wrong sensor."""
    values = calm()
    values[20 * 24 + 5 : 25 * 24, :, 0] *= 4
    values[ONSET + 9 :, 2, 1] *= 2
    return values


def test_smog_is_the_groups_and_a_wrong_sensor_is_its_keys():
    values = eventful()
    events = drift_of(values)
    assert outline(events) == [
        ("points/0", "drift.suspected", "pm"),
        ("points/0", "drift.temporary", "pm"),
        ("points/0/c", "drift.suspected", "no2"),
        ("points/0/c", "drift.sustained", "no2"),
    ]
    smog, passed, fault, verdict = events
    assert smog["episode"] == passed["episode"] != fault["episode"] == verdict["episode"]
    assert smog["summary"].startswith("pm rose at 5 of 5 keys since 21 January 2015 00:00 UTC")
    assert smog["causes"][0] == "shared" and fault["causes"] == ["neighbours"]
    means = np.median(values[20 * 24 : smog["offset"] // len(KEYS), :, 0].mean(axis=0))
    assert smog["features"][0]["after"] == pytest.approx(means)
    assert verdict["summary"].startswith("no2 at c has read ")
    (own,), (others,) = verdict["features"], verdict["neighbours"]
    assert own["after"] / others["after"] / (own["before"] / others["before"]) == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize("changed", [4, 5])
def test_a_lasting_change_of_most_keys_is_one_episode(changed):
    values = calm(1)
    values[ONSET:, :changed, 0] *= 3
    assert outline(drift_of(values)) == [
        ("points/0", "drift.suspected", "pm"),
        ("points/0", "drift.sustained", "pm"),
    ]


def test_noise_at_one_key_is_its_own_and_at_all_is_the_groups():
    noise = np.random.default_rng(0).normal(0, 0.4, (DAYS * 24 - ONSET, len(KEYS)))
    alone, together = calm(2), calm(2)
    together[ONSET:, :, 0] *= 1 + noise
    alone[ONSET:, 1, 0] = together[ONSET:, 1, 0]
    assert outline(drift_of(alone)) == [
        ("points/0/b", "drift.suspected", "pm"),
        ("points/0/b", "drift.sustained", "pm"),
    ]
    assert outline(drift_of(together)) == [
        ("points/0", "drift.suspected", "pm"),
        ("points/0", "drift.sustained", "pm"),
    ]


def test_labels_are_those_without_it_and_so_is_the_drift_of_two_keys():
    documents, keys = as_records(eventful())
    two = [at for at, key in enumerate(keys) if key in (b"a", b"c")]
    for chosen, streams in ((range(len(keys)), ["assignments", "clusters"]), (two, ["drift"])):
        records = [documents[at] for at in chosen], [keys[at] for at in chosen]
        compared, plain = (
            drive(pipeline("7d", model_per="key", compare_keys=each), *records) for each in (True, False)
        )
        assert all(compared[stream] == plain[stream] != [] for stream in streams)


@pytest.mark.parametrize("size", [37, 1501])
def test_batches_and_snapshots_change_nothing(size):
    documents, keys = as_records(eventful())
    keys = [b"z" if key == b"e" and at > 30 * 120 else key for at, key in enumerate(keys)]
    settings = {"compare_keys": True, "key_retention": Span.parse("10d")}
    whole = pipeline("7d", **settings)
    expected = drive(whole, documents, keys, size=len(keys))["drift"]
    subject, stored, seen = pipeline("7d", **settings), {}, []
    for start in range(0, len(keys), size):
        part = slice(start, start + size)
        seen += drive(subject, documents[part], keys[part], size, start)["drift"]
        snapshot = subject.snapshot()
        stored.update(snapshot.models)
        subject = Pipeline.restore(snapshot.head, stored.__getitem__)
    assert seen == expected and len({each["event_id"] for each in seen}) == len(seen) >= 4
    assert [each.summary for each in subject.model(b"c").event_log.entries] == [
        each.summary for each in whole.model(b"c").event_log.entries
    ]


def test_a_keys_log_and_series_show_what_was_told():
    subject = pipeline("7d", compare_keys=True)
    events = drive(subject, *as_records(eventful()))["drift"]

    def drift_in(event_log):
        return [each.summary for each in event_log.entries if each.type.startswith("drift.")]

    assert drift_in(subject.model(b"a").event_log) == []
    assert drift_in(subject.neighbours.group_log) + drift_in(subject.model(b"c").event_log) == [
        each["summary"] for each in events
    ]
    series = subject.neighbours.series(subject.entries()[2])
    days = eventful().reshape(DAYS, 24, len(KEYS), 2).mean(axis=1)[-57:-1]
    assert series.features == ["pm", "no2"] and len(series.times) == 56
    np.testing.assert_allclose(series.own, days[:, 2].T)
    np.testing.assert_allclose(series.neighbours, np.median(np.delete(days, 2, 1), axis=1).T)


def test_a_sentinel_is_no_reading():
    values = calm()
    values[ONSET::5, 1, 0] = -9999
    assert [each for each in drift_of(values) if each["type"].startswith("drift.")] == []


def test_it_needs_a_model_for_each_key():
    with pytest.raises(DriftnestError, match="model-per"):
        pipeline(compare_keys=True, model_per="partition")


def test_stations_one_after_another_give_the_same_events_as_side_by_side(tmp_path):
    rows = [
        (key.decode(), f"{key.decode()},{hour(at)},{pm},{no2}\n")
        for at, row in enumerate(eventful().tolist())
        for key, (pm, no2) in zip(KEYS, row, strict=True)
    ]
    for name, ordered in (("side", rows), ("after", sorted(rows, key=lambda row: row[0]))):
        (path := tmp_path / f"{name}.csv").write_text(
            "site,time,pm,no2\n" + "".join(row[1] for row in ordered)
        )
        assert (
            main(
                ["run", str(path), "--key=site", "--period=7d", "--compare-keys", f"--out={tmp_path / name}"]
            )
            == 0
        )
    side, after = ((tmp_path / name / "drift.jsonl").read_bytes().splitlines() for name in ("side", "after"))
    assert [*map(orjson.loads, side)] == [*map(orjson.loads, after)] == drift_of(eventful())


def test_the_end_of_a_file_holds_no_suspicion_back():
    subject = pipeline("7d", compare_keys=True)
    assert drive(subject, *as_records(eventful()[: 20 * 24 + 20]))["drift"] == []
    assert outline(each.body for each in subject.finish().messages) == [("points/0", "drift.suspected", "pm")]
