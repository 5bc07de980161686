"""Features that stop reporting, and start again."""

import numpy as np
import pytest

from driftnest.core import MDSC, UIClust
from driftnest.core.interface.events import DriftEvent

pytestmark = pytest.mark.parametrize("engine", [MDSC, UIClust])
WEEK = 168


def readings(weeks=40):
    """Only the first feature tells the first two clusters apart."""
    random = np.random.default_rng(0)
    return random.normal(
        np.array([[0, 0, 0], [15, 0, 0], [0, 15, 15]])[random.integers(3, size=weeks * WEEK)]
    )


def told(engine, values, period=WEEK):
    model = engine(period=period)
    model.learn_many(values, np.datetime64("2024-01-01") + np.arange(len(values)) * np.timedelta64(1, "h"))
    return [event for event in model.take_events() if isinstance(event, DriftEvent)]


@pytest.mark.parametrize("period", [WEEK, "7d"])
@pytest.mark.parametrize("hours", [60, 3 * WEEK, 15 * WEEK])
def test_a_long_silence_is_a_gap_and_not_drift(engine, period, hours):
    values = readings()
    values[2000 : 2000 + hours, 0] = np.nan
    gap, restored = told(engine, values, period)
    assert (gap.type, gap.feature, gap.since.offset) == ("data.gap", "x0", 2000)
    assert gap.summary == "x0 has had no value since 24 March 2024 08:00 UTC."
    assert (restored.type, restored.episode, restored.since) == ("data.restored", gap.episode, gap.since)
    assert gap.at.offset < 2050
    assert 0 <= restored.at.offset - (2000 + hours) < 5


def test_a_few_missing_hours_are_nothing(engine):
    values = readings()
    for start in range(500, len(values), 400):
        values[start : start + 12, start % 3] = np.nan
    assert told(engine, values) == []


def test_a_feature_that_reports_seldom_or_starts_late_has_no_gap(engine):
    values = np.c_[readings(), readings()[::-1, :2]]
    values[np.arange(len(values)) % 72 != 0, 3] = np.nan
    values[:1000, 4] = np.nan
    assert told(engine, values) == []


def test_a_stray_value_does_not_end_a_gap(engine):
    values = readings()
    values[np.setdiff1d(np.arange(2000, 3000), [2300, 2600]), 1] = np.nan
    assert [event.type for event in told(engine, values)] == ["data.gap", "data.restored"]


def test_periods_with_no_values_at_all_raise_a_gap_for_each_feature(engine):
    values = readings()
    values[10 * WEEK : 13 * WEEK] = np.nan
    expected = [(kind, f"x{feature}") for kind in ("data.gap", "data.restored") for feature in range(3)]
    assert [(event.type, event.feature) for event in told(engine, values)] == expected


@pytest.mark.parametrize("weeks_later", [0, 2, 10])
def test_the_other_features_are_judged_during_a_gap(engine, weeks_later):
    values = readings()
    values[10 * WEEK :, 0] = np.nan
    values[(10 + weeks_later) * WEEK :, 2] += 10
    gap, _, verdict = sorted(told(engine, values), key=lambda event: event.type != "data.gap")
    assert (gap.type, verdict.type, verdict.features[0].name) == ("data.gap", "drift.sustained", "x2")


@pytest.mark.parametrize("share", [0.8, 0.9, 0.97])
@pytest.mark.parametrize("usual", [0, 0.2])
@pytest.mark.parametrize("seed", range(3))
def test_a_feature_that_turns_mostly_missing_is_told_once(engine, share, usual, seed):
    values, chance = readings(), np.random.default_rng(seed).random(40 * WEEK)
    rows = np.arange(len(values))
    values[chance < np.where((rows >= 2000) & (rows < 5000), share, usual), 1] = np.nan
    gap, restored = (event for event in told(engine, values) if event.type.startswith("data."))
    assert (gap.type, gap.feature, restored.episode) == ("data.gap", "x1", gap.episode)
    assert abs(gap.since.offset - 2000) < 48
    assert gap.at.offset < 2000 + 2 * WEEK
    assert 5000 <= restored.at.offset < 5100
    missing = np.isnan(values[gap.since.offset : gap.at.offset + 1, 1]).mean()
    assert (f"missing from {missing:.0%} of points" if missing < 1 else "has had no value") in gap.summary


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_a_feature_that_is_always_partly_missing_has_no_gap(engine, share):
    values = readings(200)
    values[np.random.default_rng(1).random(len(values)) < share, 1] = np.nan
    assert [event for event in told(engine, values) if event.type.startswith("data.")] == []
