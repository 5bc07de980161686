"""See it work: a local Kafka, a worker, a replayed feed and its events as they happen.

With no files, the feed is two simulated years of hourly air quality. It ends with a summary and a report.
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
    "The feed is simulated: two years of hourly readings from a roadside air-quality station.",
    "Its particle sensor reads too high for nine days from 26 September 2023, and from 1 July 2024 a",
    "diversion brings lasting traffic. driftnest is told neither.",
)


def main(
    files: FileSettings, demo: DemoSettings, settings: PipelineSettings, registry: RegistrySettings
) -> int:
    interrupt_on_signals()

    from driftnest.core.synthetic.air import WEEK
    from driftnest.worker.demo.run import Demo
    from driftnest.worker.files.inputs import InputFiles
    from driftnest.worker.files.terminal import say
    from driftnest.worker.kafka.registry import parser_for

    with tempfile.TemporaryDirectory(prefix="driftnest-") as scratch:
        if not files.files:
            say(*_SIMULATED, "")
            path = Path(scratch, "simulated-air.csv")
            generate.main(generate.GenerateSettings(stream="air", out=path))
            files = dataclasses.replace(files, files=(path,))
            if settings.period is PipelineSettings.period:  # The user gave none.
                settings = dataclasses.replace(settings, period=Period(points=WEEK))
        with InputFiles(files, settings, parser_for(registry)) as inputs:
            Demo(inputs, demo, settings, registry, Path(scratch)).run()
    return 0
