"""The engines as a Python library, in the manner of River and scikit-learn."""

import functools
import struct
from collections import deque
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from driftnest.core.compiled import F64, I64, kernel, needs_python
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
from driftnest.core.interface.wording import EPOCH, MICROSECOND
from driftnest.core.model.chain import Chain
from driftnest.core.model.model import Model, label
from driftnest.core.model.snapshot import dump_model, load_model
from driftnest.core.preprocess.features import UNKNOWN_FEATURE
from driftnest.core.settings import EngineName, ModelSettings, Period

Point = Mapping[str, float | None] | Sequence[float | None] | F64
KEPT_EVENTS = 10_000
_INFINITE, _EMPTY = -2, -3


class Assignment(NamedTuple):
    cluster: int | None
    status: str
    outlier_score: float | None
    missing: int
    late: bool


class _PointBuffer:
    """One point's values and then its names' codes, in an array that the next point can use again."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self.names = names
        self.words = np.concatenate([np.zeros(len(names), np.int64), codes_of(names)])
        self.write = functools.partial(struct.Struct(f"{len(names)}d").pack_into, self.words.data, 0)


class StreamClusterer:
    """Takes the settings of `driftnest run` as keywords. Values are in your own units.

    One point at a time, a cluster is an id or None. In arrays, it is an id or -1.
    """

    engine: ClassVar[EngineName]

    def __init__(self, period: int | str | timedelta = 250, **settings: Any) -> None:
        text = f"{period.total_seconds():f}s" if isinstance(period, timedelta) else str(period)
        self._model = Model(ModelSettings(engine=self.engine, period=Period.parse(text), **settings))
        self._events: deque[Event] = deque(maxlen=KEPT_EVENTS)
        self._buffer = _PointBuffer(())

    def learn_one(self, x: Point, time: datetime | None = None) -> Assignment:
        """Label a point as the model stands, then learn it."""
        return self._one(x, time, True)

    def predict_one(self, x: Point) -> int | None:
        """The point's cluster. The model does not change."""
        return self._one(x, None, False).cluster

    def learn_many(self, X: ArrayLike, times: ArrayLike | None = None) -> I64:
        """`learn_one` for each row of an array or data frame. Returns the clusters."""
        return self.label_many(X, times).clusters

    fit_predict = learn_many

    def partial_fit(self, X: ArrayLike, y: None = None, times: ArrayLike | None = None) -> Self:
        self.label_many(X, times)
        return self

    def predict(self, X: ArrayLike) -> I64:
        return self.label_many(X, learning=False).clusters

    def label_many(self, X: ArrayLike, times: ArrayLike | None = None, learning: bool = True) -> Labels:
        """Clusters, statuses, outlier scores, counts of missing values and lateness, as arrays."""
        values, model = _floats(X), self._model
        if values.ndim != 2 or not 0 < values.shape[1] <= MAX_FEATURES:
            raise DriftnestError(
                f"X has shape {values.shape}. Give one row for each point, of 1 to {MAX_FEATURES} features."
            )
        if np.isinf(values).any():
            raise self._refusal(_INFINITE, 0)
        columns = getattr(X, "columns", None)
        names = positional_names(values.shape[1]) if columns is None else [str(name) for name in columns]
        count, first = len(values), model.chain.next_offset
        stamps = self._stamps(times, count) if learning else np.full(count, NO_TIME)
        batch = Batch.of_table(names, values, stamps, np.arange(first, first + count), columns is None)
        labels, addresses = Labels.room_for(count), np.full(count, model.chain.address)
        for _, events in label(lambda _: model, addresses, batch, labels, range(count), learning):
            self._keep(events)
        if count and labels.statuses[0] >= FIRST_REFUSAL:
            raise self._refusal(labels.statuses[0], len(names))
        return labels

    @property
    def features(self) -> list[str]:
        return list(self._model.names)

    @property
    def clusters(self) -> dict[int, Cluster]:
        """The live clusters by id, as of the end of the last period."""
        return {
            cluster.id: cluster for cluster in self._model.catalog().clusters() if cluster.state == "live"
        }

    @property
    def centers(self) -> dict[int, dict[str, float | None]]:
        return {cluster.id: cluster.centre for cluster in self.clusters.values()}

    @property
    def n_clusters(self) -> int:
        return len(self.clusters)

    @property
    def parameters(self) -> dict[str, float]:
        """The tuned numbers of every stage. Their names may change between releases."""
        return self._model.parameters()

    def tune(self, values: Mapping[str, float]) -> Self:
        """Replace some of `parameters`, for a trial or an ablation."""
        self._model.tune(values)
        return self

    def take_events(self) -> list[Event]:
        """Cluster and drift events since the last call, up to the newest 10,000."""
        events = list(self._events)
        self._events.clear()
        return events

    def to_bytes(self) -> bytes:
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
        partial.write_bytes(self.to_bytes())
        partial.replace(path)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls.from_bytes(Path(path).read_bytes())

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_bytes, (self.to_bytes(),)

    def _one(self, x: Any, time: datetime | None, learning: bool) -> Assignment:
        if type(x) is dict:
            names, given, positional = tuple(x), x.values(), False
        elif hasattr(x, "keys"):
            return self._one(dict(x.items()), time, learning)
        else:
            names, given, positional = positional_names(len(x)), x, True
        if names != self._buffer.names:
            self._buffer = _PointBuffer(names)
        buffer, model = self._buffer, self._model
        try:
            buffer.write(*given)
        except struct.error:
            buffer.write(*_floats(list(given)).reshape(len(names)))
        if time is None and learning and model.settings.period.span:
            raise _needs_times()
        stamp = NO_TIME if time is None else self._stamp(time)
        outcome, has_events, cluster, score, missing, late = _step_one(
            model.chain, buffer.words, positional, stamp, learning
        )
        if outcome == UNKNOWN_FEATURE:
            self._keep(model.add_features([str(name) for name in names], self._moment(0, stamp)))
            return self._one(x, time, learning)
        if not 0 <= outcome < FIRST_REFUSAL:
            raise self._refusal(outcome, len(names))
        if has_events:
            self._keep(model.take_events(self._moment(-1, stamp)))
        found, judged = cluster if cluster >= 0 else None, score if score == score else None
        return tuple.__new__(Assignment, (found, STATUS_NAMES[outcome], judged, missing, late))

    def _moment(self, ahead: int, stamp: int) -> Moment:
        return as_moment(self._model.chain.next_offset + ahead, stamp)

    def _keep(self, events: list[ModelEvent]) -> None:
        self._events.extend(item for item in events if not isinstance(item, CatalogUpdate))

    def _stamp(self, time: datetime) -> int:
        zoned = time if time.tzinfo else time.replace(tzinfo=self._model.settings.zone())
        return (zoned - EPOCH) // MICROSECOND

    def _stamps(self, times: ArrayLike | None, count: int) -> I64:
        if times is None:
            stamps = np.full(count, NO_TIME)
        elif (given := np.asarray(times)).dtype.kind == "M":
            stamps = given.astype("datetime64[us]").view(np.int64)  # NaT is NO_TIME
        elif all(time is None or isinstance(time, datetime) for time in given.flat):
            stamps = np.array(
                [NO_TIME if time is None else self._stamp(time) for time in given.flat], np.int64
            )
        else:
            raise DriftnestError(
                f"times holds {given.dtype} values. Give datetimes, or a datetime64 array in UTC."
            )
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


class MDSC(StreamClusterer):
    """Finds clusters of any shape and density, and how many there are.

    >>> import numpy as np
    >>> random = np.random.default_rng(0)
    >>> points = random.normal(size=(3000, 2)) + random.choice([0, 12], size=(3000, 1))
    >>> model = MDSC().partial_fit(points)
    >>> model.n_clusters
    2
    >>> model.predict_one([0, 0]) != model.predict_one([12, 12])
    True
    """

    engine = "mdsc"


class PaperMDSC(StreamClusterer):
    """MDSC as its paper prints it: a baseline to compare with."""

    engine = "mdsc-paper"


class UIClust(StreamClusterer):
    """Keeps k round clusters, and replaces them only after a sustained drift."""

    engine = "uiclust"


CLASSES = {kind.engine: kind for kind in StreamClusterer.__subclasses__()}  # by the `engine` setting


def _floats(values: Any) -> F64:
    try:
        return np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise DriftnestError(
            f"A value is not a number ({error}). Give numbers, with None for no value."
        ) from None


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
        outcome = chain.features.gather(values, codes, positional, learning)
    if outcome != 0:
        return outcome, False, -1, np.nan, 0, False
    chain.step(time, chain.next_offset, 0, learning)
    cluster, status, score = chain.label()
    return status, needs_python(chain), cluster, score, chain.point.missing, chain.point.late
