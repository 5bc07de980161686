"""Each way of reading a whole column at once gives what reading its items one by one does."""

import random
from zoneinfo import ZoneInfo

import numpy as np
import orjson
import pytest

from driftnest.schemas.columns import Numbering, column, follow, shared_fields
from driftnest.schemas.points import PointDecoder
from driftnest.schemas.records import Records
from driftnest.schemas.settings import FieldSettings
from driftnest.schemas.times import parse_alike, parse_time

SEEDS = pytest.mark.parametrize("seed", range(5))
ODD_DATES = (
    "0000-01-01",
    "0001-01-01",
    "9999-12-31",
    "2023-02-29",
    "2024-13-01",
    "2024-01-00",
    "\uff12024-01-01",
)
ODD_CLOCKS = ("24:00:00", "23:59:60", "25:00:00", "12:60:00", "12:00:0\n", "12:00:0\0", "12:00", "12.00.00")
OFFSETS = ("Z", "", "+00:00", "+01:00", "-05:30", "+99:00", "z", "Z\0")


def times_of_one_form(choose):
    """Now and then, one is odd."""
    mark, digits, offset = choose.choice("T "), choose.choice([0, 0, 1, 3, 6, 9]), choose.choice(OFFSETS)

    def now_and_then(odd, usual):
        return choose.choice(odd) if choose.random() < 0.04 else usual

    for _ in range(choose.randint(1, 5)):
        date, clock = str(np.datetime64(choose.randint(-(2**32), 2**33), "s")).split("T")
        fraction = f".{choose.randrange(10**digits):0{digits}}" if digits else ""
        parts = now_and_then(ODD_DATES, date), mark, now_and_then(ODD_CLOCKS, clock), fraction
        yield now_and_then([None, 5, "NaT"], "".join([*parts, now_and_then(OFFSETS, offset)]))


@SEEDS
def test_times_that_are_read_together_are_those_that_are_read_alone(seed):
    choose, together = random.Random(seed), 0
    for _ in range(1000):
        texts, zone = (
            [*times_of_one_form(choose)],
            ZoneInfo(choose.choice(["UTC", "Etc/GMT+3", "Europe/London"])),
        )
        try:
            found = parse_alike(texts, zone).tolist()
        except (ValueError, TypeError):
            continue
        assert found == [parse_time(each, zone) for each in texts], texts
        together += 1
    assert together > 250


@SEEDS
def test_shared_fields_are_those_of_every_object_in_order(seed):
    choose = random.Random(seed)
    for _ in range(2000):
        objects = [
            dict.fromkeys(choose.sample("ab", choose.randint(0, 2))) for _ in range(choose.randint(1, 3))
        ]
        fields = {tuple(each) for each in objects}
        assert shared_fields(objects) == (fields.pop() if len(fields) == 1 else None)


@SEEDS
def test_items_are_numbered_as_they_first_appear(seed):
    choose = random.Random(seed)
    for _ in range(500):
        items, numbering = (
            choose.choices([b"a", None, ("x",)], [8, 1, 1], k=choose.randint(0, 8)),
            Numbering(),
        )
        found, distinct = [*numbering.of(items[:3]), *numbering.of(items[3:])], [*dict.fromkeys(items)]
        assert [*numbering] == distinct and found == [*map(distinct.index, items)]


@SEEDS
def test_a_column_is_each_documents_value_at_the_path(seed):
    choose = random.Random(seed)
    shapes = [{}, {"a": 1}, {"a": {"b": 2}}, {"a.b": 3}, {"a.b": None, "a": {"b": 4}}, {"a": {"c": 5}}]
    for _ in range(500):
        documents, name = choose.choices(choose.sample(shapes, 2), k=3), choose.choice(["a", "a.b"])
        assert column(documents, name, [7] * 3) == [follow(each, name, 7) for each in documents]


SETTINGS = [
    {},
    {"features": ("a", "b")},
    {"features": ("b", "in.a"), "key": ("site",)},
    {"features": ("*",)},
    {"features": ("in.*",), "key": ("site", "a")},
    {"features": ("features.*",)},
    {"exclude": ("a",), "kind": {"b": "category"}},
    {"where": ("site=x",)},
    {"measure": ("site",), "value": "a"},
]


def odd_records(choose):
    """Mostly of one shape, as the quick ways are for such batches."""

    def number():
        return choose.choice([None, None, True, "text", [1], {"a": 2}]) if choose.random() < 0.1 else 1.5

    def fields():
        return {name: number() for name in choose.choice(["ab"] * 20 + ["ba", "a", "", ["x" * 300]])}

    shapes = [
        lambda: {"features": fields()},
        lambda: {"features": [*fields().values()]},
        lambda: {"a": 7, "features": fields(), "in": fields()},
        lambda: {"in": fields()},
        fields,
    ]
    usual = choose.choice(shapes)
    for time in times_of_one_form(choose):
        shape = usual if choose.random() < 0.9 else choose.choice(shapes)
        value = orjson.dumps({"time": time, "site": choose.choice(["x", "x", 5])} | shape())
        yield choose.choice([value] * 30 + [None, b"", value[:-1], b"[]", value.replace(b"null", b"NaN")])


@pytest.mark.parametrize("chosen", SETTINGS, ids=str)
def test_a_batch_is_decoded_as_its_records_are_one_by_one(chosen, monkeypatch):
    def decoded(decoder, values, first):
        points = decoder.decode(Records(np.arange(len(values)) + first, [b"key"] * len(values), values))
        rows, keys = points.batch.rows, points.model_keys or points.keys
        numbers = np.split(rows.values, rows.starts[1:-1])
        found = [
            (offset, rows.times[at], keys[at], points.batch.names_of(at), numbers[at].tobytes())
            for at, offset in enumerate(rows.offsets)
        ]
        return sorted(found + [(each.offset, each.reason, each.message) for each in points.rejected])

    choose, settings = random.Random(0), FieldSettings(**chosen)
    for _ in range(200):
        together, alone = PointDecoder(settings), PointDecoder(settings)
        monkeypatch.setattr(alone.features, "_read_alike", lambda _documents: None)
        for values in [[*odd_records(choose)] for _ in range(2)]:
            expected = [each for at, one in enumerate(values) for each in decoded(alone, [one], at)]
            assert decoded(together, values, 0) == expected, values
