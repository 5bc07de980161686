"""One model: a chain of stages, with its settings, the names of its features and its event log."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from driftnest.core.cluster.registry import LIVE
from driftnest.core.compiled import I64, overriding
from driftnest.core.errors import DriftnestError
from driftnest.core.explain.catalog import CatalogView
from driftnest.core.explain.event_log import EventLog
from driftnest.core.interface.batch import (
    MAX_FEATURES,
    WRONG_LENGTH,
    Batch,
    Labels,
    as_moment,
)
from driftnest.core.interface.events import CatalogUpdate, DriftEvent, FeatureChange, ModelEvent, Moment
from driftnest.core.interface.stage import Stage
from driftnest.core.model.chain import HAS_EVENTS, HAS_NEW_FEATURES, NEXT_MODEL, Chain, chain_class, feed
from driftnest.core.settings import ModelSettings

_FULL_LOG, _BRIEF_LOG = 600, 8  # events kept
_OBJECT_BYTES = 100


class Model:
    """A brief model is one of many, and keeps less of its past."""

    def __init__(self, settings: ModelSettings, brief: bool = False) -> None:
        self.settings, self.brief = settings, brief
        self.names: list[str] = []
        self.tuned: dict[str, float] = {}  # the parameters that `tune` has set
        self.chain: Chain = _template(settings.engine).copy()
        self.event_log = EventLog(_BRIEF_LOG if brief else _FULL_LOG)

    def configure(self, settings: ModelSettings) -> None:
        """Use these settings from the next point on."""
        self.settings = settings
        if self.names:
            self.chain.history.brief = self.brief
            for stage in self._stages("configure"):
                stage.configure(settings, self.names)

    def parameters(self) -> dict[str, float]:
        """Every tuned number, by a dotted name such as `scaler.parameters.growth`."""
        buffer = self.chain.buffer
        return {
            name: location.view(buffer).item()
            for name, location in self.chain.layout.table.parameters.items()
        }

    def tune(self, values: Mapping[str, float]) -> None:
        """Replace some of `parameters`, for a trial or an ablation. Nothing is compiled."""
        locations = self.chain.layout.table.parameters
        if unknown := values.keys() - locations.keys():
            raise DriftnestError(
                f"There is no parameter {min(unknown)!r}. Choose from {', '.join(locations)}."
            )
        for name, value in values.items():
            cell = locations[name].view(self.chain.buffer)
            cell[...] = value
            self.tuned[name] = cell.item()

    def size(self) -> int:
        """About how many bytes of memory it holds."""
        objects = len(self.names) + 4 * len(self.event_log.entries) + 25
        return self.chain.layout.length + _OBJECT_BYTES * objects

    def refusal(self, status: int, width: int) -> str:
        """Why a point of `width` values was refused with this status."""
        if status == WRONG_LENGTH:
            length = self.chain.features.array_length
            return (
                f"The point has {width} values, but this model's first array had {length}. "
                "Send the same length, with null for a missing value."
            )
        return (
            f"The point would take the model past {MAX_FEATURES} features. "
            "Check that feature names do not vary, or name the ones to use in the features setting."
        )

    def catalog(self) -> CatalogView:
        return CatalogView(self.chain.catalog, self.names)

    def add_features(self, names: Sequence[str], at: Moment) -> list[ModelEvent]:
        """Take on the features in `names` that are new. Those after the first point are reported."""
        known = set(self.names)
        joined = [name for name in dict.fromkeys(names) if name not in known]
        self.names = self.names + joined
        self.chain.resize(feature=len(self.names))
        for stage in self._stages("add_features"):
            stage.add_features(len(known))
        self.configure(self.settings)
        return self.log([_joined(name, at) for name in joined] if known else [])

    def drop_features(self, features: list[int]) -> None:
        for stage in self._stages("drop_features"):
            stage.drop_features(features)

    def take_events(self, at: Moment) -> list[ModelEvent]:
        """Report what the last point raised, and give the chain the room it asked for."""
        events = [
            event for stage in self._stages("take_events") for event in stage.take_events(self.names, at)
        ]
        self.chain.grow()
        return self.log(events)

    def retire(self, at: Moment) -> list[ModelEvent]:
        """End every live cluster, because the model is being dropped."""
        registry = self.chain.registry
        for slot in np.flatnonzero(registry.states == LIVE).tolist():
            registry.retire(slot)
        return self.take_events(at)

    def report_silence(self, event: DriftEvent) -> list[ModelEvent]:
        """Log that the model's key fell silent or is back, so that it is not told again as an outage."""
        if event.type == "data.restored" and event.at.time is not None:
            self.chain.outages.told_until = event.at.time
        return self.log([event])

    def log(self, events: list[ModelEvent]) -> list[ModelEvent]:
        for item in events:
            if not isinstance(item, CatalogUpdate):
                self.event_log.add(item)
        return events

    def _stages(self, hook: str) -> Iterator[Stage]:
        """Those that override a hook. Each is looked up in its turn, since a hook may move the buffer."""
        return (getattr(self.chain, name) for name in overriding(self.chain.header, hook))


def label(
    model_of: Callable[[int], Model],
    addresses: I64,
    indexes: I64,
    batch: Batch,
    labels: Labels,
    points: I64,
    learning: bool,
) -> Iterator[tuple[int, list[ModelEvent]]]:
    """Fill `labels` for `points`, in that order, and yield each point's events.

    Point i belongs to `model_of(indexes[i])`. `addresses` holds where each model's chain is, or 0.
    """
    done = 0
    while done < len(points):
        index = indexes.item(points[done])
        chain = model_of(index).chain
        addresses[index] = chain.address
        why, done = feed(chain, addresses, indexes, batch.rows, labels, points, done, learning)
        if why == NEXT_MODEL:
            continue
        point = points.item(done)
        index, at = indexes.item(point), moment_of(batch, point)
        model = model_of(index)
        events = (
            model.add_features(batch.names_of(point), at)
            if why == HAS_NEW_FEATURES
            else model.take_events(at)
        )
        addresses[index] = model.chain.address
        if events:
            yield point, events
        done += why == HAS_EVENTS


def moment_of(batch: Batch, point: int) -> Moment:
    return as_moment(batch.rows.offsets[point], batch.rows.times[point])


@functools.cache
def _template(engine: str) -> Chain:
    return chain_class(engine)()


def _joined(name: str, at: Moment) -> DriftEvent:
    return DriftEvent(
        type="data.joined",
        at=at,
        summary=f"A new feature, {name}, has joined the model.",
        episode=at.offset,
        since=at,
        causes=("new_feature",),
        features=(FeatureChange(name, None, None),),
        feature=name,
    )
