"""Generated streams, and what MDSC makes of them."""

import numpy as np

from driftnest.core import MDSC
from driftnest.core.interface.events import ClusterEvent
from driftnest.core.measures import measure

A, B, C, D = [0, 0], [10, 0], [0, 10], [10, 10]


def blobs(random, centres, count, spread=1.0, shares=None):
    """Points and their blobs. `spread` is one number, or one for each blob."""
    centres = np.array(centres, float)
    truth = random.choice(len(centres), count, p=shares)
    spreads = np.broadcast_to(spread, len(centres))[truth, None]
    return centres[truth] + spreads * random.normal(size=(count, centres.shape[1])), truth


def agreement(clusters, truth, last=1500):
    return measure(clusters[-last:], truth[-last:]).ari


def assert_finds(values, truth, at_least=0.95):
    model = MDSC()
    clusters = model.learn_many(values)
    assert model.n_clusters == truth.max() + 1
    assert agreement(clusters, truth) > at_least


def news(model, values, ignoring=()):
    """Learn the points. Gives the (kind, id) of each cluster event that they raise."""
    model.take_events()
    model.learn_many(values)
    events = [event for event in model.take_events() if isinstance(event, ClusterEvent)]
    found = [(event.type.removeprefix("cluster."), event.cluster.id) for event in events]
    return [each for each in found if each[0] not in ignoring]
