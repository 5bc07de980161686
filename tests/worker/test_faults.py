"""The short form of `python -m benchmarks.faults`: each kind of fault once."""

import pytest

from benchmarks import faults
from driftnest.worker.kafka.broker import Broker


@pytest.mark.usefixtures("local_kafka")
def test_no_record_is_lost_doubled_or_changed(tmp_path):
    with Broker(tmp_path / "kafka") as broker:
        verdict = faults.run(broker, tmp_path, seed=0, faults=12, points=150_000)
        broker.kill()
    assert verdict.wrong == []
    assert len(verdict.faults) == 12
    assert verdict.outputs["assignments"] + verdict.outputs["dead-letters"] == verdict.points
    assert verdict.outputs["clusters"] and verdict.outputs["drift"]
