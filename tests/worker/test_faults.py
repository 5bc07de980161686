"""The short form of `python -m benchmarks.faults`."""

import pytest

from benchmarks import faults
from benchmarks.rig.cluster import Cluster

pytestmark = pytest.mark.usefixtures("local_kafka")


def test_a_few_faults_lose_double_and_change_no_joined_reading(tmp_path):
    with Cluster(tmp_path / "kafka", 1) as cluster:
        verdict = faults.run(cluster, tmp_path, 0, faults=3, records=30_000, settings=faults.REGROUPED)
    assert verdict.wrong == []
    assert verdict.commands and verdict.outputs["assignments"] and verdict.outputs["dead-letters"]


@pytest.mark.slow
def test_each_kind_of_fault_loses_doubles_and_changes_no_point(tmp_path):
    with Cluster(tmp_path / "kafka", 1) as cluster:
        verdict = faults.run(cluster, tmp_path, 0, faults=12, records=150_000, settings=faults.DIRECT)
    assert verdict.wrong == []
    assert len(verdict.faults) == 12
    assert verdict.outputs["assignments"] + verdict.outputs["dead-letters"] == verdict.records
    assert verdict.outputs["clusters"] and verdict.outputs["drift"]
