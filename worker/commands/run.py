"""Cluster files with no broker, and write the outputs and a report to a folder.

Several files are one stream. The labels are those that a worker gives the same records.
"""

from driftnest.schemas.settings import PipelineSettings
from driftnest.worker.settings.files import FileSettings, RunSettings
from driftnest.worker.settings.kafka import RegistrySettings
from driftnest.worker.settings.memory import MemorySettings


def main(
    files: FileSettings,
    output: RunSettings,
    settings: PipelineSettings,
    registry: RegistrySettings,
    memory: MemorySettings,
) -> int:
    from driftnest.worker.files.inputs import InputFiles
    from driftnest.worker.files.run import run
    from driftnest.worker.files.terminal import say
    from driftnest.worker.kafka.registry import parser_for
    from driftnest.worker.pipeline.memory import BUDGET

    BUDGET.configure(memory, output.out)
    with InputFiles(files, settings, parser_for(registry)) as inputs:
        say(*inputs.describe())
        say("", *run(inputs, settings, output.out, output.save_model).lines(), *inputs.remarks())
    return 0
