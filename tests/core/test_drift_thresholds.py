"""The UIClust paper's two thresholds, in place of the detector's own tests."""

import numpy as np

from benchmarks.drift_cases import calm_stream, drift_events
from driftnest.core import UIClust

PERIOD = 200


def verdicts(stages, **settings):
    """Each stage is a number of periods, and the shares of two clusters and of a far third."""
    random, centres = np.random.default_rng(0), np.array([[0, 0], [20, 0], [0, 60]])
    chosen = np.concatenate([random.choice(3, periods * PERIOD, p=shares) for periods, shares in stages])
    model = UIClust(period=PERIOD, clusters=2, **settings).partial_fit(random.normal(centres[chosen]))
    return [(event.type, event.causes[0]) for event in drift_events(model.take_events())]


def test_the_outlier_threshold_is_the_share_that_counts():
    stages = [(2, [0.5, 0.5, 0]), (2, [0.35, 0.35, 0.3]), (3, [0.5, 0.5, 0])]
    expected = [("drift.suspected", "outliers"), ("drift.temporary", "outliers")]
    assert verdicts(stages, outlier_threshold=0.18) == expected
    assert verdicts(stages, outlier_threshold=0.5) == []


def test_the_share_threshold_is_the_relative_change_that_counts():
    stages = [(6, [0.5, 0.5, 0]), (8, [0.25, 0.75, 0])]
    expected = [("drift.suspected", "cluster_share"), ("drift.sustained", "cluster_share")]
    assert verdicts(stages, share_threshold=0.3) == expected
    assert verdicts(stages, share_threshold=0.8) == []


def test_the_papers_thresholds_allow_for_sampling_noise():
    values, period = calm_stream(3, 1000)
    model = UIClust(period=period, outlier_threshold=0.18, share_threshold=0.6).partial_fit(values)
    events = model.take_events()
    assert drift_events(events, "sustained") == []
    assert len(drift_events(events, "suspected")) <= 5
