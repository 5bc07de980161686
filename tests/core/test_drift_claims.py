"""Every sentence is true: each event's claims are worked out again from the raw rows."""

import re
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.drift_cases import blobs, drift_events
from driftnest.core import MDSC

PERIOD, STAGE = 100, 2500
NUMBER = r"(-?\d+(?:\.\d+)?(?:e[+-]\d+)?)"
CLAIM = re.compile(rf"x(\d+)('s typical step between readings)? (rose|fell) from {NUMBER} to {NUMBER}")


def eventful(seed):
    """Steady points with a change every STAGE rows, that lasts or passes, in features of unlike kinds."""
    random = np.random.default_rng(seed)
    width, count = int(random.choice([1, 2, 5])), 6 * STAGE
    values = blobs(random, [1] if seed % 2 else [0.5, 0.3, 0.2], max(width, 2)).draw(random, count)[:, :width]
    if seed % 3 == 0:
        values[:, -1] = 4
    for start in range(STAGE, count, STAGE):
        rows = slice(start + int(random.integers(50)), start + random.choice([60, 150, count]))
        column = values[rows, random.integers(width)]
        match random.integers(3):
            case 0:
                column += random.choice([-1, 1]) * 10 ** random.uniform(0, 2)
            case 1:
                column += random.normal(size=len(column)) * 4 * (column.std() + 1)
            case 2:
                column[:1] += 1e4
    values *= 10.0 ** random.integers(-3, 6, width)
    values[random.random(values.shape) < 0.05 * (seed % 4 == 0)] = np.nan
    return values


def spans(event, suspicion):
    """The rows that an event may speak of: since it began, or if it is not there now, until its height."""
    past = event.type == "drift.temporary" or event.summary.startswith("Upsets")
    ends = range(suspicion.at.offset, event.at.offset + 1) if past else [event.at.offset]
    return [slice(event.since.offset, end + 1) for end in ends]


def typical_step(column):
    return np.mean(np.sqrt(abs(np.diff(column[~np.isnan(column)])))) ** 2


@pytest.mark.filterwarnings("ignore:Mean of empty slice")
@pytest.mark.parametrize("seed", range(24))
def test_what_an_event_says_is_in_the_rows(seed):
    values = eventful(seed)
    events = drift_events(MDSC(period=PERIOD).partial_fit(values).take_events())
    assert events
    suspicions = {event.episode: event for event in events if event.type == "drift.suspected"}
    for event in events:
        assert not re.search(r"\b(inf|nan)\b", event.summary)
        assert values.shape[1] > 1 or "other features" not in event.summary
        assert event.since.offset <= event.episode <= event.at.offset
        columns = [int(feature.name[1:]) for feature in event.features]
        afters = [feature.after for feature in event.features]
        true = [
            rows
            for rows in spans(event, suspicions[event.episode])
            if np.allclose(np.nanmean(values[rows, columns], axis=0), afters, rtol=1e-9)
        ]
        assert true, event
        earlier = values[event.since.offset - 1000 : event.since.offset]
        spreads = np.nanstd(earlier, axis=0) + 1e-9 * abs(np.nanmean(earlier, axis=0))
        for column, feature in zip(columns, event.features, strict=True):
            assert abs(feature.before - np.nanmean(earlier[:, column])) <= max(
                spreads[column] / 2, abs(feature.after - feature.before) / 10
            ), event
        for column, of_steps, direction, before, after in CLAIM.findall(event.summary):
            column, before, after = int(column), float(before), float(after)
            assert (after > before) == (direction == "rose"), event
            rows = slice(true[0].start - bool(of_steps), true[0].stop)
            measure = typical_step if of_steps else np.nanmean
            short = (measure(values[rows, column]) - after) / abs(after - before)
            assert short > -0.1 if of_steps and direction == "rose" else abs(short) < 0.1, event  # "or more"
            assert before == pytest.approx(measure(earlier[:, column]), abs=abs(after - before) * 0.5), event
            assert of_steps or abs(after - before) > 0.15 * spreads[column], event
        if event.summary.startswith("Back to normal"):
            now = np.nanmean(values[event.at.offset - PERIOD // 2 : event.at.offset + 1], axis=0)
            assert (abs(now - np.nanmean(earlier, axis=0)) <= 0.75 * spreads)[columns].all(), event


@pytest.mark.parametrize("seed", range(6))
def test_what_an_event_says_of_a_cycle_is_in_the_rows(seed):
    """The cycle is exact. In odd seeds some hours of the week are never seen before the change."""
    random, hours = np.random.default_rng(seed), np.arange(40 * 96) / 4
    cycle, start = 50 + 20 * np.sin(hours / 24 * 2 * np.pi), 30 * 96 + int(random.integers(96))
    values = cycle + random.normal(size=len(hours))
    values[start:] += random.choice([-9, 9])
    values[:start][(hours[:start] % 168 // 3 % 2 == 1) & (seed % 2 == 1)] = np.nan
    values[start + 40] += 3000 * (seed % 3 == 0)
    model, times = MDSC(), np.datetime64("2024-01-01") + (hours * 60).astype("m8[m]")
    model.learn_many(np.c_[values, random.normal(size=len(hours))], times)
    (verdict,) = drift_events(model.take_events(), "sustained")
    rows = slice(verdict.since.offset, verdict.at.offset + 1)
    if seed % 2:
        gap, side = re.search(rf"averaged {NUMBER} (more|less) than its cycle", verdict.summary).groups()
        told = float(gap) * (1 if side == "more" else -1)
        assert told == pytest.approx(np.mean(values[rows] - cycle[rows]), abs=1)
    else:
        told = re.search(rf"averaged {NUMBER} where its cycle predicts {NUMBER}", verdict.summary).groups()
        assert [*map(float, told)] == pytest.approx([values[rows].mean(), cycle[rows].mean()], abs=1)


@pytest.mark.parametrize("seed", range(6))
def test_what_a_sustained_drift_says_of_a_clusters_share_is_in_the_labels(seed):
    """The change is clearest at first, and then eases."""
    random = np.random.default_rng(seed)
    mixture, model = blobs(random, [0.7, 0.3], 3), MDSC(period=250)
    stages = ((0.7, 3000), (0.0, 250), (0.35, 1000))
    values = [replace(mixture, shares=np.array([share, 1 - share])).draw(random, n) for share, n in stages]
    labels = model.learn_many(np.vstack(values))
    (verdict,) = drift_events(model.take_events(), "sustained")
    assert verdict.clusters
    for cluster, _, before, after in verdict.clusters:
        assert before == pytest.approx(np.mean(labels[2000:3000] == cluster), abs=0.06)
        assert after == pytest.approx(np.mean(labels[3000 : verdict.at.offset] == cluster), abs=0.06)


def nearly_constant(random):
    """Whole degrees, in rooms that seldom change by one."""
    fading = np.exp(-np.arange(1000) / 200)
    shocks = random.normal(size=(20, 9000))
    return np.column_stack([20 + np.convolve(each, fading, "valid") / 17 for each in shocks]).round()


def far_apart(random):
    """Two features that agreed, and then leave their range on opposite sides."""
    values = random.normal(size=(3000, 1)) + random.normal(0, 0.05, (3000, 2))
    values[2500:] += [-5, 6.5]
    return values


@pytest.mark.parametrize("make", [nearly_constant, far_apart])
def test_no_prediction_lies_far_outside_a_features_range(make):
    told = 0
    for seed in range(6):
        values = make(np.random.default_rng(seed))
        for event in drift_events(MDSC().partial_fit(values).take_events()):
            told += 1
            for column, value in re.findall(
                rf"x(\d+) averaged \S+ where .*? predict {NUMBER}", event.summary
            ):
                seen = values[: event.since.offset, int(column)]
                assert seen.min() - seen.std() <= float(value) <= seen.max() + seen.std(), event
    assert told
