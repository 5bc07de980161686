"""An app's event topics, filled by hand, and `watch` run against them."""

import contextlib
import itertools
import json
import logging
import threading
import time
from unittest import mock

from driftnest.core.interface import events
from driftnest.core.settings import SECOND
from driftnest.schemas.events import encode_event
from driftnest.worker.alerts.watch import Watch
from driftnest.worker.cli import main
from driftnest.worker.settings import Secret
from driftnest.worker.settings.watch import AlertSettings, WatchSettings
from tests.kafka_fixtures import create_topic, produce, settings_for, unique

_offsets = itertools.count(1)
YEAR = 365 * 86_400


def event(kind, summary=None, episode=1, model="points/0", age=0, **more):
    """As the worker encodes it. `age` is in seconds, or None for an event with no time."""
    at = events.Moment(next(_offsets), None if age is None else round((time.time() - age) * SECOND))
    summary = summary or f"{kind} {episode}"
    if kind.startswith("cluster."):
        cluster = events.Cluster(episode, "live", {"no2": 1.0}, {"no2": 0.1}, 10, "low no2", None)
        raised = events.ClusterEvent(kind, at, summary, cluster, ())
    else:
        raised = events.DriftEvent(
            type=kind, at=at, summary=summary, episode=episode, since=at, causes=(), **more
        )
    return encode_event(raised, model, 0, None, 0).body


class App:
    def __init__(self, kafka):
        self.kafka, self.name = kafka, unique("app")

    def create_topics(self):
        for stream in ("drift", "clusters"):
            create_topic(self.kafka, f"{self.name}.{stream}", partitions=2)
        return self

    def emit(self, *bodies, partition=0):
        for is_cluster, run in itertools.groupby(bodies, lambda body: "cluster" in body):
            topic = f"{self.name}.{'clusters' if is_cluster else 'drift'}"
            produce(self.kafka, topic, [json.dumps(body) for body in run], partition=partition)

    def watcher(self, **given):
        alerts = {name: given.pop(name) for name in [*given] if name in AlertSettings.__annotations__}
        secrets = {
            name: Secret(alerts[name])
            for name in alerts.keys() & {"webhook", "webhook_token", "alertmanager"}
        }
        return Watch(
            settings_for(self.kafka), self.name, WatchSettings(**given), AlertSettings(**alerts | secrets)
        )

    def watch(self, **given):
        self.watcher(follow=False, **given).run()

    @contextlib.contextmanager
    def watching(self, **given):
        watcher = self.watcher(**given)
        thread = threading.Thread(target=watcher.run)
        thread.start()
        try:
            yield
        finally:
            watcher.stopping.set()
            thread.join()


def watch_command(*flags):
    """Its exit code. The log that it sets up does not outlast it."""
    root, ours = logging.getLogger(), logging.getLogger("driftnest")
    levels = {each: each.level for each in (root, ours, logging.getLogger("aiokafka"))}
    try:
        with mock.patch.object(root, "handlers", []):
            return main(["watch", *flags])
    finally:
        logging.captureWarnings(False)
        for logger, level in levels.items():
            logger.setLevel(level)


def told(server):
    """What a JSON webhook was sent."""
    return [(body["status"], body["summary"]) for body in (request.json() for request in server.requests)]
