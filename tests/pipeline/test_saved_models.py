"""`save-model`, `start-from` and `freeze`."""

import numpy as np
import orjson
import pytest

from driftnest.core import MDSC
from driftnest.core.errors import DriftnestError
from driftnest.core.settings import ENGINES
from driftnest.schemas.settings import PipelineSettings
from driftnest.worker.cli import main
from driftnest.worker.pipeline import Pipeline
from tests.pipeline.driving import CENTRES, drive, pipeline, points

KEYS = {"north": 1, "south": 2}  # and their seeds


def run(folder, name, documents, *flags):
    (path := folder / f"{name}.jsonl").write_bytes(b"\n".join(map(orjson.dumps, documents)))
    assert main(["run", str(path), f"--out={folder / name}", *map(str, flags)]) == 0
    streams = ("assignments", "clusters", "drift", "catalog")
    return {
        each: [*map(orjson.loads, (folder / name / f"{each}.jsonl").read_bytes().splitlines())]
        for each in streams
    }


def keyed(first, count):
    by_key = (
        [each | {"site": key} for each in points(first + count, seed)[first:]] for key, seed in KEYS.items()
    )
    return [each for both in zip(*by_key, strict=True) for each in both]


def clusters_of(seen):
    return [each["cluster"] for each in seen["assignments"]]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    run(folder, "history", keyed(0, 1500), "--key=site", "--period=100", "--save-model", folder / "model")
    return folder / "model"


def test_a_run_goes_on_from_saved_models_as_if_it_had_not_stopped(saved, tmp_path):
    live, flags = keyed(1500, 300), ("--key=site", "--period=100")
    whole = run(tmp_path, "whole", keyed(0, 1500) + live, *flags)
    warm = run(tmp_path, "warm", live, *flags, "--start-from", saved)
    assert clusters_of(warm) == clusters_of(whole)[3000:] and None not in clusters_of(warm)[:2]
    assert warm["drift"] == []
    for offset, key in enumerate(KEYS):  # A consumer can look up every id from the first point on.
        listed = {
            each["cluster"]
            for each in warm["catalog"]
            if (each["model"], each["offset"]) == (f"points/0/{key}", offset)
        }
        assert listed >= set(clusters_of(warm)[offset::2]) - {None}


def test_a_key_gets_its_model_in_any_partition_and_at_any_time_and_a_new_key_starts_blank(saved):
    def labels(partition, first_hour):
        subject = Pipeline(PipelineSettings(model_per="key", start_from=saved), "live", partition)
        seen = drive(subject, points(200, 5, first_hour), [b"south", b"new"] * 100)
        assert not any("late" in each for each in seen["assignments"])
        return seen

    seen = labels(0, 1500)
    assert [each["status"] for each in seen["assignments"][:2]] == ["member", "warming_up"]
    assert clusters_of(seen) == clusters_of(labels(7, 90_000)) == clusters_of(labels(3, -90_000))


def test_a_key_that_first_reports_after_a_recovery_still_gets_its_model(saved):
    subject = pipeline(model_per="key", start_from=saved)
    drive(subject, points(10), [b"north"] * 10)
    snapshot = subject.snapshot()
    subject = Pipeline.restore(snapshot.head, dict(snapshot.models).__getitem__)
    assert (
        drive(subject, points(1, 5, 10), [b"south"], first_offset=10)["assignments"][0]["status"] == "member"
    )


def test_saving_again_keeps_the_keys_that_sent_nothing(saved, tmp_path):
    north = keyed(1500, 20)[::2]
    run(tmp_path, "more", north, "--key=site", "--start-from", saved, "--save-model", tmp_path / "next")
    seen = drive(pipeline(model_per="key", start_from=tmp_path / "next"), points(1, 5), [b"south"])
    assert seen["assignments"][0]["status"] == "member"


def test_a_model_of_the_library_serves_every_key(tmp_path):
    model = MDSC(period=100)
    for each in points(1000):
        model.learn_one(each["features"])
    model.save(tmp_path / "model")
    centres = [{"features": dict(zip("abc", each, strict=True))} for each in CENTRES.tolist()]
    seen = drive(pipeline(model_per="key", start_from=tmp_path / "model"), centres, [b"x", b"y", b"z"])
    assert clusters_of(seen) == [model.predict_one(each["features"]) for each in centres]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--key=site", "--start-from={saved}", "--engine=uiclust"], "holds mdsc models"),
        (["--start-from={saved}"], "a model for each of 2 keys"),
        (["--start-from={folder}/absent"], "cannot be read"),
        (["--start-from={folder}/in.jsonl"], "holds no models"),
        (["--key=site", "--start-from={folder}/cut"], "holds no models"),
        (["--freeze"], "start-from"),
        (["--save-model={folder}/in.jsonl"], "is an input"),
        (["--save-model={folder}"], "is a folder"),
    ],
)
def test_what_cannot_work_is_refused(saved, tmp_path, capsys, flags, message):
    (tmp_path / "in.jsonl").write_bytes(b"\n".join(map(orjson.dumps, keyed(0, 5))))
    (tmp_path / "cut").write_bytes(saved.read_bytes()[:-40])
    flags = [each.format(saved=saved, folder=tmp_path) for each in flags]
    assert main(["run", str(tmp_path / "in.jsonl"), f"--out={tmp_path}/out", *flags]) != 0
    assert message in capsys.readouterr().err


def shifted(documents):
    return [each | {"features": each["features"] | {"a": each["features"]["a"] + 40}} for each in documents]


def test_a_frozen_model_never_takes_a_fault_for_normal(saved):
    subject = pipeline(model_per="key", start_from=saved, freeze=True)
    before, fault, after = points(200, 5), shifted(points(1500, 6, 200)), points(400, 7, 1700)
    seen = drive(subject, before + fault + after, [b"north"] * 2100)
    statuses = [each["status"] for each in seen["assignments"]]
    assert set(statuses[200:1700]) == {"outlier"} and statuses[1700:].count("member") > 390
    assert seen["clusters"] == []


@pytest.mark.parametrize("engine", ENGINES)
def test_the_library_freezes_and_thaws(engine):
    from driftnest.core.library import CLASSES

    random = np.random.default_rng(0)
    normal = CENTRES[random.integers(3, size=4000)] + random.normal(size=(4000, 3))
    model = CLASSES[engine](period=200).partial_fit(normal[:2000])
    clusters, labels = model.clusters, model.predict(normal[2000:])
    model.set_params(freeze=True).take_events()
    assert (model.learn_many(normal[2000:] + 50) == -1).all()
    assert [each.type for each in model.take_events()] == ["drift.suspected", "drift.sustained"]
    assert model.clusters == clusters and (model.learn_many(normal[2000:]) == labels).all()
    assert (model.set_params(freeze=False).learn_many(normal[2000:] + 50)[-200:] >= 0).mean() > 0.9


def test_a_damaged_model_is_an_error_that_names_the_file(saved, tmp_path):
    data = bytearray(saved.read_bytes())
    data[200] ^= 1
    (tmp_path / "damaged").write_bytes(data)
    with pytest.raises(DriftnestError, match="damaged holds no models"):
        drive(pipeline(model_per="key", start_from=tmp_path / "damaged"), points(1), [b"north"])
