"""One undisturbed worker. Each partition of its input is another case."""

import time

import numpy as np
import orjson
import pytest
from confluent_kafka.admin import ConfigResource

from benchmarks.rig import audit
from benchmarks.rig.points import Points
from driftnest.schemas.dead_letters import KEPT_KEY_BYTES
from driftnest.schemas.settings import PipelineSettings
from driftnest.worker.kafka import clients
from driftnest.worker.runtime.topics import own_topics
from tests.worker.scenes import checkpoint, messages, outputs

CODECS = ("gzip", "snappy", "lz4", "zstd")
MALFORMED, TRANSACTIONAL, OLD, HUGE, WIDE, BULK, EMPTY = range(4, 11)
LARGE_RECORDS = {"message.max.bytes": 10**7}


def send(stage, partition, chunk, properties=None, **options):
    producer = clients.producer(stage.kafka, LARGE_RECORDS | (properties or {}))
    for key, value in zip(*chunk, strict=True):
        producer.produce(stage.topic, value, key, partition, **options)
    assert producer.flush(60) == 0


def send_in_transactions(stage):
    producer, points = clients.producer(stage.kafka, {"transactional.id": stage.topic}), Points(1)
    producer.init_transactions(60)
    for end in (producer.commit_transaction, producer.abort_transaction) * 2:
        producer.begin_transaction()
        for value in points.take(100)[1]:
            producer.produce(stage.topic, value, partition=TRANSACTIONAL)
        producer.flush(60)
        end(60)


def wide_points():
    random = np.random.default_rng(0)
    names = [random.bytes(100).hex() for _ in range(4096)]
    rows = random.normal(size=(100, 4096)) + 50 * (np.arange(100) % 2)[:, None]
    return [None] * 100, [
        orjson.dumps({"features": dict(zip(names, row, strict=True))}) for row in rows.tolist()
    ]


@pytest.fixture(scope="module")
def stage(new_shared_stage):
    config = {"max.message.bytes": str(10**7), "retention.ms": "-1"}
    stage = new_shared_stage(partitions=EMPTY + 1, config=config, snapshot_interval=0.3, period=20)
    stage.worker = stage.start()
    for partition, codec in enumerate(CODECS):
        send(stage, partition, Points(partition, keys=3).take(500), {"compression.type": codec})
    keys, values = Points(0).take(300)
    send(stage, MALFORMED, ([b"first", *keys], [b'{"features": [1,', *values]))
    send_in_transactions(stage)
    send(stage, OLD, Points(0, named=True).take(100), timestamp=1_420_070_400_000)
    huge = np.random.default_rng(0).bytes(3 * 2**20)
    send(stage, HUGE, ([huge, huge, b"small", None], [values[0], huge, values[1], values[2]]))
    send(stage, WIDE, wide_points(), {"compression.type": "zstd"})
    send(stage, BULK, Points(0, keys=50, named=True).take(20_000))
    stage.drain(stage.worker)
    return stage


def test_outputs_are_those_of_the_pipeline_alone(stage):
    settings = PipelineSettings.from_metadata(PipelineSettings().as_metadata() | {"period": "20"})
    seen, expected = audit.tally(audit.committed(stage)), audit.tally(audit.undisturbed(stage, settings))
    for lanes in (seen, expected):
        del lanes["assignments", HUGE]  # Kafka gets a shortened key.
    assert seen == expected


@pytest.mark.parametrize("partition", range(len(CODECS)), ids=CODECS)
def test_compressed_input_is_read_and_keeps_its_keys(stage, partition):
    keys = [each.key() for each in messages(stage, "assignments", partition)]
    assert keys == Points(partition, keys=3).take(500)[0]


def test_a_malformed_record_is_a_dead_letter_and_the_partition_goes_on(stage):
    (letter,) = messages(stage, "dead-letters", MALFORMED)
    assert (letter.key(), letter.value()) == (b"first", b'{"features": [1,')
    assert dict(letter.headers())["__connect.errors.offset"] == b"0"
    assert [each["offset"] for each in outputs(stage, partition=MALFORMED)] == list(range(1, 301))


def test_aborted_input_is_not_learned_and_markers_leave_no_lag(stage):
    offsets = [each["offset"] for each in outputs(stage, partition=TRANSACTIONAL)]
    assert offsets == [*range(100), *range(202, 302)]
    stage.until(lambda: checkpoint(stage, TRANSACTIONAL).offset == 404)


def test_outputs_are_stamped_with_the_present(stage):
    stamps = [each.timestamp()[1] / 1000 for each in messages(stage, "assignments", OLD)]
    assert len(stamps) == 100 and min(stamps) > time.time() - 3600


def test_a_huge_key_or_value_does_not_block_its_partition(stage):
    first, *rest = messages(stage, "assignments", HUGE)
    (letter,) = messages(stage, "dead-letters", HUGE)
    for cut in (first, letter):
        assert len(cut.key()) == KEPT_KEY_BYTES
        assert ("driftnest.truncated", b"true") in cut.headers()
    assert [each.key() for each in rest] == [b"small", None]


def test_events_over_a_megabyte_are_delivered(stage):
    assert max(len(each.value()) for each in messages(stage, "clusters", WIDE)) > 1_500_000


def test_its_topics_match_the_input(stage):
    wanted = own_topics(stage.app)
    assert {each.partitions for each in stage.admin.topics(wanted).values()} == {stage.partitions}
    asked = stage.admin.client.describe_configs([ConfigResource("topic", name) for name in wanted])
    policies = {
        each.name.rpartition(".")[2]: got.result()["cleanup.policy"].value for each, got in asked.items()
    }
    assert {name for name, policy in policies.items() if policy == "compact"} == {"catalog", "changelog"}


def test_a_partition_that_goes_idle_is_snapshotted_and_then_writes_nothing(stage):
    before = checkpoint(stage, OLD).snapshot
    send(stage, OLD, Points(1, named=True).take(1))
    stage.until(lambda: checkpoint(stage, OLD).snapshot != before)
    written = len(messages(stage, "changelog", OLD))
    time.sleep(1)
    assert len(messages(stage, "changelog", OLD)) == written


def test_it_is_live_and_ready_on_loopback_only(stage):
    assert stage.worker.get("/healthz") is not None and stage.worker.get("/readyz") is not None
    listening = [each.laddr.ip for each in stage.worker.usage.net_connections() if each.status == "LISTEN"]
    assert listening == ["127.0.0.1"]


def test_metrics_count_the_points_and_show_no_lag(stage):
    def values(name):
        lines = [line for line in stage.worker.get("/metrics").splitlines() if line.startswith(name + "{")]
        return [float(line.split()[-1]) for line in lines if f'partition="{BULK}"' in line]

    assert sum(values("driftnest_points_total")) == 20_000
    stage.until(lambda: values("driftnest_lag_records") == [0])


def test_a_second_worker_may_not_share_the_data_folder(stage):
    intruder = stage.start()
    assert intruder.exit_code() == 1
    assert "Another worker is using data-dir" in intruder.output()


def test_a_compressed_backlog_is_read_in_little_memory(new_stage):
    stage, value = new_stage(), b'{"features": [1, 2], "note": "%b"}' % (b"x" * 400_000)
    producer = clients.producer(stage.kafka, {"compression.type": "zstd"})
    for _ in range(1250):  # 500 MB, which fits in one fetch
        producer.produce(stage.topic, value)
    assert producer.flush(60) == 0
    worker, sizes = stage.start(), []
    ends = stage.ends()
    stage.until(lambda: sizes.append(worker.usage.memory_info().rss) or stage.reached(ends), worker)
    assert len(outputs(stage)) == 1250 and max(sizes) < 600 * 2**20


def test_records_that_each_add_a_feature_hold_off_neither_commits_nor_other_partitions(new_stage):
    stage, count = new_stage(partitions=2, model_per="key"), 40_000
    keys = [b"%d" % (at % 10) for at in range(count)]
    stage.send((keys, [b'{"features": {"n%d": 1}}' % at for at in range(count)]))
    stage.send(Points(0, keys=1).take(300), partition=1)
    stage.flush()
    worker = stage.start()
    stage.until(lambda: stage.reached({stage.tps[0]: 1, stage.tps[1]: 300}), worker)
    first = checkpoint(stage).offset
    stage.until(lambda: checkpoint(stage).offset > first, worker)
    assert worker.get("/healthz") and first < count
    offsets = [each["offset"] for each in outputs(stage)]
    assert offsets == list(range(len(offsets)))
