"""Asks a worker's port, and reads its answers."""

import urllib.request
from typing import NamedTuple
from urllib.error import HTTPError

import orjson
from prometheus_client.parser import text_string_to_metric_families


class Answer(NamedTuple):
    status: int
    headers: object
    text: str

    def json(self):
        return orjson.loads(self.text)


def get(url, method="GET", **headers):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        response = opener.open(urllib.request.Request(url, headers=headers, method=method), timeout=30)
    except HTTPError as refusal:
        response = refusal
    with response:
        return Answer(response.status, response.headers, response.read().decode())


def samples(url):
    families = text_string_to_metric_families(get(f"{url}/metrics").text)
    return [sample for family in families for sample in family.samples]


def metric(found, name, **labels):
    """The sum of the series that have these labels. There must be one."""
    values = [
        each.value
        for each in found
        if each.name == f"driftnest_{name}" and labels.items() <= each.labels.items()
    ]
    assert values, f"no series of {name} has {labels}"
    return sum(values)
