"""Cluster events, drift events and catalog entries on the wire."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NotRequired, TypedDict, cast

import orjson

from driftnest.core.interface import events
from driftnest.core.interface.events import ClusterEventType, ClusterState, DriftEventType, Severity
from driftnest.schemas.times import format_time

Stream = Literal["assignments", "clusters", "drift", "catalog", "dead-letters"]
ByFeature = dict[str, float | None]
Names = Mapping[int, str]  # what an operator calls a model's clusters, by id
_NO_NAMES: Names = {}


class Origin(TypedDict):
    model: Annotated[str, "topic/partition, or topic/partition/key."]
    generation: Annotated[int, "Rises when the model is started afresh."]
    offset: Annotated[int, "Of the point that raised this."]
    time: Annotated[str | None, "Of that point: ISO 8601, UTC."]


class Event(Origin):
    event_id: Annotated[str, "Unique, and the same after any recovery."]
    summary: Annotated[str, "One sentence for a person on call."]


class Profile(TypedDict):
    cluster: Annotated[int, "Never given to another cluster in this model's generation."]
    centre: Annotated[ByFeature, "In your units; null for a feature the cluster has not seen."]
    spread: Annotated[ByFeature, "Standard deviations, in your units."]
    size: Annotated[int, "Points in a period."]
    description: Annotated[str, "What sets the cluster apart from the others."]
    name: NotRequired[Annotated[str, "If `driftnest name` has given it one."]]


class ClusterEvent(Event, Profile):
    """A step in the life of a cluster."""

    type: ClusterEventType
    related: Annotated[list[int], "The ids it absorbed, or split from."]


class CatalogEntry(Origin, Profile):
    """What a cluster id means, as of an offset. Its key is model/generation/cluster."""

    state: ClusterState
    merged_into: Annotated[int | None, "The id that absorbed it, while its state is merged."]


class FeatureChange(TypedDict):
    name: str
    before: float | None
    after: float | None


class ClusterChange(TypedDict):
    cluster: int
    change: Literal["gained", "lost", "moved"]
    share_before: float
    share_after: float
    name: NotRequired[str]


class DriftEvent(Event):
    """A step in an episode of drift, or in a gap in the data."""

    type: DriftEventType
    episode: Annotated[str, "Shared by a suspicion and its verdict, or by a gap and its end."]
    since_offset: Annotated[int, "Where the change or the gap began."]
    since_time: Annotated[str | None, "When it began: ISO 8601, UTC."]
    causes: Annotated[list[str], "The kinds of change that were seen."]
    severity: NotRequired[Annotated[Severity, "From the size of the change. Earlier releases sent none."]]
    clusters: Annotated[list[ClusterChange], "The clusters that gained, lost or moved."]
    features: Annotated[list[FeatureChange], "The most changed first, in your units."]
    neighbours: NotRequired[
        Annotated[
            list[FeatureChange], "With `compare-keys`: the same features at the median of the other keys."
        ]
    ]
    feature: NotRequired[Annotated[str | None, "Data events: the feature, or null for the whole key."]]
    reverts: NotRequired[Annotated[str, "The earlier sustained episode that this one undoes."]]


@dataclass(frozen=True, slots=True)
class Message:
    """An event or catalog entry, ready for a topic or a file."""

    stream: Stream
    key: bytes | None
    body: Any  # a ClusterEvent, DriftEvent or CatalogEntry

    @property
    def value(self) -> bytes:
        return orjson.dumps(self.body, option=orjson.OPT_SERIALIZE_NUMPY)

    def headers(self, app: str) -> list[tuple[str, bytes]]:
        """CloudEvents' binary mode, for events."""
        headers = {"content-type": "application/json"}
        if self.stream != "catalog":
            headers |= {
                "ce_specversion": "1.0",
                "ce_id": self.body["event_id"],
                "ce_source": f"/driftnest/{app}",
                "ce_type": self.body["type"],
                # CloudEvents allows no control characters in an attribute.
                "ce_subject": "".join(
                    each if each.isprintable() else "\ufffd" for each in self.body["model"]
                ),
                "ce_time": self.body["time"],
            }
        return [(name, value.encode()) for name, value in headers.items() if value is not None]


def encode_event(
    event: events.ModelEvent,
    model: str,
    generation: int,
    key: bytes | None,
    rank: int,
    names: Names = _NO_NAMES,
) -> Message:
    """`rank` tells apart the events that one point raised."""
    origin = Origin(
        model=model, generation=generation, offset=event.at.offset, time=format_time(event.at.time)
    )
    if isinstance(event, events.CatalogUpdate):
        cluster = event.cluster
        entry = CatalogEntry(
            **origin, **profile(cluster, names), state=cluster.state, merged_into=cluster.merged_into
        )
        return Message("catalog", f"{model}/{generation}/{cluster.id}".encode(), entry)
    common = Event(
        event_id=_digest(model, generation, event.at.offset, rank),
        **origin,
        summary=with_names(event.summary, names),
    )
    if isinstance(event, events.ClusterEvent):
        body = ClusterEvent(
            type=event.type, **common, **profile(event.cluster, names), related=list(event.related)
        )
        return Message("clusters", key, body)
    drift = DriftEvent(
        type=event.type,
        **common,
        episode=episode_id(model, generation, *event.subject, event.episode),
        since_offset=event.since.offset,
        since_time=format_time(event.since.time),
        causes=list(event.causes),
        severity=event.severity,
        clusters=[
            cast(ClusterChange, change._asdict() | _name_of(change.cluster, names))
            for change in event.clusters
        ],
        features=[cast(FeatureChange, change._asdict()) for change in event.features],
    )
    if event.neighbours:
        drift["neighbours"] = [cast(FeatureChange, change._asdict()) for change in event.neighbours]
    if event.type.startswith("data."):
        drift["feature"] = event.feature
    if event.reverts is not None:
        drift["reverts"] = episode_id(model, generation, *event.subject, event.reverts)
    return Message("drift", key, drift)


def episode_id(model: str, generation: int, family: str, feature: str | None, episode: int) -> str:
    """`family` is "drift" or "data", and `episode` is the offset that opened it."""
    return _digest(model, generation, family, feature, episode)


def with_names(summary: str, names: Names) -> str:
    """A sentence, with each cluster's name after its id."""

    def named(mention: re.Match[str]) -> str:
        return f'{mention[0]} "{name}"' if (name := names.get(int(mention[1]))) else mention[0]

    return re.sub(r"\b[Cc]luster (\d{1,18})\b", named, summary) if names else summary


def profile(cluster: events.Cluster, names: Names) -> Profile:
    return Profile(
        cluster=cluster.id,
        centre=cluster.centre,
        spread=cluster.spread,
        size=cluster.size,
        description=cluster.description,
        **_name_of(cluster.id, names),
    )


def _name_of(cluster: int, names: Names) -> Any:
    return {"name": names[cluster]} if cluster in names else {}


def _digest(*parts: Any) -> str:
    return hashlib.blake2b(orjson.dumps(parts, option=orjson.OPT_SERIALIZE_NUMPY), digest_size=12).hexdigest()
