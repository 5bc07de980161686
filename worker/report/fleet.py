"""The overview of many models: how many are in each state, the worst of them, and when their episodes began.

It is made from the partitions' tables, so it loads no model.
"""

import heapq
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftnest.core.compiled import F64
from driftnest.core.interface.batch import NO_TIME
from driftnest.worker.pipeline.episodes import KINDS, SEVERITIES
from driftnest.worker.pipeline.overviews import STILL_OPEN, SUMMARY_LETTERS, UNREAD, Overviews, Rows
from driftnest.worker.report.axis import MILLISECOND
from driftnest.worker.report.text import clipped

MOST_BARS = 120
DAY = 86_400_000  # in milliseconds

# A model may be in several. One that cannot judge drift yet is never stable.
STATES: dict[str, Callable[[Rows], NDArray[np.bool_]]] = {
    "attention": lambda rows: rows["rank"] > 0,
    "sustained": lambda rows: rows["standing"] > 0,
    "suspected": lambda rows: rows["suspected"] > 0,
    "gap": lambda rows: rows["gaps"] > 0,
    "learning": lambda rows: ~rows["judging"] & (rows["events"] != UNREAD),
    "unread": lambda rows: rows["events"] == UNREAD,
    "stable": lambda rows: rows["judging"] & (rows["rank"] == 0),
}
# The field of a listed model that each order goes by, the highest first. Ties go by name.
ORDERS = ("rank", "latest", "sustained", "gaps", "clusters", "name")


class Query(NamedTuple):
    limit: int
    contains: str = ""
    state: str = ""
    order: str = "rank"


def fleet_of(overviews: Overviews, query: Query) -> dict[str, Any]:
    """Counts and the timeline are of all the models, whatever the query."""
    names, rows, summaries, offset, time, shared = overviews
    episodes, states = rows["episodes"], {name: holds(rows) for name, holds in STATES.items()}
    timed = time != NO_TIME
    unit = MILLISECOND if timed else 1
    drawn = (episodes["kind"] > 0) & (episodes["timed"] == timed)
    latest = np.where(drawn, episodes["start"] // unit, 0).max(axis=1)
    fields = {"latest": latest, **{name: rows[name] for name in ("rank", "sustained", "gaps", "clusters")}}
    matching = np.flatnonzero(states.get(query.state, np.ones(len(rows), bool)))
    if wanted := query.contains.casefold():
        matching = matching[np.array([wanted in name.casefold() for name in names[matching]], bool)]
    keys = -fields[query.order][matching] if query.order in fields else np.zeros(len(matching))

    def listed(at: int) -> dict[str, Any]:
        """With no field that is zero or empty."""
        model = {
            "name": names[at],
            "states": [name for name, holds in states.items() if holds[at]],
            **{name: column.item(at) for name, column in fields.items()},
            "severity": summaries[at] and SEVERITIES[rows["severity"][at]],
            "summary": clipped(summaries[at], SUMMARY_LETTERS),
            "episodes": [
                [KINDS[kind - 1], start // unit, None if end == STILL_OPEN else end // unit]
                for kind, _, start, end in episodes[at][drawn[at]].tolist()
            ],
        }
        return {name: value for name, value in model.items() if value}

    first = heapq.nsmallest(query.limit, zip(keys.tolist(), names[matching], matching.tolist(), strict=True))
    starts, end = episodes["start"][drawn] / unit, (time if timed else offset) / unit
    return {
        "total": len(rows),
        "matching": len(matching),
        "counts": {name: int(np.count_nonzero(holds)) for name, holds in states.items()},
        "models": [listed(at) for _, _, at in first],
        "shared": [
            {
                "kind": each.kind,
                "stands": each.stands,
                "severity": each.entry.severity,
                "summary": clipped(each.entry.summary, SUMMARY_LETTERS),
            }
            for each in shared[::-1]
        ],
        "timeline": _timeline(episodes["kind"][drawn] - 1, starts, np.ones(len(starts)), end, timed),
    }


def merged(parts: Sequence[dict[str, Any]], query: Query) -> dict[str, Any]:
    """Several workers' answers to one query, as one."""
    models = {model["name"]: model for part in parts for model in part["models"]}.values()

    def order(model: dict[str, Any]) -> tuple[float, str]:
        return 0 if query.order == "name" else -model.get(query.order, 0), model["name"]

    timed = any(part["timeline"]["timed"] for part in parts)
    timelines = [part["timeline"] for part in parts if part["timeline"]["timed"] == timed]
    bars = [(KINDS.index(kind), *rest) for each in timelines for kind, *rest in each["bars"]]
    kinds, starts, counts = np.array(bars, float).reshape(-1, 3).T
    end, width = (max(each[name] for each in timelines) for name in ("end", "width"))
    return {
        **{name: sum(part[name] for part in parts) for name in ("total", "matching")},
        "counts": {name: sum(part["counts"][name] for part in parts) for name in STATES},
        "shared": [each for part in parts for each in part["shared"]],
        "models": sorted(models, key=order)[: query.limit],
        "timeline": _timeline(kinds.astype(int), starts, counts, end, timed, width),
    }


def _timeline(
    kinds: Any, starts: F64, counts: F64, end: float, timed: bool, least: float = 1
) -> dict[str, Any]:
    """Bars are a day, or one offset, times a power of two, so that those of several workers can be added."""
    end, unit = max(end, starts.max(initial=end)), DAY if timed else 1
    width = unit * 2.0 ** math.ceil(math.log2(max((end - starts.min(initial=end)) / MOST_BARS, least) / unit))
    cells, groups = np.unique((starts // width).astype(np.int64) * len(KINDS) + kinds, return_inverse=True)
    bars = [
        [KINDS[cell % len(KINDS)], cell // len(KINDS) * width, int(count)]
        for cell, count in zip(cells.tolist(), np.bincount(groups, counts).tolist(), strict=True)
    ]
    return {"timed": timed, "end": float(end), "width": width, "bars": bars}
