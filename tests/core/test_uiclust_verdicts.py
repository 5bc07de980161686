"""The UIClust engine under drift verdicts that the test gives."""

import numpy as np
import pytest

from driftnest.core.cluster import registry
from driftnest.core.cluster.period_stats import PeriodStats
from driftnest.core.cluster.registry import ClusterRegistry
from driftnest.core.cluster.uiclust.engine import UiClust
from driftnest.core.compiled import State, kernel, link
from driftnest.core.interface.feature_names import FeatureNames
from driftnest.core.interface.stage import CALM, SUSPECTED, SUSTAINED, TEMPORARY, UNSETTLED
from driftnest.core.settings import ModelSettings

A, B, C, D = [0, 0], [0, 2], [2, 0], [3, 3]
STRIKES = (SUSPECTED, UNSETTLED, SUSTAINED)
KINDS = {
    registry.CREATED: "created",
    registry.MOVED: "moved",
    registry.ABSORBED: "merged",
    registry.SPLIT: "split",
    registry.ENDED: "expired",
    registry.RETURNED: "returned",
}


class Rig(State):
    engine: UiClust
    stats: PeriodStats
    registry: ClusterRegistry = link()


@kernel
def run_period(rig, rows, verdict):
    for index in range(len(rows)):
        point = rig.engine.point
        point.row[:], point.scaled, point.complete = rows[index], True, True
        rig.engine.learn()
        rig.stats.learn()
    rig.engine.close_period(verdict)
    rig.registry.review()
    rig.stats.open_period()


class Trial:
    def __init__(self, centres, clusters=None):
        self.rig, self.random = Rig(feature=2), np.random.default_rng(0)
        self.rig.engine.configure(ModelSettings(engine="uiclust", clusters=clusters), FeatureNames("xy"))
        self.play(centres, *[CALM] * 12)

    def play(self, centres, *verdicts, shares=None):
        """Feed a period for each verdict. Gives the (kind, id) of each cluster event."""
        events, rig = [], self.rig
        for verdict in verdicts:
            chosen = np.array(centres)[self.random.choice(len(centres), 250, p=shares)]
            run_period(rig, self.random.normal(chosen, 0.1).astype(np.float32), verdict)
            rig.engine.take_events([], None)
            names = rig.registry
            notices = names.notices.reshape(-1, 3)[: names.notice_count]
            events += [(KINDS[kind], int(names.ids[slot])) for kind, slot, _ in notices if kind in KINDS]
            names.notice_count = 0
            rig.grow()
        return events

    def ids(self, *points):
        slots = [self.rig.engine.predict_one(np.float32(point), True) for point in points]
        return self.rig.registry.ids[slots].tolist()


def test_drifted_periods_do_not_pull_the_centres():
    trial = Trial([A, B, C])
    before = trial.rig.registry.centres.copy()
    events = trial.play([[0.2, 0.1], B, D], SUSPECTED, UNSETTLED) + trial.play([A, B, C], TEMPORARY)
    assert np.array_equal(trial.rig.registry.centres, before, equal_nan=True)
    assert events + trial.play([A, B, C], *[CALM] * 40) == []


@pytest.mark.parametrize("clusters", [None, 3])
def test_a_cluster_that_jumps_a_little_keeps_its_id(clusters):
    trial = Trial([A, B, C], clusters)
    ids = trial.ids(A, B, C)
    assert trial.play([[0.55, 0], B, C], *STRIKES) == [("moved", ids[0])]
    assert trial.ids([0.55, 0], B, C) == ids


def test_a_cluster_that_goes_and_comes_back_has_its_old_id():
    trial = Trial([A, B, C])
    [a] = trial.ids(A)
    assert trial.play([B, C], *STRIKES) == [("expired", a)]
    assert trial.play([A, B, C], *STRIKES) == [("returned", a)]


def test_a_cluster_splits_and_merges():
    trial = Trial([A, B])
    [a] = trial.ids(A)
    assert trial.play([[-0.25, 0], [0.25, 0], B], *STRIKES)[:2] == [("created", 3), ("split", 3)]
    assert sorted(trial.ids([-0.25, 0], [0.25, 0])) == [a, 3]
    assert [kind for kind, _ in trial.play([A, B], *STRIKES)] == ["merged"]


def test_a_parallel_model_that_drifts_is_trained_again_on_the_last_period():
    trial = Trial([A, B])
    trial.play([A, B, C], SUSPECTED, UNSETTLED)
    assert trial.play([A, B, D], SUSTAINED) == [("created", 3)]
    assert trial.ids(C, D) == [-1, 3]


def test_the_registry_grows_for_many_new_clusters():
    trial, many = Trial([A]), [[2 * x, 2 * y] for x in range(5) for y in range(5)]
    assert len(trial.play(many, *STRIKES)) == 24
    assert sorted(trial.ids(*many)) == list(range(1, 26))


@pytest.mark.parametrize("clusters", [None, 3])
def test_a_stale_model_is_replaced_although_no_drift_is_detected(clusters):
    trial, elsewhere = Trial([A, B, C], clusters), np.array([A, B, C]) + 9
    trial.play(elsewhere, *[CALM] * 5)
    assert sorted(trial.ids(*elsewhere)) == [4, 5, 6]
    assert trial.rig.engine.main.count == 3


def test_a_small_new_cluster_is_created_once_although_no_drift_is_detected():
    trial = Trial([A, B])
    assert trial.play([A, B, D], *[CALM] * 30, shares=[0.5, 0.47, 0.03]) == [("created", 3)]


def test_a_cluster_that_slowly_parts_is_split_although_no_drift_is_detected():
    trial = Trial([A, B])
    for gap in np.linspace(0, 0.5, 25):
        trial.play([[-gap, 0], [gap, 0], B], CALM)
    assert len({*trial.ids([-0.5, 0], [0.5, 0], B)} - {-1}) == 3


def test_an_idle_cluster_expires_after_the_horizon():
    trial = Trial([A, B, C])
    [a] = trial.ids(A)
    assert trial.play([B, C], *[CALM] * 3) == []
    assert trial.play([B, C], CALM) == [("expired", a)]


def test_a_new_number_of_clusters_applies_from_the_next_period():
    trial = Trial([A, B, C, D], clusters=2)
    trial.rig.engine.configure(ModelSettings(engine="uiclust", clusters=4), FeatureNames("xy"))
    trial.play([A, B, C, D], CALM)
    assert len(set(trial.ids(A, B, C, D))) == 4


def test_a_small_model_is_small():
    engine = UiClust(feature=8)
    linked = tuple(f"{name}." for name in engine.header.links)
    own = [each for path, each in engine.layout.locations().items() if not path.startswith(linked)]
    assert sum(each.view(engine.buffer).nbytes for each in own) < 30_000
