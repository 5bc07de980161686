"""Send tables, JSON Lines or a recording to a topic.

A table's rows go as Points, which a worker reads with no settings. Other records go as they are.
"""

from driftnest.schemas.settings import FieldSettings
from driftnest.worker.settings.files import FileSettings, ReplaySettings
from driftnest.worker.settings.kafka import KafkaSettings


def main(files: FileSettings, settings: ReplaySettings, fields: FieldSettings, kafka: KafkaSettings) -> int:
    from driftnest.worker.files.inputs import InputFiles
    from driftnest.worker.files.replay import replay
    from driftnest.worker.files.terminal import say

    with InputFiles(files, fields) as inputs:
        say(*inputs.describe())
        sent = replay(inputs, kafka, settings)
    say(f"Sent {sent.records:,} records to {settings.topic}.", *inputs.remarks())
    if sent.bad_rows:
        say(f"Rows that cannot be read: {sent.bad_rows:,}. They went as they are, to become dead letters.")
    return 0
