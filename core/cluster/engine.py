"""The stage that clusters. Each engine is a subclass, named `ENGINE` in a folder beside this file.

An engine sees one scaled point at a time, in which NaN is a missing value. It gets cluster ids from
the registry, and keeps each live cluster's centre, spread and size there, at the latest at each period's end.
"""

from driftnest.core.cluster.registry import NO_CLUSTER, ClusterRegistry
from driftnest.core.compiled import F32, kernel, link
from driftnest.core.interface.feature_names import FeatureNames
from driftnest.core.interface.stage import Stage
from driftnest.core.interface.stored import StoredFields
from driftnest.core.preprocess.event_time import EventTimeTracker
from driftnest.core.preprocess.scaling import Scaler
from driftnest.core.settings import ModelSettings


class Engine(Stage):
    horizon: float = 4.0  # periods that an unused cluster lives
    event_time: EventTimeTracker = link()
    scaler: Scaler = link()
    registry: ClusterRegistry = link()

    def configure(self, settings: ModelSettings, names: FeatureNames) -> None:
        self.horizon = settings.horizon

    def learn_one(self, row: F32, complete: bool) -> int:
        """Label a point, then learn it. Gives a slot, NO_CLUSTER or NOT_READY, and sets `point.score`.

        `complete` is False if the row has a NaN. It always has at least one value.
        """
        raise NotImplementedError

    def predict_one(self, row: F32, complete: bool) -> int:
        """Label a point as `learn_one` would, and change nothing that a later label depends on."""
        raise NotImplementedError

    @kernel
    def learn(self) -> None:
        point = self.point
        if point.frozen:
            self.predict()
        elif point.scaled:
            self.label(self.learn_one(point.row, point.complete))
        # The points that gave the first scale are learned now, but keep their `warming_up` label.
        for held in range(self.scaler.released):
            unusable = self.scaler.transform(self.scaler.sample[held], point.row)
            if unusable < len(point.row):
                self.learn_one(point.row, unusable == 0)

    @kernel
    def predict(self) -> None:
        if self.point.scaled:
            self.label(self.predict_one(self.point.row, self.point.complete))

    @kernel
    def label(self, slot: int) -> None:
        self.point.slot, self.point.cluster = slot, self.registry.ids[max(slot, NO_CLUSTER)]

    def migrate(self, stored: StoredFields) -> None:
        stored.fill(self)
        stored.drop(
            "engine.score", "engine.grain"
        )  # the last point's score, and a copy of the scaler's steps
