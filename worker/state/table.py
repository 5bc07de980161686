"""The state table on this worker's disk. It is a copy: checked before use, and rebuilt when it fails."""

import fcntl
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import faust
from rocksdict import Rdict, WriteBatch

from driftnest.core.errors import DriftnestError
from driftnest.worker.pipeline.model_store import Changes
from driftnest.worker.runtime.hooks.store import OFFSET_KEY, close_database, delete_database, open_database
from driftnest.worker.state.snapshots import Entries

BUFFER_BYTES = 2**24
_CHANGELOG_ID = b"\0changelog"


class DiskError(Exception):
    """RocksDB could not read or write."""


class PartitionStore:
    """One partition of the Faust table.

    Setting a key of the table itself would write to disk at once, and to the changelog outside the
    transaction. So entries go to the changelog first, and come here once they are committed.
    """

    def __init__(self, table: faust.Table, partition: int) -> None:
        self._table, self._partition = table, partition

    def read(self, key: bytes) -> bytes | None:
        with self._database() as database:
            return database.get(key)

    def keys(self) -> Iterable[bytes]:
        with self._database() as database:
            return list(database.keys())  # type: ignore[arg-type]

    def position(self, changelog_id: str) -> int:
        """The first offset of this changelog that has not been copied to disk."""
        if self.read(_CHANGELOG_ID) != changelog_id.encode():
            return 0
        return int(self.read(OFFSET_KEY) or 0)

    def advance(self, entries: Entries, changelog_id: str, position: int) -> None:
        """Write entries from the changelog, and record that it has been copied up to `position`."""
        self.write(entries | {_CHANGELOG_ID: changelog_id.encode(), OFFSET_KEY: b"%d" % position})

    def write(self, entries: Entries) -> None:
        batch = WriteBatch(raw_mode=True)
        for key, value in entries.items():
            if value is None:
                batch.delete(key)
            else:
                batch.put(key, value)
        with self._database() as database:
            database.write(batch)

    def close(self) -> None:
        close_database(self._table, self._partition)

    def wipe(self) -> None:
        delete_database(self._table, self._partition)

    @contextmanager
    def _database(self) -> Iterator[Rdict]:
        try:
            yield open_database(self._table, self._partition)
        except Exception as error:  # rocksdict raises nothing narrower
            raise DiskError(error) from None


class StagedWrites:
    """A snapshot's entries, buffered until their transaction commits.

    Past BUFFER_BYTES they wait on disk, in place of the old ones. If their transaction then fails, that
    partition of the table no longer matches its checkpoint, and is rebuilt like any damaged one.
    """

    def __init__(self, store: PartitionStore, on_spill: Callable[[], None]) -> None:
        self._store, self._on_spill, self._size = store, on_spill, 0
        self.buffered: Entries = {}
        self._spilled: dict[bytes, None] = {}

    def put(self, key: bytes, value: bytes | None) -> None:
        self.buffered[key] = value
        self._size += len(value or b"")
        if self._size > BUFFER_BYTES:
            self._store.write(self.buffered)
            self._spilled.update(dict.fromkeys(self.buffered))
            self.buffered, self._size = {}, 0
            self._on_spill()

    def entries(self) -> Changes:
        yield from ((key, self._store.read(key)) for key in self._spilled)
        yield from self.buffered.items()


def unwritable_error(folder: Path, cause: object) -> DriftnestError:
    return DriftnestError(
        f"The state cannot be written to data-dir {folder} ({cause}). "
        "Nothing is lost, as Kafka holds it too. Free some space, or give another folder."
    )


@contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """Keep other workers out of a data folder."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / "lock").open("w")
    except OSError as error:
        raise unwritable_error(folder, error.strerror) from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise DriftnestError(
                f"Another worker is using data-dir {folder}. Give each worker a folder of its own."
            ) from None
        yield
