"""Offsets that were moved or lost, and input that is no longer there."""

import pytest

from benchmarks.rig import audit
from driftnest.schemas.settings import PipelineSettings
from tests.worker.scenes import (
    assert_undisturbed,
    await_empty_group,
    crash_with_a_replay_owed,
    delete_group,
    delete_topic,
    expire,
    feed,
    move_offsets,
    outputs,
    refusal,
    reset,
    stop_cleanly,
)

UNTOUCHED, MOVED_BACK, MOVED_ON, MOVED_NOWHERE = range(4)


def labelled(stage, partition=0):
    return [(each["generation"], each["offset"]) for each in outputs(stage, partition=partition)]


def run_of(generation, *offsets):
    return [(generation, offset) for offset in range(*offsets)]


@pytest.fixture(scope="module")
def moved(new_shared_stage):
    """After a crash, the group expires, and an operator sets some of its offsets."""
    stage = new_shared_stage(partitions=4)
    crash_with_a_replay_owed(stage)
    feed(stage, 500)
    delete_group(stage)
    move_offsets(stage, {MOVED_BACK: 200, MOVED_ON: 1200, MOVED_NOWHERE: 1000})
    worker = stage.start()
    stage.drain(worker)
    worker.kill()
    stage.log = worker.output()
    feed(stage, 100, stage.start())
    return stage


@pytest.mark.parametrize("partition", [UNTOUCHED, MOVED_NOWHERE])
def test_the_changelog_stands_in_for_an_expired_offset(moved, partition):
    expected = audit.tally(audit.undisturbed(moved, PipelineSettings()))
    assert audit.tally(audit.committed(moved))["assignments", partition] == expected["assignments", partition]
    assert f"[{UNTOUCHED}]@1000: the group's offset expired or was deleted" in moved.log


def test_an_offset_moved_back_starts_the_next_generation(moved):
    assert labelled(moved, MOVED_BACK) == run_of(0, 1000) + run_of(1, 200, 1600)
    assert outputs(moved, partition=MOVED_BACK)[1000]["status"] == "warming_up"
    assert "start afresh as generation 1" in moved.log


def test_an_offset_moved_on_skips_records_and_keeps_the_models(moved):
    assert labelled(moved, MOVED_ON) == run_of(0, 1000) + run_of(0, 1200, 1600)
    assert outputs(moved, partition=MOVED_ON)[1000]["status"] != "warming_up"
    assert "offsets 1000 to 1199 get no outputs" in moved.log


def test_input_that_expires_after_a_clean_stop_costs_only_what_was_never_read(new_stage):
    stage = new_stage(partitions=2)
    worker = stage.start()
    feed(stage, 400, worker)
    feed(stage, 600, worker)
    stop_cleanly(worker)
    feed(stage, 500)
    expire(stage, 0, before=1000)
    expire(stage, 1, before=1100)
    worker = stage.start()
    stage.drain(worker)
    assert labelled(stage, 0) == run_of(0, 1500)
    assert labelled(stage, 1) == run_of(0, 1000) + run_of(0, 1100, 1500)
    assert "[1]: offsets 1000 to 1099 left the topic before they were read" in worker.output()
    assert "[0]: offsets" not in worker.output()


def test_input_that_expires_ahead_of_a_running_worker_is_reported_and_passed_over(new_stage):
    stage = new_stage(session_timeout=60)
    worker = stage.start()
    feed(stage, 400, worker)
    feed(stage, 600, worker)
    with worker.frozen():  # One fetch may be waiting at the broker, and takes some of these.
        feed(stage, 30_000)
        expire(stage, 0, before=30_900)
    stage.drain(worker)
    assert labelled(stage)[-100:] == run_of(0, 30_900, 31_000)
    assert "to 30899 left the topic before they were read" in worker.output()


def test_a_replay_whose_input_has_expired_is_refused_until_a_reset(new_stage):
    stage = new_stage()
    crash_with_a_replay_owed(stage)
    expire(stage, 0, before=500)
    said = refusal(stage.start())
    assert "to 999 replayed, but the topic now begins at 500" in said
    assert f"driftnest reset --app {stage.app} --topic {stage.topic} --model {stage.topic}/0" in said
    await_empty_group(stage)
    assert reset(stage, f"--model={stage.topic}/0")[0] == 0
    feed(stage, 100, stage.start())
    assert labelled(stage) == run_of(0, 1000) + run_of(1, 1000, 1100)


def test_a_compacted_input_never_needs_a_replay(new_stage):
    stage = new_stage(config={"cleanup.policy": "compact,delete"})
    worker = crash_with_a_replay_owed(stage, keys=5)
    assert "is compacted" in worker.output()
    feed(stage, 300, keys=5)
    expected = audit.tally(audit.undisturbed(stage, PipelineSettings()))
    expire(stage, 0, before=1000)
    stage.drain(stage.start())
    assert audit.tally(audit.committed(stage)) == expected


def test_an_input_that_was_created_again_is_refused(new_stage):
    stage = new_stage()
    worker = stage.start()
    feed(stage, 100, worker)
    assert_undisturbed(stage)
    delete_topic(stage, stage.topic)
    stage.create_topic(stage.topic, 1)
    assert "was created again or cut short" in refusal(worker)
