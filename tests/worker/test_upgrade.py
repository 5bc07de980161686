"""This tree continues from the state that the first release left, whatever has changed since."""

import sys
from collections import Counter

import numpy as np
import orjson
import pytest

from benchmarks.rig.stage import Process
from driftnest.core import MDSC, UIClust
from driftnest.worker.warmup import compile_kernels
from tests import released
from tests.pipeline.driving import CENTRES, points
from tests.worker.scenes import checkpoint, outputs, stop_cleanly

ENGINES = {"mdsc": MDSC, "uiclust": UIClust}
UPGRADE, END = 1650, 2500  # in hours
SAVE_A_MODEL = """
import sys
import numpy as np
import driftnest.core

folder, kind = sys.argv[1:]
model = getattr(driftnest.core, kind)(period=100).partial_fit(np.load(f"{folder}/points.npy"))
model.save(f"{folder}/model")
np.save(f"{folder}/labels.npy", model.predict(np.load(f"{folder}/centres.npy")))
print(driftnest.core.__file__)
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """A folder with the release's code. Its kernels are compiled on first use, and cached."""
    return released.extract(
        tmp_path_factory.mktemp("release"), "core", "schemas", "worker", prefix="driftnest/"
    )


def stations():
    """Simulated hourly points by key. Each station has something else under way at the upgrade."""
    found = {key: points(END, seed) for seed, key in enumerate(["steady", "changing", "silent", "lame"], 1)}
    found["steady"][100:700] = [None] * 600  # Past key-retention, so its model is of generation 1.
    found["silent"][1450:UPGRADE] = [None] * (UPGRADE - 1450)
    for document in found["changing"][1500:]:
        document["features"]["c"] += 4
    for document in found["lame"][1400:UPGRADE]:
        document["features"]["b"] = None
    return found


def send(stage, hours, worker):
    every = stations().items()
    sent = [(key, documents[hour]) for hour in hours for key, documents in every if documents[hour]]
    stage.send(([key.encode() for key, _ in sent], [orjson.dumps(document) for _, document in sent]))
    stage.drain(worker)
    return sent


def views(stage, worker, kind):
    """What the worker's API gives for each key."""

    def view(key):
        return stage.until(lambda: worker.get(f"/api/{kind}/{stage.topic}/0/{key}"), worker)

    return {key: orjson.loads(view(key)) for key in stations()}


def history(story):
    counts = {each["id"]: sum(each["counts"]) for each in story["clusters"]}
    return story["points"], counts, [(each["type"], each["offset"]) for each in story["events"]]


def key_of(output):
    return output["model"].rpartition("/")[2]


@pytest.mark.parametrize("disk", ["its own", "an empty one"])
@pytest.mark.parametrize("engine", ENGINES)
def test_a_worker_of_the_release_is_continued(new_stage, release, engine, disk):
    compile_kernels(engine)
    stage = new_stage(engine=engine, model_per="key", period=100, key_retention="400h")
    old = stage.start(code=release)
    first = len(send(stage, range(UPGRADE), old))
    models, stories = views(stage, old, "models"), views(stage, old, "stories")
    stop_cleanly(old)
    assert [model["generation"] for model in models.values()] == [1, 0, 0, 0]
    assert models["changing"]["drift"]["state"] == "suspected"
    assert [len(model["gaps"]) for model in models.values()] == [0, 0, 1, 1]

    new = stage.start("first" if disk == "its own" else "second")
    for key, model in views(stage, new, "models").items():
        for name in ("generation", "offset", "features", "drift", "gaps"):
            assert_within(models[key][name], model[name])
        assert_within(models[key]["clusters"], model["clusters"], unless={"description"})
    for key, story in views(stage, new, "stories").items():
        assert history(story) == history(stories[key])

    sent = send(stage, range(UPGRADE, END), new)
    if disk == "an empty one":  # The replay starts from models that are still in the release's format.
        new.kill()
        new = stage.start("third")
        stage.until(lambda: new.get("/readyz"), new)
    stop_cleanly(new)
    assert " WARNING " not in new.output() and checkpoint(stage).offset == first + len(sent)
    assignments = outputs(stage)
    assert [each["offset"] for each in assignments] == list(range(first + len(sent)))
    assert_same_clusters(models, zip(sent, assignments[first:], strict=True))
    later = {
        stream: [each for each in outputs(stage, stream) if each["offset"] >= first]
        for stream in ("clusters", "drift")
    }
    assert [each for each in later["clusters"] + later["drift"] if key_of(each) == "steady"] == []
    assert {(key_of(each), each["type"], each["episode"]) for each in later["drift"]} == {
        ("changing", "drift.sustained", models["changing"]["drift"]["latest"]["episode"]),
        *((key, "data.restored", models[key]["gaps"][0]["episode"]) for key in ("silent", "lame")),
    }


def test_the_release_s_models_by_a_key_field_are_regrouped_and_each_host_keeps_one(new_stage, release):
    stage, stream = new_stage(partitions=3, key="host", period=100), points(1500)

    def send_rows(rows, worker):
        for row in rows:  # The release gives "roaming" two models, and most of its points to the one in 2.
            for host, partition in (("a", 0), ("b", 0), ("c", 1), ("roaming", 2 if row % 4 else 1)):
                stage.send(([None], [orjson.dumps(stream[row] | {"host": host})]), partition)
        stage.drain(worker)

    send_rows(range(1000), old := stage.start(code=release))
    stop_cleanly(old)
    send_rows(range(1000, 1500), new := stage.start())
    assert "a model in several partitions: 1." in new.output()
    seen = [each for partition in range(3) for each in outputs(stage, partition=partition)]
    later = [each for each in seen if int(each["id"][1:]) >= 1000]
    names = [f"{stage.topic}/{each}" for each in ("0/a", "0/b", "1/c", "2/roaming")]
    assert Counter((each["model"], each["generation"]) for each in later) == {
        (name, 0): 500 for name in names
    }
    assert {each["status"] for each in later} <= {"member", "outlier"}
    assert not any(outputs(stage, "drift", partition) for partition in range(3))


def assert_within(old, new, unless=()):
    """All that `old` says is in `new`, which may have gained fields."""
    if isinstance(old, dict):
        for name in old.keys() - unless:
            assert_within(old[name], new[name], unless)
    elif isinstance(old, list):
        for each in zip(old, new, strict=True):
            assert_within(*each, unless)
    else:
        assert new == (pytest.approx(old, abs=0.01) if isinstance(old, float) else old)


def assert_same_clusters(models, labelled):
    """No model warms up again, and the stations that have not changed keep their ids."""
    kept, total = Counter(), Counter()
    for (key, point), assignment in labelled:
        assert assignment["generation"] == models[key]["generation"]
        assert assignment["status"] in ("member", "outlier")
        centres = {each["cluster"]: each["centre"] for each in models[key]["clusters"]}
        total[key] += 1
        kept[key] += point["features"] == pytest.approx(centres.get(assignment["cluster"], {}), abs=5)
    assert all(kept[key] > 0.97 * total[key] for key in ("steady", "silent", "lame")), (kept, total)


@pytest.mark.parametrize("kind", ENGINES.values())
def test_a_model_that_the_release_saved_loads_and_goes_on_with_its_ids(release, tmp_path, kind):
    values = np.array([list(each["features"].values()) for each in points(3000)])
    np.save(tmp_path / "points.npy", values[:UPGRADE])
    np.save(tmp_path / "centres.npy", CENTRES)
    old = Process([sys.executable, "-c", SAVE_A_MODEL, tmp_path, kind.__name__], tmp_path / "log", release)
    assert old.exit_code() == 0 and str(release) in old.output(), old.output()
    old.kill()

    model, ids = kind.load(tmp_path / "model"), np.load(tmp_path / "labels.npy")
    assert sorted(model.clusters) == sorted(ids) and len(ids) == 3
    assert model.predict(CENTRES).tolist() == ids.tolist()
    nearest = np.linalg.norm(values[UPGRADE:, None] - CENTRES, axis=2).argmin(axis=1)
    assert (model.learn_many(values[UPGRADE:]) == ids[nearest]).mean() > 0.97
    assert model.take_events() == []
