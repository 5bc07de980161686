"""A table's rows as the pipeline's points, and as Points on the wire. The two give the same labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson

from driftnest.core.compiled import I64
from driftnest.core.interface.batch import NO_TIME, Batch
from driftnest.schemas.dead_letters import DeadLetter
from driftnest.schemas.records import Points
from driftnest.worker.files.chunks import Chunk, listed, objects


def as_points(chunk: Chunk, names: Sequence[str], offsets: I64) -> Points:
    rejected = []
    if chunk.problems is not None:
        good = chunk.good()
        for row in np.flatnonzero(~good).tolist():
            key, why = None if chunk.keys is None else chunk.keys[row], chunk.problems[row]
            rejected.append(DeadLetter(int(offsets[row]), key, chunk.raw[row], why.reason, why.message))
        chunk, offsets = chunk[good], offsets[good]
    assert chunk.values is not None and chunk.times is not None
    return Points(
        Batch.of_table(names, chunk.values, chunk.times, offsets, words=chunk.all_words()),
        lambda row: chunk.raw[row] or as_values(chunk[row : row + 1], names)[0],
        listed(chunk.ids),
        listed(chunk.keys),
        rejected=rejected,
    )


def as_values(chunk: Chunk, names: Sequence[str]) -> list[Any]:
    """Record values. A bad row goes as its bytes, and so is a dead letter at the same offset."""
    if chunk.values is None or chunk.times is None or not len(chunk):
        return chunk.raw.tolist()
    fields, columns = [], []
    if chunk.ids is not None:
        fields.append(b'"id":%s')
        columns.append(objects(map(orjson.dumps, chunk.ids.tolist())))
    if (chunk.times != NO_TIME).any():
        fields.append(b'"time":%s')
        columns.append(objects(_times(chunk.times)))
    features = b",".join(orjson.dumps(name).replace(b"%", b"%%") + b":%s" for name in names)
    template = b'{%s"features":{%s}}\n' % (b"".join(field + b"," for field in fields), features)
    numbers = objects(_elements(np.ascontiguousarray(chunk.values).ravel())).reshape(len(chunk), -1)
    if words := chunk.all_words():
        coded, texts = (
            np.isin(chunk.values, [*words]),
            {code: orjson.dumps(word) for code, word in words.items()},
        )
        numbers[coded] = objects(map(texts.__getitem__, chunk.values[coded].tolist()))
    cells = np.column_stack([*columns, numbers]).ravel().tolist()
    values = (template * len(chunk) % tuple(cells)).split(b"\n")[:-1]
    for row in np.flatnonzero(~chunk.good()).tolist():
        values[row] = chunk.raw[row]
    return values


def _times(times: I64) -> list[bytes]:
    known = times != NO_TIME
    texts = _elements(np.where(known, times, 0).astype("datetime64[us]"))
    for row in np.flatnonzero(~known).tolist():
        texts[row] = b"null"
    return texts


def _elements(array: Any) -> list[bytes]:
    """Each element's JSON. NaN is null."""
    options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NAIVE_UTC | orjson.OPT_UTC_Z
    return orjson.dumps(array, option=options)[1:-1].split(b",")
