from itertools import pairwise

import numpy as np
import pytest

from driftnest.core.errors import DriftnestError
from driftnest.core.synthetic import air
from driftnest.core.synthetic.chunks import CENTRES, chunks
from driftnest.core.synthetic.labelled import NOISE, Labelled
from driftnest.core.synthetic.synstream import INTERVAL, Shape, synstream


def means(part):
    return {label: part.values[part.truth == label].mean(axis=0) for label in np.unique(part.truth)}


def test_the_papers_notation_gives_the_size_of_a_stream():
    values, truth = Labelled.joined(synstream(Shape.parse("B0.12C10D20")))
    assert values.shape == (12_000, 20)
    assert set(truth) == set(range(10))
    assert Shape.parse("b2c5-10d3") == Shape(200_000, 5, 10, 3)
    assert Shape.parse("C10D20") is None


@pytest.mark.parametrize("text", ["B0C3D2", "B1C0D2", "B1C9-3D2", "B1C3D5000", "B1C1001D2"])
def test_an_impossible_shape_is_refused(text):
    with pytest.raises(DriftnestError, match="No stream has this shape"):
        Shape.parse(text)


def test_clusters_move_appear_and_vanish_within_bounds():
    intervals = [means(part) for part in synstream(Shape(20 * INTERVAL, 3, 6, 2), seed=1)]
    seen = set(intervals[0])
    for before, after in pairwise(intervals):
        assert 3 <= len(after) <= 6
        assert len(before.keys() ^ after.keys()) == 1
        assert not (after.keys() - before.keys()) & seen
        assert (
            0.005 < max(np.linalg.norm(before[each] - after[each]) for each in before.keys() & after) < 0.15
        )
        seen |= set(after)


@pytest.mark.parametrize("shape", [Shape(15_000, 50, 50, 2), Shape(15_000, 4, 4, 1), Shape(15_000, 9, 9, 20)])
def test_the_truth_can_be_recovered_and_densities_differ(shape):
    *_, last = synstream(shape)
    centres = np.array(list(means(last).values()))
    nearest = np.linalg.norm(last.values[:, None] - centres, axis=2).argmin(axis=1)
    assert np.mean(nearest == last.truth) > 0.99
    deviations = [last.values[last.truth == label].std(axis=0).mean() for label in range(len(centres))]
    assert max(deviations) > 1.3 * min(deviations)


def test_noise_takes_its_share_and_a_seed_repeats():
    first, again, other = (Labelled.joined(synstream(Shape(9000, 3, 3, 2), seed, 0.1)) for seed in (1, 1, 2))
    assert np.mean(first.truth == NOISE) == pytest.approx(0.1, abs=0.01)
    assert np.array_equal(first.values, again.values)
    assert not np.array_equal(first.values, other.values)


def test_the_chunk_streams_follow_the_papers_tables():
    assert [np.bincount(chunk.truth).tolist() for chunk in chunks("sdwcd")[1:6:2]] == [[30] * 5] * 2 + [
        [50] * 3
    ]
    assert sorted(np.bincount(chunks("wcd1000")[100].truth)) == [37, 37, 38, 38]
    centres = means(Labelled.joined(chunks("ncd100")))
    assert np.array(list(centres.values())) == pytest.approx(CENTRES, abs=0.003)


def test_the_air_feed_has_rush_hours_gaps_a_fault_and_a_lasting_change():
    names, times, values = air.simulate_air(3)
    no2, pm10 = values[:, names.index("NO2")], values[:, names.index("PM10")]
    hour = times // 3_600_000_000 % 24
    assert set(np.diff(times)) == {3_600_000_000}
    assert 0 < np.isnan(values).any(axis=1).mean() < 0.01
    assert np.nanmean(no2[hour == 8]) > 2 * np.nanmean(no2[hour == 3])
    assert np.nanmean(pm10[air.FAULT]) > 3 * np.nanmean(pm10[air.FAULT.stop :])
    assert np.nanmean(no2[air.LASTING_CHANGE :]) > 1.8 * np.nanmean(no2[: air.LASTING_CHANGE])
