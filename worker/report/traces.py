"""A model's trace as the page shows it: fine steps, the silences between them, and other keys beside it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from driftnest.core.compiled import F64
from driftnest.core.explain.trace import OFFSET, SILENT_FROM, SILENT_TO, TIME
from driftnest.core.model.model import Model
from driftnest.worker.report.axis import MILLISECOND, Axis
from driftnest.worker.report.readout import Readout

SILENT_STEPS = 10  # A silence is drawn if it is this many times as long as is usual.
LEAST_NEIGHBOURS = 2
AXIS_EDGES = 24  # enough to tell which of another key's times are wrong


def trace_of(model: Model, axis: Axis, readout: Readout, others: Sequence[Model]) -> dict[str, Any]:
    edges, means = _steps(model, axis, readout)
    shown = {"edges": edges, "means": readout.rounded(means), "stride": model.chain.trace.stride}
    if len(others) >= LEAST_NEIGHBOURS and len(means):
        levels = np.array([_levels_between(each, readout.labels(), edges, axis.timed) for each in others])
        shown["neighbours"] = {
            "keys": len(others),
            "quartiles": list(map(readout.rounded, _quartiles(levels))),
        }
    return {"trace": shown, "silences": _silences(model, edges) if axis.timed and len(means) else []}


def _steps(model: Model, axis: Axis, readout: Readout) -> tuple[F64, F64]:
    """The edges of the steps, and their means."""
    trace = model.chain.trace
    steps = trace.steps[: trace.length]
    kept = np.flatnonzero(steps[:, OFFSET] >= axis.first_offset)
    if len(kept) > 1 and 0 < 2 * trace.points < trace.stride:  # A thin last step would only show noise.
        kept = kept[:-1]
    starts = axis.positions(steps[kept, OFFSET], steps[kept, TIME])
    edges = np.maximum.accumulate(np.append(starts, axis.edges[-1]))
    return edges, readout.levels(trace.means[np.ix_(kept, readout.columns)])


def _silences(model: Model, edges: F64) -> list[list[float]]:
    """Those that are unusual, and long enough to have held a step."""
    trace = model.chain.trace
    spans = trace.steps[: trace.length, [SILENT_FROM, SILENT_TO]] / MILLISECOND
    lengths = spans[:, 1] - spans[:, 0]
    if not lengths.any():
        return []
    least = max(SILENT_STEPS * np.median(lengths[lengths > 0]), np.median(np.diff(edges)))
    # One that has steps inside it, or lies off the axis, came from wrong times.
    is_empty = np.searchsorted(edges, spans[:, 0], "right") == np.searchsorted(edges, spans[:, 1])
    return sorted(
        spans[(lengths > least) & is_empty & (spans[:, 0] >= edges[0]) & (spans[:, 1] <= edges[-1])].tolist()
    )


def _levels_between(model: Model, labels: list[str], edges: F64, timed: bool) -> F64:
    """Another key's means in the steps with these edges. NaN where it has none."""
    levels = np.full((len(edges) - 1, len(labels)), np.nan)
    features = {label: feature for feature, label in model.names.shown().items()}
    shared = [at for at, label in enumerate(labels) if label in features]
    chain = model.chain
    if not shared or not chain.trace.length:
        return levels
    starts = chain.trace.steps[: chain.trace.length : chain.trace.length // AXIS_EDGES + 1]
    axis = Axis(
        np.append(starts[:, OFFSET], chain.next_offset),
        np.append(starts[:, TIME], chain.event_time.last_time),
    )
    if axis.timed != timed:
        return levels
    own_edges, means = _steps(model, axis, Readout(model, [features[labels[at]] for at in shared]))
    weights = np.diff(own_edges)[:, None] * ~np.isnan(means)
    for at, weight, mean in zip(shared, weights.T, np.nan_to_num(means).T, strict=True):
        totals, sums = (
            np.diff(np.interp(edges, own_edges, np.append(0, np.cumsum(each))))
            for each in (weight, weight * mean)
        )
        np.divide(sums, totals, out=levels[:, at], where=totals > np.diff(edges) / 2)
    return levels


def _quartiles(levels: F64) -> F64:
    """Along the first axis, of the values that are not NaN. It is far quicker than `np.nanquantile`."""
    counts, ordered = np.count_nonzero(~np.isnan(levels), axis=0), np.sort(levels, axis=0)
    places = np.multiply.outer([0.25, 0.5, 0.75], np.maximum(counts - 1, 0))
    below, above = (np.take_along_axis(ordered, each(places).astype(int), 0) for each in (np.floor, np.ceil))
    return np.where(counts >= LEAST_NEIGHBOURS, below + (above - below) * (places % 1), np.nan)
