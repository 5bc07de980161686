"""The read-only API. Any worker answers for the whole group, by asking the member that holds a partition."""

import asyncio
import dataclasses
import heapq
import re
from collections.abc import AsyncIterator, Callable
from typing import Any

import aiohttp
import orjson
from aiohttp import hdrs, web
from yarl import URL

from driftnest.core.model.model import Model
from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.pipeline import Pipeline
from driftnest.worker.pipeline.model_store import ModelEntry
from driftnest.worker.report.overview import ModelOverview
from driftnest.worker.report.story import story_of
from driftnest.worker.web.access import HttpError, json_response
from driftnest.worker.web.partition_reader import READ_SECONDS, PartitionReader
from driftnest.worker.web.state import state_of
from driftnest.worker.web.worker_view import NotHeld, WorkerView

# A request with this header is answered from what the worker holds, so none goes round in a loop.
FORWARDED = "Driftnest-Forwarded"
USUAL_LIMIT, MOST_MODELS = 100, 1000
LISTING_SECONDS = 2.0

_NAME = r"{name:[\s\S]+}"
_PARTITION_PREFIX = re.compile(r"([^/]+)/([0-9]{1,9})(?:/|\Z)")
_UNREAD = dict.fromkeys(field.name for field in dataclasses.fields(ModelOverview))
_SOON = {"Retry-After": "2"}


class Api:
    def __init__(self, worker: WorkerView, partitions: PartitionReader, url: str) -> None:
        self._worker, self._partitions, self._url = worker, partitions, url

    def add_to(self, app: web.Application) -> None:
        app.cleanup_ctx.append(self._keep_session)
        app.router.add_get("/api/models", self._list)
        app.router.add_get(f"/api/models/{_NAME}", self._state)
        app.router.add_get(f"/api/stories/{_NAME}", self._story)

    async def _keep_session(self, _: web.Application) -> AsyncIterator[None]:
        timeout = aiohttp.ClientTimeout(total=READ_SECONDS + 1, connect=2)
        async with aiohttp.ClientSession(timeout=timeout) as self._session:
            yield

    async def _list(self, request: web.Request) -> web.Response:
        """Models in order of name. Partitions whose worker did not answer are named, not hidden."""
        limit, owners = _limit(request), self._worker.owners()
        peers = set() if FORWARDED in request.headers else set(owners.values()) - {self._url}
        parts = await asyncio.gather(
            self._own_models(request, limit), *(self._peer_models(request, peer) for peer in peers)
        )
        by_name = {model["name"]: model for part in parts if part for model in part["models"]}
        answered = {tp for part in parts if part for tp in part["partitions"]}
        return json_response(
            {
                "models": [by_name[name] for name in sorted(by_name)[:limit]],
                "total": sum(part["total"] for part in parts if part),
                "partitions": sorted(answered),
                "unavailable": sorted(set(map(_text_of, owners)) - answered),
            }
        )

    async def _own_models(self, request: web.Request, limit: int) -> dict[str, Any]:
        wanted, after = request.query.get("contains", "").casefold(), request.query.get("after", "")
        overviews = await self._partitions.overviews(LISTING_SECONDS)
        matching = {
            name: overview
            for partition_overview in overviews.values()
            for name, overview in partition_overview.models.items()
            if wanted in name.casefold()
        }
        first = heapq.nsmallest(limit, (name for name in matching if name > after))
        models = [
            {"name": name, **(dataclasses.asdict(overview) if (overview := matching[name]) else _UNREAD)}
            for name in first
        ]
        return {"models": models, "total": len(matching), "partitions": list(map(_text_of, overviews))}

    async def _peer_models(self, request: web.Request, peer: str) -> dict[str, Any] | None:
        try:
            return await self._ask(request, peer)
        except HttpError:
            return None

    async def _state(self, request: web.Request) -> web.Response:
        return await self._about_model(request, state_of)

    async def _story(self, request: web.Request) -> web.Response:
        return await self._about_model(request, story_of)

    async def _about_model(
        self, request: web.Request, view: Callable[[ModelEntry, Model], Any]
    ) -> web.Response:
        name = request.match_info["name"]
        unknown = HttpError(404, f"There is no model called {name!r}. /api/models lists them.")
        if not (match := _PARTITION_PREFIX.match(name)):
            raise unknown
        tp = TopicPartition(match[1], int(match[2]))

        def read(pipeline: Pipeline) -> Any:
            entry = next((each for each in pipeline.entries() if each.name == name), None)
            return entry and view(entry, pipeline.model(entry.key))

        try:
            found = await self._partitions.read(tp, read)
        except TimeoutError:
            raise HttpError(503, f"{_text_of(tp)} is too busy to answer. Try again.", _SOON) from None
        except NotHeld:
            found = await self._ask_owner(request, tp)
        if found is None:
            raise unknown
        return json_response(found)

    async def _ask_owner(self, request: web.Request, tp: TopicPartition) -> Any:
        """None if the group reads no such partition."""
        owners = self._worker.owners()
        if owners and tp not in owners and self._worker.waiting_for() is None:
            return None
        if owners.get(tp, self._url) == self._url or FORWARDED in request.headers:
            raise HttpError(
                503,
                f"{_text_of(tp)} is being handed over or recovered. Try again. "
                "If this lasts, check that each worker's advertise setting is its own address.",
                _SOON,
            )
        return await self._ask(request, owners[tp])

    async def _ask(self, request: web.Request, peer: str) -> Any:
        """A group member's answer to the same request, made with the caller's own credentials."""
        headers = {FORWARDED: "1", hdrs.AUTHORIZATION: request.headers.get(hdrs.AUTHORIZATION, "")}
        url = URL(peer + request.rel_url.raw_path_qs, encoded=True)
        try:
            async with self._session.get(url, headers=headers, allow_redirects=False) as response:
                body = await response.json(loads=orjson.loads)
        except (aiohttp.ClientError, TimeoutError, ValueError):
            raise HttpError(
                502, f"The worker at {peer} does not answer. Check its bind and advertise settings.", _SOON
            ) from None
        if response.status != 200:
            raise HttpError(response.status, body["error"], _SOON if response.status == 503 else None)
        return body


def _text_of(tp: TopicPartition) -> str:
    return "/".join(map(str, tp))


def _limit(request: web.Request) -> int:
    text = request.query.get("limit", str(USUAL_LIMIT))
    if not (re.fullmatch("[0-9]{1,4}", text) and 1 <= int(text) <= MOST_MODELS):
        raise HttpError(
            400, f"limit must be from 1 to {MOST_MODELS}. For more, give the last name as `after`."
        )
    return int(text)
