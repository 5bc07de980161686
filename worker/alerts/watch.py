"""Runs `watch`: one reader for the terminal, or one for each destination, so that none holds up another."""

import contextlib
import functools
import logging
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from driftnest.worker.alerts.consumer import EventConsumer
from driftnest.worker.alerts.destinations import Webhook, destinations_of
from driftnest.worker.alerts.relay import Relay, Stopped
from driftnest.worker.alerts.terminal import json_line, sentence, show
from driftnest.worker.settings.kafka import KafkaSettings
from driftnest.worker.settings.watch import EVENT_TYPES, AlertSettings, WatchSettings

log = logging.getLogger(__name__)


class Watch:
    def __init__(
        self, kafka: KafkaSettings, app: str, settings: WatchSettings, alerts: AlertSettings
    ) -> None:
        self._kafka, self._app, self._settings, self._alerts = kafka, app, settings, alerts
        self.stopping = threading.Event()

    def run(self) -> None:
        """Until `stopping` is set, a reader fails, or all have reached the end and should not follow."""
        destinations = destinations_of(self._alerts, self._app)
        kinds = [each.kind for each in destinations]
        jobs: list[Callable[[], None]] = [
            functools.partial(self._relay, each, kinds[:at].count(each.kind))
            for at, each in enumerate(destinations)
        ]
        with ThreadPoolExecutor(len(jobs) or 1) as pool:
            try:
                running = [pool.submit(job) for job in jobs or [self._print]]
                for finished in wait(running, return_when=FIRST_EXCEPTION).done:
                    finished.result()
            finally:
                self.stopping.set()

    def _relay(self, destination: Webhook, ordinal: int) -> None:
        relay = Relay(destination, self._settings, self._alerts.max_age, self.stopping)
        group = relay.group(self._app, ordinal)
        log.info("Sending %s to the %s, as group %s.", ", ".join(relay.types), destination.name, group)
        consumer = EventConsumer(
            self._kafka, self._app, relay.types, group, self._settings.skip_history, relay.assign
        )
        self._follow(consumer, relay.step)

    def _print(self) -> None:
        settings, types = self._settings, self._settings.types(EVENT_TYPES)

        def step(consumer: EventConsumer) -> None:
            records = consumer.poll()
            for event in (record.event for record in records):
                if event["type"] in types and settings.wants(event):
                    show(json_line(event) if settings.json else sentence(event))
            for tp, offset in {each.tp: each.offset for each in records}.items():
                consumer.commit(tp, offset + 1)

        self._follow(
            EventConsumer(self._kafka, self._app, types, settings.group, settings.skip_history), step
        )

    def _follow(self, consumer: EventConsumer, step: Callable[[EventConsumer], None]) -> None:
        waiting = False
        with contextlib.closing(consumer), contextlib.suppress(Stopped):
            while not self.stopping.is_set() and (self._settings.follow or not consumer.caught_up):
                step(consumer)
                if consumer.missing_topic and not self._settings.follow:
                    raise consumer.missing_topic
                if consumer.missing_topic and not waiting:
                    log.warning("%s Waiting for it.", consumer.missing_topic)
                    waiting = True
