"""Keeps the models of a process within a memory budget. Those that do not fit wait in a scratch file."""

import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from cramjam import lz4

from driftnest.core.errors import DriftnestError
from driftnest.worker.settings.memory import MemorySettings

FREED_AT_ONCE = 0.02  # of the budget, so that choosing what leaves costs little for each model


class Holder(Protocol):
    held_bytes: int

    def evict(self, size: int) -> None:
        """Move models of about this many bytes out of memory, but never the one in use."""


class MemoryBudget:
    """Shared by all partitions. The one that holds the most gives way."""

    def __init__(self) -> None:
        self._holders = weakref.WeakSet[Holder]()
        self.configure(MemorySettings(), None)

    def configure(self, settings: MemorySettings, folder: Path | None) -> None:
        """Scratch files go in `folder`, or in the system's temporary one."""
        self.limit, self.folder = settings.model_memory * 10**6, folder

    def enforce(self, grown: Holder) -> None:
        self._holders.add(grown)
        excess = sum(each.held_bytes for each in self._holders) - self.limit
        if excess > 0:
            excess += int(FREED_AT_ONCE * self.limit)
            for holder in sorted(self._holders, key=lambda each: -each.held_bytes):
                before = holder.held_bytes
                holder.evict(excess)
                if (excess := excess - before + holder.held_bytes) <= 0:
                    break


BUDGET = MemoryBudget()


class ScratchFile:
    """Bytes by number, compressed, in a file that has no name and so ends with the process."""

    def __init__(self) -> None:
        with _explained():
            self._file = tempfile.TemporaryFile(dir=BUDGET.folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._extents: dict[int, tuple[int, int, int]] = {}  # each number's start, room and length
        self._end = 0

    def write(self, number: int, data: bytes) -> None:
        """In place if there is room. Room is a power of two, so what is outgrown wastes under half."""
        packed = lz4.compress_block(data)
        start, room, _ = self._extents.get(number, (0, 0, 0))
        if len(packed) > room:
            start, room = self._end, 1 << len(packed).bit_length()
            self._end += room
        with _explained():
            self._file.seek(start)
            self._file.write(packed)
            self._file.flush()
        self._extents[number] = start, room, len(packed)

    def read(self, number: int) -> bytes:
        start, _, length = self._extents[number]
        with _explained():
            return bytes(lz4.decompress_block(os.pread(self._file.fileno(), length, start)))


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DriftnestError(
            "The models take more than model-memory, and the rest cannot be kept in "
            f"{BUDGET.folder or tempfile.gettempdir()} ({error}). "
            "Free some space there, or raise model-memory."
        ) from None
