"""With the JIT off, kernels run as plain Python and give the labels and events of the machine code."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from driftnest.core.settings import ENGINES
from tests.pipeline.driving import drive, pipeline, points


def outputs(engine):
    """Blobs with missing values and a feature that joins; then one feature steps for good."""
    documents, random = points(1300), np.random.default_rng(0)
    for row, document in enumerate(documents):
        features = document["features"]
        features["c"] += 30 * (row >= 800)
        if random.random() < 0.05:
            features["b"] = None
        if row >= 200:
            features["d"] = round(random.normal(), 3)
    seen = drive(pipeline(engine=engine, model_per="key"), documents, [b"key"] * len(documents))
    labels = [[each["cluster"], each["status"]] for each in seen["assignments"]]
    return [labels, [[each["offset"], each["type"]] for each in seen["clusters"] + seen["drift"]]]


@pytest.mark.parametrize("engine", ENGINES)
def test_plain_python_gives_the_same_labels_and_events(engine):
    command = [sys.executable, "-m", "tests.core.test_plain_python", engine]
    plain = subprocess.run(
        command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True, text=True
    )
    assert plain.returncode == 0, plain.stderr
    compiled = outputs(engine)
    assert json.loads(plain.stdout) == compiled
    assert "drift.sustained" in [kind for _, kind in compiled[1]]


if __name__ == "__main__":
    print(json.dumps(outputs(sys.argv[1])))
