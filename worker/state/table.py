"""The state table on this worker's disk. It holds only what Kafka has committed, and can be thrown away."""

import fcntl
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import faust
from rocksdict import Rdict, WriteBatch

from driftnest.core.errors import DriftnestError
from driftnest.worker.state.snapshots import Entries

# Faust's defaults allow each partition 2 GB of cache and 192 MB of write buffers.
STORE_OPTIONS = {"block_cache_size": 2**20, "write_buffer_size": 2**23, "max_open_files": 64}
_CHANGELOG_ID = b"\0changelog"


class DiskError(Exception):
    """RocksDB could not read or write."""


class Shelf:
    """One partition of the Faust table.

    Setting a key of the table itself would write to disk at once, and to the changelog outside the
    transaction. So entries go to the changelog first, and come here once they are committed.
    """

    def __init__(self, table: faust.Table, partition: int) -> None:
        self._store, self._partition = table.data, partition

    def read(self, key: bytes) -> bytes | None:
        with self._database() as database:
            return database.get(key)

    def keys(self) -> Iterable[bytes]:
        with self._database() as database:
            return list(database.keys())  # type: ignore[arg-type]

    def position(self, changelog_id: str) -> int:
        """The first offset of this changelog that may hold news."""
        if self.read(_CHANGELOG_ID) != changelog_id.encode():
            return 0
        return int(self.read(self._store.offset_key) or 0)

    def write(self, entries: Entries, changelog_id: str, position: int) -> None:
        marks = {_CHANGELOG_ID: changelog_id.encode(), self._store.offset_key: b"%d" % position}
        batch = WriteBatch(raw_mode=True)
        for key, value in (entries | marks).items():
            if value is None:
                batch.delete(key)
            else:
                batch.put(key, value)
        with self._database() as database:
            database.write(batch)

    def close(self) -> None:
        with suppress(Exception):  # It may not be open, or may fail its last flush.
            self._store._dbs.pop(self._partition).close()

    def wipe(self) -> None:
        self.close()
        shutil.rmtree(self._store.partition_path(self._partition), ignore_errors=True)

    @contextmanager
    def _database(self) -> Iterator[Rdict]:
        try:
            yield self._store._db_for_partition(self._partition)
        except Exception as error:  # rocksdict raises nothing narrower
            raise DiskError(error) from None


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keep other workers out of a data folder."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / "lock").open("w")
    except OSError as error:
        raise DriftnestError(
            f"data-dir {folder} cannot be written ({error.strerror}). Give a writable folder with free space."
        ) from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise DriftnestError(
                f"Another worker is using data-dir {folder}. Give each worker a folder of its own."
            ) from None
        yield
