"""Begins to regroup a topic, and keeps the models that were built on its partitions.

The worker that holds the whole input does this in one transaction:

1. The models of each input partition go to the repartition topic's partition of the same number. They
   stay where they are in the changelog, and keep their names.
2. Keys whose hash would take them elsewhere are pinned to that partition.
3. The input's checkpoints become a forwarder's, which goes on from the same offsets.
"""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import msgpack

from driftnest.core.errors import DriftnestError, SnapshotError
from driftnest.core.model.model import Model
from driftnest.worker.kafka.topics import TopicPartition, repartition_topic
from driftnest.worker.pipeline import Pipeline
from driftnest.worker.pipeline.regrouping import partition_of
from driftnest.worker.runtime.admin import KafkaAdmin
from driftnest.worker.runtime.config import WorkerConfig
from driftnest.worker.runtime.outbox import Outbox
from driftnest.worker.runtime.partition_task import PartitionTask
from driftnest.worker.runtime.topics import AppTopics, partitions_of, scattered_models_error
from driftnest.worker.state.checkpoint import Checkpoint
from driftnest.worker.state.snapshots import Entries, SnapshotHead, Snapshots

log = logging.getLogger(__name__)


def hand_over(
    config: WorkerConfig,
    admin: KafkaAdmin,
    tasks: Sequence[PartitionTask],
    app_topics: AppTopics,
    changelog_ends: Mapping[int, int],
) -> Outbox:
    """`tasks` are those of every partition of the input, in order, each replayed to its checkpoint."""
    topic, outbox = tasks[0].tp.topic, Outbox(config.app, config.worker.compression)
    target, changelog_id = repartition_topic(config.app, topic), app_topics.own[admin.changelog].id
    repartition = app_topics.repartitions[target]
    held = admin.offset_ranges(partitions_of({target: repartition}))
    width = 1 if config.pipeline.in_one_partition else min(repartition.partitions, len(tasks))
    if any(task.pipeline.entries() for task in tasks[width:]):
        raise scattered_models_error(config.app)
    entries: Entries = {}
    homes = _keep_one_model_a_key([task.pipeline for task in tasks])
    pinned = {key: home for key, home in homes.items() if partition_of(key, width) != home}
    head = SnapshotHead(0, pipeline=msgpack.packb(list(pinned.items())))
    blob = Snapshots(target, entries.get).write(
        SnapshotHead(0), head, (), changelog_ends[0], entries.__setitem__
    )
    for number, task in enumerate(tasks):
        forwarding = replace(
            Checkpoint.fresh(task.position, task.checkpoint.input_id, partitions=width),
            newest_generation=task.pipeline.newest_generation(),
            recipe=config.grouping,
            snapshot=blob.blob if pinned and number == 0 else None,
            repartition_id=repartition.id,
        )
        outbox.add_state(task.tp, forwarding, entries.items() if forwarding.snapshot else ())
        if number < width:
            task.move_to(tp := TopicPartition(target, number), repartition.id, held[tp].stop)
            pending = task.prepare_commit(False, changelog_id, changelog_ends[number])
            assert pending
            outbox.add_state(task.tp, pending.checkpoint, pending.writes.entries())
    log.info("%s is regrouped through %s from now on. Models kept: %d.", topic, target, len(homes))
    return outbox


def pinned_keys(admin: KafkaAdmin, topic: str, checkpoint: Checkpoint) -> dict[bytes, int]:
    """From the forwarder's checkpoint of partition 0."""
    if checkpoint.snapshot is None:
        return {}
    try:
        head = admin.stored_head(TopicPartition(repartition_topic(admin.app, topic), 0), checkpoint.snapshot)
    except SnapshotError:
        raise DriftnestError(
            f"{admin.changelog} was created again or emptied, and with it went the list of where the keys "
            f"of {topic} have their models. Outputs so far stand. Go on with new models: "
            f"`driftnest reset --app {admin.app} --topic {topic} --from now`."
        ) from None
    return dict(msgpack.unpackb(head.pipeline))


def _keep_one_model_a_key(pipelines: Sequence[Pipeline]) -> dict[bytes, int]:
    """The partition of each key's model. A key that had several keeps the best."""
    holders: dict[bytes, list[Pipeline]] = defaultdict(list)
    for pipeline in pipelines:
        for entry in pipeline.entries():
            holders[entry.key].append(pipeline)
    shared = {key: each for key, each in holders.items() if len(each) > 1}
    for key, each in shared.items():
        each.sort(key=lambda pipeline: _merit(pipeline.model(key)), reverse=True)
        for pipeline in each[1:]:
            pipeline.reset_model(key)
    if shared:
        log.warning(
            "Keys of %s that had a model in several partitions: %d. Each keeps the one that learned most.",
            *(pipelines[0].topic, len(shared)),
        )
    return {key: each[0].partition for key, each in holders.items()}


def _merit(model: Model) -> tuple[bool, int, int]:
    """A model whose key has fallen silent comes last, as its records go to another partition now."""
    silent = any(each.type == "data.gap" and each.feature is None for each in model.event_log.open.values())
    return not silent, model.chain.event_time.periods, model.chain.event_time.points
