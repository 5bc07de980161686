"""Times in tables."""

import pytest

from driftnest.core.errors import DriftnestError
from driftnest.worker.files import source
from tests.files.reading import hours, read


def times_in(folder, cells, header="time", **settings):
    text = f"{header}\tx\n" + "".join(f"{cell}\t1.5\n" for cell in cells)
    return read(folder, text, **settings).times


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M",
        "%Y/%m/%d %H:%M:%S.000",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%d.%m.%Y %H.%M",
        "%d/%m/%y %H:%M",
        "%y-%m-%d %H:%M",
        "%d-%b-%y %H:%M",
        "%B %d, %Y %H:%M",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%Y%m%dT%H%M%SZ",
        "%Y%m%d%H",
        "%d/%m/%Y\t%H:%M",
        "%Y%m%d\t%H",
        "%Y-%m-%d 00:00:00\t%H%M",
    ],
)
def test_hours_read_the_same_in_any_spelling(tmp_path, form):
    header = "Date\tTime" if "\t" in form else "Timestamp"
    assert times_in(tmp_path, hours(30, "2015-02-03T00:00", form), header) == hours(30, "2015-02-03T00:00")


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("End Date\tEnd Time", "%d/%m/%Y\t%H:%M"),
        ("Uhrzeit\tDatum", "%H:%M\t%d.%m.%Y"),
        ("Date\tHour ending", "%Y-%m-%d\t%H:%M"),
        ("date\thour\tminute", "%d/%m/%Y\t%H\t%M"),
        ("dteday\tmnth\thr\tmin", "%Y-%m-%d\t%m\t%H\t%M"),
        ("YYYY\tMM\tDD\thh\tmm", "%Y\t%m\t%d\t%H\t%M"),
        ("year\tmonth\tday\tclock", "%Y\t%m\t%d\t%H:%M"),
    ],
)
def test_a_time_spread_over_columns_of_other_names_keeps_its_hours_and_minutes(tmp_path, header, form):
    cells = hours(30, "2015-02-13T00:15", form)
    table = read(tmp_path, f"{header}\tx\n" + "".join(f"{cell}\t1.5\n" for cell in cells))
    assert (table.times, table.features) == (hours(30, "2015-02-13T00:15"), ["x"])


def test_a_daily_table_does_not_take_its_time_from_an_event_of_the_day(tmp_path):
    cells = ["2015-01-01\t08:06", "2015-01-02\t08:05"]
    assert times_in(tmp_path, cells, "date\tsunrise") == ["2015-01-01T00:00:00Z", "2015-01-02T00:00:00Z"]


def test_a_short_name_is_a_part_of_the_time_only_if_its_values_fit(tmp_path):
    rows = [
        f"{time},{1420070400 + 3600 * at},4,{60 + at % 7},{at % 4 * 90},3,9"
        for at, time in enumerate(hours(30))
    ]
    table = read(tmp_path, "\n".join(["time,epoch,dow,HR,DD,min,max", *rows]))
    assert table.features == ["HR", "DD", "min", "max"]


def test_a_time_of_day_kept_as_a_number_has_lost_its_leading_zeros(tmp_path):
    cells = [f"2015-01-01\t{clock}" for clock in (0, 15, 45, 100, 1015)]
    clocks = [time[11:16] for time in times_in(tmp_path, cells, "date\ttime")]
    assert clocks == ["00:00", "00:15", "00:45", "01:00", "10:15"]


@pytest.mark.parametrize(
    ("header", "form"), [("date\ttime", "\t{}-{}"), ("time", " {} - {}"), ("time", " {}-{}")]
)
def test_the_end_of_an_interval_is_not_an_offset_from_utc(tmp_path, header, form):
    cells = ["2015-01-01" + form.format(f"{hour:02}:00", f"{hour + 1:02}:00") for hour in range(24)]
    assert times_in(tmp_path, cells, header) == hours(24)


def test_an_offset_that_equals_the_next_row_s_hour_is_still_an_offset(tmp_path):
    cells = ["2015-01-01 02:00-03:00", "2015-01-01 03:00-03:00"]
    assert times_in(tmp_path, cells) == hours(2, "2015-01-01T05:00")


def test_an_offset_in_the_name_of_a_column_counts(tmp_path):
    assert times_in(tmp_path, ["2014-12-31 19:00"], "Date Time, GMT-05:00", timezone="Asia/Tokyo") == hours(1)


def test_dotted_dates_have_the_day_first_unless_the_file_or_a_flag_says_otherwise(tmp_path):
    assert times_in(tmp_path, ["01.02.2024"]) == ["2024-02-01T00:00:00Z"]
    assert times_in(tmp_path, ["01.02.2024"], dates="month-first") == ["2024-01-02T00:00:00Z"]
    assert times_in(tmp_path, ["01.02.2024", "01.13.2024"])[0] == "2024-01-02T00:00:00Z"


def test_a_month_stands_for_its_first_day(tmp_path):
    assert times_in(tmp_path, ["2015-01"], "date") == hours(1)


@pytest.mark.parametrize(
    "cell",
    [
        "2015-01-01T05:30:00+05:30",
        "31/12/2014 19:00 -0500",
        "2014-12-31 24:00Z",
        "1420070400",
        "1420070400000",
    ],
)
def test_a_time_that_states_its_zone_ignores_the_setting(tmp_path, cell):
    assert times_in(tmp_path, [cell], timezone="Asia/Tokyo") == hours(1)


def test_nanoseconds_keep_their_microseconds(tmp_path):
    assert times_in(tmp_path, ["1420070400000001000"]) == ["2015-01-01T00:00:00.000001Z"]


@pytest.mark.parametrize(("name", "cell"), [("when", "2015-01-01 00:00"), ("ts", "1420070400")])
def test_a_time_under_another_name_is_found(tmp_path, name, cell):
    assert times_in(tmp_path, [cell], name) == hours(1)


def test_the_hour_that_repeats_in_autumn_is_two_hours(tmp_path):
    local = [f"2015-10-25 {clock}" for clock in ("00:00", "01:00", "01:00", "02:00")]
    assert times_in(tmp_path, local, timezone="Europe/London") == hours(4, "2015-10-24T23:00")


def test_dates_that_read_both_ways_are_refused_until_settled(tmp_path):
    dates = ["01/02/2024", "02/02/2024", "03/02/2024"]
    with pytest.raises(DriftnestError, match=r"'01/02/2024'.*--dates day-first"):
        times_in(tmp_path, dates)
    assert times_in(tmp_path, dates, dates="day-first")[0] == "2024-02-01T00:00:00Z"
    assert times_in(tmp_path, dates, dates="month-first")[0] == "2024-01-02T00:00:00Z"


def test_the_date_that_settles_the_order_may_come_late(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 512)
    dates = ["01/01/2024"] * 300 + ["01/02/2024"] * 300 + ["01/13/2024"]
    assert times_in(tmp_path, dates)[300] == "2024-01-02T00:00:00Z"


def test_monthly_dates_are_settled_by_their_even_steps(tmp_path):
    months = [f"01/{month:02}/{year}" for year in (2020, 2021) for month in range(1, 13)]
    assert times_in(tmp_path, months)[1] == "2020-02-01T00:00:00Z"


def test_one_mistyped_date_does_not_turn_the_others(tmp_path):
    cells = [*hours(50, "2015-02-03T00:00", "%d/%m/%Y %H:%M"), "02/13/2015 00:00"]
    assert times_in(tmp_path, cells) == hours(50, "2015-02-03T00:00")


def test_spreadsheet_days_are_never_taken_for_seconds_in_silence(tmp_path):
    assert times_in(tmp_path, ["42005.25"], "date") == ["2015-01-01T06:00:00Z"]
    assert times_in(tmp_path, ["42005\t06:00"], "date\ttime") == ["2015-01-01T06:00:00Z"]
    with pytest.raises(DriftnestError, match="--dates spreadsheet or --dates epoch"):
        times_in(tmp_path, ["42005.25"])
    assert times_in(tmp_path, ["42005.25"], dates="epoch") == ["1970-01-01T11:40:05.250000Z"]


def test_a_time_of_day_without_a_date_is_refused_or_left_out(tmp_path):
    with pytest.raises(DriftnestError, match="is not a date and time"):
        times_in(tmp_path, ["12:00", "13:00"])
    assert times_in(tmp_path, ["12:00", "13:00"], exclude=("time",)) == [None, None]


def test_a_format_never_turns_a_date_that_does_not_exist_into_another(tmp_path):
    cells = ["2015~02~27", "2015~02~28", "2015~02~31"]
    assert times_in(tmp_path, cells, time_format="%Y~%m~%d") == hours(25, "2015-02-27")[::24]
    assert times_in(tmp_path, cells[:2], time_format="%Y~%m~%d") == hours(25, "2015-02-27")[::24]
