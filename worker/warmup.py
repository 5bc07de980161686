"""Compiles every kernel before real points arrive, and says so when that will take a while."""

import logging
from typing import Any

import numpy as np
import orjson
from numba.core import event

from driftnest.core.interface.events import Moment
from driftnest.core.settings import ENGINES
from driftnest.schemas.records import Records
from driftnest.schemas.settings import PipelineSettings
from driftnest.worker.pipeline import Pipeline

log = logging.getLogger(__name__)


class _Announcer(event.Listener):
    def __init__(self, engine: str) -> None:
        self._engine, self._said = engine, False

    def on_start(self, _event: Any) -> None:
        if not self._said:
            self._said = True
            log.warning(
                "Compiling the %s engine for this machine. This happens once and takes under a minute.",
                self._engine,
            )

    def on_end(self, _event: Any) -> None:
        pass


def compile_kernels(engine: Any) -> None:
    """Load an engine's kernels from the cache, or compile them into it."""
    count = 400
    values = np.random.default_rng(0).normal(size=(count, 2)) + 10 * (np.arange(count) % 2)[:, None]
    payloads = [
        orjson.dumps({"time": 3600 * row, "features": point}) for row, point in enumerate(values.tolist())
    ]
    pipeline = Pipeline(PipelineSettings(engine=engine, model_per="key"), "warm-up", 0)
    with event.install_listener("numba:compile", _Announcer(engine)):
        pipeline.process(Records(np.arange(count), [b"key"] * count, payloads))
        pipeline.model(b"key").retire(Moment(count, None))
        pipeline.finish()


if __name__ == "__main__":
    for each in ENGINES:
        compile_kernels(each)
