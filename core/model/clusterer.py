"""What the library's classes share: one model, called in the manner of River and scikit-learn."""

import functools
import struct
import threading
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from driftnest.core.compiled import F32, F64, I64, U8, kernel, needs_python
from driftnest.core.errors import DriftnestError
from driftnest.core.interface.batch import (
    FIRST_REFUSAL,
    MAX_FEATURES,
    NO_TIME,
    STATUS_NAMES,
    Batch,
    Labels,
    as_moment,
    codes_of,
    positional_names,
)
from driftnest.core.interface.events import CatalogUpdate, Cluster, Event, ModelEvent, Moment
from driftnest.core.model.chain import Chain
from driftnest.core.model.estimator import Estimator
from driftnest.core.model.model import Model, label
from driftnest.core.model.snapshot import dump_model, load_model
from driftnest.core.model.user_input import (
    as_category,
    as_features,
    as_floats,
    as_keywords,
    as_settings,
    as_time,
    as_times,
    column_names,
    holds_times,
)
from driftnest.core.preprocess.features import UNKNOWN_FEATURE
from driftnest.core.settings import EngineName

Point = Mapping[str, float | None] | Sequence[float | None] | F64
Shape = tuple[Any, ...] | int  # of a point: its keys, or its length if it has none
KEPT_EVENTS = 10_000
_INFINITE, _EMPTY = -2, -3


class Assignment(NamedTuple):
    cluster: int | None
    status: str
    outlier_score: float | None
    missing: int
    late: bool


class Assignments(NamedTuple):
    """Those of many points. A status is a place in STATUS_NAMES."""

    clusters: I64
    statuses: U8
    scores: F32
    missing: I64
    late: U8


class _PointBuffer:
    """One point's values and then its names' codes, in an array that the next point can use again."""

    def __init__(self, shape: Shape | None, names: tuple[str, ...] = (), positional: bool = False) -> None:
        self.shape, self.names, self.positional = shape, names, positional
        self.words = np.concatenate([np.zeros(len(names), np.int64), codes_of(names)])
        self.write = functools.partial(struct.Struct(f"{len(names)}d").pack_into, self.words.data, 0)
        self.categories: list[int] = []

    def encoded(self, given: Iterable[Any], words: dict[float, str]) -> list[Any]:
        values = list(given)
        for at in self.categories:
            values[at] = as_category(values[at], words)
        return values


class StreamClusterer(Estimator):
    """Takes the settings of `driftnest run` as keywords. Values are in your own units.

    One point at a time, a cluster is an id or None. In arrays, it is an id or -1.
    Threads may share a model: their calls take turns.
    """

    engine: ClassVar[EngineName]
    labels_: I64  # set by `fit`

    def __init__(self, period: int | str | timedelta = "auto", **settings: Any) -> None:
        self._model = Model(as_settings(self.engine, {"period": period, **settings}))
        self._events: deque[Event] = deque(maxlen=KEPT_EVENTS)
        self._buffer = _PointBuffer(None)
        self._lock = threading.RLock()  # Even `predict` writes to the state, and kernels release the GIL.

    def learn_one(self, x: Point, time: datetime | None = None) -> Assignment:
        """Label a point as the model stands, then learn it."""
        return self._one(x, time, True)

    def predict_one(self, x: Point) -> int | None:
        """The point's cluster. The model does not change."""
        return self._one(x, None, False).cluster

    def learn_many(self, X: ArrayLike, times: ArrayLike | None = None) -> I64:
        """`learn_one` for each row of an array or data frame. Returns the clusters."""
        return self.label_many(X, times).clusters

    def fit_predict(self, X: ArrayLike, y: ArrayLike | None = None, times: ArrayLike | None = None) -> I64:
        """`learn_many`. The second argument is the times if it holds times. Labels are ignored."""
        return self.learn_many(X, y if times is None and holds_times(y) else times)

    def partial_fit(self, X: ArrayLike, y: ArrayLike | None = None, times: ArrayLike | None = None) -> Self:
        self.fit_predict(X, y, times)
        return self

    def fit(self, X: ArrayLike, y: ArrayLike | None = None, times: ArrayLike | None = None) -> Self:
        """Learn these rows in place of all that was learned before."""
        with self._lock:
            fresh = self.clone()  # so that bad input leaves this one as it was
            self.labels_ = fresh.fit_predict(X, y, times)
            self._model, self._events, self._buffer = fresh._model, fresh._events, fresh._buffer
        return self

    def predict(self, X: ArrayLike) -> I64:
        return self.label_many(X, learning=False).clusters

    predict_many = predict

    def label_many(self, X: ArrayLike, times: ArrayLike | None = None, learning: bool = True) -> Assignments:
        """Clusters, statuses, outlier scores, counts of missing values and lateness, as arrays."""
        columns, words = column_names(X), dict[float, str]()
        if "category" in self._model.settings.kind.values():
            values = as_features(X, lambda width: self._categories(self._names(columns or width)[0]), words)
        else:
            values = as_floats(X)
        if values.ndim != 2 or not 0 < values.shape[1] <= MAX_FEATURES:
            raise DriftnestError(
                f"X has shape {values.shape}. Give one row for each point, of 1 to {MAX_FEATURES} features."
            )
        if np.isinf(values).any():
            raise self._refusal(_INFINITE, 0)
        with self._lock:
            model, (count, width) = self._model, values.shape
            names, positional = self._names(columns or width)
            if not learning and model.names and set(names).isdisjoint(model.names):
                raise self._no_known_name(names)
            offsets = model.chain.next_offset + np.arange(count)
            stamps = self._stamps(times, count) if learning else np.full(count, NO_TIME)
            batch = Batch.of_table(names, values, stamps, offsets, positional, words)
            labels = Labels.room_for(count)
            addresses, indexes = np.zeros(1, np.int64), np.zeros(count, np.int64)
            self._buffer.shape = None  # The features may change.
            for _, events in label(
                lambda _: model, addresses, indexes, batch, labels, np.arange(count), learning
            ):
                self._keep(events)
            if count and labels.statuses[0] >= FIRST_REFUSAL:
                raise self._refusal(labels.statuses[0], width)
        return Assignments._make(labels[: len(Assignments._fields)])

    @property
    def features(self) -> list[str]:
        return self._model.names.inputs

    @property
    def notes(self) -> list[str]:
        """Sentences about the kinds and sentinels that the model has taken unasked."""
        with self._lock:
            return self._model.notes()

    @property
    def clusters(self) -> dict[int, Cluster]:
        """The live clusters by id, as of the end of the last period."""
        with self._lock:
            return {each.id: each for each in self._model.catalog().clusters() if each.state == "live"}

    @property
    def centers(self) -> dict[int, dict[str, float | None]]:
        return {cluster.id: cluster.centre for cluster in self.clusters.values()}

    @property
    def n_clusters(self) -> int:
        return len(self.clusters)

    @property
    def parameters(self) -> dict[str, float]:
        """The tuned numbers of every stage. Their names may change between releases."""
        with self._lock:
            return self._model.parameters()

    def tune(self, values: Mapping[str, float]) -> Self:
        """Replace some of `parameters`, for a trial or an ablation."""
        with self._lock:
            self._model.tune(values)
        return self

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return as_keywords(self._model.settings)

    def set_params(self, **settings: Any) -> Self:
        with self._lock:
            self._model.configure(as_settings(self.engine, self.get_params() | settings))
            self._buffer.shape = None
        return self

    def reset(self) -> Self:
        with self._lock:
            model = Model(self._model.settings)
            model.tune(self._model.tuned)
            self._model, self._buffer = model, _PointBuffer(None)
            self._events.clear()
            vars(self).pop("labels_", None)
        return self

    def __repr__(self) -> str:
        defaults = as_keywords(as_settings(self.engine, {}))
        given = [f"{name}={value!r}" for name, value in self.get_params().items() if value != defaults[name]]
        return f"{type(self).__name__}({', '.join(given)})"

    def take_events(self) -> list[Event]:
        """Cluster and drift events since the last call, up to the newest 10,000."""
        with self._lock:
            events = list(self._events)
            self._events.clear()
        return events

    def to_bytes(self) -> bytes:
        with self._lock:
            return dump_model(self._model)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        clusterer, model = cls(), load_model(data)
        if model.settings.engine != cls.engine:
            raise DriftnestError(
                f"This snapshot holds a {model.settings.engine} model, not {cls.engine}. "
                "Load it with that class."
            )
        clusterer._model = model
        return clusterer

    def save(self, path: str | Path) -> None:
        """Write the model to a file, which is replaced only once the new one is whole."""
        partial = Path(f"{path}.partial")
        with self._lock:
            partial.write_bytes(self.to_bytes())
            partial.replace(path)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls.from_bytes(Path(path).read_bytes())

    def __reduce__(self) -> tuple[Any, ...]:
        return (
            self.from_bytes,
            (self.to_bytes(),),
            {"labels_": self.labels_} if "labels_" in vars(self) else None,
        )

    def _one(self, x: Any, time: datetime | None, learning: bool) -> Assignment:
        shape: Shape
        given: Any
        if type(x) is dict:
            shape, given = tuple(x), x.values()
        elif hasattr(x, "keys"):
            return self._one(dict(x.items()), time, learning)
        else:
            shape, given = len(x), x.tolist() if isinstance(x, np.ma.MaskedArray) else x
        with self._lock:
            buffer, model = self._buffer, self._model
            if shape != buffer.shape:
                buffer = self._buffer = _PointBuffer(shape, *self._names(shape))
                buffer.categories = self._categories(buffer.names)
            words: dict[float, str] = {}
            try:
                buffer.write(*(buffer.encoded(given, words) if buffer.categories else given))
            except (struct.error, OverflowError):
                buffer.write(*_flat(as_floats([*buffer.encoded(given, words)])))
            stamp = NO_TIME if time is None else as_time(time, model.settings.zone())
            if stamp == NO_TIME and learning and model.settings.period.span:
                raise _needs_times()
            outcome, has_events, cluster, score, missing, late = _step_one(
                model.chain, buffer.words, buffer.positional, stamp, learning
            )
            if outcome == UNKNOWN_FEATURE:
                self._keep(model.revise_features(buffer.names, words, self._moment(0, stamp)))
                return self._one(x, time, learning)
            if not 0 <= outcome < FIRST_REFUSAL:
                raise self._refusal(outcome, len(buffer.names))
            if has_events:
                self._keep(model.take_events(self._moment(-1, stamp)))
        found, judged = cluster if cluster >= 0 else None, score if score == score else None
        return tuple.__new__(Assignment, (found, STATUS_NAMES[outcome], judged, missing, late))

    def _names(self, shape: Shape) -> tuple[tuple[str, ...], bool]:
        """The features that a point's values are of, and whether they are an array's x0, x1 and so on."""
        known = self.features
        if isinstance(shape, int):
            if shape == 0 or not known or "x0" in known:
                return positional_names(shape), True
            if shape != len(known):
                raise DriftnestError(
                    f"The point has {shape} values and no names, but the model has {len(known)} features. "
                    "Name the values, or give one for each of `features`, in that order."
                )
            return tuple(known), False
        names = tuple(map(str, shape))
        if len(set(names)) < len(names):
            repeated = next(name for name in names if names.count(name) > 1)
            raise DriftnestError(f"Two features are called {repeated!r}. Give each its own name.")
        from_arrays = known[:1] == ["x0"] and self._model.chain.features.array_length > 0
        if from_arrays and names and set(names).isdisjoint(known):
            raise self._no_known_name(names)
        return names, False

    def _categories(self, names: Sequence[str]) -> list[int]:
        kind_of = self._model.settings.kind_of
        return [at for at, name in enumerate(names) if kind_of(name) == "category"]

    def _no_known_name(self, names: tuple[str, ...]) -> DriftnestError:
        return DriftnestError(
            f"The model knows none of these features, such as {names[0]!r}: its first is "
            f"{self._model.names[0]!r}. Use the names in `features`, or an array in that order."
        )

    def _moment(self, ahead: int, stamp: int) -> Moment:
        return as_moment(self._model.chain.next_offset + ahead, stamp)

    def _keep(self, events: list[ModelEvent]) -> None:
        self._events.extend(item for item in events if not isinstance(item, CatalogUpdate))

    def _stamps(self, times: ArrayLike | None, count: int) -> I64:
        stamps = np.full(count, NO_TIME) if times is None else as_times(times, self._model.settings.zone())
        if stamps.shape != (count,):
            raise DriftnestError(f"There are {count} points but {stamps.size} times. Give one time for each.")
        if self._model.settings.period.span and (stamps == NO_TIME).any():
            raise _needs_times()
        return stamps

    def _refusal(self, status: int, width: int) -> DriftnestError:
        if status == _EMPTY:
            return DriftnestError(
                "The point has no values. Give one for each feature, or None if it is missing."
            )
        if status == _INFINITE:
            return DriftnestError(
                "A value is infinite, so nothing was learned. Use NaN or None for no value."
            )
        return DriftnestError(self._model.refusal(status, width))


def _flat(values: F64) -> F64:
    if values.ndim != 1:
        raise DriftnestError("A value of the point is itself a sequence. Use `learn_many` for many rows.")
    return values


def _needs_times() -> DriftnestError:
    return DriftnestError("A point has no time, but the period is a span. Give times, or a period in points.")


@kernel
def _step_one(
    chain: Chain, words: I64, positional: bool, time: int, learning: bool
) -> tuple[int, bool, int, float, int, bool]:
    values, codes = words[: len(words) // 2].view(np.float64), words[len(words) // 2 :]
    outcome = _EMPTY if positional and len(words) == 0 else 0
    for value in values:
        if np.isinf(value):
            outcome = _INFINITE
    if outcome == 0:
        outcome = chain.gather(values, codes, positional, learning)
    if outcome != 0:
        return outcome, False, -1, np.nan, 0, False
    chain.step(time, chain.next_offset, 0, learning)
    cluster, status, score = chain.label()
    return status, needs_python(chain), cluster, score, chain.point.missing_inputs, chain.point.late
