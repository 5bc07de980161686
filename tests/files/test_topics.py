"""`replay` and `record`, on a real broker and against the real kcat."""

import json
import random
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

from driftnest.schemas.records import Records
from driftnest.schemas.settings import FieldSettings, PipelineSettings
from driftnest.worker.files.inputs import InputFiles
from driftnest.worker.files.replay import paced
from driftnest.worker.pipeline import Pipeline
from driftnest.worker.settings.files import FileSettings
from tests.files.reading import driftnest, hours, output, recorded, save, station
from tests.kafka_fixtures import create_topic, missing, produce, read, unique, wait_until

AWKWARD = [b"", None, bytes(range(256)), "é\u2028😀".encode(), b"\xed\xa0\x80\xc3", b'"\\u0041\r\n']


def contents(kafka, topic):
    return [(each.partition(), each.key(), each.value(), each.headers()) for each in read(kafka, topic)]


@pytest.fixture(scope="module")
def awkward_topic(kafka):
    topic, choose = create_topic(kafka, partitions=4), random.Random(0)
    values = AWKWARD + [choose.randbytes(choose.randrange(40)) for _ in range(200)]
    headers = [[("twice", value), ("twice", b"\0\xff"), ("né", None)] if value else None for value in values]
    for partition in (0, 3):
        produce(kafka, topic, values, values[::-1], partition, headers)
    return topic


@pytest.mark.parametrize("name", ["saved.jsonl", "saved.jsonl.gz"])
def test_record_then_replay_keeps_every_byte(tmp_path, kafka, awkward_topic, name):
    copy = unique()
    assert driftnest("record", tmp_path / name, "--brokers", kafka, "--topic", awkward_topic) == 0
    assert driftnest("replay", tmp_path / name, "--brokers", kafka, "--topic", copy) == 0
    assert contents(kafka, copy) == contents(kafka, awkward_topic)


def test_kcat_and_record_write_the_same_and_either_replays(tmp_path, kafka, awkward_topic):
    if not shutil.which("kcat"):
        missing("kcat is not installed")
    theirs = subprocess.check_output(["kcat", "-C", "-J", "-e", "-q", "-b", kafka, "-t", awkward_topic])
    copy, ours = unique(), tmp_path / "ours"
    assert driftnest("replay", *save(tmp_path, theirs), "--brokers", kafka, "--topic", copy) == 0
    assert contents(kafka, copy) == contents(kafka, awkward_topic)

    def fields(dump):
        lines = (
            json.loads(line.decode(errors="surrogateescape")) | {"broker": 0} for line in dump.splitlines()
        )
        return sorted(lines, key=lambda line: (line["partition"], line["offset"]))

    driftnest("record", ours, "--brokers", kafka, "--topic", awkward_topic)
    assert fields(ours.read_bytes()) == fields(theirs)


@pytest.mark.parametrize("keyed", [False, True])
def test_a_replayed_table_gets_the_outputs_that_run_gives(tmp_path, kafka, keyed):
    north = station().replace("\nnorth300,", "\ntorn\nnorth300,").replace("2015-01-02T03:00:00Z", "")
    files = save(tmp_path, north, *[station(name="south", seed=1)] * keyed)
    flags, topic = ["--rename", 'no2=50% "no2"', *["--key", "site"] * keyed], unique()
    assert driftnest("run", *files, *flags, "--out", tmp_path) == 0
    assert driftnest("replay", *files, *flags, "--brokers", kafka, "--topic", topic) == 0
    sent = read(kafka, topic)
    records = Records(np.arange(len(sent)), [each.key() for each in sent], [each.value() for each in sent])
    outputs = Pipeline(PipelineSettings(model_per="key" if keyed else None), "points", 0).process(records)
    assert [*map(json.loads, outputs.assignments.split())] == output(tmp_path, "assignments")
    clusters = [json.loads(each.value) for each in outputs.messages if each.stream == "clusters"]
    assert clusters and clusters == output(tmp_path, "clusters")
    letters = [(each["offset"], each["value"]) for each in output(tmp_path, "dead-letters")]
    assert [(each.offset, each.value) for each in outputs.dead_letters] == letters != []


def test_keyless_rows_stay_in_order_and_keys_choose_partitions(tmp_path, kafka):
    table, lines = save(tmp_path, station(50), "".join(f'{{"site": "s{at % 9}"}}\n' for at in range(50)))
    plain, keyed = unique(), unique()
    driftnest("replay", table, "--brokers", kafka, "--topic", plain, "--partitions", 3)
    driftnest("replay", lines, "--brokers", kafka, "--topic", keyed, "--partitions", 3, "--key", "site")
    assert [json.loads(each.value())["time"] for each in read(kafka, plain)] == hours(50)
    places = {(each.key(), each.partition()) for each in read(kafka, keyed)}
    assert len(places) == 9 and len({partition for _, partition in places}) > 1


def test_replayed_records_get_new_timestamps(tmp_path, kafka):
    topic = unique()
    driftnest("replay", *save(tmp_path, recorded(0, "{}", ts=10**12)), "--brokers", kafka, "--topic", topic)
    assert read(kafka, topic)[0].timestamp()[1] / 1000 == pytest.approx(time.time(), abs=3600)


def test_a_topic_with_too_few_partitions_gets_nothing(tmp_path, kafka, capsys):
    topic, files = create_topic(kafka), save(tmp_path, recorded(0, "{}") + recorded(2, "{}"))
    assert driftnest("replay", *files, "--brokers", kafka, "--topic", topic) == 1
    assert "need 3 partitions" in capsys.readouterr().err and read(kafka, topic) == []


def test_a_record_that_the_topic_refuses_fails_the_replay(tmp_path, kafka, capsys):
    topic = create_topic(kafka, config={"max.message.bytes": "1000"})
    files = save(tmp_path, json.dumps({"id": random.Random(0).randbytes(5000).hex()}))
    assert driftnest("replay", *files, "--brokers", kafka, "--topic", topic) == 1
    assert "max.message.bytes" in capsys.readouterr().err


def test_a_followed_recording_takes_new_records_until_it_is_stopped(tmp_path, kafka):
    topic, path = create_topic(kafka), tmp_path / "live"
    arguments = ["record", path, "--follow", "--brokers", kafka, "--topic", topic]
    with subprocess.Popen([sys.executable, "-m", "driftnest.worker", *arguments]) as recorder:
        try:
            wait_until(path.exists)
            produce(kafka, topic, [b"later"])
            wait_until(path.read_bytes)
        finally:
            recorder.terminate()
    assert (recorder.returncode, json.loads(path.read_bytes())["payload"]) == (0, "later")


def test_record_neither_overwrites_a_file_nor_invents_a_topic(tmp_path, kafka, awkward_topic, capsys):
    (path,) = save(tmp_path, "precious")
    assert driftnest("record", path, "--brokers", kafka, "--topic", awkward_topic) == 1
    assert driftnest("record", path, "--brokers", kafka, "--topic", unique(), "--overwrite") == 1
    assert "There is no topic" in capsys.readouterr().err and path.read_text() == "precious"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("time,x\n2015-01-01T00:00,1\n2015-01-01T01:00,2\n2014-01-01,3\n2015-01-01T04:00,4\n", [0, 1, 1, 4]),
        (
            "".join(recorded(part, f'{{"time": {3600 * at}}}') for part in (0, 1) for at in (5, 7)),
            [0, 0, 2, 2],
        ),
        ("".join(recorded(0, "binary", ts=3_600_000 * at) for at in (1, 4)), [0, 3]),
    ],
    ids=["table", "partitions", "timestamps"],
)
def test_speed_follows_event_time(tmp_path, content, expected):
    waits = []
    with InputFiles(FileSettings(files=tuple(save(tmp_path, content))), FieldSettings()) as feed:
        chunks = paced(feed.chunks(timed=True), 3600, waits.append, lambda: sum(waits))
        assert [sum(waits) for chunk in chunks for _ in range(len(chunk))] == expected
