"""The comparison alone, on simulated keys. tests/pipeline/test_neighbours.py has it with the models."""

import re
import warnings

import numpy as np
import pytest

from driftnest.core.interface.batch import Batch
from driftnest.core.neighbours import KeyComparison, Member
from driftnest.core.neighbours.medians import median, median_of_others
from driftnest.core.neighbours.slots import slot_length
from driftnest.core.settings import ModelSettings, Period, Span

STEPS = 6  # readings a day
DAY, START = Span.parse("1d"), 16_800 * Span.parse("1d")
DAYS, ONSET = 110, 50


def weather(random, days=DAYS):
    """One value for each reading, which lingers for about two days."""
    fading = np.exp(-np.arange(60) / 12)
    return np.convolve(random.normal(size=days * STEPS + 59), fading / np.linalg.norm(fading), "valid")


def concentrations(keys, seed):
    """By reading and key. The keys' levels differ up to a hundredfold."""
    random = np.random.default_rng(seed)
    logs = 0.7 * weather(random)[:, None] + random.normal(0, 0.2, (DAYS * STEPS, keys))
    return np.exp(logs) * 10 ** random.uniform(0, 2, keys)


def temperatures(keys, seed, first=24, last=-6):
    """An autumn, with stations a few degrees apart."""
    random = np.random.default_rng(seed)
    city = np.linspace(first, last, DAYS * STEPS) + 1.5 * weather(random)
    return city[:, None] + random.uniform(-2, 2, keys) + random.normal(0, 0.5, (DAYS * STEPS, keys))


def compare(values, delays=0, period="7d", stamps=None):
    """Each event with its key's number. NaN is a reading that is never sent. `delays` are in days, by key."""
    readings, keys = np.nonzero(~np.isnan(values))
    order = np.argsort(readings + STEPS * np.broadcast_to(delays, values.shape[1])[keys], kind="stable")
    readings, keys = readings[order], keys[order]
    times = START + readings * DAY // STEPS if stamps is None else stamps[readings, keys]
    batch = Batch.of_table(["x"], values[readings, keys, None], times, np.arange(len(keys)))
    members = [Member(b"%d" % key, 0) for key in range(values.shape[1])]
    comparison = KeyComparison(ModelSettings(period=Period.parse(period)))
    return [(int(member.key), event) for _, member, event in comparison.follow(batch, members, keys, [])]


def outline(events):
    return [(key, event.type.removeprefix("drift.")) for key, event in events]


def day_of(moment):
    return (moment.time - START) / DAY


@pytest.mark.parametrize("rows", [1, 2, 3, 4, 7])
def test_the_medians_are_numpys(rows):
    random = np.random.default_rng(rows)
    values = np.where(random.random((rows, 300)) < 0.3, np.nan, random.integers(5, size=(rows, 300)))
    with warnings.catch_warnings(action="ignore"):
        np.testing.assert_array_equal(median(values, 0)[0], np.nanmedian(values, 0))
        for row, found in enumerate(median_of_others(values)):
            others = np.delete(values, row, 0)
            enough = (~np.isnan(others)).sum(axis=0) >= 2
            np.testing.assert_array_equal(found, np.where(enough, np.nanmedian(others, 0), np.nan))


@pytest.mark.parametrize(
    ("period", "slot"), [("7d", "1d"), ("250h", "1d"), ("30d", "4d"), ("1d", "3h"), ("70s", "10s")]
)
def test_a_slot_is_a_round_seventh_of_the_period(period, slot):
    assert slot_length(Span.parse(period)) == Span.parse(slot)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("keys", "gain"), [(3, 2), (3, 0.1), (4, 0.5), (12, 2)])
def test_only_the_key_with_a_wrong_gain_is_named_and_the_sentence_is_true(keys, gain, seed):
    values = concentrations(keys, seed)
    values[ONSET * STEPS :, 1] *= gain
    events = compare(values)
    assert outline(events) == [(1, "suspected"), (1, "sustained")]
    assert day_of(events[0][1].at) <= ONSET + 14 and day_of(events[1][1].at) == ONSET + 21
    for _, event in events:
        assert day_of(event.since) == ONSET and event.since.offset == ONSET * STEPS * keys + 1
        days = values.reshape(DAYS, STEPS, keys)[ONSET : int(day_of(event.at))].mean(axis=1)
        own, others = days[:, 1].mean(), np.median(np.delete(days, 1, 1), axis=1).mean()
        assert (event.features[0].after, event.neighbours[0].after) == pytest.approx((own, others))
        said = re.match(
            r"x at 1 has read ([\d.]+) times its neighbours' since 19 February 2016", event.summary
        )
        assert float(said[1]) == pytest.approx(own / others, rel=0.05)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("first", "last"), [(24, -6), (24, 5), (-5, -20), (297, 267)])
def test_an_offset_is_found_in_temperatures_and_the_season_is_not(first, last, seed):
    values = temperatures(5, seed, first, last)
    assert compare(values) == []
    values[ONSET * STEPS :, 2] -= 4
    events = compare(values)
    assert outline(events) == [(2, "suspected"), (2, "sustained")]
    (own,), (others,) = events[0][1].features, events[0][1].neighbours
    assert (own.after - others.after) - (own.before - others.before) == pytest.approx(-4, abs=0.4)


def test_a_sensor_that_reads_zero_is_named():
    values = concentrations(5, 0)
    values[ONSET * STEPS :, 3] = 0
    events = compare(values)
    assert outline(events) == [(3, "suspected"), (3, "sustained")] and events[0][1].severity == "high"


def test_a_short_fault_is_temporary_and_the_end_of_a_long_one_reverts_it():
    values = concentrations(5, 0)
    values[ONSET * STEPS : (ONSET + 12) * STEPS, 0] *= 2
    assert outline(compare(values)) == [(0, "suspected"), (0, "temporary")]
    values[(ONSET + 12) * STEPS : (ONSET + 28) * STEPS, 0] *= 2
    events = [event for _, event in compare(values)]
    assert [event.type for event in events] == ["drift.suspected", "drift.sustained"] * 2
    assert events[3].reverts == events[0].episode != events[3].episode


@pytest.mark.parametrize("changed", [4, 5, 6])
def test_keys_that_stay_put_while_most_leap_are_not_blamed(changed):
    values = temperatures(6, 0, 20, 20)
    values[ONSET * STEPS :, :changed] += 15
    assert compare(values) == []


@pytest.mark.parametrize("seed", range(3))
def test_keys_that_lag_join_and_fall_silent_raise_nothing_and_hide_nothing(seed):
    values, delays = concentrations(7, seed), [0, 0, 0, 0, 0, 2, 10]
    values[: 40 * STEPS, 0] = values[35 * STEPS :, 1] = values[45 * STEPS : 65 * STEPS, 2] = np.nan
    assert compare(values, delays) == []
    values[ONSET * STEPS :, 6] *= 2
    events = compare(values, delays)
    assert outline(events) == [(6, "suspected"), (6, "sustained")] and day_of(events[0][1].since) == ONSET


def test_the_comparison_goes_on_after_most_keys_fall_silent_at_once():
    values = concentrations(40, 0)
    values[30 * STEPS + 2 :, 4:] = np.nan
    values[ONSET * STEPS :, 0] *= 2
    assert outline(compare(values)) == [(0, "suspected"), (0, "sustained")]


def test_an_episode_ends_even_if_its_key_falls_silent():
    values = concentrations(5, 0)
    values[30 * STEPS :, 0] *= 2
    values[42 * STEPS :, 0] = np.nan
    events = compare(values)
    assert (
        outline(events) == [(0, "suspected"), (0, "temporary")] and "too few readings" in events[1][1].summary
    )


def test_a_wrong_clock_does_not_move_the_groups():
    values = concentrations(6, 0)
    values[ONSET * STEPS :, 3] *= 2
    stamps = np.tile(START + np.arange(DAYS * STEPS)[:, None] * DAY // STEPS, 6)
    stamps[:, 0] += 20_000 * DAY  # the first to be heard
    stamps[ONSET * STEPS + 20, 1:3] += 9000 * DAY
    assert outline(compare(values, stamps=stamps)) == [(3, "suspected"), (3, "sustained")]


def test_a_period_in_points_takes_its_length_from_the_keys_step():
    values = concentrations(4, 0)
    values[ONSET * STEPS :, 1] *= 2
    assert outline(compare(values, period=str(7 * STEPS))) == [(1, "suspected"), (1, "sustained")]


def test_one_fault_is_found_among_a_thousand_keys():
    values = concentrations(1000, 0)[: 65 * STEPS]
    values[ONSET * STEPS :, 777] *= 2
    assert outline(compare(values)) == [(777, "suspected")]
