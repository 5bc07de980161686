"""The units that tables state, which the report shows."""

from itertools import cycle

import pytest

from driftnest.schemas.settings import FieldSettings
from driftnest.worker.files.inputs import InputFiles
from driftnest.worker.settings.files import FileSettings

HOURS = [f"2024-03-01 {hour:02}:00" for hour in range(12)]


def units_of(folder, *tables, **fields):
    paths = [folder / f"{number}.csv" for number in range(len(tables))]
    for path, (head, rows) in zip(paths, tables, strict=True):
        path.write_text("\n".join([head, *(f"{hour},{row}" for hour, row in zip(HOURS, cycle(rows)))]))
    with InputFiles(
        FileSettings(files=tuple(paths), fixed_key=tuple(map(str, paths))), FieldSettings(**fields)
    ) as inputs:
        return inputs.units


@pytest.mark.parametrize(
    ("head", "rows", "units"),
    [
        ("time,NO2,wind,count\n,[ppb],m/s,-", ["1.5,2.5,3.5"], {"NO2": "ppb", "wind": "m/s"}),
        (
            "time,PM10,status,unit,temp,CO,status,unit",
            ["1.5,R,ugm-3 (FDMS),2.5,3.5,R,mgm-3", ",,,2.5,3.5,R,mgm-3"],
            {"PM10": "µg/m³", "CO": "mg/m³"},
        ),
        ("time,NO2,unit", ["1.5,ppb", "2.5,ppm"], {}),
        ("time,NO2,wind", ["1.5,2.5"], {}),
    ],
)
def test_a_row_or_a_column_states_them(tmp_path, head, rows, units):
    assert units_of(tmp_path, (head, rows)) == units


def test_each_measure_of_a_long_table_has_its_own(tmp_path):
    table = "time,what,value,units", ["NO2,1.5,ppb", "wind,2.5,m/s"]
    assert units_of(tmp_path, table, measure=("what",), value="value") == {"NO2": "ppb", "wind": "m/s"}


def test_files_that_disagree_state_none(tmp_path):
    tables = [(f"time,NO2,wind\n,{unit},m/s", ["1.5,2.5"]) for unit in ("ppb", "ppm")]
    assert units_of(tmp_path, *tables) == {"wind": "m/s"}
