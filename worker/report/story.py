"""All that the page shows of one model, as plain values in the user's units, at a bounded size."""

from typing import Any

import numpy as np

from driftnest.core.cluster.registry import LIVE, MERGED
from driftnest.core.compiled import F32, F64, I64
from driftnest.core.explain.catalog import STATE_NAMES
from driftnest.core.model.model import Model
from driftnest.worker.pipeline.model_store import ModelEntry
from driftnest.worker.report.axis import Axis
from driftnest.worker.report.binned_history import BinnedHistory, weighted_means
from driftnest.worker.report.time_scales import time_scales
from driftnest.worker.report.timeline import SENTENCE_LETTERS, clipped, timeline

MOST_CLUSTERS, MOST_FEATURES = 60, 24
OUTLIERS = -1  # in place of a cluster's id


def story_of(model_entry: ModelEntry, model: Model) -> dict[str, Any]:
    """A model that has labelled nothing yet has no `edges`, and only the first few fields."""
    chain, settings = model.chain, model.settings
    binned = BinnedHistory.of(chain)
    story = {
        "name": model_entry.name,
        "generation": model_entry.generation,
        "clusterNames": {str(cluster): name for cluster, name in model_entry.cluster_names.items()},
        "engine": settings.engine,
        "judging": chain.drift.readiness().ready,
        "timeScales": time_scales(model),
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
    profiles = _ClusterProfiles(model, binned)
    return story | {
        "timed": axis.timed,
        "edges": axis.edges,
        "pointsForgotten": chain.history.forgotten,
        **profiles.features(),
        **profiles.clusters(),
        **timeline(model.event_log, axis),
    }


class _ClusterProfiles:
    """The largest clusters, in the most informative features."""

    def __init__(self, model: Model, binned: BinnedHistory) -> None:
        self._model, self._binned = model, binned
        self._registry, self._scaler = model.chain.registry, model.chain.scaler
        self._slots = {
            int(self._registry.ids[slot]): slot for slot in np.flatnonzero(self._registry.states).tolist()
        }
        self._shown = self._informative_features()
        self._scales = self._scaler.lengths_to_user(np.ones(len(model.names)))[self._shown]
        # Digits beyond a thousandth of a feature's scale cannot be seen.
        self._tens = 10 ** np.clip(3 - np.floor(np.log10(self._scales)), 0, 300)

    def features(self) -> dict[str, Any]:
        names = self._model.names
        pairs = zip(self._shown.tolist(), self._scales.tolist(), strict=True)
        return {
            "features": [{"name": clipped(names[index]), "scale": scale} for index, scale in pairs],
            "featuresLeftOut": len(names) - len(self._shown),
        }

    def clusters(self) -> dict[str, Any]:
        binned = self._binned
        live = [id_ for id_, slot in self._slots.items() if self._registry.states[slot] == LIVE]
        totals = dict.fromkeys(live, 0) | binned.totals()
        totals.pop(OUTLIERS, None)
        shown = sorted(sorted(totals, key=lambda id_: -totals[id_])[:MOST_CLUSTERS])
        outliers = binned.clusters == OUTLIERS
        return {
            "clusters": [self._cluster(id_) for id_ in shown],
            "clustersLeftOut": len(totals) - len(shown),
            "liveClusters": len(live),
            "outliers": self._series(outliers),
            "everything": self._series(np.ones_like(outliers)),
        }

    def _informative_features(self) -> I64:
        """Those named by a drift first, then those that vary most. They keep the model's order."""
        named = {entry.feature for entry in self._model.event_log.entries if entry.type.startswith("drift.")}
        unnamed = np.array([name not in named for name in self._model.names])
        return np.sort(np.lexsort((-self._binned.variation(), unnamed))[:MOST_FEATURES])

    def _cluster(self, id_: int) -> dict[str, Any]:
        """One whose slot has gone to another has no centre, spread or hours any more."""
        registry, slot = self._registry, self._slots.get(id_)
        cluster = {
            "id": id_,
            "state": "expired",
            "description": clipped(self._description(id_), SENTENCE_LETTERS),
            **self._series(self._binned.clusters == id_),
        }
        if slot is None:
            return cluster
        return cluster | {
            "state": STATE_NAMES[registry.states[slot]],
            "mergedInto": int(registry.merged_into[slot]) if registry.states[slot] == MERGED else None,
            "centre": self._in_units(registry.centres[slot][self._shown]),
            "spread": self._rounded(self._scaler.lengths_to_user(registry.spreads[slot])[self._shown]),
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

    def _series(self, chosen: Any) -> dict[str, Any]:
        bins, counts, means = self._binned.series(np.flatnonzero(chosen), self._shown)
        mean = weighted_means(np.zeros_like(bins), counts, means)[0]
        return {"bins": bins, "counts": counts, "means": self._in_units(means), "mean": self._in_units(mean)}

    def _in_units(self, scaled: F32 | F64) -> list[Any]:
        origins = self._scaler.to_user(np.zeros(len(self._model.names)))[self._shown]
        return self._rounded(origins + scaled * self._scales)

    def _rounded(self, values: F32 | F64) -> list[Any]:
        return (np.rint(values * self._tens) / self._tens).tolist()
