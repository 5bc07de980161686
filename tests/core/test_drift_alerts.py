"""What users are told, and when, with no period given."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.drift_cases import calm_stream, drift_events
from driftnest.core import MDSC
from driftnest.core.explain.event_log import EventLog
from driftnest.core.interface.batch import NO_TIME, Batch, Labels
from driftnest.core.interface.events import DriftEvent
from driftnest.core.model.model import Model, label
from driftnest.core.settings import ModelSettings

MONDAY = np.datetime64("2024-01-01T00:00")


def judged(values, minutes=None, **settings):
    """The drift events and the detector's readiness. With `minutes`, points come that far apart."""
    values = np.reshape(values, (len(values), -1))
    times = None if minutes is None else MONDAY + np.arange(len(values)) * np.timedelta64(minutes, "m")
    model = MDSC(**settings)
    model.learn_many(values, times)
    return drift_events(model.take_events()), model._model.chain.drift.readiness()


def story(events):
    return [event.type.removeprefix("drift.") for event in events]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def office(days, minutes, weekends=True, seed=0):
    """A load that is high from 9 to 17 on working days, beside a feature that has no cycle."""
    hours = np.arange(round(days * 1440 / minutes)) * minutes / 60
    busy = (hours % 24 >= 9) & (hours % 24 < 17) & ((hours // 24 % 7 < 5) | (not weekends))
    return np.c_[20 + 30 * busy, np.full(len(hours), 5)] + noise(len(hours), 2, seed=seed)


def after_the_first_day(events, minutes):
    """The first morning is a gross change to a model that has seen only the night."""
    return [event for event in events if event.since.offset * minutes >= 1440]


@pytest.mark.parametrize("age", [100, 301, 5002])
@pytest.mark.parametrize("width", [1, 8])
def test_a_gross_change_is_caught_within_a_few_points_even_in_a_young_model(age, width):
    values = 20 + noise(age + 20, width)
    values[age:, 0] *= 10
    (suspicion,), _ = judged(values)
    assert suspicion.since.offset == age
    assert suspicion.at.offset - age < 8
    assert (suspicion.features[0].name, suspicion.severity) == ("x0", "high")


def test_severity_rises_with_the_size_of_the_change():
    def severity(shift):
        return judged(noise(9000) + shift * (np.arange(9000) >= 8000))[0][-1].severity

    assert [severity(shift) for shift in (1, 3, 9)] == ["low", "medium", "high"]


@pytest.mark.parametrize("shift", [0.1, -0.15])
def test_a_change_too_small_to_matter_raises_nothing_however_sure(shift):
    assert judged(noise(60_000) + shift * (np.arange(60_000) >= 40_000))[0] == []


@pytest.mark.parametrize(("factor", "verb"), [(0.5, "fell"), (2, "rose")])
def test_a_spread_that_halves_or_doubles_is_told(factor, verb):
    values = noise(4500, 3)
    values[3000:, 1] *= factor
    events, _ = judged(20 + values)
    assert story(events) == ["suspected", "sustained"]
    assert events[1].summary.startswith(f"x1's typical step between readings {verb}")


def test_a_new_change_during_an_episode_gets_its_own():
    levels = np.repeat([15, 17, 28], [2000, 400, 1200])
    events, _ = judged(levels + 0.2 * noise(len(levels)))
    assert story(events) == ["suspected", "suspected", "sustained", "sustained"]
    assert [event.since.offset for event in events] == [2000, 2400, 2000, 2400]
    assert [event.episode for event in events[2:]] == [event.episode for event in events[:2]]
    assert events[3].features[0][1:] == pytest.approx((17, 28), abs=0.1)
    log = EventLog(8)
    for event, still_open in zip(events, [1, 2, 1, 0], strict=True):
        log.add(event)
        assert len(log.open) == still_open


@pytest.mark.parametrize("later", [100, 400])
@pytest.mark.parametrize(("first", "second"), [(8, 15), (30, 10), (8, -22)])
def test_a_second_clean_step_gets_its_own_episode_however_large_the_first(first, second, later):
    values = noise(3000, 2)
    values[:, 0] += np.repeat([0, first, first + second], [1500, later, 1500 - later])
    events, _ = judged(values)
    assert story(events) == ["suspected", "suspected", "sustained", "sustained"]
    assert events[3].since.offset == 1500 + later
    assert events[3].features[0][1:] == pytest.approx((first, first + second), abs=0.5)


@pytest.mark.parametrize("length", range(660, 790, 7))
def test_a_change_that_ends_near_its_verdict_is_temporary_or_else_undone(length):
    values = noise(4000, 2)
    values[1500 : 1500 + length, 0] += 10
    events, _ = judged(values)
    if length < 730 or events[1].type == "drift.temporary":
        assert story(events) == ["suspected", "temporary"]
    else:
        assert events[-1].reverts == events[1].episode


def test_a_feature_that_only_wanders_has_no_cycle():
    for seed in range(10):
        wander = np.convolve(noise(3199, seed=seed), np.exp(-np.arange(200) / 20), "valid")
        events, readiness = judged(wander, 60)
        assert (events, readiness.cycles) == ([], ())


@pytest.mark.parametrize("later", [5, 50, 150])
@pytest.mark.parametrize("level", [0, 12])
def test_a_change_just_after_a_verdict_is_not_taken_as_the_new_normal(later, level):
    values = noise(5000, 2)
    values[:, 0] += np.repeat([0, 6, level], [3000, 750 + later, 1250 - later])
    events, _ = judged(values)
    assert story(events) == ["suspected", "sustained"] * 2
    assert events[3].since.offset == pytest.approx(3750 + later, abs=4)
    assert events[3].reverts == (None if level else events[1].episode)


def test_one_cause_that_spreads_and_then_ends_is_one_episode():
    values = noise(4000, 4)
    for feature in range(4):
        values[2000 + 40 * feature : 2500, feature] += 30
    assert story(judged(values)[0]) == ["suspected", "temporary"]


def test_a_spike_that_leaves_the_level_changed_is_not_back_to_normal():
    values = 100 + 10 * noise(4000)
    values[2000:] += 15
    values[2000] = 900
    events, _ = judged(values)
    assert story(events) == ["suspected", "sustained"]
    assert events[1].features[0].after == pytest.approx(116, abs=2)


@pytest.mark.parametrize(("before", "after"), [(12.6, 6.0), (0, 1)])
def test_a_constant_that_steps_is_named(before, after):
    events, _ = judged(np.c_[15 + noise(2000, 2), np.repeat([before, after], 1000)])
    assert story(events) == ["suspected", "sustained"]
    assert events[1].features == (("x2", pytest.approx(before), pytest.approx(after)),)


def test_a_counter_whose_rate_triples_is_told_by_its_rate_or_else_its_steps():
    rates = np.repeat([1, 3], 2000) * (1 + 0.1 * noise(4000))
    values = np.c_[noise(4000, seed=1), 5000 + rates.cumsum()]
    assert judged(values)[0][1].summary.startswith("x1's rate rose from 1.0 to 3.0")
    events, _ = judged(values, kind={"x1": "number"})
    assert events[1].summary.startswith("x1's typical step between readings rose from 1.0 to 3.0")


@pytest.mark.parametrize("minutes", [60, 5, 2, 1])
def test_an_ordinary_weekend_raises_nothing_and_both_cycles_are_found(minutes):
    events, readiness = judged(office(60, minutes), minutes)
    assert after_the_first_day(events, minutes) == []
    assert readiness.cycles == ("day", "week")
    assert readiness.period == max(250, 1440 // minutes)


def test_a_working_day_that_outlasts_three_periods_is_told_on_the_first_day_only():
    values = office(20, 0.25)
    model = MDSC()
    model.learn_many(values, MONDAY + np.arange(len(values)) * np.timedelta64(15, "s"))
    events = drift_events(model.take_events())
    assert story(events) == ["suspected", "sustained"] * 2
    assert after_the_first_day(events, 0.25) == []


@pytest.mark.parametrize("length", [1000, 1500])
@pytest.mark.parametrize("day", [0.5, 3.4, 12.4])
def test_a_level_that_was_normal_yesterday_does_not_hide_a_repair(day, length):
    values, start = 20 + noise(16 * 1440, 2), round(day * 1440)
    values[start : start + length, 0] += 6
    broken, repaired = drift_events(judged(values, 1)[0], "sustained")
    assert repaired.reverts == broken.episode


def test_a_working_day_that_looks_like_a_weekend_is_noticed():
    values, wednesday = office(50, 15), slice(37 * 96, 38 * 96)
    values[wednesday, 0] = 20 + noise(96)
    events, _ = judged(values, 15)
    assert story(events) == ["suspected", "temporary"]
    assert "where its cycle predicts 5" in events[0].summary


@pytest.mark.parametrize("minutes", [60, 10])
def test_swapping_day_and_night_is_a_sustained_drift(minutes):
    values, start = office(120, minutes, weekends=False), 60 * 1440 // minutes
    values[start:] = np.roll(values[start:], 720 // minutes, axis=0)
    events, readiness = judged(values, minutes)
    events = after_the_first_day(events, minutes)
    assert story(events) == ["suspected", "sustained"]
    assert events[0].at.offset - start < 8
    assert "feature_cycle" in events[1].causes
    assert events[1].summary.startswith("x0's cycle reversed")
    assert readiness.cycles == ("day",)


def test_swapping_day_and_night_is_found_under_weather_that_moves_more_than_the_cycle():
    hours, start = np.arange(240 * 24), 120 * 24
    weather = np.convolve(noise(len(hours) + 199), np.exp(-np.arange(200) / 30) / 4, "valid")
    values = 50 + weather + np.sin(2 * np.pi * hours / 24) * np.where(hours < start, 1, -1)
    events, _ = judged(values, 60)
    assert story(events) == ["suspected", "sustained"]
    assert events[1].summary.startswith("x0's cycle reversed")


def test_a_given_period_stands_and_a_young_model_says_that_it_cannot_judge():
    assert not judged(noise(20, 2))[1].ready
    readiness = judged(office(30, 5), 5, period=100)[1]
    assert (readiness.ready, readiness.period, readiness.period_given) == (True, 100, True)
    assert readiness.windows == (1, 4, 16, 64, 256, 1024)


@pytest.mark.parametrize(
    ("kind", "seed"),
    [("40 clusters", 2), ("40 clusters", 413), *(("half missing", seed) for seed in (2, 3, 6))],
)
def test_a_thousand_calm_periods_raise_next_to_nothing_where_they_are_hard_to_judge(kind, seed):
    values, period = calm_stream(seed, 1000, kind)
    types = story(judged(values, period=period)[0])
    assert "sustained" not in types
    assert types.count("suspected") <= 5


def test_the_period_covers_two_correlation_times_unless_it_is_given():
    slow = np.convolve(noise(64_000), np.exp(-np.arange(4000) / 400), "valid")
    readiness = judged(slow)[1]
    assert 400 < readiness.correlation_time < 1000
    assert readiness.period == pytest.approx(2 * readiness.correlation_time, abs=1)
    assert (judged(slow, period=100)[1].period, judged(noise(20_000))[1].period) == (100, 250)


def test_episodes_that_one_record_opens_have_ids_of_their_own():
    values = 20 + noise(9000, 2)
    values[2000:2100, 0], values[4000:4100, 1] = values[2000:2100, 0] + 50, values[4000:4100, 1] - 50
    values[5000:5200, 0] = values[6000:6200, 0] = np.nan
    values[7000:7100, 1] = values[8000:8100, 1] = 20.5
    model, count = Model(ModelSettings()), len(values)
    batch = Batch.of_table(["a", "b"], values, np.full(count, NO_TIME), np.full(count, 7))
    addresses, indexes = np.array([model.chain.address]), np.zeros(count, np.int64)
    told = label(lambda _: model, addresses, indexes, batch, Labels.room_for(count), np.arange(count), True)
    events = [each for _, raised in told for each in raised if isinstance(each, DriftEvent)]
    assert len(events) == 12
    assert set(Counter((each.subject, each.episode) for each in events).values()) == {2}


def test_a_frozen_model_tells_a_change_once_and_never_takes_it_as_normal():
    model = MDSC().partial_fit(noise(3000, 3))
    model._model.configure(replace(model._model.settings, freeze=True))
    values = noise(9000, 3, seed=1)
    values[500:5000, 1] += 8
    values[7000:, 1] += 8
    events = drift_events(model.partial_fit(values).take_events())
    assert story(events) == ["suspected", "sustained", "temporary", "suspected", "sustained"]
    assert [event.since.offset for event in events] == pytest.approx([3500] * 3 + [10_000] * 2, abs=4)
    assert events[4].features[0][1:] == pytest.approx((0, 8), abs=0.2)


def shop(days, seed):
    """Every five minutes, a load that climbs steeply at 9 each day."""
    hours = np.arange(days * 288) / 12 % 24
    busy = np.convolve((hours > 9) & (hours < 18), 0.3 * 0.7 ** np.arange(30))[: len(hours)]
    return 20 + 60 * busy + 2 * noise(len(hours), seed=seed)


def test_an_episode_that_ends_in_a_steep_hour_does_not_spoil_the_cycle():
    for seed in range(10):  # The first morning's does.
        assert [event for event in judged(shop(30, seed), 5)[0] if event.at.offset > 2000] == []


def test_a_feature_is_back_to_normal_once_it_is_back_on_its_cycle():
    for start in range(6000, 6288, 36):
        values = shop(25, start)
        values[start : start + 20] += 80
        assert judged(values, 5)[0][-1].summary.startswith("Back to normal")


@pytest.mark.parametrize("start", range(100, 108))
def test_a_sensor_that_sticks_just_before_its_daily_rise_is_one_episode(start):
    values, model = shop(25, 0), MDSC()
    values[20 * 288 + start :][:100] = 14
    model.learn_many(values[:, None], MONDAY + np.arange(len(values)) * np.timedelta64(5, "m"))
    late = [each for each in model.take_events() if isinstance(each, DriftEvent) and each.at.offset > 5000]
    assert len({each.episode for each in late}) == 1
