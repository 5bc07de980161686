"""Files in the forms that monitoring networks publish. The values are made up."""

import pytest

from driftnest.core.errors import DriftnestError
from tests.files.reading import driftnest, output, read, save

PM10 = "PM<sub>10</sub> particulate matter (Hourly measured)"
AURN = f"""Data supplied by AEA on 2/2/2016
All Data GMT hour ending
Status: R =Ratified P=Provisional,P*=As supplied
,,Seatown,,,,,
Date,time,"{PM10}",status,unit,"Ozone",status,unit
\x20
01-07-2015,23:00,,,,60.5,R,ugm-3
01-07-2015,24:00,,,,,,
02-07-2015,01:00,11.250,P*,ugm-3 (TEOM FDMS),58,R,ugm-3
"""
SELECTOR = """Hourly measurement data supplied by UK-air on 01/03/2025
All Data GMT hour ending
Status: V=Verified P=Provisionaly Verified N=Not Verified S=Suspect
Site Name,,"Hill Road",,,,"Quay",
Latitude,,56.4,,,,57.1,
Longitude,,-2.9,,,,-2.1,
Agglomeration,,#N/A,,,,#N/A,
Date,Time,"Ozone",Status,"Nitric oxide",Status,"Ozone",Status
2024-12-31,23:00:00,No data,V ugm-3,1.5,V ugm-3,40,P ugm-3
2024-12-31,24:00:00,51.2,V ugm-3,2.5,V ugm-3,No data,


End
"""
BEIJING = """"No","year","month","day","hour","PM2.5","wd","WSPM","station"\r
1,2013,3,1,22,4,"E",0.5,"Hill"\r
2,2013,3,1,23,NA,NA,1,"Hill"\r
3,2013,3,2,0,6.5,"NW",2,"Hill"\r
"""
ITALIAN = """Date;Time;CO(GT);PT08.S1(CO);T;;
10/03/2004;23.00.00;2,6;1360;-200,0;;
11/03/2004;00.00.00;-200;1292;13,3;;
;;;;;;
"""


def test_a_uk_air_site_file_keeps_every_hour_under_readable_names(tmp_path):
    table = read(tmp_path, AURN)
    assert table.features == ["PM10 particulate matter", "Ozone"]
    assert table.times == ["2015-07-01T23:00:00Z", "2015-07-02T00:00:00Z", "2015-07-02T01:00:00Z"]
    assert table.rows == [[None, 60.5], [None, None], [11.25, 58]]


def test_the_zone_that_a_title_states_wins_over_the_setting(tmp_path):
    table = read(tmp_path, AURN, timezone="Europe/London")
    assert table.times[0] == "2015-07-01T23:00:00Z"
    assert "UTC, as the file states" in table.said


@pytest.mark.parametrize(
    "name", [PM10, "PM10 particulate matter (Hourly measured)", "PM10 particulate matter"]
)
def test_a_feature_is_found_as_published_or_as_printed(tmp_path, name):
    table = read(tmp_path, AURN, features=("Ozone", name))
    assert (table.features, table.rows[2]) == (["Ozone", "PM10 particulate matter"], [58, 11.25])


@pytest.mark.parametrize(
    "settings", [{"features": ("Ozon",)}, {"exclude": ("Ozon",)}, {"rename": {"Ozon": "x"}}]
)
def test_a_misspelt_name_lists_the_near_matches(tmp_path, settings):
    with pytest.raises(DriftnestError, match="Did you mean 'Ozone'"):
        read(tmp_path, AURN, **settings)


def test_several_sites_in_one_export_are_told_apart(tmp_path):
    table = read(tmp_path, SELECTOR)
    assert table.features == ["Hill Road: Ozone", "Hill Road: Nitric oxide", "Quay: Ozone"]
    assert table.rows == [[None, 1.5, 40], [51.2, 2.5, None]]
    assert (table.times[1], table.rejected) == ("2025-01-01T00:00:00Z", {})


@pytest.mark.parametrize("time", [(), ("year", "month", "day", "hour"), ("hour", "day", "month", "year")])
def test_a_row_counter_and_the_parts_of_a_date_are_not_features(tmp_path, time):
    table = read(tmp_path, BEIJING, time=time, key=("station",))
    assert (table.features, table.keys) == (["PM2.5", "WSPM"], [b"Hill"] * 3)
    assert table.times == ["2013-03-01T22:00:00Z", "2013-03-01T23:00:00Z", "2013-03-02T00:00:00Z"]


def test_nitric_oxide_is_not_taken_for_a_row_number(tmp_path):
    assert read(tmp_path, "NO,NO2\n3,4\n9,8\n2,7\n").features == ["NO", "NO2"]


def test_decimal_commas_dotted_hours_and_a_number_for_no_value(tmp_path):
    table = read(tmp_path, ITALIAN, missing=("-200",))
    assert table.rows == [[2.6, 1360, None], [None, 1292, 13.3]]
    assert table.times == ["2004-03-10T23:00:00Z", "2004-03-11T00:00:00Z"]


def test_a_stand_in_is_no_value_from_the_first_row_and_missing_may_name_it(tmp_path):
    text = "a,b\n-200,1.5\n3,2\n-200,4\n"
    assert driftnest("run", *save(tmp_path, text), "--out", tmp_path) == 0
    assert [each.get("missing") for each in output(tmp_path, "assignments")] == [1, None, 1]
    assert read(tmp_path, text, missing=("-200",)).rows == [[None, 1.5], [3, 2], [None, 4]]
