"""The chart on a real API server: installed, scaled, upgraded, rolled back and reset as the manual says."""

import tomllib

import pytest
import yaml

from tests import released
from tests.deploy.api_server import Cluster, control_plane
from tests.deploy.chart import CHART, EVERYTHING
from tests.kafka_fixtures import unique, wait_until

pytestmark = pytest.mark.slow

VALUES = {"relay": EVERYTHING["relay"], "networkPolicy": {"enabled": True}, "dashboard": {"enabled": True}}


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("kubernetes")) as cluster:
        yield cluster


@pytest.fixture
def cluster(plane):
    """A new namespace, which admits only pods of the restricted Pod Security Standard."""
    name = unique("air")
    plane.run("kubectl", "create", "namespace", name)
    plane.run("kubectl", "label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")
    return Cluster(plane.kubeconfig, name)


def helm(cluster, command, *flags, chart=CHART, **values):
    given = yaml.safe_dump(VALUES | values)
    return cluster.run("helm", command, "driftnest", chart, *flags, "--values", "-", input=given)


def pods(cluster, component):
    return sorted(
        name
        for name, pod in cluster.get("pods").items()
        if pod["metadata"]["labels"]["app.kubernetes.io/component"] == component
    )


def workers(cluster):
    (only,) = cluster.get("statefulsets").values()
    return only


def period(cluster):
    return tomllib.loads(cluster.get("configmaps")["driftnest"]["data"]["worker.toml"]).get("period")


def test_an_upgrade_and_a_rollback_keep_the_scale_and_the_token(cluster):
    helm(cluster, "install")
    token = cluster.get("secrets")["driftnest-api"]["data"]
    cluster.run("kubectl", "scale", "statefulset/driftnest", "--replicas", 3)
    wait_until(lambda: len(pods(cluster, "worker")) == 3 and pods(cluster, "relay"))
    helm(cluster, "upgrade", settings={"period": "7d"})
    assert (period(cluster), workers(cluster)["spec"]["replicas"]) == ("7d", 3)
    cluster.run("helm", "rollback", "driftnest")
    assert (period(cluster), workers(cluster)["spec"]["replicas"]) == (None, 3)
    assert cluster.get("secrets")["driftnest-api"]["data"] == token


def test_every_change_of_persistence_can_be_made_and_rolled_back(cluster):
    helm(cluster, "install")
    for persistence in ({"size": "20Gi"}, {"enabled": False}, {"storageClass": "fast"}):
        helm(cluster, "upgrade", persistence=persistence)
        name = workers(cluster)["metadata"]["name"]
        wait_until(lambda name=name: pods(cluster, "worker") == [f"{name}-0"])
    cluster.run("helm", "rollback", "driftnest", 1)
    wait_until(lambda: pods(cluster, "worker") == ["driftnest-0"])


@pytest.mark.parametrize("values", [{}, {"replicas": 2}])
def test_the_reset_recipe_runs_one_job_and_brings_the_workers_back(cluster, values):
    helm(cluster, "install", **values)
    cluster.run("kubectl", "scale", "statefulset/driftnest", "--replicas", 0)
    job = helm(cluster, "template", "--show-only", "templates/reset-job.yaml", reset={"from": "start"})
    cluster.run("kubectl", "create", "--filename", "-", input=job)
    wait_until(lambda: len(pods(cluster, "reset")) == 1 and not pods(cluster, "worker"))
    helm(cluster, "upgrade", "--force-conflicts", settings={"engine": "uiclust"}, **values)
    if not values:
        cluster.run("kubectl", "scale", "statefulset/driftnest", "--replicas", 1)
    wait_until(lambda: len(pods(cluster, "worker")) == values.get("replicas", 1))
    assert len(cluster.get("jobs")) == 1


@pytest.mark.parametrize("scaled_to", [None, 3])
def test_the_released_chart_upgrades_in_place(cluster, tmp_path, scaled_to):
    helm(cluster, "install", chart=released.extract(tmp_path, "helm") / "helm")
    if scaled_to:
        cluster.run("kubectl", "scale", "statefulset/driftnest", "--replicas", scaled_to)
    before = workers(cluster)
    helm(cluster, "upgrade")
    after = workers(cluster)
    assert (after["metadata"]["uid"], after["spec"]["replicas"]) == (
        before["metadata"]["uid"],
        scaled_to or 1,
    )
