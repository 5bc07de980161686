"""The level of a key's neighbours over all of its story, from the traces of a sample of the other keys."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from driftnest.core.compiled import F64
from driftnest.core.explain.trace import OFFSET, TIME
from driftnest.core.model.model import Model
from driftnest.worker.pipeline import Pipeline
from driftnest.worker.pipeline.model_store import ModelEntry
from driftnest.worker.report.axis import Axis
from driftnest.worker.report.readout import Readout
from driftnest.worker.report.traces import Steps, steps_of

LEAST_NEIGHBOURS, MOST_NEIGHBOURS = 2, 15
MOST_FEATURES = 1024  # over all of the sample, since wide models are slow to load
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
    """Keys of one partition, spread evenly over the order in which they came."""

    def __init__(self, pipeline: Pipeline) -> None:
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

    def of(self, entry: ModelEntry) -> list[Neighbour]:
        return [each for key, each in self._sample.items() if key != entry.key][:MOST_NEIGHBOURS]


def quartiles_beside(
    steps: Steps, readout: Readout, neighbours: Sequence[Neighbour]
) -> dict[str, Any] | None:
    if len(neighbours) < LEAST_NEIGHBOURS:
        return None
    labels = readout.labels()
    quartiles = _quartiles(np.array([each.means_in(steps, labels) for each in neighbours]))
    known = not np.isnan(quartiles).all()
    return {"keys": len(neighbours), "quartiles": readout.rounded(quartiles)} if known else None


def _quartiles(levels: F64) -> F64:
    """Along the first axis, of the values that are not NaN. It is far quicker than `np.nanquantile`."""
    counts, ordered = np.count_nonzero(~np.isnan(levels), axis=0), np.sort(levels, axis=0)
    places = np.multiply.outer([0.25, 0.5, 0.75], np.maximum(counts - 1, 0))
    below, above = (np.take_along_axis(ordered, each(places).astype(int), 0) for each in (np.floor, np.ceil))
    return np.where(counts >= LEAST_NEIGHBOURS, below + (above - below) * (places % 1), np.nan)
