"""Other stream clusterers, each labelling every point before it learns it.

Each function gives CPU seconds. Peers need values scaled to 0..1 beforehand, which is not counted.
"""

import importlib.metadata
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from driftnest.core.compiled import F64

WINDOW = 1000
# Mapped beforehand, or page faults can halve a Java peer's speed.
HEAP = ("-Xms1g", "-Xmx1g", "-XX:+AlwaysPreTouch")


def cpu_seconds(job: Callable[[], object], passes: int = 3) -> float:
    """Of the best pass."""
    best = np.inf
    for _ in range(passes):
        start = time.process_time()
        job()
        best = min(best, time.process_time() - start)
    return best


def as_dictionaries(values: F64) -> list[dict[str, float]]:
    names = [f"x{index}" for index in range(values.shape[1])]
    return [dict(zip(names, row, strict=True)) for row in values.tolist()]


def dbstream(values: F64) -> float:
    from river.cluster import DBSTREAM

    points = as_dictionaries(_unit_range(values))

    def job() -> None:
        model = DBSTREAM()
        for point in points:
            model.predict_one(point)
            model.learn_one(point)

    return cpu_seconds(job, passes=1)


def minibatch_kmeans(values: F64, clusters: int) -> float:
    from sklearn.cluster import MiniBatchKMeans
    from threadpoolctl import threadpool_limits

    windows = np.array_split(_unit_range(values), len(values) // WINDOW)

    def job() -> None:
        model = MiniBatchKMeans(clusters, random_state=0).partial_fit(windows[0])
        for window in windows[1:]:
            model.predict(window)
            model.partial_fit(window)

    with threadpool_limits(1):  # More threads only add CPU time.
        return cpu_seconds(job)


def clustree(values: F64) -> float:
    """MOA's jar comes with capymoa. This needs a JDK."""
    jar = importlib.metadata.distribution("capymoa").locate_file("capymoa/jar/moa.jar")
    program = Path(__file__).with_name("ClusTreeRun.java")
    command = ["java", *HEAP, "-cp", str(jar), str(program), str(values.shape[1]), str(WINDOW)]
    data = _unit_range(values).astype("<f8").tobytes()
    return float(subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout)


def _unit_range(values: F64) -> F64:
    span = np.ptp(values, axis=0)
    return (values - values.min(axis=0)) / np.where(span > 0, span, 1)
