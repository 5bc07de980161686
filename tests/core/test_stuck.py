"""Sensors that repeat one value."""

from dataclasses import replace

import numpy as np
import pytest

from driftnest.core import MDSC
from driftnest.core.interface.events import DriftEvent
from tests.pipeline.driving import drive, pipeline


def readings(random, width=3):
    return random.normal(20, 3, (4000, width)).round(1)


def told(values):
    model = MDSC(period=168).partial_fit(values)
    return [event for event in model.take_events() if isinstance(event, DriftEvent)]


def test_a_stuck_sensor_is_told_as_stuck_within_a_few_points_and_each_time(random):
    values = readings(random)
    values[1000:2000, 1] = values[3000:3050, 1] = 21.0
    stuck, freed, again, _ = told(values)
    assert (stuck.type, stuck.feature, stuck.causes) == ("data.stuck", "x1", ("stuck_feature",))
    assert stuck.summary == "x1 is stuck at 21.0 since offset 1000."
    assert stuck.at.offset < 1012
    assert (freed.type, freed.episode, freed.at.offset) == ("data.restored", stuck.episode, 2000)
    assert (again.type, again.since.offset) == ("data.stuck", 3000)


def test_a_frozen_logger_is_one_episode(random):
    values = readings(random, 12)
    values[1000:1300] = values[1000]
    stuck, freed = told(values)
    assert (stuck.type, freed.type) == ("data.stuck", "data.restored")
    assert (freed.episode, freed.feature) == (stuck.episode, stuck.feature)
    for name, _, value in stuck.features:
        assert value == values[1000, int(name[1:])]


def test_a_value_that_only_creeps_is_told_once(random):
    values = readings(random)
    values[1000:2000, 1] = 20 + np.arange(1000) // 20 / 100
    assert [event.type for event in told(values)].count("data.stuck") == 1


RESTING = {
    "rain": lambda random: (
        np.repeat(random.random(400) < 0.2, 10) * random.exponential(size=4000) * (np.arange(4000) < 2500)
    ),
    "humidity": lambda random: np.where(
        (np.arange(4000) % 500 < 3) | (np.arange(4000) // 100 == 30), 100, random.uniform(40, 99, 4000)
    ),
    "a flag": lambda random: np.repeat(random.random(800) < 0.5, 5),
    "a set-point": lambda random: np.repeat([18, 20, 18, 21], [10, 10, 1980, 2000]),
    "a coarse reading": lambda random: random.normal(20, 0.4, 4000).round(),
    "a constant": lambda random: np.ones(4000),
}


@pytest.mark.parametrize("kind", RESTING)
def test_a_feature_that_often_repeats_is_not_stuck(random, kind):
    events = told(np.c_[readings(random), RESTING[kind](random)])
    assert [event for event in events if event.type == "data.stuck"] == []


@pytest.mark.parametrize(("points", "verdict"), [(100, "drift.temporary"), (2000, "drift.sustained")])
def test_a_sensor_that_sticks_far_off_is_told_as_stuck_within_its_drifts_episode(points, verdict):
    values = readings(np.random.default_rng(0))[:3000]
    values[1000 : 1000 + points, 1] = 0
    seen = drive(pipeline("168"), [{"features": row} for row in values.tolist()])["drift"]
    assert [each["type"] for each in seen] == ["drift.suspected", "data.stuck", verdict]
    assert len({each["episode"] for each in seen}) == 1
    assert seen[1]["summary"] == "x1 is stuck at 0.0 since offset 1000."


def test_a_stuck_feature_that_the_settings_drop_ends_its_episode():
    values, subject = readings(np.random.default_rng(0)), pipeline("168")
    values[1000:, 1] = 21.0
    documents = [{"features": dict(zip("abc", row, strict=True))} for row in values.tolist()]
    (stuck,) = drive(subject, documents[:1100])["drift"]
    subject.configure(replace(subject.settings, exclude=("b",)))
    (ended,) = drive(subject, documents[1100:], first_offset=1100)["drift"]
    assert (ended["type"], ended["episode"], ended["offset"]) == ("data.restored", stuck["episode"], 1100)
