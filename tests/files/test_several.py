"""Several files as one stream."""

import json

import pytest

from driftnest.core.errors import DriftnestError
from driftnest.worker.files import source
from tests.files.reading import hours, read, station

JANUARY = "time,NO2,ozone\n2015-01-01,1.5,2\n2015-01-02,3,4\n"
FEBRUARY = "Ozone;pm;no2;Time\n6;7;5,5;2015-02-01\n"


def test_columns_line_up_by_name(tmp_path):
    table = read(tmp_path, JANUARY, FEBRUARY)
    assert table.features == ["NO2", "ozone", "pm"]
    assert table.rows == [[1.5, 2, None], [3, 4, None], [5.5, 6, 7]]
    assert "file0 has no values for pm" in table.said


def test_a_rename_joins_columns_that_were_named_apart(tmp_path):
    table = read(tmp_path, JANUARY, "time,O3\n2015-02-01,9\n", rename={"ozone": "o3", "O3": "o3"})
    assert (table.features, table.rows[2]) == (["NO2", "o3"], [None, 9])


def test_files_out_of_order_go_as_given_but_not_in_silence(tmp_path):
    table = read(tmp_path, FEBRUARY, JANUARY)
    assert table.times[0] == "2015-02-01T00:00:00Z" and "--order time" in table.said
    assert read(tmp_path, FEBRUARY, JANUARY, order="time").times == sorted(table.times)


@pytest.mark.parametrize("settings", [{}, {"fixed_key": ("same",)}, {"key": "site"}])
def test_an_overlap_that_no_key_explains_is_refused(tmp_path, settings):
    with pytest.raises(DriftnestError, match="overlap in time, from 2015-01-01T00:00:00Z"):
        read(tmp_path, station(9), station(9, seed=1), **settings)
    assert "overlaps" in read(tmp_path, station(9), station(9), order="given", **settings).said


@pytest.mark.parametrize("settings", [{"key": "site"}, {"fixed_key": ("north", "south")}])
@pytest.mark.parametrize("block", [256, 2**20])
def test_stations_are_merged_by_time(tmp_path, monkeypatch, settings, block):
    monkeypatch.setattr(source, "BLOCK_BYTES", block)
    table = read(tmp_path, station(90), station(60, "south"), **settings)
    assert table.keys == [b"north", b"south"] * 60 + [b"north"] * 30
    assert table.times == sorted(hours(90) + hours(60)) and "merged by time" in table.said


def test_json_lines_are_merged_and_keyed_by_a_field(tmp_path):
    files = [
        "\n".join(json.dumps({"time": time, "at": {"site": site}, "features": [1, 2]}) for time in hours(2))
        for site in "ab"
    ]
    assert read(tmp_path, *files, key="at.site").keys == [b"a", b"b", b"a", b"b"]


def test_a_field_that_no_json_record_has_lists_the_near_matches(tmp_path):
    with pytest.raises(DriftnestError, match=r"Did you mean 'air\.ozone'"):
        read(tmp_path, '{"air": {"ozone": 1}}\n', features=("air.ozon",))
