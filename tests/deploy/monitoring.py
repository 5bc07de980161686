"""The PromQL that the alert rules and the dashboard ask."""

import json

import yaml

from tests.deploy.chart import CHART

RULES, DASHBOARD = CHART / "files" / "alerts.yaml", CHART / "files" / "dashboard.json"
_VARIABLES = {"$topic": ".*", "$__rate_interval": "1m", "$__interval": "1m"}


def rules():
    (group,) = yaml.safe_load(RULES.read_text())["groups"]
    return group["rules"]


def panel_queries(dashboard=None):
    """With Grafana's variables filled in."""
    panels = (dashboard or json.loads(DASHBOARD.read_text()))["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    for variable, value in _VARIABLES.items():
        queries = [query.replace(variable, value) for query in queries]
    return queries
