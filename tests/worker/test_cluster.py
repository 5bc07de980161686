"""Workers on three brokers."""

import re
import time

import pytest

from benchmarks.rig.cluster import Cluster
from tests.worker.conftest import staging
from tests.worker.scenes import assert_undisturbed, feed

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("local_kafka")]


def recoveries(worker):
    return re.findall(r"^driftnest_recoveries_total.*", worker.get("/metrics"), re.MULTILINE)


def test_a_first_start_works_and_the_loss_of_any_one_broker_costs_no_recovery(tmp_path):
    with Cluster(tmp_path, 3) as cluster, staging(cluster.address, tmp_path) as new_stage:
        stage = new_stage(partitions=6, session_timeout=30)
        worker = stage.start()
        feed(stage, 500, worker)
        before, unready = recoveries(worker), []
        for node in cluster.nodes:
            node.kill()
            deadline = time.monotonic() + 20
            while time.monotonic() < deadline:
                feed(stage, 50, worker)
                unready += [] if worker.get("/readyz") else [time.strftime("%X")]
            node.start()
            stage.await_replicas()
        assert (recoveries(worker), unready) == (before, []), worker.output()
        assert_undisturbed(stage)
