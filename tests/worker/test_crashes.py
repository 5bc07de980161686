"""Workers that die, hang, freeze or lose their disk."""

import signal

import orjson
import psutil
import pytest

from benchmarks.rig.points import Points
from driftnest.worker.kafka import clients
from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.runtime.transactions import transactional_id
from tests.worker.scenes import assert_undisturbed, checkpoint, feed, outputs, refusal, stop_cleanly


def test_a_kill_between_the_strikes_and_an_empty_disk_give_the_same_verdict(new_stage):
    stage, points = new_stage(), Points(0)
    worker = stage.start()
    for _ in range(2):
        stage.send(points.take(2000))
        stage.drain(worker)

    def send_shifted(count):
        values = [orjson.loads(value)["features"] for value in points.take(count)[1]]
        stage.send(([None] * count, [orjson.dumps({"features": [x + 60, *rest]}) for x, *rest in values]))

    send_shifted(300)
    stage.drain(worker)
    assert outputs(stage, "drift")[-1]["type"] == "drift.suspected"
    worker.kill()
    worker.wipe()
    send_shifted(2000)
    stage.drain(stage.start())
    assert "drift.sustained" in [each["type"] for each in outputs(stage, "drift")]
    assert_undisturbed(stage)


def test_a_kill_inside_a_transaction_leaves_only_aborted_records(new_stage):
    stage = new_stage(partitions=2)
    worker = stage.start(traps=True)
    feed(stage, 500, worker)
    worker.set_trap("commit", "kill")
    feed(stage, 500)
    assert worker.exit_code() == -signal.SIGKILL
    written = stage.admin.offset_ranges(
        [TopicPartition(f"{stage.app}.assignments", each) for each in range(2)]
    )
    stage.drain(stage.start())
    assert sum(map(len, written.values())) > 1000
    assert_undisturbed(stage)


def test_failed_unanswered_and_fenced_commits_are_recovered_from_without_exiting(new_stage):
    stage = new_stage()
    worker = stage.start(traps=True)
    feed(stage, 500, worker)
    for step in ("commit", "committed"):
        worker.set_trap(step, "fail")
        feed(stage, 500, worker)
        stage.until(lambda: worker.sprung)
        feed(stage, 10, worker)
    stale_owner = clients.producer(
        stage.kafka, {"transactional.id": transactional_id(stage.app, stage.tps[0])}
    )
    stale_owner.init_transactions(60)
    feed(stage, 500, worker)
    assert worker.output().count("recovered in") == 4
    assert_undisturbed(stage)


def test_a_frozen_worker_is_replaced_and_adds_nothing_when_it_wakes(new_stage):
    stage = new_stage(partitions=2)
    workers = [stage.start(home, traps=True) for home in ("first", "second")]

    def shared():
        return all(each.get("/readyz") and "partitions 1.0" in each.get("/metrics") for each in workers)

    stage.until(shared, *workers)
    feed(stage, 500, *workers)
    for each in workers:
        assert orjson.loads(each.get("/api/models"))["total"] == 2
    members = stage.admin.client.describe_consumer_groups([stage.app])[stage.app].result().members
    assert [len(each.assignment.topic_partitions) for each in members] == [1, 1], "there are no standbys"

    for sleeper, step in zip(workers, ("commit", "offsets"), strict=True):
        sleeper.set_trap(step, "freeze")
        feed(stage, 500, *workers)
        assert sleeper.usage.status() == psutil.STATUS_STOPPED
        sleeper.process.send_signal(signal.SIGCONT)
        stage.until(lambda: "Nothing is lost" in sleeper.output() and shared(), *workers)  # noqa: B023
        feed(stage, 500, *workers)
    assert_undisturbed(stage)


def test_a_static_member_comes_back_at_another_port_without_waiting_for_the_group(new_stage):
    stage = new_stage(instance_id="pod-0", session_timeout=600)
    worker = stage.start()
    feed(stage, 500, worker)
    worker.kill()
    worker = stage.start()
    feed(stage, 500, worker)
    stage.until(lambda: worker.get(f"/api/models/{stage.topic}/0"), worker)
    assert_undisturbed(stage)


def test_sigterm_leaves_a_snapshot_of_everything_committed(new_stage):
    stage = new_stage()
    worker = stage.start()
    feed(stage, 400, worker)
    feed(stage, 400, worker)
    before = checkpoint(stage)
    stop_cleanly(worker)
    assert checkpoint(stage).snapshot != before.snapshot
    assert stage.admin.members() == 0


@pytest.mark.parametrize(
    ("action", "log_tail"), [("crash", "ZeroDivisionError"), ("hang", "Timeout (0:00:04)")]
)
def test_a_dead_or_stuck_agent_ends_the_process_and_commits_nothing_more(new_stage, action, log_tail):
    stage = new_stage(stuck_timeout=4)
    worker = stage.start(traps=True)
    feed(stage, 100, worker)
    worker.set_trap("agent", action)
    feed(stage, 100)
    stage.until(lambda: worker.get("/healthz") is None)
    assert action == "crash" or worker.running, "liveness fails first"
    assert worker.exit_code() == 1
    assert log_tail in worker.output()
    assert checkpoint(stage).offset == 100


def test_a_full_disk_stops_the_worker_and_a_corrupt_one_is_rebuilt(new_stage):
    stage = new_stage(model_per="key", snapshot_interval=0.1)
    worker = stage.start()
    feed(stage, 100, worker, keys=100)
    worker.usage.rlimit(psutil.RLIMIT_FSIZE, (2**15, 2**15))
    feed(stage, 10_000, keys=100)
    assert "cannot be written to data-dir" in refusal(worker)

    for path in worker.data_dir.rglob("MANIFEST-*"):
        path.write_bytes(b"rubbish" * 100)
    worker = stage.start()
    feed(stage, 500, worker, keys=100)
    assert "the copy on disk is of no use" in worker.output()
    assert_undisturbed(stage, model_per="key")
