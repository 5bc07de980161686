"""Long tables, several sites, workbooks and publishers' presets. The values are made up."""

import io
from datetime import datetime

import numpy as np
import openpyxl
import pytest

from driftnest.core.errors import DriftnestError
from driftnest.worker.files import source
from driftnest.worker.files.tables import long
from tests.files.reading import driftnest, hours, output, parquet, read, save

TIMES = hours(12)
READINGS = [
    (time, name, at + more) for at, time in enumerate(TIMES) for name, more in (("no2", 0.5), ("o3", 50))
]
JOINED = [[at + 0.5, at + 50] for at in range(12)]


def table(header, rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [[header], *rows])


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize("rows", [READINGS, sorted(READINGS, key=lambda row: row[1]), READINGS[::-1]])
def test_a_long_table_is_joined_whatever_its_order(tmp_path, rows):
    found = read(
        tmp_path, table("utc,parameter,value,latitude,sensor_id", [(*row, 51.5, len(row[1])) for row in rows])
    )
    assert (found.features, found.times, found.rows) == (["no2", "o3"], TIMES, JOINED)


def test_a_long_table_s_readings_may_differ_a_little_in_time(tmp_path):
    rows = [
        (time.replace(":00Z", ":05Z") if name == "o3" else time, name, value)
        for time, name, value in READINGS
    ]
    found = read(tmp_path, table("time,parameter,value", rows))
    assert (found.times, found.rows) == (TIMES, JOINED)


@pytest.mark.parametrize("lost", [0.02, 0.5])
def test_each_site_s_readings_keep_their_place_when_some_are_lost(tmp_path, monkeypatch, lost):
    monkeypatch.setattr(long, "SLICE_CELLS", 20)
    random = np.random.default_rng(0)
    values = np.where(random.random((40, 2, 3)) < lost, None, random.integers(50, size=(40, 2, 3)))
    values[:3] = 1
    times = hours(40)
    rows = [
        (times[t], "ab"[s], f"m{m}", each) for (t, s, m), each in np.ndenumerate(values) if each is not None
    ]
    found = read(tmp_path, table("time,site,parameter,value", rows), key=("site",))
    assert found.rows == [row for row in values.reshape(-1, 3).tolist() if row != [None] * 3]


def test_settings_choose_among_the_measures_of_a_long_table(tmp_path):
    text = table("time,kind,level", [*READINGS, (TIMES[3], "co", "broken")])
    with pytest.raises(DriftnestError, match="--measure kind and --value"):
        read(tmp_path, text)
    found = read(tmp_path, text, measure=("kind",), value="level", features=("O3",), rename={"no2": "x"})
    assert (found.features, found.rows) == (["O3"], [row[1:] for row in JOINED])
    assert [*found.rejected.values()] == [("bad_value", f"{TIMES[3]},co,broken".encode())]
    assert "Rows passed over: 12" in found.said


def test_a_long_table_with_other_numbers_is_ambiguous(tmp_path):
    with pytest.raises(DriftnestError, match="--measure parameter --value value"):
        read(tmp_path, table("time,parameter,value,limit", [(*row, 40) for row in READINGS]))


def test_the_readings_of_the_hour_that_repeats_in_autumn_stay_together(tmp_path):
    clocks = ["00:00", "01:00", "01:00", "02:00"]
    rows = [(f"2015-10-25 {clock}", name, at) for at, clock in enumerate(clocks) for name in "ab"]
    found = read(tmp_path, table("time,series,value", rows), timezone="Europe/London")
    assert (found.times, found.rows) == (hours(4, "2015-10-24T23:00"), [[at, at] for at in range(4)])


def test_the_hour_that_repeats_is_told_apart_with_the_newest_first(tmp_path):
    rows = [(f"2015-10-25 {hour:02}:00", at % 2) for at, hour in enumerate([0, 1, *range(1, 20)])]
    found = read(tmp_path, table("time,x", rows[::-1]), timezone="Europe/London")
    assert (found.times, found.rows) == (hours(21, "2015-10-24T23:00"), [[x] for _, x in rows])


SITES = [(time, site, at % 5 + 0.5, 3, 51.5) for site in (901, 902) for at, time in enumerate(hours(40))]


@pytest.mark.parametrize("name", ["Site ID", "station", "Messstelle"])
def test_several_sites_are_never_pooled_unasked(tmp_path, name):
    text = table(f"time,{name},PM2.5,COUNTY_CODE,SITE_LATITUDE", SITES)
    with pytest.raises(DriftnestError, match=f"--key '?{name}"):
        read(tmp_path, text)
    keyed, one = read(tmp_path, text, key=(name,)), read(tmp_path, text, where=(f"{name}=902",))
    assert (keyed.features, keyed.keys) == (["PM2.5"], [b"901"] * 40 + [b"902"] * 40)
    assert (one.features, one.times) == (["PM2.5"], hours(40)) and "Rows passed over: 40" in one.said
    assert len(read(tmp_path, text, exclude=(name,)).rows) == 80


def test_a_second_site_is_found_however_late_it_comes(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 512)
    with pytest.raises(DriftnestError, match="--key site"):
        read(tmp_path, table("time,site,x,code,lat", SITES))


def test_a_key_may_have_several_columns(tmp_path):
    found = read(tmp_path, "a,b,x\nn/s,1,1.5\nn,s/1,2.5\n", key=("a", "b"))
    assert found.keys == [b"n%2Fs/1", b"n/s%2F1"]


def test_ids_codes_and_coordinates_are_features_only_by_name(tmp_path):
    text = "deviceId,zip,lon,humid,lat_ms,PM1,PM10\n4,7,1.5,2.5,3.5,4.5,5.5\n"
    assert read(tmp_path, text).features == ["humid", "lat_ms", "PM1", "PM10"]
    assert read(tmp_path, text, features=("lon", "PM*")).features == ["lon", "PM1", "PM10"]
    with pytest.raises(DriftnestError, match="'NO\\*', which is not in"):
        read(tmp_path, text, features=("NO*",))


def test_a_list_of_codes_is_not_a_large_number(tmp_path):
    random = np.random.default_rng(0)
    rows = [
        (f'"{random.integers(1e8, 1e9):,}"', '"{},{},{}"'.format(*random.integers(111, 120, 3)))
        for _ in range(99)
    ]
    assert read(tmp_path, table("volume,status", rows)).features == ["volume"]


def test_a_stand_in_is_named_wherever_it_is_and_is_no_value(tmp_path, caplog):
    file = save(tmp_path, "a,depth\n" + "1.5,2\n" * 500 + "1.5,-999\n" * 4)
    assert driftnest("run", *file, "--out", tmp_path) == 0
    assert "-999 in 'depth' is read as no value" in caplog.text
    assert [each.get("missing") for each in output(tmp_path, "assignments")] == [None] * 500 + [1] * 4


def test_missing_matches_a_32_bit_float(tmp_path):
    file = parquet(x=np.float32([-999.9, 1.5]))
    assert read(tmp_path, file, missing=("-999.9",)).rows == [[None], [1.5]]


def test_a_workbook_is_a_table_and_its_sheet_is_never_guessed(tmp_path):
    rows = [
        ["Title"],
        [],
        ["when", "station", "x"],
        *([datetime(2015, 1, 1, at), 7, 1.125] for at in range(3)),
    ]
    found = read(tmp_path, workbook(data=rows), key=("station",))
    assert (found.times, found.keys, found.rows) == (hours(3), [b"7"] * 3, [[1.125]] * 3)
    with pytest.raises(DriftnestError, match=r"notes, data\. Choose one with --sheet"):
        read(tmp_path, workbook(notes=[["text"]], data=rows))
    assert read(tmp_path, workbook(notes=[["text"]], data=rows), sheet="data").times == hours(3)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_names_keep_their_letters_in_any_encoding(tmp_path, encoding):
    assert read(tmp_path, ("µg/m³;°C\n" + "1,5;2\n" * 5000).encode(encoding)).features == ["µg/m³", "°C"]


@pytest.mark.parametrize(
    ("title", "start"),
    [("A BOARD", "2015-01-13T00:00"), ("CENTRAL POLLUTION CONTROL BOARD", "2015-01-12T18:30")],
)
def test_titles_that_are_padded_like_rows_are_passed_over(tmp_path, title, start):
    rows = "".join(f"{time},{time},1.5,None\n" for time in hours(30, "2015-01-13", "%d-%m-%Y %H:%M"))
    found = read(
        tmp_path, f"{title},,,\nTime: 09:15:00 AM,,,\nLimit, ,0-60,0-80\nFrom Date,To Date,PM10,SO2\n{rows}"
    )
    assert (found.features, found.times, found.rejected) == (["PM10"], hours(30, start), {})


def test_a_logger_s_four_header_lines(tmp_path):
    head = '"TOA5","Mast","CR300","1"\n"TIMESTAMP","RECORD","T"\n"TS","RN","Deg C"\n"","","Avg"\n'
    found = read(tmp_path, head + '"2015-01-01 00:00:00",0,1.5\n"2015-01-01 01:00:00",1,"NAN"\n')
    assert (found.features, found.times, found.rows, found.rejected) == (["T"], hours(2), [[1.5], [None]], {})


def test_arff_without_its_classes(tmp_path):
    head = "@relation air\n@attribute 'no 2' real\n@attribute o3 real\n@attribute class {0,1}\n@data\n"
    found = read(tmp_path, head + "1.5,?,0\n2.5,3,1\n")
    assert (found.features, found.rows) == (["no 2", "o3"], [[1.5, None], [2.5, 3]])


def test_madrid_s_days_become_hours_with_a_model_for_each_station(tmp_path):
    header = "ESTACION,MAGNITUD,ANO,MES,DIA," + ",".join(f"H{at:02},V{at:02}" for at in range(1, 25))
    days = [
        (station, code, 2015, "01", "01", *(f"{code + at:05},{'VN'[at == 1]}" for at in range(24)))
        for station in (4, 8)
        for code in (8, 14)
    ]
    found = read(tmp_path, table(header, [*days, ("torn",)]))
    assert (found.features, found.times[::2]) == (["NO2", "O3"], hours(24, "2015-01-01T01:00"))
    assert (found.rows[:5:2], len(found.rejected)) == ([[8, 14], [None, None], [10, 16]], 1)
    assert driftnest("run", *save(tmp_path, table(header, days)), "--out", tmp_path) == 0
    assert {each["model"] for each in output(tmp_path, "assignments")} == {"points/0/4", "points/0/8"}


def test_any_other_table_with_hours_across_is_refused(tmp_path):
    header = "date," + ",".join(f"{hour:02}h" for hour in range(24))
    with pytest.raises(DriftnestError, match="a column for each hour"):
        read(tmp_path, table(header, [(f"2015-01-0{day}", *[1.5] * 24) for day in (1, 2)]))


def test_time_format_reads_any_other_time(tmp_path):
    text = table("year,doy,clock,x", [(*each.split(), 1.5) for each in hours(30, form="%Y %j %H%M")])
    assert read(tmp_path, text, time=("year", "doy", "clock"), time_format="%Y %j %H%M").times == hours(30)
    with pytest.raises(DriftnestError, match="strptime's codes"):
        read(tmp_path, text, time_format="YYYY")


def test_run_closes_the_last_points_of_a_file_of_readings(tmp_path, capsys):
    lines = [f'{{"time": "{time}", "name": "{name}", "value": {value}}}\n' for time, name, value in READINGS]
    flags = ["--measure", "name", "--value", "value", "--exclude", "co", "--out", tmp_path]
    assert driftnest("run", *save(tmp_path, "".join([*lines, lines[0].replace("no2", "co")])), *flags) == 0
    assert [each["records"] for each in output(tmp_path, "assignments")] == [
        [2 * at, 2 * at + 1] for at in range(12)
    ]
    assert "Records passed over: 1" in capsys.readouterr().out


def test_series_that_follow_one_another_are_told_apart_though_their_times_differ(tmp_path):
    rows = [(time, name, 1.5) for name in "ab" for time in hours(9, f"2015-01-01T00:0{ord(name) % 9}")]
    with pytest.raises(DriftnestError, match="--key Messort"):
        read(tmp_path, table("time,Messort,x", rows))


def test_readings_that_a_repeat_replaces_are_counted(tmp_path):
    found = read(tmp_path, table("time,parameter,value", [*READINGS, (TIMES[0], "no2", 9)]))
    assert found.rows == [[9, 50], *JOINED[1:]] and "same key, time and measure: 1" in found.said


def test_epa_s_daily_data_is_its_concentration_for_each_monitor(tmp_path):
    header = "Date,Site ID,POC,Daily Mean PM2.5 Concentration,Daily AQI Value,Percent Complete"
    found = read(tmp_path, table(header, [("01/13/2015", "060010007", poc, 1.5, 9, 100) for poc in (1, 3)]))
    assert (found.rows, found.keys) == ([[1.5]] * 2, [b"060010007/1", b"060010007/3"])


@pytest.mark.parametrize(
    ("header", "row", "key"),
    [
        (
            "State Code,County Code,Site Num,POC,Parameter Name,Date Local,Time Local,Date GMT,Time GMT,"
            "Sample Measurement,MDL",
            "01,003,0010,1,{name},2014-12-31,18:00,2015-01-01,00:00,{value},0.005",
            b"01/003/0010/1",
        ),
        (
            "State Code,County Code,Site Num,POC,Parameter Name,Sample Duration,Date Local,"
            "Arithmetic Mean,AQI",
            "01,003,0010,1,{name},24 HOUR,2015-01-01,{value},30",
            b"01/003/0010/1/24 HOUR",
        ),
        (
            "AirQualityStation,SamplingPoint,AirPollutant,Concentration,DatetimeBegin,DatetimeEnd,Validity",
            "STA-1,SPO-{name},{name},{value},2015-01-01 01:00:00 +01:00,2015-01-01 02:00:00 +01:00,1",
            b"STA-1",
        ),
    ],
)
def test_a_network_s_long_download_is_joined_for_each_monitor(tmp_path, header, row, key):
    text = "\n".join([header, row.format(name="NO2", value=1.5), row.format(name="O3", value=2.5)])
    found = read(tmp_path, text)
    assert (found.features, found.rows, found.times, found.keys) == (
        ["NO2", "O3"],
        [[1.5, 2.5]],
        hours(1),
        [key],
    )


def test_a_buoy_s_two_header_lines_and_its_word_for_no_value(tmp_path):
    head = "#YY  MM DD hh mm WSPD  WVHT\n#yr  mo dy hr mn m/s      m\n"
    found = read(tmp_path, head + "2015 01 01 00 00  5.0    MM\n2015 01 01 01 00  4.0   1.3\n")
    assert (found.features, found.times, found.rows) == (["WSPD", "WVHT"], hours(2), [[5, None], [4, 1.3]])


def test_usgs_s_row_of_types_is_no_data(tmp_path):
    found = read(tmp_path, "# made up\nsite_no\tdatetime\tflow\n15s\t20d\t14n\n016\t2015-01-01 00:00\t1.5\n")
    assert (found.times, found.rows, found.rejected) == (hours(1), [[1.5]], {})


def test_a_height_is_a_coordinate_only_beside_others(tmp_path):
    assert read(tmp_path, "Elevation,x\n9.5,1.5\n").features == ["Elevation", "x"]
    assert read(tmp_path, "Elevation,Latitude,x\n9.5,50.5,1.5\n").features == ["x"]


def test_a_zone_s_name_that_changes_when_clocks_go_back_is_no_site(tmp_path):
    clocks = [("00:30", "BST"), ("01:30", "BST"), ("01:00", "GMT"), ("09:00", "GMT")]
    assert (
        len(read(tmp_path, table("time,tz,x", [(f"2015-10-25 {at}", tz, 1.5) for at, tz in clocks])).rows)
        == 4
    )


def test_bytes_of_no_supported_encoding_spoil_only_their_own_row(tmp_path):
    found = read(tmp_path, "µg,b\n1.5,2\n".encode() + b"\x81\x8d,3\n2.5,4\n")
    assert (found.features, found.rejected) == (["µg", "b"], {1: ("bad_value", b"\x81\x8d,3")})
