"""A model's trace as the page shows it: fine steps, and the silences between them."""

from typing import NamedTuple

import numpy as np

from driftnest.core.compiled import F64
from driftnest.core.explain.trace import MOST_STEPS, OFFSET, SILENT_FROM, SILENT_TO, TIME
from driftnest.core.model.model import Model
from driftnest.worker.report.axis import MILLISECOND, Axis
from driftnest.worker.report.binned_history import weighted_means
from driftnest.worker.report.readout import Readout

SILENT_STEPS = 10  # A silence is drawn if it is this many times as long as is usual.


class Steps(NamedTuple):
    timed: bool
    edges: F64  # on the axis
    means: F64  # by step and feature, in the user's units


def steps_of(model: Model, axis: Axis, readout: Readout, most: int = MOST_STEPS) -> Steps:
    trace = model.chain.trace
    kept = np.flatnonzero(trace.steps[: trace.length, OFFSET] >= axis.first_offset)
    if len(kept) > 1 and 0 < 2 * trace.points < trace.stride:  # A thin last step would only show noise.
        kept = kept[:-1]
    joined = (len(kept) - 1) // most + 1 or 1
    firsts = trace.steps[kept[::joined]]
    edges = np.append(axis.positions(firsts[:, OFFSET], firsts[:, TIME]), axis.edges[-1])
    scaled = trace.means[np.ix_(kept, readout.columns)].astype(np.float64)
    if joined > 1:
        scaled = weighted_means(np.arange(len(kept)) // joined, np.ones_like(kept), scaled)
    return Steps(axis.timed, np.maximum.accumulate(edges), readout.levels(scaled))


def silences_of(model: Model, steps: Steps) -> list[list[float]]:
    """Those that are unusual, and long enough to have held a step."""
    trace, edges = model.chain.trace, steps.edges
    spans = trace.steps[: trace.length, [SILENT_FROM, SILENT_TO]] / MILLISECOND
    starts, ends = spans.T
    lengths = ends - starts
    if not (steps.timed and len(steps.means) and lengths.any()):
        return []
    least = max(SILENT_STEPS * np.median(lengths[lengths > 0]), np.median(np.diff(edges)))
    # One that has steps inside it, or lies off the axis, came from wrong times.
    is_empty = np.searchsorted(edges, starts, "right") == np.searchsorted(edges, ends)
    return sorted(spans[(lengths > least) & is_empty & (starts >= edges[0]) & (ends <= edges[-1])].tolist())
