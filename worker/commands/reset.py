"""Start an app, or one model, afresh under a new generation.

Stop the app's workers first.
"""

from driftnest.worker.settings.kafka import AppSettings, KafkaSettings
from driftnest.worker.settings.worker import ResetSettings


def main(settings: ResetSettings, app: AppSettings, kafka: KafkaSettings) -> int:
    from driftnest.worker.runtime.reset import reset

    print(*reset(kafka, app.app, settings), sep="\n")
    return 0
