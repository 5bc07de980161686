"""A real Kubernetes control plane on this machine. It has no node, so pods are admitted but never start."""

import json
import os
import secrets
import shutil
from contextlib import ExitStack, contextmanager

import yaml

from driftnest.worker.children import Child, free_port
from tests.deploy.tools import attempt, run
from tests.kafka_fixtures import missing, wait_until


class Cluster:
    """Runs helm and kubectl in one namespace."""

    def __init__(self, kubeconfig, namespace="default"):
        self.kubeconfig, self.namespace = kubeconfig, namespace
        self._scope = ("--kubeconfig", kubeconfig, "--namespace", namespace)
        self._environment = os.environ | {"KUBECACHEDIR": str(kubeconfig.parent / "cache")}

    def attempt(self, program, *arguments, **options):
        return attempt(program, *self._scope, *arguments, env=self._environment, **options)

    def run(self, program, *arguments, **options):
        return run(program, *self._scope, *arguments, env=self._environment, **options)

    def get(self, kind):
        items = json.loads(self.run("kubectl", "get", kind, "--output", "json"))["items"]
        return {each["metadata"]["name"]: each for each in items}


@contextmanager
def control_plane(folder):
    etcd, peer, port, token = free_port(), free_port(), free_port(), secrets.token_hex()
    store, peers = f"http://127.0.0.1:{etcd}", f"http://127.0.0.1:{peer}"
    key, kubeconfig = folder / "accounts.key", folder / "kubeconfig"
    run("openssl", "genrsa", "-out", key, 2048)
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(folder / "apiserver.crt")}
    config = {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    kubeconfig.touch(0o600)
    kubeconfig.write_text(yaml.safe_dump(config))
    cluster = Cluster(kubeconfig)
    with ExitStack() as stack:

        def start(program, **flags):
            if shutil.which(program) is None:
                missing(f"{program} is not on PATH; `source .ci/tools` installs it")
            arguments = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
            stack.callback(Child([program, *arguments], folder / f"{program}.log").kill)

        start(
            "etcd",
            data_dir=folder / "etcd",
            listen_client_urls=store,
            advertise_client_urls=store,
            listen_peer_urls=peers,
            initial_advertise_peer_urls=peers,
            initial_cluster=f"default={peers}",
            unsafe_no_fsync=True,
        )
        start(
            "kube-apiserver",
            etcd_servers=store,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            endpoint_reconciler_type="none",
            secure_port=port,
            cert_dir=folder,
            token_auth_file=folder / "tokens.csv",
            authorization_mode="RBAC",
            service_cluster_ip_range="10.96.0.0/24",
            service_account_issuer="https://127.0.0.1",
            service_account_key_file=key,
            service_account_signing_key_file=key,
        )
        wait_until(lambda: cluster.attempt("kubectl", "get", "--raw", "/readyz").returncode == 0)
        controllers = "statefulset,deployment,replicaset,job,serviceaccount,garbagecollector"
        start(
            "kube-controller-manager",
            kubeconfig=kubeconfig,
            secure_port=0,
            leader_elect=False,
            controllers=controllers,
        )
        yield cluster
