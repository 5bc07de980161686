"""What a model's partition adds to its story: the level of the other keys, and what was muted."""

from typing import Any

import numpy as np

from driftnest.core.compiled import F64
from driftnest.core.explain.trace import OFFSET, TIME
from driftnest.core.model.model import Model
from driftnest.worker.pipeline import Pipeline
from driftnest.worker.pipeline.model_store import ModelEntry
from driftnest.worker.report.axis import MILLISECOND, Axis
from driftnest.worker.report.readout import Readout
from driftnest.worker.report.traces import Steps, steps_of

LEAST_NEIGHBOURS, MOST_NEIGHBOURS = 2, 15
MOST_FEATURES = 1024  # over all of the sample, since wide models are slow to load
MOST_COMPARED = 4000  # keys times features: the median of more would hold up the agents
AXIS_EDGES = 24  # enough to tell which of a key's times are wrong


class Neighbour:
    """Holds the integral of each feature over the axis, which gives its mean between any two edges."""

    def __init__(self, model: Model) -> None:
        chain, shown = model.chain, model.names.shown()
        starts = chain.trace.steps[: chain.trace.length : chain.trace.length // AXIS_EDGES + 1]
        offsets = np.append(starts[:, OFFSET], chain.next_offset)
        axis = Axis(offsets, np.append(starts[:, TIME], chain.event_time.last_time))
        self._timed, self._edges, means = steps_of(model, axis, Readout(model, list(shown)))
        self._columns = {label: column for column, label in enumerate(shown.values())}
        lengths = np.diff(self._edges)[:, None] * ~np.isnan(means)
        parts = np.array([lengths, lengths * np.nan_to_num(means)])
        self._integrals = np.pad(parts.cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))

    def means_in(self, steps: Steps, labels: list[str]) -> F64:
        """NaN where it had the feature for less than half of a step."""
        places = np.interp(steps.edges, self._edges, np.arange(len(self._edges)))
        before = places.astype(int).clip(max=len(self._edges) - 2)
        columns = np.array([self._columns.get(label, -1) for label in labels])
        start, end = (self._integrals[:, (before + side)[:, None], columns] for side in (0, 1))
        lengths, sums = np.diff(start + (places - before)[:, None] * (end - start), axis=1)
        known = (lengths > np.diff(steps.edges)[:, None] / 2) & (columns >= 0) & (self._timed == steps.timed)
        return np.divide(sums, lengths, out=np.full(sums.shape, np.nan), where=known)


class Neighbourhood:
    """It samples keys evenly over the order in which they came."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        entries = pipeline.entries() if pipeline.model_count > LEAST_NEIGHBOURS else []
        places = np.unique(np.linspace(0, len(entries), MOST_NEIGHBOURS + 1, endpoint=False).astype(int))
        self._sample: dict[bytes, Neighbour] = {}
        room = MOST_FEATURES
        for at in places[: len(entries)].tolist():
            model = pipeline.model(entries[at].key)
            if (room := room - len(model.names)) < 0:
                break
            if model.chain.trace.length:
                self._sample[entries[at].key] = Neighbour(model)

    def quartiles(self, entry: ModelEntry, steps: Steps, readout: Readout) -> dict[str, Any] | None:
        """Of the sample's other keys, in each step of this key's story."""
        others = [each for key, each in self._sample.items() if key != entry.key][:MOST_NEIGHBOURS]
        if len(others) < LEAST_NEIGHBOURS:
            return None
        labels = readout.labels()
        quartiles = _quartiles(np.array([each.means_in(steps, labels) for each in others]))
        return (
            None
            if np.isnan(quartiles).all()
            else {"keys": len(others), "quartiles": readout.rounded(quartiles)}
        )

    def compared(self, entry: ModelEntry, readout: Readout) -> dict[str, Any] | None:
        """The latest slots as `compare-keys` sees them: the key's means, and the median of the others'."""
        neighbours = self._pipeline.neighbours
        is_small = neighbours and neighbours.comparison.table.means[..., 0].size <= MOST_COMPARED
        series = neighbours.series(entry) if neighbours and is_small else None
        if series is None or np.isnan(series.neighbours).all():
            return None
        rows = [
            series.features.index(label) if label in series.features else -1 for label in readout.labels()
        ]
        own, others = (
            readout.rounded(np.where(np.array(rows) < 0, np.nan, each[rows].T))
            for each in (series.own, series.neighbours)
        )
        edges = np.append(series.times, 2 * series.times[-1] - series.times[-2]) / MILLISECOND
        return {"edges": edges, "means": own, "medians": others}

    def is_muted(self, entry: ModelEntry, start: float, end: float) -> bool:
        """Whether most of a silence is muted, so that its points were not learned."""
        first, last = int(start * MILLISECOND), int(end * MILLISECOND)
        return 2 * self._pipeline.mutes.muted_time(entry.key, first, last) > last - first


def _quartiles(levels: F64) -> F64:
    """Along the first axis, of the values that are not NaN. It is far quicker than `np.nanquantile`."""
    counts, ordered = np.count_nonzero(~np.isnan(levels), axis=0), np.sort(levels, axis=0)
    places = np.multiply.outer([0.25, 0.5, 0.75], np.maximum(counts - 1, 0))
    below, above = (np.take_along_axis(ordered, each(places).astype(int), 0) for each in (np.floor, np.ceil))
    return np.where(counts >= LEAST_NEIGHBOURS, below + (above - below) * (places % 1), np.nan)
