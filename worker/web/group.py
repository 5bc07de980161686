"""Asks the other workers of the group."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from typing import Any

import aiohttp
import orjson
from aiohttp import hdrs, web
from yarl import URL

from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.web.access import HttpError
from driftnest.worker.web.partition_reader import READ_SECONDS
from driftnest.worker.web.worker_view import WorkerView

# A request with this header is answered from what the worker holds, so none goes round in a loop.
FORWARDED = "Driftnest-Forwarded"
SOON = {"Retry-After": "2"}

Answer = dict[str, Any]


class Group:
    def __init__(self, worker: WorkerView, url: str) -> None:
        self._worker, self._url = worker, url

    async def keep_session(self, _: web.Application) -> AsyncIterator[None]:
        timeout = aiohttp.ClientTimeout(total=READ_SECONDS + 1, connect=2)
        async with aiohttp.ClientSession(timeout=timeout) as self._session:
            yield

    async def gather(self, request: web.Request, own: Awaitable[Answer]) -> tuple[list[Answer], Answer]:
        """Every member's answer, each with its `partitions`. Then those, and the ones `unavailable`."""
        owners = self._worker.owners()
        peers = set() if FORWARDED in request.headers else set(owners.values()) - {self._url}
        answers = await asyncio.gather(own, *(self._ask_if_there(request, peer) for peer in sorted(peers)))
        parts = list(filter(None, answers))
        answered = {tp for part in parts for tp in part["partitions"]}
        return parts, {
            "partitions": sorted(answered),
            "unavailable": sorted(set(map(text_of, owners)) - answered),
        }

    async def ask_owner(self, request: web.Request, tp: TopicPartition) -> Answer | None:
        """None if the group reads no such partition."""
        owners = self._worker.owners()
        if owners and tp not in owners and self._worker.waiting_for() is None:
            return None
        if owners.get(tp, self._url) == self._url or FORWARDED in request.headers:
            raise HttpError(
                503,
                f"{text_of(tp)} is being handed over or recovered. Try again. "
                "If this lasts, check that each worker's advertise setting is its own address.",
                SOON,
            )
        return await self._ask(request, owners[tp])

    async def _ask_if_there(self, request: web.Request, peer: str) -> Answer | None:
        try:
            return await self._ask(request, peer)
        except HttpError:
            return None

    async def _ask(self, request: web.Request, peer: str) -> Answer:
        """A group member's answer to the same request, made with the caller's own credentials."""
        headers = {FORWARDED: "1", hdrs.AUTHORIZATION: request.headers.get(hdrs.AUTHORIZATION, "")}
        url = URL(peer + request.rel_url.raw_path_qs, encoded=True)
        try:
            async with self._session.get(url, headers=headers, allow_redirects=False) as response:
                body: Answer = await response.json(loads=orjson.loads)
        except (aiohttp.ClientError, TimeoutError, ValueError):
            raise HttpError(
                502, f"The worker at {peer} does not answer. Check its bind and advertise settings.", SOON
            ) from None
        if response.status != 200:
            raise HttpError(response.status, body["error"], SOON if response.status == 503 else None)
        return body


def text_of(tp: TopicPartition) -> str:
    return "/".join(map(str, tp))
