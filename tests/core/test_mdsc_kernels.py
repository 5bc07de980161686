"""MDSC's numerical routines, each against a plain reference."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import boxcox1p, expit

from driftnest.core import MDSC
from driftnest.core.cluster.mdsc import (
    batch,
    bending,
    borders,
    fitting,
    guesses,
    refitting,
    selection,
    valleys,
)
from driftnest.core.cluster.mdsc.engine import Mdsc
from driftnest.core.cluster.mdsc.mixture import FIRST, LEFT, RIGHT, WHOLE
from driftnest.core.cluster.mdsc.motion import COMMON, FASTEST, STILL, TREND
from driftnest.core.cluster.mdsc.windows import QUIET
from driftnest.core.stats import moments
from driftnest.core.stats.autocorrelation import Autocorrelation
from driftnest.core.stats.rounding import level_gap
from driftnest.core.stats.selection import smallest

WIDTHS = pytest.mark.parametrize("width", [2, 11])


def correlated(random, count, width, centre=0.0):
    rows = random.normal(size=(count, 1)) * random.choice([-2, 2], width) + random.normal(size=(count, width))
    return (centre + rows * random.uniform(0.7, 1.4, width)).astype(np.float32)


def fitted(*groups, rows=(LEFT, RIGHT)):
    """A mixture that holds the points, with one component fitted to each group."""
    width = groups[0].shape[1]
    mixture = Mdsc(feature=width, recent=4096).mixture
    mixture.sample.capacity, mixture.parameters.negligible = 4096, 20
    mixture.calibrate(np.zeros(width, np.float32))
    for k, group in zip(rows, groups, strict=False):
        for row in group:
            mixture.keep(row, not np.isnan(row).any(), k)
        mixture.components.place(k, np.nanmean(group, 0), np.nanvar(group, 0), 1.0, 1.0)
        own = batch.gather(mixture.sample, mixture.sample.latest(k, len(group)))
        for _ in range(30):
            fitting.fit(mixture.components, k, own)
    return mixture


def covariance(components, k):
    axis, rest = components.axes[k] * components.variances[k], components.rests[k]
    return np.diag(rest * components.variances[k]) + (components.stretches[k] - rest) * np.outer(axis, axis)


def log_density(components, k, rows, seen=slice(None)):
    shape = covariance(components, k)[seen][:, seen]
    t = stats.multivariate_t(components.means[k][seen], shape, components.freedom)
    return np.log(components.weights[k]) + t.logpdf(rows[..., seen])


@WIDTHS
@pytest.mark.parametrize("missing", [0, 1])
def test_costs_give_the_odds_of_two_t_distributions(random, width, missing):
    components = fitted(correlated(random, 300, width), correlated(random, 100, width, 1)).components
    for row in correlated(random, 10, width):
        row[:missing], seen = np.nan, slice(missing, None)
        (distance, left), (_, right) = (components.measure(k, row, not missing) for k in (LEFT, RIGHT))
        gap = (row - components.means[LEFT])[seen]
        assert distance == pytest.approx(
            gap @ np.linalg.solve(covariance(components, LEFT)[seen, seen], gap), 1e-3
        )
        expected = log_density(components, LEFT, row, seen) - log_density(components, RIGHT, row, seen)
        assert components.exponent * np.log(right / left) == pytest.approx(expected, abs=1e-2)
        if abs(expected) < 5:
            assert components.odds(left, right) == pytest.approx(np.exp(expected), 1e-2)


@WIDTHS
def test_the_sample_is_ranked_in_batches_as_each_point_is_alone(random, width):
    groups = [correlated(random, 200, width, 1.5 * each) for each in range(3)]
    groups[1][::3, 0] = np.nan
    mixture = fitted(*groups, rows=range(FIRST, FIRST + 3))
    mixture.used, mixture.count = FIRST + 3, 3
    for at, ranked in enumerate(zip(*refitting.rank_sample(mixture), strict=True)):
        best, rival = mixture.rank(*mixture.sample.point(at))
        assert ranked == pytest.approx(
            (best, rival, *mixture.costs[[best, rival]], mixture.distances[best]), 1e-3
        )


def test_a_fit_leaves_missing_values_out(random):
    rows = random.normal([5, -5, 0], [1, 2, 3], (4000, 3)).astype(np.float32)
    whole = fitted(rows).components
    rows[::2, 1] = np.nan
    gapped = fitted(rows).components
    assert gapped.means[LEFT] == pytest.approx(whole.means[LEFT], abs=0.15)
    assert gapped.variances[LEFT] == pytest.approx(whole.variances[LEFT], rel=0.15)


def test_a_counting_sort_is_a_stable_sort(random):
    keys = random.integers(7, size=100)
    starts, places = batch.sort_by_key(keys, 9)
    assert places.tolist() == np.argsort(keys, kind="stable").tolist()
    assert np.diff(starts[:10]).tolist() == np.bincount(keys, minlength=9).tolist()


def test_a_bend_is_box_and_coxs_transform_and_is_undone_in_any_units(random):
    skew, factor, shift = Mdsc(feature=3).mixture.skew, np.float32([2, 3, 4]), np.float32([1, 0, -1])
    skew.bent, skew.knees[:], skew.bends[:] = True, 1, [0, 4, -2]
    rows = random.normal(0, 5, (50, 3)).astype(np.float32)
    pulled = np.array([skew.pulled_in(row).copy() for row in rows])
    beyond = np.maximum((rows - 1) * skew.bends, 0)
    expected = np.where(beyond > 0, 1 + boxcox1p(beyond, 0.25) / [1, 4, -2], rows)
    assert pulled == pytest.approx(expected, abs=1e-4)
    skew.rescale(factor, shift)
    for row, bent in zip(rows, pulled, strict=True):
        assert skew.let_out(bent * factor + shift) == pytest.approx(row * factor + shift, abs=1e-3)


def test_only_skewed_features_are_bent_and_towards_their_tails(random):
    rows = np.c_[random.normal(size=400), random.lognormal(size=(400, 2)) * [1, -1]].astype(np.float32)
    mixture = fitted(rows, rows=[FIRST])
    mixture.used, mixture.count, components = FIRST + 1, 1, mixture.components
    mixture.fit_background(1.0)
    scores = (rows - components.means[FIRST]) / np.sqrt(components.variances[FIRST])
    assert bending.leans(mixture) == pytest.approx(np.clip(scores * abs(scores), -9, 9).mean(0), abs=1e-3)
    assert bending.revise_bends(mixture)
    assert np.sign(mixture.skew.bends).tolist() == [0, 1, -1]
    assert [mixture.skew.let_out(row).copy() for row in mixture.sample.rows[:400]] == pytest.approx(
        rows, abs=1e-3
    )


@pytest.mark.parametrize("ringed", [False, True])
def test_nested_rings_are_clumped_and_a_blob_is_not(random, ringed):
    rows = random.normal(size=(384, 2))
    if ringed:
        rows *= (random.integers(1, 4, (384, 1)) + random.normal(0, 0.05, (384, 1))) / np.hypot(*rows.T)[
            :, None
        ]
    mixture = fitted(rows.astype(np.float32), rows=[WHOLE])
    points = batch.gather(mixture.sample, np.arange(384))
    assert np.mean([guesses.is_clumped(mixture, points) for _ in range(50)]) == pytest.approx(
        int(ringed), abs=0.1
    )


def test_the_widest_gap_is_that_of_the_sorted_points(random):
    for count in (3, 20, 60, 300):
        ways = random.beta(0.5, 0.5, count)
        ends = np.r_[[0] * 6, np.sort(ways), [1] * 6]
        assert valleys.widest_gap(ways) == pytest.approx(np.max(ends[6:] - ends[:-6]), abs=1.01 / 128)


def test_in_a_plane_the_fit_is_that_of_textbook_em(random):
    rows = correlated(random, 2000, 2)
    components = fitted(rows).components
    mean, shape = rows.mean(0), np.cov(rows.T)
    for _ in range(50):
        gaps = rows - mean
        weights = 1 / (components.freedom + np.sum(gaps @ np.linalg.inv(shape) * gaps, axis=1))
        mean, shape = np.average(rows, 0, weights), np.cov(rows.T, aweights=weights, bias=True)
    assert components.means[LEFT] == pytest.approx(mean, abs=1e-3)
    assert covariance(components, LEFT) == pytest.approx(shape, rel=0.01)


def test_the_axis_is_the_first_principal_one_and_chance_gives_none(random):
    rows = correlated(random, 2000, 11)
    components = fitted(rows, random.normal(size=(100, 11)).astype(np.float32)).components
    axis = components.axes[LEFT] * np.sqrt(components.variances[LEFT])
    assert abs(axis @ np.linalg.eigh(np.corrcoef(rows.T))[1][:, -1]) == pytest.approx(1, abs=0.01)
    assert components.stretches[RIGHT] == 1


@WIDTHS
def test_the_gain_of_a_split_is_a_log_likelihood_ratio(random, width):
    mixture = fitted(correlated(random, 200, width), correlated(random, 100, width, 2))
    components, rows = mixture.components, mixture.sample.rows[:300]
    members = batch.gather(mixture.sample, np.arange(300))
    pair = np.logaddexp(log_density(components, LEFT, rows), log_density(components, RIGHT, rows))
    gain = -selection.fit_whole(mixture, LEFT, members)
    expected = np.sum(pair - log_density(components, WHOLE, rows))
    assert gain + selection.fit_pair(mixture, members) == pytest.approx(expected, abs=0.3)


def plain_valley_evidence(mixture, a, b, rows):
    components, parameters = mixture.components, mixture.parameters
    shapes, gap = [covariance(components, k) for k in (a, b)], components.means[b] - components.means[a]
    direction = np.linalg.solve(sum(shapes), gap)
    direction /= direction @ gap
    ways, (of_a, of_b) = (rows - components.means[a]) @ direction, np.sqrt(direction @ shapes @ direction)
    peaks, apart = [np.sum(abs(ways - centre) < 0.25) for centre in (0, 1)], 2 / (of_a + of_b)
    dip = np.log((0.6 * min(peaks) + 2) / (np.sum(abs(ways - of_a / (of_a + of_b)) < 0.15) + 2))
    points = 2 * np.sqrt(np.prod(peaks)) + 2
    rounding = 2 * np.sqrt(direction**2 @ components.floors)
    gap = np.log(valleys.widest_gap(ways) / ((6 + np.log(points)) / points + rounding))
    tails = np.minimum(np.r_[-ways[ways < 0] / of_a, (ways[ways > 1] - 1) / of_b], 3)
    kurtosis = min(np.mean(tails**4) / np.mean(tails**2) ** 2, 3)
    counted = parameters.gap * gap + parameters.dip * dip
    counted += parameters.tailed * (kurtosis - 2.3) * len(tails) / (len(tails) + 10)
    return parameters.apart * (min(apart, 6) - 3.3) + counted * (apart >= 2.4)


@WIDTHS
def test_a_valley_is_counted_along_fishers_direction(random, width):
    mixture = fitted(correlated(random, 200, width), correlated(random, 100, width, 5))
    expected = plain_valley_evidence(mixture, LEFT, RIGHT, mixture.sample.rows[:300])
    assert expected > mixture.parameters.apart * (6 - 3.3)
    assert valleys.valley_evidence(mixture, LEFT, RIGHT, np.arange(300)) == pytest.approx(expected, abs=0.01)


@WIDTHS
def test_borders_pool_the_overlap_and_density_of_each_points_two_likeliest_owners(random, width):
    micros = [FIRST, FIRST + 1, FIRST + 2]
    mixture = fitted(*(correlated(random, 200, width, 1.5 * each) for each in range(3)), rows=micros)
    mixture.used, mixture.count, mixture.parameters.detail = FIRST + 3, 3, 0
    rows, parameters = mixture.sample.rows[:600], mixture.parameters
    logs = np.column_stack([log_density(mixture.components, k, rows) for k in micros])
    (second, first), (rival, best) = np.sort(logs)[:, -2:].T, np.argsort(logs)[:, -2:].T
    peaks = np.array([log_density(mixture.components, k, mixture.components.means[k]) for k in micros])
    peaks, on_border = peaks / (width / 2), (best == 2) | (rival == 2)
    overlap = expit(first - second) * expit(second - first) * on_border
    graph, count = borders.measure_borders(mixture)
    assert borders.unite(mixture, graph, count, FIRST, FIRST + 1) == 1
    smaller, levels = np.sum(best < 2) * np.sum(best == 2) / 600, (peaks[best[best < 2]].mean(), peaks[2])
    inside = min(levels) + 2 * np.sqrt(smaller / 600) * max(np.ptp(levels) - 0.7, 0)
    step = inside - np.average(np.minimum(peaks[best], peaks[rival]), weights=overlap)
    owners = np.arange(600) // 200
    valley = [plain_valley_evidence(mixture, k, FIRST + 2, rows[owners != FIRST + 1 - k]) for k in micros[:2]]
    expected = parameters.step * step
    expected += np.average(np.take(valley, np.minimum(best, rival)), weights=overlap)
    expected += parameters.balance * np.log(2 * smaller / np.sum(best < 2)) + parameters.few * (1 / 3 - 1 / 8)
    assert graph.heights[0] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("count", [40, 64, 100])
def test_removing_an_owner_from_the_sample_keeps_the_order_of_the_rest(random, count):
    mixture, owners = Mdsc(feature=1).mixture, random.integers(2, size=count)
    sample, mixture.sample.capacity = mixture.sample, 64
    for point, owner in enumerate(owners):
        mixture.keep(np.array([point], np.float32), True, owner)
    sample.remove(0)
    expected = [point for point in reversed(range(count)[-64:]) if owners[point] == 1]
    assert sample.rows[sample.latest(1, 64), 0].tolist() == expected
    assert sample.size == len(expected)


def test_a_groups_summary_is_the_mean_and_deviation_of_the_values_it_has(random):
    engine, rows = Mdsc(feature=11, recent=256), correlated(random, 200, 11, 50)
    rows[random.random(rows.shape) < 0.3] = np.nan
    for point, row in enumerate(rows):
        engine.naming.widen_range(row)
        engine.mixture.keep(row, False, point % 2)
    centres, spreads, points = engine.naming.summarise(np.arange(2), 2)
    assert points.tolist() == [100, 100]
    assert centres[1] == pytest.approx(np.nanmean(rows[1::2], 0), 1e-4)
    assert spreads[1] == pytest.approx(np.nanstd(rows[1::2], 0), 1e-3)


@pytest.mark.parametrize("speed", [0, 0.01])
def test_a_common_drift_moves_every_micro_cluster_alike(random, speed):
    micros = [FIRST, FIRST + 1]
    mixture = fitted(*(random.normal(at, 1, (200, 2)).astype(np.float32) for at in (0, 20)), rows=micros)
    before = mixture.components.means[micros]
    for k in (COMMON, *micros):
        mixture.motion.stop(k)
    for point, row in enumerate(random.normal(size=(2000, 2)) + speed * np.arange(2000)[:, None]):
        mixture.motion.pool(micros[point % 2], (row + before[point % 2]).astype(np.float32), FIRST + 2)
    assert mixture.components.means[micros] - before == pytest.approx(np.full((2, 2), 2000 * speed), abs=0.4)


@pytest.mark.parametrize("speed", [0, 0.1])
def test_a_trend_is_followed_as_holts_filter_does_and_only_if_there_is_one(random, speed):
    mixture = fitted(random.normal(size=(200, 2)).astype(np.float32), rows=[FIRST])
    motion, gain = mixture.motion, FASTEST
    motion.stop(FIRST)
    position, velocity = mixture.components.means[FIRST].astype(float), np.zeros(2)
    for row in (random.normal(size=(300, 2)) + speed * np.arange(300)[:, None]).astype(np.float32):
        motion.follow(FIRST, row, 0.0)
        velocity += TREND * gain**2 * (row - position)
        position += velocity + gain * (row - position)
    assert motion.positions[FIRST, -1] == pytest.approx(position, abs=1e-3)
    assert (motion.chosen[FIRST] == STILL) == (speed == 0)
    assert mixture.components.means[FIRST] == pytest.approx([300 * speed] * 2, abs=0.3 + 9 * speed)


def test_regimes_start_within_the_values_seen_though_a_trend_has_carried_the_sample_off(random):
    model = MDSC().partial_fit(random.random((96, 2)))
    engine = model._model.chain.engine
    engine.mixture.motion.travels[:] = 50
    engine.start_regimes()
    means = engine.regimes.profiles[engine.regimes.counts > 0, moments.MEAN]
    assert np.all(means <= engine.naming.highest)


def test_a_profile_holds_the_mean_variance_and_mean_squared_step(random):
    rows, profile = correlated(random, 50, 11), np.empty((3, 11), np.float32)
    moments.clear_profile(profile)
    for count, row in enumerate(rows):
        moments.blend_values(profile, row, 1 / (count + 1))
        moments.blend_step(profile, row, rows[count - 1], 1 / count if count else 0.0)
    expected = [rows.mean(0), rows.var(0), np.mean(np.diff(rows, axis=0) ** 2, axis=0)]
    assert profile == pytest.approx(np.array(expected), abs=1e-3)


def test_a_small_divergence_is_the_bhattacharyya_distance(random):
    windows = Mdsc(feature=1).regimes.windows
    windows.floors[:] = 0
    window, profile = (
        np.array([[random.normal(0, 0.1)], [random.uniform(1, 1.3)], [1]], np.float32) for _ in "ab"
    )
    (gap, _, _), (_, u, _), (_, v, _) = (window - profile)[:, 0], window[:, 0], profile[:, 0]
    distance = gap**2 / (4 * (u + v)) + np.log((u + v) ** 2 / (4 * u * v)) / 4
    assert windows.divergence(window, profile, 1.0) == pytest.approx(
        distance**2 / (distance + QUIET), rel=0.05, abs=1e-8
    )


def test_autocorrelation_counts_the_smooth_features_among_those_that_vary(random):
    rows = np.c_[np.sin(np.arange(640) / 9), random.normal(size=(640, 3)), np.ones(640)].astype(np.float32)
    autocorrelation = Autocorrelation(feature=5)
    for point, row in enumerate(rows):
        autocorrelation.add(row, rows[point - 1])
    assert autocorrelation.share == pytest.approx(1 / 4, abs=0.08)


def test_the_smallest_values_are_those_that_sorting_gives(random):
    values = np.r_[random.normal(size=40), np.nan, np.inf]
    for count in (1, 7, 50):
        assert smallest(values, count).tolist() == np.argsort(values)[: min(count, 40)].tolist()


def test_only_evenly_spaced_repeating_values_have_a_level_gap(random):
    assert level_gap(np.arange(64) % 7 / 3 + random.choice([0, 0.002], 64)) == pytest.approx(1 / 3, abs=0.01)
    assert level_gap(random.normal(size=64)) == level_gap(np.arange(64) % 3 * 10.0) == 0
