"""Checkpoints, snapshots and the table, with real RocksDB and no broker."""

import math
import random
from dataclasses import replace
from types import SimpleNamespace

import faust
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.rig.points import Points
from driftnest.core.errors import DriftnestError, SnapshotError
from driftnest.schemas.documents import parse_json
from driftnest.schemas.settings import PipelineSettings
from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.runtime import snapshot_schedule
from driftnest.worker.runtime.config import WorkerConfig
from driftnest.worker.runtime.hooks.client import Fetched
from driftnest.worker.runtime.hooks.store import state_table
from driftnest.worker.runtime.partition_task import PartitionTask
from driftnest.worker.settings.kafka import KafkaSettings
from driftnest.worker.settings.worker import WorkerSettings
from driftnest.worker.state.checkpoint import BlobRef, Checkpoint, Digest
from driftnest.worker.state.snapshots import PIECE_BYTES, SnapshotHead, Snapshots
from driftnest.worker.state.table import PartitionStore

TP = TopicPartition("points", 0)
CONFIG = WorkerConfig(
    "app", KafkaSettings(), WorkerSettings(topic=("points",)), PipelineSettings(model_per="key"), parse_json
)


@pytest.fixture
def store(tmp_path):
    store = PartitionStore(
        state_table(faust.App("app", store="rocksdb://", datadir=tmp_path), "app.changelog"), 0
    )
    yield store
    store.close()


def test_a_checkpoint_survives_its_text_and_fits_an_offsets_metadata():
    forget = tuple(f"{number:016x}" for number in range(100))
    checkpoint = Checkpoint(
        2**62, 1, 2, "a" * 22, None, "r" * 16, Digest(3, 4), BlobRef(5, 6, 7), "c" * 22, forget
    )
    assert Checkpoint.decode(checkpoint.encode()) == checkpoint
    assert len(checkpoint.encode()) < 4000


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.binary() | st.text() | st.sampled_from(['{"driftnest":1}', '{"driftnest":"x"}', "[]", "7"]))
def test_other_metadata_is_no_checkpoint(text):
    assert Checkpoint.decode(text) is None


def test_a_later_format_is_refused():
    with pytest.raises(DriftnestError, match="A later release wrote it"):
        Checkpoint.decode('{"driftnest":3}')


def test_the_table_holds_just_the_last_cut_in_pieces_that_kafka_takes():
    table, models, head, chance = {}, {}, SnapshotHead(0), random.Random(0)
    snapshots = Snapshots("points", table.get)

    def put(key, value):
        table.pop(key) if value is None else table.update({key: value})

    for offset in range(1, 25):
        sizes = [None, 10, 3 * PIECE_BYTES // 2]
        changes = {
            key: (size := chance.choice(sizes)) and chance.randbytes(size)
            for key in chance.sample([b"", b"a", b"0/a", b"\xff"], 2)
        }
        models = {key: data for key, data in (models | changes).items() if data}
        head = snapshots.write(head, SnapshotHead(offset), changes.items(), offset, put)
        assert snapshots.head(head.blob) == head
        assert {key: snapshots.model(head, key) for key in head.models} == models
        assert len(table) == sum(blob.pieces for blob in [head.blob, *head.models.values()])
        assert max(map(len, table.values())) <= PIECE_BYTES
        assert head.blob.min_offset == min([offset, *(blob.min_offset for blob in head.models.values())])


def test_any_entry_that_is_missing_changed_or_from_another_cut_is_noticed():
    table = {}
    snapshots = Snapshots("points", table.get)
    old, new = {}, {}
    head = snapshots.write(SnapshotHead(0), SnapshotHead(1), [(b"a", b"1"), (b"b", b"2")], 0, old.__setitem__)
    head = snapshots.write(head, SnapshotHead(2), [(b"a", b"3"), (b"b", b"4")], 0, new.__setitem__)
    for key, value in new.items():
        for wrong in (None, b"", value[:-1], value + b"\0", old[key]):
            table.update(new | {key: wrong})
            with pytest.raises(SnapshotError):
                snapshots.verify(snapshots.head(head.blob))


def test_a_position_counts_only_in_the_changelog_that_it_came_from(store):
    store.advance({b"key": b"value"}, "one", 42)
    assert (store.position("one"), store.position("another")) == (42, 0)
    store.wipe()
    assert (store.position("one"), store.read(b"key")) == (0, None)


def opened(store, checkpoint):
    head = (
        Snapshots("points", store.read).head(checkpoint.snapshot) if checkpoint.snapshot else SnapshotHead(0)
    )
    partition = PartitionTask(CONFIG, TP, store, checkpoint, head)
    partition.catch_up()
    return partition


def log_of(count):
    """With a gap after every record, as markers and aborted records leave."""
    chunk = Points(0, keys=7, bad=100).take(count)
    return [
        SimpleNamespace(offset=2 * at, key=key, value=value, headers=(), timestamp=None)
        for at, (key, value) in enumerate(zip(*chunk, strict=True))
    ]


def fetch(log, start, end):
    return Fetched(start, end, [each for each in log if start <= each.offset < end])


@pytest.mark.parametrize("seed", range(10))
def test_any_order_of_batches_commits_and_crashes_commits_the_same_outputs(store, seed):
    chance, log, checkpoint = random.Random(seed), log_of(3000), Checkpoint.fresh(0, "id")
    expected = opened(store, checkpoint).process(fetch(log, 0, 6000)).assignments.split()
    partition, pending, committed = opened(store, checkpoint), [], []
    while checkpoint.offset < 6000:
        step = chance.choices(["batch", "stray batch", "commit", "lost commit", "crash"], [8, 2, 4, 1, 1])[0]
        if step.endswith("batch"):
            start = partition.position if step == "batch" else chance.randrange(6000)
            fetched = fetch(log, start, min(6000, start + chance.randrange(600)))
            outputs = partition.process(fetched, deadline=chance.choice([0, math.inf]))
            pending += outputs.assignments.split() if outputs else []
        elif step == "commit":
            if pending_commit := partition.prepare_commit(chance.random() < 0.3, "changelog", 0):
                partition.committed(pending_commit, 0)
                checkpoint, committed, pending = pending_commit.checkpoint, committed + pending, []
        else:
            partition.prepare_commit(step == "lost commit", "changelog", 0)
            partition, pending = opened(store, checkpoint), []
    assert committed == expected


def test_idle_models_leave_memory_and_a_damaged_one_is_never_used(store):
    log, partition = log_of(700), opened(store, Checkpoint.fresh(0, "id"))
    for start, end in [(0, 1000), (1000, 1002), (1002, 1004), (1004, 1006)]:
        partition.process(fetch(log, start, end))
        partition.committed(partition.prepare_commit(True, "changelog", 0), 0)
    assert sum(entry.model is not None for entry in partition.pipeline.entries()) == 2
    store.write({b"points/model/0/device-0": b"rubbish"})
    with pytest.raises(SnapshotError):
        partition.process(fetch(log, 1006, 1400))


def test_a_snapshot_too_large_to_hold_waits_on_disk_and_is_sent_whole(store, monkeypatch):
    monkeypatch.setattr("driftnest.worker.state.table.BUFFER_BYTES", 10_000)
    store.write({b"points/model/0/device-1": b"old", b"points/model/0/gone": b"old"})
    partition = opened(store, Checkpoint.fresh(0, "id"))
    partition.process(fetch(log_of(700), 0, 1400))
    pending_commit = partition.prepare_commit(True, "changelog", 0)
    assert sum(len(value or b"") for value in pending_commit.writes.buffered.values()) <= 10_000
    changelog = dict(pending_commit.writes.entries())
    assert changelog[b"points/model/0/gone"] is None
    partition.committed(pending_commit, 0)
    for read in (changelog.get, store.read):
        snapshots = Snapshots("points", read)
        head = snapshots.head(pending_commit.checkpoint.snapshot)
        snapshots.verify(head)
        assert len(head.models) == 7


def test_a_large_snapshot_counts_as_progress_while_it_is_written(store, monkeypatch):
    monkeypatch.setattr("driftnest.worker.state.table.BUFFER_BYTES", 10_000)
    resets = []
    monkeypatch.setattr("faulthandler.dump_traceback_later", lambda *_, **__: resets.append(1))
    partition = opened(store, Checkpoint.fresh(0, "id"))
    monkeypatch.setattr(CONFIG.watchdog, "_reset_at", 0.0)  # as if started
    partition.process(fetch(log_of(700), 0, 1400))
    partition.prepare_commit(True, "changelog", 0)
    assert len(resets) > 3


def test_a_replay_that_lacks_a_record_is_refused(store):
    log, partition = log_of(200), opened(store, Checkpoint.fresh(0, "id"))
    for start in (0, 200):
        partition.process(fetch(log, start, start + 200))
        partition.committed(partition.prepare_commit(False, "changelog", 0), 0)
    with pytest.raises(DriftnestError, match="replaying offsets 200 to 399 does not repeat"):
        opened(store, partition.checkpoint).process(fetch(log[:150] + log[151:], 200, 400))


def test_a_costly_snapshot_waits_for_enough_work_for_quiet_or_for_age(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(snapshot_schedule, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def due(age, work, quiet=0):
        clock.now, pace = 0.0, snapshot_schedule.SnapshotSchedule(interval=5)
        pace.snapshotted(1)
        clock.now = age - quiet
        pace.worked(work)
        clock.now = age
        return pace.due()

    assert not due(age=4, work=100) and not due(age=30, work=9)
    assert due(age=30, work=10) and due(age=30, work=0, quiet=5) and due(age=60, work=0)


@pytest.mark.parametrize(
    "wrong", [{"topic": ("a b",)}, {"instance_id": "a/b"}, {"commit_interval": float("nan")}]
)
def test_settings_out_of_range_are_refused(wrong):
    with pytest.raises(DriftnestError):
        replace(CONFIG.worker, **wrong)
