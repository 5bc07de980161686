"""The drift detector alone, with no engine: what it costs in time and memory.

python -m benchmarks.detector
"""

import time
from collections.abc import Mapping

import numpy as np

from benchmarks.drift_cases import CALM_SHARES, blobs
from benchmarks.tables import print_table
from driftnest.core.compiled import F64, I64, kernel, needs_python
from driftnest.core.drift import DriftDetector
from driftnest.core.interface.batch import NO_TIME, as_moment, positional_names
from driftnest.core.interface.events import DriftEvent
from driftnest.core.interface.feature_names import FeatureNames
from driftnest.core.settings import AUTO_PERIOD, ModelSettings, Period


@kernel
def feed(detector: DriftDetector, values: F64, times: I64, row: int) -> int:
    """Gives the row after which Python is needed, or the number of rows."""
    point = detector.point
    while row < len(values):
        point.offset, point.time, known = row, times[row], False
        for feature in range(values.shape[1]):
            point.values[feature] = values[row, feature]
            known |= not np.isnan(values[row, feature])
        if known:
            detector.learn()
        if needs_python(detector):
            break
        row += 1
    return row


def detect(
    values: F64, times: I64 | None, parameters: Mapping[str, float], period: int | None = None
) -> list[DriftEvent]:
    names, detector = FeatureNames(positional_names(values.shape[1])), DriftDetector(feature=values.shape[1])
    settings = ModelSettings(period=Period(period) if period else AUTO_PERIOD)
    for name, value in parameters.items():
        setattr(detector.parameters, name, value)
    detector.event_time.configure(settings, names)
    detector.configure(settings, names)
    values, times = np.ascontiguousarray(values), np.full(len(values), NO_TIME) if times is None else times
    events, row = list[DriftEvent](), -1
    while (row := feed(detector, values, times, row + 1)) < len(values):
        raised = detector.take_events(names, as_moment(row, times[row]))
        events += [event for event in raised if isinstance(event, DriftEvent)]
        detector.grow()
    return events


def microseconds(values: F64) -> float:
    """Of CPU time for a point, in the best of five runs."""
    runs = []
    for _ in range(5):
        start = time.process_time()
        detect(values, None, {})
        runs.append(time.process_time() - start)
    return min(runs) / len(values) * 1e6


def main() -> None:
    random = np.random.default_rng(0)
    sizes = ((8, 200_000), (64, 20_000), (1024, 20_000))
    rows = (
        [
            width,
            microseconds(random.normal(size=(count, width))),
            microseconds(blobs(random, CALM_SHARES, width).draw(random, count)),
        ]
        for width, count in sizes
    )
    print_table(["features", "µs a point: noise", "five clusters"], rows)


if __name__ == "__main__":
    main()
