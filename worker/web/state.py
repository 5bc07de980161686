"""A model's clusters and drift state, as the API gives them."""

from typing import Any

import numpy as np

from driftnest.core.explain.event_log import LogEntry
from driftnest.core.interface.batch import NO_TIME
from driftnest.core.model.model import Model
from driftnest.schemas.events import episode_id, profile, with_names
from driftnest.schemas.times import format_time
from driftnest.worker.pipeline.model_store import ModelEntry
from driftnest.worker.pipeline.overviews import UNREAD


def state_of(model_entry: ModelEntry, model: Model) -> dict[str, Any]:
    event_log, event_time = model.event_log, model.chain.event_time
    drifts = [entry for entry in event_log.entries if entry.type.startswith("drift.")]
    sustained = [entry for entry in drifts if entry.type == "drift.sustained"]
    suspected = any(entry.type == "drift.suspected" for entry in event_log.open.values())
    readiness = model.chain.drift.readiness()
    return {
        "model": model_entry.name,
        "generation": model_entry.generation,
        "offset": model.chain.next_offset - 1,
        "time": None if event_time.last_time == NO_TIME else format_time(event_time.last_time),
        "engine": model.settings.engine,
        "period": str(model.settings.period),
        "features": model.names.inputs,
        "notes": model.notes(),
        "clusters": [
            {
                **profile(cluster, model_entry.cluster_names),
                "state": cluster.state,
                "merged_into": cluster.merged_into,
            }
            for cluster in model.catalog().clusters()
        ],
        "drift": {
            "state": _drift_state(suspected, readiness.ready),
            **{name: getattr(readiness, name) for name in ("period", "windows", "cycles")},
            "latest": _event(model_entry, drifts[-1]) if drifts else None,
            "latest_sustained": _event(model_entry, sustained[-1]) if sustained else None,
        },
        "gaps": [
            _event(model_entry, entry) for entry in event_log.open.values() if entry.type.startswith("data.")
        ],
    }


def listed(name: str, overview: np.void) -> dict[str, Any]:
    """A model as `/api/models` lists it."""
    facts = {
        "clusters": overview["clusters"],
        "drift": _drift_state(overview["suspected"], overview["judging"]),
        "gaps": overview["gaps"],
        "sustained": overview["sustained"],
    }
    return {"name": name, **(dict.fromkeys(facts) if overview["events"] == UNREAD else facts)}


def _drift_state(suspected: bool, judging: bool) -> str:
    return "suspected" if suspected else "stable" if judging else "learning"


def _event(model_entry: ModelEntry, entry: LogEntry) -> dict[str, Any]:
    assert entry.episode is not None
    return {
        "type": entry.type,
        "episode": episode_id(model_entry.name, model_entry.generation, *entry.subject, entry.episode),
        "summary": with_names(entry.summary, model_entry.cluster_names),
        "feature": entry.feature,
        "offset": entry.offset,
        "time": format_time(entry.time),
        "since_offset": entry.since_offset,
        "since_time": format_time(entry.since_time),
    }
