"""CSV and its kin. Arrow splits the rows; only a block with an odd row is looked at line by line."""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.csv

from driftnest.core.errors import DriftnestError
from driftnest.schemas.columns import Problems, each
from driftnest.schemas.dead_letters import Rejection
from driftnest.schemas.documents import rejection_of
from driftnest.schemas.records import MAX_RECORD_BYTES
from driftnest.worker.files.chunks import objects
from driftnest.worker.files.source import Source
from driftnest.worker.files.tables.presets import PRESETS
from driftnest.worker.files.tables.sheet import Block
from driftnest.worker.files.tables.sniffing import JUDGED_ROWS, sniff_layout, split

MOST_LINES_IN_A_ROW = 100
SAMPLE_LINES, SAMPLE_BYTES = 400, 2**16
_NO_ROW = (b"", b"End")
_SPARE_SPACES = re.compile(rb"^ +| +$|(?<= ) +", re.MULTILINE)
_LEFT_OPEN = rb'(?:(?: *+"(?:[^"]|"")*+" *+|(?! *")[^SEPARATOR]*+)SEPARATOR)*+ *+"(?:[^"]|"")*+'
_TOTALS = re.compile(rb'\W*(grand )?(totals?|sum|mean|average)"?[\t;|,]', re.IGNORECASE)


class Delimited:
    def __init__(self, source: Source) -> None:
        head = [*itertools.islice(itertools.chain.from_iterable(source.lines()), SAMPLE_LINES)]
        count = max(JUDGED_ROWS, sum(size < SAMPLE_BYTES for size in itertools.accumulate(map(len, head))))
        lines = [line[:MAX_RECORD_BYTES].decode(errors="replace") for line in head[:count]]
        found = sniff_layout(lines, source.name)
        self.source, self.layout = (
            source,
            next(filter(None, (preset(lines, found) for preset in PRESETS)), found),
        )
        self.names, self.separator, self._mark = (
            self.layout.names,
            self.layout.separator,
            self.layout.separator.encode(),
        )
        self._padding = b' \t"' + self._mark
        self._left_open = re.compile(_LEFT_OPEN.replace(b"SEPARATOR", re.escape(self._mark)))
        self._nothing = self._mark.join([b'""'] * len(self.names))

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        filled = ([row for row in rows if row.strip(self._padding) not in _NO_ROW] for rows in self._rows())
        before: list[bytes] = []
        for rows, later in itertools.pairwise(itertools.chain(filter(None, filled), [[]])):
            block = self._parse(rows, columns)
            if not later and _TOTALS.match(rows[-1]) and not any(map(_TOTALS.match, before + rows[:-1])):
                message = "The row holds totals, not a point. Remove it."
                block.problems[len(rows) - 1] = Rejection("wrong_shape", message)
            yield block
            before = rows

    def bytes_of(self, block: Block, row: int) -> bytes:
        """A second header in another order would make every later row a misreading, so it is refused."""
        text = block.raw[row][:MAX_RECORD_BYTES].decode(errors="replace").replace("\n", " ")
        cells = split(text, self.separator)
        if cells != self.names and sorted(cells) == sorted(self.names):
            raise DriftnestError(
                f"{self.source.name} has a second header, with its columns in another order. "
                "Give the parts as separate files, which line up by name."
            )
        was_recoded = self.source.encoding == "windows-1252"
        return block.raw[row].decode().encode("windows-1252", "replace") if was_recoded else block.raw[row]

    def _rows(self) -> Iterator[list[bytes]]:
        """The rows after the header, a block at a time."""
        skip, held = self.layout.skipped, list[bytes]()
        for lines in self.source.lines(blocks=min(8, 1 + len(self.names) // 128)):
            lines, skip = held + lines[skip:], max(0, skip - len(lines))
            rows, held = self._joined(lines, len(lines) - MOST_LINES_IN_A_ROW)
            yield rows
        yield self._joined(held, len(held))[0]

    def _joined(self, lines: list[bytes], horizon: int) -> tuple[list[bytes], list[bytes]]:
        """Join the lines of rows with line breaks in quotes. Hold back from one that opens past `horizon`."""
        if b'"' not in b"".join(lines):
            return lines, []
        rows: list[bytes] = []
        done = 0
        for number, line in enumerate(lines):
            if line.count(b'"') % 2 and number >= done and self._left_open.fullmatch(line):
                rows += lines[done:number]
                if number > horizon:
                    return rows, lines[number:]
                done = number + self._span(lines[number : number + MOST_LINES_IN_A_ROW])
                rows.append(b"\n".join(lines[number:done]))
        return rows + lines[done:], []

    def _parse(self, lines: list[bytes], columns: Sequence[int]) -> Block:
        if max(map(len, lines)) <= MAX_RECORD_BYTES and not self._left_open.fullmatch(lines[-1]):
            with contextlib.suppress(pa.ArrowInvalid):
                if len((cells := self._split(lines, columns))[columns[0]]) == len(lines):
                    return Block(cells, objects(lines), {})
        problems: Problems = {}
        rows = each(self._regular, lines, problems, self._nothing)
        return Block(self._split(rows, columns), objects(lines), problems)

    def _span(self, lines: list[bytes]) -> int:
        """How many lines make the first row. A stray quote never swallows the rows after it."""
        quotes = itertools.accumulate(line.count(b'"') for line in lines)
        count = next((count for count, total in enumerate(quotes, 1) if total % 2 == 0), 1)
        whole = sum(line.count(self._mark) >= len(self.names) - 1 for line in lines[:count])
        if count == 1 or whole > 1:
            return 1
        return count if len(self._cells(b"\n".join(lines[:count])) or ()) == len(self.names) else 1

    def _regular(self, line: bytes) -> bytes:
        """The row as Arrow will take it, or a Rejection."""
        width = len(self.names)
        if refusal := rejection_of(line):
            raise refusal
        if b'"' not in line and self._squeezed(line).count(self._mark) == width - 1:
            return line
        cells = self._cells(line)
        if cells is None:
            raise Rejection("wrong_shape", "The row has a quote that is not closed. Mend it in the file.")
        if len(cells) not in (width, self.layout.header_width) or any(cells[width:]):
            raise Rejection(
                "wrong_length",
                f"The row has {len(cells)} cells, but the header has {self.layout.header_width or width}. "
                f"Mend it in the file; a cell that holds {self.separator!r} needs quotes.",
            )
        quoted = ('"' + cell.replace('"', '""') + '"' for cell in [*cells, *[""] * width][:width])
        return self.separator.join(quoted).encode("latin-1")

    def _cells(self, row: bytes) -> list[str] | None:
        """Latin-1 carries each byte through unchanged."""
        text = io.StringIO(row.decode("latin-1").strip(" "))
        try:
            return next(csv.reader(text, delimiter=self.separator, skipinitialspace=True, strict=True))
        except csv.Error:
            return None

    def _squeezed(self, text: bytes) -> bytes:
        """Where spaces part the cells, several count as one."""
        return _SPARE_SPACES.sub(b"", text) if self.separator == " " else text

    def _split(self, rows: list[bytes], columns: Sequence[int]) -> dict[int, pa.Array]:
        data = self._squeezed(b"\n".join([*rows, b""]))
        wanted = [*map(str, columns)]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=[*map(str, range(len(self.names)))], use_threads=False, block_size=len(data) + 1
            ),
            pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(wanted, pa.string()), include_columns=wanted
            ),
        )
        return {column: cells.combine_chunks() for column, cells in zip(columns, table.columns, strict=True)}
