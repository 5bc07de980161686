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
