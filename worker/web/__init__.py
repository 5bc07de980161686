"""The worker's HTTP port: probes, metrics, a read-only API and the live view."""

from driftnest.worker.web.host import Host, NotHeld
from driftnest.worker.web.metrics import Meter, Metrics
from driftnest.worker.web.server import WebServer

__all__ = ["Host", "Meter", "Metrics", "NotHeld", "WebServer"]
