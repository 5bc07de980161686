"""Models that span partitions: by topic, by a key field, and after partitions are added."""

from collections import Counter, defaultdict

import numpy as np
import orjson
import pytest
from confluent_kafka.admin import NewPartitions

from driftnest.worker import cli
from driftnest.worker.kafka.topics import TopicPartition, repartition_topic
from driftnest.worker.pipeline.regrouping import partition_of
from tests.pipeline.driving import drive, labels, pipeline, points
from tests.worker.scenes import (
    await_empty_group,
    delete_topic,
    messages,
    outputs,
    refusal,
    reset,
    stop_cleanly,
)

HOSTS = [f"host-{number}" for number in range(8)]
FEEDS = {host: points(1200, seed) for seed, host in enumerate(HOSTS)}


def scatter(stage, documents, seed=0):
    """As a producer sends records that have no key: a run to one partition, then one to another."""
    random, sent = np.random.default_rng(seed), defaultdict(list)
    for start in range(0, len(documents), 20):
        sent[int(random.integers(stage.partitions))] += documents[start : start + 20]
    for partition, each in sent.items():
        stage.send(([None] * len(each), list(map(orjson.dumps, each))), partition)
    stage.flush()
    return sent


def of_hosts(hours):
    return [FEEDS[host][hour] | {"host": host} for hour in hours for host in HOSTS]


def send_keyed(stage, hours, partition_for):
    for document in of_hosts(hours):
        key = document["host"].encode()
        stage.send(([key], [orjson.dumps(document)]), partition_for(key))
    stage.flush()


def everything(stage, stream="assignments"):
    return [each for partition in range(stage.partitions) for each in outputs(stage, stream, partition)]


def assert_one_model_a_host(stage, hours):
    """Each has the labels that it would get alone."""
    by_model = defaultdict(list)
    for each in everything(stage):
        by_model[each["model"], each["generation"]].append(each)
    assert sorted(model.rpartition("/")[2] for model, _ in by_model) == HOSTS
    for (model, _), own in by_model.items():
        alone = drive(pipeline(), FEEDS[model.rpartition("/")[2]][:hours])
        assert labels(own) == labels(alone["assignments"])
    assert everything(stage, "drift") == []


def grow(stage, partitions):
    stage.admin.client.create_partitions([NewPartitions(stage.topic, partitions)])[stage.topic].result()
    stage.partitions = partitions
    stage.ends()
    stage.reconnect()


def test_a_topic_has_one_model_that_takes_a_backlog_in_order_of_time_as_run_does(new_stage, tmp_path):
    stage, stream = (
        new_stage(partitions=6, model_per="topic", period=100, snapshot_interval=0.5),
        points(30_000),
    )
    for document in stream[20_000:]:
        document["features"]["c"] += 6
    stream[700]["features"] = "broken"
    sent = scatter(stage, stream)
    stage.drain(worker := stage.start())

    seen = everything(stage)
    assert labels(seen) == labels(drive(pipeline(), stream)["assignments"])
    assert {each["model"] for each in seen} == {f"{stage.topic}/0"}
    assert all(sent[each["partition"]][each["offset"]]["id"] == each["id"] for each in seen)
    assert [each["type"] for each in everything(stage, "drift")] == ["drift.suspected", "drift.sustained"]
    (headers,) = (dict(each.headers()) for each in messages(stage, "dead-letters"))
    place = (int(headers[f"__connect.errors.{name}"]) for name in ("partition", "offset"))
    assert (headers["__connect.errors.topic"].decode(), sent[next(place)][next(place)]) == (
        stage.topic,
        stream[700],
    )
    assert orjson.loads(worker.get("/api/models"))["unavailable"] == []
    assert worker.get(f"/api/models/{stage.topic}/0")

    regrouped = TopicPartition(repartition_topic(stage.app, stage.topic), 0)
    stage.until(lambda: stage.admin.offset_ranges([regrouped])[regrouped].start >= len(stream), worker)
    recording, out = str(tmp_path / "topic.jsonl"), tmp_path / "out"
    assert cli.main(["record", recording, f"--brokers={stage.address}", f"--topic={stage.topic}"]) == 0
    assert cli.main(["run", recording, "--model-per=topic", "--period=100", f"--out={out}"]) == 0
    for name in ("assignments", "drift"):
        assert list(map(orjson.loads, (out / f"{name}.jsonl").read_bytes().splitlines())) == everything(
            stage, name
        )


@pytest.mark.slow
def test_a_key_field_gives_each_host_one_model_across_workers_and_crashes(new_stage):
    stage = new_stage(partitions=3, key="host", period=100)
    scatter(stage, of_hosts(range(400)))
    first, second = stage.start(), stage.start("second")
    stage.drain(first, second)
    first.kill()
    second.kill()
    scatter(stage, of_hosts(range(400, 800)))
    stage.drain(stage.start("third"))
    assert_one_model_a_host(stage, 800)
    assert all(
        each["model"].split("/")[1] == str(partition_of(each["model"].split("/")[2].encode(), 3))
        for each in everything(stage)
    )


def test_keys_keep_their_models_when_partitions_are_added_while_a_worker_runs(new_stage):
    stage = new_stage(partitions=2, model_per="key", period=100)
    worker = stage.start()
    send_keyed(stage, range(400), lambda key: key[-1] % 2)
    stage.drain(worker)
    assert not stage.admin.topics([repartition_topic(stage.app, stage.topic)])
    with worker.frozen():
        grow(stage, 3)
        send_keyed(stage, range(400, 800), lambda key: key[-1] % 3)
    stage.drain(worker)
    worker.kill()
    grow(stage, 5)
    send_keyed(stage, range(800, 1200), lambda key: key[-1] % 5)
    stage.drain(stage.start("second"))
    assert_one_model_a_host(stage, 1200)


@pytest.mark.slow
def test_a_model_of_one_partition_goes_on_when_the_topic_grows_after_a_crash(new_stage):
    stage, stream = new_stage(model_per="topic", period=100), points(3000)
    worker = stage.start()
    for part in (stream[:500], stream[500:1000]):
        scatter(stage, part)
        stage.drain(worker)
    worker.kill()
    grow(stage, 3)
    scatter(stage, stream[1000:])
    stage.drain(stage.start())
    assert labels(everything(stage)) == labels(drive(pipeline(), stream)["assignments"])


@pytest.mark.slow
def test_a_reset_ends_the_regrouping_and_no_generation_recurs(new_stage):
    stage = new_stage(partitions=2, period=100)
    name, model = (
        repartition_topic(stage.app, stage.topic),
        f"{stage.topic}/{partition_of(b'host-0', 2)}/host-0",
    )
    scatter(stage, of_hosts(range(50)))
    stage.drain(worker := stage.start(key="host"))
    stop_cleanly(worker)
    assert "model-per partition cannot use it" in refusal(stage.start())
    await_empty_group(stage)
    assert "cannot go back to the start" in reset(stage, f"--model={stage.topic}/0", "--from=start")[1]
    assert reset(stage, f"--model={model}")[0] == 0
    scatter(stage, of_hosts(range(50, 100)))
    stage.drain(worker := stage.start(key="host"))
    stop_cleanly(worker)
    assert Counter(each["generation"] for each in everything(stage)) == {0: 750, 1: 50}

    delete_topic(stage, name)
    assert "that topic was deleted" in refusal(stage.start(key="host"))
    await_empty_group(stage)
    code, said = reset(stage)
    assert code == 0 and f"{name} is deleted" in said
    scatter(stage, of_hosts(range(100, 150)))
    stage.drain(worker := stage.start())
    stop_cleanly(worker)
    later = [each for each in everything(stage) if each["model"].count("/") == 1]
    assert len(later) == 400 and min(each["generation"] for each in later) > 1
    assert "would send no records to" in refusal(stage.start(model_per="topic"))
    assert not stage.admin.topics([name])
