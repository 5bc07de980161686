"""What the changelog holds, and what happens when it is compacted or lost."""

import pytest

from benchmarks.rig.points import Points
from driftnest.worker.kafka import clients
from driftnest.worker.kafka.broker import Broker
from driftnest.worker.runtime.topics import prepare_topics
from tests.worker.conftest import staging
from tests.worker.scenes import (
    assert_undisturbed,
    checkpoint,
    crash_with_a_replay_owed,
    delete_topic,
    expire,
    feed,
    in_process,
    messages,
    refusal,
    stop_cleanly,
)


def models_written(stage):
    keys = [each.key() for each in messages(stage, "changelog")]
    return [key.rpartition(b"/")[2] for key in keys if b"/model/" in key]


@pytest.mark.usefixtures("local_kafka")
def test_only_changed_models_are_written_and_a_compacted_changelog_restores_them_all(tmp_path):
    eager = {"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
    with (
        Broker(tmp_path / "kafka", properties={"log.cleaner.backoff.ms": 100}) as broker,
        staging(broker.address, tmp_path) as new_stage,
    ):
        stage = new_stage(model_per="key", snapshot_interval=0.1)
        stage.create_topic(stage.admin.changelog, 1, eager | {"delete.retention.ms": "100"})
        feed(stage, 2000, keys=20)
        worker = stage.start()
        stage.drain(worker)

        def touch_one_model():
            before = checkpoint(stage).snapshot
            stage.send(Points(1, keys=1).take(50))
            stage.until(lambda: checkpoint(stage).snapshot != before, worker)

        for _ in range(4):
            touch_one_model()
        assert models_written(stage).count(b"device-1") <= 2
        while b"device-0" in models_written(stage)[:19] or models_written(stage).count(b"device-0") > 3:
            touch_one_model()  # until the cleaner has been through
        feed(stage, 200, worker, keys=10)  # These had left memory.
        worker.kill()
        worker.wipe()
        feed(stage, 500, stage.start(), keys=20)
        assert_undisturbed(stage, model_per="key")
        broker.kill()


def test_a_changelog_deleted_under_a_running_worker_is_written_anew(new_stage):
    stage = new_stage(model_per="key")
    worker = stage.start()
    feed(stage, 1000, worker, keys=10)
    old_id = checkpoint(stage).changelog_id
    stop_cleanly(worker)
    worker = stage.start()
    stage.until(lambda: worker.get("/readyz"), worker)
    delete_topic(stage, stage.admin.changelog)
    stage.until(lambda: checkpoint(stage).changelog_id != old_id, worker)
    assert len(set(models_written(stage))) == 10
    stop_cleanly(worker)
    worker.wipe()
    worker = stage.start()
    feed(stage, 500, worker, keys=10)
    assert "rebuilt from offset" not in worker.output()
    assert_undisturbed(stage, model_per="key")


def test_with_no_changelog_and_no_disk_models_are_rebuilt_from_the_input_or_refused(new_stage):
    stage = new_stage()

    def lose_all_state(worker):
        worker.kill()
        worker.wipe()
        delete_topic(stage, stage.admin.changelog)

    lose_all_state(crash_with_a_replay_owed(stage))
    worker = stage.start()
    feed(stage, 500, worker)
    assert "rebuilt from offset 0" in worker.output()
    assert_undisturbed(stage)

    lose_all_state(worker)
    expire(stage, 0, before=1)
    said = refusal(stage.start())
    assert "Outputs up to offset 1500 stand" in said and "driftnest reset" in said


def test_a_transaction_that_never_ends_is_reported_and_not_waited_on_for_ever(new_stage, monkeypatch):
    monkeypatch.setattr("driftnest.worker.state.changelog.TIMEOUT_SECONDS", 2)
    monkeypatch.setattr("driftnest.worker.runtime.assignment.HANGING_SECONDS", 0)
    stage = new_stage()
    prepare_topics(stage.admin, stage.topics, wait=0)
    stranger = clients.producer(stage.kafka, {"transactional.id": stage.app})
    stranger.init_transactions(60)
    stranger.begin_transaction()
    stranger.produce(stage.admin.changelog, b"value", b"key")
    stranger.flush(60)
    said = str(in_process(stage, lambda worker: worker.failure))
    assert f"A transaction holds {stage.app}.changelog[0]" in said and "find-hanging" in said
