"""The units that a table states: in a row under its header, or in columns called `unit`."""

import re
from collections.abc import Iterable, Sequence

from driftnest.worker.files.tables.sheet import Block, Layout, texts_of, trimmed

_UNIT_COLUMN = re.compile(r"(.*: )?units?( of measure)?", re.I)  # UK-AIR's may be named after their site
_BRACKETS = re.compile(r"[\[(](.*)[\])]")
_METHOD = re.compile(r" \(.*\)$")  # as in "ugm-3 (TEOM FDMS)"
_SPELLINGS = {"ugm-3": "µg/m³", "mgm-3": "mg/m³", "-": ""}


def column_units(layout: Layout, first: Block, features: Sequence[int]) -> dict[int, str]:
    """By column. A column of units belongs to the feature before it."""
    units = {column: _plain([unit]) for column, unit in enumerate(layout.units) if column in features}
    ordered = sorted(features)
    for feature, following in zip(ordered, [*ordered[1:], len(layout.names)], strict=False):
        beside = _unit_columns(layout, range(feature + 1, min(following, feature + 3)))
        if beside:
            units[feature] = _plain(texts_of(trimmed(first.cells[beside[0]]).unique()))
    return units


def measure_units(layout: Layout, first: Block, measures: Iterable[str]) -> dict[str, str]:
    """Of a long table, whose first block's rows have these measures."""
    stated: dict[str, set[str]] = {}
    for column in _unit_columns(layout, range(len(layout.names)))[:1]:
        for measure, unit in zip(measures, texts_of(trimmed(first.cells[column])), strict=True):
            stated.setdefault(measure, set()).add(unit)
    return {measure: _plain(units) for measure, units in stated.items()}


def _unit_columns(layout: Layout, columns: range) -> list[int]:
    return [column for column in columns if _UNIT_COLUMN.fullmatch(layout.names[column])]


def _plain(stated: Iterable[str]) -> str:
    """Empty unless they agree."""
    bare = (found[1] if (found := _BRACKETS.fullmatch(each)) else _METHOD.sub("", each) for each in stated)
    units = {_SPELLINGS.get(each, each) for each in bare} - {""}
    return units.pop() if len(units) == 1 else ""
