"""The worker's HTTP port: probes, metrics, a read-only API and the live view."""

from driftnest.worker.web.metrics import Meter, Metrics
from driftnest.worker.web.server import WebServer
from driftnest.worker.web.worker_view import NotHeld, WorkerView

__all__ = ["Meter", "Metrics", "NotHeld", "WebServer", "WorkerView"]
