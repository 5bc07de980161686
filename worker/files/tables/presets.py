"""Publishers' layouts. Each preset knows its own files from their first lines, and is None for any other."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftnest.core.settings import matcher
from driftnest.schemas.settings import FieldSettings
from driftnest.worker.files.tables.sheet import Block, Layout, Sheet, texts_of, trimmed
from driftnest.worker.files.tables.sniffing import split
from driftnest.worker.settings.files import FileSettings


def _long(measure: str, value: str, *time: str, key: tuple[str, ...] = ()) -> dict[str, Any]:
    return {"measure": (measure,), "value": value, "time": time, "key": key}


_MONITOR = ("State Code", "County Code", "Site Num", "POC")  # POC tells apart a site's monitors.
# Layouts that need only field settings. A table is one of these if it has all the columns that they name.
_FIELDS: list[tuple[str, dict[str, Any]]] = [
    ("US EPA", {"key": ("Site ID", "POC"), "features": ("* Concentration",)}),
    ("US EPA", _long("Parameter Name", "Sample Measurement", "Date GMT", "Time GMT", key=_MONITOR)),
    ("US EPA", _long("Parameter Name", "Arithmetic Mean", "Date Local", key=(*_MONITOR, "Sample Duration"))),
    ("EEA", _long("AirPollutant", "Concentration", "DatetimeBegin", key=("AirQualityStation",))),
    ("InfluxDB", _long("_field", "_value", "_time")),
]


def uk_air(lines: list[str], found: Layout) -> Layout | None:
    """Where a pollutant repeats, a title row gives each column's site."""
    if not re.search(r"all data (GMT|UTC)\b(?! ?[-+]\d)", "\n".join(lines[: found.skipped]), re.I):
        return None
    titles = [split(line, found.separator) for line in lines[: found.skipped - 1]]
    sites = [row for row in titles if sum(map(bool, row[1:])) > 1 and row[0] in ("", "Site Name")]
    measured = [name for name in found.names if name.casefold() not in ("", "status", "unit")]
    names, site = [*found.names], ""
    for column in range(1, len(names)) if sites and len(set(measured)) < len(measured) else ():
        site = "".join(sites[0][column : column + 1]) or site
        names[column] = f"{site}: {names[column]}" if site and names[column] else names[column]
    return replace(found, names=names, publisher="UK-AIR", zone=UTC)


def cpcb(lines: list[str], found: Layout) -> Layout | None:
    if "CENTRAL POLLUTION CONTROL BOARD" not in lines[0]:
        return None
    return replace(found, publisher="India's CPCB", zone=ZoneInfo("Asia/Kolkata"))


def toa5(lines: list[str], found: Layout) -> Layout | None:
    """A line about the logger, then the names, the units, and how each value was made."""
    if len(lines) < 4 or split(lines[0], found.separator)[:1] != ["TOA5"]:
        return None
    names, units = (split(line, found.separator) for line in lines[1:3])
    return Layout(names, found.separator, 4, units=units, publisher="Campbell Scientific's TOA5")


def arff(lines: list[str], found: Layout) -> Layout | None:
    """Attributes that list their values are classes or codes."""
    if not (data := [at for at, line in enumerate(lines) if line.strip().lower() == "@data"]):
        return None
    attribute = r"""(?im)^\s*@attribute\s+(?:['"](.*?)['"]|([^\s{]+))\s*(\{?)"""
    listed = re.findall(attribute, "\n".join(lines[: data[0]]))
    classes = tuple(quoted or bare for quoted, bare, nominal in listed if nominal)
    names = [quoted or bare for quoted, bare, _ in listed]
    return Layout(names, ",", data[0] + 1, publisher="ARFF", defaults={"exclude": classes})


def ndbc(lines: list[str], found: Layout) -> Layout | None:
    """The names and then the units, each after a '#'."""
    if not re.match(r"#YY +MM +DD +hh", lines[0]):
        return None
    names, units = (split(line[1:], " ") for line in [*lines, ""][:2])
    return Layout(names, " ", 2, units=units, publisher="NDBC", zone=UTC, defaults={"missing": ("MM",)})


def by_columns(lines: list[str], found: Layout) -> Layout | None:
    for publisher, defaults in _FIELDS:
        named = (name for each in defaults.values() for name in ([each] if isinstance(each, str) else each))
        if all(any(map(matcher([name]).fullmatch, found.names)) for name in named):
            return replace(found, publisher=publisher, defaults=defaults)
    return None


def usgs(lines: list[str], found: Layout) -> Layout | None:
    """Under the header is a row of widths and types."""
    types = [at for at, line in enumerate(lines) if re.fullmatch(r"(\d+[sdn]\t)+\d+[sdn]", line)]
    return Layout(split(lines[types[0] - 1], "\t"), "\t", types[0] + 1, publisher="USGS") if types else None


PRESETS = (uk_air, cpcb, usgs, toa5, arff, ndbc, by_columns)


def with_defaults(fields: FieldSettings, layout: Layout, files: FileSettings) -> FieldSettings:
    """What the user has set wins over what a preset would."""
    given = vars(fields) | {"key": fields.key or files.fixed_key, "exclude": fields.features, "missing": ()}
    if "measure" in layout.defaults and not {*layout.names}.isdisjoint(fields.features):
        return fields  # The rows are wanted as points, not as readings.
    unset = {name: value for name, value in layout.defaults.items() if not given[name]}
    unset |= {name: (*getattr(fields, name), *unset.get(name, ())) for name in ("exclude", "missing")}
    return replace(fields, **unset)


class Madrid:
    """A row for each station, pollutant and day. Hour N has its value in HN, which counts if VN is V."""

    HOURS = tuple(f"{hour:02}" for hour in range(1, 25))
    COLUMNS = ("ESTACION", "MAGNITUD", "ANO", "MES", "DIA", *(kind + hour for hour in HOURS for kind in "HV"))
    POLLUTANTS = {
        "1": "SO2",
        "6": "CO",
        "7": "NO",
        "8": "NO2",
        "9": "PM2.5",
        "10": "PM10",
        "12": "NOx",
        "14": "O3",
    }

    def __init__(self, days: Sheet) -> None:
        self._days, self.source, self.bytes_of = days, days.source, days.bytes_of
        names = [*self.COLUMNS[:5], "HORA", "VALOR"]
        fields = {"key": ("ESTACION",), "measure": ("MAGNITUD",), "value": "VALOR", "time": tuple(names[2:6])}
        self.layout = Layout(names, ",", publisher="Madrid's hourly data", defaults=fields)

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        places = [*map(self._days.layout.names.index, self.COLUMNS)]
        for days in self._days.blocks(places):
            station, codes, year, month, day, *hourly = (trimmed(days.cells[place]) for place in places)
            pollutants = [
                self.POLLUTANTS.get(code.lstrip("0"), f"MAGNITUD {code}") for code in texts_of(codes)
            ]
            hours, rows = np.divmod(np.arange(24 * len(days.raw)), len(days.raw))
            values, flags = pa.concat_arrays(hourly[::2]), pa.concat_arrays(hourly[1::2])
            daily = [station, pa.array(pollutants), year, month, day]
            cells = [*(each.take(rows) for each in daily), pa.array(self.HOURS).take(hours)]
            cells.append(pc.if_else(pc.equal(flags, "V"), values, ""))
            block = Block(dict(enumerate(cells)), days.raw[rows], days.problems)
            yield block.take(np.flatnonzero((hours == 0) | ~np.isin(rows, [*days.problems])))
