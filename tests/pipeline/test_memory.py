import numpy as np
import pytest

from driftnest.core.errors import DriftnestError
from driftnest.worker.pipeline import Pipeline
from driftnest.worker.pipeline.memory import BUDGET, ScratchFile
from driftnest.worker.settings.memory import MemorySettings
from tests.pipeline.driving import drive, pipeline, points


@pytest.fixture
def one_megabyte(tmp_path):
    yield lambda folder=tmp_path: BUDGET.configure(MemorySettings(model_memory=1), folder)
    BUDGET.configure(MemorySettings(), None)


def in_memory(*subjects):
    models = [entry.model for each in subjects for entry in each.entries() if entry.model]
    return sum(model.chain.buffer.nbytes for model in models)


def test_output_and_snapshots_do_not_depend_on_the_budget(one_megabyte, tmp_path):
    documents, keys = points(18_000), [b"%d" % each for each in range(60)] * 300
    roomy = pipeline(model_per="key")
    expected = drive(roomy, documents, keys)
    assert in_memory(roomy) > 2e6
    models = dict(roomy.snapshot().models)
    del roomy

    one_megabyte()
    store, tight = {}, pipeline(model_per="key")
    tight = Pipeline.restore(tight.snapshot().head, store.__getitem__)
    seen = {stream: [] for stream in expected}
    for start in range(0, len(keys), 3000):
        part = drive(tight, documents[start : start + 3000], keys[start : start + 3000], first_offset=start)
        assert in_memory(tight) < 1.2e6
        store |= tight.snapshot().models
        seen = {stream: seen[stream] + part[stream] for stream in seen}
    assert seen == expected
    assert store == models
    assert not list(tmp_path.iterdir())


def test_partitions_share_the_budget_and_wide_new_keys_keep_to_it_within_one_batch(one_megabyte):
    one_megabyte()
    subjects = [pipeline(model_per="key") for _ in range(2)]
    for subject in subjects:
        seen = drive(subject, [{"features": [1.0] * 16}] * 200, [b"%d" % each for each in range(200)])
        assert len(seen["assignments"]) == 200
    assert 0 < in_memory(*subjects) < 1.3e6


def test_a_folder_that_cannot_take_the_rest_is_named(one_megabyte, tmp_path):
    one_megabyte(tmp_path / "gone")
    with pytest.raises(DriftnestError, match=r"cannot be kept in .*gone.*raise model-memory"):
        drive(pipeline(model_per="key"), points(200), [b"%d" % each for each in range(200)])


def test_the_scratch_file_gives_back_the_last_bytes_of_each_number():
    random, scratch, written = np.random.default_rng(0), ScratchFile(), {}
    for number in random.integers(20, size=500).tolist():
        written[number] = random.bytes(int(2 ** random.uniform(0, 15)))
        scratch.write(number, written[number])
        assert all(scratch.read(each) == data for each, data in written.items())
