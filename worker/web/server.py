"""The HTTP server. It has a thread of its own, so that probes are answered while the worker is busy."""

import asyncio
import logging
import socket
import threading
from typing import Self

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from driftnest.core.errors import DriftnestError
from driftnest.worker.report.document import document
from driftnest.worker.settings.web import WebSettings
from driftnest.worker.web.access import guard
from driftnest.worker.web.api import Api
from driftnest.worker.web.metrics import Metrics
from driftnest.worker.web.partition_reader import PartitionReader
from driftnest.worker.web.worker_view import WorkerView

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 200
OVERVIEW_SECONDS = 1.0  # the longest that a scrape waits for the partitions


class WebServer:
    """Serves from `__enter__` to `__exit__`. `url` is where other workers and browsers reach it."""

    def __init__(self, settings: WebSettings, worker: WorkerView, metrics: Metrics) -> None:
        self._settings, self._worker, self._metrics = settings, worker, metrics
        self._partitions = PartitionReader(worker, metrics)
        self.url = settings.url(settings.port)
        metrics.ready.set_function(lambda: worker.waiting_for() is None)

    def __enter__(self) -> Self:
        listener = _listen(self._settings)
        self.url = self._settings.url(listener.getsockname()[1])
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="web", daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(listener), self._loop).result()
        log.info("Serving on %s", self.url, extra={"url": self.url})
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self, listener: socket.socket) -> None:
        app = web.Application(middlewares=[guard(self._settings)])
        app.router.add_get("/", _live_view)
        app.router.add_get("/healthz", self._liveness)
        app.router.add_get("/readyz", self._readiness)
        app.router.add_get("/metrics", self._scrape)
        Api(self._worker, self._metrics, self.url).add_to(app)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
        await self._runner.setup()
        self._listening = await self._loop.create_server(self._accept, sock=listener)

    async def _stop(self) -> None:
        self._listening.close()
        await self._runner.cleanup()

    def _accept(self) -> asyncio.Protocol:
        """The oldest connections make room, or idle ones could use up the process's file descriptors."""
        server = self._runner.server
        assert server
        for oldest in server.connections[: 1 - MAX_CONNECTIONS]:
            if oldest.transport:
                oldest.transport.abort()
        return server()

    async def _liveness(self, _: web.Request) -> web.Response:
        return _probe(self._worker.fault())

    async def _readiness(self, _: web.Request) -> web.Response:
        return _probe(self._worker.fault() or self._worker.waiting_for())

    async def _scrape(self, _: web.Request) -> web.Response:
        for tp, overviews in (await self._partitions.overviews(OVERVIEW_SECONDS)).items():
            if meter := self._metrics.meters.get(tp):
                meter.count_models(overviews.rows)
        body = generate_latest(self._metrics.registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})


async def _live_view(_: web.Request) -> web.Response:
    return web.Response(body=document("Live view"), content_type="text/html", charset="utf-8")


def _probe(problem: str | None) -> web.Response:
    return web.Response(text=f"{problem or 'ok'}\n", status=503 if problem else 200)


def _listen(settings: WebSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.bind else socket.AF_INET
    try:
        return socket.create_server((settings.bind, settings.port), family=family)
    except OSError as error:
        raise DriftnestError(
            f"Cannot listen on {settings.bind} port {settings.port}: {error.strerror}. "
            "Each worker on a machine needs a port of its own: set port, or check bind."
        ) from None
