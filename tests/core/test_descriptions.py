"""A cluster's words are true, and its own."""

import re

import numpy as np
import pytest

from driftnest.core import MDSC, UIClust

pytestmark = pytest.mark.parametrize("engine", [MDSC, UIClust])


def test_no_two_live_clusters_have_the_same_description(engine, random):
    grid = 12.0 * np.indices((5, 5)).reshape(2, -1).T
    clusters = engine(period=500).partial_fit(random.normal(grid[random.integers(25, size=15_000)])).clusters
    assert len({cluster.description for cluster in clusters.values()}) == len(clusters) >= 20
    for cluster in clusters.values():
        for side, name, other in re.findall(r"(more|less) (x\d) than cluster (\d+)", cluster.description):
            assert (cluster.centre[name] > clusters[int(other)].centre[name]) == (side == "more")


def test_high_and_low_are_against_the_streams_mean(engine, random):
    """The two clusters that are left both lie above it."""
    levels = np.r_[random.choice([0, 15], 9000), random.choice([60, 75], 4000)]
    model = engine(period=200).partial_fit(random.normal(np.c_[levels, np.zeros(len(levels))]))
    descriptions = [cluster.description for cluster in model.clusters.values()]
    assert sorted(each.partition(" than")[0] for each in descriptions) == [
        "high x0, less x0",
        "high x0, more x0",
    ]
