"""Follow drift and cluster events, or send alerts to a webhook or Alertmanager.

With no destination it prints every event. With one, it prints the alerts it sends, retries until each
is taken, and after a restart goes on where it stopped.
"""

import signal

from driftnest.worker.settings.kafka import AppSettings, KafkaSettings
from driftnest.worker.settings.watch import AlertSettings, WatchSettings
from driftnest.worker.settings.web import LogSettings


def main(
    app: AppSettings, settings: WatchSettings, alerts: AlertSettings, kafka: KafkaSettings, logs: LogSettings
) -> int:
    from driftnest.worker.alerts.watch import Watch
    from driftnest.worker.kafka.check import check_connection
    from driftnest.worker.logs import configure_logs

    configure_logs(logs)
    watch = Watch(kafka, app.app, settings, alerts)
    signal.signal(signal.SIGTERM, lambda *_: watch.stopping.set())
    check_connection(kafka)
    watch.run()
    return 0
