"""Give a cluster a name, which then appears in assignments, events, the catalog and the live view.

The app's workers take it while they run.
"""

from driftnest.worker.settings.control import NameSettings
from driftnest.worker.settings.kafka import AppSettings, KafkaSettings


def main(settings: NameSettings, app: AppSettings, kafka: KafkaSettings) -> int:
    from driftnest.schemas.commands import Name
    from driftnest.worker.kafka.control import send_command

    command = Name(settings.model, settings.generation, settings.cluster, settings.name)
    print(send_command(kafka, app.app, command, settings.wait))
    return 0
