"""`driftnest name` and `driftnest mute`, while workers run."""

import orjson

from benchmarks.rig import audit
from driftnest.core.settings import Period
from tests.pipeline.driving import hour, points
from tests.worker.scenes import assert_undisturbed, command, outputs

STREAM = points(3000)


def send(stage, rows, *workers):
    for partition, key in enumerate([b"north", b"south"]):
        stage.send(([key] * len(rows), [orjson.dumps(STREAM[row]) for row in rows]), partition)
    stage.drain(*workers)


def test_commands_apply_where_their_receipts_say_and_outlast_crashes(new_stage):
    stage = new_stage(partitions=2, model_per="key", period=100)
    code, said = command(stage, "mute", "north", "--for=1h")
    assert code == 1 and "a worker has created that topic" in said
    worker, model = stage.start(), f"{stage.topic}/0/north"
    send(stage, range(1000), worker)
    cluster = outputs(stage)[-1]["cluster"]
    code, said = command(stage, "name", "rush hour", f"--model={model}", "--cluster=99")
    assert code == 1 and "has no cluster 99" in said
    code, said = command(stage, "name", "rush hour", f"--model={model}", f"--cluster={cluster}")
    assert code == 0 and f"{stage.topic}[0] from offset 1000" in said
    assert '"name":"rush hour"' in worker.get(f"/api/models/{model}")
    send(stage, range(1000, 1500), worker)
    worker.kill()

    stage.send(([None], [b"not a command"]), 0, f"{stage.app}.control")
    code, said = command(stage, "mute", "south", f"--start={hour(1500)}", "--for=100h", "--wait=0")
    assert code == 0 and "No worker has taken it yet" in said
    for partition, key in enumerate([b"north", b"south"]):
        stage.send(([key] * 500, [*map(orjson.dumps, STREAM[1500:2000])]), partition)
    stage.drain(worker := stage.start("second"))
    worker.kill()
    send(stage, range(2000, 2500), stage.start("third"))

    north, south = outputs(stage), outputs(stage, partition=1)
    named = [each["offset"] for each in north if each.get("name") == "rush hour"]
    assert named == [each["offset"] for each in north[1000:] if each["cluster"] == cluster]
    assert [each["offset"] for each in north + south if each.get("muted")] == list(range(1500, 1600))
    assert [each.get("name") for each in outputs(stage, "catalog") if each["cluster"] == cluster][
        -1
    ] == "rush hour"
    assert [offset for offset, _ in audit.journal(stage)[stage.tps[0]]] == [1000, 1500]
    assert_undisturbed(stage, model_per="key", period=Period(points=100))
