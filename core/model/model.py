"""One model: a chain of stages, with its settings, the names of its features and its event log."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from driftnest.core.cluster.registry import LIVE
from driftnest.core.compiled import I64, overriding
from driftnest.core.errors import DriftnestError
from driftnest.core.explain.catalog import CatalogView
from driftnest.core.explain.event_log import EventLog, LogEntry
from driftnest.core.interface.batch import (
    MAX_FEATURES,
    WRONG_LENGTH,
    Batch,
    Labels,
    as_moment,
)
from driftnest.core.interface.categories import Words
from driftnest.core.interface.encodings import SINE
from driftnest.core.interface.events import CatalogUpdate, DriftEvent, FeatureChange, ModelEvent, Moment
from driftnest.core.interface.feature_names import FeatureNames
from driftnest.core.interface.stage import Stage
from driftnest.core.model.chain import HAS_EVENTS, HAS_NEW_FEATURES, NEXT_MODEL, Chain, chain_class, feed
from driftnest.core.preprocess.kinds import ROLES, declared_roles, with_inputs
from driftnest.core.settings import ModelSettings

_FULL_LOG, _BRIEF_LOG = 600, 8  # events kept
_OBJECT_BYTES = 100


class Model:
    """A brief model is one of many, and keeps less of its past."""

    def __init__(self, settings: ModelSettings, brief: bool = False) -> None:
        self.settings, self.brief = settings, brief
        self.names = FeatureNames()
        self.tuned: dict[str, float] = {}  # the parameters that `tune` has set
        self.chain: Chain = _template(settings.engine).copy()
        self.event_log = EventLog(_BRIEF_LOG if brief else _FULL_LOG)

    def configure(self, settings: ModelSettings) -> None:
        """Use these settings from the next point on."""
        self.settings = settings
        if self.names:
            self.chain.history.brief, self.chain.point.frozen = self.brief, settings.freeze
            for stage in self._stages("configure"):
                stage.configure(settings, self.names)

    def restart_stream(self) -> None:
        """Go on with another stream, whose offsets and times have nothing to do with those so far."""
        self.chain.next_offset, self.event_log = 0, EventLog(self.event_log.capacity)
        for stage in self._stages("restart_stream"):
            stage.restart_stream()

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

    def revise_features(self, inputs: Sequence[str], words: Words, at: Moment) -> list[ModelEvent]:
        """Do one thing that a point with these inputs waits for. It is then gathered again."""
        names, encoder = self.names, self.chain.encoder
        if not names and not self.tuned and self.chain.next_offset == 0:
            begun = _begin(_Beginning(self.settings, self.brief, tuple(dict.fromkeys(inputs))))
            self.names, self.chain = begun.names, begun.chain.copy()
            return []
        known = set(names.inputs)
        if joined := [name for name in dict.fromkeys(inputs) if name not in known]:
            self.add_inputs(joined)
            return self.log([_joined(name, at) for name in joined] if known else [])
        roles = {feature: role for feature in range(len(names)) if (role := names.role(feature)) < SINE}
        wanted = roles | encoder.evidence.conclude() | declared_roles(self.settings, names)
        encoder.stale = False
        if wanted != roles:
            return self._start_again(wanted, at)
        self._extend(encoder.revised(names, words))
        self.chain.encoder.log_notes(self.names)
        return []

    def add_inputs(self, inputs: Sequence[str]) -> None:
        first, kind_of = len(self.names), self.settings.kind_of
        self._extend(with_inputs(self.names, {name: ROLES[kind_of(name) or "number"] for name in inputs}))
        for feature, name in enumerate(inputs, first):
            if not kind_of(name):
                self.chain.encoder.evidence.begin(feature, name)

    def _start_again(self, roles: dict[int, int], at: Moment) -> list[ModelEvent]:
        """With inputs of other kinds, all that was learned is void. Its ids are not used again."""
        earlier, names = self.chain, self.names
        changed = [names[feature] for feature, role in roles.items() if role != names.role(feature)]
        events = self.retire(at) + self.log(
            [_ended(each, at) for each in self.event_log.open.values() if each.subject != ("data", None)]
        )
        self.names, self.chain = FeatureNames(), _template(self.settings.engine).copy()
        self.tune(self.tuned)
        self._extend(with_inputs(self.names, {names[feature]: role for feature, role in roles.items()}))
        chain = self.chain
        chain.next_offset, chain.registry.next_id = earlier.next_offset, earlier.registry.next_id
        chain.features.array_length = earlier.features.array_length
        chain.encoder.inherit(earlier.encoder, [*roles])
        chain.encoder.log_notes(self.names)
        return events + self.log(
            [_read_anew(name, self.names, at) for name in changed if earlier.scaler.ready]
        )

    def _extend(self, names: FeatureNames) -> None:
        first, self.names = len(self.names), names
        if len(names) > first:
            self.chain.resize(feature=len(names))
            for stage in self._stages("add_features"):
                stage.add_features(first)
        self.configure(self.settings)

    def notes(self) -> list[str]:
        """The kinds and sentinels that were taken unasked."""
        return self.chain.encoder.notes(self.names)

    def drop_features(self, features: list[int]) -> None:
        features = [each for each in range(len(self.names)) if self.names.source(each) in features]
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

    def _stages(self, hook: str) -> list[Stage]:
        """Those that override a hook."""
        return [getattr(self.chain, name) for name in overriding(self.chain.header, hook)]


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
            model.revise_features(batch.names_of(point), batch.words, at)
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


@dataclasses.dataclass(frozen=True)
class _Beginning:
    settings: ModelSettings = dataclasses.field(hash=False)
    brief: bool
    inputs: tuple[str, ...]


@functools.lru_cache(maxsize=4)
def _begin(beginning: _Beginning) -> Model:
    """A blank model with its first features. A topic's keys mostly begin alike, so each copies this."""
    model = Model(beginning.settings, beginning.brief)
    model.add_inputs(beginning.inputs)
    return model


def _ended(opener: LogEntry, at: Moment) -> DriftEvent:
    family, feature = opener.subject
    assert opener.episode is not None and opener.since_offset is not None
    return DriftEvent(
        type="drift.temporary" if family == "drift" else "data.restored",
        at=at,
        summary="This is no longer followed, since the model starts again with a feature of another kind.",
        episode=opener.episode,
        since=Moment(opener.since_offset, opener.since_time),
        causes=("feature_kind",),
        feature=feature,
    )


def _read_anew(name: str, names: FeatureNames, at: Moment) -> DriftEvent:
    kind = next(kind for kind, role in ROLES.items() if role == names.role(names.index(name)))
    summary = f"{name} is now read as a{'n' * (kind == 'angle')} {kind}, so the model starts again."
    return dataclasses.replace(_joined(name, at), summary=summary, causes=("feature_kind",))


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
