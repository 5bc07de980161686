"""Digests of all output for a few simulated streams. To record them: `python -m tests.golden.recording`."""

import hashlib
import json
from pathlib import Path

import numpy as np
import orjson

from driftnest.core.model.snapshot import ALGORITHM_VERSION
from driftnest.core.settings import ENGINES
from driftnest.core.synthetic.air import simulate_air
from tests.pipeline.driving import drive, hour, pipeline, points

FILE = Path(__file__).with_name("digests.json")
OUTPUTS = ("assignments", "clusters", "drift", "catalog")


def air():
    feed = simulate_air()
    documents = [
        {"time": hour(row), "features": dict(zip(feed.names, values, strict=True))}
        for row, values in enumerate(feed.values.round(2).tolist())
    ]
    return documents, None, {"period": "7d"}


def restless():
    """Blobs that come, go and travel, with missing and wild values, and a feature whose range grows."""
    random, count = np.random.default_rng(0), 12_000
    centres = random.normal(0, 9, (8, 5))
    values = centres[(np.arange(count) // 2000 + random.integers(3, size=count)) % 8]
    values += random.normal(size=values.shape)
    values[:, 0] += np.linspace(0, 10, count)
    values[:, 1] *= np.geomspace(1, 40, count)
    values[random.random(values.shape) < 0.03] = np.nan
    values[random.integers(count, size=5), 2] = 1e12
    values[7000:7400, 3] = 9999
    return [{"features": row} for row in values.round(3).tolist()], None, {"period": "150"}


def stations():
    """Three keys. One falls silent, one gains a feature and loses another, and one resends old points."""
    silent, changing, resending = (points(2500, seed) for seed in range(3))
    for document in changing[900:]:
        document["features"]["d"] = document["features"]["a"] % 1
    for document in changing[1500:1800]:
        document["features"]["b"] = None
    for row in range(1200, 1210):
        resending[row]["time"] = hour(row - 1000)
    records = [
        (key, documents[row])
        for row in range(2500)
        for key, documents in ((b"silent", silent), (b"changing", changing), (b"resending", resending))
        if key != b"silent" or not 1000 <= row < 1400
    ]
    return [each for _, each in records], [key for key, _ in records], {"model_per": "key"}


STREAMS = {stream.__name__: stream for stream in (air, restless, stations)}
CASES = [f"{engine}/{stream}" for engine in ENGINES for stream in STREAMS]


def digests(case):
    engine, stream = case.split("/")
    documents, keys, settings = STREAMS[stream]()
    seen = drive(pipeline(engine=engine, **settings), documents, keys)
    return {output: hashlib.sha256(orjson.dumps(seen[output])).hexdigest()[:16] for output in OUTPUTS}


if __name__ == "__main__":
    found = {case: digests(case) for case in CASES}
    recorded = json.loads(FILE.read_text()) if FILE.exists() else {}
    if (
        recorded.get("algorithm") == ALGORITHM_VERSION
        and recorded["cases"] | found != found | recorded["cases"]
    ):
        raise SystemExit("Outputs have changed. Raise ALGORITHM_VERSION, then record them again.")
    FILE.write_text(json.dumps({"algorithm": ALGORITHM_VERSION, "cases": found}, indent=2) + "\n")
