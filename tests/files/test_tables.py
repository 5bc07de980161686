"""Tables as people save them, and tables with faults in them."""

import gzip
import lzma
import random
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from driftnest.core.errors import DriftnestError
from driftnest.worker.files import source
from tests.files.reading import hours, parquet, read

CLEAN = "time,site,wind,pressure\n" + "".join(
    f"{time},North Road,{wind},{pressure}\n"
    for time, wind, pressure in zip(hours(3), (1.25, -7.5, 3), (1025.5, 998, 1002.25), strict=True)
)
HEADER, _, BODY = CLEAN.partition("\n")
SAVED = {
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": "  " + CLEAN.replace("North Road", "North").replace(",", "   "),
    "closing line": CLEAN + "End,,,\n",
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace(";10", ";1.0"),
    "thousands commas": CLEAN.replace("1025.5", '"1,025.5"'),
    "typographic minus": CLEAN.replace("-7", "\u22127"),
    "byte-order mark": "\ufeff" + CLEAN,
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "Windows-1252": CLEAN.replace("North", "Nörth").encode("cp1252"),
    "R's row names": HEADER
    + "".join(f'\n"{7 - 2 * at}",{line}' for at, line in enumerate(BODY.splitlines())),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Weather, 2015\nStation,7,,\n\n" + CLEAN,
    "remarks": "# made by a logger\n# site, north, 3 m, mast\n" + CLEAN,
    "line breaks in names": CLEAN.replace("site,wind", '"site\nname","wind\n"'),
    "separator line": "sep=,\n" + CLEAN,
    "group row": ",,Weather,\n" + CLEAN,
    "units row": f"{HEADER}\n,,m/s,hPa\n{BODY}",
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n \n"),
    "capitals": CLEAN.replace("time", "TIME "),
    "spaces": CLEAN.replace(",", ", "),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "trailing separator in header": f"{HEADER},\n{BODY}",
    "line break in a cell": CLEAN.replace("North Road", '"North\nRoad"'),
    "semicolon in a cell": CLEAN.replace("North Road", "North;Road"),
    "pandas index": "".join(f"{at - 1 if at else ''},{line}\n" for at, line in enumerate(CLEAN.splitlines())),
}


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 512)


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form):
    table = read(tmp_path, SAVED[form])
    assert (table.features, table.times, table.rejected) == (["wind", "pressure"], hours(3), {})
    assert table.rows == [[1.25, 1025.5], [-7.5, 998], [3, 1002.25]]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (b"2015-01-01T05:00:00Z,x,about 3,1", "bad_value"),
        (b"2015-01-01T05:00:00Z,x,inf,1", "bad_value"),
        (b"2015-01-01T05:00:00Z,x,\xff\xfe,1", "bad_value"),
        (b'2015-01-01T05:00:00Z,x,"1,5",1', "bad_value"),
        (b"2015-02-30T05:00:00Z,x,3,1", "bad_time"),
        (b"2015-01-01T24:30:00Z,x,3,1", "bad_time"),
        (b"2015-01-01T05:00:00Z,x,3", "wrong_length"),
        (b"2015-01-01T05:00:00Z,x,1,5,", "wrong_length"),
        (b'2015-01-01T05:00:00Z,"x,3,1', "wrong_shape"),
        (b"x" * (4 * 2**20 + 1), "too_large"),
    ],
    ids=lambda value: repr(value[-12:]),
)
@pytest.mark.parametrize("at", [0, 2, 6])
def test_a_bad_row_is_one_dead_letter_with_its_bytes(tmp_path, row, reason, at):
    rows = BODY.encode().splitlines() * 2
    table = read(tmp_path, b"\n".join([HEADER.encode(), *rows[:at], row, *rows[at:]]))
    assert table.rejected == {at: (reason, row)}
    assert table.rows == read(tmp_path, CLEAN + BODY).rows


def test_two_stray_quotes_do_not_swallow_the_rows_between(tmp_path):
    table = read(tmp_path, 'a,note\n1.5,"x\n2.5,y\n3.5,z"\n4.5,w\n')
    assert (table.rows, [*table.rejected]) == ([[2.5], [3.5], [4.5]], [0])


def test_a_totals_row_is_not_a_point(tmp_path):
    table = read(tmp_path, "name,a\nx,1.5\ny,2.5\nTotal,4.0\n")
    assert (table.rows, [*table.rejected]) == ([[1.5], [2.5]], [2])


def test_only_the_last_row_of_a_file_can_be_its_totals(tmp_path, small_blocks):
    table = read(tmp_path, "name,a\n" + ("x,1.5\n" * 101 + "Mean,2.5\n") * 90 + "x,1.5\n")
    assert table.rejected == {}


def test_the_row_counters_of_stations_sorted_by_time_are_no_feature(tmp_path):
    table = read(tmp_path, "No,NO\n" + "".join(f"{at // 3},{at % 5 // 2}\n" for at in range(60)))
    assert table.features == ["NO"]


@pytest.mark.parametrize("seed", range(20))
def test_every_row_is_accounted_for_wherever_blocks_end(tmp_path, small_blocks, seed):
    choose = random.Random(seed)
    good = ["{},a,1", '{},"a,b",1', '{},"a\nb",1', '{},"say ""a""",1', ' {}, "a, b", 1', '{},5" pipe,1']
    rows = [choose.choice(good * 4 + ["{},a", "{},a,b", "{},a,1,1"]) for _ in range(300)]
    lines = [row.format(at + 0.5) + choose.choice(["\n", "\r\n", "\n\n"]) for at, row in enumerate(rows)]
    table = read(tmp_path, "x,note,y\n" + "".join(lines))
    assert table.rows == [[at + 0.5, 1] for at, row in enumerate(rows) if row in good]
    assert [*table.rejected] == [at for at, row in enumerate(rows) if row not in good]


def test_what_a_column_holds_may_show_only_late(tmp_path, small_blocks):
    table = read(tmp_path, "a;late;remark;never\n" + "7;;;\n3;;;\n" * 2000 + "2,5;1,5;checked;\n")
    assert (table.features, table.rows[-1], table.rejected) == (["a", "late"], [2.5, 1.5], {})
    assert "Left out (text): remark" in table.said and "Left out (empty): never" in table.said


@pytest.mark.parametrize("text", ['a,b\n"1,234",7\n"2,500",3\n', "a;b\n1.234;7\n2.500;3\n"])
def test_a_mark_that_could_be_either_is_refused_until_settled(tmp_path, text):
    with pytest.raises(DriftnestError, match="--decimal point or --decimal comma"):
        read(tmp_path, text)
    assert {read(tmp_path, text, decimal=mark).rows[0][0] for mark in ("point", "comma")} == {1.234, 1234}


def test_label_id_and_an_unnamed_counter_are_features_only_when_asked_for(tmp_path):
    text = "id,step,x,label\n" + "".join(f"00{at},{at + 5},{at % 3}.5,{at % 2}\n" for at in range(12))
    table = read(tmp_path, text)
    assert (table.features, table.ids[:2]) == (["x"], ["000", "001"])
    assert read(tmp_path, text, features=("step", "label")).rows[1] == [6, 1]


def test_a_table_without_a_header_keeps_its_first_row(tmp_path):
    table = read(tmp_path, "1.5,2\n3,4.5\n")
    assert (table.features, table.rows) == (["x0", "x1"], [[1.5, 2], [3, 4.5]])


@pytest.mark.parametrize(("header", "names"), [("0,1,2", ["0", "1", "2"]), ("400,410,label", ["400", "410"])])
def test_numbers_can_be_names(tmp_path, header, names):
    table = read(tmp_path, f"{header}\n1.5,2,0\n3,4.5,1\n")
    assert (table.features, len(table.rows)) == (names, 2)


def test_a_wide_table_is_read_and_one_past_the_limit_is_refused(tmp_path):
    def wide(width):
        return ",".join(f"f{at}" for at in range(width)) + ("\n" + ",".join(["1.5"] * width)) * 3

    assert read(tmp_path, wide(4096)).rows == [[1.5] * 4096] * 3
    with pytest.raises(DriftnestError, match="over the limit of 4,096"):
        read(tmp_path, wide(4097))


def test_parquet_keeps_its_types(tmp_path):
    times = pa.array([datetime(2015, 1, 1, hour, tzinfo=UTC) for hour in range(3)], pa.timestamp("ns", "CET"))
    site = pa.array(["a", "b", "a"]).dictionary_encode()
    file = parquet(
        at=times, id=[7, 8, 9], site=site, x=[1.5, None, float("inf")], ok=[True] * 3, n2=[4, 2, 9]
    )
    table = read(tmp_path, file, key=("site",))
    assert (table.times, table.ids, table.keys) == (hours(2), [7, 8], [b"a", b"b"])
    assert (table.features, table.rows) == (["x", "n2"], [[1.5, 4], [None, 2]])
    assert table.rejected[2][0] == "bad_value" and b'"x":"inf"' in table.rejected[2][1]


def test_points_in_parquet_read_as_points(tmp_path):
    assert read(tmp_path, parquet(features=[{"o3": 1.5}, {"o3": 0.5}])).features == ["o3"]
    table = read(tmp_path, parquet(features=[[1.5, 2.0], [3.0], [4.5, None]]))
    assert (table.features, table.rows, [*table.rejected]) == (["x0", "x1"], [[1.5, 2], [4.5, None]], [1])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("a,b\n1,2\n5,3\nb,a\n7,8\n9,1\n3,3\n", "second header"),
        ("a,b\n", "no rows"),
        ("a,b\nx,y\n", "no column of numbers"),
        (b"PK\x03\x04 and no more", "no workbook"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "damaged gzip"),
        (lzma.compress(CLEAN.encode()), "Unpack an archive"),
        ("[1, 2, 3]\n[4, 5, 6]\n", "array on each line"),
        (b"PAR1 and no more", "damaged Parquet"),
        ('[{"features": [1]}]', "one object on each line"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(DriftnestError, match=cause):
        read(tmp_path, content)
