"""A network of sensors on a worker: saved models, and keys compared across partitions."""

import orjson

from driftnest.worker import cli
from tests.pipeline.driving import drive, pipeline
from tests.pipeline.test_neighbours import KEYS, as_records, eventful
from tests.worker.scenes import outputs

HISTORY, CRASH = 15 * 24 * len(KEYS), (20 * 24 + 20) * len(KEYS)  # records; the crash is as smog is suspected


def test_saved_keys_are_compared_across_partitions_and_through_a_crash(new_stage, tmp_path, monkeypatch):
    documents, keys = as_records(eventful())
    history, saved = tmp_path / "history.jsonl", tmp_path / "models"
    sited = (each | {"site": key.decode()} for each, key in zip(documents[:HISTORY], keys, strict=False))
    history.write_bytes(b"\n".join(map(orjson.dumps, sited)))
    flags = ["--key=site", "--period=7d", f"--save-model={saved}", f"--out={tmp_path}/out"]
    assert cli.main(["run", str(history), *flags]) == 0

    stage = new_stage(partitions=3, period="7d", start_from=saved)
    for flag in ("COMPARE_KEYS", "ENRICH"):
        monkeypatch.setenv(f"DRIFTNEST_{flag}", "true")
    for rows in (range(HISTORY, CRASH), range(CRASH, len(keys))):
        for row in rows:
            stage.send(([keys[row]], [orjson.dumps(documents[row])]), KEYS.index(keys[row]) % 3)
        stage.flush()
        stage.drain(worker := stage.start())
        worker.kill()

    expected = drive(pipeline("7d", compare_keys=True, start_from=saved), documents[HISTORY:], keys[HISTORY:])
    assignments, drift = outputs(stage), outputs(stage, "drift")

    def by_key(seen):
        return sorted((each["model"].rpartition("/")[2], each["time"], each["cluster"] or 0) for each in seen)

    assert by_key(assignments) == by_key(expected["assignments"])
    assert all(
        each["status"] != "warming_up" and each["record"]["time"] == each["time"] for each in assignments
    )
    assert [(each["model"].removeprefix(stage.topic), each["type"]) for each in drift] == [
        ("/0", "drift.suspected"),
        ("/0", "drift.temporary"),
        ("/0/c", "drift.suspected"),
        ("/0/c", "drift.sustained"),
    ]
    assert [each["summary"] for each in drift] == [each["summary"] for each in expected["drift"]]
