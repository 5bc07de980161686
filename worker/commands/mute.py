"""Mark a span of event time as maintenance for some keys: those points teach nothing and page nobody.

The app's workers take it while they run.
"""

import time

from driftnest.worker.settings.control import MuteSettings
from driftnest.worker.settings.kafka import AppSettings, KafkaSettings


def main(settings: MuteSettings, app: AppSettings, kafka: KafkaSettings) -> int:
    from driftnest.core.settings import SECOND
    from driftnest.schemas.commands import Mute, read_time
    from driftnest.schemas.times import format_time
    from driftnest.worker.kafka.control import send_command

    zone = settings.zone()
    start = int(time.time()) * SECOND if settings.start is None else read_time(settings.start, zone)
    end = start + (settings.for_ or 0) if settings.end is None else read_time(settings.end, zone)
    outcome = send_command(kafka, app.app, Mute(settings.keys, start, end, settings.cancel), settings.wait)
    print(f"{'Unmuted' if settings.cancel else 'Muted'} from {format_time(start)} to {format_time(end)}.")
    print(outcome)
    return 0
