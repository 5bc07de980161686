"""See it work: a local Kafka, a worker, a replayed feed and its events as they happen.

With no files, the feed is a simulated city's five air-quality stations. It ends with a summary and a report.
"""

import dataclasses
import tempfile
from pathlib import Path

from driftnest.core.settings import Period
from driftnest.schemas.settings import PipelineSettings
from driftnest.worker.children import interrupt_on_signals
from driftnest.worker.commands import generate
from driftnest.worker.settings.demo import DemoSettings
from driftnest.worker.settings.files import FileSettings
from driftnest.worker.settings.kafka import RegistrySettings

_SIMULATED = (
    "The feed is simulated: 30 weeks of hourly readings from a city's five air-quality stations.",
    "Smog covers the city for six days from 21 March 2023, and from 7 June the NO2 analyser at Harbour",
    "reads double. driftnest is told neither.",
)


def main(
    files: FileSettings, demo: DemoSettings, settings: PipelineSettings, registry: RegistrySettings
) -> int:
    interrupt_on_signals()

    from driftnest.worker.demo.run import Demo
    from driftnest.worker.files.inputs import InputFiles
    from driftnest.worker.files.terminal import say
    from driftnest.worker.kafka.registry import parser_for

    with tempfile.TemporaryDirectory(prefix="driftnest-") as scratch:
        if not files.files:
            say(*_SIMULATED, "")
            path = Path(scratch, "simulated-network.csv")
            generate.main(generate.GenerateSettings(stream="network", out=path))
            files = dataclasses.replace(files, files=(path,))
            settings = dataclasses.replace(
                settings, key=("station",), compare_keys=settings.model_per in (None, "key")
            )
            if settings.period is PipelineSettings.period:  # The user gave none.
                settings = dataclasses.replace(settings, period=Period.parse("7d"))
        with InputFiles(files, settings, parser_for(registry)) as inputs:
            Demo(inputs, demo, settings, registry, Path(scratch)).run()
    return 0
