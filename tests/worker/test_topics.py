"""The app's topics follow its input, or the worker says why they cannot."""

import pytest
from confluent_kafka import Uuid
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    NewPartitions,
    ResourcePatternType,
    ResourceType,
)

from driftnest.core.errors import DriftnestError
from driftnest.worker.kafka.broker import Broker
from driftnest.worker.runtime.admin import TopicInfo
from driftnest.worker.runtime.topics import own_topics, prepare_topics, prepare_topics_with_retries
from driftnest.worker.state.checkpoint import Checkpoint
from tests.worker.conftest import staging
from tests.worker.scenes import assert_undisturbed, checkpoint, feed, outputs, refusal

AUTHORIZER = {
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "allow.everyone.if.no.acl.found": "true",
}


def complaint(stage, *topics):
    with pytest.raises(DriftnestError) as raised:
        prepare_topics(stage.admin, topics or stage.topics, wait=0.2)
    return str(raised.value)


def test_inputs_that_cannot_serve_are_refused(new_stage):
    stage = new_stage(partitions=2)
    stage.create_topic(f"{stage.topic}-other", 3)
    assert "There is no topic called misspelt" in complaint(stage, "misspelt")
    assert f"{stage.topic}-other has 3" in complaint(stage, stage.topic, f"{stage.topic}-other")
    assert "one of this app's own topics" in complaint(stage, f"{stage.app}.drift")
    assert not stage.admin.topics(["misspelt", *own_topics(stage.app)])


def test_brokers_without_topic_ids_are_refused_and_state_from_them_is_continued(new_stage, monkeypatch):
    stage, no_id = new_stage(), str(Uuid(0, 0))
    with monkeypatch.context() as patch:
        patch.setattr(stage.admin, "topics", lambda names: dict.fromkeys(names, TopicInfo(no_id, 1)))
        assert "Use Kafka 2.8 or later" in complaint(stage)
    feed(stage, 100)
    stage.admin.overwrite({stage.tps[0]: Checkpoint.fresh(40, no_id)})
    stage.drain(stage.start())
    assert len(outputs(stage)) == 60
    assert checkpoint(stage).input_id == stage.admin.topics(stage.topics)[stage.topic].id


def test_a_first_start_outlasts_a_broker_that_has_not_heard_of_the_new_topics(new_stage, monkeypatch):
    stage = new_stage()
    ask, lagging = stage.admin.cleanup_policies, [["unheard-of"]] * 2
    monkeypatch.setattr(
        stage.admin, "cleanup_policies", lambda names: ask(lagging.pop() if lagging else names)
    )
    assert prepare_topics_with_retries(stage.admin, stage.topics, 0).own.keys() == {
        *own_topics(stage.app),
        f"{stage.app}.control",
    }
    lagging.append(["unheard-of"])
    monkeypatch.setattr("driftnest.worker.runtime.topics.STARTUP_SECONDS", 0)
    with pytest.raises(DriftnestError, match="UNKNOWN_TOPIC_OR_PART"):
        prepare_topics_with_retries(stage.admin, stage.topics, 0)


def test_a_changelog_that_would_expire_is_refused(new_stage):
    stage = new_stage()
    stage.create_topic(stage.admin.changelog, 1)
    assert "Set its cleanup.policy to compact" in complaint(stage)


def test_partitions_added_to_the_input_are_taken_up(new_stage):
    stage = new_stage()
    worker = stage.start()
    feed(stage, 400, worker)
    stage.admin.client.create_partitions([NewPartitions(stage.topic, 3)])[stage.topic].result()
    stage.partitions = 3
    stage.until(lambda: "does not match the input's 3" in worker.output(), worker)
    stage.reconnect()
    feed(stage, 400, worker)
    assert_undisturbed(stage)


def test_several_inputs_have_models_of_their_own_through_a_crash(new_stage):
    stage = new_stage(partitions=2, topics=2)
    worker = stage.start()
    feed(stage, 400, worker)
    feed(stage, 400, worker)
    worker.kill()
    worker.wipe()
    feed(stage, 400, stage.start())
    for partition in range(2):
        first, second = (
            [
                each | {"model": "", "topic": ""}
                for each in outputs(stage, partition=partition)
                if each["model"] == model
            ]
            for model in (f"{topic}/{partition}" for topic in stage.topics)
        )
        assert [each["offset"] for each in first] == list(range(1200))
        assert first == second, "both topics were sent the same points"


@pytest.fixture(scope="module")
def guarded_stage(local_kafka, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    with Broker(folder / "kafka", properties=AUTHORIZER) as broker, staging(broker.address, folder) as make:
        yield make
        broker.kill()


def permit_only(stage, kind, name, *operations):
    """Once a resource has an ACL, whatever none allows is forbidden."""
    pattern = ResourcePatternType.LITERAL if kind == ResourceType.BROKER else ResourcePatternType.PREFIXED
    rules = [
        AclBinding(kind, name, pattern, "User:*", "*", each, AclPermissionType.ALLOW) for each in operations
    ]
    for future in stage.admin.client.create_acls(rules).values():
        future.result()


def test_where_topics_cannot_be_created_it_says_which_to_make_and_works_once_they_exist(guarded_stage):
    missing, narrow, prepared, barred, blind = (guarded_stage(partitions=2) for _ in range(5))
    for stage, partitions in ((narrow, 1), (prepared, 2)):
        for name, config in own_topics(stage.app).items():
            stage.create_topic(name, partitions, config)
    prepare_topics(barred.admin, barred.topics, wait=0)
    for stage in (missing, narrow, prepared):
        needed = AclOperation.READ, AclOperation.WRITE, AclOperation.DESCRIBE_CONFIGS
        permit_only(stage, ResourceType.TOPIC, stage.app, *needed)
    prepare_topics(blind.admin, blind.topics, wait=0)
    permit_only(blind, ResourceType.TOPIC, blind.topic, AclOperation.READ)
    permit_only(barred, ResourceType.TRANSACTIONAL_ID, barred.app, AclOperation.DESCRIBE)
    operations = (AclOperation.ALTER, AclOperation.CLUSTER_ACTION, AclOperation.DESCRIBE)
    permit_only(missing, ResourceType.BROKER, "kafka-cluster", *operations)

    worker, barred_worker = prepared.start(), barred.start()
    feed(prepared, 300, worker)
    assert_undisturbed(prepared)
    assert f"with 2 partitions: {missing.app}.assignments; " in complaint(missing)
    assert f"{missing.app}.changelog cleanup.policy=compact" in complaint(missing)
    assert "has 1 partitions, which does not match the input's 2, and none can be added" in complaint(narrow)
    assert f"cleanup.policy of {blind.topic}" in complaint(blind) and "DescribeConfigs" in complaint(blind)
    assert f"to write with the transactional ids {barred.app}.*" in refusal(barred_worker)


def test_a_topic_that_takes_only_small_records_stops_the_worker_with_the_remedy(new_stage):
    stage = new_stage(compression="none")
    stage.create_topic(f"{stage.app}.assignments", 1, {"max.message.bytes": "1000"})
    feed(stage, 100)
    assert "raise the topic's max.message.bytes" in refusal(stage.start())
