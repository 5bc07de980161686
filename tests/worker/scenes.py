"""Steps and checks that the worker's tests share."""

import asyncio
import contextlib
import io

import confluent_kafka
import orjson
from confluent_kafka import ConsumerGroupTopicPartitions

from benchmarks.rig import audit
from benchmarks.rig.points import Points
from driftnest.schemas.documents import parse_json
from driftnest.schemas.settings import PipelineSettings
from driftnest.worker import cli
from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.runtime.app import Worker
from driftnest.worker.runtime.config import WorkerConfig
from driftnest.worker.settings.worker import WorkerSettings
from driftnest.worker.web import Metrics


def feed(stage, count, *workers, seed=0, **shape):
    """Send `count` points to every partition, and wait for `workers` to commit them."""
    for tp in stage.tps:
        stage.send(Points(seed + tp.partition, **shape).take(count), tp.partition, tp.topic)
    stage.flush()
    if workers:
        stage.drain(*workers)


def crash_with_a_replay_owed(stage, **shape):
    """Leaves each partition committed up to 1000, with its snapshot at 400 or before."""
    worker = stage.start()
    feed(stage, 400, worker, **shape)
    feed(stage, 600, worker, **shape)
    worker.kill()
    return worker


def stop_cleanly(worker):
    worker.stop(10)
    assert worker.exit_code() == 0, worker.output()


def refusal(worker):
    """The last words of a worker that must give up."""
    assert worker.exit_code() == 1, worker.output()
    assert "Traceback" not in worker.output()
    return next(line for line in reversed(worker.output().splitlines()) if " ERROR " in line)


def messages(stage, stream, partition=0):
    return [each for batch in audit.read(stage, f"{stage.app}.{stream}", partition) for each in batch]


def outputs(stage, stream="assignments", partition=0):
    return [orjson.loads(each.value()) for each in messages(stage, stream, partition)]


def assert_undisturbed(stage, **settings):
    seen = audit.tally(audit.committed(stage))
    assert seen and seen == audit.tally(audit.undisturbed(stage, PipelineSettings(**settings)))


def await_empty_group(stage):
    stage.until(lambda: stage.admin.members() == 0)


def move_offsets(stage, offsets):
    """As kafka-consumer-groups.sh does."""
    await_empty_group(stage)
    moved = [
        confluent_kafka.TopicPartition(stage.topic, partition, offset)
        for partition, offset in offsets.items()
    ]
    asked = stage.admin.client.alter_consumer_group_offsets([ConsumerGroupTopicPartitions(stage.app, moved)])
    assert not any(each.error for each in asked[stage.app].result().topic_partitions)


def delete_group(stage):
    """Kafka does the same to a group whose offsets have expired."""
    await_empty_group(stage)
    stage.admin.client.delete_consumer_groups([stage.app])[stage.app].result()


def expire(stage, partition, before):
    (future,) = stage.admin.client.delete_records(
        [confluent_kafka.TopicPartition(stage.topic, partition, before)]
    ).values()
    future.result()


def delete_topic(stage, name):
    old = stage.admin.topics([name])[name]
    stage.admin.client.delete_topics([name])[name].result()
    stage.until(lambda: stage.admin.topics([name]).get(name) != old)


def in_process(stage, scene, prepare=lambda worker: None):
    """Run `scene(worker)` beside a worker in this process, where a test can reach inside it."""

    async def run():
        settings = WorkerSettings(topic=tuple(stage.topics), data_dir=stage.folder / "data")
        config = WorkerConfig(stage.app, stage.kafka, settings, PipelineSettings(), parse_json)
        worker = Worker(config, stage.admin, Metrics(), "http://127.0.0.1:1")
        prepare(worker)
        await worker.app.start()
        try:
            return await scene(worker)
        finally:
            await worker.finish(10)
            await worker.app.stop()

    return asyncio.run(run())


def checkpoint(stage, partition=0):
    return stage.checkpoints()[TopicPartition(stage.topic, partition)]


def command(stage, name, *flags):
    """The exit code of one of the app's commands, and all that it prints."""
    said = io.StringIO()
    with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
        return cli.main([name, f"--brokers={stage.address}", f"--app={stage.app}", *flags]), said.getvalue()


def reset(stage, *flags):
    return command(stage, "reset", *(f"--topic={each}" for each in stage.topics), *flags)
