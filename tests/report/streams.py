"""Simulated streams with a story to tell."""

import numpy as np

from tests.pipeline.driving import drive, hour, pipeline, points

MARKUP = "<img src=x onerror=alert(1)></script><b>"
CHANGE_HOUR = 2500
DRIFTED = {"sensor 207": 60, "sensor 031": 20, "sensor 118": 8}  # and by how much, the worst first


def eventful(name="b", count=4000):
    """Three blobs. Feature c stops for a while, and feature `name` rises by 40 for good at CHANGE_HOUR."""
    documents = points(count)
    for row, document in enumerate(documents):
        features = document["features"]
        features[name] = features.pop("b") + 40 * (row >= CHANGE_HOUR)
        if 1200 <= row < 1500:
            features["c"] = None
    return documents


def fleet(sensors=210, hours=700, young=5):
    """Points and keys of sensors in one place. Those of DRIFTED read high from hour 452, and the first few
    have only just been put up.
    """
    random, keys = np.random.default_rng(0), [f"sensor {number:03}" for number in range(sensors)]
    values = random.normal([40, 12], 2, (hours, sensors, 2))
    for key, size in DRIFTED.items():
        values[452:, keys.index(key), 0] += size
    documents, sent = [], []
    for at, readings in enumerate(values.round(2).tolist()):
        time, present = hour(at), range(0 if at >= hours - 40 else young, sensors)
        documents += [
            {"time": time, "features": dict(zip(("NO2", "PM10"), readings[each], strict=True))}
            for each in present
        ]
        sent += [keys[each].encode() for each in present]
    return documents, sent


def fed(documents, keys=None, **settings):
    subject = pipeline(**settings)
    drive(subject, documents, keys, size=20_000)
    return subject
