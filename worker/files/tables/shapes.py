"""Whether a table's rows are points, readings, or several sites' rows. Where that is open, it stops."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from shlex import quote

import numpy as np

from driftnest.core.compiled import I64
from driftnest.core.errors import DriftnestError
from driftnest.core.interface.batch import NO_TIME
from driftnest.schemas.roles import folded, is_site, reading_among
from driftnest.schemas.settings import FieldSettings
from driftnest.schemas.times import DAY
from driftnest.worker.files.merging import runs_backwards
from driftnest.worker.files.tables.long import LongTable
from driftnest.worker.files.tables.presets import Madrid
from driftnest.worker.files.tables.sheet import Block, Sheet, texts_of, trimmed
from driftnest.worker.files.tables.table import Table
from driftnest.worker.settings.files import FileSettings

_HOUR = re.compile(r"(h|hr|hour)?([01]?\d|2[0-4])(h|:00)?")


def open_table(sheet: Sheet, fields: FieldSettings, files: FileSettings) -> Table | LongTable:
    if set(Madrid.COLUMNS) <= set(sheet.layout.names):
        sheet = Madrid(sheet)
    table = Table(sheet, fields, files)
    if not table.schema.measure and (pair := _measure_and_value(table)):
        table = Table(sheet, dataclasses.replace(fields, measure=pair[:1], value=pair[1]), files)
    names, timed = table.header.names, bool(table.schema.time.columns)
    if timed and not fields.features and sum(bool(_HOUR.fullmatch(folded(name))) for name in names) == 24:
        raise DriftnestError(
            f"{sheet.source.name} has a column for each hour of the day. Give each hour a row, "
            "or make each day one point by naming the columns with --features."
        )
    if table.schema.measure and not (timed and table.features):
        raise DriftnestError(f"The readings of {sheet.source.name} have no time or no value. Name it.")
    times = table.first_times()
    table.newest_first = files.order != "given" and runs_backwards(times)  # Drifts would be told backwards.
    if not table.schema.key or table.schema.measure:
        _refuse_pooling(table, -times if table.newest_first else times)
    del table.first  # Thousands of files may be open at once.
    return LongTable(table, files.rename) if table.schema.measure else table


def _measure_and_value(table: Table) -> tuple[str, str] | None:
    """The columns of a long table, by their names. With other numbers beside them, it might not be one."""
    header, schema = table.header, table.schema
    free = {folded(name): name for at, name in enumerate(header.names) if at not in schema.taken}
    pair = reading_among(free)
    if not pair or not schema.time.columns or header.find(pair[0]) in schema.features:
        return None
    if any(header.find(name) is not None for name in table.fields.features):
        return None
    if len(schema.features) > 1:
        raise DriftnestError(
            f"Each row of {header.file_name} may be one reading, but there are other numbers too. If it is, "
            f"give --measure {quote(pair[0])} --value {quote(pair[1])}. If not, name the --features."
        )
    return pair


def _refuse_pooling(table: Table, times: I64) -> None:
    names, timed = table.header.names, bool(table.schema.time.columns)
    if (column := next(_site_columns(table, times), None)) is None:
        return
    if not timed:
        table.notes.append(f"Rows with different {names[column]} share one model. --key gives each its own.")
        return
    name, is_clear = quote(names[column]), is_site(names[column]) or table.schema.measure
    raise DriftnestError(
        f"{table.source.name} holds several sites or series, told apart by column {names[column]!r}. Give "
        f"--key {name} for a model each, --where {name}=VALUE for one, or --exclude {name} to pool them."
        + ("" if is_clear else f" If it names what was measured, give --measure {name} and --value.")
    )


def _site_columns(table: Table, times: I64) -> Iterator[int]:
    """Columns that show several sites in the first block, which has these times, or by their names."""
    schema, names, first = table.schema, table.header.names, table.first
    named = {*map(table.header.find, table.fields.features), *(table.features if schema.measure else ())}
    spare = sorted(first.cells.keys() - schema.taken - named, key=lambda at: (not is_site(names[at]), at))
    # One tells apart the rows that share a time.
    moments = _groups(first, [*schema.key, *schema.measure], np.unique(times, return_inverse=True)[1])
    if (sizes := np.bincount(moments)).mean() >= 1.5 and len(sizes) >= 10 and schema.time.columns:
        few = (at for at in spare if len(first.cells[at].unique()) <= 2 * sizes.max())
        yield from (at for at in few if np.bincount(_groups(first, [at], moments)).mean() < 1.02)
    # Or it changes just where the times start again. When clocks go back, they fall by less than an hour.
    restarts = -np.diff(times) >= min(DAY // 24, np.ptp(times) // 4 + 1)
    if not schema.measure and restarts.any() and NO_TIME not in times:
        labels = (at for at in spare if at not in table.features)
        yield from (at for at in labels if np.array_equal(np.diff(_groups(first, [at])) != 0, restarts))
    # In a long table, each measure may have a sensor of its own.
    sites = [
        at for at in spare if is_site(names[at]) and not (schema.measure and "sensor" in folded(names[at]))
    ]
    seen = {column: Counter[str]() for column in sites}
    for block in table.blocks(sites) if sites and not schema.key else ():
        for column, counts in seen.items():
            values, rows = trimmed(block.cells[column]).value_counts().flatten()
            counts.update(dict(zip(texts_of(values), rows.to_pylist(), strict=True)))
            del counts[""], counts[table.header.published[column]]  # The header may come again.
            if counts.total() - max(counts.values(), default=0) > 1:  # One stray row is no site.
                yield column


def _groups(block: Block, columns: Sequence[int], within: I64 | int = 0) -> I64:
    """A number for each row, shared by those of one group that have the same cells in these columns."""
    groups = np.zeros(len(block.raw), np.int64) + within
    for column in columns:
        codes = block.cells[column].dictionary_encode("encode").indices.to_numpy()
        groups = np.unique(groups * len(groups) + codes, return_inverse=True)[1]
    return groups
