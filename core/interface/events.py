"""What a model has to tell, in the user's units."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

ClusterEventType = Literal[
    "cluster.created",
    "cluster.moved",
    "cluster.merged",
    "cluster.split",
    "cluster.expired",
    "cluster.returned",
]
DriftEventType = Literal[
    "drift.suspected",
    "drift.temporary",
    "drift.sustained",
    "data.gap",
    "data.stuck",
    "data.restored",
    "data.joined",
    "data.overflow",
]
Severity = Literal["low", "medium", "high"]
ClusterState = Literal["live", "expired", "merged"]


class Moment(NamedTuple):
    """A point's place in its stream. `time` is in microseconds since 1970 UTC."""

    offset: int
    time: int | None


@dataclass(frozen=True, slots=True)
class Cluster:
    """What an id means now. A feature the cluster has never seen is None."""

    id: int
    state: ClusterState
    centre: dict[str, float | None]
    spread: dict[str, float | None]  # standard deviations
    size: int  # points in a period
    description: str
    merged_into: int | None


@dataclass(frozen=True, slots=True)
class ClusterEvent:
    type: ClusterEventType
    at: Moment
    summary: str
    cluster: Cluster
    related: tuple[int, ...]  # ids merged into it, or that it split from


@dataclass(frozen=True, slots=True)
class CatalogUpdate:
    at: Moment
    cluster: Cluster


class FeatureChange(NamedTuple):
    name: str
    before: float | None
    after: float | None


class ClusterChange(NamedTuple):
    cluster: int
    change: Literal["gained", "lost", "moved"]
    share_before: float
    share_after: float


@dataclass(frozen=True, slots=True, kw_only=True)
class DriftEvent:
    """A step in an episode of drift, or in a gap in the data.

    `episode` is the offset of the point that opened it, or the next free number if that record has opened
    another. With `subject`, it names the episode in its model.
    """

    type: DriftEventType
    at: Moment
    summary: str
    episode: int
    since: Moment
    causes: tuple[str, ...]
    severity: Severity = "low"
    clusters: tuple[ClusterChange, ...] = ()
    features: tuple[FeatureChange, ...] = ()  # the most changed first
    neighbours: tuple[FeatureChange, ...] = ()  # the same features, at the median of the other keys
    feature: str | None = None  # data events: which feature, or None for the whole key
    reverts: int | None = None  # the earlier sustained episode that this one undoes

    @property
    def subject(self) -> tuple[str, str | None]:
        return subject_of(self.type, self.feature, self.episode >= self.at.offset)


def subject_of(event_type: str, feature: str | None, opens: bool) -> tuple[str, str | None]:
    """What an event's episode is about. A `data.stuck` that `opens` none is a step in a drift's."""
    in_drift = event_type.startswith("drift.") or (event_type == "data.stuck" and not opens)
    return ("drift", None) if in_drift else ("data", feature)


Event = ClusterEvent | DriftEvent
ModelEvent = ClusterEvent | DriftEvent | CatalogUpdate
