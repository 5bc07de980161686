"""The read-only API. Any worker answers for the whole group, by asking the member that holds a partition."""

import heapq
import re
from collections.abc import Callable
from typing import Any

from aiohttp import web

from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.pipeline import Pipeline
from driftnest.worker.pipeline.model_store import ModelEntry
from driftnest.worker.pipeline.overviews import joined
from driftnest.worker.report.fleet import ORDERS, STATES, Query, fleet_of, merged
from driftnest.worker.report.neighbourhood import Neighbourhood
from driftnest.worker.report.story import story_of
from driftnest.worker.web.access import HttpError, json_response
from driftnest.worker.web.group import SOON, Answer, Group, text_of
from driftnest.worker.web.metrics import Metrics
from driftnest.worker.web.partition_reader import PartitionReader
from driftnest.worker.web.progress import summed
from driftnest.worker.web.state import listed, state_of
from driftnest.worker.web.worker_view import NotHeld, WorkerView

USUAL_LIMIT, MOST_MODELS = 100, 1000
LISTING_SECONDS = 4.0  # An agent that is well lets a reader in sooner than this.

_NAME = r"{name:[\s\S]+}"
_PARTITION_PREFIX = re.compile(r"([^/]+)/([0-9]{1,9})(?:/|\Z)")


class Api:
    def __init__(self, worker: WorkerView, metrics: Metrics, url: str) -> None:
        self._worker, self._metrics, self._url = worker, metrics, url
        self._partitions, self._group = PartitionReader(worker, metrics), Group(worker, url)

    def add_to(self, app: web.Application) -> None:
        app.cleanup_ctx.append(self._group.keep_session)
        app.router.add_get("/api/models", self._list)
        app.router.add_get(f"/api/models/{_NAME}", self._state)
        app.router.add_get(f"/api/stories/{_NAME}", self._story)
        app.router.add_get("/api/fleet", self._fleet)
        app.router.add_get("/api/status", self._status)

    async def _list(self, request: web.Request) -> web.Response:
        """Models in order of name. Partitions whose worker did not answer are named, not hidden."""
        limit = _limit(request)
        parts, coverage = await self._group.gather(request, self._own_list(request, limit))
        by_name = {model["name"]: model for part in parts for model in part["models"]}
        models = [by_name[name] for name in sorted(by_name)[:limit]]
        return json_response({"models": models, "total": sum(part["total"] for part in parts), **coverage})

    async def _own_list(self, request: web.Request, limit: int) -> Answer:
        wanted, after = request.query.get("contains", "").casefold(), request.query.get("after", "")
        overviews = await self._partitions.overviews(LISTING_SECONDS)
        names, rows, *_ = joined(overviews.values())
        matching = [(name, at) for at, name in enumerate(names) if wanted in name.casefold()]
        first = heapq.nsmallest(limit, (each for each in matching if each[0] > after))
        models = [listed(name, rows[at]) for name, at in first]
        return {"models": models, "total": len(matching), "partitions": list(map(text_of, overviews))}

    async def _fleet(self, request: web.Request) -> web.Response:
        state, order = _choice(request, "state", ("", *STATES)), _choice(request, "order", ORDERS)
        query = Query(_limit(request), request.query.get("contains", ""), state, order)
        parts, coverage = await self._group.gather(request, self._own_fleet(query))
        return json_response(merged(parts, query) | coverage)

    async def _own_fleet(self, query: Query) -> Answer:
        overviews = await self._partitions.overviews(LISTING_SECONDS)
        return fleet_of(joined(overviews.values()), query) | {"partitions": list(map(text_of, overviews))}

    async def _status(self, request: web.Request) -> web.Response:
        parts, coverage = await self._group.gather(request, self._own_status())
        workers = [worker for part in parts for worker in part["workers"]]
        return json_response(
            {"workers": workers, "models": sum(part["models"] for part in parts), **coverage}
        )

    async def _own_status(self) -> Answer:
        counts, answered = await self._partitions.read_all(lambda each: each.model_count, LISTING_SECONDS)
        unanswered = None if answered else f"its agents have not answered for {LISTING_SECONDS:g} s"
        worker = {
            "url": self._url,
            "fault": self._worker.fault() or unanswered,
            "waiting": self._worker.waiting_for(),
            "kafkaSeconds": self._worker.kafka_silence(),
            "input": summed([meter.progress for meter in self._metrics.meters.copy().values()]),
        }
        return {"workers": [worker], "models": sum(counts.values()), "partitions": list(map(text_of, counts))}

    async def _state(self, request: web.Request) -> web.Response:
        return await self._about_model(request, lambda each, entry: state_of(entry, each.model(entry.key)))

    async def _story(self, request: web.Request) -> web.Response:
        kept = list(map(int, re.findall("[0-9]{1,9}", request.query.get("features", ""))))

        def story(pipeline: Pipeline, entry: ModelEntry) -> Answer:
            return story_of(entry, pipeline.model(entry.key), Neighbourhood(pipeline), kept=kept)

        return await self._about_model(request, story)

    async def _about_model(
        self, request: web.Request, view: Callable[[Pipeline, ModelEntry], Answer]
    ) -> web.Response:
        name = request.match_info["name"]
        unknown = HttpError(404, f"There is no model called {name!r}. /api/models lists them.")
        if not (match := _PARTITION_PREFIX.match(name)):
            raise unknown
        tp = TopicPartition(match[1], int(match[2]))

        def read(pipeline: Pipeline) -> Any:
            entry = next((each for each in pipeline.entries() if each.name == name), None)
            return entry and view(pipeline, entry)

        try:
            found = await self._partitions.read(tp, read)
        except TimeoutError:
            raise HttpError(503, f"{text_of(tp)} is too busy to answer. Try again.", SOON) from None
        except NotHeld:
            found = await self._group.ask_owner(request, tp)
        if found is None:
            raise unknown
        return json_response(found)


def _limit(request: web.Request) -> int:
    text = request.query.get("limit", str(USUAL_LIMIT))
    if not (re.fullmatch("[0-9]{1,4}", text) and 1 <= int(text) <= MOST_MODELS):
        raise HttpError(
            400, f"limit must be from 1 to {MOST_MODELS}. For more, give the last name as `after`."
        )
    return int(text)


def _choice(request: web.Request, name: str, choices: tuple[str, ...]) -> str:
    """The first is the default."""
    if (chosen := request.query.get(name, choices[0])) not in choices:
        raise HttpError(400, f"{name} must be one of {', '.join(filter(None, choices))}.")
    return chosen
