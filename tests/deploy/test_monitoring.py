import json
import re

import yaml

from tests.deploy.chart import EVERYTHING, Release, selects
from tests.deploy.monitoring import RULES, panel_queries, rules
from tests.deploy.tools import ROOT, run

CASES = ROOT / "tests" / "deploy" / "alert_cases.yaml"


def test_each_alert_fires_for_its_trouble_alone():
    assert "SUCCESS" in run("promtool", "test", "rules", CASES)
    assert {rule["alert"] for rule in rules()} == set(re.findall(r"Driftnest\w+", CASES.read_text()))


def test_a_releases_rules_and_dashboard_are_valid_and_ask_only_of_its_own_workers(tmp_path):
    release = Release(EVERYTHING)
    monitored = release.one("ServiceMonitor")["spec"]["selector"]["matchLabels"]
    (job,) = (each["metadata"]["name"] for each in release.all("Service") if selects(monitored, each))
    (dashboard,) = release.one("ConfigMap", "air-driftnest-dashboard")["data"].values()
    spec = release.one("PrometheusRule")["spec"]
    panels = [
        {"record": f"panel_{at}", "expr": query}
        for at, query in enumerate(panel_queries(json.loads(dashboard)))
    ]
    spec["groups"][0]["rules"] += panels
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(spec))
    assert f"{len(rules()) + len(panels)} rules found" in run(
        "promtool", "check", "rules", tmp_path / "rules.yaml"
    )
    for rule in spec["groups"][0]["rules"]:
        scopes = re.findall(r"\b(?:up|driftnest_\w+|process_\w+)\b(\{[^}]*)?", rule["expr"])
        assert scopes
        assert all(scope.startswith(f'{{job="{job}", namespace="streams"') for scope in scopes)


def test_two_releases_have_two_dashboards():
    releases = [Release(EVERYTHING, namespace=namespace) for namespace in ("north", "south")]
    files = [each.one("ConfigMap", "air-driftnest-dashboard")["data"] for each in releases]
    north, south = (json.loads(text) for each in files for text in each.values())
    assert north["uid"] != south["uid"]
    assert north["title"] != south["title"]


def test_alerts_can_be_left_out_and_changed():
    options = {
        "enabled": True,
        "disabled": ["DriftnestAbsent"],
        "overrides": {"DriftnestInputStopped": {"for": "6h", "labels": {"team": "air"}}},
    }
    (group,) = Release({"prometheusRule": options}).one("PrometheusRule")["spec"]["groups"]
    by_name = {rule["alert"]: rule for rule in group["rules"]}
    assert by_name.keys() == {rule["alert"] for rule in rules()} - {"DriftnestAbsent"}
    assert by_name["DriftnestInputStopped"]["for"] == "6h"
    assert by_name["DriftnestInputStopped"]["labels"] == {"severity": "warning", "team": "air"}


def test_composes_prometheus_loads_the_same_rules(tmp_path):
    (tmp_path / RULES.name).symlink_to(RULES)
    (tmp_path / "prometheus.yml").symlink_to(ROOT / "deploy" / "compose" / "prometheus.yml")
    assert f"{len(rules())} rules found" in run("promtool", "check", "config", tmp_path / "prometheus.yml")
