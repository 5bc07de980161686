"""All that the page shows of one model, as plain values in the user's units, at a bounded size."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from driftnest.core.cluster.registry import LIVE, MERGED
from driftnest.core.compiled import I64
from driftnest.core.explain.catalog import STATE_NAMES
from driftnest.core.explain.trace import MOST_STEPS
from driftnest.core.model.model import Model
from driftnest.worker.pipeline.episodes import Episode, episodes_of
from driftnest.worker.pipeline.model_store import ModelEntry
from driftnest.worker.report.axis import Axis
from driftnest.worker.report.binned_history import OUTLIERS, BinnedHistory, weighted_means
from driftnest.worker.report.feature_choice import choose_features
from driftnest.worker.report.neighbourhood import Neighbourhood
from driftnest.worker.report.readout import Readout
from driftnest.worker.report.text import SENTENCE_LETTERS, clipped
from driftnest.worker.report.time_scales import time_scales
from driftnest.worker.report.timeline import timeline
from driftnest.worker.report.traces import silences_of, steps_of

MOST_CLUSTERS, MOST_NOTES = 60, 10


def story_of(
    model_entry: ModelEntry,
    model: Model,
    around: Neighbourhood | None = None,
    units: Mapping[str, str] | None = None,
    kept: Sequence[int] = (),
    most_steps: int = MOST_STEPS,
) -> dict[str, Any]:
    """A model that has labelled nothing yet has no `edges`, and only the first few fields.

    `kept` has the ids of the features that the reader is looking at.
    """
    chain, settings = model.chain, model.settings
    binned = BinnedHistory.of(chain)
    story = {
        "name": model_entry.name,
        "generation": model_entry.generation,
        "clusterNames": {str(cluster): name for cluster, name in model_entry.cluster_names.items()},
        "engine": settings.engine,
        "judging": chain.drift.is_ready(),
        "timeScales": time_scales(model),
        "notes": [clipped(each, SENTENCE_LETTERS) for each in model.notes()[:MOST_NOTES]]
        if model.names
        else [],
        "timezone": settings.timezone,
        "offset": chain.next_offset - 1,
        "points": int(binned.counts.sum()),
    }
    if not len(binned.counts):
        return story
    axis = Axis(
        np.append(binned.first_offsets, chain.next_offset),
        np.append(binned.first_times, chain.event_time.last_time),
    )
    episodes, clusters = episodes_of(model), _Clusters(model, binned)
    features = choose_features(model, clusters.slots(), _named_by(episodes), kept, binned.variation())
    readout = Readout(model, features)
    steps = steps_of(model, axis, readout, most_steps)
    return story | {
        "timed": axis.timed,
        "edges": axis.edges,
        "pointsForgotten": chain.history.forgotten,
        "features": readout.describe(units or {}),
        "featuresLeftOut": len(model.names.shown()) - len(features),
        **clusters.describe(readout),
        "trace": {
            "edges": steps.edges,
            "means": readout.rounded(steps.means),
            "neighbours": around and around.quartiles(model_entry, steps, readout),
        },
        "compared": around and around.compared(model_entry, readout),
        "silences": [
            (*span, around and around.is_muted(model_entry, *span)) for span in silences_of(model, steps)
        ],
        **timeline(model.event_log, episodes, axis, readout, model_entry.cluster_names),
    }


def _named_by(episodes: list[Episode]) -> list[str]:
    """Features, those of the worst episode first."""
    worst_first = [each.entry for each in sorted(episodes, key=Episode.rank, reverse=True)]
    names = (
        each for entry in worst_first for each in [*(change[0] for change in entry.changes), entry.feature]
    )
    return list(dict.fromkeys(filter(None, names)))


class _Clusters:
    """The largest ones."""

    def __init__(self, model: Model, binned: BinnedHistory) -> None:
        self._model, self._binned, self._registry = model, binned, model.chain.registry
        self._slots = {
            int(self._registry.ids[slot]): slot for slot in np.flatnonzero(self._registry.states).tolist()
        }
        live = [id_ for id_, slot in self._slots.items() if self._registry.states[slot] == LIVE]
        totals = dict.fromkeys(live, 0) | binned.totals()
        totals.pop(OUTLIERS, None)
        self._shown = sorted(totals, key=lambda id_: -totals[id_])[:MOST_CLUSTERS]
        self._left_out = len(totals) - len(self._shown)

    def slots(self) -> list[int]:
        return [self._slots[id_] for id_ in self._shown if id_ in self._slots]

    def describe(self, readout: Readout) -> dict[str, Any]:
        warm_up, outliers = map(_sparse, self._binned.unclustered())
        return {
            "clusters": [self._cluster(id_, readout) for id_ in sorted(self._shown)],
            "clustersLeftOut": self._left_out,
            "warmUp": warm_up,
            "outliers": outliers,
            "everything": self._series(np.arange(len(self._binned.counts)), readout),
        }

    def _cluster(self, id_: int, readout: Readout) -> dict[str, Any]:
        """One whose slot has gone to another has no centre, spread or hours any more."""
        registry, slot = self._registry, self._slots.get(id_)
        cluster = {
            "id": id_,
            "state": "expired",
            "description": clipped(self._description(id_), SENTENCE_LETTERS),
            **self._series(np.flatnonzero(self._binned.clusters == id_), readout),
        }
        if slot is None:
            return cluster
        return cluster | {
            "state": STATE_NAMES[registry.states[slot]],
            "mergedInto": int(registry.merged_into[slot]) if registry.states[slot] == MERGED else None,
            "centre": readout.rounded(readout.levels(registry.centres[slot][readout.columns])),
            "spread": readout.rounded(readout.spreads(registry.spreads[slot][readout.columns])),
            "hours": registry.hours[slot].tolist(),
        }

    def _description(self, id_: int) -> str:
        """An expired cluster keeps the description from that event, which compares it with its peers then."""
        slot = self._slots.get(id_)
        last = next(
            (entry for entry in reversed(self._model.event_log.entries) if entry.cluster == id_), None
        )
        if last and last.description and (slot is None or last.type == "cluster.expired"):
            return last.description
        return "" if slot is None else self._model.catalog().describe(slot)

    def _series(self, rows: I64, readout: Readout) -> dict[str, Any]:
        bins, counts, means = self._binned.series(rows, readout.columns)
        mean = weighted_means(np.zeros_like(bins), counts, means)[0]
        by_bin, overall = (readout.rounded(readout.levels(each)) for each in (means, mean))
        return {"bins": bins, "counts": counts, "means": by_bin, "mean": overall}


def _sparse(counts: I64) -> dict[str, I64]:
    return {"bins": np.flatnonzero(counts), "counts": counts[counts > 0]}
