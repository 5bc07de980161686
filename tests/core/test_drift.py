"""The detector's verdicts and explanations, with a period given."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.drift_cases import (
    CALM_SHARES,
    Mixture,
    blobs,
    calm_stream,
    drift_events,
    make_case,
    verdict_of,
)
from driftnest.core import MDSC, UIClust
from driftnest.core.synthetic.air import FAULT, LASTING_CHANGE, simulate_air

EACH_ENGINE = pytest.mark.parametrize("engine", [MDSC, UIClust])
PERIOD = 200
THREE = Mixture(
    np.array([[20.0, 50, 5], [40, 50, 25], [20, 80, 45]]), np.ones((3, 3)), np.array([0.5, 0.3, 0.2])
)


def changed(mixture, field, index, by):
    array = getattr(mixture, field).copy()
    array[index] += by
    return replace(mixture, **{field: array})


def stream(*stages, seed=0):
    """Each stage is a mixture and a number of periods."""
    random = np.random.default_rng(seed)
    return np.vstack([mixture.draw(random, round(periods * PERIOD)) for mixture, periods in stages])


def alerts(values, period=PERIOD, times=None, engine=MDSC, **settings):
    model = engine(period=period, **settings)
    model.learn_many(values, times)
    return drift_events(model.take_events())


def story(events):
    return [event.type.removeprefix("drift.") for event in events]


MOVED = changed(THREE, "centres", (1, 2), 3)
RAISED = changed(THREE, "centres", (..., 1), 40)


@pytest.mark.parametrize("seed", range(4))
def test_a_thousand_calm_periods_raise_next_to_nothing(seed):
    types = story(alerts(*calm_stream(seed, 1000)))
    assert "sustained" not in types
    assert types.count("suspected") <= 5


def test_generated_changes_get_the_right_verdict_and_feature():
    cases = [make_case(seed) for seed in range(5000, 5200)]
    verdicts = [(case, verdict_of(case, alerts(case.values, case.period))) for case in cases]
    assert np.mean([verdict is not None for case, verdict in verdicts if case.stop]) >= 0.95
    assert np.mean([verdict is not None for case, verdict in verdicts if not case.stop]) >= 0.95
    assert np.mean([bool(v) and v.features[0].name == f"x{case.feature}" for case, v in verdicts]) >= 0.95


def test_a_gross_change_is_dated_within_a_few_points_whichever_test_finds_it():
    for seed in range(20):
        (suspicion,) = alerts(stream((THREE, 6), (RAISED, 1), seed=seed))
        assert abs(suspicion.since.offset - 6 * PERIOD) <= 4


def test_a_lasting_change_is_told_once_in_the_users_units():
    times = np.datetime64("2024-03-01") + np.arange(40 * PERIOD) * np.timedelta64(1, "h")
    suspicion, verdict = alerts(stream((THREE, 6), (RAISED, 34)), times=times)
    assert story([suspicion, verdict]) == ["suspected", "sustained"]
    assert suspicion.episode == verdict.episode == suspicion.at.offset
    assert 0 <= suspicion.at.offset - 6 * PERIOD < 8
    assert (verdict.since.offset, verdict.at.offset) == (6 * PERIOD, 9 * PERIOD - 1)
    assert verdict.features == (("x1", pytest.approx(56, abs=2), pytest.approx(96, abs=2)),)
    assert verdict.summary.startswith("x1 rose from 5")
    assert "since 20 April 2024 00:00 UTC" in verdict.summary
    assert "feature_level" in verdict.causes
    assert verdict.reverts is None


@pytest.mark.parametrize("start", [10, 10.2, 10.5, 10.8])
@pytest.mark.parametrize("length", [1, 2])
def test_a_blip_is_temporary_wherever_it_starts(start, length):
    events = alerts(stream((THREE, start), (RAISED, length), (THREE, 12)))
    assert story(events) == ["suspected", "temporary"]
    assert events[1].features[0].name == "x1"
    assert events[1].features[0].after > events[1].features[0].before + 15


@pytest.mark.parametrize("reading", [0, 9999, -1e9])
def test_a_sensor_that_sticks_is_one_episode_however_far_off(reading):
    values = stream((THREE, 50))
    values[10 * PERIOD : 12 * PERIOD, 0] = values[25 * PERIOD :, 0] = reading
    events = alerts(values, kind={"x0": "number"})  # or else 9999 is read as no value
    assert story(events) == ["suspected", "temporary", "suspected", "sustained"]
    assert {event.features[0].name for event in events} == {"x0"}


@pytest.mark.parametrize("period", [10, 24, 40])
@pytest.mark.parametrize("shift", [10, 30, 1000])
def test_one_step_is_one_episode_however_short_the_period(period, shift):
    for seed in range(12):
        values = np.random.default_rng(seed).normal(size=(900, 2))
        values[450 + seed :, 0] += shift
        assert story(alerts(values, period)) == ["suspected", "sustained"]


def test_alerts_do_not_depend_on_the_engine():
    values = stream((THREE, 10), (MOVED, 1), (THREE, 8), (RAISED, 8))
    first, second = (
        [(e.type, e.at, e.since, e.features) for e in alerts(values, engine=each)] for each in (MDSC, UIClust)
    )
    assert len(first) == 4
    assert first == second


@EACH_ENGINE
def test_a_moved_cluster_is_named_with_its_own_values(engine):
    model = engine(period=PERIOD).partial_fit(stream((THREE, 10)))
    cluster = model.predict_one(THREE.centres[1])
    verdict = drift_events(model.partial_fit(stream((MOVED, 4), seed=1)).take_events(), "sustained")[0]
    assert verdict.summary.startswith(f"x2 in cluster {cluster} rose from 2")
    assert "cluster_move" in verdict.causes
    assert (cluster, "moved") in [each[:2] for each in verdict.clusters]


@EACH_ENGINE
def test_a_shift_of_shares_names_the_clusters_that_gained_and_lost(engine):
    model = engine(period=PERIOD).partial_fit(stream((THREE, 10)))
    first, _, last = map(model.predict_one, THREE.centres)
    model.partial_fit(stream((replace(THREE, shares=np.array([0.1, 0.3, 0.6])), 4), seed=1))
    verdict = drift_events(model.take_events(), "sustained")[0]
    assert {each[:2] for each in verdict.clusters} == {(first, "lost"), (last, "gained")}
    assert "cluster_share" in verdict.causes
    assert "% of points" in verdict.summary


def test_a_widened_cluster_is_told_as_a_spread():
    verdict = alerts(stream((THREE, 10), (changed(THREE, "spreads", (0, 1), 1.5), 4)))[1]
    assert verdict.summary.startswith("x1's spread in cluster")
    assert "cluster_spread" in verdict.causes


def test_a_cluster_that_only_narrows_is_told():
    suspicion, verdict = alerts(stream((THREE, 10), (changed(THREE, "spreads", (1, 1), -0.7), 5)))
    assert suspicion.at.offset < 11 * PERIOD
    assert verdict.summary.startswith("x1's spread in cluster")
    assert " fell from 1.0" in verdict.summary or " fell from 0.9" in verdict.summary


@pytest.mark.parametrize("fault", [MOVED, RAISED, replace(THREE, shares=np.array([0.5, 0.5, 0]))])
def test_a_repair_says_which_episode_it_reverts(fault):
    broken, repaired = drift_events(alerts(stream((THREE, 10), (fault, 10), (THREE, 10))), "sustained")
    assert repaired.reverts == broken.episode
    assert broken.since.offset == pytest.approx(10 * PERIOD, abs=PERIOD / 2)
    assert f"undoes the drift of offset {broken.since.offset}" in repaired.summary


def test_only_a_way_back_is_a_revert():
    both, further = changed(RAISED, "centres", (..., 0), 30), changed(RAISED, "centres", (..., 1), 40)
    events = drift_events(alerts(stream(*((each, 10) for each in (THREE, RAISED, both, THREE)))), "sustained")
    assert [event.reverts for event in events] == [None, None, events[0].episode]
    events = drift_events(alerts(stream((THREE, 10), (RAISED, 10), (further, 10))), "sustained")
    assert [event.reverts for event in events] == [None, None]


def test_slow_creep_is_a_moved_cluster_and_no_alarm():
    stages = [(changed(THREE, "centres", (0, 0), -0.06 * max(step - 10, 0)), 1) for step in range(120)]
    events = MDSC(period=PERIOD).partial_fit(stream(*stages)).take_events()
    assert "cluster.moved" in [event.type for event in events]
    assert drift_events(events, "sustained") == []


def unlike_clusters(seed, count):
    """A generator, points, and the spreads of their clusters, which differ up to sixteenfold."""
    random = np.random.default_rng(seed)
    shape = random.integers(2, 8), random.choice([2, 3, 5, 8, 16, 30])
    centres, spreads = random.uniform(0, 100, shape), np.exp(random.uniform(-1.5, 1.3, (shape[0], 1)))
    members = random.integers(shape[0], size=count)
    return random, random.normal(centres[members], spreads[members]), spreads[members]


def test_steady_background_noise_is_seldom_sustained():
    sustained = 0
    for seed in range(30):
        random, values, _ = unlike_clusters(seed, 6000)
        strays = np.flatnonzero(random.random(len(values)) < 0.1)
        values[strays] = random.uniform(-10, 110, values[strays].shape)
        sustained += len(drift_events(alerts(values), "sustained"))
    assert sustained <= 2


def test_heavy_tails_seldom_break_the_relations_of_many_features():
    values, period = calm_stream(7, 400, "heavy tails")
    assert len(drift_events(alerts(values, period), "suspected")) <= 15


def test_steady_creep_of_a_spread_in_two_periods_is_seldom_sustained():
    sustained = 0
    for seed in range(20):
        _, values, spreads = unlike_clusters(seed, 6000)
        values[:, 0] += spreads[:, 0] * np.arange(len(values)) / (2 * PERIOD)
        sustained += len(drift_events(alerts(values), "sustained"))
    assert sustained <= 8


def wandering(random, count, width, memory):
    fading = np.exp(-np.arange(8 * memory) / memory)
    shocks = random.normal(size=(width, count + len(fading) - 1))
    return np.column_stack([np.convolve(each, fading / np.linalg.norm(fading), "valid") for each in shocks])


AWKWARD = {
    "heavy tails": lambda random, values: values + random.standard_t(2, values.shape),
    "wild values": lambda random, values: np.where(random.random(values.shape) < 0.001, 1e9, values),
    "missing values": lambda random, values: np.where(random.random(values.shape) < 0.2, np.nan, values),
    "sparse values": lambda random, values: np.where(
        random.random((len(values), 30)) < 0.9, np.nan, np.tile(values, 10)
    ),
    "rare flags": lambda random, values: np.c_[values, random.random((len(values), 3)) < [0.3, 0.01, 0]],
    "a rare category": lambda random, values: np.c_[values, np.eye(9)[random.zipf(2, len(values)) % 9]],
    "a counter": lambda random, values: np.c_[values, np.arange(len(values))],
    "lingering noise": lambda random, values: values + 2 * wandering(random, *values.shape, 40),
    "many clusters": lambda random, values: (
        values[:, :1] + 30 * random.normal(size=(50, 8))[random.integers(50, size=len(values))]
    ),
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_an_awkward_but_steady_stream_is_not_drift(kind):
    types = story(alerts(AWKWARD[kind](np.random.default_rng(0), stream((THREE, 200)))))
    assert "sustained" not in types
    assert types.count("suspected") <= 3


def test_simulated_weather_is_not_drift_but_a_fault_and_a_diversion_are():
    air = simulate_air()
    events = alerts(air.values, 168)
    assert story(events) == ["suspected", "temporary", "suspected", "sustained"]
    assert events[1].since.offset == pytest.approx(FAULT.start, abs=4)
    assert events[3].since.offset == pytest.approx(LASTING_CHANGE, abs=12)
    assert events[3].features[0].name == f"x{air.names.index('NO2')}"


@pytest.mark.parametrize("feature", range(3))
def test_a_gain_fault_is_found_under_weather_that_moves_every_feature_more(feature):
    random, count = np.random.default_rng(feature), 60 * PERIOD
    values = 30 * np.exp(wandering(random, count, 1, 80) + 0.15 * wandering(random, count, 4, 40))
    values[40 * PERIOD :, feature] *= 3
    (verdict,) = drift_events(alerts(values), "sustained")
    assert verdict.since.offset == pytest.approx(40 * PERIOD, abs=PERIOD / 2)
    assert verdict.features[0].name == f"x{feature}"


def test_sensitivity_moves_the_smallest_change_that_counts():
    def caught(by, sensitivity):
        values = stream((THREE, 200), (changed(THREE, "centres", (0, 0), by), 100))
        return "sustained" in story(alerts(values, 10 * PERIOD, sensitivity=sensitivity))

    assert (caught(0.25, 1), caught(0.25, 3)) == (False, True)
    assert (caught(1, 0.2), caught(1, 1)) == (False, True)


@pytest.mark.parametrize(("period", "width", "periods"), [(10, 3, 80), (50_000, 3, 6), (100, 4096, 7)])
def test_any_period_and_width_is_judged(period, width, periods):
    random = np.random.default_rng(0)
    values = random.normal(size=((periods + 5) * period, width))
    values[periods * period :, -1] += 6
    (verdict,) = drift_events(alerts(values, period), "sustained")
    assert (verdict.since.offset, verdict.features[0].name) == (periods * period, f"x{width - 1}")


def test_a_feature_that_joins_late_is_judged_too():
    model, values = MDSC(period=PERIOD), stream((THREE, 22), (MOVED, 4))
    for offset, row in enumerate(values.tolist()):
        model.learn_one(dict(zip("ab" if offset < 8 * PERIOD - 1 else "abc", row, strict=False)))
    events = drift_events(model.take_events())
    assert [(event.type, event.features[0].name) for event in events[1:]] == [("drift.sustained", "c")]


@pytest.mark.parametrize("seed", range(12))
def test_every_episode_has_one_suspicion_and_one_verdict_whatever_the_stream_does(seed):
    random = np.random.default_rng(seed)
    width, period = int(random.integers(2, 20)), int(random.choice([10, 40, 200]))
    stages = []
    for _ in range(30):
        values = blobs(random, CALM_SHARES, width).draw(random, int(random.integers(1, 12 * period)))
        values *= random.choice([1, 1, 1, 0, 1e-12, 1e12], width) if random.random() < 0.3 else 1
        values[random.random(values.shape) < random.choice([0, 0, 0, 0.5, 1], width) * random.integers(2)] = (
            np.nan
        )
        stages.append(values)
    events = alerts(np.vstack(stages), period)
    assert len(events) >= 2
    still_open = {}
    for event in events:
        if event.type == "drift.suspected":
            still_open[event.episode] = event.since
        else:
            assert still_open.pop(event.episode) == event.since
    assert all(since.offset > len(np.vstack(stages)) - 12 * period for since in still_open.values())
    for event in events:
        assert event.causes
        assert np.isfinite([feature[1:] for feature in event.features]).all()
        assert "nan" not in event.summary
