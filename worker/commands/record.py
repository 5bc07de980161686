"""Save a topic to a file, in the format of `kcat -J`, for `replay` and `run`."""

import signal
import sys

from driftnest.worker.settings.files import RecordSettings
from driftnest.worker.settings.kafka import KafkaSettings


def main(settings: RecordSettings, kafka: KafkaSettings) -> int:
    from driftnest.worker.files.record import record

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(f"Saved {record(kafka, settings):,} records of {settings.topic}.", file=sys.stderr)
    return 0
