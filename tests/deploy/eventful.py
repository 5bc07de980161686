"""A simulated stream in which everything happens that a model can report."""

import numpy as np

from tests.pipeline.driving import hour

PERIOD = 200
_HOME, _AWAY = [[0, 0], [30, 0], [0, 30]], [[60, 60]]
_APPROACH = [[[0, 0], [x, 0], [0, 30]] for x in np.linspace(30, 16, 15)]
_BRIDGE = [[x, 0] for x in np.linspace(0, 16, 12)] + [[0, 30]] * 5
# The blobs' centres in each period.
_PLOT = [
    *[_HOME] * 12,
    _AWAY,  # a blip
    *[_HOME] * 6,
    *[_AWAY + _HOME[:1]] * 14,  # a lasting change, through which clusters expire
    *[_HOME] * 14,  # and its undoing
    *_APPROACH,  # a cluster travels
    *[_BRIDGE] * 16,  # and is joined to another
    *[_APPROACH[-1]] * 20,  # until they part
]


def _points(plot):
    random = np.random.default_rng(0)
    periods = [random.choice(centres, PERIOD) + random.normal(size=(PERIOD, 2)) for centres in plot]
    return [
        {"id": f"p{row}", "time": hour(row), "features": {"no2": no2, "o3": o3}}
        for row, (no2, o3) in enumerate(np.concatenate(periods).round(2).tolist())
    ]


def lasting_change():
    return _points([_HOME] * 16 + [_AWAY] * 8)


def documents():
    points = _points(_PLOT)
    for point in points[-7 * PERIOD : -5 * PERIOD]:
        point["features"]["o3"] = None
    for point in points[-3 * PERIOD : -3 * PERIOD + 20]:
        point["features"]["o3"] = 0.5
    points[-3]["features"]["pm25"] = 7
    points[-2] |= {"id": 17, "time": hour(0)}
    points[-1] = {"features": {"no2": None}}
    return points
