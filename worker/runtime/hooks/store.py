"""Direct access to the RocksDB databases behind a Faust table, which has one for each partition."""

import shutil
from contextlib import suppress

import faust
from faust.stores.rocksdb import RocksDBOptions, Store
from rocksdict import DBCompressionType, Options, Rdict

OFFSET_KEY: bytes = Store.offset_key  # where Faust keeps a database's position in the changelog


class _Options(RocksDBOptions):
    """For large values that are compressed already and seldom read. Faust's allow each partition 2 GB."""

    block_cache_size, write_buffer_size, max_open_files = 2**20, 2**21, 64

    def as_options(self) -> Options:
        options = super().as_options()
        options.set_compression_type(DBCompressionType.none())
        options.set_enable_blob_files(True)  # so that compaction does not copy the values
        options.set_enable_blob_gc(True)
        options.set_min_blob_size(1024)
        options.set_keep_log_file_num(2)
        return options


def state_table(app: faust.App, changelog: str) -> faust.Table:
    """The app's `store` must be RocksDB."""
    raw = {"key_type": bytes, "value_type": bytes}
    topic = app.topic(changelog, compacting=True, acks=False, **raw)
    table = app.Table("state", changelog_topic=topic, **raw)
    table.data.rocksdb_options = _Options()
    return table


def open_database(table: faust.Table, partition: int) -> Rdict:
    """Faust keeps it open until `close_database`."""
    return table.data._db_for_partition(partition)


def close_database(table: faust.Table, partition: int) -> None:
    with suppress(Exception):  # It may not be open, or may fail its last flush.
        table.data._dbs.pop(partition).close()


def delete_database(table: faust.Table, partition: int) -> None:
    close_database(table, partition)
    shutil.rmtree(table.data.partition_path(partition), ignore_errors=True)
