"""Several files as one stream of records."""

import contextlib
import dataclasses
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

from driftnest.core.compiled import I64
from driftnest.core.errors import DriftnestError
from driftnest.core.settings import Period
from driftnest.schemas.documents import Parser, parse_json
from driftnest.schemas.settings import KAFKA_TIME, FieldSettings, PipelineSettings
from driftnest.schemas.times import format_time
from driftnest.worker.files.chunks import Chunk, repeated
from driftnest.worker.files.documents import JsonLines
from driftnest.worker.files.features import AlignedFeatures
from driftnest.worker.files.formats import open_reader
from driftnest.worker.files.interleaving import interleaved_order, reordered
from driftnest.worker.files.merging import Extent, by_time, extent_of
from driftnest.worker.files.names import folded, listing, unknown_name
from driftnest.worker.files.recording import Recording
from driftnest.worker.files.source import Source
from driftnest.worker.files.tables.long import LongTable
from driftnest.worker.files.tables.table import Table
from driftnest.worker.files.terminal import progress_bar
from driftnest.worker.settings.files import FileSettings

Fields = TypeVar("Fields", bound=FieldSettings)


class InputFiles:
    """Infers each file's format, and refuses what cannot be read before any record is given out."""

    def __init__(self, files: FileSettings, fields: FieldSettings, parse: Parser = parse_json) -> None:
        if not files.files:
            raise DriftnestError("No file is given. Name one or more, or - for standard input.")
        if files.fixed_key and fields.key:
            raise DriftnestError("Both key and fixed-key are set. Give one of them.")
        self.settings, self.fields, self.parse = files, fields, parse
        self._notes: list[str] = []
        self._order: I64 | None = None  # of all records, if they are sorted
        with contextlib.ExitStack() as resources:
            self._sources = [Source(path, resources, len(files.files)) for path in files.files]
            self._readers = [open_reader(source, fields, files, parse) for source in self._sources]
            self.title = listing([Path(source.name).name for source in self._sources], 4)
            self._tables = [reader for reader in self._readers if isinstance(reader, Table | LongTable)]
            self._check_names(fields)
            self._aligned = AlignedFeatures(self._tables, fields.features)
            self.features = self._aligned.names  # of its tables
            self.units = self._aligned.units()
            if self._tables and not self.features:
                raise self._no_features()
            self._merged = self._choose_order()
            if isinstance(fields, PipelineSettings) and fields.compare_keys and files.order != "given":
                self._interleave(fields.period)
            self._resources = resources.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def describe(self) -> list[str]:
        """Which features, time and time zone were taken. The lines hold users' text as it is."""
        features = [f"Features ({len(self.features)}): {listing(self.features, 40)}"] if self._tables else []
        backwards = [each.source.name for each in self._readers if getattr(each, "newest_first", False)]
        turned = [f"Read from the end, as the newest comes first: {listing(backwards)}"] * bool(backwards)
        by_file = itertools.chain.from_iterable(reader.describe() for reader in self._readers)
        return [*features, *dict.fromkeys(by_file), *self._aligned.gaps(), *turned, *self._notes]

    def remarks(self) -> list[str]:
        """What only reading every row has shown."""
        count = sum(table.passed_over for table in self._tables)
        lines = [f"Rows passed over: {count:,}"] * bool(count)
        if repeats := sum(table.repeats for table in self._tables if isinstance(table, LongTable)):
            lines.append(f"Readings replaced by a later one of the same key, time and measure: {repeats:,}")
        return lines

    def chunks(self, timed: bool = False, quiet: bool = False) -> Iterator[Chunk]:
        """Every record, with a progress bar on a terminal. A pipe can give them only once."""
        for source in self._sources:
            source.last_pass, source.position = True, 0
        chunks = self._in_file_order(timed)
        sizes = [source.size for source in self._sources]
        with progress_bar(None if None in sizes else sum(filter(None, sizes)), "B", quiet) as reach:
            for chunk in chunks if self._order is None else reordered(chunks, self._order):
                yield chunk
                reach(sum(source.position for source in self._sources))

    @property
    def hides_keys(self) -> bool:
        """Whether some keys are fields of JSON records, which only `timed` chunks bring out."""
        return bool(self.fields.key) and any(type(reader) is JsonLines for reader in self._readers)

    @property
    def has_own_keys(self) -> bool:
        """Whether stations are told apart by `fixed-key`, or by their publisher's layout."""
        by_preset = any(table.fields.key != self.fields.key for table in self._tables)
        return by_preset or len(set(self.settings.fixed_key)) > 1

    def as_sent(self, fields: Fields) -> Fields:
        """The settings for a worker that reads what `replay` sends. A table's rows go as plain Points."""
        if len(self._tables) < len(self._readers):
            return fields
        plain: dict[str, Any] = {each.name: each.default for each in dataclasses.fields(FieldSettings)}
        return dataclasses.replace(
            fields, **{name: plain[name] for name in plain.keys() - {"timezone", "key", "kind"}}
        )

    def partition_count(self) -> int:
        """How many partitions its recordings need."""
        counts = (reader.partition_count() for reader in self._readers if isinstance(reader, Recording))
        return max(counts, default=1)

    def feature_called(self, name: str, setting: str) -> str:
        """The printed name of a table's feature."""
        matches = [each for each in self.features if folded(each) == folded(name)]
        if matches or "*" in name or len(self._tables) < len(self._readers):
            return matches[0] if len(matches) == 1 else name
        raise unknown_name(setting, name, self.features, "the features")

    def reads(self, path: Path) -> bool:
        return path.exists() and any(os.path.samestat(path.stat(), each.status) for each in self._sources)

    def _in_file_order(self, timed: bool) -> Iterator[Chunk]:
        streams = [self._chunks_of(at, timed or self._merged) for at in range(len(self._readers))]
        return by_time(streams) if self._merged else itertools.chain(*streams)

    def _chunks_of(self, at: int, timed: bool) -> Iterator[Chunk]:
        keys, reader = self.settings.fixed_key, self._readers[at]
        for chunk in reader.chunks(timed):
            if isinstance(reader, Table | LongTable):
                chunk = self._aligned.aligned(reader, chunk)
            if keys:
                chunk = dataclasses.replace(
                    chunk, keys=repeated(os.fsencode(keys[at % len(keys)]), len(chunk))
                )
            yield chunk

    def _check_names(self, fields: FieldSettings) -> None:
        """A name that no file has is a mistake, not a feature that is always missing."""
        renamed = self.settings.rename
        named: dict[str, Sequence[str]] = {"rename": [*renamed], "each": [fields.each] if fields.each else []}
        if fields.each and len(self._tables) == len(self._readers):
            raise DriftnestError("each is set, but a table has no lists. Leave it out.")
        if not fields.measure or self._tables:  # Otherwise they name measures, which are no fields.
            named |= {"features": fields.features, "exclude": fields.exclude}
        if not self._tables:  # A table checks these itself.
            stamped = fields.time == (KAFKA_TIME,) and all(
                isinstance(each, Recording) for each in self._readers
            )
            named |= {"time": () if stamped else fields.time, "id": [fields.id] if fields.id else []}
            named |= {
                "where": [*fields.conditions()],
                "measure": fields.measure,
                "value": [fields.value] if fields.value else [],
            }
        if all(type(reader) is JsonLines for reader in self._readers):
            named["key"] = fields.key  # A recording's own keys may serve instead.
        unseen = {
            name
            for name in itertools.chain(*named.values())
            if not any(table.header.matching([name]) for table in self._tables)
        } - {*renamed.values()}
        known = [name for table in self._tables for name in table.header.names]
        for reader in self._readers:
            if unseen and isinstance(reader, JsonLines):
                unseen, seen = reader.unseen(unseen, {*fields.features, *fields.exclude})
                known += sorted(seen)
        for setting, names in named.items():
            for name in unseen.intersection(names) if known else ():
                raise unknown_name(setting, name, [*dict.fromkeys(known)], self.title)

    def _no_features(self) -> DriftnestError:
        table = self._tables[0]
        first = next(table.chunks(timed=False), Chunk(repeated(None, 0)))
        if first.problems is not None and not first.good().any():
            return DriftnestError(f"No row of {table.source.name} can be read. {first.problems[0].message}")
        return DriftnestError(
            f"{table.source.name} has no column of numbers to cluster on. "
            f"It has {listing(table.header.names)}. "
            "Check that the cells hold plain numbers, or name the columns with --features."
        )

    def _choose_order(self) -> bool:
        """Whether to merge the files by time."""
        if len(self._readers) == 1:
            return False
        if self.settings.order == "time":
            return self._merge()
        found = (extent_of(each.name, self._chunks_of(at, True)) for at, each in enumerate(self._sources))
        pairs = [*itertools.combinations(filter(None, found), 2)]
        overlapping = [(one, other) for one, other in pairs if one.overlaps(other)]
        if overlapping and self.settings.order is None:
            self._refuse_shared_keys(overlapping)
            if any(one.keys.isdisjoint(other.keys) for one, other in overlapping):
                return self._merge()
        for one, other in pairs:
            if other.first <= one.last:
                how = "overlaps" if one.overlaps(other) else "ends before the start of"
                self._notes.append(
                    f"{other.name} {how} {one.name}, but follows it. A point that is older than its key's "
                    "latest is labelled but not learned from; --order time merges the files."
                )
                break
        return False

    def _refuse_shared_keys(self, overlapping: Sequence[tuple[Extent, Extent]]) -> None:
        for one, other in overlapping:
            start, end = max(one.first, other.first), min(one.last, other.last)
            if start < end and not one.keys.isdisjoint(other.keys):
                raise DriftnestError(
                    f"{one.name} and {other.name} overlap in time, from {format_time(start)} to "
                    f"{format_time(end)}, and no key tells them apart. If they are different stations, give "
                    "--key COLUMN, or --fixed-key once for each file. To make one stream of them anyway, "
                    "give --order time or --order given."
                )

    def _merge(self) -> bool:
        if len({type(reader) for reader in self._readers}) > 1:
            raise DriftnestError(
                "Tables, JSON Lines and recordings cannot be merged with one another by time. "
                "Give files of one kind, or --order given."
            )
        self._notes.append("The files are merged by time.")
        return True

    def _interleave(self, period: Period) -> None:
        self._order = interleaved_order(self._in_file_order(timed=True), period)
        if self._order is not None:
            self._notes.append("The records are sorted by time, so that their keys can be compared.")
