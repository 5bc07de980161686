"""Records that hold one reading each."""

import itertools
import random

import numpy as np
import orjson
import pytest

from driftnest.core.settings import SECOND
from driftnest.schemas.records import Records
from driftnest.schemas.times import DAY
from driftnest.worker.pipeline import Pipeline, joining, routing
from driftnest.worker.pipeline.joining import Joiner, Readings
from tests.pipeline import plain_joiner
from tests.pipeline.driving import drive, hour, pipeline, points

JOINED = {"measure": ("name",), "value": "value"}


def columns(rows):
    """Of readings as `PlainJoiner` takes them."""
    keys, times, names, values, offsets, elements, record_keys = zip(*rows, strict=True)
    numbers = map(np.array, (times, values, offsets, elements))
    return Readings(zip(keys, names, strict=True), *numbers, np.array(record_keys, object), {})


def joined(readings, wait=None):
    """Of readings as (key, seconds, measure): the points that close, and those that the end closes."""
    joiner = Joiner(wait)
    rows = [
        (key, round(time * SECOND), name, at, at, 0, key) for at, (key, time, name) in enumerate(readings)
    ]
    return [
        [
            (key, part.batch.rows.times[at] / SECOND, "".join(sorted(part.batch.names_of(at))))
            for at, key in enumerate(part.model_keys)
        ]
        for part in (joiner.add(columns(rows)), joiner.finish())
    ]


def as_readings(documents, **more):
    return [
        {"time": each["time"], "name": name, "value": value} | more
        for each in documents
        for name, value in each["features"].items()
    ]


@pytest.mark.parametrize("step", [0.01, 1, 3600, 86_400])
@pytest.mark.parametrize("seed", range(3))
def test_readings_that_are_shuffled_jittered_or_lost_give_one_point_for_each_moment(step, seed):
    choose, readings, expected = random.Random(seed), [], []
    for moment in range(300):
        names = {key: [name for name in "abcde" if choose.random() < 0.9] or ["a"] for key in (b"x", b"y")}
        expected += [(key, moment, "".join(each)) for key, each in names.items()]
        for key, each in names.items():  # Some come after readings of the next moment.
            readings += [
                (moment + 1.5 * choose.random(), key, (moment + 0.1 * choose.random()) * step, name)
                for name in each
            ]
    found = itertools.chain(*joined([each[1:] for each in sorted(readings)]))
    assert sorted((key, round(time / step), names) for key, time, names in found) == sorted(expected)


def test_a_longer_wait_joins_series_that_come_one_after_another():
    readings = [(None, 3600 * at, name) for name in "ab" for at in range(24)]
    assert joined(readings, wait=86_400 * SECOND) == [[], [(None, 3600 * at, "ab") for at in range(24)]]


def test_the_last_point_of_a_key_that_stops_is_closed_by_the_others():
    readings = [(key, 3600 * at, "a") for at in range(20) for key in (b"on", b"off")[: 1 + (at < 10)]]
    assert {key for key, _, _ in joined(readings)[1]} == {b"on"}


def test_a_wild_time_does_not_stay_open_and_joining_goes_on():
    readings = [(None, 3600 * at, name) for at in range(20) for name in "ab"]
    closed, left = joined([*readings[:10], (None, 9e9, "a"), *readings[10:]])
    assert (None, 9e9, "a") in closed
    assert sorted(closed + left)[:-1] == [(None, 3600 * at, "ab") for at in range(20)]


@pytest.mark.parametrize("varying", ["key", "name", "nothing"])
def test_state_is_bounded_when_time_stands_still(monkeypatch, varying):
    monkeypatch.setattr(joining, "MOST_WAITING", 5000)
    joiner, count = Joiner(), 20_000
    rows = [
        (b"%d" % at * (varying == "key"), 0, str(at) * (varying == "name"), 1, at, 0, None)
        for at in range(count)
    ]
    closed = joiner.add(columns(rows)).joined_from
    assert joiner.waiting <= 5000 and sum(map(len, closed)) + joiner.waiting == count


@pytest.mark.parametrize("varying", ["key", "name", "word"])
def test_keys_names_and_words_that_are_done_with_are_forgotten(varying):
    joiner, sizes = Joiner(), []
    for start in range(0, 60_000, 500):
        rows = [
            (b"%d" % at * (varying == "key"), at * DAY, str(at) * (varying == "name"), at, at, 0, None)
            for at in range(start, start + 500)
        ]
        words = {float(row[3]): "word" for row in rows if varying == "word"}
        joiner.add(columns(rows)._replace(words=words))
        sizes.append(len(joiner.to_bytes()))
    assert max(sizes[60:]) < 1.2 * max(sizes[:60])


def unruly_readings(choose, count, crowded):
    """Keys of several steps that come and go, with jitter, repeats, late readings and wild times."""
    time, step, keys = 0, choose.choice([1, SECOND, 3600 * SECOND]), choose.choice([1, 3, 300])
    names, jitter = choose.choice([1, 3, 6000]), choose.choice([0, 0, step // 3, 20 * step])
    pace = choose.choice([0.0002, 0.02, 0.3])
    if crowded:  # so that moments outgrow a point
        keys, pace, jitter = 1, 0, choose.choice([0, 1])
    for at in range(count):
        time += step * (choose.random() < pace)
        key = choose.randrange(keys) + at // 700 * (keys > 1)
        own = time - time % (step * (1 + key % 3)) + choose.randint(0, jitter)
        own += choose.choice([-1, 1]) * choose.randint(0, 10**4) * step * (choose.random() < 0.003)
        yield (
            b"%d" % key,
            own,
            str(choose.randrange(names)),
            float(at),
            at // 2,
            at % 2,
            b"%d" % (at // 2 % 5),
        )


@pytest.mark.parametrize("seed", range(40))
def test_points_are_those_of_the_plain_joiner_wherever_batches_end_and_through_snapshots(monkeypatch, seed):
    def described(points):
        rows = points.batch.rows
        heads = zip(rows.offsets, points.elements, points.keys, points.model_keys, rows.times, strict=True)
        features = ([*orjson.loads(points.original(at))["features"].items()] for at in range(len(rows.times)))
        return [*zip(heads, features, points.joined_from, points.closed_at, strict=True)]

    def expected(moments):
        closings = zip(moments, plain.closed_at, strict=True)
        return [(each[:5], [*each.values.items()], sorted({*each.offsets}), at) for each, at in closings]

    choose = random.Random(seed)
    most_waiting, wait = choose.choice([1, 50, 10**5, 10**5]), choose.choice([None, None, 1, 10 * DAY])
    for module in (joining, plain_joiner) if seed >= 6 else ():
        monkeypatch.setattr(module, "MOST_WAITING", most_waiting)
    readings = unruly_readings(choose, 9000, crowded=seed < 6)
    joiner, plain = Joiner(wait), plain_joiner.PlainJoiner(wait)
    while rows := [*itertools.islice(readings, choose.choice([1, 30, 1000]))]:
        assert described(joiner.add(columns(rows))) == expected(plain.add(rows))
        assert joiner.waiting == len(joiner.waiting_offsets()) == plain.waiting
        if choose.random() < 0.3:
            stored, joiner = joiner.to_bytes(), Joiner(wait)
            joiner.restore(stored)
    assert described(joiner.finish()) == expected(plain.finish())


def test_joined_points_get_the_labels_of_whole_ones_and_name_their_records():
    documents = points(900)
    found = drive(pipeline(**JOINED), as_readings(documents))["assignments"]
    whole = drive(pipeline(), documents)["assignments"][:898]
    assert [(each["time"], each["cluster"], each["outlier_score"]) for each in found] == [
        (each["time"], each["cluster"], each["outlier_score"]) for each in whole
    ]
    assert (found[5]["offset"], found[5]["records"]) == (15, [15, 16, 17])


@pytest.mark.parametrize(
    ("documents", "chosen", "names"),
    [
        (
            [{"all": [{"name": "a", "value": 1}, {"name": "b", "value": 2}]}],
            JOINED | {"each": "all"},
            ("a", "b"),
        ),
        (
            [{"name": "cpu", "f": {"a": 1, "b": 2}}, {"name": "mem", "f": {"a": 3}}],
            JOINED | {"value": "f.*"},
            ("cpu.a", "cpu.b", "mem.a"),
        ),
        (
            [{"name": 8, "unit": unit, "value": 1} for unit in "xy"],
            JOINED | {"measure": ("name", "unit")},
            ("8.x", "8.y"),
        ),
    ],
)
def test_a_reading_may_be_an_element_or_have_several_values(documents, chosen, names):
    subject = pipeline(**chosen)
    drive(subject, [each | {"timestamp": hour(0)} for each in documents])
    point = subject.intake.finish()
    assert (point.batch.names, point.joined_from) == (names, [[*range(len(documents))]])


@pytest.mark.parametrize("seed", range(3))
def test_every_record_is_accounted_for_once_wherever_batches_end_and_through_snapshots(monkeypatch, seed):
    monkeypatch.setattr(routing, "MAX_KEYS", 2)
    choose, settings = (
        random.Random(seed),
        JOINED | {"key": ("site",), "where": ("ok=true",), "exclude": ("c",)},
    )
    streams = [as_readings(points(200, at), site=site, ok=True) for at, site in enumerate("xyz")]
    faults = [{}] * 60 + [{"ok": False}, {"value": "?"}, {"time": None}, {"site": None}, {"time": hour(-50)}]
    values = [
        orjson.dumps(each | choose.choice(faults)) for group in zip(*streams, strict=True) for each in group
    ]

    def outputs(sizes, hurried):
        subject, store, done, lines, letters = pipeline("50", **settings), {}, 0, [], []
        while done < len(values):
            part = values[done : done + next(sizes)]
            found = subject.process(Records(np.arange(len(part)) + done, [None] * len(part), part), hurried)
            done = found.stopped_at or done + len(part)
            lines, letters = lines + found.assignments.split(), letters + found.dead_letters
            store |= (snapshot := subject.snapshot()).models
            subject = Pipeline.restore(snapshot.head, store.__getitem__)
        last = subject.finish()
        return lines + last.assignments.split(), letters + last.dead_letters, subject.intake.passed_over

    lines, letters, passed_over = whole = outputs(itertools.repeat(len(values)), None)
    assert outputs(iter(lambda: choose.choice([1, 7, 300]), 0), lambda: choose.random() < 0.3) == whole
    named = [each.offset for each in letters] + [at for line in lines for at in orjson.loads(line)["records"]]
    assert len(named) == len(set(named)) == len(values) - passed_over < len(values)
    assert {each.reason for each in letters} == {"bad_value", "bad_time", "bad_key", "too_many_keys"}
