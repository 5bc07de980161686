"""`driftnest reset`, and settings that change between runs."""

from dataclasses import replace

from benchmarks.rig import audit
from driftnest.core.settings import Period
from driftnest.schemas.settings import PipelineSettings
from driftnest.worker.pipeline import Pipeline
from tests.worker.scenes import (
    await_empty_group,
    checkpoint,
    crash_with_a_replay_owed,
    feed,
    in_process,
    messages,
    outputs,
    refusal,
    reset,
    stop_cleanly,
)


def generations(stage, partition=0, **wanted):
    """The first and last offset that each generation labelled."""
    offset_ranges = {}
    for each in outputs(stage, partition=partition):
        if wanted.items() <= each.items():
            offset_ranges.setdefault(each["generation"], [each["offset"], None])[1] = each["offset"]
    return offset_ranges


def test_new_settings_apply_from_the_committed_offset_even_after_a_crash(new_stage):
    stage = new_stage()
    crash_with_a_replay_owed(stage)
    worker = stage.start(period=100)
    feed(stage, 500, worker)
    worker.kill()
    feed(stage, 500, stage.start(period=100))

    records = [each for batch in audit.read(stage, stage.topic, 0) for each in batch]
    pipeline = Pipeline(PipelineSettings(), stage.topic, 0)
    expected = [*audit.written(stage.app, pipeline, pipeline.process(audit.as_records(records[:1000])))]
    pipeline.configure(replace(pipeline.settings, period=Period(points=100)))
    expected += audit.written(stage.app, pipeline, pipeline.process(audit.as_records(records[1000:])))
    assert audit.tally(audit.committed(stage)) == audit.tally(expected)


def test_settings_that_the_models_cannot_take_need_a_reset_from_any_point(new_stage):
    stage = new_stage(partitions=3)
    worker = stage.start()
    feed(stage, 500, worker, keys=2)
    code, said = reset(stage)
    assert code == 1 and "still has 1 running worker" in said
    stop_cleanly(worker)
    feed(stage, 100, keys=2)
    assert "built with model-per partition" in refusal(stage.start(model_per="key"))

    await_empty_group(stage)
    assert reset(stage)[1].count("starts afresh at offset 500, as generation 1.") == 3
    assert reset(stage, f"--model={stage.topic}/1", "--from=start")[0] == 0
    assert reset(stage, f"--model={stage.topic}/2", "--from=now")[0] == 0
    feed(stage, 100, stage.start(model_per="key"), keys=2)
    assert [generations(stage, each) for each in range(3)] == [
        {0: [0, 499], 1: [500, 699]},
        {0: [0, 499], 2: [0, 699]},
        {0: [0, 499], 2: [600, 699]},
    ]
    last = {each.key(): each.value() for each in messages(stage, "changelog")}
    assert last[f"{stage.topic}/model/0/".encode()] is None, "the old generation's model is deleted"


def test_one_key_is_reset_while_the_others_go_on(new_stage):
    stage = new_stage(model_per="key")
    crash_with_a_replay_owed(stage, keys=2)
    await_empty_group(stage)
    kept, model = (f"{stage.topic}/0/device-{number}" for number in range(2))
    for flags, why in [
        ([f"--model={model}x"], "has no model"),
        ([f"--model={stage.topic}/7"], "is not a model of these topics"),
        ([f"--model={model}", "--from=start"], "cannot go back to the start"),
        (["--app=unheard-of"], "nothing to reset"),
    ]:
        code, said = reset(stage, *flags)
        assert code == 1 and why in said
    assert reset(stage, f"--model={model}")[0] == 0

    worker = stage.start()
    feed(stage, 100, worker, keys=2)
    assert checkpoint(stage).forget == ()
    stop_cleanly(worker)
    assert generations(stage, model=kept) == {0: [0, 1098]}
    assert generations(stage, model=model) == {0: [1, 999], 1: [1001, 1099]}
    assert "as generation 2." in reset(stage)[1]


def test_another_version_of_the_algorithm_may_not_replay(new_stage, monkeypatch):
    stage = new_stage()
    crash_with_a_replay_owed(stage)
    monkeypatch.setattr("driftnest.worker.runtime.recovery.ALGORITHM_VERSION", 999)
    said = str(in_process(stage, lambda worker: worker.failure))
    assert "this is 999. Start the earlier release and stop it with SIGTERM" in said
