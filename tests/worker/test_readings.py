"""Readings that are joined by Kafka's timestamps, through a crash."""

import orjson

from tests.files.reading import driftnest, hours, recorded, save
from tests.worker.scenes import outputs, stop_cleanly

NEW_YEAR_MS = 1420070400_000


def test_open_points_outlast_a_crash_and_a_clean_stop(new_stage, tmp_path):
    stage = new_stage(
        measure="name", value="value", time="kafka.timestamp", exclude="uptime", config={"retention.ms": "-1"}
    )
    lines = [
        recorded(0, orjson.dumps({"name": name, "value": at % 7}).decode(), ts=NEW_YEAR_MS + 3_600_000 * at)
        for at in range(100)
        for name in ("no2", "uptime", "o3")
    ]
    for part, crash in ((lines[:100], False), (lines[100:200], True), (lines[200:], True)):
        flags = ["--brokers", stage.address, "--topic", stage.topic, "--time", "kafka.timestamp"]
        assert driftnest("replay", *save(tmp_path, "".join(part)), *flags) == 0
        stage.drain(worker := stage.start())
        counts = [
            line for line in worker.get("/metrics").splitlines() if line.startswith("driftnest_passed_over")
        ]
        assert float(counts[0].split()[-1]) == "".join(part).count("uptime")
        worker.kill() if crash else stop_cleanly(worker)
    found = [(each["time"], each["records"]) for each in outputs(stage)]
    assert found == [(time, [3 * at, 3 * at + 2]) for at, time in enumerate(hours(98))]
