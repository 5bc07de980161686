"""Silences of the whole stream."""

import numpy as np
import pytest

from driftnest.core import MDSC
from tests.pipeline.driving import drive, pipeline, points

START, HOUR = np.datetime64("2024-01-01T00"), np.timedelta64(1, "h")


def outages(hours, period=168):
    values = np.random.default_rng(0).normal(size=(len(hours), 2))
    model = MDSC(period=period)
    model.learn_many(values, START + np.asarray(hours) * HOUR)
    return [event for event in model.take_events() if "outage" in getattr(event, "causes", ())]


@pytest.mark.parametrize("period", [168, "7d"])
@pytest.mark.parametrize("points_an_hour", [1, 5])
def test_an_outage_is_told_when_it_ends(period, points_an_hour):
    hours = np.repeat(np.r_[:1000, 1671:2500], points_an_hour)
    gap, restored = outages(hours, period)
    assert (gap.type, restored.type, gap.feature) == ("data.gap", "data.restored", None)
    assert gap.episode == restored.episode == gap.at.offset == 1000 * points_an_hour + 1
    assert gap.since.offset == 1000 * points_an_hour - 1
    assert gap.summary == "There were no points for 28 days after 11 February 2024 15:00 UTC."
    assert restored.summary == "Points are coming again from 10 March 2024 15:00 UTC, after 28 days."


def test_a_few_missing_hours_and_a_wild_time_are_no_outage():
    hours = np.r_[:1000, 1020:2000]
    hours[500] += 100_000
    assert outages(hours) == []


def test_silences_become_routine_but_a_longer_one_is_still_told():
    hours = np.arange(60 * 168)
    hours = hours[(hours % 168 < 120) & ((hours < 50 * 168) | (hours >= 52 * 168))]
    weeks = [hours[event.at.offset] // 168 for event in outages(hours) if event.type == "data.gap"]
    assert weeks == [1, 2, 52]


def test_a_silent_key_is_not_told_again_as_an_outage():
    records = [
        (key, document)
        for row, document in enumerate(points(1500))
        for key in (b"steady", b"silent")
        if key == b"steady" or not 600 <= row < 1000
    ]
    keys, documents = map(list, zip(*records, strict=True))
    seen = drive(pipeline(model_per="key"), documents, keys)["drift"]
    assert [each["causes"] for each in seen] == [["silent_key"], ["silent_key"]]
