"""Reads the registry in the user's units: what each id means, and the events of its life."""

from collections.abc import Sequence

import numpy as np

from driftnest.core.cluster import registry as codes
from driftnest.core.cluster.registry import ClusterRegistry
from driftnest.core.compiled import F64, I64, kernel, link
from driftnest.core.explain.descriptions import FINDINGS, ClusterDescriber, in_words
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
    codes.ABSORBED: ("cluster.merged", "absorbed cluster {}"),
    codes.SPLIT: ("cluster.split", "split off from cluster {}"),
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

    @kernel
    def read(self, slots: I64) -> tuple[I64, F64]:
        """For each slot: id, state, heir, size and what its description says; and centre and spread."""
        registry, scaler = self.registry, self.scaler
        facts = np.zeros((len(slots), 4 + FINDINGS), np.int64)
        profiles, traits = np.empty((len(slots), 2, len(scaler.gain))), self.describer.find_traits(slots)
        for row, slot in enumerate(slots):
            facts[row, 0], facts[row, 1] = registry.ids[slot], registry.states[slot]
            facts[row, 2], facts[row, 3] = registry.merged_into[slot], np.rint(registry.sizes[slot])
            self.describer.study(slot, traits, facts[row, 4:])
            for feature, gain in enumerate(scaler.gain):
                centre = registry.centres[slot, feature] / gain + scaler.origin[feature]
                profiles[row, 0, feature] = rounded(centre, gain, EXACT)
                profiles[row, 1, feature] = rounded(registry.spreads[slot, feature] / gain, gain, EXACT)
        return facts, profiles

    def take_events(self, names: FeatureNames, at: Moment) -> Sequence[ModelEvent]:
        return CatalogView(self, names).take_events(at) if self.registry.notice_count else ()


class CatalogView:
    """The clusters in the user's units, good until the model's next point."""

    def __init__(self, catalog: Catalog, names: FeatureNames) -> None:
        self._catalog, self._registry, self._names = catalog, catalog.registry, names

    def describe(self, slot: int) -> str:
        return self._clusters([slot])[slot].description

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
        related = (self._registry.ids.item(other),) if other != codes.NO_CLUSTER else ()
        summary = f"Cluster {cluster.id} ({cluster.description}) {verb.format(*related)}."
        return ClusterEvent(event_type, at, summary, cluster, related)

    def _clusters(self, slots: list[int]) -> dict[int, Cluster]:
        facts, profiles = self._catalog.read(np.array(slots, np.int64))
        return {slot: self._cluster(facts[row].tolist(), profiles[row]) for row, slot in enumerate(slots)}

    def _cluster(self, facts: list[int], profile: F64) -> Cluster:
        (cluster_id, state, heir, size, *findings), centre = facts, profile[0]
        return Cluster(
            cluster_id,
            STATE_NAMES[state],
            *self._names.profile(centre, profile[1]),
            size,
            in_words(findings, self._names, centre),
            heir if state == codes.MERGED else None,
        )
