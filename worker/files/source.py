"""The bytes of a file or a pipe, unzipped, which can be read from the start more than once."""

import codecs
import contextlib
import gzip
import io
import os
import stat
import sys
import tempfile
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from driftnest.core.errors import DriftnestError

BLOCK_BYTES = 2**20
MAX_LINE_BYTES = 32 * 2**20  # a record at its limit, with every byte escaped, fits


class Source:
    """A pipe is copied to a temporary file only as far as it is read before `last_pass` is set."""

    def __init__(self, path: Path, resources: contextlib.ExitStack, among: int = 1) -> None:
        """`among` files may be read side by side, so each takes a smaller block."""
        self._block_bytes = BLOCK_BYTES // min(16, 1 + among // 8)
        self.path, self.name = path, "standard input" if str(path) == "-" else str(path)
        try:
            self.status = os.fstat(sys.stdin.fileno()) if str(path) == "-" else path.stat()
        except OSError as error:
            raise DriftnestError(f"{path} cannot be read ({error.strerror}). Check the path.") from None
        if stat.S_ISDIR(self.status.st_mode):
            raise DriftnestError(f"{path} is a folder. Name the files in it, such as {path / '*.csv'}.")
        self.position = 0  # in the bytes as stored, on the latest pass
        self.last_pass = False
        self.encoding = "utf-8"  # of the text, which `lines` gives in UTF-8
        self._pipe: IO[bytes] | None = None
        if str(path) == "-" or not stat.S_ISREG(self.status.st_mode):
            self._pipe = sys.stdin.buffer if str(path) == "-" else resources.enter_context(path.open("rb"))
            self._copy: IO[bytes] = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self.size = None if self._pipe else self.status.st_size

    def head(self, size: int) -> bytes:
        with self._unzipped() as stream:
            return stream.read(size)

    def detect_encoding(self) -> None:
        with self._unzipped() as stream:
            sample = stream.read(2**14) + stream.readline(BLOCK_BYTES)
        if "\ufffd" in sample.decode(errors="replace"):
            from bs4.dammit import UnicodeDammit  # takes 0.3 s, which UTF-8 is spared

            if len(sample) % 2:  # UTF-16 ends a line with two bytes.
                sample = sample.removesuffix(b"\n")
            found = UnicodeDammit(sample, user_encodings=["windows-1252"]).original_encoding
            self.encoding = found if found in ("utf-16le", "utf-16be", "windows-1252") else "utf-8"

    def substitute(self, text: bytes) -> None:
        """From now on, these bytes are read in place of those that are stored."""
        self._pipe, self._copy, self.size = io.BytesIO(), io.BytesIO(text), len(text)

    def lines(self, blocks: int = 1) -> Iterator[list[bytes]]:
        """Whole lines without their ends, from so many blocks at a time. An endless one is cut."""
        with self._unzipped() as stream:
            if self.encoding != "utf-8":
                stream = codecs.EncodedFile(stream, "utf-8", self.encoding, "replace")
            rest, cut = stream.read(len(BOM_UTF8)).removeprefix(BOM_UTF8), False
            while block := stream.read(blocks * self._block_bytes):
                block += stream.read(1) if block.endswith(b"\r") else b""
                lines = (rest + block).splitlines()
                if cut:
                    lines[0] = lines[0][:MAX_LINE_BYTES]
                rest = b"" if block.endswith((b"\n", b"\r")) else lines.pop()[:MAX_LINE_BYTES]
                cut = len(rest) == MAX_LINE_BYTES
                if lines:
                    yield lines
            if rest:
                yield rest.splitlines()

    @contextlib.contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """The whole file as stored, for a format that is read from its end."""
        while self._pipe and (block := self._pipe.read(BLOCK_BYTES)):
            self._copy.seek(0, os.SEEK_END)
            self._copy.write(block)
        with contextlib.nullcontext(self._copy) if self._pipe else self.path.open("rb") as file:
            yield file

    def read_at(self, position: int, size: int) -> bytes:
        """Stored bytes. No file stays open, so that thousands can be merged."""
        with contextlib.nullcontext(self._copy) if self._pipe else self.path.open("rb") as file:
            file.seek(position)
            data = file.read(size)
            if self._pipe and not data:
                data = self._pipe.read(size)
                if not self.last_pass:
                    file.write(data)
        self.position = position + len(data)
        return data

    @contextlib.contextmanager
    def _unzipped(self) -> Iterator[Any]:
        stream = io.BufferedReader(_Pass(self), 2**16)
        try:
            yield gzip.open(stream) if stream.peek(2).startswith(b"\x1f\x8b") else stream  # noqa: SIM115
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise DriftnestError(f"{self.name} is a damaged gzip file ({error}). Fetch it again.") from None


class _Pass(io.RawIOBase):
    """One reading of a source from its start."""

    def __init__(self, source: Source) -> None:
        self._source, self._position = source, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._source.read_at(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
