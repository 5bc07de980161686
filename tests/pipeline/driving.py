"""Drives a Pipeline with JSON records and reads back what a consumer would see."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta

import numpy as np
import orjson

from driftnest.core.settings import Period
from driftnest.schemas.records import Records
from driftnest.schemas.settings import PipelineSettings
from driftnest.worker.pipeline import Pipeline

START = datetime(2015, 1, 1, tzinfo=UTC)
CENTRES = np.array([[0, 0, 0], [14, 0, 7], [0, 14, 14]])


def hour(count):
    return (START + timedelta(hours=count)).isoformat().replace("+00:00", "Z")


def points(count, seed=0, first_hour=0):
    """Hourly points from three blobs."""
    random = np.random.default_rng(seed)
    values = (CENTRES[random.integers(3, size=count)] + random.normal(size=(count, 3))).round(3).tolist()
    return [
        {"id": f"p{row}", "time": hour(first_hour + row), "features": dict(zip("abc", value, strict=True))}
        for row, value in enumerate(values)
    ]


def pipeline(period="100", **settings):
    return Pipeline(PipelineSettings(period=Period.parse(period), **settings), "points", 0)


def drive(subject, documents, keys=None, size=1000, first_offset=0):
    """Each stream's messages. Documents that are bytes or None go as they are."""
    values = [each if each is None or isinstance(each, bytes) else orjson.dumps(each) for each in documents]
    keys = keys or [None] * len(values)
    seen = defaultdict(list)
    for start in range(0, len(values), size):
        chunk = values[start : start + size]
        offsets = np.arange(len(chunk)) + start + first_offset
        outputs = subject.process(Records(offsets, keys[start : start + size], chunk))
        seen["assignments"] += map(orjson.loads, outputs.assignments.split())
        seen["keys"] += outputs.keys or []
        seen["dead-letters"] += outputs.dead_letters
        for message in outputs.messages:
            seen[message.stream].append(orjson.loads(message.value))
    return {
        stream: seen[stream]
        for stream in ("assignments", "keys", "dead-letters", "clusters", "drift", "catalog")
    }


def labels(assignments):
    return [(each["id"], each["cluster"], each["status"], each["outlier_score"]) for each in assignments]
