"""Simulated streams with a story to tell."""

from tests.pipeline.driving import drive, pipeline, points

MARKUP = "<img src=x onerror=alert(1)></script><b>"
CHANGE_HOUR = 2500


def eventful(name="b", count=4000):
    """Three blobs. Feature c stops for a while, and feature `name` rises by 40 for good at CHANGE_HOUR."""
    documents = points(count)
    for row, document in enumerate(documents):
        features = document["features"]
        features[name] = features.pop("b") + 40 * (row >= CHANGE_HOUR)
        if 1200 <= row < 1500:
            features["c"] = None
    return documents


def fed(documents, keys=None, **settings):
    subject = pipeline(**settings)
    drive(subject, documents, keys)
    return subject
