"""Simulated streams, and what MDSC makes of them."""

import functools
import inspect

import numpy as np

from driftnest.core import MDSC
from driftnest.core.interface.events import ClusterEvent
from driftnest.core.measures import measure

A, B, C, D = [0, 0], [10, 0], [0, 10], [10, 10]


def on_most_seeds(rate=0.9, seeds=30):
    """Run a test with each seed's `random`. It must hold on this share of them."""

    def decorate(test):
        @functools.wraps(test)
        def repeated(**arguments):
            failures = {}
            for seed in range(seeds):
                try:
                    test(np.random.default_rng(seed), **arguments)
                except AssertionError as error:
                    failures[seed] = str(error).partition("\n")[0]
            assert seeds - len(failures) >= rate * seeds, failures

        signature = inspect.signature(test)
        repeated.__signature__ = signature.replace(parameters=list(signature.parameters.values())[1:])
        return repeated

    return decorate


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
    found, ari = model.n_clusters, agreement(clusters, truth)
    assert found == truth.max() + 1, f"{found} clusters"
    assert ari > at_least, f"ARI {ari:.2f}"


def news(model, values, ignoring=()):
    """Learn the points. Gives the (kind, id) of each cluster event that they raise."""
    model.take_events()
    model.learn_many(values)
    events = [event for event in model.take_events() if isinstance(event, ClusterEvent)]
    found = [(event.type.removeprefix("cluster."), event.cluster.id) for event in events]
    return [each for each in found if each[0] not in ignoring]
