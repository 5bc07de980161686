"""Reads the roster in the user's units: what each id means, and the events of its life."""

import numpy as np

from driftnest.core import roster as codes
from driftnest.core.compiled import F64
from driftnest.core.descriptions import describe
from driftnest.core.events import (
    CatalogUpdate,
    Cluster,
    ClusterEvent,
    ClusterEventType,
    ClusterState,
    Moment,
    News,
)
from driftnest.core.roster import Roster
from driftnest.core.scaling import Scaler

STATE_NAMES: dict[int, ClusterState] = {codes.LIVE: "live", codes.EXPIRED: "expired", codes.MERGED: "merged"}
_EVENTS: dict[int, tuple[ClusterEventType, str]] = {
    codes.CREATED: ("cluster.created", "appeared"),
    codes.MOVED: ("cluster.moved", "has moved by its own width"),
    codes.ABSORBED: ("cluster.merged", "absorbed cluster {other}"),
    codes.SPLIT: ("cluster.split", "split off from cluster {other}"),
    codes.ENDED: ("cluster.expired", "is no longer seen"),
    codes.RETURNED: ("cluster.returned", "is back"),
}


class Catalog:
    """A view of a roster, good until the model's next point."""

    def __init__(self, roster: Roster, scaler: Scaler, names: list[str]) -> None:
        self._roster, self._scaler, self._names = roster, scaler, names
        self._ids = roster.ids
        # Digits beyond a hundred-thousandth of a feature's scale are noise.
        self._tens = 10 ** np.clip(np.ceil(np.log10(scaler.gain)) + 5, 0, 300)

    def clusters(self) -> list[Cluster]:
        """Every live or remembered cluster, by id."""
        found = map(self._cluster, np.flatnonzero(self._roster.states).tolist())
        return sorted(found, key=lambda cluster: cluster.id)

    def take_news(self, at: Moment) -> list[News]:
        """Events for the roster's notices, then a catalog update for each cluster they touch."""
        roster = self._roster
        notices = roster.notices.reshape(-1, 3)[: roster.notice_count].tolist()
        roster.notice_count = 0
        touched = [slot for _, slot, _ in notices]
        touched += [other for kind, _, other in notices if kind == codes.ABSORBED]
        clusters = {slot: self._cluster(slot) for slot in dict.fromkeys(touched)}
        news: list[News] = [
            self._event(kind, clusters[slot], other, at) for kind, slot, other in notices if kind in _EVENTS
        ]
        return news + [CatalogUpdate(at, cluster) for cluster in clusters.values()]

    def _event(self, kind: int, cluster: Cluster, other: int, at: Moment) -> ClusterEvent:
        event_type, deed = _EVENTS[kind]
        related = (int(self._ids[other]),) if other != codes.NO_CLUSTER else ()
        deed = deed.format(other=self._ids[other])
        return ClusterEvent(
            event_type, at, f"Cluster {cluster.id} ({cluster.description}) {deed}.", cluster, related
        )

    def _cluster(self, slot: int) -> Cluster:
        roster = self._roster
        state = STATE_NAMES[roster.states[slot]]
        return Cluster(
            id=int(self._ids[slot]),
            state=state,
            centre=self._by_name(self._scaler.to_user(roster.centres[slot])),
            spread=self._by_name(self._scaler.lengths_to_user(roster.spreads[slot])),
            size=round(float(roster.sizes[slot])),
            description=describe(roster, slot, self._names),
            merged_into=int(roster.merged_into[slot]) if state == "merged" else None,
        )

    def _by_name(self, values: F64) -> dict[str, float | None]:
        pairs = zip(self._names, (np.rint(values * self._tens) / self._tens).tolist(), strict=True)
        return {name: value if value == value else None for name, value in pairs}
