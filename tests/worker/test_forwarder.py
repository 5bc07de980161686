"""The way from an input's partitions to a pipeline, with no broker."""

from types import SimpleNamespace

import numpy as np
import orjson
import pytest

from driftnest.core.interface.batch import NO_TIME
from driftnest.schemas.documents import parse_json
from driftnest.schemas.records import MAX_RECORD_BYTES, Records
from driftnest.schemas.settings import PipelineSettings
from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.pipeline import Pipeline
from driftnest.worker.pipeline.regrouping import Partitioner, partition_of, process_regrouped
from driftnest.worker.runtime.envelopes import unwrap, wrapped_keys
from driftnest.worker.runtime.forwarder import Forwarder, ranks_of
from driftnest.worker.runtime.hooks.client import Fetched
from driftnest.worker.state.checkpoint import Checkpoint
from tests.pipeline.driving import hour, points

TPS = [TopicPartition("points", number) for number in range(3)]
FRESH = dict.fromkeys(TPS, Checkpoint.fresh(0, "id"))
TO_ONE = Partitioner(PipelineSettings(model_per="topic"), "points", 1)


class Sink:
    """In place of an outbox."""

    def __init__(self):
        self.keys, self.values, self.letters = [], [], []

    def add_records(self, _target, _sizes, keys, values, _headers):
        self.keys += keys
        self.values += values

    def add_dead_letter(self, tp, letter):
        self.letters.append((tp, letter.offset, letter.reason))

    def unwrapped(self):
        return unwrap(Records(np.arange(len(self.keys)), self.keys, self.values))


def fetched(values, start=0):
    records = [
        SimpleNamespace(offset=at, key=None, value=value, headers=[], timestamp=at)
        for at, value in enumerate(values, start)
    ]
    return Fetched(start, start + len(records), records)


def forward(logs, seed):
    """Fetch in random pieces, and now and then start again from the checkpoints."""
    random, sink = np.random.default_rng(seed), Sink()
    checkpoints = FRESH
    while any(checkpoints[tp].offset < len(logs[tp]) for tp in TPS):
        forwarder = Forwarder("target", TO_ONE, checkpoints)
        for now in range(30):
            tp = TPS[random.integers(3)]
            start = forwarder.positions[tp]
            forwarder.take(tp, fetched(logs[tp][start : start + random.integers(1, 900)], start))
            forwarder.send(sink, lambda tp: len(logs[tp]), now)
        checkpoints = forwarder.uncommitted()
    return sink


@pytest.mark.parametrize("seed", range(5))
def test_each_record_is_forwarded_once_and_in_order_of_time(seed):
    values = [orjson.dumps(each) for each in points(9000)]
    homes = np.random.default_rng(seed).integers(2, size=180).repeat(50)
    logs = {
        tp: [value for value, home in zip(values, homes, strict=True) if home == tp.partition] for tp in TPS
    }
    logs[TPS[1]].insert(7, b" " * (MAX_RECORD_BYTES + 1))
    sink = forward(logs, seed)
    assert sink.values == values
    assert sink.letters == [(TPS[1], 7, "too_large")]
    _, partitions, offsets = sink.unwrapped()
    assert [
        logs[TPS[partition]][offset] for partition, offset in zip(partitions, offsets, strict=True)
    ] == values


def test_a_burst_that_reaches_one_partition_first_waits_for_the_others_but_not_for_long():
    values, sink, forwarder = [*map(orjson.dumps, points(100))], Sink(), Forwarder("target", TO_ONE, FRESH)
    for now, tp in ((0, TPS[1]), (0.2, TPS[0])):
        forwarder.take(tp, fetched(values[tp.partition :: 2]))
        forwarder.send(sink, forwarder.positions.get, now)
    assert sink.values == []
    forwarder.send(sink, forwarder.positions.get, 0.6)
    assert sink.values == values


def test_wild_times_hold_no_record_back():
    times = np.arange(2000)
    times[[5, *range(300, 320)]], times[700:720], times[900] = 10**9, -(10**9), NO_TIME
    assert np.abs(ranks_of(times) - np.arange(2000)).max() <= 20


def test_an_envelope_keeps_a_missing_key_apart_from_an_empty_one():
    records = Records(
        np.array([0, 7, 2**40]), [None, b"", b"k\0"], [b"a", None, b""], None, None, [None, 0, 5]
    )
    found, partitions, offsets = unwrap(Records(np.arange(3), wrapped_keys(records, 9), records.values))
    assert (found.keys, found.timestamps) == (records.keys, records.timestamps)
    assert (partitions.tolist(), offsets.tolist()) == ([9] * 3, [0, 7, 2**40])


def test_a_key_goes_by_its_hash_unless_it_is_pinned():
    values = [b'{"host": "abc"}', b'{"host": "old"}', b"{}", b"broken"]
    partitioner = Partitioner(PipelineSettings(key=("host",)), "points", 10, parse_json, {b"old": 4})
    assert partitioner.routes(Records(np.arange(4), [None] * 4, values)).targets.tolist() == [
        partition_of(b"abc", 10),
        4,
        0,
        0,
    ]


@pytest.mark.parametrize("size", [5, 4000])
def test_joined_readings_name_their_records_across_snapshots_and_early_stops(size):
    readings = [{"time": hour(row), "name": name, "value": row % 7} for row in range(2000) for name in "abc"]
    values, rows = [*map(orjson.dumps, readings)], np.arange(len(readings))
    subject, stored = (
        Pipeline(PipelineSettings(model_per="topic", measure=("name",), value="value"), "points", 0),
        {},
    )
    seen, done = [], 0
    while done < (300 if size == 5 else len(rows)):
        part = rows[done : done + size]
        records = Records(2 * part, [None] * len(part), values[done : done + size])
        outputs = process_regrouped(
            subject, records, part % 3, 100 + part // 3, None if seen else lambda: True
        )
        seen += map(orjson.loads, outputs.assignments.split())
        done = done + len(part) if outputs.stopped_at is None else outputs.stopped_at // 2
        snapshot = subject.snapshot()
        stored.update(snapshot.models)
        subject = Pipeline.restore(snapshot.head, stored.__getitem__)
    assert len(seen) >= done // 3 - 3
    for row, each in enumerate(seen):
        assert (each["partition"], each["offset"]) == (0, 100 + row)
        assert (each["partitions"], each["records"]) == ([0, 1, 2], [100 + row] * 3)
