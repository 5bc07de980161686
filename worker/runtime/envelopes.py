"""Records of a repartition topic. Each is an input record, with its origin in front of its key."""

import itertools
import operator
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from driftnest.core.compiled import I64
from driftnest.schemas.records import Records

_ORIGIN = np.dtype([("partition", ">i4"), ("offset", ">i8"), ("timestamp", ">i8"), ("has_key", "?")])
_ORIGIN_OF = operator.itemgetter(slice(_ORIGIN.itemsize))
_KEY_OF = operator.itemgetter(slice(_ORIGIN.itemsize, None))
_NO_TIMESTAMP = -1  # as in Kafka


def wrapped_keys(records: Records, partition: int) -> list[bytes]:
    origins, keys = np.empty(len(records.offsets), _ORIGIN), records.keys
    origins["partition"], origins["offset"], origins["has_key"] = partition, records.offsets, True
    origins["timestamp"] = [_NO_TIMESTAMP if each is None else each for each in records.timestamps or ()]
    if None in keys:
        origins["has_key"] = list(map(operator.is_not, keys, itertools.repeat(None)))
        keys = [key or b"" for key in keys]
    return list(map(operator.add, origins.view(f"V{_ORIGIN.itemsize}").tolist(), keys))


def unwrap(records: Records) -> tuple[Records, I64, I64]:
    """The records with their own keys and timestamps, then the partition and offset of each in the input."""
    wrapped: Sequence[bytes] = records.keys  # type: ignore[assignment]
    origins = np.frombuffer(b"".join(map(_ORIGIN_OF, wrapped)), _ORIGIN)
    keys = np.fromiter(map(_KEY_OF, wrapped), object, len(wrapped))
    timestamps = origins["timestamp"].astype(object)
    keys[~origins["has_key"]] = timestamps[origins["timestamp"] == _NO_TIMESTAMP] = None
    unwrapped = replace(records, keys=keys.tolist(), timestamps=timestamps.tolist())
    return unwrapped, origins["partition"].astype(np.int64), origins["offset"].astype(np.int64)
