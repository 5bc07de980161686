"""Renders the Helm chart, and finds things in what it gives."""

import tomllib

import yaml

from tests.deploy.tools import ROOT, attempt, run

CHART = ROOT / "helm"
EVERYTHING = {
    "relay": {"enabled": True, "secrets": {"webhook": {"name": "slack", "key": "url"}}},
    **{
        option: {"enabled": True}
        for option in ("networkPolicy", "serviceMonitor", "prometheusRule", "dashboard", "keda")
    },
}


class Release:
    """`example` names a file of helm/examples, which `values` then override."""

    def __init__(self, values=None, example=None, name="air", namespace="streams"):
        files = ["--values", CHART / "examples" / f"{example}.yaml"] if example else []
        command = ["template", name, CHART, "--namespace", namespace, *files, "--values", "-"]
        text = run("helm", *command, input=yaml.safe_dump(values or {}))
        self.objects = list(filter(None, yaml.safe_load_all(text)))

    def all(self, kind):
        return [each for each in self.objects if each["kind"] == kind]

    def one(self, kind, name=None):
        (found,) = (each for each in self.all(kind) if name in (None, each["metadata"].get("name")))
        return found

    def pod(self, kind="StatefulSet"):
        return self.one(kind)["spec"]["template"]

    def container(self, kind="StatefulSet"):
        (container,) = self.pod(kind)["spec"]["containers"]
        return container

    def variables(self, kind="StatefulSet"):
        return {each["name"]: each.get("value") or each["valueFrom"] for each in self.container(kind)["env"]}

    def settings(self, component="worker"):
        name = self.one("StatefulSet")["spec"]["serviceName"].removesuffix("-peers")
        return tomllib.loads(self.one("ConfigMap", name)["data"][f"{component}.toml"])


def refusal(values):
    result = attempt("helm", "template", CHART, "--values", "-", input=yaml.safe_dump(values))
    assert result.returncode != 0
    return result.stderr


def selects(selector, labelled):
    return selector.items() <= labelled["metadata"]["labels"].items()
