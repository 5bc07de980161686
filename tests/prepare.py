"""Fetches Kafka and compiles every kernel, so that the test processes do not each do it."""

import contextlib
import os

from driftnest.core.library import CLASSES
from driftnest.worker.kafka.broker import KafkaUnavailable
from driftnest.worker.kafka.broker.distribution import java_command
from driftnest.worker.warmup import compile_kernels

if __name__ == "__main__":
    if not os.environ.get("NUMBA_BOUNDSCHECK"):  # Only the core tests run with bounds checks.
        with contextlib.suppress(KafkaUnavailable):  # The tests that need it say so.
            java_command()
    for engine, clusterer in CLASSES.items():
        compile_kernels(engine)
        clusterer().learn_one([0.0])
