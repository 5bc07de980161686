"""Reads the registry in the user's units: what each id means, and the events of its life."""

from collections.abc import Sequence

import numpy as np

from driftnest.core.cluster import registry as codes
from driftnest.core.cluster.registry import ClusterRegistry
from driftnest.core.compiled import F64, kernel, link
from driftnest.core.explain.descriptions import ClusterDescriber
from driftnest.core.explain.precision import EXACT, rounded
from driftnest.core.interface.events import (
    CatalogUpdate,
    Cluster,
    ClusterEvent,
    ClusterEventType,
    ClusterState,
    ModelEvent,
    Moment,
)
from driftnest.core.interface.feature_names import FeatureNames
from driftnest.core.interface.stage import Stage
from driftnest.core.preprocess.event_time import EventTimeTracker
from driftnest.core.preprocess.scaling import Scaler

STATE_NAMES: dict[int, ClusterState] = {codes.LIVE: "live", codes.EXPIRED: "expired", codes.MERGED: "merged"}
_EVENTS: dict[int, tuple[ClusterEventType, str]] = {
    codes.CREATED: ("cluster.created", "appeared"),
    codes.MOVED: ("cluster.moved", "has moved by its own width"),
    codes.ABSORBED: ("cluster.merged", "absorbed cluster {other}"),
    codes.SPLIT: ("cluster.split", "split off from cluster {other}"),
    codes.ENDED: ("cluster.expired", "is no longer seen"),
    codes.RETURNED: ("cluster.returned", "is back"),
}


class Catalog(Stage):
    """Counts each cluster's points, and words the registry's notices."""

    unlisted: bool = False  # whether this stream's catalog has yet to hear of the clusters
    describer: ClusterDescriber = link()
    event_time: EventTimeTracker = link()
    scaler: Scaler = link()
    registry: ClusterRegistry = link()

    def restart_stream(self) -> None:
        self.unlisted = True

    @kernel
    def prepare(self) -> None:
        for slot in range(len(self.registry.states) if self.unlisted else 0):
            if self.registry.states[slot] != codes.FREE:
                self.registry.notify(codes.REFRESHED, slot, codes.NO_CLUSTER)
        self.unlisted = False

    @kernel
    def learn(self) -> None:
        if self.point.scaled and not self.point.frozen:
            self.registry.count(max(self.point.slot, codes.NO_CLUSTER), self.event_time.hour_of_day())

    @kernel
    def close_period(self, verdict: int) -> None:
        self.registry.review()

    def take_events(self, names: FeatureNames, at: Moment) -> Sequence[ModelEvent]:
        return CatalogView(self, names).take_events(at) if self.registry.notice_count else ()


class CatalogView:
    """The clusters in the user's units, good until the model's next point."""

    def __init__(self, catalog: Catalog, names: FeatureNames) -> None:
        self._registry, self._scaler, self._names = catalog.registry, catalog.scaler, names
        self._ids, self._describer = self._registry.ids, catalog.describer

    def describe(self, slot: int) -> str:
        return self._describer.describe([slot], self._names)[0]

    def clusters(self) -> list[Cluster]:
        """Every live or remembered cluster, by id."""
        found = self._clusters(np.flatnonzero(self._registry.states).tolist()).values()
        return sorted(found, key=lambda cluster: cluster.id)

    def take_events(self, at: Moment) -> list[ModelEvent]:
        """Events for the registry's notices, then a catalog update for each cluster they touch."""
        registry = self._registry
        notices = registry.notices.reshape(-1, 3)[: registry.notice_count].tolist()
        registry.notice_count = 0
        touched = [slot for _, slot, _ in notices]
        touched += [other for kind, _, other in notices if kind == codes.ABSORBED]
        clusters = self._clusters(list(dict.fromkeys(touched)))
        events: list[ModelEvent] = [
            self._event(kind, clusters[slot], other, at) for kind, slot, other in notices if kind in _EVENTS
        ]
        return events + [CatalogUpdate(at, cluster) for cluster in clusters.values()]

    def _event(self, kind: int, cluster: Cluster, other: int, at: Moment) -> ClusterEvent:
        event_type, verb = _EVENTS[kind]
        related = (int(self._ids[other]),) if other != codes.NO_CLUSTER else ()
        verb = verb.format(other=self._ids[other])
        return ClusterEvent(
            event_type, at, f"Cluster {cluster.id} ({cluster.description}) {verb}.", cluster, related
        )

    def _clusters(self, slots: list[int]) -> dict[int, Cluster]:
        descriptions = self._describer.describe(slots, self._names)
        return dict(zip(slots, map(self._cluster, slots, descriptions), strict=True))

    def _cluster(self, slot: int, description: str) -> Cluster:
        registry = self._registry
        state = STATE_NAMES[registry.states[slot]]
        centre, spread = self._names.profile(
            self._rounded(self._scaler.to_user(registry.centres[slot])),
            self._rounded(self._scaler.lengths_to_user(registry.spreads[slot])),
        )
        return Cluster(
            id=int(self._ids[slot]),
            state=state,
            centre=centre,
            spread=spread,
            size=round(float(registry.sizes[slot])),
            description=description,
            merged_into=int(registry.merged_into[slot]) if state == "merged" else None,
        )

    def _rounded(self, values: F64) -> F64:
        return rounded(values, self._scaler.gain, EXACT)
