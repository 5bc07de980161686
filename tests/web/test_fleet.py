"""The overview of many models: right, whichever worker is asked, and made without loading them."""

import numpy as np
import pytest

from driftnest.core.interface.events import DriftEvent, Moment
from driftnest.core.model.snapshot import pack, unpacking
from driftnest.core.preprocess.key_silence import KeySilenceMonitor
from driftnest.core.settings import Period
from driftnest.schemas.settings import PipelineSettings
from driftnest.worker.pipeline import Pipeline
from driftnest.worker.pipeline.episodes import episodes_of
from driftnest.worker.pipeline.memory import BUDGET
from driftnest.worker.pipeline.overviews import joined
from driftnest.worker.report.fleet import ORDERS, Query, fleet_of
from driftnest.worker.web import partition_reader
from tests.pipeline.driving import drive, pipeline, points
from tests.report.streams import DRIFTED, fed, fleet
from tests.web.client import get, metric, samples
from tests.web.fake_worker import FakeWorker

SETTINGS = PipelineSettings(period=Period.parse("24"), model_per="key")


@pytest.fixture(scope="module")
def stream():
    documents, keys = fleet()
    chosen = {key for key in keys if key.endswith((b"00", b"1")) or key.decode() in DRIFTED}
    return [(document, key) for document, key in zip(documents, keys, strict=True) if key in chosen]


def partition(stream, number=0):
    subject = Pipeline(SETTINGS, "points", number)
    drive(subject, *map(list, zip(*stream, strict=True)), size=5000)
    return subject


@pytest.fixture(scope="module")
def stored(stream):
    subject = partition(stream)
    snapshot = subject.snapshot()
    return subject, snapshot.head, dict(snapshot.models)


def test_a_worker_that_has_just_recovered_answers_with_no_model_loaded(serve, stored):
    subject, head, _ = stored
    before, after = (serve(FakeWorker(each)) for each in (subject, Pipeline.restore(head, pytest.fail)))
    for path in ("/api/fleet", "/api/models"):
        assert get(after + path).json() == get(before + path).json()
    worst = get(f"{after}/api/fleet?limit=3").json()["models"]
    assert [each["name"] for each in worst] == [f"points/0/{key}" for key in DRIFTED]
    assert metric(samples(after), "clusters") == metric(samples(before), "clusters") > 0


def test_models_stored_with_no_overviews_are_read_a_few_at_a_request(serve, stored, monkeypatch):
    subject, head, models = stored
    with unpacking(head) as (metadata, monitor):
        del metadata["fleet"]["overviews"]
        head = pack(metadata, monitor.restore(KeySilenceMonitor, KeySilenceMonitor.migrate))
    url, expected = serve(FakeWorker(Pipeline.restore(head, models.get))), serve(FakeWorker(subject))
    monkeypatch.setattr(partition_reader, "SLICE_SECONDS", -1)
    assert get(f"{url}/api/models").json()["models"][-1]["drift"] is None
    unread = [get(f"{url}/api/fleet").json()["counts"]["unread"] for _ in range(len(models) - 1)]
    assert unread == list(range(len(models) - 2, -1, -1))
    assert get(f"{url}/api/models").json() == get(f"{expected}/api/models").json()


def test_each_row_is_true_of_a_model_that_has_left_memory(serve, stream, monkeypatch):
    monkeypatch.setattr(BUDGET, "limit", 300_000)
    url = serve(FakeWorker(subject := partition(stream)))
    assert sum(entry.model is None for entry in subject.entries()) > subject.model_count / 2
    listed = get(f"{url}/api/models").json()["models"]
    assert {each["drift"] for each in listed} == {"learning", "stable"}
    for each in listed:
        state = get(f"{url}/api/models/{each['name'].replace(' ', '%20')}").json()
        live = sum(cluster["state"] == "live" for cluster in state["clusters"])
        lasted = state["drift"]["latest_sustained"] is not None
        assert (each["drift"], each["clusters"], each["sustained"]) == (state["drift"]["state"], live, lasted)


def test_a_key_that_starts_from_a_saved_model_is_listed_with_its_clusters(serve):
    saved, subject = fed(points(900)).model(b""), pipeline(model_per="key")
    saved.restart_stream()
    subject._models.seed = lambda _: saved
    drive(subject, points(2, first_hour=900), [b"new"] * 2)
    (listed,) = get(f"{serve(FakeWorker(subject))}/api/models").json()["models"]
    assert (listed["clusters"], listed["drift"]) == (3, "stable")


def test_two_workers_give_the_overview_that_one_would(serve, stream):
    halves = [partition([each for each in stream if each[1][-2] % 2 == half], half) for half in range(2)]
    workers = list(map(FakeWorker, halves))
    urls = list(map(serve, workers))
    for worker in workers:
        worker.group = {("points", half): url for half, url in enumerate(urls)}
    for order in ORDERS:
        answer = get(f"{urls[0]}/api/fleet?limit=7&order={order}&contains=1").json()
        alone = fleet_of(joined(half.overviews() for half in halves), Query(7, "1", order=order))
        assert answer == alone | {"partitions": ["points/0", "points/1"], "unavailable": []}
    assert "state must be one of" in get(f"{urls[0]}/api/fleet?state=bad").json()["error"]


def test_a_lasting_change_that_was_undone_needs_no_attention():
    model = fed(points(50)).model(b"")
    for episode, reverts, standing in ((10, None, 1), (20, 10, 0), (30, None, 1)):
        at = Moment(episode, None)
        fields = {"at": at, "since": at, "episode": episode, "reverts": reverts}
        model.log([DriftEvent(type="drift.sustained", summary="", causes=(), **fields)])
        assert np.count_nonzero([each.stands for each in episodes_of(model)]) == standing
