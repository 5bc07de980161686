import dataclasses

import pytest

from driftnest.core.errors import DriftnestError
from driftnest.core.settings import Period
from driftnest.worker.pipeline import PARTITION_MODEL, Pipeline
from tests.pipeline.driving import drive, pipeline, points


@pytest.mark.parametrize("model_per", ["partition", "key"])
def test_a_restored_pipeline_goes_on_as_the_original_does(model_per):
    documents, keys = points(3000), [b"a", b"b", b"\xff"] * 1000
    original, subject, store = pipeline(model_per=model_per), pipeline(model_per=model_per), {}
    for start in range(0, 3000, 600):
        part = documents[start : start + 600], keys[start : start + 600]
        assert drive(subject, *part, first_offset=start) == drive(original, *part, first_offset=start)
        snapshot = subject.snapshot()
        store |= snapshot.models
        subject = Pipeline.restore(snapshot.head, store.__getitem__)
        assert subject.settings == original.settings


def test_only_changed_models_are_written_and_idle_ones_leave_memory():
    store, subject = {}, pipeline(model_per="key")
    subject = Pipeline.restore(subject.snapshot().head, store.__getitem__)
    drive(subject, points(2), [b"busy", b"idle"])
    store |= subject.snapshot().models
    drive(subject, points(1), [b"busy"])
    assert list(dict(subject.snapshot().models)) == [b"busy"]
    subject.release(1)
    assert [entry.key for entry in subject.entries() if entry.model] == [b"busy"]
    (assignment,) = drive(subject, [{"features": {"a": 1}}], [b"idle"])["assignments"]
    assert assignment["missing"] == 2


def test_a_reset_model_starts_the_next_generation_and_leaves_the_others():
    subject = pipeline(model_per="key")
    drive(subject, points(800), [b"a", b"b"] * 400)
    subject.reset_model(b"a")
    assert dict(subject.snapshot().models)[b"a"] is None
    first, second = drive(subject, points(2, first_hour=800), [b"a", b"b"])["assignments"]
    assert (first["generation"], first["status"], second["generation"]) == (1, "warming_up", 0)
    assert second["status"] != "warming_up"


@pytest.mark.parametrize("change", [{"engine": "uiclust"}, {"model_per": "key"}])
def test_settings_that_stored_models_cannot_take_are_refused(change):
    subject = pipeline()
    with pytest.raises(DriftnestError, match="driftnest reset"):
        subject.configure(dataclasses.replace(subject.settings, **change))


def test_a_new_period_applies_from_the_next_record():
    subject = pipeline("100")
    drive(subject, points(300))
    subject.configure(dataclasses.replace(subject.settings, period=Period(points=20)))
    drive(subject, points(100, first_hour=300))
    assert subject.model(PARTITION_MODEL).chain.event_time.periods == 3 + 5
