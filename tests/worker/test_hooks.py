"""Each hook into Faust and aiokafka. When one of these fails after an upgrade, read the hook again."""

import asyncio
import inspect
import struct
from importlib.metadata import version
from types import SimpleNamespace

import aiokafka
import cramjam
import faust
import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, errors
from aiokafka.consumer import fetcher
from aiokafka.protocol.transaction import TxnOffsetCommitRequest
from aiokafka.record.memory_records import MemoryRecords
from aiokafka.record.util import calc_crc32c
from faust.assignor import PartitionAssignor
from faust.assignor.client_assignment import ClientAssignment
from faust.stores import rocksdb
from faust.tables import TableManager
from faust.transport.drivers import aiokafka as driver

from driftnest.worker.kafka.topics import TopicPartition
from driftnest.worker.runtime.faults import describe
from driftnest.worker.runtime.hooks import client, services, transport
from driftnest.worker.runtime.outbox import Outbox
from driftnest.worker.runtime.transactions import fenced
from driftnest.worker.state.checkpoint import Checkpoint
from tests.worker.scenes import feed, in_process, messages

OVERRIDES = [
    (transport._ConsumerThread, driver.AIOKafkaConsumerThread, "_create_worker_consumer"),
    (transport._ConsumerThread, driver.AIOKafkaConsumerThread, "on_partitions_assigned"),
    (transport.Consumer, driver.Consumer, "_new_consumer_thread"),
    (transport.Consumer, driver.Consumer, "getmany"),
    (services.Tables, TableManager, "on_start"),
    (services.Assignor, PartitionAssignor, "on_assignment"),
    (client._WholeFetch, client._WholeFetch.__base__, "_unpack_records"),
]


def test_these_are_the_versions_that_the_hooks_were_read_against():
    assert (version("faust-streaming"), version("aiokafka")) == ("0.15.3", "0.14.0")


@pytest.mark.parametrize(("ours", "theirs", "name"), OVERRIDES, ids=[each[2] for each in OVERRIDES])
def test_each_override_has_its_original(ours, theirs, name):
    mine, original = (inspect.signature(getattr(each, name)).parameters for each in (ours, theirs))
    assert list(mine) == list(original)


def test_aiokafka_still_lacks_the_fenced_offset_commit():
    assert max(each.API_VERSION for each in TxnOffsetCommitRequest._CLASSES) < 3


def built(offset, values, producer=7, control=False, compression="none"):
    batch = client.BulkBatch(compression)
    batch.extend(
        0, [struct.pack(">hh", 0, values[0] == b"commit") if control else None] * len(values), values, []
    )
    batch._set_producer_state(producer, 0, 0)
    data = batch._build()
    struct.pack_into(">q", data, 0, offset)
    if control:
        data[22] |= 0x20
        struct.pack_into(">I", data, 17, calc_crc32c(bytes(data[21:])))
    return bytes(data)


def unpacked(data, start, aborted=()):
    records = MemoryRecords(data)
    arguments = (
        aiokafka.TopicPartition("t", 0),
        records,
        list(aborted),
        start,
        None,
        None,
        True,
        fetcher.READ_COMMITTED,
    )
    return list(client._WholeFetch(*arguments))


def test_a_fetch_is_one_item_with_only_the_committed_records_from_its_start():
    log = [
        built(10, [b"seen", b"a"]),
        built(12, [b"aborted"], producer=8),
        built(13, [b"commit"], control=True),
        built(14, [b"abort"], producer=8, control=True),
        built(15, [b"b"], producer=8),
        built(16, [b"commit"], producer=8, control=True),
    ]
    (fetched,) = unpacked(b"".join(log) + log[0][:30], start=11, aborted=[(8, 12)])
    assert (fetched.start, fetched.end) == (11, 17)
    assert [(each.offset, each.value) for each in fetched.records] == [(11, b"a"), (15, b"b")]


def test_a_compressed_fetch_comes_in_pieces_of_bounded_size():
    log = b"".join(built(10 * at, [bytes(100_000)] * 10, compression="zstd") for at in range(40))
    pieces = unpacked(log, start=3)
    assert len(log) < 20_000
    assert [each.start for each in pieces] + [400] == [3] + [each.end for each in pieces]
    assert [record.offset for each in pieces for record in each.records] == list(range(3, 400))
    assert max(100_000 * len(each.records) for each in pieces) < client.PIECE_BYTES + 1_000_000


def test_batches_are_compressed_at_the_quickest_level(monkeypatch):
    client.install()
    levels = []

    def noting_level(original):
        return lambda *data, **options: levels.append(options["level"]) or original(*data, **options)

    monkeypatch.setattr(cramjam.zstd, "compress", noting_level(cramjam.zstd.compress))
    monkeypatch.setattr(cramjam.lz4, "Compressor", noting_level(cramjam.lz4.Compressor))
    for compression in ("zstd", "lz4"):
        (fetched,) = unpacked(built(0, [bytes(1000)], compression=compression), start=0)
        assert fetched.records[0].value == bytes(1000)
    assert levels == [1, 1]


def test_a_damaged_fetch_is_never_passed_on():
    with pytest.raises(errors.CorruptRecordException):
        unpacked(built(0, [b"value"]).replace(b"value", b"valve"), start=0)


def test_a_static_member_takes_an_assignment_made_for_its_old_url():
    def assignor(kind, url):
        return kind(faust.App("app", canonical_url=url))

    async def scene():
        old = assignor(services.Assignor, "http://old:1")
        old._member_urls = {"member": "http://old:1"}
        held = {"member": ClientAssignment(actives={"points": [0]}, standbys={})}
        assignment = old._protocol_assignments(held, {}, {"http://old:1": {"points": [0]}}, {})["member"]
        with pytest.raises(AssertionError):
            assignor(PartitionAssignor, "http://new:2").on_assignment(assignment)
        ours = assignor(services.Assignor, "http://new:2")
        ours.on_assignment(assignment)
        assert (ours.owners(), ours._metadata.url) == ({("points", 0): "http://old:1"}, "http://new:2")

    asyncio.run(scene())


def test_kafka_refuses_offsets_from_an_earlier_generation(new_stage):
    stage = new_stage()
    connection = {"bootstrap_servers": stage.address}
    stage.create_topic(stage.admin.changelog, 1)
    client.install()

    async def commit(membership, offset):
        outbox = Outbox(stage.app, "none")
        outbox.add_state(stage.tps[0], Checkpoint.fresh(offset, "id"), [])
        async with fenced(connection, membership, stage.tps) as transactions:
            await transactions.commit(outbox)

    async def scene():
        async with AIOKafkaConsumer(
            stage.topic, group_id=stage.app, enable_auto_commit=False, **connection
        ) as member:
            old = client.Membership.of(member)
            await commit(old, 1)
            client.rejoin(member)
            while member._coordinator.generation <= old.generation:
                await asyncio.sleep(0.05)
            with pytest.raises(errors.KafkaError) as refused:
                await commit(old, 2)
            assert describe(refused.value) == "the group has moved on"

    asyncio.run(scene())
    assert stage.checkpoints() == {stage.tps[0]: Checkpoint.fresh(1, "id")}
    assert len(messages(stage, "changelog")) == 1


def test_a_client_neither_creates_a_topic_by_asking_nor_lacks_the_parts_that_are_tuned(new_stage):
    stage, absent = new_stage(), "absent-topic"
    client.install()

    async def scene():
        async with AIOKafkaProducer(bootstrap_servers=stage.address) as producer:
            await producer.client.set_topics([absent])
            assert not producer._sender.sender_task.done()
        async with AIOKafkaConsumer(bootstrap_servers=stage.address, group_id=stage.app) as consumer:
            before = set(vars(consumer._fetcher))
            client.pace_fetches(consumer, 1, 0.01)
            assert set(vars(consumer._fetcher)) == before

    asyncio.run(scene())
    assert not stage.admin.topics([absent])


def test_the_agent_gets_whole_batches_and_those_that_faust_drops_come_again(new_stage):
    stage, sizes, dropped = new_stage(), [], []
    feed(stage, 5000)

    def tamper(worker):
        deliver, take = worker.app.consumer.callback, worker.dispatcher.dispatch

        async def drop_the_first(message):
            return await deliver(message) if dropped else dropped.append(message)

        worker.app.consumer.callback = drop_the_first
        worker.dispatcher.dispatch = lambda tp, fetched: (
            sizes.append(len(fetched.records)) or take(tp, fetched)
        )

    async def scene(worker):
        await asyncio.to_thread(stage.drain)
        await worker.finish(10)
        table = worker.app.tables["state"]
        assert isinstance(table.data, rocksdb.Store)
        assert table.changelog_topic.get_topic_name() == stage.admin.changelog
        assert table[f"{stage.topic}/head/0".encode()]

    in_process(stage, scene, tamper)
    assert dropped[0].value.start == 0 and sum(sizes) == 5000 and len(sizes) < 50
    assert (
        stage.checkpoints()[TopicPartition(stage.topic, 0)].offset
        == len(messages(stage, "assignments"))
        == 5000
    )


def test_slices_of_a_fetch_join_up():
    records = [SimpleNamespace(offset=offset) for offset in (12, 13, 17)]
    assert list(client.Fetched(10, 20, records).slices(2)) == [(10, 17, records[:2]), (17, 20, records[2:])]
    assert list(client.Fetched(10, 20, []).slices(2)) == [(10, 20, [])]
