"""Each of core/stats against a plain reference."""

import numpy as np
import pytest
from scipy.stats import skew
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.metrics import adjusted_rand_score

from driftnest.core.stats.differences import successive_differences
from driftnest.core.stats.histograms import BINS, HistogramParameters, mode_variances, trimmed_histograms
from driftnest.core.stats.kmeans import kmeans_plus_plus, lloyd_step, two_means
from driftnest.core.stats.partition import NO_GROUP, empty_partition, group_variances, join, update_centres
from driftnest.core.stats.splitmix import uniform
from driftnest.core.stats.valley import ValleyParameters, valley_test
from driftnest.core.stats.ward import ward


def partition_of(rows, labels):
    partition = empty_partition(np.float32(rows), int(max(labels)) + 1)
    partition.labels[:] = labels
    update_centres(partition)
    return partition


def test_splitmix_gives_the_published_sequence():
    published = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    assert [int(uniform(index) * 2**31) for index in range(3)] == [each >> 33 for each in published]


def test_centres_variances_and_joins_leave_out_missing_values(random):
    rows, labels = random.normal(size=(200, 3)), random.integers(NO_GROUP, 3, 200)
    rows[random.random(200) < 0.3, 0] = np.nan
    partition, variances = partition_of(rows, labels), np.zeros((3, 3), np.float32)
    group_variances(partition, variances)
    for group in range(3):
        assert partition.centres[group] == pytest.approx(np.nanmean(rows[labels == group], axis=0), abs=1e-5)
        assert variances[group] == pytest.approx(np.nanvar(rows[labels == group], axis=0), abs=1e-5)
    join(partition, 2, 1)
    assert partition.sizes.tolist() == [sum(labels == 0), sum(labels > 0), 0]
    assert partition.centres[1, 1:] == pytest.approx(rows[labels > 0, 1:].mean(axis=0), abs=1e-5)


def test_kmeans_plus_plus_draws_seeds_by_squared_distance(random):
    rows, seeds = np.float32(random.normal(size=(300, 4))), []
    squares = ((rows - rows.mean(axis=0)) ** 2).sum(axis=1)
    for draw in range(1, 9):
        seeds.append(np.searchsorted(squares.cumsum(), squares.sum() * uniform(draw)))
        to_seeds = ((rows[:, None] - rows[seeds]) ** 2).sum(axis=2)
        squares = to_seeds.min(axis=1)
    assert kmeans_plus_plus(rows, 8).labels.tolist() == (1 + to_seeds.argmin(axis=1)).tolist()


def test_lloyd_steps_end_where_scikit_learn_does(random):
    rows = random.normal(size=(300, 3))
    partition = partition_of(rows, np.digitize(rows[:, 0], [-1, 0, 1]))
    reference = KMeans(4, init=partition.centres.copy(), n_init=1, tol=0).fit(rows)
    while lloyd_step(partition):
        pass
    assert partition.labels.tolist() == reference.labels_.tolist()


def test_two_means_parts_two_blobs(random):
    truth = random.random(200) < 0.2
    rows = np.float32(random.normal(size=(200, 3)) + 8 * truth[:, None])
    assert adjusted_rand_score(truth, two_means(rows, 8, 0.02).labels) == 1


def test_ward_joins_as_scikit_learn_does(random):
    rows = random.normal(size=(120, 3))
    partition = partition_of(rows, range(120))
    ward(partition, 6)
    assert adjusted_rand_score(AgglomerativeClustering(6).fit_predict(rows), partition.labels) == 1


def test_the_valley_test_matches_its_formulas(random):
    left, right = random.normal(0, 1, 3000), random.normal(5, 1, 1000)
    values = np.concatenate([left, right])
    partition = partition_of(values[:, None], [0] * 3000 + [1] * 1000)
    gap, valley, skewness = valley_test(partition, 0, 1, True, ValleyParameters())
    distance = right.mean() - left.mean()
    peak, middle = (
        sum(abs(values - at) < distance / 6) for at in (right.mean(), right.mean() - distance / 2)
    )
    assert gap == pytest.approx((distance / (left.std() + right.std()) - 1.73) * 1000**0.5, rel=0.02)
    assert valley == pytest.approx((peak - middle) / np.sqrt(peak + middle), rel=0.02)
    assert skewness == pytest.approx(skew(values), rel=0.02)


@pytest.mark.parametrize("cloud", ["normal", "uniform"])
def test_a_cut_through_one_cloud_shows_no_valley(random, cloud):
    halves = two_means(np.float32(getattr(random, cloud)(size=(500, 2))), 8, 0.02)
    assert max(valley_test(halves, 0, 1, True, ValleyParameters())[:2]) < 2.5


def test_histograms_leave_out_wild_values_and_find_the_variance_within_modes(random):
    values, parameters = random.normal(size=2000) + random.choice([0, 12], 2000), HistogramParameters()
    counts, half_widths = trimmed_histograms(np.float32([*values, 1e4, np.nan])[:, None], parameters)
    edges = values.mean() + 4.5 * values.std() * np.linspace(-1, 1, BINS + 1)
    assert counts[0] == pytest.approx([*np.histogram(values, edges)[0], 2], abs=1)
    whole, within = np.array(mode_variances(counts[0], parameters)) * (2 * half_widths[0] / BINS) ** 2
    assert whole == pytest.approx(values.var(), rel=0.02)
    assert 1 < within < 1.6  # Bins are about 1 wide, and the cut at the valley's edge takes in some tail.


def test_successive_differences_skip_missing_values_and_leaps(random):
    values = np.float32(random.normal(size=300).round(1))
    values[random.random(300) < 0.2] = np.nan
    differences = np.diff(values[~np.isnan(values)])
    kept = differences[abs(differences) <= 2.05]
    found = successive_differences(values[:, None], np.float32([2.05]))
    assert np.ravel(found) == pytest.approx([sum(kept > 0), sum(kept < 0), abs(kept).mean()])
