"""Several files as one stream."""

import json

import pytest

from driftnest.core.errors import DriftnestError
from driftnest.schemas.settings import FieldSettings
from driftnest.worker.files import source
from driftnest.worker.files.chunks import Chunk
from driftnest.worker.files.inputs import InputFiles
from driftnest.worker.settings.files import FileSettings
from tests.files.reading import hours, read, recorded, save, station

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


@pytest.mark.parametrize("settings", [{}, {"fixed_key": ("same",)}, {"key": ("site",)}])
def test_an_overlap_that_no_key_explains_is_refused(tmp_path, settings):
    with pytest.raises(DriftnestError, match="overlap in time, from 2015-01-01T00:00:00Z"):
        read(tmp_path, station(9), station(9, seed=1), **settings)
    assert "overlaps" in read(tmp_path, station(9), station(9), order="given", **settings).said


@pytest.mark.parametrize("settings", [{"key": ("site",)}, {"fixed_key": ("north", "south")}])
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
    assert read(tmp_path, *files, key=("at.site",)).keys == [b"a", b"b", b"a", b"b"]


def test_a_field_that_no_json_record_has_lists_the_near_matches(tmp_path):
    with pytest.raises(DriftnestError, match=r"Did you mean 'air\.ozone'"):
        read(tmp_path, '{"air": {"ozone": 1}}\n', features=("air.ozon",))


@pytest.mark.parametrize("settings", [{"key": ("sit",)}, {"time": ("sit",)}, {"id": "sit"}])
def test_an_array_of_features_does_not_hide_a_misspelt_field(tmp_path, settings):
    with pytest.raises(DriftnestError, match="Did you mean 'site'"):
        read(tmp_path, '{"site": "a", "features": [1]}\n', **settings)


def test_a_misspelt_exclusion_is_refused_for_json_too(tmp_path):
    with pytest.raises(DriftnestError, match="Did you mean 'ozone'"):
        read(tmp_path, '{"features": {"ozone": 1, "no2": 2}}\n', exclude=("ozon",))


def test_a_key_may_lie_among_the_features(tmp_path):
    assert read(tmp_path, '{"features": {"site": "a", "x": 1}}\n', key=("features.site",)).keys == [b"a"]


def test_a_recording_needs_the_partitions_of_its_records_and_not_of_their_payloads(tmp_path):
    lines = [recorded(0, "{}")] * 2500 + [recorded(2, {"partition": 9}), '{"partition": 7\n']
    with InputFiles(FileSettings(files=tuple(save(tmp_path, "".join(lines)))), FieldSettings()) as feed:
        assert feed.partition_count() == 3


def test_a_damaged_line_stays_in_the_partition_before_it_wherever_chunks_end(tmp_path):
    lines = [recorded(1, "{}")] * 2000 + ["torn\n", recorded(2, "{}")]
    with InputFiles(FileSettings(files=tuple(save(tmp_path, "".join(lines)))), FieldSettings()) as feed:
        assert Chunk.join([*feed.chunks()]).partitions[-3:].tolist() == [1, 1, 2]


def test_a_file_with_the_newest_first_is_read_from_its_end_unless_its_order_is_wanted(tmp_path):
    table = "time,x\n" + "".join(f"{time},1.5\n" for time in reversed(hours(20)))
    lines = "".join(json.dumps({"time": time, "features": [1]}) + "\n" for time in reversed(hours(20)))
    for content in (table, lines):
        assert read(tmp_path, content).times == hours(20)
        assert read(tmp_path, content, order="given").times == hours(20)[::-1]


def test_nitric_oxide_is_never_read_from_a_row_counter(tmp_path):
    both, counter = "No,NO,O3\n1,7.5,2\n2,3.5,1\n", "No,O3\n1,4\n2,3\n"
    assert read(tmp_path, both, counter, features=("no",)).rows == [[7.5], [3.5], [None], [None]]
    with pytest.raises(DriftnestError, match="'NO', which is not in"):
        read(tmp_path, counter, features=("NO",))
    assert read(tmp_path, counter, features=("No",)).rows == [[1], [2]]


def test_a_new_name_never_overwrites_another_field(tmp_path):
    with pytest.raises(DriftnestError, match="two fields 'b'"):
        read(tmp_path, '{"features": {"a": 1, "b": 2}}\n', rename={"a": "b"})


def test_records_are_described_by_the_points_that_they_give(tmp_path):
    reading = '{"parameter": "no2", "value": 3, "ts": 1420070400}\n'
    assert read(tmp_path, reading).said == ""
    said = read(tmp_path, reading, measure=("parameter",), value="value").said
    assert said.startswith("Features of the first records: no2\nTime: from 2015-01-01T00:00:00Z;")
